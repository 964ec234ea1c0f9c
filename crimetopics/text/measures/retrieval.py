"""How well a model's distribution over terms retrieves each document's own terms."""

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.special import rel_entr

from crimetopics.arrays import Floats
from crimetopics.errors import check_whole
from crimetopics.metrics.divergences import COUNT_FLOOR
from crimetopics.text.measures.arguments import check_sizes, distributions, tidy_counts
from crimetopics.text.measures.topic_quality import entropy, top_term_ids

_COLUMNS = ["recall", "precision", "r_at_j", "p_at_j", "l1"]
_BLOCK_BYTES = 32_000_000


def retrieval_scores(
    proportions: Floats, topics: Floats, counts: csr_array, top: int = 10
) -> pd.DataFrame:
    """The measures of Virtanen and Girolami (NeurIPS 2019), for each non-empty document.

    The index is the document's row in `counts`. With q = proportions @ topics and p the
    document's counts as shares:

    - `recall` is −KL(p, q), and `precision` is −KL(q, p) with 1e-40 added to each count;
    - `r_at_j` is the share of the document's distinct terms that are among q's `top` terms;
    - `p_at_j` is the share of those top terms that occur in the document;
    - `l1` is Σ |q − p|.
    """
    check_whole("top", top, 1)
    proportions, topics = distributions("proportions", proportions), distributions("topics", topics)
    counts = tidy_counts(counts)
    check_sizes("documents", proportions=len(proportions), counts=counts.shape[0])
    check_sizes("topics", proportions=proportions.shape[1], topics=len(topics))
    check_sizes("terms", topics=topics.shape[1], counts=counts.shape[1])

    # Rounding in q's total would count 92 times over in the precision, as −log 1e-40 is 92.
    proportions = proportions / (proportions @ topics.sum(axis=1))[:, None]
    filled = np.flatnonzero(np.diff(counts.indptr))
    scores = np.empty((len(filled), len(_COLUMNS)))
    step = max(1, _BLOCK_BYTES // topics[0].nbytes)
    for start in range(0, len(filled), step):
        rows = filled[start : start + step]
        scores[start : start + step] = _score_block(proportions[rows] @ topics, counts[rows], top)
    return pd.DataFrame(scores, index=pd.Index(filled, name="document"), columns=_COLUMNS)


def _score_block(expected: Floats, counts: csr_array, top: int) -> Floats:
    """The terms that a document lacks all have one p, so only their total q is needed."""
    documents, terms = counts.shape
    distinct = np.diff(counts.indptr)
    rows = np.repeat(np.arange(documents), distinct)

    def total(values: Floats) -> Floats:
        return np.asarray(np.bincount(rows, values, documents), float)

    lengths = total(counts.data)
    p, q = counts.data / lengths[rows], expected[rows, counts.indices]
    absent = np.maximum(1 - total(q), 0)

    q_log_p = (
        total(q * np.log(counts.data + COUNT_FLOOR))
        + absent * np.log(COUNT_FLOOR)
        - np.log(lengths + terms * COUNT_FLOOR)
    )
    retrieved = top_term_ids(expected, top)
    hits = total((retrieved[rows] == counts.indices[:, None]).sum(axis=1, dtype=float))
    return np.column_stack(
        [
            -total(rel_entr(p, q)),
            entropy(expected) + q_log_p,
            hits / distinct,
            hits / retrieved.shape[1],
            total(np.abs(q - p)) + absent,
        ]
    )

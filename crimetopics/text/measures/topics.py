"""Measure topics by their terms, and by how they predict and retrieve documents."""

from collections.abc import Iterable
from numbers import Real

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse import csr_array
from scipy.special import rel_entr

from crimetopics.arrays import Floats, Floats32, Ints
from crimetopics.errors import InputError, check_positive, check_whole
from crimetopics.metrics import COUNT_FLOOR
from crimetopics.sampling.core.chains import Workers
from crimetopics.sampling.text.documents import Documents, random_keys
from crimetopics.sampling.text.fold_in import left_to_right
from crimetopics.text.measures.arguments import check_sizes, distributions, tidy_counts

_COLUMNS = ["recall", "precision", "r_at_j", "p_at_j", "l1"]
_BLOCK_BYTES = 32_000_000
# Readers in the study of Sievert and Shirley (2014) named topics best at this weight.
RELEVANCE = 0.6


def top_term_ids(topics: Floats | Floats32, n: int) -> Ints:
    """Each row's `n` most probable terms in falling order, with ties going to the lower id.

    A vocabulary of fewer than `n` terms is returned whole.
    """
    check_whole("the number of top terms", n, 1)
    n = min(n, topics.shape[1])
    top = np.empty((len(topics), n), np.int64)
    for ids, row in zip(top, topics, strict=True):
        contenders = np.flatnonzero(row >= np.partition(row, -n)[-n])
        ids[:] = contenders[np.argsort(-row[contenders], kind="stable")[:n]]
    return top


def relevance(topics: Floats | Floats32, frequencies: Floats, weight: float = RELEVANCE) -> Floats:
    """Scores[topic, term] that rank terms as LDAvis does, given their `frequencies` in the corpus.

    A `weight` of 1 ranks by probability in the topic, and 0 by that over the term's frequency.
    """
    if not (isinstance(weight, Real) and 0 <= weight <= 1):
        raise InputError(f"relevance is {weight!r}. Give a number from 0 to 1.")
    return np.asarray(topics * np.maximum(frequencies, 1.0) ** (weight - 1.0))


def entropy(topics: Floats) -> Floats:
    """−Σ η log η for each topic, in nats."""
    tiny = np.finfo(float).tiny
    # Several times faster than scipy's `entr`, which does not use vector instructions.
    return np.array([-row @ np.log(row + tiny) for row in distributions("topics", topics)])


class Coherence:
    """The coherence of Mimno et al. (2011), from the documents of `counts`.

    It is the sum, over pairs of a topic's top terms, of
    log((documents with both + 1) / documents with the higher-ranked). Where the higher-ranked is in
    no document, the pair scores log(1 / documents), the least that any pair can.
    """

    def __init__(self, counts: csr_array) -> None:
        self._counts = counts

    def __call__(
        self, top_ids: Ints, lengths: Iterable[int] = (5, 10, 15, 20)
    ) -> dict[int, Floats]:
        """Each topic's coherence at each length. A length beyond the vocabulary takes all of it."""
        both, lengths = _together(self._counts, top_ids), tuple(lengths)
        (documents, terms), given = self._counts.shape, both.shape[1]
        for length in lengths:
            check_whole("a coherence length", length, 1, given if given < terms else np.inf)

        higher, lower = np.triu_indices(given, 1)
        alone = np.where(both[:, higher, higher] > 0, both[:, higher, higher], max(documents, 1))
        pairs = np.log((both[:, higher, lower] + 1) / alone)
        return {length: pairs[:, lower < length].sum(axis=1) for length in lengths}


def npmi(top_ids: Ints, counts: csr_array) -> Floats:
    """Each topic's normalised pointwise mutual information (Bouma 2009), from −1 to 1.

    It is the mean, over pairs of the topic's top terms, of log(P(both) / (P(one) P(other))) /
    −log P(both), where P is a share of the non-empty documents. A pair that never meets scores −1.
    A pair that is in every document says nothing and scores 0, as does a topic of one term.
    """
    shares = _together(counts, top_ids) / max(int(np.count_nonzero(counts.sum(axis=1))), 1)
    one, other = np.triu_indices(shares.shape[1], 1)
    both, by_chance = shares[:, one, other], shares[:, one, one] * shares[:, other, other]
    pairs, some = np.where(both > 0, 0.0, -1.0), (both > 0) & (both < 1)
    pairs[some] = np.log(both[some] / by_chance[some]) / -np.log(both[some])
    return np.asarray(pairs.sum(axis=1) / max(len(one), 1))


def diversity(top_ids: Ints) -> float:
    """The share of all topics' top terms that are distinct (Dieng and others 2020)."""
    return len(np.unique(top_ids)) / np.size(top_ids)


def _together(counts: csr_array, top_ids: Ints) -> Floats:
    """How many documents[topic, rank, rank] hold both of two top terms."""
    top_ids, terms = np.asarray(top_ids), counts.shape[1]
    if top_ids.ndim != 2 or not ((top_ids >= 0) & (top_ids < terms)).all():
        raise InputError(f"top_ids must have a row for each topic, of ids from 0 to {terms - 1:,}.")
    # Only the top terms' columns, which spares a copy of the whole corpus.
    used, places = np.unique(top_ids, return_inverse=True)
    occurs = csr_array(tidy_counts(csr_array(counts)[:, used]).T > 0, dtype=np.int32)
    return np.array([(occurs[ids] @ occurs[ids].T).toarray() for ids in places], float)


def log_likelihoods(
    topics: Floats | Floats32,
    counts: sparse.csr_array,
    alpha: float,
    *,
    particles: int = 10,
    seed: int = 0,
    threads: int = 1,
) -> Floats:
    """Each document's left-to-right log probability under LDA with these topics and this α."""
    check_positive("alpha", alpha)
    check_whole("particles", particles, 1, 10_000)
    whole = tidy_counts(counts)
    check_sizes("terms", topics=topics.shape[1], counts=whole.shape[1])
    if (whole.data % 1).any():
        raise InputError("counts has fractions. Give whole numbers of tokens.")
    whole = whole.astype(np.int64)
    documents, keys = Documents.from_counts(whole, 0), random_keys(whole, seed)
    model = np.ascontiguousarray(topics.T, np.float32), float(alpha), int(particles)
    logs = np.zeros(whole.shape[0])
    with Workers(threads) as workers:
        workers.in_batches(
            lambda which: left_to_right(which, documents, keys, *model, logs), len(logs)
        )
    return logs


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

"""Measures of the topics themselves: their top terms, entropy and coherence."""

from collections.abc import Iterable

import numpy as np
from scipy.sparse import csr_array

from crimetopics.arrays import Floats, Floats32, Ints
from crimetopics.errors import InputError, check_whole
from crimetopics.text.measures.arguments import distributions, tidy_counts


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
        self._documents, self._terms = counts.shape
        self._occurs = csr_array(tidy_counts(counts).T > 0, dtype=np.int32)

    def __call__(
        self, top_ids: Ints, lengths: Iterable[int] = (5, 10, 15, 20)
    ) -> dict[int, Floats]:
        """Each topic's coherence at each length. A length beyond the vocabulary takes all of it."""
        top_ids, lengths = np.asarray(top_ids), tuple(lengths)
        if top_ids.ndim != 2 or not ((top_ids >= 0) & (top_ids < self._terms)).all():
            raise InputError(
                f"top_ids must have a row for each topic, of ids from 0 to {self._terms - 1:,}."
            )
        given = top_ids.shape[1]
        for length in lengths:
            check_whole("a coherence length", length, 1, given if given < self._terms else np.inf)

        higher, lower = np.triu_indices(given, 1)
        pairs = np.empty((len(top_ids), len(higher)))
        for scores, ids in zip(pairs, top_ids, strict=True):
            rows = self._occurs[ids]
            both = (rows @ rows.T).toarray()
            alone = np.where(both.diagonal() > 0, both.diagonal(), max(self._documents, 1))
            scores[:] = np.log((both[higher, lower] + 1) / alone[higher])
        return {length: pairs[:, lower < length].sum(axis=1) for length in lengths}

"""Assign each token to a topic or to the empirical part, given the topics and proportions."""

from functools import reduce
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from crimetopics.arrays import Floats, Floats32, Indices, Ints, Ints32
from crimetopics.sampling.jit import kernel
from crimetopics.sampling.lanes import LANES, load, padded, store
from crimetopics.sampling.mixture import empirical_weight
from crimetopics.sampling.random import UNIFORMS_PER_SITE, Stream, fill_uniforms
from crimetopics.sampling.workers import Workers

_SITES = 96
_BATCH = _SITES * UNIFORMS_PER_SITE


class Tokens(NamedTuple):
    """A count matrix with one entry to a token, in order of term and then document."""

    document: Indices
    term: Indices
    empirical: Floats32
    term_starts: Ints

    @classmethod
    def from_counts(cls, counts: sparse.csr_array, lam: float) -> Self:
        """Expand counts[document, term]."""
        columns = sparse.csc_array(counts, dtype=np.int64)
        columns.sum_duplicates()
        columns.eliminate_zeros()
        repeats = columns.data
        share = repeats / columns.sum(axis=1)[columns.indices]
        per_term: Ints = columns.sum(axis=0)
        return cls(
            document=np.repeat(columns.indices, repeats).astype(np.uint32),
            term=np.repeat(np.arange(len(per_term), dtype=np.uint32), per_term),
            empirical=np.repeat(empirical_weight(share, lam), repeats).astype(np.float32),
            term_starts=np.concatenate([[0], np.cumsum(per_term)]),
        )

    def split(self, parts: int) -> list[tuple[int, int]]:
        """Ranges of about equally many tokens, no two of which share a term."""
        wanted = np.arange(parts + 1) * len(self.term) // parts
        return list(pairwise(self.term_starts[np.searchsorted(self.term_starts, wanted)].tolist()))


def assign(
    tokens: Tokens, proportions: Floats, topics: Floats32, stream: Stream, workers: Workers
) -> tuple[Ints32, Ints32]:
    """Draw every token's route, and return the counts n[M, K] and G.

    Topic k's weight for a token is proportions[m, k] · topics[d·K + k]. `topics` is padded, and G
    is flat in the same order.
    """
    n_topics = proportions.shape[1]
    flat = padded(proportions.size)
    flat[: proportions.size] = proportions.ravel()
    by_term = np.zeros((len(tokens.term_starts) - 1) * n_topics, np.int32)

    def assign_range(bounds: tuple[int, int]) -> Ints32:
        by_document = np.zeros(proportions.size, np.int32)
        _assign(tokens, bounds, flat, topics, stream, (0,) * n_topics, by_document, by_term)
        return by_document

    by_document = reduce(np.add, workers.map(assign_range, tokens.split(workers.threads)))
    return by_document.reshape(proportions.shape), by_term


@kernel
def _assign(
    tokens: Tokens,
    bounds: tuple[int, int],
    proportions: Floats32,
    topics: Floats32,
    stream: Stream,
    unroll: tuple[int, ...],
    by_document: Ints32,
    by_term: Ints32,
) -> None:
    """Add the tokens within `bounds` to the flat counts.

    `unroll` has one item to a topic. A tuple's length is part of its type, so the loops over
    topics have a fixed length, and the loop over tokens around them can vectorise.
    """
    size = len(unroll)
    uniforms = np.empty((UNIFORMS_PER_SITE, _SITES), np.float32)
    weights = padded(_BATCH * size)
    routes, topical = np.empty(_BATCH, np.uint32), np.empty(_BATCH, np.int32)
    # Batches lie on a fixed grid, so a token gets the same number however the work is split.
    for batch in range(bounds[0] // _BATCH, (bounds[1] + _BATCH - 1) // _BATCH):
        start, stop = max(bounds[0], batch * _BATCH), min(bounds[1], (batch + 1) * _BATCH)
        documents, terms = tokens.document[start:stop], tokens.term[start:stop]
        for i in range(stop - start):
            m, d = documents[i] * size, terms[i] * size
            for k in range(0, size, LANES):
                store(weights, i * size + k, load(proportions, m + k) * load(topics, d + k))

        fill_uniforms(uniforms, stream, batch * _SITES, _SITES)
        chances = uniforms.reshape(_BATCH)[start % _BATCH :]
        empirical = tokens.empirical[start:stop]
        for i in range(stop - start):
            total = np.float32(0)
            for k in range(size):
                total += weights[i * size + k]
            target = chances[i] * (total + empirical[i])
            running, route = np.float32(0), np.int32(0)
            for k in range(size - 1):
                running += weights[i * size + k]
                route = np.int32(route + (running < target))
            routes[i], topical[i] = route, target <= total

        # A token of the empirical part adds 0, which is cheaper than a branch.
        for i in range(stop - start):
            m, d, chosen, add = documents[i], terms[i], routes[i], topical[i]
            by_document[m * np.uint64(size) + chosen] += add
            by_term[d * np.uint64(size) + chosen] += add

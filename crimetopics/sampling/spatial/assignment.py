"""Assign each token to a topic or to the empirical part, given the topics and proportions."""

from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from crimetopics.arrays import Floats, Floats32, Indices, Ints, Ints32
from crimetopics.sampling.core.chains import Workers
from crimetopics.sampling.core.jit import inline, kernel
from crimetopics.sampling.core.mixture import empirical_weight
from crimetopics.sampling.core.random import UNIFORMS_PER_SITE, Stream, fill_uniforms
from crimetopics.sampling.core.simd import LANES, load, padded, store

_SITES = 256
_BATCH = _SITES * UNIFORMS_PER_SITE
# Cells to a block of tokens.
_BLOCK = 256


class Counts(NamedTuple):
    """The tokens that topics have: n[M, K], G at each site d·K + k, and their sums G_k."""

    by_period: Ints32
    by_site: Ints32
    by_topic: Floats

    @classmethod
    def for_one_topic(cls, counts: sparse.csr_array) -> Self:
        """All of counts[period, cell]."""
        by_period, by_cell = (np.asarray(counts.sum(axis=axis), np.int32) for axis in (1, 0))
        return cls(by_period.reshape(-1, 1), by_cell, np.array([float(counts.sum())]))


class Tokens(NamedTuple):
    """A count matrix with one entry to a token, in blocks of nearby cells.

    A block is shuffled, since adding to one count twice in a row would stall the processor.
    """

    period: Indices
    cell: Indices
    empirical: Floats32
    block_starts: Ints

    @classmethod
    def from_counts(cls, counts: sparse.csr_array, lam: float) -> Self:
        """Expand counts[period, cell]."""
        rows = sparse.csr_array(counts).astype(np.int64)
        rows.sum_duplicates()
        rows.eliminate_zeros()
        totals = rows.sum(axis=1)
        period = np.repeat(np.arange(len(totals), dtype=np.uint32), totals)
        cell = np.repeat(rows.indices.astype(np.uint32), rows.data)
        empirical = empirical_weight(np.repeat(rows.data, rows.data) / totals[period], lam)
        block = cell // _BLOCK
        order = np.argsort(block + np.random.default_rng(0).random(len(cell)), kind="stable")
        starts = np.searchsorted(block[order], np.arange(-(-rows.shape[1] // _BLOCK) + 1))
        return cls(period[order], cell[order], empirical[order].astype(np.float32), starts)


def in_lanes(proportions: Floats) -> Floats32:
    """proportions[M, K] as a flat array, with each row filled with zeros to whole lanes."""
    periods, topics = proportions.shape
    rows = np.zeros((periods, topics + -topics % LANES), np.float32)
    rows[:, :topics] = proportions
    return rows.ravel()


def assign(
    tokens: Tokens, proportions: Floats, weights: Floats32, stream: Stream, workers: Workers
) -> Counts:
    """Draw every token's route. Topic k has the weight proportions[m, k] · weights[d·K + k]."""
    periods, topics = proportions.shape
    rows, by_site = in_lanes(proportions), np.empty(len(weights) - LANES, np.int32)
    by_period = np.zeros((workers.threads, periods, topics), np.int32)
    given = *tokens, rows, weights, stream, (0,) * topics, by_site
    workers.map(
        lambda part: _assign(part, workers.threads, *given, by_period[part].ravel()),
        range(workers.threads),
    )
    summed = by_period.sum(axis=0, dtype=np.int32)
    return Counts(summed, by_site, summed.sum(axis=0, dtype=np.float64))


@kernel
def _assign(
    part: int,
    parts: int,
    all_periods: Indices,
    all_cells: Indices,
    all_empirical: Floats32,
    block_starts: Ints,
    proportions: Floats32,
    weights: Floats32,
    stream: Stream,
    unroll: tuple[int, ...],
    by_site: Ints32,
    by_period: Ints32,
) -> None:
    """Count one of `parts` stretches of whole blocks, which have about equally many tokens.

    `unroll` has one item to a topic. A tuple's length is part of its type, so the loops over
    topics have a fixed length, and the loop over tokens around them can vectorise.
    """
    topics = len(unroll)
    width = topics + -topics % LANES
    first_block = _block_at(block_starts, part, parts)
    end_block = _block_at(block_starts, part + 1, parts)
    by_site[first_block * _BLOCK * topics : end_block * _BLOCK * topics] = 0
    first, end = block_starts[first_block], block_starts[end_block]

    uniforms, products = padded(_BATCH), padded(_BATCH * topics)
    routes, topical = np.empty(_BATCH, np.uint32), np.empty(_BATCH, np.uint32)
    # Batches lie on a fixed grid, so a token gets the same number however the work is split.
    for batch in range(first // _BATCH, (end + _BATCH - 1) // _BATCH):
        start, stop = max(first, batch * _BATCH), min(end, (batch + 1) * _BATCH)
        periods, cells, empirical = all_periods[start:], all_cells[start:], all_empirical[start:]
        for i in range(stop - start):
            m, d = periods[i] * width, cells[i] * topics
            for k in range(0, topics, LANES):
                store(products, i * topics + k, load(proportions, m + k) * load(weights, d + k))

        fill_uniforms(uniforms, stream, batch * _SITES, _SITES)
        chances = uniforms[start % _BATCH :]
        for i in range(stop - start):
            total = np.float32(0)
            for k in range(topics):
                total += products[i * topics + k]
            target = chances[i] * (total + empirical[i])
            running, route = np.float32(0), np.int32(total < target)
            for k in range(topics - 1):
                running += products[i * topics + k]
                route = np.int32(route + (running < target))
            routes[i] = route

        # List the tokens that went to a topic, without a branch.
        found = np.uint64(0)
        for i in range(stop - start):
            topical[found] = i
            found += np.uint64(routes[i] < topics)
        for i in topical[:found]:
            by_period[periods[i] * np.uint64(topics) + routes[i]] += 1
            by_site[cells[i] * np.uint64(topics) + routes[i]] += 1


@inline
def _block_at(block_starts: Ints, part: int, parts: int) -> int:
    """The first block of a part. Empty blocks at the end belong to the last part."""
    if part == parts:
        return len(block_starts) - 1
    block = 0
    while block_starts[block] * parts < part * block_starts[-1]:
        block += 1
    return block

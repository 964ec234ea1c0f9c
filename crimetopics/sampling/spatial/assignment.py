"""Assign each token to a topic or to the empirical part, given the topics and proportions."""

from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from crimetopics.arrays import Floats, Floats32, Indices, Ints, Ints32
from crimetopics.sampling.core.chains import Workers
from crimetopics.sampling.core.jit import inline, kernel
from crimetopics.sampling.core.mixture import empirical_weight
from crimetopics.sampling.core.random import UNIFORMS_PER_SITE, Stream, fill_uniforms
from crimetopics.sampling.core.simd import (
    LANES,
    bits_below,
    load,
    lowest_bit,
    padded,
    prefetch,
    repeat,
    store,
    transposed,
)

_SITES = 256
_BATCH = _SITES * UNIFORMS_PER_SITE
# Cells to a block of tokens.
_BLOCK = 256
# Bits to a whole number.
_WORD = 64


class Counts(NamedTuple):
    """The tokens that topics have: n[M, K], G at each site d·K + k, and their sums G_k."""

    by_period: Ints32
    by_site: Ints32
    by_topic: Floats

    @classmethod
    def for_one_topic(cls, by_period: Floats, by_cell: Floats) -> Self:
        """From the totals of every period and every cell."""
        total = by_period.sum(keepdims=True)
        return cls(by_period.astype(np.int32)[:, None], by_cell.astype(np.int32), total)


class Tokens(NamedTuple):
    """A count matrix with one entry to a token, in blocks of nearby cells.

    A block is shuffled, since adding to one count twice in a row would stall the processor.
    `period` and `cell` end in padding, because they are read `LANES` at a time.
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
        period, cell = (np.pad(values[order], (0, LANES)) for values in (period, cell))
        return cls(period, cell, empirical[order].astype(np.float32), starts)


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
    first_block = _block_at(block_starts, part, parts)
    end_block = _block_at(block_starts, part + 1, parts)
    first, end = block_starts[first_block], block_starts[end_block]
    own, cleared = by_site[: end_block * _BLOCK * topics], first_block * _BLOCK * topics

    uniforms, products, routes = padded(_BATCH), padded(_BATCH * topics), padded(_BATCH + _WORD)
    # Batches lie on a fixed grid, so a token gets the same number however the work is split.
    for batch in range(first // _BATCH, (end + _BATCH - 1) // _BATCH):
        start, stop = max(first, batch * _BATCH), min(end, (batch + 1) * _BATCH)
        periods, cells, empirical = all_periods[start:], all_cells[start:], all_empirical[start:]
        for k in range(0, topics, LANES):
            given = periods, cells, proportions[k:], weights[k:], topics
            for i in range(0, stop - start, LANES):
                by_topic = _products(*given, i)
                for j in range(min(LANES, topics - k)):
                    store(products, (k + j) * _BATCH + i, by_topic[j])
                # The processor cannot foresee a shuffled block, and would wait for each line of it.
                prefetch(weights, (cells[np.uint64(i)] + _BLOCK) * topics + k)
                prefetch(empirical, i)

        fill_uniforms(uniforms, stream, batch * _SITES, _SITES)
        chances = uniforms[start % _BATCH :]
        for i in range(stop - start):
            total = np.float32(0)
            for k in range(topics):
                total += products[k * _BATCH + i]
            target = chances[i] * (total + empirical[i])
            running, route = np.float32(0), np.int32(total < target)
            for k in range(topics - 1):
                running += products[k * _BATCH + i]
                route = np.int32(route + (running < target))
            routes[i] = route
        routes[stop - start :] = topics

        # Counts are cleared only now, so that they come into the cache once.
        reached = (all_cells[stop - 1] // _BLOCK + 1) * _BLOCK * topics
        own[cleared:reached], cleared = 0, max(cleared, reached)
        # A branch on each token's route would be guessed wrong too often.
        for i in range(0, stop - start, _WORD):
            topical = 0
            for j in range(0, _WORD, LANES):
                topical |= bits_below(load(routes, i + j), repeat(topics)) << j
            while topical:
                token = np.uint64(i + lowest_bit(topical))
                topic = np.int64(routes[token])
                by_period[np.uint64(periods[token] * topics + topic)] += 1
                by_site[np.uint64(cells[token] * topics + topic)] += 1
                topical &= topical - 1
    own[cleared:] = 0


@inline
def _products(
    periods: Indices, cells: Indices, proportions: Floats32, weights: Floats32, topics: int, i: int
) -> Any:
    """For each of `LANES` topics, its weights for the `LANES` tokens from i on."""

    def row(j: int) -> Any:
        period, cell = periods[np.uint64(i + j)], cells[np.uint64(i + j)]
        return load(proportions, period * (topics + -topics % LANES)) * load(weights, cell * topics)

    return transposed((row(0), row(1), row(2), row(3), row(4), row(5), row(6), row(7)))


@inline
def _block_at(block_starts: Ints, part: int, parts: int) -> int:
    """The first block of a part. Empty blocks at the end belong to the last part."""
    if part == parts:
        return len(block_starts) - 1
    block = 0
    while block_starts[block] * parts < part * block_starts[-1]:
        block += 1
    return block

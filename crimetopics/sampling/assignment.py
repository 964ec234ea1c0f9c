"""Assign each token to a topic or to the empirical part, given the topics and proportions."""

from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from crimetopics.arrays import Floats, Floats32, Indices, Ints, Ints32
from crimetopics.sampling.jit import kernel
from crimetopics.sampling.lanes import (
    LANES,
    count_below,
    last,
    load,
    padded,
    repeat,
    running_sum,
    store,
)
from crimetopics.sampling.mixture import empirical_weight
from crimetopics.sampling.random import UNIFORMS_PER_SITE, Stream, fill_uniforms
from crimetopics.sampling.workers import Workers

_SITES = 128
_BATCH = _SITES * UNIFORMS_PER_SITE
_BLOCK = 256


class Counts(NamedTuple):
    """The tokens that topics have: n[M, K], G at each site d·K + k, and their sums G_k."""

    by_period: Ints32
    by_site: Ints32
    by_topic: Floats

    @classmethod
    def of_one_topic(cls, counts: sparse.csr_array) -> Self:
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

    def split(self, parts: int) -> list[tuple[int, int]]:
        """Ranges of about equally many tokens, no two of which share a cell."""
        wanted = [part * len(self.cell) // parts for part in range(parts + 1)]
        return list(pairwise(self.block_starts[self.block_starts.searchsorted(wanted)].tolist()))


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
    rows, unroll = in_lanes(proportions), (0,) * -(-topics // LANES)
    by_site = np.zeros(len(weights) - LANES, np.int32)

    def assign_range(bounds: tuple[int, int]) -> Ints32:
        counts = np.zeros((periods, topics), np.int32)
        _assign(*tokens[:3], *bounds, rows, weights, stream, unroll, counts, by_site)
        return counts

    first, *others = workers.map(assign_range, tokens.split(workers.threads))
    by_period = sum(others, first)
    return Counts(by_period, by_site, by_period.sum(axis=0, dtype=np.float64))


@kernel
def _assign(
    all_periods: Indices,
    all_cells: Indices,
    all_empirical: Floats32,
    first: int,
    end: int,
    proportions: Floats32,
    weights: Floats32,
    stream: Stream,
    unroll: tuple[int, ...],
    by_period: Ints32,
    by_site: Ints32,
) -> None:
    """Add the tokens from `first` to `end` to the counts.

    A row of `proportions` is filled with zeros to whole lanes. `unroll` has an item for each such
    group of lanes: a tuple's length is part of its type, so the loops over them vanish.
    """
    topics, width = np.uint64(by_period.shape[1]), len(unroll) * LANES
    uniforms, sums, routes = padded(_BATCH), padded(width), np.empty(_BATCH, np.uint32)
    # Batches lie on a fixed grid, so a token gets the same number however the work is split.
    for batch in range(first // _BATCH, (end + _BATCH - 1) // _BATCH):
        start, stop = max(first, batch * _BATCH), min(end, (batch + 1) * _BATCH)
        periods, cells, empirical = all_periods[start:], all_cells[start:], all_empirical[start:]
        fill_uniforms(uniforms, stream, batch * _SITES, _SITES)
        chances = uniforms[start % _BATCH :]
        for i in range(stop - start):
            m, d, total = periods[i] * width, np.int64(cells[i] * topics), np.float32(0)
            for k in range(0, width, LANES):
                running = running_sum(load(proportions, m + k) * load(weights, d + k))
                running += repeat(total)
                store(sums, k, running)
                total = last(running)
            target, route = repeat(chances[i] * (total + empirical[i])), 0
            for k in range(0, width, LANES):
                route += count_below(load(sums, k), target)
            routes[i] = route

        # A token of the empirical part adds 0, which is cheaper than a branch.
        for i in range(stop - start):
            topic, add = min(routes[i], topics - np.uint64(1)), np.int32(routes[i] < topics)
            by_period[periods[i], topic] += add
            by_site[cells[i] * topics + topic] += add

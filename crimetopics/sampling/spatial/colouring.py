"""Lay a graph out so that its cells can be updated many at a time.

Cells are coloured so that no two neighbours match: a *run* of one colour vectorises. The graph is
also cut into *bands* of nearby cells, which are coloured in turn. Of two that touch, the lower
colour goes first. That alone decides the result, so threads may take them in any such order.
"""

from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import reverse_cuthill_mckee

from crimetopics.arrays import Indices, Ints
from crimetopics.sampling.core.jit import inline_or_python, kernel

# The most sites in a run, whose working arrays should fit the first-level cache.
_RUN = 640
# About how many cells a band has.
_BAND = 2048


@inline_or_python
def run_length(topics: int) -> int:
    """The most cells in a run."""
    return max(_RUN // topics, 1)


class SiteLayout(NamedTuple):
    """The renumbered graph, as kernels take it."""

    starts: Indices  # [cells + 1] where each cell's entries in `neighbours` start
    neighbours: Indices
    runs: Ints  # [runs, 2] first cell and one past the last
    bands: Ints  # [bands + 1, 2] each band's first cell and first run


@dataclass(frozen=True)
class ColouredGraph:
    """`order[i]` is the caller's number for cell i of the layout, and `place` is its inverse."""

    order: Ints
    place: Ints
    layout: SiteLayout
    waits_for: dict[int, list[int]]  # For each band, by colour, those that it must follow.
    _rounds: dict[int, list[list[Ints]]] = field(default_factory=dict)

    @classmethod
    def from_adjacency(
        cls, adjacency: sparse.csr_array, topics: int, pinned: int | None = None
    ) -> Self:
        """Lay out a symmetric 0/1 matrix. A pinned cell lies in no run, so it is never updated."""
        size = adjacency.shape[0]
        # In this order neighbours lie close together, so a band touches only the next and the last.
        nearby = reverse_cuthill_mckee(adjacency, symmetric_mode=True).astype(np.int64)
        n_bands = max(1, round(size / _BAND))
        band = np.argsort(nearby) * n_bands // size
        member = sparse.csr_array((np.ones(size), (np.arange(size), band)))
        touching = sparse.csr_array(member.T @ adjacency @ member)
        turn = _colour(touching, np.arange(n_bands))
        waits_for = {
            one: [other for other in touching[[one]].indices.tolist() if turn[other] < turn[one]]
            for one in np.argsort(turn, kind="stable").tolist()
        }
        colour = _colour(adjacency, nearby)
        if pinned is not None:
            colour[pinned] = size

        # Sorting by degree makes the loops over neighbours predictable.
        degree = np.diff(adjacency.indptr)
        order = nearby[np.lexsort((degree[nearby], colour[nearby], band[nearby]))]
        band, colour = band[order], colour[order]
        group = band * (size + 1) + colour
        within_group = np.arange(size) - np.searchsorted(group, group)
        firsts = np.flatnonzero(within_group % run_length(topics) == 0)
        runs = np.column_stack([firsts, np.append(firsts[1:], size)])[colour[firsts] < size]

        graph = sparse.csr_array(adjacency[order][:, order])
        graph.sort_indices()
        borders = np.searchsorted(band, np.arange(n_bands + 1))
        layout = SiteLayout(
            graph.indptr.astype(np.uint32),
            graph.indices.astype(np.uint32),
            runs,
            np.column_stack([borders, runs[:, 0].searchsorted(borders)]),
        )
        return cls(order, np.argsort(order), layout, waits_for)

    def rounds(self, threads: int) -> list[list[Ints]]:
        """For each round in turn, the bands that each thread updates, in order.

        A thread has one stretch of the map. A band waits for a later round only if it must follow
        one of another thread's, so nearly all are done in the first.
        """
        if threads not in self._rounds:
            rounds, done, size = [], set[int](), len(self.waits_for)
            while len(done) < size:
                taken: list[list[int]] = [[] for _ in range(threads)]
                for band, earlier in self.waits_for.items():
                    own = taken[band * threads // size]
                    if band not in done and all(one in done or one in own for one in earlier):
                        own.append(band)
                done.update(*taken)
                rounds.append([np.array(bands) for bands in taken if bands])
            self._rounds[threads] = rounds
        return self._rounds[threads]


def _colour(graph: sparse.csr_array, order: Ints) -> Ints:
    return _colour_greedily(graph.indptr.astype(np.int64), graph.indices.astype(np.int64), order)


@kernel
def _colour_greedily(starts: Ints, neighbours: Ints, order: Ints) -> Ints:
    """Give each node in turn the lowest colour that none of its neighbours has."""
    uncoloured = len(order)
    colour = np.full(len(order), uncoloured, np.int64)
    barred_for = np.full(len(order) + 1, -1, np.int64)
    for node in order:
        for entry in range(starts[node], starts[node + 1]):
            barred_for[colour[neighbours[entry]]] = node
        lowest = 0
        while barred_for[lowest] == node:
            lowest += 1
        colour[node] = lowest
    return colour

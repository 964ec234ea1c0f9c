"""Discs of cells that hold set numbers of incidents: the places that are tested for a trend."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from crimetopics.arrays import Bools, Floats, Ints

# How many discs of one size an incident lies in, so that one of them fits a change fairly well.
_OVERLAP = 4
# Cells of a grid lie at equal distances, and rounding must not choose between them.
_SLACK_METRES = 1e-3
# Neighbours looked up at a time, which bounds the memory taken.
_BLOCK = 1 << 20


@dataclass(frozen=True)
class TrendDiscs:
    """Discs around the `middles`, which are cells. Each size has an equal part of the `weights`."""

    tree: KDTree
    middles: Ints
    radii: Floats
    weights: Floats
    counts: Ints

    @classmethod
    def from_counts(cls, centres: Floats, counts: Ints, sizes: list[int]) -> Self:
        """Discs that hold each of the `sizes` of counts[cell, ...], with counts[disc, ...]."""
        shape, counts = counts.shape[1:], counts.reshape(len(counts), -1)
        occupied = np.flatnonzero(counts.any(axis=1))
        tree, counts = KDTree(centres[occupied], leafsize=1), counts[occupied]
        order, totals = np.asarray(tree.indices, np.int64), counts.sum(axis=1)
        found, weights, sums = [], [], []
        for size in sizes:
            middles = _spread(order, totals, size / _OVERLAP)
            for some in np.array_split(middles, 1 + len(middles) * size // _BLOCK):
                radii, members = _grow(tree, some, totals, size)
                found.append(np.column_stack([occupied[some], radii]))
                sums.append(members @ counts)
            weights.append(np.full(len(middles), 1 / len(middles) / len(sizes)))
        # A busy cell is a disc of several sizes by itself.
        distinct, first, same = np.unique(
            np.concatenate(found), axis=0, return_index=True, return_inverse=True
        )
        pooled = np.bincount(same.ravel(), np.concatenate(weights)).astype(np.float64)
        middles, radii = distinct[:, 0].astype(np.int64), distinct[:, 1]
        summed = np.concatenate(sums)[first].reshape(-1, *shape)
        return cls(KDTree(centres, balanced_tree=False), middles, radii, pooled, summed)

    def __len__(self) -> int:
        return len(self.middles)

    def cells(self, disc: int) -> Ints:
        """One disc's cells, empty ones included."""
        middle = self.tree.data[self.middles[disc]]
        return np.sort(self.tree.query_ball_point(middle, self.radii[disc])).astype(np.int64)

    def covering(self, which: Bools) -> Bools:
        """Which cells lie in any of these discs."""
        covered = np.zeros(self.tree.n, bool)
        for disc in np.flatnonzero(which).tolist():
            covered[self.cells(disc)] = True
        return covered

    def apart(self, ranked: Ints) -> Ints:
        """Each of these discs in turn, unless it shares a cell with one that was kept."""
        taken, kept = np.zeros(self.tree.n, bool), []
        for disc in ranked:
            if not taken[self.middles[disc]] and not taken[cells := self.cells(disc)].any():
                taken[cells] = True
                kept.append(disc)
        return np.array(kept, np.int64)


def _spread(order: Ints, totals: Ints, step: float) -> Ints:
    """A cell for every `step` incidents, along an order that keeps neighbours close."""
    passed = np.cumsum(totals[order]) // step
    return order[np.diff(passed, prepend=0) > 0]


def _grow(tree: KDTree, middles: Ints, totals: Ints, size: int) -> tuple[Floats, sparse.csr_array]:
    """The least radii that take in `size` incidents, and the 0/1 matrix [disc, cell]."""
    radii, members = np.zeros(len(middles)), []
    short, nearest = np.arange(len(middles)), 2 + int(size / totals.mean())
    while len(short):
        ranks = np.arange(min(nearest, tree.n)) + 1
        distances, cells = map(np.asarray, tree.query(tree.data[middles[short]], ranks))
        enough = totals[cells].cumsum(axis=1) >= size
        radii[short] = distances[np.arange(len(short)), enough.argmax(axis=1)] + _SLACK_METRES
        inside = distances <= radii[short, None]
        whole = (enough[:, -1] & ~inside[:, -1]) | (nearest >= tree.n)
        disc, rank = np.nonzero(inside & whole[:, None])
        members.append((short[disc], cells[disc, rank]))
        short, nearest = short[~whole], 2 * nearest
    disc, cell = np.hstack(members)
    entries = np.ones_like(disc), (disc, cell)
    return radii, sparse.csr_array(entries, shape=(len(middles), tree.n))

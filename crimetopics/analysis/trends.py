"""Find rising and cooling places, by comparing recent periods with earlier ones.

They depend only on each cell's total over all the periods compared, as a mesh's own shape does.
The test takes those totals as given, so neither choice can favour the recent periods.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.spatial import KDTree
from scipy.special import bdtr, bdtrc

from crimetopics.analysis.significance import chance_of_last
from crimetopics.arrays import Bools, Floats, Ints
from crimetopics.cells.mesh import Mesh
from crimetopics.incidents.periods import Calendar

# How many discs of one size an incident lies in, so that one of them fits a change fairly well.
_OVERLAP = 4
# Cells of a grid lie at equal distances, and rounding must not choose between them.
_SLACK_METRES = 1e-3
# Neighbours looked up at a time, which bounds the memory taken.
_BLOCK = 1 << 20

FALSE_DISCOVERY_RATE = 0.1

# The periods in each part of a spell, which is long enough to hold a run of repeats.
_PARTS = {"month": (1, 1, 1), "week": (4, 5, 4), "day": (7, 7, 7, 7)}
_SPELL = {name: sum(parts) for name, parts in _PARTS.items()}
_LEAST_PAST_SPELLS, _MOST_PAST_SPELLS = 3, 8
# Patches are grown to hold so many incidents in a spell, and at most a third of the force's.
_SIZES, _LEAST_PARTS = (5, 20, 80), 3
# A smaller change is not worth reporting, however sure.
_LEAST_RATIO = 1.25
# A count that even a binomial gives this often is not worth the exact test.
_PLAUSIBLE = 0.025
# Patches this many standard deviations from the typical one take no part in the force's trend.
_OUTLYING = 3


@dataclass(frozen=True)
class ScanWindows:
    """Discs around the `middles`, which are cells. Each size has an equal part of the `weights`."""

    tree: KDTree
    middles: Ints
    radii: Floats
    weights: Floats
    counts: Ints

    @classmethod
    def of(cls, centres: Floats, counts: Ints, sizes: list[int]) -> Self:
        """Discs that hold each of the `sizes` of counts[cell, ...], with counts[patch, ...]."""
        shape, counts = counts.shape[1:], counts.reshape(len(counts), -1)
        occupied = np.flatnonzero(counts.any(axis=1))
        tree, counts = KDTree(centres[occupied], leafsize=1), counts[occupied]
        totals = counts.sum(axis=1)
        discs, weights, sums = [], [], []
        for size in sizes:
            middles = _spread(tree, totals, size / _OVERLAP)
            for some in np.array_split(middles, 1 + len(middles) * size // _BLOCK):
                radii, members = _grow(tree, some, totals, size)
                discs.append(np.column_stack([occupied[some], radii]))
                sums.append(members @ counts)
            weights.append(np.full(len(middles), 1 / len(middles) / len(sizes)))
        # A busy cell is a disc of several sizes by itself.
        distinct, first, same = np.unique(
            np.concatenate(discs), axis=0, return_index=True, return_inverse=True
        )
        pooled = np.bincount(same.ravel(), np.concatenate(weights)).astype(np.float64)
        middles, radii = distinct[:, 0].astype(np.int64), distinct[:, 1]
        summed = np.concatenate(sums)[first].reshape(-1, *shape)
        return cls(KDTree(centres), middles, radii, pooled, summed)

    def __len__(self) -> int:
        return len(self.middles)

    def cells(self, patch: int) -> Ints:
        """One patch's cells, empty ones included."""
        middle = self.tree.data[self.middles[patch]]
        return np.sort(self.tree.query_ball_point(middle, self.radii[patch])).astype(np.int64)

    def covering(self, which: Bools) -> Bools:
        """Which cells lie in any of these patches."""
        covered = np.zeros(self.tree.n, bool)
        for patch in np.flatnonzero(which).tolist():
            covered[self.cells(patch)] = True
        return covered

    def apart(self, ranked: Ints) -> Ints:
        """Each of these patches in turn, unless it shares a cell with one that was kept."""
        taken, kept = np.zeros(self.tree.n, bool), []
        for patch in ranked:
            if not taken[self.middles[patch]] and not taken[cells := self.cells(patch)].any():
                taken[cells] = True
                kept.append(patch)
        return np.array(kept, np.int64)


def _spread(tree: KDTree, totals: Ints, step: float) -> Ints:
    """A cell for every `step` incidents, along the tree's order, which keeps neighbours close."""
    passed = np.cumsum(totals[tree.indices]) // step
    return np.asarray(tree.indices[np.diff(passed, prepend=0) > 0], np.int64)


def _grow(tree: KDTree, middles: Ints, totals: Ints, size: int) -> tuple[Floats, sparse.csr_array]:
    """The least radii that take in `size` incidents, and the 0/1 matrix [disc, cell]."""
    points, radii = tree.data[middles], np.zeros(len(middles))
    short, nearest = np.arange(len(middles)), 8
    while len(short):
        ranks = np.arange(min(nearest, tree.n)) + 1
        distances, cells = map(np.asarray, tree.query(points[short], ranks))
        enough = totals[cells].cumsum(axis=1) >= size
        radii[short] = distances[np.arange(len(short)), enough.argmax(axis=1)] + _SLACK_METRES
        short, nearest = short[~enough[:, -1]], 3 * nearest
    inside = tree.query_ball_point(points, radii, return_sorted=False)
    starts = np.cumsum([0, *map(len, inside)])
    entries = np.ones(starts[-1], np.int64), np.concatenate(inside), starts
    return radii, sparse.csr_array(entries, shape=(len(middles), tree.n))


@dataclass(frozen=True)
class Trends:
    """Places that do not overlap, surest first: the cells of each, and its row of `table`.

    `tested` counts the patches tried, and `reason` says why if there were none.
    """

    groups: list[Ints]
    table: pd.DataFrame
    tested: int
    reason: str | None = None

    @classmethod
    def untested(cls, reason: str) -> Self:
        """No places, because none could be tested."""
        return cls([], _table(np.zeros(0, np.int64), np.zeros(0), np.zeros(0)), 0, reason)

    def describe(self) -> dict[str, Any]:
        """The account of the search in a run's summary."""
        rising = int((self.table["trend"] == "rising").sum())
        return {
            "rising": rising,
            "cooling": len(self.groups) - rising,
            "tested": self.tested,
            "false_discovery_rate": FALSE_DISCOVERY_RATE,
            "reason": self.reason,
        }


def recent_periods(calendar: Calendar) -> range:
    """The last 3 months, 13 weeks or 28 days, or all of a shorter history."""
    return range(max(len(calendar) - _SPELL[calendar.unit.name], 0), len(calendar))


def compared_periods(calendar: Calendar) -> slice:
    """The recent periods, and all that they are compared with."""
    return slice(-(_MOST_PAST_SPELLS + 1) * _SPELL[calendar.unit.name], None)


def find_trends(counts: sparse.csr_array, calendar: Calendar, mesh: Mesh) -> Trends:
    """The places whose share of counts[period, cell] has lately risen or fallen beyond chance."""
    spells, name = _by_spell(counts, calendar), calendar.unit.name
    if spells.shape[1] <= _LEAST_PAST_SPELLS:
        periods = (_LEAST_PAST_SPELLS + 1) * _SPELL[name]
        return Trends.untested(f"it takes about {periods} {name}s with incidents to tell a change")
    if not counts[recent_periods(calendar).start :].sum():
        return Trends.untested(f"there are no incidents in the last {_SPELL[name]} {name}s")
    sizes = [size * spells.shape[1] for size in _SIZES]
    if not (sizes := [size for size in sizes if size * _LEAST_PARTS <= spells.sum()]):
        return Trends.untested("there are too few incidents to tell a change")

    patches = ScanWindows.of(mesh.centres, spells, sizes)
    force = _force_shares(spells, patches)
    recent, past = patches.counts[:, -1].sum(axis=1), patches.counts[:, :-1].sum(axis=(1, 2))
    # Half an incident keeps the ratio finite where there had been none.
    usual = np.maximum(past, 0.5) * force[-1].sum() / force[:-1].sum()
    found, q_values = _discoveries(patches, _p_values(patches.counts, force, recent / usual))
    table = _table(recent[found], usual[found], q_values)
    return Trends([patches.cells(patch) for patch in found], table, len(patches))


def _by_spell(counts: sparse.csr_array, calendar: Calendar) -> Ints:
    """counts[cell, spell, part] of the spells compared, oldest first, without the empty ones."""
    parts = np.tile(_PARTS[calendar.unit.name], _MOST_PAST_SPELLS + 1)
    edges = np.maximum(len(calendar) - parts.sum() + np.cumsum([0, *parts]), 0)
    columns = np.column_stack([counts[start:end].sum(axis=0) for start, end in pairwise(edges)])
    spells = columns.reshape(counts.shape[1], _MOST_PAST_SPELLS + 1, -1)
    return np.asarray(spells[:, spells.any(axis=(0, 2))], np.int64)


def _force_shares(spells: Ints, patches: ScanWindows) -> Floats:
    """The share of the incidents in each [spell, part], away from patches that plainly changed.

    Left in, one large rise would make everywhere else seem to cool.
    """
    recent, totals = patches.counts[:, -1].sum(axis=1), patches.counts.sum(axis=(1, 2))
    # On this scale a binomial share has a variance of 1 / total, whatever its mean.
    angles = 2 * np.arcsin(np.sqrt((recent + 3 / 8) / (totals + 3 / 4)))
    scores = np.abs(angles - np.median(angles)) * np.sqrt(totals)
    deviation = max(1.0, 1.4826 * float(np.median(scores)))
    steady = spells[~patches.covering(scores > _OUTLYING * deviation)].sum(axis=0)
    everywhere = spells.sum(axis=0)
    force = steady if steady[everywhere > 0].all() else everywhere
    return np.asarray(force / force.sum())


def _p_values(counts: Ints, force: Floats, ratios: Floats) -> Floats:
    """Two-sided, and 1 for a patch that is not worth testing."""
    recent, totals, share = counts[:, -1].sum(axis=1), counts.sum(axis=(1, 2)), force[-1].sum()
    rising = ratios > 1
    binomial = np.where(rising, bdtrc(recent - 1, totals, share), bdtr(recent, totals, share))
    odd = (binomial < _PLAUSIBLE) & ((ratios >= _LEAST_RATIO) | (ratios <= 1 / _LEAST_RATIO))
    return np.minimum(2 * chance_of_last(counts, force, rising, odd), 1)


def _discoveries(patches: ScanWindows, p_values: Floats) -> tuple[Ints, Floats]:
    """The patches to report and their q-values, by a weighted Benjamini-Hochberg procedure.

    Every patch tried counts as a test, but only those reported count as discoveries, so the rate
    holds for the list as it is read (Focused BH: Katsevich, Sabatti and Bogomolov).
    """
    expected_false = p_values / patches.weights
    ranked = np.argsort(expected_false, kind="stable")
    kept = patches.apart(ranked[p_values[ranked] < 1])
    rates = expected_false[kept] / np.arange(1, len(kept) + 1)
    q_values = np.minimum.accumulate(rates[::-1])[::-1]
    passed = q_values <= FALSE_DISCOVERY_RATE
    return kept[passed], q_values[passed]


def _table(recent: Ints, usual: Floats, q_values: Floats) -> pd.DataFrame:
    trend = np.where(recent > usual, "rising", "cooling")
    columns = {"recent": recent, "usual": usual, "ratio": recent / usual, "q_value": q_values}
    return pd.DataFrame({"trend": trend, **columns})

"""Compare the recent spell with the spells before it, patch by patch."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import bdtr, bdtrc

from crimetopics.arrays import Floats, Ints
from crimetopics.forecast.changes.chance import chance_of_last
from crimetopics.forecast.changes.patches import Patches
from crimetopics.forecast.periods import Calendar
from crimetopics.mesh import Mesh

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
class Changes:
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


def find_changes(counts: sparse.csr_array, calendar: Calendar, mesh: Mesh) -> Changes:
    """The places whose share of counts[period, cell] has lately risen or fallen beyond chance."""
    spells, name = _by_spell(counts, calendar), calendar.unit.name
    if spells.shape[1] <= _LEAST_PAST_SPELLS:
        periods = (_LEAST_PAST_SPELLS + 1) * _SPELL[name]
        return Changes.untested(f"it takes about {periods} {name}s with incidents to tell a change")
    if not counts[recent_periods(calendar).start :].sum():
        return Changes.untested(f"there are no incidents in the last {_SPELL[name]} {name}s")
    sizes = [size * spells.shape[1] for size in _SIZES]
    if not (sizes := [size for size in sizes if size * _LEAST_PARTS <= spells.sum()]):
        return Changes.untested("there are too few incidents to tell a change")

    patches = Patches.of(mesh.centres, spells, sizes)
    force = _force_shares(spells, patches)
    recent, past = patches.counts[:, -1].sum(axis=1), patches.counts[:, :-1].sum(axis=(1, 2))
    # Half an incident keeps the ratio finite where there had been none.
    usual = np.maximum(past, 0.5) * force[-1].sum() / force[:-1].sum()
    found, q_values = _discoveries(patches, _p_values(patches.counts, force, recent / usual))
    table = _table(recent[found], usual[found], q_values)
    return Changes([patches.cells(patch) for patch in found], table, len(patches))


def _by_spell(counts: sparse.csr_array, calendar: Calendar) -> Ints:
    """counts[cell, spell, part] of the spells compared, oldest first, without the empty ones."""
    parts = np.tile(_PARTS[calendar.unit.name], _MOST_PAST_SPELLS + 1)
    edges = np.maximum(len(calendar) - parts.sum() + np.cumsum([0, *parts]), 0)
    columns = np.column_stack([counts[start:end].sum(axis=0) for start, end in pairwise(edges)])
    spells = columns.reshape(counts.shape[1], _MOST_PAST_SPELLS + 1, -1)
    return np.asarray(spells[:, spells.any(axis=(0, 2))], np.int64)


def _force_shares(spells: Ints, patches: Patches) -> Floats:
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


def _discoveries(patches: Patches, p_values: Floats) -> tuple[Ints, Floats]:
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

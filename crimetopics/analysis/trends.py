"""Find rising and cooling places, by comparing recent periods with earlier ones.

The history is cut into time windows, of which the last is tested, and discs of several sizes scan
the map. The discs depend only on each cell's total over all windows, as a mesh's own shape does.
The test takes those totals as given, so neither choice can favour the recent periods.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import bdtr, bdtrc

from crimetopics.analysis.significance import last_window_p_values
from crimetopics.analysis.trend_discs import TrendDiscs
from crimetopics.arrays import Floats, Ints
from crimetopics.incidents.periods import Calendar
from crimetopics.summaries.forecast import TrendTotals

_FALSE_DISCOVERY_RATE = 0.1

# The periods in each part of a window, which is long enough to hold a run of repeats.
_PARTS = {"month": (1, 1, 1), "week": (4, 5, 4), "day": (7, 7, 7, 7)}
_WINDOW = {name: sum(parts) for name, parts in _PARTS.items()}
_LEAST_PAST_WINDOWS, _MOST_PAST_WINDOWS = 3, 8
# Discs are grown to hold so many incidents in a window, and at most a third of the force's.
_SIZES, _LEAST_PARTS = (5, 20, 80), 3
# A smaller change is not worth reporting, however sure.
_LEAST_RATIO = 1.25
# A count that even a binomial gives this often is not worth the exact test.
_PLAUSIBLE = 0.025
# Discs this many standard deviations from the typical one take no part in the force's trend.
_OUTLYING = 3


@dataclass(frozen=True)
class Trends:
    """Places that do not overlap, surest first: the cells of each, and its row of `table`.

    `tested` counts the discs tried, and `reason` says why if there were none.
    """

    groups: list[Ints]
    table: pd.DataFrame
    tested: int
    reason: str | None = None

    @classmethod
    def untested(cls, reason: str) -> Self:
        """No places, because none could be tested."""
        return cls([], _table(np.zeros(0, np.int64), np.zeros(0), np.zeros(0)), 0, reason)

    def describe(self) -> TrendTotals:
        """The account of the search in a run's summary."""
        rising = int((self.table["trend"] == "rising").sum())
        return {
            "rising": rising,
            "cooling": len(self.groups) - rising,
            "tested": self.tested,
            "false_discovery_rate": _FALSE_DISCOVERY_RATE,
            "reason": self.reason,
        }


def recent_periods(calendar: Calendar) -> range:
    """The last 3 months, 13 weeks or 28 days, or all of a shorter history."""
    return range(max(len(calendar) - _WINDOW[calendar.unit.name], 0), len(calendar))


def compared_periods(calendar: Calendar) -> slice:
    """The recent periods, and all that they are compared with."""
    return slice(-(_MOST_PAST_WINDOWS + 1) * _WINDOW[calendar.unit.name], None)


def find_trends(counts: sparse.csr_array, calendar: Calendar, centres: Floats) -> Trends:
    """The places whose share of counts[period, cell] has lately risen or fallen beyond chance."""
    windows, name = _by_window(counts, calendar), calendar.unit.name
    if windows.shape[1] <= _LEAST_PAST_WINDOWS:
        periods = (_LEAST_PAST_WINDOWS + 1) * _WINDOW[name]
        return Trends.untested(f"it takes about {periods} {name}s with incidents to tell a change")
    if not counts[recent_periods(calendar).start :].sum():
        return Trends.untested(f"there are no incidents in the last {_WINDOW[name]} {name}s")
    sizes = [size * windows.shape[1] for size in _SIZES]
    if not (sizes := [size for size in sizes if size * _LEAST_PARTS <= windows.sum()]):
        return Trends.untested("there are too few incidents to tell a change")

    discs = TrendDiscs.from_counts(centres, windows, sizes)
    force = _force_shares(windows, discs)
    recent, past = discs.counts[:, -1].sum(axis=1), discs.counts[:, :-1].sum(axis=(1, 2))
    # Half an incident keeps the ratio finite where there had been none.
    usual = np.maximum(past, 0.5) * force[-1].sum() / force[:-1].sum()
    found, q_values = _discoveries(discs, _p_values(discs.counts, force, recent / usual))
    table = _table(recent[found], usual[found], q_values)
    return Trends([discs.cells(disc) for disc in found], table, len(discs))


def _by_window(counts: sparse.csr_array, calendar: Calendar) -> Ints:
    """counts[cell, window, part] of the windows compared, oldest first, without the empty ones."""
    parts = np.tile(_PARTS[calendar.unit.name], _MOST_PAST_WINDOWS + 1)
    edges = np.maximum(len(calendar) - parts.sum() + np.cumsum([0, *parts]), 0)
    columns = np.column_stack([counts[start:end].sum(axis=0) for start, end in pairwise(edges)])
    windows = columns.reshape(counts.shape[1], _MOST_PAST_WINDOWS + 1, -1)
    return np.asarray(windows[:, windows.any(axis=(0, 2))], np.int64)


def _force_shares(windows: Ints, discs: TrendDiscs) -> Floats:
    """The share of the incidents in each [window, part], away from discs that plainly changed.

    Left in, one large rise would make everywhere else seem to cool.
    """
    recent, totals = discs.counts[:, -1].sum(axis=1), discs.counts.sum(axis=(1, 2))
    # On this scale a binomial share has a variance of 1 / total, whatever its mean.
    angles = 2 * np.arcsin(np.sqrt((recent + 3 / 8) / (totals + 3 / 4)))
    scores = np.abs(angles - np.median(angles)) * np.sqrt(totals)
    deviation = max(1.0, 1.4826 * float(np.median(scores)))
    steady = windows[~discs.covering(scores > _OUTLYING * deviation)].sum(axis=0)
    everywhere = windows.sum(axis=0)
    force = steady if steady[everywhere > 0].all() else everywhere
    return np.asarray(force / force.sum())


def _p_values(counts: Ints, force: Floats, ratios: Floats) -> Floats:
    """Two-sided, and 1 for a disc that is not worth testing."""
    recent, totals, share = counts[:, -1].sum(axis=1), counts.sum(axis=(1, 2)), force[-1].sum()
    rising = ratios > 1
    binomial = np.where(rising, bdtrc(recent - 1, totals, share), bdtr(recent, totals, share))
    odd = (binomial < _PLAUSIBLE) & ((ratios >= _LEAST_RATIO) | (ratios <= 1 / _LEAST_RATIO))
    return np.minimum(2 * last_window_p_values(counts, force, rising, odd), 1)


def _discoveries(discs: TrendDiscs, p_values: Floats) -> tuple[Ints, Floats]:
    """The discs to report and their q-values, by a weighted Benjamini-Hochberg procedure.

    Every disc tried counts as a test, but only those reported count as discoveries, so the rate
    holds for the list as it is read (Focused BH: Katsevich, Sabatti and Bogomolov).
    """
    expected_false = p_values / discs.weights
    ranked = np.argsort(expected_false, kind="stable")
    kept = discs.apart(ranked[p_values[ranked] < 1])
    rates = expected_false[kept] / np.arange(1, len(kept) + 1)
    q_values = np.minimum.accumulate(rates[::-1])[::-1]
    passed = q_values <= _FALSE_DISCOVERY_RATE
    return kept[passed], q_values[passed]


def _table(recent: Ints, usual: Floats, q_values: Floats) -> pd.DataFrame:
    trend = np.where(recent > usual, "rising", "cooling")
    columns = {"recent": recent, "usual": usual, "ratio": recent / usual, "q_value": q_values}
    return pd.DataFrame({"trend": trend, **columns})

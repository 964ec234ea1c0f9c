"""The days and hours at which a hotspot is busier than chance.

The null is that incidents fall evenly over the time that the forecast covers. Each day, and each
window of up to four hours, has a binomial test. Bonferroni's bound allows for the search within a
hotspot, and Benjamini and Hochberg's procedure for the number of hotspots.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from crimetopics.analysis.significance import discoveries
from crimetopics.arrays import Bools, Floats
from crimetopics.incidents.periods import TimeOfWeekFilter

# Days and hours have half each. If times are random, at most this share of forecasts name any.
_FALSE_DISCOVERY_RATE = 0.05
_LONGEST, _SCALINGS = 4, 5
_STARTS, _LENGTHS = (axis.ravel() for axis in np.mgrid[:24, 1 : _LONGEST + 1])
# [window, hour]: which hours each window takes in, round midnight too.
_WINDOWS = (np.arange(24) - _STARTS[:, None]) % 24 < _LENGTHS[:, None]


class Peak(NamedTuple):
    """A hotspot's busy days, of which Monday is 0, and the start and end of its busiest hours."""

    days: list[int]
    hours: tuple[int, int] | None


def find_peaks(counts: Floats, shift: TimeOfWeekFilter, weeks: int) -> list[Peak]:
    """The peak of each of counts[hotspot, weekday, hour], which span so many whole `weeks`."""
    exposure = shift.hours_of_week.reshape(7, 24)
    exposure = exposure / exposure.sum()
    counts = counts * (exposure > 0)
    counts = counts / _dispersion(counts, exposure)[:, None, None]
    hours = _busiest_hours(counts.sum(axis=1), exposure.sum(axis=0))

    # Hours that run past midnight count for the day on which they start.
    dawns = np.array([window[1] if window and window[1] < window[0] else 0 for window in hours])
    week = (np.arange(7 * 24) + dawns[:, None]) % (7 * 24)
    by_day = np.take_along_axis(counts.reshape(week.shape), week, 1).reshape(-1, 7, 24).sum(axis=2)
    shares = exposure.ravel()[week].reshape(-1, 7, 24).sum(axis=2)
    # The days beyond the whole weeks may hold one more of any weekday.
    shares = shares * (weeks + 1) / (weeks + shares.clip(1e-9))
    days = _beyond_chance(by_day, by_day.sum(axis=1, keepdims=True), shares)
    return [
        Peak(np.flatnonzero(busy).tolist(), window)
        for busy, window in zip(days, hours, strict=True)
    ]


def _busiest_hours(counts: Floats, exposure: Floats) -> list[tuple[int, int] | None]:
    """The start and end of the most striking window in each of counts[hotspot, hour], if any is."""
    windows = np.flatnonzero(~_WINDOWS[:, exposure == 0].any(axis=1))
    inside, shares = counts @ _WINDOWS[windows].T, (_WINDOWS[windows] @ exposure).clip(max=1)
    totals = counts.sum(axis=1, keepdims=True)
    passed = _beyond_chance(inside, totals, shares)
    # By likelihood ratio, as in a scan statistic, since the p-values of busy places underflow.
    ratios = special.rel_entr(inside, totals * shares)
    ratios += special.rel_entr((totals - inside).clip(0), totals * (1 - shares))
    best = windows[np.where(passed, ratios, -1).argmax(axis=1)]
    starts, ends = _STARTS[best].tolist(), ((_STARTS + _LENGTHS - 1)[best] % 24 + 1).tolist()
    return [
        (start, end) if row.any() else None
        for start, end, row in zip(starts, ends, passed, strict=True)
    ]


def _beyond_chance(inside: Floats, totals: Floats, shares: Floats) -> Bools:
    """Which of inside[hotspot, window] are too many, given each window's share of the time."""
    # The binomial's upper tail, in the form that takes fractional counts.
    tails = special.betainc(inside, (totals - inside).clip(0) + 1, shares.clip(max=1))
    tests = np.count_nonzero(shares, axis=-1, keepdims=True)
    p_values = np.where(inside > totals * shares, tails * tests, 1).clip(max=1)
    level = _FALSE_DISCOVERY_RATE / 2
    found = discoveries(p_values.min(axis=1), level)
    return np.asarray((p_values <= level * found.mean()) & found[:, None])


def _dispersion(counts: Floats, exposure: Floats) -> Floats:
    """How many incidents count as one in each hotspot, since a spree's come in the same hour.

    It is Pearson's statistic over its degrees of freedom, once the exposure is scaled to the
    hotspot's totals by day and by hour (iterative proportional fitting).
    """
    usual = np.tile(exposure, (len(counts), 1, 1))
    for axis in (1, 2) * _SCALINGS:
        usual *= counts.sum(axis, keepdims=True) / usual.sum(axis, keepdims=True).clip(1e-9)
    pearson = ((counts - usual) ** 2 / usual.clip(1e-9)).sum(axis=(1, 2))
    scaled = usual.any(axis=1).sum(axis=1) + usual.any(axis=2).sum(axis=1) - 1
    freedom = np.count_nonzero(usual, axis=(1, 2)) - scaled
    return np.asarray(np.maximum(pearson / np.maximum(freedom, 1), 1))

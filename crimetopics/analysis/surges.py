"""Rises across the whole force, and in a district's share of it.

The past is cut into blocks as long as the window, and each is forecast from the periods before it.
The last block's error is judged against the earlier errors, so seasons, trends and bursts that the
series has always had are allowed for. Bonferroni's bound covers the search, and gives the larger
series more of the rate.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr

from crimetopics.analysis.watched import Series, WatchedIncidents
from crimetopics.arrays import Floats, Ints

FORCE = -1
# A series is tested if its usual periods hold so many incidents, and it has so many past errors.
_LEAST_USUAL, _LEAST_ERRORS = 10, 4
# A smaller rise is not worth a meeting's time, however sure.
_LEAST_RATIO, _LEAST_INCIDENTS = 1.2, 5


class Surge(NamedTuple):
    """A rise in a series over its last periods, in one `district` or the whole `FORCE`."""

    series: Series
    district: int
    window: int
    expected: float
    p_value: float


def find_surges(
    watched: WatchedIncidents, series: list[Series], district: Ints, districts: int, rate: float
) -> list[Surge]:
    """Those whose p-value is within the rate, the least likely first.

    `district` has each incident's, or -1.
    """
    found, weights, periods = [], 0.0, len(watched.exposure)
    for one in series:
        if len(one.rows) < _LEAST_USUAL:
            continue
        rows = watched.without_batches(one.rows)
        counts = np.zeros((districts + 1, periods))
        np.add.at(counts, (district[rows], watched.age[rows]), 1)
        counts[FORCE] = counts.sum(axis=0)
        for window in watched.lengths.whole_weeks:
            tests = _tests(counts, watched.exposure_of(one), window, watched.lengths.usual)
            for where, weight, expected, p_value in tests:
                weights += weight
                found.append(Surge(one, where, window, expected, p_value / weight))
    found = [one._replace(p_value=one.p_value * weights) for one in found]
    return sorted((one for one in found if one.p_value <= rate), key=lambda one: one.p_value)


def _tests(
    counts: Floats, exposure: Floats, window: int, usual: int
) -> Iterator[tuple[int, float, float, float]]:
    """Each row of counts[district, age], its weight, and its last block's forecast and p-value."""
    # A shortfall is only estimated, so no alert may rest on the allowance for it.
    exposure = np.append(exposure[:window] > 0, exposure[window:])
    ends = np.arange(0, len(exposure) + 1, window)
    sums = np.pad(np.vstack([counts, exposure]).cumsum(axis=1), ((0, 0), (1, 0)))
    during = np.diff(sums[:, ends])
    before = sums[:, (ends[1:] + usual).clip(max=len(exposure))] - sums[:, ends[1:]]
    known = (during[-1] >= window / 2) & (before[-1] >= min(window, usual / 2))
    if not known[:1].any() or known.sum() <= _LEAST_ERRORS or before[-2, 0] < _LEAST_USUAL:
        return
    during, before = during[:, known], before[:, known]
    # A district is forecast by the rest of the force, and the force by the calendar.
    now, then = (np.vstack([one[-2] - one[:-2], one[-1]]) for one in (during, before))
    scale = (now + 0.5) / (then + 0.5)
    scale[FORCE] = now[FORCE] / then[FORCE]
    observed, expected = during[:-1], before[:-1].clip(min=0.5) * scale
    variances = 1 + scale
    variances[:FORCE] *= 1 + before[:-2] / (then[:FORCE] + 0.5)
    errors = 2 * (np.sqrt(observed + 3 / 8) - np.sqrt(expected + 3 / 8)) / np.sqrt(variances)
    spreads = np.sqrt((errors[:, 1:] ** 2).mean(axis=1).clip(min=1))
    p_values = stdtr(known.sum() - 1, -errors[:, 0] / spreads)
    large = observed[:, 0] >= np.maximum(_LEAST_RATIO * expected[:, 0], _LEAST_INCIDENTS)
    for row, p_value in enumerate(np.where(large, p_values, np.inf).tolist()):
        # The districts together weigh as much as the force.
        is_force = row == len(counts) - 1
        weight = np.sqrt(before[-2, 0]) / (1 if is_force else len(counts) - 1)
        yield FORCE if is_force else row, float(weight), float(expected[row, 0]), p_value

"""Knox's test: pairs of incidents by distance and days apart, against shuffled dates."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from crimetopics.arrays import Floats, Ints, Ints32
from crimetopics.cells.base import as_points
from crimetopics.errors import InputError, check_whole
from crimetopics.sampling.core.jit import kernel

# In metres and days. The same place and the same day are bands of their own.
DISTANCES, DAYS = (0, 100, 200, 300, 400), (0, 7, 14, 21, 28)
PERMUTATIONS, _MOST_PERMUTATIONS = 199, 9999
# So many permutations are held at a time, and so many incidents' pairs are summed in 32 bits.
_AT_ONCE, _ROWS = 100, 256
_MOST_DAYS = 100_000


def knox_test(
    points: ArrayLike,
    days: ArrayLike,
    *,
    distances: Sequence[float] = DISTANCES,
    times: Sequence[int] = DAYS,
    manhattan: bool = False,
    season: int | None = None,
    permutations: int = PERMUTATIONS,
    random_state: int | None = 0,
) -> pd.DataFrame:
    """Count the pairs of incidents in each band of distance and of days apart.

    `points` are (x, y) rows in metres, and `days` are dates or whole numbers. `distances` and
    `times` are the bands' upper limits, which belong to them, and a last band takes the rest. With
    a `season` of so many days, counted back from the last, incidents are paired and dates are
    permuted only within each season, so that a trend does not look like contagion.

    The table has `from_m`, `to_m`, `from_days`, `to_days`, the pairs `observed` and `expected`,
    their `ratio`, and the `p_value` of so many or more.
    """
    places, numbers = as_points(points), _day_numbers(days)
    if len(numbers) != len(places) or len(places) < 2 or not np.isfinite(places).all():
        raise InputError("a Knox test takes two incidents or more, each with a place and a day.")
    for name, limits in ("distances", distances), ("times", times):
        if (
            not len(limits)
            or not 0 <= limits[0] <= limits[-1] < np.inf
            or min(np.diff([-1, *limits])) <= 0
        ):
            raise InputError(f"{name} is {limits!r}. Give rising limits from 0, such as {DAYS}.")
    for limit in times:
        check_whole("each of the times", limit, 0, _MOST_DAYS - 1)
    check_whole("permutations", permutations, 0, _MOST_PERMUTATIONS)
    if season is not None:
        check_whole("season", season, 2)
    rng, ages = np.random.default_rng(random_state), numbers.max() - numbers
    return Knox.count(places, ages, distances, times, manhattan, season, permutations, rng).table()


def _day_numbers(days: ArrayLike) -> Ints:
    values = pd.Series(np.ravel(days))
    try:
        if values.dtype.kind not in "iuf":
            dates = pd.to_datetime(values, format="ISO8601").dt.tz_localize(None).dt.normalize()
            values = (dates - dates.min()).dt.days
        if (values % 1 == 0).all() and not values.max() - values.min() > _MOST_DAYS:
            return values.to_numpy(np.int64)
    except (TypeError, ValueError):
        pass
    raise InputError("the days must all be dates, or whole numbers of days.")


@dataclass(frozen=True)
class Knox:
    """pairs[permutation, distance, time], of which the first is as observed, and the `expected`."""

    distances: Sequence[float]
    times: Sequence[int]
    pairs: Ints
    expected: Floats

    @classmethod
    def count(
        cls,
        points: Floats,
        ages: Ints,
        distances: Sequence[float],
        times: Sequence[int],
        manhattan: bool,
        season: int | None,
        permutations: int,
        rng: np.random.Generator,
    ) -> Self:
        """The arguments are `knox_test`'s, checked. `ages` are days before the last."""
        pairs = np.zeros((1 + permutations, len(distances) + 1, len(times) + 1), np.int64)
        expected, seasons = np.zeros(pairs.shape[1:]), ages // (season or ages.max() + 1)
        limits = np.array(distances, float), np.array([*times, _MOST_DAYS], np.int32)
        for number in np.flatnonzero(np.bincount(seasons) > 1):
            own = seasons == number
            found = _pairs(points[own], ages[own], *limits, manhattan, len(pairs), rng)
            pairs += found
            expected += np.outer(found[0].sum(axis=1), found[0].sum(axis=0) / found[0].sum())
        return cls(distances, times, pairs, expected)

    def table(self) -> pd.DataFrame:
        """A row for each band of distance and of days."""
        near, soon = np.indices(self.expected.shape).reshape(2, -1)
        observed, expected = self.pairs[0].ravel(), self.expected.ravel()
        return pd.DataFrame(
            {
                "from_m": np.array([0.0, *self.distances])[near],
                "to_m": np.array([*self.distances, np.nan])[near],
                "from_days": np.array([-1, *self.times])[soon] + 1,
                "to_days": pd.array([*self.times, None], "Int64")[soon],
                "observed": observed,
                "expected": expected,
                "ratio": observed / np.where(expected > 0, expected, np.nan),
                "p_value": (self.pairs >= self.pairs[0]).mean(axis=0).ravel(),
            }
        )


def _pairs(
    points: Floats,
    ages: Ints,
    distances: Floats,
    times: Ints32,
    manhattan: bool,
    datings: int,
    rng: np.random.Generator,
) -> Ints:
    """pairs[dating, distance, time] of one season. The first dating is the true one."""
    # In order along strips as wide as the reach, a point's partners lie in two runs.
    reach = distances[-1] + 1
    x, y = (points - points.min(axis=0)).T
    along = y // reach * (strip := x.max() + 2 * reach + 1) + x
    order = np.argsort(along, kind="stable")
    along, points, ages = along[order], points[order], ages[order].astype(np.int32)
    runs = np.searchsorted(along, along[:, None] + [0, reach, strip - reach, strip + reach])
    runs[:, 0] = np.arange(len(along)) + 1

    within = np.zeros((len(distances) + 1, len(times), datings), np.int64)
    for first in range(0, datings, _AT_ONCE):
        days = np.empty((len(ages), min(_AT_ONCE, datings - first)), np.int32)
        for column in range(days.shape[1]):
            days[:, column] = rng.permutation(ages) if first + column else ages
        for start in range(0, len(ages), _ROWS):
            rows = runs[start : start + _ROWS]
            found = _count_near(points, days, start, rows, distances, times, manhattan)
            within[:-1, :, first : first + _AT_ONCE] += found
    # No permutation changes how many pairs lie so many days apart, at any distance.
    ordered = np.sort(ages)
    ends = [np.searchsorted(ordered, ordered + limit, "right").sum() for limit in times]
    within[-1] = (np.array(ends) - len(ages) * (len(ages) + 1) // 2)[:, None] - within.sum(axis=0)
    return np.diff(within, axis=1, prepend=0).transpose(2, 0, 1)


@kernel
def _count_near(
    points: Floats,
    days: Ints32,
    start: int,
    runs: Ints,
    distances: Floats,
    times: Ints32,
    manhattan: bool,
) -> Ints32:
    """[distance, time, dating]: the pairs in each band of distance and within each time.

    days[incident, dating] lets one pair be counted under all datings at once, in a vector loop.
    """
    within = np.zeros((len(distances), len(times), days.shape[1]), np.int32)
    apart = np.empty(days.shape[1], np.int32)
    for row in range(len(runs)):
        one = start + row
        for run in (0, 2):
            for other in range(runs[row, run], runs[row, run + 1]):
                east = abs(points[one, 0] - points[other, 0])
                north = abs(points[one, 1] - points[other, 1])
                distance = east + north if manhattan else np.sqrt(east * east + north * north)
                if distance > distances[-1]:
                    continue
                band = 0
                while distance > distances[band]:
                    band += 1
                for dating in range(len(apart)):
                    apart[dating] = abs(days[one, dating] - days[other, dating])
                for time in range(len(times)):
                    limit, counts = times[time], within[band, time]
                    for dating in range(len(apart)):
                        counts[dating] += apart[dating] <= limit
    return within

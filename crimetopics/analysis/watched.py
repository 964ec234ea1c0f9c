"""The incidents that alerts are drawn from, by their age, and the series that are watched."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from crimetopics.analysis.families import families_of
from crimetopics.arrays import Bools, Floats, Ints
from crimetopics.counts.coverage.gaps import Gap
from crimetopics.counts.coverage.silences import Days
from crimetopics.geometry import distinct_rows
from crimetopics.incidents.periods import ALWAYS, Calendar, Frequency


class Lengths(NamedTuple):
    """Numbers of periods, and of the incidents that count in one.

    Attributes:
        windows: How far back an alert at a place may start.
        whole_weeks: The same for a district or the force, whose weekdays differ.
        scanned: The windows and the past that they are compared with.
        usual: The past that gives a district's usual count.
        year: A year, which ends on the same day of the week.
        at_once: The incidents that count in one period at a quiet place.
    """

    windows: tuple[int, ...]
    whole_weeks: tuple[int, ...]
    scanned: int
    usual: int
    year: int
    at_once: int


_LENGTHS = {
    "day": Lengths((3, 7, 10, 14, 21, 28), (7, 14, 28), 728, 91, 364, 1),
    "week": Lengths((1, 2, 3, 4), (1, 2, 4), 104, 13, 52, 2),
    "month": Lengths((1, 2, 3), (1, 3), 24, 6, 12, 3),
}
# The record must be so many times as long as a window.
_LEAST_WINDOWS = 3
# Beyond those that count at any place, a period may have so many times the place's mean.
_TIMES_USUAL = 4
# A category began or ended if it lies in so many squares of so many metres, and at its own pace so
# many more would have been due before its first incident or after its last.
_LEAST_SPOTS, _APART, _DUE = 5, 500, 15


class Series(NamedTuple):
    """A category, a family or the user's own pool, with the `rows` of its incidents, newest first.

    Series of one `family` may tell of the same incidents. A pool of several families has none.
    """

    name: str
    family: str | None
    categories: list[str]
    rows: Ints

    def is_kin_of(self, other: "Series") -> bool:
        """Whether an alert in the one would repeat an alert in the other."""
        return self.family == other.family or None in (self.family, other.family)


@dataclass(frozen=True)
class WatchedIncidents:
    """The chosen incidents, one to a row and newest first.

    Attributes:
        table: Their rows, under the index of the user's table.
        points: Where each lies, in metres.
        age: How many periods lie between each and the last.
        periods: The record's periods, newest first, so that an age is a place among them.
        gaps: What the record lacks. Their places are among `gap_places`.
        pool: The name under which the user pooled the categories, if they did.
    """

    table: pd.DataFrame
    points: Floats
    age: Ints
    unit: Frequency
    periods: pd.PeriodIndex
    gaps: Sequence[Gap]
    gap_places: Floats
    pool: str | None

    @classmethod
    def from_rows(
        cls,
        table: pd.DataFrame,
        points: Floats,
        unit: Frequency,
        days: tuple[pd.Timestamp, pd.Timestamp],
        gaps: Sequence[Gap],
        gap_places: Floats,
        asked: Sequence[str],
    ) -> Self:
        """`days` are the record's first and last, and `asked` has the user's categories."""
        periods = pd.period_range(*days, freq=unit.freq)[::-1]
        age = periods[0].ordinal - unit.ordinals(table["time"])
        # Ties go by place and name, so that the order of the rows cannot change a result.
        order = np.lexsort((table["category"].cat.codes, *points.T, age))
        order = order[(age[order] >= 0) & (age[order] < len(periods))]
        order = np.repeat(order, table["count"].to_numpy()[order])
        pool = " + ".join(asked) if {*asked} - {"*"} else None
        return cls(
            table.iloc[order], points[order], age[order], unit, periods, gaps, gap_places, pool
        )

    @property
    def lengths(self) -> Lengths:
        """Those of its unit."""
        return _LENGTHS[self.unit.name]

    @cached_property
    def place(self) -> Ints:
        """A number for each incident's place, to the nearest metre."""
        return distinct_rows(self.points.round())[1]

    @cached_property
    def exposure(self) -> Floats:
        """How much of each scanned period can be compared with the others, from 0 to 1.

        A district's silence takes its periods out for everyone, unless it takes out the district.
        """
        exposure = np.ones(len(self.periods[: self.lengths.scanned]))
        for gap in self.gaps:
            if not gap.is_partial:
                exposure *= 1 - self._lost_lately(gap)
            elif gap.places is not None and not self._is_lasting(gap):
                exposure *= self._lost_lately(gap) == 0
        return exposure

    @cached_property
    def comparable(self) -> Bools:
        """Which incidents lie in the scanned periods, and in no district that is left out."""
        kept = np.append(self.exposure, 0)[self.age.clip(max=len(self.exposure))] > 0
        for gap in self.gaps:
            if gap.places is not None and self._is_lasting(gap):
                kept &= ~self._touched_by(gap)
        return np.asarray(kept)

    def covered(self, ages: Ints) -> Floats:
        """For each incident, how many of these periods the record has of its place and category."""
        whole = np.ones(len(ages))
        for gap in self.gaps:
            whole *= 1 if gap.is_partial else 1 - self._lost(gap)[ages]
        covered = np.full(len(self.age), whole.sum())
        for gap in self.gaps:
            if gap.is_partial and (lost := whole @ self._lost(gap)[ages]):
                covered -= lost * self._touched_by(gap)
        return covered.clip(min=0)

    def of_categories(self, names: Sequence[str]) -> Bools:
        """Which incidents are of any of these."""
        return self.table["category"].isin(names).to_numpy()

    @property
    def least_periods(self) -> int:
        """How long a record must be for its shortest window."""
        return _LEAST_WINDOWS * self.lengths.windows[0]

    def windows(self, lengths: Sequence[int]) -> list[int]:
        """Those of these lengths for which the record has enough of a past."""
        return [n for n in lengths if (self.exposure[n:] > 0).sum() >= (_LEAST_WINDOWS - 1) * n]

    def dates(self, window: int) -> tuple[str, str]:
        """The first and the last day of so many last periods."""
        first, last = self.periods[:window][-1].start_time, self.periods[0].end_time
        return f"{first:%Y-%m-%d}", f"{last:%Y-%m-%d}"

    @cached_property
    def families(self) -> dict[str, str]:
        """The family of each category."""
        return families_of([*self._rows_by_category])

    @cached_property
    def series(self) -> list[Series]:
        """Each family, the user's pool if it is no family, and each category that has kin."""
        return [one for one in self._all_series() if len(one.rows)]

    @property
    def everything(self) -> Series:
        """All the categories as one."""
        return self._pooled("All categories", None, [*self.families])

    def exposure_of(self, series: Series) -> Floats:
        """The `exposure`, less the periods in which a category was unreported or yet to begin."""
        exposure = self.exposure.copy()
        if len(series.categories) == 1:
            exposure *= self._in_use[series.categories[0]]
        return exposure

    def without_batches(self, rows: Ints) -> Ints:
        """These rows, with no more of one place and period than the place makes plausible.

        More are one night at a car park, or the reports that a shop or a station filed together.
        """
        place = pd.factorize(self.place[rows])[0]
        usual = np.bincount(place)[place] / max(self.exposure.sum(), 1)
        # The rows of one period and place lie together.
        starts = (np.diff(place, prepend=-1) != 0) | (np.diff(self.age[rows], prepend=-1) != 0)
        turn = np.arange(len(rows)) - np.flatnonzero(starts)[np.cumsum(starts) - 1]
        return np.asarray(rows[turn <= self.lengths.at_once - 1 + _TIMES_USUAL * usual])

    def _all_series(self) -> Iterator[Series]:
        kin = sorted({*self.families.values()})
        for family in kin:
            names = [name for name, own in self.families.items() if own == family]
            yield self._pooled(family, family, names)
        if self.pool is not None and len(kin) > 1:
            yield self._pooled(self.pool, None, [*self.families])
        for name, family in self.families.items():
            if name != family:
                yield Series(name, family, [name], self._rows_by_category[name])

    def _pooled(self, name: str, family: str | None, names: list[str]) -> Series:
        """A category that began, or came back, would look like a rise unless it replaced one."""
        if len(names) > 1:
            absent = {one: ~self._in_use[one] for one in names if not self._in_use[one].all()}
            ended = any(periods[0] for periods in absent.values())
            silent = {one for gap in self.gaps for one in gap.categories} & absent.keys()
            names = [one for one in names if one not in (silent if ended else absent)] or names
        rows = np.sort(np.concatenate([self._rows_by_category[one] for one in names]))
        return Series(name, family, names, rows)

    @cached_property
    def _rows_by_category(self) -> dict[str, Ints]:
        rows = np.flatnonzero(self.comparable)
        groups = pd.Series(rows).groupby(self.table["category"].array[rows], observed=True)
        return {str(name): own.to_numpy() for name, own in groups}

    @cached_property
    def _in_use(self) -> dict[str, Bools]:
        """For each category, the scanned periods in which it was being recorded."""
        ages, found = np.arange(len(self.exposure)), {}
        passed = np.cumsum(self.exposure)
        for name, rows in self._rows_by_category.items():
            # One night's batch, or one street's series, is no evidence of a pace.
            spots = distinct_rows(self.points[rows] // _APART)[0]
            newest, oldest = self.age[rows[[0, -1]]]
            pace = len(spots) / (passed[oldest] - passed[newest] + 1)
            few = len(spots) < _LEAST_SPOTS
            began = not few and pace * (passed[-1] - passed[oldest]) > _DUE
            ended = not few and pace * passed[newest] > _DUE + pace
            found[name] = ~((began & (ages > oldest)) | (ended & (ages < newest)))
        for gap in self.gaps:
            for name in found.keys() & gap.categories:
                found[name] &= self._lost_lately(gap) == 0
        return found

    def _lost(self, gap: Gap) -> Floats:
        """The share of each period that a gap takes, where it applies."""
        return gap.lost(self._calendar)[::-1]

    @cached_property
    def _calendar(self) -> Calendar:
        """Every day of the week counts, as it does in the exposure."""
        unit, periods = replace(self.unit, shift=ALWAYS), self.periods[::-1]
        return Calendar(unit, periods, unit.days_in(periods), periods[-1].end_time.normalize())

    def _lost_lately(self, gap: Gap) -> Floats:
        return self._lost(gap)[: self.lengths.scanned]

    def _touched_by(self, gap: Gap) -> Bools:
        """Which incidents are of a partial gap's categories, or lie in its district."""
        if gap.places is None:
            return self.of_categories(gap.categories)
        return np.isin(self._nearest_gap_place, gap.places)

    @cached_property
    def _nearest_gap_place(self) -> Ints:
        return np.asarray(KDTree(self.gap_places).query(self.points)[1], np.int64)

    def _is_lasting(self, gap: Gap) -> bool:
        lost = self._lost_lately(gap) > 0
        return bool(lost[0] or lost.mean() > 0.5)


def ends_in_months(times: pd.DatetimeIndex) -> bool:
    """Whether the latest rows merely name their month, as where two systems' files are joined."""
    return Days.spanning(times, None)[-2:].grain > 1

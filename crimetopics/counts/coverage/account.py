"""One account of what the data covers: by period, and by district or category where they differ.

It is drawn up from the rows alone, so that a backtest's origin knows only its own.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from crimetopics.arrays import Bools, Floats, Ints
from crimetopics.counts.coverage.gaps import CATEGORY, DISTRICT, INCOMPLETE, OUTAGE, UNLOCATED, Gap
from crimetopics.counts.coverage.shortfalls import DailyCounts, awaiting_places, thin_months
from crimetopics.counts.coverage.silences import Days, outages, runs
from crimetopics.counts.coverage.unreported import (
    Silence,
    category_gaps,
    silences,
    silent_districts,
    zones_of,
)
from crimetopics.counts.study_area import Placed
from crimetopics.errors import InputError, some
from crimetopics.incidents.categories import matching
from crimetopics.incidents.events import has_times, resolution, span
from crimetopics.incidents.periods import ALWAYS, Calendar, Frequency
from crimetopics.incidents.selection import Rows

_MOST_YEARS = 100
# A last period with less than this share of its days is the one to forecast, not one to learn from.
_BARELY_BEGUN = 0.15
# A category that has been silent for so many days is out of use, and not merely late.
_DISCONTINUED_DAYS = 62
# If so many of the last days, or such a share of all, have no place, the forecast is refused.
_UNLOCATED_DAYS, _UNLOCATED_SHARE, _NEXT_TO_NONE = 120, 1 / 3, 0.05
# Where months usually have so many rows, one that the files do not have is missing.
_NEVER_EMPTY = 10
# A category has no places if fewer than this share of so many incidents have one, or none at all.
_MANY_INCIDENTS = 20
_MIX_KINDS = 8
# Totals with a row for this share of their places and periods are a panel, and not scattered.
_PANEL = 0.8
_DAY = pd.Timedelta(days=1)


@dataclass(frozen=True)
class CategoryChange:
    """The first month without the categories that `ended`, and with those that `began`."""

    month: str
    ended: list[str]
    began: list[str]


class Coverage:
    """What some placed rows cover.

    Attributes:
        placed: The rows of the record proper, without stray dates or a period barely begun.
        days: The record's days. `reported` has the share of each day's incidents that it holds.
        calendar: The same by period.
        gaps: What it lacks. `calendar` allows for all but those of a district or category.
    """

    def __init__(self, placed: Placed, unit: Frequency, *, forecasting: bool = True) -> None:
        """A table that is not for `forecasting` keeps its last period, however short."""
        self._unit, self._coarse = unit, _coarseness(placed.rows, unit)
        self._take(placed)
        share = self._without_outages()
        record = slice(*np.flatnonzero(np.isnan(share))[[0, -1]] + [0, 1])
        share = self._keep(record, share, "stray_date")
        self._begin, self._end = self._ends()
        if forecasting and (begun := self._barely_begun()):
            share = self._keep(slice(0, begun), share, "barely_begun")
            self._end = self.days.dates[-1] + _DAY

        self.gaps = [self._gap(OUTAGE, days, share[days].mean()) for days in runs(share >= 0)]
        self.reported: Floats = np.nan_to_num(share, nan=1)
        self._open = self.reported * ALWAYS.covered(self.days.dates, self._begin, self._end)
        self._add_partial_gaps()
        for days, shares in self._series.part_full():
            self._add(INCOMPLETE, days, shares)
        for days, shares in self._awaiting_places():
            self._add(UNLOCATED, days, shares)
        self.calendar = self._calendar(self.reported)

    def open_days(self, dates: pd.DatetimeIndex) -> Floats:
        """How much of the shift's hours on each of these days lies within the record."""
        shift = self._unit.shift
        return shift.covered(dates, self._begin, self._end) * dates.day_of_week.isin(shift.days)

    def exposure(self, dates: pd.DatetimeIndex, points: Floats) -> Floats:
        """How many of these days' chosen incidents the record has, at each of points[n, 2]."""
        days = self.open_days(dates) * self._on(dates, self.reported)
        for gap in self.gaps:
            days *= 1 - (gap.cause == CATEGORY) * gap.share * gap.holds(dates)
        exposure = np.full(len(points), days.sum())
        for gap in self.gaps:
            if gap.places is not None and (lost := days @ gap.holds(dates)):
                exposure -= lost * np.isin(KDTree(self.placed.places).query(points)[1], gap.places)
        return exposure.clip(min=0)

    @property
    def unfinished(self) -> bool:
        """Whether the record stops within its last period."""
        last = self.calendar.periods[-1:]
        days = self.open_days(pd.date_range(last[0].start_time, last[0].end_time)).sum()
        return not np.isclose(days, self._unit.days_in(last)[0])

    @cached_property
    def unlocated_categories(self) -> dict[str, int]:
        """The incidents of each category that has no places, largest first."""
        if self._rows.unlocated.empty:
            return {}
        lost = self._rows.unlocated.groupby("category", observed=True)["count"].sum()
        found = self._rows.table.groupby("category", observed=True)["count"].sum()
        lost, found = (one.set_axis(one.index.astype(str)) for one in (lost, found))
        found = found.reindex(lost.index, fill_value=0)
        nowhere = (found == 0) | ((lost >= _MANY_INCIDENTS) & (found < _NEXT_TO_NONE * lost))
        largest = lost[nowhere].sort_values(ascending=False, kind="stable")
        return {str(name): max(round(count), 1) for name, count in largest.items()}

    def unlocated_among(self, wanted: list[str]) -> dict[str, int]:
        """Those of the `unlocated_categories` that a choice names, or all without one."""
        found = self.unlocated_categories
        return {name: found[name] for name in matching([*found], wanted or ["*"])}

    @cached_property
    def category_changes(self) -> list[CategoryChange]:
        """The months in which categories came into use or went out of it."""
        found: dict[str, CategoryChange] = {}
        for silence in sorted(self._category_silences, key=lambda one: one.series):
            first, last = self.days.edges(silence.days)
            if (first is None) != (last is None) and silence.series < len(self._names):
                month = f"{first or last + _DAY:%Y-%m}"  # type: ignore[operator]
                change = found.setdefault(month, CategoryChange(month, [], []))
                (change.ended if last is None else change.began).append(self._names[silence.series])
        return [found[month] for month in sorted(found)]

    @cached_property
    def discontinued(self) -> set[str]:
        """The categories that went out of use before the record ends."""
        ended = (one for one in self._category_silences if self._is_final(one))
        return {self._names[one.series] for one in ended if one.series < len(self._names)}

    def thin_months(self) -> dict[str, dict[str, int]]:
        """The whole months with far fewer incidents than those around them, whatever the cause."""
        located = self._tally(self._located) * self._clump
        return thin_months(self.days, located, self._begin, self._end)

    def check(self) -> None:
        """Refuse a record whose end cannot be forecast from, or cannot be read without the user."""
        self._check_categories()
        self._check_places()
        inputs, last = self._rows.provenance.inputs, self.days.dates[-1].to_period("M")
        if (share := self.last_in_doubt) is not None:
            raise InputError(
                f"{last} has only {share:.0%} of the incidents of the month before, and {inputs} "
                "gives no dates to tell whether it is unfinished or crime fell. If it is whole, "
                f"say so with --until {last}. If not, leave it out with --until {last - 1}."
            )

    @cached_property
    def last_in_doubt(self) -> float | None:
        """The last month's share of the one before, if it may be part full or a real fall."""
        settled = any(gap.last is None and not gap.is_partial for gap in self.gaps)
        return None if settled or self._rows.provenance.until else self._series.last_in_doubt()

    @property
    def _rows(self) -> Rows:
        return self.placed.rows

    def _take(self, placed: Placed, days: Days | None = None) -> None:
        rows = placed.rows
        times = pd.DatetimeIndex(np.concatenate([rows.times, rows.unlocated["time"]]))
        if times.max().year - times.min().year > _MOST_YEARS:
            raise InputError(
                f"{rows.provenance.inputs} runs from {times.min().year} to {times.max().year}, and "
                f"the limit is {_MOST_YEARS} years. Leave the stray dates out with --since or "
                "--until."
            )
        self.placed, self.days = placed, days or Days.spanning(times, self._coarse)
        self._day = self.days.locate(times)
        self._clump = _clump(rows, len(placed.places))
        self._sizes = np.append(rows.table["count"], rows.unlocated["count"]) / self._clump
        self._located = np.arange(len(times)) < len(rows.table)
        self._chosen = np.append(rows.in_category, rows.unlocated["category"].isin(rows.categories))
        self._totals: Floats = self.days.tally(self._day, self._sizes)[0]
        self._chosen_totals = self._tally(self._chosen)

    def _tally(self, which: Bools) -> Floats:
        return np.asarray(self.days.tally(self._day, self._sizes * which)[0])

    def _without_outages(self) -> Floats:
        """The share of its usual rows that each day has in an outage, and NaN on other days."""
        provenance, months = self._rows.provenance, self.days.dates.to_period("M")
        share = outages(self._totals, self._chosen_totals, self.days)
        # A condition or a boundary may have left too few rows to show that a month is missing.
        read = provenance.rows - sum(
            provenance.dropped.get(why, 0) for why in ("before_since", "after_until")
        )
        if read >= _NEVER_EMPTY * len(provenance.months):
            known = months.isin(pd.PeriodIndex(provenance.months, freq="M"))
            known |= months.isin(months[self._totals > 0])
            share[~known] = 0
        return share

    def _keep(self, days: slice, share: Floats, reason: str) -> Floats:
        """Cut the record down to these days."""
        if days.stop - days.start < len(self.days):
            kept = (self._day >= days.start) & (self._day < days.stop)
            placed = self.placed.only(kept[self._located], kept[~self._located], reason)
            self._take(placed, self.days[days])
        return share[days]

    def _ends(self) -> tuple[pd.Timestamp, pd.Timestamp]:
        """When the record begins and ends, on the shift's clock."""
        rows, dates, offset = self._rows, self.days.dates, self._unit.shift.offset
        edges = dates[0], dates[-1] + _DAY
        if self._coarse:
            return edges
        times = rows.times + offset
        # An unlocated row is known only to its day.
        lost = pd.DatetimeIndex(rows.unlocated["time"])
        evening = (_DAY - pd.Timedelta(seconds=1)) * int(has_times(times))
        beyond = lost[lost < times.min().normalize()], lost[lost > times.max()] + evening
        begin, end = span(
            pd.DatetimeIndex(np.concatenate([times, *beyond])), self._unit.freq, rows.provenance
        )
        # The night before the first day has been dropped.
        begin, end = max(begin - offset, begin.normalize()), end - offset
        return begin, edges[1] if self.days[-2:].grain > 1 else end

    def _barely_begun(self) -> int | None:
        """The day on which the last period begins, if it has hardly any data yet."""
        calendar = self._calendar(np.ones(len(self.days)))
        if len(calendar) < 3 or calendar.shares[-1] >= _BARELY_BEGUN:
            return None
        return int(self.days.locate(calendar.periods[-1:].start_time)[0])

    def _calendar(self, reported: Floats) -> Calendar:
        unit, days = self._unit, pd.date_range(self._begin.normalize(), self._end, inclusive="left")
        covered = unit.shift.covered(days, self._begin, self._end)
        # A last week whose chosen days are still to come is the next to forecast, not missing.
        chosen = np.isin(days.day_of_week, unit.shift.days) & (covered > 0)
        weights = pd.Series(covered * self._on(days, reported))[chosen]
        sums = weights.groupby(days[chosen].to_period(unit.freq)).sum()
        return Calendar(unit, pd.PeriodIndex(sums.index), np.asarray(sums, np.float64), days[-1])

    def _on(self, dates: pd.DatetimeIndex, values: Floats) -> Floats:
        """The days that round the record off take the value of the nearest."""
        return np.asarray(values[self.days.locate(dates).clip(0, len(values) - 1)])

    def _gap(self, cause: str, days: slice, reported: float = 0) -> Gap:
        return Gap(cause, *self.days.edges(days), float(reported))

    def _add(self, cause: str, days: slice, shares: Floats) -> None:
        self.gaps.append(self._gap(cause, days, shares.mean()))
        self.reported[days] *= shares

    def _add_partial_gaps(self) -> None:
        """Those of districts and categories. `_reporting` is what districts leave of each day."""
        placed, day, sizes = self.placed, self._day[self._located], self._sizes[self._located]
        self._zones, self._reporting = zones_of(placed.places), np.ones(len(self.days))
        found = silent_districts(self.days, day, sizes, placed.place, placed.places, self._zones)
        for days, inside in found:
            outside = (day < days.start) | (day >= days.stop)
            self._reporting[days] *= 1 - np.average(inside[placed.place], weights=sizes * outside)
            if (chosen := sizes * outside * self._rows.chosen)[inside[placed.place]].any():
                share = float(np.average(inside[placed.place], weights=chosen))
                gap = self._gap(DISTRICT, days)
                self.gaps.append(replace(gap, share=share, places=np.flatnonzero(inside)))
        wanted = np.append(np.isin(self._names, self._rows.categories), False)
        exposure = self._open * self._reporting
        for days, series, share in category_gaps(
            self._category_silences, self._by_category, wanted, exposure
        ):
            names = [self._names[number] for number in sorted(series)]
            self.gaps.append(replace(self._gap(CATEGORY, days), share=share, categories=names))

    @cached_property
    def _categories(self) -> tuple[Ints, list[str]]:
        """Each row's category by number, and their names."""
        columns = self._rows.table["category"], self._rows.unlocated["category"]
        used = (one.cat.categories[np.flatnonzero(np.bincount(one.cat.codes))] for one in columns)
        names = pd.Index(sorted({str(name) for own in used for name in own}))
        codes = [names.get_indexer(one.cat.categories)[one.cat.codes] for one in columns]
        return np.concatenate(codes).astype(np.int64), list(names)

    @property
    def _names(self) -> list[str]:
        return self._categories[1]

    @cached_property
    def _by_category(self) -> Floats:
        """counts[category, day], and last those of the chosen categories together."""
        counts = self.days.tally(self._day, self._sizes, self._categories[0], len(self._names))
        return np.vstack([counts, self._chosen_totals])

    @cached_property
    def _category_silences(self) -> list[Silence]:
        return silences(self._by_category, self._totals, self.days.grain)

    @cached_property
    def _series(self) -> DailyCounts:
        counts, located = self._by_category[:-1], self._located
        largest = counts[np.argsort(-counts.sum(axis=1), kind="stable")[:_MIX_KINDS]]
        zone = self._zones[self.placed.place] * _MIX_KINDS // (self._zones.max() + 1)
        mixes = [
            np.vstack([largest, (counts.sum(axis=0) - largest.sum(axis=0)).clip(min=0).round(9)]),
            self.days.tally(self._day[located], self._sizes[located], zone, _MIX_KINDS),
        ]
        exposure = self._open * self._reporting
        return DailyCounts(self.days, counts.sum(axis=0), exposure, mixes, self._rows.events.closed)

    def _awaiting_places(self) -> Iterator[tuple[slice, Floats]]:
        if self._located.all():
            return
        usual = ~np.isin(self._names, list(self.unlocated_categories))[self._categories[0]]
        located, unlocated = (
            np.array([self._tally(usual & side & self._chosen), self._tally(usual & side)])
            for side in (self._located, ~self._located)
        )
        periods = self.days.dates.to_period(self._unit.freq).asi8
        yield from awaiting_places(self.days, periods, located, unlocated)

    def _is_final(self, silence: Silence) -> bool:
        days = silence.days
        replaced = any(one.days == slice(0, days.start) for one in self._category_silences)
        long = replaced or days.stop - days.start > _DISCONTINUED_DAYS
        return days.stop == len(self.days) and long and silence.seen <= silence.due / 100

    def _check_categories(self) -> None:
        for silence in self._category_silences:
            if silence.series == len(self._names) and self._is_final(silence):
                rows, after = self._rows, self.days.dates[silence.days.start]
                last, end = (day.to_period("M") for day in (after - _DAY, self.days.dates[-1]))
                begun = [
                    f'"{name}"'
                    for change in self.category_changes
                    if last <= pd.Period(change.month) <= last + 1
                    for name in change.began
                ]
                raise InputError(
                    f"{some(rows.categories, 3, ' and ')} seems discontinued: in "
                    f"{rows.provenance.inputs} it ends in {last}, and the data runs to {end}. Stop "
                    f"there with --until {last}, or add the name that replaced it with another "
                    "--category." + (f" New in {after:%Y-%m}: {some(begun)}." if begun else "")
                )

    def _check_places(self) -> None:
        if not any(gap.cause == UNLOCATED and gap.last is None for gap in self.gaps):
            return
        dates, located, totals = self.days.dates, self._tally(self._located), self._totals
        # The last stretch in which more rows lack a place than have one.
        first = int(np.argmax(np.cumsum(np.append(0, 2 * located - totals))))
        long = len(dates) - first > min(_UNLOCATED_DAYS, _UNLOCATED_SHARE * len(dates))
        if long and located[first:].sum() <= _NEXT_TO_NONE * totals[first:].sum():
            month = dates[first + int(np.argmax(totals[first:] > 0))].to_period("M")
            raise InputError(
                f"{'next to ' * bool(located[first:].any())}no row of "
                f"{self._rows.provenance.inputs} has a place from {month} to {dates[-1]:%Y-%m}. "
                f"Export those again with locations, or stop before them with --until {month - 1}."
            )


def _clump(rows: Rows, places: int) -> float:
    """How many incidents are one piece of evidence. Scattered totals come and go as a whole."""
    counts = rows.table["count"].to_numpy(float)
    if counts.max() <= 1 or len(counts) >= _PANEL * places * rows.times.nunique():
        return 1.0
    return float(counts @ counts / counts.sum())


def _coarseness(rows: Rows, unit: Frequency) -> str | None:
    """The frequency of the periods that the rows merely name, which must be the unit's."""
    coarse = resolution(rows.times, rows.provenance)
    if coarse and coarse != unit.name:
        raise InputError(
            f"{rows.provenance.inputs} gives only the {coarse} of each incident, so it cannot be "
            f"counted by {unit.name}. Use --period {coarse}, or data with full dates."
        )
    return coarse and unit.freq

"""Choose among the events, and give each incident one row and one time."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from crimetopics.arrays import Bools, Floats
from crimetopics.errors import InputError, some
from crimetopics.incidents.aoristic import START, known_from, share_out
from crimetopics.incidents.categories import category_key, match_categories, matching, weights_of
from crimetopics.incidents.conditions import as_conditions, keep_matching
from crimetopics.incidents.duplicates import repeated_incidents
from crimetopics.incidents.events import Events, has_times, resolution, span
from crimetopics.incidents.filters import as_points, drop, without_points
from crimetopics.incidents.periods import ALWAYS, TimeOfWeekFilter
from crimetopics.incidents.placeholders import Placeholders, at_placeholders
from crimetopics.incidents.provenance import Provenance
from crimetopics.incidents.timing import check_zone, in_zone_of_run
from crimetopics.summaries.forecast import ForecastSummary
from crimetopics.summaries.shared import Placeholder, RowAccount, SubjectKeys

if TYPE_CHECKING:
    from crimetopics.incidents.layers import BoundaryLike

_FEW_DATES = 3


@dataclass(frozen=True)
class Rows:
    """A row for each located incident of the `events`, and the names of those to forecast.

    Times are set back by the shift's offset, to give a night one date. `unlocated` tallies the
    incidents with no place or a placeholder. `weights` says which of an incident's offences counts.
    """

    table: pd.DataFrame
    categories: list[str]
    provenance: Provenance
    shift: TimeOfWeekFilter
    events: Events
    unlocated: pd.DataFrame
    placeholders: Placeholders
    weights: Mapping[str, float] | None = None

    @classmethod
    def from_events(
        cls,
        events: Events,
        categories: list[str],
        shift: TimeOfWeekFilter,
        weights: Mapping[str, float] | None = None,
        placeholders: Sequence[Placeholder] = (),
    ) -> Self:
        """`placeholders` are known from an earlier run, whether or not these rows show them."""
        provenance, table = deepcopy(events.provenance), events.table
        table = table.assign(**{START: table["time"]})
        until = None if provenance.until is None else pd.Period(provenance.until).end_time
        if until is not None:
            table = drop(table, (known_from(table) > until).to_numpy(), "after_until", provenance)

        names = table["category"].cat
        harm = np.array([(weights or {}).get(name, 0.0) for name in names.categories])[names.codes]
        repeats = repeated_incidents(table, table["category"].isin(categories).to_numpy(), harm)
        table = drop(table, repeats, "repeated_incident", provenance)

        found = Placeholders.from_table(table, provenance.reading.get("keep_points"))
        unplaced = at_placeholders(table, [*placeholders, *found.points])
        unlocated = events.unlocated
        if unplaced.any():
            lost = table.loc[unplaced, list(unlocated)]
            lost = lost.assign(time=lost["time"].dt.normalize())
            unlocated = pd.concat([unlocated, lost]).astype({"category": "category"})
        table = drop(table, unplaced, "default_point", provenance)
        if table.empty:
            raise InputError(
                f"{provenance.inputs} has no incident at a real place. Export it again."
            )

        table = _on_the_clock_of(shift, table, until, provenance)
        return cls(table, categories, provenance, shift, events, unlocated, found, weights)

    @cached_property
    def times(self) -> pd.DatetimeIndex:
        """Each row's time."""
        return pd.DatetimeIndex(self.table["time"])

    @property
    def degrees(self) -> Floats:
        """Each row's longitude and latitude."""
        return self.table[["longitude", "latitude"]].to_numpy()

    @cached_property
    def in_category(self) -> Bools:
        """Which rows are of the categories to forecast."""
        return self.table["category"].isin(self.categories).to_numpy()

    @cached_property
    def chosen(self) -> Bools:
        """Which rows are of those categories and fall in the shift."""
        return self.in_category & self.shift.holds(self.times)

    def count_unchosen(self, provenance: Provenance) -> None:
        """Record the other rows as dropped."""
        provenance.drop_dated("other_category", self.times[~self.in_category])
        provenance.drop_dated("other_time", self.times[self.in_category & ~self.chosen])

    def without(self, unwanted: Bools, reason: str) -> Self:
        """The other rows, with these counted as dropped."""
        provenance = deepcopy(self.provenance)
        table = drop(self.table, unwanted, reason, provenance)
        return replace(self, table=table, provenance=provenance) if unwanted.any() else self

    def until(self, last: pd.Period) -> Self:
        """The rows as they stood at the end of a month or day."""
        end = last.end_time + self.shift.offset
        events = self.events.until(end, str(end.to_period("min") if self.shift.offset else last))
        return self.from_events(events, self.categories, self.shift, self.weights)

    def check_chosen(self) -> None:
        """Refuse a shift in which none of the categories' incidents falls."""
        if not self.chosen.any():
            raise InputError(
                f"none of the {self.in_category.sum():,} rows of {some(self.categories, 3)} in "
                f"{self.provenance.inputs} "
                + (f"falls within {self.shift}." if self.shift != ALWAYS else "has a real place.")
                + " Widen that choice."
            )


def check_rows(
    incidents: pd.DataFrame,
    category: str | Sequence[str] | None,
    boundary: "BoundaryLike | None",
    shift: TimeOfWeekFilter = ALWAYS,
    weights: Mapping[str, float] | None = None,
) -> Rows:
    """A user's table, with these categories chosen, less any whose weight is 0."""
    events = Events.from_table(incidents, boundary)
    names = match_categories(events, names_of(category))
    harms = None if weights is None else weights_of(names, weights)
    names = [name for name in names if harms is None or harms[name]]
    rows = Rows.from_events(events, names, shift, harms)
    rows.check_chosen()
    return rows


def names_of(category: str | Sequence[str] | None) -> list[str]:
    """A `category` setting as a list, which is empty for all. A name may be a numeric code."""
    if category is None:
        return []
    return [str(name) for name in (category if pd.api.types.is_list_like(category) else [category])]


def provenance_summary(provenance: Provenance, incidents: int) -> RowAccount:
    """What became of the rows. `incidents` differs from `used` where rows are totals."""
    return {
        "input_files": provenance.files,
        "columns": provenance.columns,
        "reading": provenance.reading,
        "rows": provenance.rows,
        "used": provenance.rows - sum(provenance.dropped.values()),
        "incidents": incidents,
        "dropped": {**provenance.dropped},
        "dropped_by_period": dict(sorted(provenance.dropped_by_period.items())),
    }


def _check_times(times: pd.DatetimeIndex, shift: TimeOfWeekFilter, provenance: Provenance) -> None:
    """Refuse times that are too coarse, or too doubtful, to tell whether they fall in the shift."""
    inputs = provenance.inputs
    if shift.has_hours and not has_times(times):
        raise InputError(
            f"{inputs} gives no time of day, so --hours cannot choose among its rows. "
            "Leave it out, or export the incidents with their times."
        )
    if shift.has_days and (coarse := resolution(times, provenance)):
        raise InputError(
            f"{inputs} gives only the {coarse} of each incident, so --days cannot choose among "
            "its rows. Leave it out, or export the incidents with their dates."
        )
    if shift != ALWAYS:
        check_zone(provenance)


def _on_the_clock_of(
    shift: TimeOfWeekFilter, table: pd.DataFrame, until: pd.Timestamp | None, provenance: Provenance
) -> pd.DataFrame:
    """Share vague times out, and set all back. A night that began before the record is dropped."""
    _check_times(recorded := pd.DatetimeIndex(table["time"]), shift, provenance)
    table = share_out(table, shift, until)
    if until is not None:  # A row of unknown hour may have been put later on the last day.
        late = (table["time"] + shift.offset > until).to_numpy()
        table = drop(table, late, "after_until", provenance)
    unwanted = np.zeros(len(table), bool)
    if shift.offset:
        unwanted = (table["time"] < span(recorded, "D", provenance)[0].normalize()).to_numpy()
        if unwanted.all():
            raise InputError(
                f"{provenance.inputs} holds no whole night of {shift}. Give more data."
            )
    return drop(table, unwanted, "broken_night", provenance)


@dataclass(frozen=True)
class RowFilter:
    """A run's choice of rows, to apply to later ones.

    `categories` is None for all. `reading` has arguments of `read_incidents`. `dated` says that the
    run's rows had full dates.
    """

    categories: list[str] | None = None
    shift: TimeOfWeekFilter = ALWAYS
    weights: dict[str, float] | None = None
    reading: dict[str, Any] = field(default_factory=dict)
    dated: bool = False

    @classmethod
    def from_summary(cls, summary: ForecastSummary) -> Self:
        """That of a forecast's summary."""
        settings = summary["settings"]
        shift = TimeOfWeekFilter.from_settings(settings["hours"], settings["days"])
        return cls(
            settings["category"], shift, settings["weights"], summary["reading"], summary["dated"]
        )

    def screened(self, incidents: pd.DataFrame) -> pd.DataFrame:
        """The table, under the run's conditions unless it was read with some of its own."""
        provenance = Provenance.from_table(incidents)
        incidents = in_zone_of_run(incidents, provenance, self.reading)
        own = provenance.reading
        where = [] if "where" in own else self.reading.get("where", [])
        points = self.reading.get("exclude_points", [])
        points = [point for point in points if point not in own.get("exclude_points", ())]
        rows = keep_matching(incidents, as_conditions(where), provenance)
        rows = without_points(rows, as_points(points), provenance).copy(deep=False)
        own |= {"where": where} if where else {}
        # A day or two of rows could be taken for months, if they fell on a first.
        provenance.dated = self.dated and rows["time"].nunique() <= _FEW_DATES
        provenance.attach(rows)
        return rows

    def holds(self, rows: Rows, first: str | None, last: str | None) -> Bools:
        """Which rows, checked with this shift, are chosen between these days."""
        names = rows.table["category"]
        chosen = self.shift.holds(rows.times) & self.in_category(names)
        if first is not None:
            chosen &= rows.times >= pd.Period(first).start_time
        if last is not None:
            chosen &= rows.times <= pd.Period(last).end_time
        return chosen

    def rows_of(self, incidents: pd.DataFrame) -> pd.DataFrame:
        """A table's own rows, with all their columns, that are of the categories and the shift."""
        table = self.screened(incidents)
        times = pd.DatetimeIndex(table["time"]).tz_localize(None)
        _check_times(times, self.shift, Provenance.from_table(table))
        counted = share_out(table.assign(time=times, count=1), self.shift)["time"]
        return table[
            self.shift.holds(pd.DatetimeIndex(counted)) & self.in_category(table["category"])
        ]

    def among(self, names: Sequence[str]) -> list[str]:
        """Those that are among the categories, and have a weight above 0 if any has."""
        idle = [category_key(name) for name, weight in (self.weights or {}).items() if not weight]
        return [n for n in matching(names, self.categories or ["*"]) if category_key(n) not in idle]

    def in_category(self, names: "pd.Series[str]") -> Bools:
        """Which rows have one of those names."""
        codes, distinct = pd.factorize(names, use_na_sentinel=False)
        texts = [*map(str, distinct)]
        return np.isin(texts, self.among(texts))[codes]

    def check_names(self, events: Events, *, strictly: bool) -> None:
        """Refuse events that lack all of the categories or, `strictly`, any of them."""
        if self.categories and (strictly or not self.in_category(events.table["category"]).any()):
            match_categories(events, self.categories)

    def describe(self) -> SubjectKeys:
        """As a summary's settings."""
        where = self.reading.get("where")
        return {
            "category": self.categories,
            **self.shift.describe(),
            "weights": self.weights,
            "where": where,
        }

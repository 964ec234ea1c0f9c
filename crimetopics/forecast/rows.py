"""Check a user's table, and bring it into the one form that fitting works on."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from crimetopics.arrays import Bools, Floats, Ints
from crimetopics.errors import InputError
from crimetopics.forecast.categories import check_current, match_categories
from crimetopics.forecast.record import has_times, resolution, span
from crimetopics.forecast.shift import ALWAYS, Shift
from crimetopics.incidents.addresses import name_columns
from crimetopics.incidents.boundary import BoundaryLike, read_boundary
from crimetopics.incidents.layout import COLUMNS, COUNT
from crimetopics.incidents.provenance import Provenance
from crimetopics.incidents.screening import drop, keep_located

MOST_INCIDENTS = 200_000_000


@dataclass(frozen=True)
class Rows:
    """The dated and located rows of all categories, and the names of those to forecast.

    Besides reading's columns, `table` has each row's `count` of incidents, and its `street` and
    `area` if they are known. Times are set back by the shift's offset, to give a night one date.
    """

    table: pd.DataFrame
    categories: list[str]
    provenance: Provenance
    shift: Shift = ALWAYS

    @property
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

    @cached_property
    def monthly(self) -> pd.DataFrame:
        """incidents[month, category], for the months with rows and the categories with any."""
        keys = [self.table["time"].dt.to_period("M"), "category"]
        counts = self.table.groupby(keys, observed=True)["count"].sum().unstack(fill_value=0)
        return counts.set_axis(counts.columns.astype(str), axis=1).loc[:, counts.any().to_numpy()]

    def check_current(self) -> None:
        """Refuse categories that went out of use before the data ends."""
        present = [name for name in self.categories if name in self.monthly]
        check_current(self.monthly, present, self.provenance.inputs)

    def until(self, last: pd.Period) -> Self:
        """The rows as they stood at the end of a month or day."""
        provenance = deepcopy(self.provenance)
        end = last.end_time + self.shift.offset
        provenance.until = str(end.to_period("min") if self.shift.offset else last)
        # Only later rows may vouch for a month that has not ended.
        provenance.months = [m for m in provenance.months if pd.Period(m).end_time <= last.end_time]
        table = drop(self.table, self.times > last.end_time, "after_until", provenance)
        return replace(self, table=table, provenance=provenance)


def check_rows(
    incidents: pd.DataFrame,
    category: str | Sequence[str] | None,
    boundary: BoundaryLike | None,
    shift: Shift = ALWAYS,
) -> Rows:
    """Apply reading's rules again, since the table may have been changed or made by hand."""
    table = _standard_columns(incidents)
    provenance = Provenance.of(incidents)
    for role, column in name_columns(incidents, provenance).items():
        table[role] = _tidy(column)
    if boundary is not None:
        provenance.set_boundary(boundary, read_boundary(boundary))
    table = drop(table, table["time"].isna().to_numpy(), "invalid_date", provenance)
    if shift != ALWAYS:
        table = _on_the_clock_of(shift, table, provenance)
    months = table["time"].dt.to_period("M").unique()
    provenance.months = sorted({*provenance.months, *map(str, months)})
    table = keep_located(table, provenance)

    rows = Rows(table, [], provenance, shift)
    if not 0 < (total := table["count"].to_numpy().sum(dtype=float)) <= MOST_INCIDENTS:
        raise InputError(
            f"{provenance.inputs} counts {total:,.0f} located incidents, and a forecast takes 1 to "
            f"{MOST_INCIDENTS:,}. Check --count-column."
        )
    names = match_categories(rows.monthly, names_of(category), provenance.inputs)
    if not (rows := replace(rows, categories=names)).chosen.any():
        raise InputError(
            f"none of the {rows.in_category.sum():,} rows of {' and '.join(names)} in "
            f"{provenance.inputs} falls within {shift}. Widen that choice."
        )
    return rows


def names_of(category: str | Sequence[str] | None) -> list[str]:
    """A `category` setting as a list, which is empty for all. A name may be a numeric code."""
    if category is None:
        return []
    return [str(name) for name in (category if pd.api.types.is_list_like(category) else [category])]


def provenance_summary(provenance: Provenance, incidents: int) -> dict[str, Any]:
    """What became of the rows. `incidents` differs from `used` where rows are totals."""
    return {
        "input_files": provenance.files,
        "columns": provenance.columns,
        "reading": provenance.reading,
        "rows": provenance.rows,
        "used": provenance.rows - sum(provenance.dropped.values()),
        "incidents": incidents,
        "dropped": provenance.dropped,
        "dropped_by_period": dict(sorted(provenance.dropped_by_period.items())),
    }


def check_times(times: pd.DatetimeIndex, shift: Shift, provenance: Provenance) -> None:
    """Refuse times that are too coarse to tell whether they fall in the shift."""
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


def _on_the_clock_of(shift: Shift, table: pd.DataFrame, provenance: Provenance) -> pd.DataFrame:
    """Set the times back. A night that began before the record did is dropped."""
    check_times(times := pd.DatetimeIndex(table["time"]), shift, provenance)
    table = table.assign(time=times - shift.offset)
    if provenance.follows is not None:
        return table
    broken = times - shift.offset < span(times, "D", provenance)[0].normalize()
    if broken.all():
        raise InputError(f"{provenance.inputs} holds no whole night of {shift}. Give more data.")
    return drop(table, broken, "broken_night", provenance)


def _tidy(names: "pd.Series[str]") -> pd.Categorical:
    """Names without outer spaces, in the order of the alphabet. A blank one is missing."""
    codes, distinct = pd.factorize(names)
    tidied = pd.Categorical([*(" ".join(str(name).split()) or None for name in distinct), None])
    return pd.Categorical.from_codes(tidied.codes[codes], tidied.categories)


def _standard_columns(incidents: pd.DataFrame) -> pd.DataFrame:
    if not isinstance(incidents, pd.DataFrame):
        raise InputError("incidents must be a table. Read a file with read_incidents first.")
    if absent := [name for name in COLUMNS if name not in incidents]:
        raise InputError(
            f"the table lacks {', '.join(absent)}. It needs the columns that read_incidents gives: "
            f"{', '.join(COLUMNS)}."
        )
    if not pd.api.types.is_datetime64_any_dtype(incidents["time"]):
        raise InputError("the column time does not hold dates. Convert it with pandas.to_datetime.")
    if incidents["time"].isna().all():
        raise InputError("the table has no dated rows. Check the filter that made it.")
    category = incidents["category"].astype("string").fillna("(blank)").astype("category")
    columns = {"time": incidents["time"].dt.tz_localize(None).array, "category": category.array}
    for axis in ("longitude", "latitude"):
        columns[axis] = pd.to_numeric(incidents[axis], errors="coerce").astype(float).array
    return pd.DataFrame(columns).assign(count=_counts(incidents))


def _counts(incidents: pd.DataFrame) -> Ints | int:
    if COUNT not in incidents:
        return 1
    counts = pd.to_numeric(incidents[COUNT], errors="coerce").astype(float).to_numpy()
    if not ((counts >= 0) & (counts <= MOST_INCIDENTS) & (counts == counts.round())).all():
        raise InputError(
            f"the column {COUNT} must hold whole numbers from 0 to {MOST_INCIDENTS:,}. Mend it, "
            "or drop it to count each row once."
        )
    return counts.astype(np.int64)

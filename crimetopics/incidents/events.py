"""A user's table, checked: the recorded incidents, before any rule that looks at many rows."""

from copy import deepcopy
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd

from crimetopics.arrays import Ints
from crimetopics.errors import InputError
from crimetopics.geometry import distinct_rows
from crimetopics.incidents.columns.sample import SAMPLE_ROWS, Sample
from crimetopics.incidents.columns.streets import area_columns, street_columns
from crimetopics.incidents.conditions import column_named
from crimetopics.incidents.duplicates import ids_of
from crimetopics.incidents.filters import drop, keep_located, unlocated_beside
from crimetopics.incidents.layout import COLUMNS, COUNT, END, ID
from crimetopics.incidents.provenance import Provenance
from crimetopics.io.archive import Stored
from crimetopics.io.limits import MOST_ROWS

if TYPE_CHECKING:
    from crimetopics.incidents.layers import BoundaryLike

_DAY = pd.Timedelta(days=1)
# Silence at either end is chance up to this many mean gaps between rows, or a short night.
_SILENT_GAPS, _NIGHT = 4, pd.Timedelta(hours=6)

# So many rows after `--until` show that the data went on, and are not just slips of the date.
_LATER_ROWS = 5


@dataclass(frozen=True)
class Events:
    """The dated and located rows of all categories, and a tally of the `unlocated` incidents.

    Besides reading's columns, `table` has each row's `count` of incidents, and its `street` and
    `area` if they are known. `closed` says that the record went on after its last row here.
    """

    table: pd.DataFrame
    unlocated: pd.DataFrame
    provenance: Provenance
    closed: bool = False

    @classmethod
    def from_table(cls, incidents: pd.DataFrame, boundary: "BoundaryLike | None") -> Self:
        """Apply reading's rules again, since the table may have been changed or made by hand."""
        table = standard_columns(incidents)
        provenance = Provenance.from_table(incidents)
        for role, column in name_columns(incidents, provenance).items():
            table[role] = _tidy(column)
        if boundary is not None:
            provenance.set_boundary(boundary)
        table = drop(table, table["time"].isna().to_numpy(), "invalid_date", provenance)
        months = [*map(str, table["time"].dt.to_period("M").unique())]
        closed = provenance.dropped.get("after_until", 0) >= _LATER_ROWS or (
            "filtered_out" in provenance.dropped
            and max(months) < max(provenance.months, default="")
        )
        provenance.months = sorted({*provenance.months, *months})
        table = keep_located(table, provenance)

        if not 0 < (total := table["count"].to_numpy().sum(dtype=float)) <= MOST_ROWS:
            raise InputError(
                f"{provenance.inputs} counts {total:,.0f} located incidents, and a forecast takes "
                f"1 to {MOST_ROWS:,}. Check --count-column."
            )
        unlocated = unlocated_beside(table, provenance)
        provenance.geocoding = None
        return cls(table, unlocated, provenance, closed)

    def until(self, end: pd.Timestamp, label: str) -> Self:
        """The record as it stood at a moment, which ends a period. `label` stands for --until."""
        provenance = deepcopy(self.provenance)
        provenance.until = label
        # Only later rows may vouch for a month that has not ended.
        provenance.months = [m for m in provenance.months if pd.Period(m).end_time <= end]
        table = drop(self.table, (self.table["time"] > end).to_numpy(), "after_until", provenance)
        unlocated = self.unlocated[self.unlocated["time"] + pd.Timedelta(hours=23) < end]
        return replace(self, table=table, unlocated=unlocated, provenance=provenance, closed=True)

    def stored(self) -> Stored:
        """For a model's file."""
        places, place = distinct_rows(self.table[["longitude", "latitude"]].to_numpy())
        table = self.table.drop(columns=["longitude", "latitude"]).assign(place=place)
        return {
            "places": places,
            "table": _stored_columns(table),
            "unlocated": _stored_columns(self.unlocated),
            "provenance": self.provenance.to_json(),
            "closed": self.closed,
        }

    @classmethod
    def restore(cls, stored: Stored) -> Self:
        """The inverse of `stored`."""
        table, unlocated = (_restored_columns(stored[name]) for name in ("table", "unlocated"))
        table["longitude"], table["latitude"] = stored["places"][table.pop("place")].T
        return cls(table, unlocated, Provenance.from_json(stored["provenance"]), stored["closed"])


def name_columns(incidents: pd.DataFrame, provenance: Provenance) -> "dict[str, pd.Series[str]]":
    """The table's `street` and `area`, for those that it has."""
    others = incidents.loc[:, ~incidents.columns.isin([*COLUMNS, COUNT, END, ID])]
    others = others.select_dtypes(["object", "string", "category"])
    some = others[:: 1 + len(others) // SAMPLE_ROWS].astype("string").fillna("")
    sample = Sample(provenance.inputs, [*map(str, others)], some.to_numpy().tolist())
    found = {}
    for role, choose in ("street", street_columns), ("area", area_columns):
        for index in choose(sample, set()):
            # Files that were read together may have their streets under different headings.
            column = others.iloc[:, index]
            if role not in found:
                found[role] = column
            elif found[role].hasnans:
                found[role] = found[role].astype("string").fillna(column.astype("string"))
    if (named := provenance.reading.get("address_column")) is not None:
        if (given := column_named(incidents, named, provenance)) is None:
            raise InputError(
                f'the table was read with the addresses in "{named}". Keep that column.'
            )
        found["street"] = given
    return found


def resolution(times: pd.DatetimeIndex, provenance: Provenance) -> str | None:
    """The period, a month or a week, that the times merely name by one day of each; or None."""
    distinct = times.unique()
    if provenance.dated or has_times(distinct):
        return None
    one_day = distinct.day.nunique() == 1 or bool(distinct.is_month_end.all())
    if one_day and (len(distinct) > 1 or distinct[0].day == 1):
        return "month"
    return "week" if len(distinct) > 3 and distinct.day_of_week.nunique() == 1 else None


def has_times(times: pd.DatetimeIndex) -> bool:
    """Whether the times tell the hour, and not just the day."""
    clock = (moments := times.to_numpy()) - moments.astype("datetime64[D]")
    return bool((clock != clock[:1]).any())


def span(
    times: pd.DatetimeIndex, freq: str, provenance: Provenance
) -> tuple[pd.Timestamp, pd.Timestamp]:
    """The record's start and end: at a limit, or a period's or day's edge, if rows come near."""
    first, last = times.min(), times.max()
    since, until = first.to_period(freq).start_time, _after(last.to_period(freq))
    if resolution(times, provenance):
        return since, until

    step = _DAY if (times == times.normalize()).all() else pd.Timedelta(seconds=1)
    end, gaps = last + step, np.sort(np.diff(times.unique().sort_values()))
    # A silence that most periods have, such as a night or a weekend, is usual.
    rank = max((last.to_period(freq) - first.to_period(freq)).n // 2, 2)
    usual = pd.Timedelta(gaps[-rank]) - step if len(gaps) >= rank else _NIGHT
    slack = max(_SILENT_GAPS * ((end - first) / len(times)), usual, _NIGHT)
    if provenance.since is not None:
        given = pd.Period(provenance.since).start_time
        since = given if first - given <= slack else since
    if provenance.until is not None:
        given = _after(pd.Period(provenance.until))
        until = given if given - end <= slack else until
    starts, ends = (since, first.floor("D"), first), (until, end.ceil("D"), end)
    return (
        min(first, next(edge for edge in starts if first - edge <= slack)),
        max(end, next(edge for edge in ends if edge - end <= slack)),
    )


def _after(period: pd.Period) -> pd.Timestamp:
    return (period + 1).start_time


def standard_columns(incidents: pd.DataFrame) -> pd.DataFrame:
    """Reading's columns of a user's table, and `count`, with the rows numbered from 0."""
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
    codes, names = pd.factorize(incidents["category"], use_na_sentinel=False)
    category = pd.Series(names).astype("string").fillna("(blank)").astype("category").take(codes)
    columns = {"time": incidents["time"].dt.tz_localize(None).array, "category": category.array}
    for axis in ("longitude", "latitude"):
        columns[axis] = pd.to_numeric(incidents[axis], errors="coerce").astype(float).array
    if END in incidents:
        columns[END] = pd.to_datetime(incidents[END], errors="coerce").dt.tz_localize(None).array
    if ID in incidents:
        columns[ID] = pd.array(ids_of(incidents), np.uint64)
    return pd.DataFrame(columns).assign(count=_counts(incidents))


def _counts(incidents: pd.DataFrame) -> Ints | int:
    if COUNT not in incidents:
        return 1
    counts = pd.to_numeric(incidents[COUNT], errors="coerce").astype(float).to_numpy()
    if not ((counts >= 0) & (counts == counts.round()) & np.isfinite(counts)).all():
        raise InputError(
            f"the column {COUNT} must hold whole numbers of 0 or more. Mend it, or drop it to "
            "count each row once."
        )
    return counts.clip(max=2**53).astype(np.int64)


def _tidy(names: "pd.Series[str]") -> pd.Categorical:
    """Names without outer spaces, in the order of the alphabet. A blank one is missing."""
    codes, distinct = pd.factorize(names)
    tidied = pd.Categorical([*(" ".join(str(name).split()) or None for name in distinct), None])
    return pd.Categorical.from_codes(tidied.codes[codes], tidied.categories)


def _stored_columns(table: pd.DataFrame) -> Stored:
    return {
        name: {"values": list(column.cat.categories), "codes": column.cat.codes.to_numpy()}
        if isinstance(column.dtype, pd.CategoricalDtype)
        else column.to_numpy()
        for name, column in ((name, table[name]) for name in table.columns)
    }


def _restored_columns(stored: Stored) -> pd.DataFrame:
    return pd.DataFrame(
        {
            name: pd.Categorical.from_codes(column["codes"], column["values"])
            if isinstance(column, dict)
            else column
            for name, column in stored.items()
        }
    )

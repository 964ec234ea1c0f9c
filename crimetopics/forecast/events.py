"""A user's table, checked: the recorded incidents, before any rule that looks at many rows."""

from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from crimetopics.arrays import Ints
from crimetopics.errors import InputError
from crimetopics.geometry import distinct_rows
from crimetopics.incidents.addresses import name_columns
from crimetopics.incidents.boundary import BoundaryLike, read_boundary
from crimetopics.incidents.geocoding import unlocated_beside
from crimetopics.incidents.layout import COLUMNS, COUNT, END, ID
from crimetopics.incidents.limits import MOST_ROWS
from crimetopics.incidents.provenance import Provenance
from crimetopics.incidents.repeats.records import ids_of
from crimetopics.incidents.screening import drop, keep_located
from crimetopics.storage.archive import Stored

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
    def from_table(cls, incidents: pd.DataFrame, boundary: BoundaryLike | None) -> Self:
        """Apply reading's rules again, since the table may have been changed or made by hand."""
        table = _standard_columns(incidents)
        provenance = Provenance.of(incidents)
        for role, column in name_columns(incidents, provenance).items():
            table[role] = _tidy(column)
        if boundary is not None:
            provenance.set_boundary(boundary, read_boundary(boundary))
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

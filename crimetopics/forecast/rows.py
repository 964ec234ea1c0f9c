"""Check a user's table, and bring it into the one form that fitting works on."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Self

import pandas as pd

from crimetopics.errors import InputError
from crimetopics.forecast.categories import check_current, match_categories
from crimetopics.incidents.boundary import BoundaryLike, read_boundary
from crimetopics.incidents.layout import COLUMNS
from crimetopics.incidents.provenance import Provenance
from crimetopics.incidents.screening import drop, keep_located


@dataclass(frozen=True)
class Rows:
    """The dated and located rows of all categories, and the names of those to forecast."""

    table: pd.DataFrame
    categories: list[str]
    provenance: Provenance

    @property
    def times(self) -> pd.DatetimeIndex:
        """Each row's time."""
        return pd.DatetimeIndex(self.table["time"])

    def until(self, last: pd.Period) -> Self:
        """The rows as they stood at the end of a month or day."""
        provenance = deepcopy(self.provenance)
        provenance.until = str(last)
        # Only later rows may vouch for a month that has not ended.
        provenance.months = [m for m in provenance.months if pd.Period(m).end_time <= last.end_time]
        table = drop(self.table, self.times > last.end_time, "after_until", provenance)
        return type(self)(table, self.categories, provenance)


def check_rows(
    incidents: pd.DataFrame, categories: Sequence[str], boundary: BoundaryLike | None
) -> Rows:
    """Apply reading's rules again, since the table may have been changed or made by hand."""
    table = _standard_columns(incidents)
    provenance = Provenance.of(incidents)
    if boundary is not None:
        provenance.set_boundary(boundary, read_boundary(boundary))
    table = drop(table, table["time"].isna().to_numpy(), "invalid_date", provenance)
    months = table["time"].dt.to_period("M").unique()
    provenance.months = sorted({*provenance.months, *map(str, months)})
    table = keep_located(table, provenance)

    monthly = table[["category"]].assign(month=table["time"].dt.to_period("M"))
    chosen = match_categories(monthly, categories, provenance.inputs)
    check_current(monthly, chosen, provenance.inputs)
    return Rows(table, chosen, provenance)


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
    return pd.DataFrame(columns)

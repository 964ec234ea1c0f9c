"""What reading knows that the rows themselves do not say."""

from copy import deepcopy
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Self, SupportsInt

import numpy as np
import pandas as pd
import shapely
from numpy.typing import ArrayLike

from crimetopics.errors import Notice, read_notices, warning_lists

if TYPE_CHECKING:
    from crimetopics.incidents.layers import BoundaryLike

_KEY = "crimetopics"
_UNDATED = "unknown"
# Users' tables and stored models have these keys, so none may be renamed.
_STORED = (
    *("rows", "dropped", "dropped_by_period", "columns", "files", "months", "reading", "inputs"),
    *("since", "until", "dated", "last_time", "boundary", "boundary_wkb", "geocoding"),
)


@dataclass
class Provenance:
    """Travels in `DataFrame.attrs`, so filtered copies keep it. Plain JSON, so Parquet does too."""

    rows: int
    dropped: dict[str, int] = field(default_factory=dict)
    # The same rows by month, such as "2024-03", or `_UNDATED`.
    dropped_by_period: dict[str, dict[str, int]] = field(default_factory=dict)
    # The headings that were read as time, x, y, category, count and id.
    columns: dict[str, str] = field(default_factory=dict)
    # Each file's `name` and the `sha256` of its unpacked bytes.
    files: list[dict[str, str]] = field(default_factory=list)
    # The months that have a row of any category, whether or not it was kept.
    months: list[str] = field(default_factory=list)
    # The other arguments that `read_incidents` was given, so that later files are read alike.
    reading: dict[str, Any] = field(default_factory=dict)
    inputs: str = "the table"
    since: str | None = None
    until: str | None = None
    # What a fit found: that dates are whole, and do not just name a month or week.
    dated: bool = False
    # In a model of stored format 2, the last time that it holds.
    last_time: str | None = None
    boundary: str | None = None
    boundary_wkb: str | None = None
    warnings: list[Notice] = field(default_factory=list)
    # The tally of `filters.record_unlocated`, if any row had no place.
    geocoding: str | None = None

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        """The inverse of `to_json`, for whichever version wrote it."""
        known = {key: stored[key] for key in _STORED if key in stored}
        return cls(**deepcopy(known), warnings=read_notices(stored))

    def to_json(self) -> dict[str, Any]:
        """As a table's `attrs` and a stored model hold it."""
        return {key: deepcopy(getattr(self, key)) for key in _STORED} | warning_lists(self.warnings)

    @classmethod
    def from_table(cls, incidents: pd.DataFrame) -> Self:
        """A copy of the table's provenance, with the rows removed since reading accounted for."""
        found = cls.from_json(incidents.attrs.get(_KEY, {"rows": len(incidents)}))
        removed = found.rows - sum(found.dropped.values()) - len(incidents)
        found.drop("filtered_out", max(removed, 0))
        found.rows += max(-removed, 0)
        return found

    def attach(self, incidents: pd.DataFrame) -> None:
        """Store this on the table."""
        incidents.attrs[_KEY] = self.to_json()

    def drop(self, reason: str, rows: SupportsInt, month: str = _UNDATED) -> None:
        """Count rows of one month as dropped."""
        if rows:
            for counts in (self.dropped, self.dropped_by_period.setdefault(month, {})):
                counts[reason] = counts.get(reason, 0) + int(rows)

    def drop_dated(self, reason: str, times: ArrayLike) -> None:
        """Count one row as dropped for each of these times, under its month."""
        day, days = pd.factorize(np.asarray(times, "datetime64[D]").view(np.int64), size_hint=1)
        months, month_of = np.unique(days.view("M8[D]").astype("M8[M]"), return_inverse=True)
        for month, rows in zip(months, np.bincount(month_of[day]), strict=True):
            self.drop(reason, rows, _UNDATED if np.isnat(month) else str(month))

    def followed_by(self, later: Self) -> Self:
        """Take in the account of later rows. The warnings become theirs."""
        # The rows after this one's end are the later ones' to account for.
        self.rows += later.rows - self.dropped.pop("after_until", 0)
        for month, reasons in list(self.dropped_by_period.items()):
            if reasons.pop("after_until", 0) and not reasons:
                del self.dropped_by_period[month]
        for month, reasons in later.dropped_by_period.items():
            for reason, rows in reasons.items():
                self.drop(reason, rows, month)
        self.files += [file for file in later.files if file not in self.files]
        self.months = sorted({*self.months, *later.months})
        for name in "exclude_points", "keep_points":
            if points := later.reading.get(name):
                earlier = self.reading.get(name, [])
                self.reading[name] = earlier + [one for one in points if one not in earlier]
        self.columns, self.dated = self.columns | later.columns, self.dated and later.dated
        self.inputs, self.until, self.warnings = later.inputs, later.until, later.warnings
        return self

    def set_boundary(self, given: "BoundaryLike") -> None:
        """Read and record the study area, in degrees, and what the user gave for it."""
        from crimetopics.incidents.layers import read_boundary  # Plain tables need no GDAL.

        self.boundary = "the boundary" if hasattr(given, "geometry") else str(given)
        self.boundary_wkb = shapely.to_wkb(read_boundary(given), hex=True)

    def study_area(self) -> shapely.Geometry | None:
        """The boundary in degrees, if there is one."""
        return shapely.from_wkb(self.boundary_wkb)

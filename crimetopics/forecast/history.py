"""Count incidents by month and cell. Every rule that looks at many rows is applied here."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import shapely
from scipy import sparse

from crimetopics.arrays import Bools, Floats, Ints
from crimetopics.errors import InputError, warn
from crimetopics.forecast.categories import check_current, match_categories
from crimetopics.geometry import DEGREES, project, project_shape, utm_zone
from crimetopics.incidents.boundary import BoundaryLike, read_boundary
from crimetopics.incidents.provenance import Provenance
from crimetopics.incidents.screening import drop, keep_located
from crimetopics.incidents.street_csv import COLUMNS
from crimetopics.mesh import Mesh, build_mesh
from crimetopics.mesh.outline import outline_of

_LEAST_MONTHS = 3
_FEW_MONTHS, _FEW_INCIDENTS = 12, 100
# Where a typical month has this many rows, a month with none is a gap and not a quiet month.
_NEVER_EMPTY = 20
_MANY_STRAYS, _MANY_OUTSIDE = 0.02, 0.5


@dataclass(frozen=True)
class History:
    """counts[month, cell] of the chosen categories. A month that is not `observed` is missing."""

    counts: sparse.csr_array
    months: pd.PeriodIndex
    observed: Bools
    mesh: Mesh
    categories: list[str]
    provenance: Provenance
    digest: str

    @property
    def totals(self) -> Ints:
        """Each month's incidents."""
        return np.asarray(self.counts.sum(axis=1), np.int64)

    def describe(self) -> dict[str, Any]:
        """The account of the data in a run's summary."""
        provenance, labels = self.provenance, self.months.astype(str)
        return {
            "input_digest": self.digest,
            "input_files": provenance.files,
            "categories": self.categories,
            "rows": provenance.rows,
            "used": int(self.totals.sum()),
            "dropped": provenance.dropped,
            "periods": dict(
                zip(labels[self.observed], self.totals[self.observed].tolist(), strict=True)
            ),
            "missing_periods": list(labels[~self.observed]),
            "study_area": {
                "boundary": provenance.boundary,
                "crs": str(self.mesh.crs),
                "area_km2": float(self.mesh.areas.sum() / 1e6),
                "cells": len(self.mesh),
            },
        }


def build_history(
    incidents: pd.DataFrame,
    categories: Sequence[str],
    boundary: BoundaryLike | None,
    *,
    cutoff: float,
    max_edge: float,
) -> History:
    """Check the table, choose its study area and categories, and count them on a mesh."""
    rows = _standard_columns(incidents)
    provenance = Provenance.of(incidents)
    if boundary is not None:
        provenance.set_boundary(boundary, read_boundary(boundary))
    rows = drop(rows, rows["month"].isna().to_numpy(), "invalid_date", provenance)
    recorded = {*provenance.months, *map(str, rows["month"].unique())}
    rows = keep_located(rows, provenance)
    chosen = match_categories(rows, categories, provenance.inputs)
    months, observed = _calendar(rows["month"], recorded, provenance)
    check_current(rows, chosen, provenance.inputs)

    # The outline comes from all categories, so that forecasts of each cover the same ground.
    degrees = rows[["longitude", "latitude"]].to_numpy()
    crs = utm_zone(*np.median(degrees, axis=0))
    points = project(degrees, DEGREES, crs)
    area = provenance.study_area()
    outline = outline_of(points) if area is None else project_shape(area, DEGREES, crs)
    inside = shapely.intersects_xy(outline, *points.T)
    provenance.drop("stray" if area is None else "outside_boundary", np.count_nonzero(~inside))
    used = inside & rows["category"].isin(chosen).to_numpy()
    provenance.drop("other_category", np.count_nonzero(inside & ~used))
    if not used.any():
        raise InputError(
            f"all incidents of {' and '.join(chosen)} lie far from the rest of "
            f"{provenance.inputs}. Give a --boundary that holds them."
        )

    mesh = build_mesh(points[used], outline, cutoff=cutoff, max_edge=max_edge, crs=crs)
    month = months.get_indexer(pd.PeriodIndex(rows["month"][used]))
    entries = np.ones(len(month), np.int64), (month, mesh.locate(points[used]))
    counts = sparse.csr_array(entries, shape=(len(months), len(mesh)))
    digest = _digest(months.asi8[month], degrees[used])
    history = History(counts, months, observed, mesh, chosen, provenance, digest)
    _warn_of_weak_data(history, len(rows))
    return history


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
    rows = {
        "month": incidents["time"].dt.tz_localize(None).dt.to_period("M").array,
        "category": incidents["category"]
        .astype("string")
        .fillna("(blank)")
        .astype("category")
        .array,
    }
    for axis in ("longitude", "latitude"):
        rows[axis] = pd.to_numeric(incidents[axis], errors="coerce").astype(float).array
    return pd.DataFrame(rows)


def _calendar(
    months_of_rows: "pd.Series[pd.Period]", recorded: set[str], provenance: Provenance
) -> tuple[pd.PeriodIndex, Bools]:
    """Every month from the first row's to the last's, and which of them are not missing."""
    months = pd.period_range(months_of_rows.min(), months_of_rows.max())
    rows = months_of_rows.value_counts().reindex(months, fill_value=0).to_numpy()
    observed = rows > 0
    if np.median(rows[observed]) < _NEVER_EMPTY:
        observed |= months.astype(str).isin(recorded)
    if observed.sum() < _LEAST_MONTHS:
        raise InputError(
            f"too few periods: {provenance.inputs} has incidents only in "
            f"{' and '.join(months[observed].astype(str))}, and a forecast needs {_LEAST_MONTHS} "
            "months or more. Download more months, or widen --since and --until."
        )
    return months, observed


def _warn_of_weak_data(history: History, located: int) -> None:
    provenance, observed = history.provenance, history.observed
    months, totals = history.months[observed], history.totals[observed]

    def tell(message: str) -> None:
        warn(message, provenance.warnings)

    if not observed.all():
        gaps = _spans(history.months[~observed])
        tell(f"no located rows in {gaps}: treated as missing, not as free of crime.")
    if len(months) < _FEW_MONTHS or totals.sum() < _FEW_INCIDENTS:
        tell(
            f"the forecast rests on only {totals.sum():,} incidents in {len(months)} months. "
            "More months would make it steadier."
        )
    typical = np.median(totals[-_FEW_MONTHS:])
    if typical >= _NEVER_EMPTY and totals[-1] < typical / 3:
        tell(
            f"the last month, {months[-1]}, has {totals[-1]:,} incidents where {typical:,.0f} are "
            f"usual. If it is incomplete or misdated, leave it out with --until {months[-2]}."
        )
    if (strays := provenance.dropped.get("stray", 0)) > _MANY_STRAYS * located:
        tell(f"{strays:,} rows lie far from the rest and were set aside. --boundary can keep them.")
    outside = provenance.dropped.get("outside_boundary", 0)
    if outside > _MANY_OUTSIDE * (outside + located):
        tell(
            f"most incidents ({outside:,}) lie outside {provenance.boundary}. Is it the right area?"
        )


def _spans(months: pd.PeriodIndex) -> str:
    """Such as "2019-07, 2020-01 to 2020-04"."""
    breaks = np.flatnonzero(np.diff(months.asi8) > 1) + 1
    runs = np.split(months.astype(str).to_numpy(), breaks)
    return ", ".join(run[0] if len(run) == 1 else f"{run[0]} to {run[-1]}" for run in runs)


def _digest(months: Ints, degrees: Floats) -> str:
    """A SHA-256 of the incidents used, whatever their order or the files that they came in."""
    table = np.column_stack([months, degrees + 0.0])
    return hashlib.sha256(table[np.lexsort(table.T)].astype("<f8").tobytes()).hexdigest()

"""Count incidents by period and cell. Every rule that looks at many rows is applied here."""

import hashlib
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import shapely
from scipy import sparse

from crimetopics.arrays import Bools, Floats, Ints
from crimetopics.errors import InputError
from crimetopics.forecast.cells import Cells
from crimetopics.forecast.periods import Calendar, Unit, build_calendar
from crimetopics.forecast.rows import Rows
from crimetopics.geometry import DEGREES, project, project_shape, utm_zone
from crimetopics.incidents.provenance import Provenance
from crimetopics.mesh import Mesh
from crimetopics.mesh.outline import outline_of

LEAST_PERIODS = 3
# Of the categories that are not forecast, the largest are kept apart and the rest are pooled.
_MOST_OTHERS, _THE_REST = 16, "(the other categories)"


@dataclass(frozen=True)
class History:
    """Incidents as counts[period, place]: `own` of the chosen categories, `others` of the rest."""

    places: Floats
    own: sparse.csr_array
    others: dict[str, sparse.csr_array]
    calendar: Calendar
    mesh: Mesh
    categories: list[str]
    provenance: Provenance
    digest: str

    @cached_property
    def to_cells(self) -> sparse.csr_array:
        """The 0/1 matrix [place, cell] that sums places into cells."""
        cell = self.mesh.locate(self.places)
        entries = np.ones((cell >= 0).sum(), np.int64), (np.flatnonzero(cell >= 0), cell[cell >= 0])
        return sparse.csr_array(entries, shape=(len(cell), len(self.mesh)))

    @cached_property
    def counts(self) -> sparse.csr_array:
        """counts[period, cell] of the chosen categories."""
        counts = sparse.csr_array(self.own @ self.to_cells)
        counts.sort_indices()
        return counts

    @property
    def totals(self) -> Ints:
        """Each period's incidents."""
        return np.asarray(self.own.sum(axis=1), np.int64)

    def before(self, end: int) -> Self:
        """The first `end` periods."""
        others = {name: counts[:end] for name, counts in self.others.items()}
        return replace(self, own=self.own[:end], others=others, calendar=self.calendar.before(end))

    def describe(self) -> dict[str, Any]:
        """The account of the data in a run's summary."""
        provenance, calendar = self.provenance, self.calendar
        labels, observed = calendar.labels, calendar.observed
        return {
            "input_digest": self.digest,
            "input_files": provenance.files,
            "categories": self.categories,
            "rows": provenance.rows,
            "used": int(self.totals.sum()),
            "dropped": provenance.dropped,
            "periods": dict(zip(labels[observed], self.totals[observed].tolist(), strict=True)),
            "missing_periods": list(labels[~observed]),
            "partial_periods": list(labels[observed & ~calendar.whole]),
            "study_area": {
                "boundary": provenance.boundary,
                "crs": str(self.mesh.crs),
                "area_km2": float(self.mesh.areas.sum() / 1e6),
                "cells": len(self.mesh),
            },
        }


def build_history(rows: Rows, unit: Unit, cells: Cells, mesh: Mesh | None = None) -> History:
    """Choose the periods and, unless a `mesh` is given, the study area and cells; then count."""
    provenance = deepcopy(rows.provenance)
    calendar = build_calendar(rows.times, unit, provenance)
    _check_length(calendar, provenance)

    degrees = rows.table[["longitude", "latitude"]].to_numpy()
    chosen = rows.table["category"].isin(rows.categories).to_numpy()
    mesh = cells.given if mesh is None else mesh
    crs = utm_zone(*np.median(degrees, axis=0)) if mesh is None else mesh.crs
    assert crs is not None
    distinct, place = np.unique(degrees[:, 0] + 1j * degrees[:, 1], return_inverse=True)
    places = project(np.column_stack([distinct.real, distinct.imag]), DEGREES, crs)
    if mesh is not None:
        reason = "outside_cells"
    else:
        # The outline comes from all categories, so that forecasts of each cover the same ground.
        area = provenance.study_area()
        reason = "stray" if area is None else "outside_boundary"
        outline = outline_of(places) if area is None else project_shape(area, DEGREES, crs)
        _check_any(shapely.intersects_xy(outline, *places.T)[place] & chosen, rows, reason)
        mesh = cells.build(places[place[chosen]], outline, crs)

    kept = mesh.locate(places) >= 0
    inside = kept[place]
    _check_any(inside & chosen, rows, reason)
    provenance.drop(reason, np.count_nonzero(~inside))
    provenance.drop("other_category", np.count_nonzero(inside & ~chosen))
    period = rows.times.to_period(unit.freq).asi8
    entries = np.array([period - calendar.periods[0].ordinal, (np.cumsum(kept) - 1)[place]])

    def count(which: Bools) -> sparse.csr_array:
        pairs = entries[:, which & inside]
        ones = np.ones(pairs.shape[1], np.int64)
        return sparse.csr_array((ones, (pairs[0], pairs[1])), shape=(len(calendar), kept.sum()))

    others = {name: count(which) for name, which in _others(rows, inside & ~chosen).items()}
    digest = _digest(period[inside & chosen], degrees[inside & chosen])
    return History(
        places[kept], count(chosen), others, calendar, mesh, rows.categories, provenance, digest
    )


def _check_length(calendar: Calendar, provenance: Provenance) -> None:
    if calendar.observed.sum() < LEAST_PERIODS:
        raise InputError(
            f"too few periods: {provenance.inputs} has incidents only in "
            f"{' and '.join(calendar.labels[calendar.observed])}, and a forecast needs "
            f"{LEAST_PERIODS} {calendar.unit.name}s or more. Give more data, or widen --since and "
            "--until."
        )


def _check_any(used: Bools, rows: Rows, reason: str) -> None:
    if not used.any():
        where, remedy = (
            ("in none of the cells", "Give --cells for the same area as the incidents")
            if reason == "outside_cells"
            else ("outside the study area", "Give a --boundary that holds them")
        )
        raise InputError(
            f"the incidents of {' and '.join(rows.categories)} in {rows.provenance.inputs} lie "
            f"{where}. {remedy}."
        )


def _others(rows: Rows, other: Bools) -> dict[str, Bools]:
    """Which rows belong to each of the other categories, in order of name."""
    category = rows.table["category"]
    sizes = {str(name): size for name, size in category[other].value_counts().items() if size}
    largest = sorted(sorted(sizes), key=lambda name: -sizes[name])[:_MOST_OTHERS]
    groups = {name: (category == name).to_numpy(bool) for name in sorted(largest)}
    if len(sizes) > len(largest):
        groups[_THE_REST] = other & ~category.isin(largest).to_numpy()
    return groups


def _digest(periods: Ints, degrees: Floats) -> str:
    """A SHA-256 of the incidents used, whatever their order or the files that they came in."""
    table = np.column_stack([periods, degrees + 0.0])
    return hashlib.sha256(table[np.lexsort(table.T)].astype("<f8").tobytes()).hexdigest()

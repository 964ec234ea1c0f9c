"""Count incidents by period and cell."""

import hashlib
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from crimetopics.arrays import Bools, Floats, Ints
from crimetopics.errors import InputError
from crimetopics.forecast.cells import Cells
from crimetopics.forecast.periods import Calendar, Unit, build_calendar
from crimetopics.forecast.placing import Placed
from crimetopics.forecast.rows import Rows, provenance_summary
from crimetopics.incidents.provenance import Provenance
from crimetopics.mesh import Mesh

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
        provenance = self.provenance
        return {
            "input_digest": self.digest,
            "categories": self.categories,
            **provenance_summary(provenance, int(self.totals.sum())),
            **self.calendar.describe(self.totals),
            "study_area": {
                "boundary": provenance.boundary,
                "crs": str(self.mesh.crs),
                "area_km2": float(self.mesh.areas.sum() / 1e6),
                "cells": len(self.mesh),
            },
        }


def build_history(placed: Placed, unit: Unit, cells: Cells) -> History:
    """Choose the periods and, unless the rows were placed on a mesh, the cells; then count."""
    rows, place, mesh, chosen = placed.rows, placed.place, placed.mesh, placed.rows.chosen
    provenance = deepcopy(rows.provenance)
    calendar = build_calendar(rows.times, unit, provenance)
    _check_length(calendar, provenance)
    sizes, period = rows.table["count"].to_numpy(), rows.times.to_period(unit.freq).asi8
    provenance.drop_dated("other_category", rows.times[~chosen])

    def count(which: Bools) -> sparse.csr_array:
        entries = sizes[which], (period[which] - calendar.periods[0].ordinal, place[which])
        counts = sparse.csr_array(entries, shape=(len(calendar), len(placed.places)))
        counts.eliminate_zeros()
        return counts

    own, others = count(chosen), {name: count(which) for name, which in _others(rows).items()}
    if mesh is None:
        mesh = cells.build(placed.places, own.sum(axis=0), placed.outline, placed.crs)
    digest = _digest(period[chosen], rows.degrees[chosen], sizes[chosen])
    return History(placed.places, own, others, calendar, mesh, rows.categories, provenance, digest)


def _check_length(calendar: Calendar, provenance: Provenance) -> None:
    if calendar.observed.sum() < LEAST_PERIODS:
        raise InputError(
            f"too few periods: {provenance.inputs} has incidents only in "
            f"{' and '.join(calendar.labels[calendar.observed])}, and a forecast needs "
            f"{LEAST_PERIODS} {calendar.unit.name}s or more. Give more data, or widen --since and "
            "--until."
        )


def _others(rows: Rows) -> dict[str, Bools]:
    """Which rows belong to each of the other categories, in order of name."""
    category, sizes = (
        rows.table["category"],
        rows.monthly.sum().drop(rows.categories, errors="ignore"),
    )
    largest = sorted(sizes.sort_index().nlargest(_MOST_OTHERS).index)
    groups = {name: (category == name).to_numpy(bool) for name in largest}
    if len(sizes) > len(largest):
        groups[_THE_REST] = ~category.isin([*largest, *rows.categories]).to_numpy()
    return groups


def _digest(periods: Ints, degrees: Floats, sizes: Ints) -> str:
    """A SHA-256 of the incidents used, whatever their order or the files that they came in."""
    table = np.column_stack([periods, degrees + 0.0, sizes])
    return hashlib.sha256(table[np.lexsort(table.T)].astype("<f8").tobytes()).hexdigest()

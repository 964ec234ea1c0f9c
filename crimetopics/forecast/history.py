"""Count incidents by period and cell."""

import hashlib
from collections.abc import Iterable
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import add
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from crimetopics.arrays import Floats, Ints
from crimetopics.errors import InputError
from crimetopics.forecast.cells import Cells
from crimetopics.forecast.details import Details
from crimetopics.forecast.periods import Calendar, Unit, build_calendar
from crimetopics.forecast.placing import Placed
from crimetopics.forecast.record import resolution
from crimetopics.forecast.rows import provenance_summary
from crimetopics.incidents.provenance import Provenance
from crimetopics.mesh import Mesh

LEAST_PERIODS = 3
# Of the categories that are not forecast, the largest are kept apart and the rest are pooled.
_MOST_OTHERS, _THE_REST = 16, "(the other categories)"
_OTHER_TIMES = "(the same, at other times)"


@dataclass(frozen=True)
class History:
    """Incidents as counts[period, place]: the chosen ones `by_category`, and the `others`."""

    places: Floats
    by_category: dict[str, sparse.csr_array]
    others: dict[str, sparse.csr_array]
    calendar: Calendar
    mesh: Mesh
    categories: list[str]
    details: Details
    provenance: Provenance
    digest: str
    # For one category among several, the counts of them all.
    pooled: sparse.csr_array | None = None

    @cached_property
    def own(self) -> sparse.csr_array:
        """counts[period, place] of all the chosen incidents."""
        return reduce(add, self.by_category.values())

    @property
    def meshed(self) -> sparse.csr_array:
        """counts[period, place] of the incidents that a mesh follows."""
        return self.own if self.pooled is None else self.pooled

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
        own, others = (
            {name: counts[:end] for name, counts in group.items()}
            for group in (self.by_category, self.others)
        )
        return self._with(by_category=own, others=others, calendar=self.calendar.before(end))

    def of_category(self, name: str) -> Self:
        """One of the chosen categories, with the rest among the others."""
        rest = {other: counts for other, counts in self.by_category.items() if other != name}
        own, others = {name: self.by_category[name]}, _largest(rest | self.others)
        return self._with(by_category=own, others=others, pooled=self.own)

    def _with(self, **counts: Any) -> Self:
        """Other counts at the same places, which need not be located again."""
        changed = replace(self, **counts)
        vars(changed)["to_cells"] = self.to_cells
        return changed

    def describe(self) -> dict[str, Any]:
        """The account of the data in a run's summary."""
        provenance = self.provenance
        return {
            "input_digest": self.digest,
            "categories": self.categories,
            "dated": provenance.dated,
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
    calendar = build_calendar(placed.rows.times, unit, placed.rows.provenance)
    _check_length(calendar, placed.rows.provenance)
    if (mesh := placed.mesh) is None:
        sizes = placed.rows.table["count"].to_numpy() * placed.rows.chosen
        at_places = np.bincount(placed.place, sizes, len(placed.places)).astype(np.int64)
        mesh = cells.build(placed.places, at_places, placed.outline, placed.crs)
    history = count_rows(placed, calendar, mesh)
    return replace(history, others=_largest(history.others))


def count_rows(placed: Placed, calendar: Calendar, mesh: Mesh) -> History:
    """The rows in these periods, with every category kept apart."""
    rows, chosen, provenance = placed.rows, placed.rows.chosen, deepcopy(placed.rows.provenance)
    rows.count_unchosen(provenance)
    provenance.dated = resolution(rows.times, provenance) is None
    provenance.last_time = (rows.times.max() + rows.shift.offset).isoformat()
    sizes, period = rows.table["count"].to_numpy(), rows.times.to_period(calendar.unit.freq).asi8
    row = period - calendar.periods[0].ordinal
    counted = np.flatnonzero((row >= 0) & (row < len(calendar)) & (sizes > 0))

    def count(which: Ints) -> sparse.csr_array:
        entries = sizes[which], (row[which], placed.place[which])
        return sparse.csr_array(entries, shape=(len(calendar), len(placed.places)))

    other_time = rows.in_category[counted] & ~chosen[counted]
    within = counted[~other_time]
    groups = pd.Series(within).groupby(rows.table["category"].array[within], observed=True)
    others = {str(name): count(which.to_numpy()) for name, which in groups}
    own = {name: others.pop(name, count(counted[:0])) for name in rows.categories}
    if other_time.any():
        others[_OTHER_TIMES] = count(counted[other_time])
    digest = _digest(period[chosen], rows.degrees[chosen], sizes[chosen])
    about = rows.categories, Details.of(placed), provenance, digest
    return History(placed.places, own, others, calendar, mesh, *about)


def regrouped(
    groups: dict[str, sparse.csr_array], apart: Iterable[str]
) -> dict[str, sparse.csr_array]:
    """The groups named in `apart`, in order of name, and then the rest as one."""
    kept = {name: groups[name] for name in sorted(apart) if name in groups and name != _THE_REST}
    rest = [counts for name, counts in groups.items() if name not in kept]
    return kept | ({_THE_REST: reduce(add, rest)} if rest else {})


def _largest(groups: dict[str, sparse.csr_array]) -> dict[str, sparse.csr_array]:
    by_size = sorted(groups.keys() - {_THE_REST}, key=lambda name: (-groups[name].sum(), name))
    return regrouped(groups, by_size[:_MOST_OTHERS])


def _check_length(calendar: Calendar, provenance: Provenance) -> None:
    if calendar.observed.sum() < LEAST_PERIODS:
        raise InputError(
            f"too few periods: {provenance.inputs} has incidents only in "
            f"{' and '.join(calendar.labels[calendar.observed])}, and a forecast needs "
            f"{LEAST_PERIODS} {calendar.unit.name}s or more. Give more data, or widen --since and "
            "--until."
        )


def _digest(periods: Ints, degrees: Floats, sizes: Ints) -> str:
    """A SHA-256 of the incidents used, whatever their order or the files that they came in."""
    table = np.column_stack([periods, degrees + 0.0, sizes])
    return hashlib.sha256(table[np.lexsort(table.T)].astype("<f8").tobytes()).hexdigest()

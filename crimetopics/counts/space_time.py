"""Incidents counted by period and place: what every model is fitted to."""

import hashlib
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from operator import add
from typing import Any, Self, cast

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.spatial import KDTree

from crimetopics.arrays import Bools, Floats, Ints
from crimetopics.cells.base import Cells
from crimetopics.cells.streets import StreetNetwork
from crimetopics.counts.cell_choice import CellChoice
from crimetopics.counts.coverage.account import Coverage
from crimetopics.counts.coverage.gaps import CATEGORY, DISTRICT, Gap, impute
from crimetopics.counts.details import EventSource, PlaceDetails
from crimetopics.counts.study_area import OFF_NETWORK, ByCategory, count_by_category
from crimetopics.errors import InputError, check_whole, some
from crimetopics.geometry import distinct_rows
from crimetopics.incidents.events import Events, resolution
from crimetopics.incidents.periods import Calendar
from crimetopics.incidents.provenance import Provenance
from crimetopics.incidents.selection import provenance_summary
from crimetopics.summaries.shared import FittedAccount, Placeholder, Snapping
from crimetopics.threads import side_by_side

# A forecast needs so many periods, and data that would fill so many.
LEAST_PERIODS, _LEAST_COVERED = 3, 1.75
# Of the categories that are not forecast, the largest are kept apart and the rest are pooled.
_MOST_AUXILIARY, _THE_REST = 16, "(the other categories)"


@dataclass(frozen=True)
class SpaceTimeCounts:
    """The incidents to forecast, which are the target, and the others beside them.

    They are counted by place, so that they can be summed into any cells. A model mostly needs
    `cells`, `counts`, `events` and `calendar.periods`.

    Attributes:
        places: The distinct points [place, 2], in the cells' CRS.
        by_category: counts[period, place] of each of the target's categories.
        auxiliary: The same for the other categories.
        calendar: The periods. It allows for the `gaps` of the whole record, and `covered` for those
            of districts and categories too.
        cell_choice: How the cells were made.
        source: The rows that were counted. Stored formats 1 and 2 have none.
        pooled: For one category among several, the counts of them all.
        imputed: In `completed` counts, the part of the target that nobody recorded.
    """

    places: Floats
    by_category: ByCategory
    auxiliary: ByCategory
    calendar: Calendar
    cells: Cells
    cell_choice: CellChoice
    categories: list[str]
    details: PlaceDetails
    provenance: Provenance
    digest: str
    source: EventSource | None
    gaps: list[Gap] = field(default_factory=list)
    default_points: list[Placeholder] = field(default_factory=list)
    unlocated_categories: dict[str, int] = field(default_factory=dict)
    pooled: sparse.csr_array | None = None
    imputed: sparse.csr_array | None = None

    @cached_property
    def target(self) -> sparse.csr_array:
        """counts[period, place] of all the incidents to forecast."""
        return reduce(add, self.by_category.values())

    @property
    def events(self) -> pd.DataFrame:
        """A new table with a row for each recorded incident in these periods and cells, by time.

        The columns are `time` on the local clock, `period` (its row in `counts`), `x` and `y` in
        the cells' CRS, `cell`, `category`, and whether it is a `target`.
        """
        if self.source is None:
            raise InputError("this model was stored without its incidents. Fit it again.")
        table, periods = self.source.table, self.calendar.periods
        table = table[table["period"].between(periods[0].ordinal, periods[-1].ordinal)]
        target = table["target"] & table["category"].isin(self.categories)
        places, place = distinct_rows(table[["x", "y"]].to_numpy())
        to_cells, cell = self.cells.apportion(places), np.full(len(table), -1)
        for kind in target.to_numpy(), ~target.to_numpy():
            rows = kind & (np.diff(to_cells.indptr) > 0)[place]
            cell[rows] = dealt(places, to_cells, place[rows])
        table = table.assign(
            period=table["period"] - periods[0].ordinal,
            cell=cell,
            category=table["category"].cat.remove_unused_categories(),
            target=target,
        )
        columns = ["time", "period", "x", "y", "cell", "category", "target"]
        return table.loc[cell >= 0, columns].reset_index(drop=True)

    @property
    def record(self) -> Events | None:
        """All the rows as they were given, to which an update adds. Models use `events`."""
        return None if self.source is None else self.source.record

    @cached_property
    def to_cells(self) -> sparse.csr_array:
        """[place, cell]: each place's share in each cell. Only a junction of streets is divided."""
        return self.cells.apportion(self.places)

    @cached_property
    def counts(self) -> sparse.csr_array:
        """counts[period, cell] of the chosen categories, in whole numbers."""
        return self._in_cells(self.target)

    def _in_cells(self, counts: sparse.csr_array) -> sparse.csr_array:
        """Sum counts[period, place] into cells. A junction's incidents go to its arms in turn."""
        shared = np.diff(self.to_cells.indptr) > 1
        summed = sparse.csr_array((counts * ~shared) @ self.to_cells, dtype=np.int64)
        if shared.any():
            rest = sparse.csr_array(counts * shared).tocoo()
            period, place = np.array(rest.coords, np.int64).repeat(rest.data, axis=1)
            cell = dealt(self.places, self.to_cells, place)
            entries = np.ones_like(cell, np.int64), (period, cell)
            summed = summed + sparse.csr_array(entries, shape=summed.shape)
        summed.sort_indices()
        return summed

    @property
    def totals(self) -> Ints:
        """Each period's incidents."""
        return np.asarray(self.target.sum(axis=1), np.int64)

    @cached_property
    def covered(self) -> Calendar:
        """How many days of the target each period has."""
        if self._imputation is None:
            return self.calendar
        return self.calendar.scaled(self._imputation[1])

    @cached_property
    def completed(self) -> Self:
        """The counts that maps are made from, with silent districts and categories filled in."""
        if self._imputation is None:
            return self
        districts = [gap for gap in self.gaps if gap.cause == DISTRICT]
        auxiliary = {
            name: counts + impute({name: counts}, districts, self.calendar)[0]
            if districts
            else counts
            for name, counts in self.auxiliary.items()
        }
        imputed = self._imputation[0]
        target = {"": self.target + imputed}
        return self._with(
            by_category=target, auxiliary=auxiliary, pooled=self._followed, imputed=imputed
        )

    def shares_at(self, members: sparse.csr_array) -> Floats:
        """[period, group]: how much the record covers for each group of members[place, group]."""
        shares = np.tile(self.calendar.shares[:, None], members.shape[1])
        for gap in self.gaps:
            if gap.places is not None:
                silent = 2 * members[gap.places].sum(axis=0) > members.sum(axis=0)
                shares[:, silent] *= 1 - gap.lost(self.calendar)[:, None]
            elif gap.cause == CATEGORY:
                shares *= 1 - gap.share * gap.lost(self.calendar)[:, None]
        return shares

    def recorded(self, periods: slice) -> Floats:
        """Each cell's chosen incidents in some periods, without any that were imputed."""
        counts = self.target[periods].sum(axis=0).astype(float)
        if self.imputed is not None:
            counts -= self.imputed[periods].sum(axis=0)
        return np.asarray(counts @ self.to_cells)

    def comparable(self, periods: slice) -> sparse.csr_array:
        """counts[period, cell], without any district or category that is silent in some periods."""
        gaps = [gap for gap in self.gaps if gap.lost(self.calendar)[periods].any()]
        silent = {name for gap in gaps for name in gap.categories}
        kept = [counts for name, counts in self.by_category.items() if name not in silent]
        counts = self._in_cells(reduce(add, kept)) if silent and kept else self.counts
        return sparse.csr_array(counts * (self.reporting(periods) == 1).astype(np.int64))

    def reporting(self, periods: slice) -> Floats:
        """The share of some periods for which each cell's district reports."""
        shares = np.ones(len(self.cells))
        for gap, cells in self._silent_cells:
            shares[cells] *= 1 - gap.lost(self.calendar)[periods].mean()
        return shares

    @cached_property
    def _silent_cells(self) -> list[tuple[Gap, Bools]]:
        """Each gap of a district, with the cells whose nearest place lies in it."""
        if not (gaps := [gap for gap in self.gaps if gap.places is not None]):
            return []
        nearest = KDTree(self.places).query(self.cells.centres)[1]
        return [(gap, np.isin(nearest, np.asarray(gap.places))) for gap in gaps]

    @cached_property
    def _imputation(self) -> tuple[sparse.csr_array, Floats] | None:
        gaps = [gap for gap in self.gaps if gap.is_partial]
        if not gaps or self.imputed is not None:
            return None
        return impute(self.by_category, gaps, self.calendar)

    def before(self, origin: int) -> Self:
        """The counts and events of the first `origin` periods, on the same cells."""
        check_whole("origin", origin, 1, len(self.calendar))
        by_category, auxiliary = (
            {name: counts[:origin] for name, counts in group.items()}
            for group in (self.by_category, self.auxiliary)
        )
        pooled, imputed = (
            None if one is None else one[:origin] for one in (self.pooled, self.imputed)
        )
        return self._with(
            by_category=by_category,
            auxiliary=auxiliary,
            calendar=self.calendar.before(origin),
            pooled=pooled,
            imputed=imputed,
        )

    def cells_before(self, origin: int) -> Cells | None:
        """The cells that the first periods alone would give, or None if they would be the same."""
        if not self.cell_choice.follow_incidents:
            return None
        at_places = self._followed[:origin].sum(axis=0)
        return self.cell_choice.build(self.places, at_places, self.cells.outline, self.cells.crs)

    def on_cells(self, cells: Cells) -> Self:
        """The same incidents, summed into other cells."""
        return replace(self, cells=cells)

    def for_category(self, name: str) -> Self:
        """One of the target's categories, with the rest as auxiliary."""
        rest = {other: counts for other, counts in self.by_category.items() if other != name}
        return self._with(
            by_category={name: self.by_category[name]},
            auxiliary=_largest(rest | self.auxiliary),
            categories=[name],
            pooled=self.target,
        )

    @property
    def _followed(self) -> sparse.csr_array:
        """counts[period, place] of the incidents that a mesh follows."""
        return self.target if self.pooled is None else self.pooled

    def _with(self, **counts: Any) -> Self:
        """Other counts at the same places, which need not be located again."""
        changed = replace(self, **counts)
        vars(changed)["to_cells"] = self.to_cells
        return changed

    def describe(self) -> FittedAccount:
        """The account of the data in a run's summary."""
        provenance = self.provenance
        account = {
            "input_digest": self.digest,
            "categories": self.categories,
            "dated": provenance.dated,
            **provenance_summary(provenance, int(self.totals.sum())),
            **self.covered.describe(self.totals),
            "data_coverage": [gap.describe() for gap in self.gaps],
            "default_points": self.default_points,
            "unlocated_categories": self.unlocated_categories,
            "study_area": {
                "boundary": provenance.boundary,
                "crs": str(self.cells.crs),
                **self.cells.measure.total(self.cells.size.sum()),
                "cells": len(self.cells),
            },
        }
        if isinstance(self.cells, StreetNetwork):
            account["snapping"] = self._snapping(self.cells)
        return cast(FittedAccount, account)

    def _snapping(self, streets: StreetNetwork) -> Snapping:
        place = np.flatnonzero(counts := self.target.sum(axis=0))
        moved, counts = streets.distances(self.places[place]), counts[place]
        median, most = np.quantile(moved, [0.5, 0.9], weights=counts, method="inverted_cdf")
        shared = np.diff(self.to_cells.indptr)[place] > 1
        return {
            "median_m": round(float(median), 1),
            "nine_in_ten_m": round(float(most), 1),
            "at_junctions": float(np.average(shared, weights=counts)),
            "off_network": self.provenance.dropped.get(OFF_NETWORK, 0),
        }


def build_counts(
    coverage: Coverage, choice: CellChoice, wanted: list[str], *, forecasting: bool = True
) -> SpaceTimeCounts:
    """Choose the cells, unless the rows were placed on some, and count.

    `wanted` has the categories as the user named them, which may have no located incidents.
    """
    placed, calendar = coverage.placed, coverage.calendar
    rows, chosen, provenance = placed.rows, placed.rows.chosen, deepcopy(placed.rows.provenance)
    provenance.dated = resolution(rows.times, provenance) is None
    if forecasting:
        _check_length(calendar, provenance)
    rows.count_unchosen(provenance)
    sizes = rows.table["count"].to_numpy()

    def build() -> Cells:
        if placed.cells is not None:
            return placed.cells
        return choice.build(placed.places, placed.chosen_at_places, placed.outline, placed.crs)

    def count() -> tuple[tuple[ByCategory, ByCategory], PlaceDetails, str]:
        period = calendar.unit.ordinals(rows.times[chosen])
        digest = digest_of(period, rows.degrees[chosen], sizes[chosen])
        return count_by_category(placed, calendar), PlaceDetails.from_rows(placed), digest

    cells, ((target, auxiliary), details, digest) = side_by_side(build, count)
    record = replace(
        rows.events, provenance=replace(rows.events.provenance, dated=provenance.dated)
    )
    # Rows without dates make no schedule, and are seldom wanted again.
    kept = replace(placed, cells=cells) if provenance.dated else None
    return SpaceTimeCounts(
        placed.places,
        target,
        _largest(auxiliary),
        calendar,
        cells,
        choice,
        rows.categories,
        details,
        provenance,
        digest,
        EventSource(record, rows.categories, rows.weights, calendar.unit, cells, kept),
        coverage.gaps,
        rows.placeholders.points,
        coverage.unlocated_among(wanted),
    )


def dealt(places: Floats, to_cells: sparse.csr_array, place: Ints) -> Ints:
    """The cell of each incident, given its place, in order of time.

    A place's cells take turns. Its coordinates say which is first, to favour no direction.
    """
    first = (100 * places.sum(axis=1)).astype(np.int64)[place]
    turn = first + pd.Series(place).groupby(place).cumcount().to_numpy()
    return np.asarray(
        to_cells.indices[to_cells.indptr[place] + turn % np.diff(to_cells.indptr)[place]]
    )


def _largest(groups: ByCategory) -> ByCategory:
    """The largest groups, in order of name, and then the rest as one."""
    by_size = sorted(groups.keys() - {_THE_REST}, key=lambda name: (-groups[name].sum(), name))
    kept = {name: groups[name] for name in sorted(by_size[:_MOST_AUXILIARY])}
    rest = [counts for name, counts in groups.items() if name not in kept]
    return kept | ({_THE_REST: reduce(add, rest)} if rest else {})


def _check_length(calendar: Calendar, provenance: Provenance) -> None:
    if calendar.observed.sum() < LEAST_PERIODS or calendar.shares.sum() < _LEAST_COVERED:
        unit, labels = calendar.unit.name, calendar.labels
        main = labels[calendar.shares >= min(0.5, calendar.shares.max())]
        shorter = {"month": "week", "week": "day"}.get(unit) if provenance.dated else None
        raise InputError(
            f"too few periods: {provenance.inputs} covers only {some([*main], 3, ' and ')}, and a "
            f"forecast needs {LEAST_PERIODS} {unit}s or more. "
            + (f"Give --period {shorter} or more data" if shorter else "Give more data")
            + ", or widen --since and --until."
        )


def digest_of(periods: Ints, degrees: Floats, sizes: Ints) -> str:
    """A SHA-256 of the incidents used, whatever their order or the files that they came in."""
    order = np.lexsort((periods, distinct_rows(degrees[:, ::-1])[1], sizes))
    table = np.column_stack([periods, degrees + 0.0, sizes]).take(order, axis=0)
    return hashlib.sha256(table.astype("<f8").tobytes()).hexdigest()

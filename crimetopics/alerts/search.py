"""From a user's table and settings to a search for alerts."""

import hashlib
import os
from dataclasses import dataclass, replace
from importlib.metadata import version
from typing import Any, Self

import geopandas as gpd
import numpy as np
import pandas as pd

from crimetopics import threads
from crimetopics.alerts.tracking import PreviousAlerts, read_previous, track_alerts
from crimetopics.analysis.alerts import AlertFinder
from crimetopics.analysis.discs import BuiltCells, ScanCells, Squares
from crimetopics.analysis.watched import WatchedIncidents, ends_in_months
from crimetopics.counts.cell_choice import CellChoice
from crimetopics.counts.coverage.account import Coverage
from crimetopics.counts.districts import check_within, read_districts
from crimetopics.counts.quality import record_notices
from crimetopics.counts.study_area import Placed
from crimetopics.errors import InputError, Notice, warn
from crimetopics.incidents.categories import read_weights
from crimetopics.incidents.events import resolution
from crimetopics.incidents.layers import BoundaryLike
from crimetopics.incidents.periods import DAY, MONTH, WEEK, Frequency, TimeOfWeekFilter
from crimetopics.incidents.selection import Rows, check_rows, names_of, provenance_summary
from crimetopics.settings.analyses import ALERT_SQUARE, AlertCellSettings, AlertSettings
from crimetopics.settings.forecast import ModelSettings
from crimetopics.settings.incidents import Selection


@dataclass(frozen=True)
class AlertQuery:
    """The settings of a search, with their files read."""

    selection: Selection
    settings: AlertSettings
    running: ModelSettings
    shift: TimeOfWeekFilter
    weights: dict[str, float] | None
    cells: CellChoice
    districts: gpd.GeoSeries | None
    previous: PreviousAlerts | None

    @classmethod
    def from_settings(
        cls,
        selection: Selection,
        cells: AlertCellSettings,
        settings: AlertSettings,
        running: ModelSettings,
    ) -> Self:
        """Check all that can be checked without the incidents."""
        areas, previous = settings.areas, settings.previous
        tiled = isinstance(cells.cells, str) and cells.cells in ("grid", "hex")
        if tiled and cells.cell_size is None:
            cells = cells.changed(cell_size=ALERT_SQUARE)
        return cls(
            selection,
            settings,
            running,
            TimeOfWeekFilter.from_settings(selection.hours, selection.days),
            None if selection.weights is None else read_weights(selection.weights),
            CellChoice.from_settings(cells),
            None if areas is None else read_districts(areas, settings.area_column),
            None if previous is None else read_previous(previous),
        )

    def search(self, incidents: pd.DataFrame, boundary: BoundaryLike | None) -> "Search":
        """Choose and place the incidents, warn of what they lack, and scan them."""
        asked = names_of(self.selection.category)
        rows = check_rows(incidents, asked, boundary, self.shift, self.weights)
        query = replace(self, cells=self.cells.suited_to(rows))
        unit = replace(_unit(rows), shift=self.shift)
        coverage = Coverage(query.cells.place(rows), unit, forecasting=False)
        coverage.check()
        query.cells.check_precision(placed := coverage.placed)

        rows, dates = placed.rows, coverage.days.dates
        chosen, notices = rows.chosen, list(rows.provenance.warnings)
        watched = WatchedIncidents.from_rows(
            rows.table[chosen],
            placed.places[placed.place[chosen]],
            unit,
            (dates[0], dates[-1]),
            coverage.gaps,
            placed.places,
            asked,
        )
        finder = AlertFinder(
            watched,
            query._scan_cells(placed),
            placed.outline,
            placed.crs,
            self.districts,
            self.settings.false_alert_rate,
            self.running.seed,
            rows.weights or {},
        )
        if self.districts is not None:
            check_within(finder.borders, placed.outline, self._areas)
        if not finder.windows:
            raise InputError(
                f"{rows.provenance.inputs} covers only {dates[0].date()} to {dates[-1].date()}, "
                f"and alerts need {watched.least_periods} {unit.name}s or more to tell what is "
                "usual. Give more data, or widen --since and --until."
            )
        since = pd.Timestamp(watched.dates(watched.lengths.scanned)[0])
        gaps = [gap for gap in coverage.gaps if gap.last is None or gap.last >= since]
        for notice in record_notices(coverage, gaps, timed=self.shift.has_hours):
            warn(notice, notices)
        with threads.running(threads=self.running.threads):
            table = track_alerts(finder.table, self.previous, watched, notices)
        return Search(query, coverage, finder, table, notices)

    def describe(self, placed: Placed, unit: Frequency) -> dict[str, Any]:
        """A summary's settings."""
        provenance = placed.rows.provenance
        return {
            "category": names_of(self.selection.category) or None,
            "weights": self.weights,
            **unit.describe(),
            "since": provenance.since,
            "until": provenance.until,
            "where": provenance.reading.get("where"),
            **self.cells.describe(),
            **self.settings.to_summary(areas=self._areas),
        }

    @property
    def _areas(self) -> str | None:
        areas = self.settings.areas
        if areas is None:
            return None
        return str(areas) if isinstance(areas, str | os.PathLike) else "the districts"

    def _scan_cells(self, placed: Placed) -> ScanCells:
        if placed.cells is not None:
            return BuiltCells(placed.cells)
        if self.cells.kind == "grid":
            return Squares(self.cells.size)
        at_places = placed.chosen_at_places
        return BuiltCells(self.cells.build(placed.places, at_places, placed.outline, placed.crs))


@dataclass(frozen=True)
class Search:
    """A finished search. `table` has the finder's alerts with their status, and any that ended."""

    query: AlertQuery
    coverage: Coverage
    finder: AlertFinder
    table: gpd.GeoDataFrame
    notices: list[Notice]

    def describe(self) -> dict[str, Any]:
        """What a summary says of the run and its data."""
        placed, watched, coverage = self.coverage.placed, self.finder.watched, self.coverage
        rows, asked = placed.rows, self.query.selection.category
        provenance = rows.provenance
        rows.count_unchosen(provenance)
        used = np.column_stack([watched.age, watched.points.round()])
        return {
            "version": version("crimetopics"),
            "seed": self.finder.seed,
            "settings": self.query.describe(placed, watched.unit),
            "data_start": watched.dates(len(watched.periods))[0],
            "data_end": watched.dates(1)[1],
            "categories": rows.categories,
            "families": {
                one.name: one.categories for one in watched.series if one.categories != [one.name]
            },
            "input_digest": hashlib.sha256(used.astype("<f8").tobytes()).hexdigest(),
            **provenance_summary(provenance, len(watched.age)),
            "data_coverage": [gap.describe() for gap in coverage.gaps],
            "unlocated_categories": coverage.unlocated_among(names_of(asked)),
            "study_area": {
                "boundary": provenance.boundary,
                "crs": str(placed.crs),
                "area_km2": placed.outline.area / 1e6,
            },
        }


def _unit(rows: Rows) -> Frequency:
    """Days, unless the rows give only the week or the month, or have come to give the month."""
    match resolution(rows.times, rows.provenance):
        case "month":
            return MONTH
        case "week":
            return Frequency.from_settings(WEEK.name, rows.times[0].day_name())
    return MONTH if ends_in_months(rows.times) else DAY

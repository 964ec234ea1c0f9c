"""The table of alerts: places, districts and the whole force, under one rate of false alerts."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from pyproj import CRS

from crimetopics.analysis.discs import Discs, ScanCells
from crimetopics.analysis.scan import Cluster, SeriesScan, scan
from crimetopics.analysis.surges import FORCE, find_surges
from crimetopics.analysis.watched import Series, WatchedIncidents
from crimetopics.arrays import Geometries, Ints
from crimetopics.cells.overlay import holding
from crimetopics.cells.streets import StreetNetwork
from crimetopics.counts.districts import project_districts
from crimetopics.geometry import DEGREES, distinct_rows
from crimetopics.incidents.street_names import street_of
from crimetopics.summaries.alerts import AlertSearch
from crimetopics.summaries.shared import records

PLACE, DISTRICT, WHOLE_FORCE = "place", "district", "force"

# The share of the rate of false alerts that goes to places. Districts and the force have the rest.
_TO_PLACES = 0.75
# Penalties, in nats, which leave most of that to the last week or month, and to whole families.
_LONG_WINDOW, _FINE_CATEGORY = 1.5, 1.5
# A district's rise is left out if it is due to alerts in discs of up to this radius.
_TIGHT = 400
_MOST_STREETS, _MOST_CATEGORIES = 2, 3
_COLUMNS: dict[str, Any] = {
    **dict.fromkeys(("scope", "category", "family", "district", "name", "start", "end"), "string"),
    **{"observed": int, "expected": float, "p_value": float, "places": int},
    **dict.fromkeys(("latest", "categories"), "string"),
}


class Alert(NamedTuple):
    """One finding. `rows` are its incidents, and `district` is the one that holds most of them."""

    scope: str
    series: Series
    window: int
    rows: Ints
    expected: float
    p_value: float
    district: int
    shape: shapely.Geometry

    def is_due_to(self, others: "list[Alert]") -> bool:
        """Whether most of its excess is theirs."""
        theirs = sum(
            np.isin(one.rows, self.rows).sum() * (1 - one.expected / len(one.rows))
            for one in others
        )
        return bool(2 * theirs >= len(self.rows) - self.expected)


@dataclass(frozen=True)
class AlertFinder:
    """A search of some incidents. `rate` is the share of searches that may raise a false alert."""

    watched: WatchedIncidents
    scan_cells: ScanCells
    outline: shapely.Geometry
    crs: CRS
    districts: gpd.GeoSeries | None
    rate: float
    seed: int
    weights: Mapping[str, float] = field(default_factory=dict)

    @cached_property
    def borders(self) -> Geometries:
        """The districts' shapes."""
        districts = self.districts
        return np.empty(0, object) if districts is None else project_districts(districts, self.crs)

    @cached_property
    def district(self) -> Ints:
        """Each incident's district, or -1."""
        if self.districts is None:
            return np.full(len(self.watched.age), -1)
        return holding(self.borders, self.watched.points)

    @cached_property
    def windows(self) -> list[int]:
        """The numbers of last periods that are looked at. A very short record has none."""
        return self.watched.windows(self.watched.lengths.windows)

    @cached_property
    def alerts(self) -> list[Alert]:
        """The surest first."""
        if not self.windows or not self.watched.series:
            return []
        local, wide = [*self._at_places()], self._wide()
        places, tight = ([one for one, radius in local if radius <= r] for r in (np.inf, _TIGHT))
        districts = [one for one in wide if one.scope == DISTRICT and not one.is_due_to(tight)]
        force = [
            one
            for one in wide
            if one.scope == WHOLE_FORCE and not (one.is_due_to(places) or one.is_due_to(districts))
        ]
        return sorted([*places, *districts, *force], key=lambda alert: alert.p_value)

    @cached_property
    def table(self) -> gpd.GeoDataFrame:
        """A row for each alert."""
        table = pd.DataFrame([*map(self._row, self.alerts)], columns=[*_COLUMNS]).astype(_COLUMNS)
        shapes = np.array([alert.shape for alert in self.alerts], object)
        measure = self.scan_cells.measure
        if self.weights:
            harm = self.watched.table["category"].map(self.weights).to_numpy(float)
            table["harm"] = np.array([harm[alert.rows].sum() for alert in self.alerts])
        table[measure.size_column] = measure.size_of(shapes)
        table.insert(0, "rank", np.arange(len(table)) + 1)
        return gpd.GeoDataFrame(table, geometry=shapes, crs=self.crs)

    def describe(self, table: gpd.GeoDataFrame) -> AlertSearch:
        """What was looked for, and the rows of its table, for a summary."""
        watched, unit = self.watched, self.watched.unit.name
        start, end = watched.dates(max(self.windows, default=1))
        return {
            "period": unit,
            "windows": self.windows,
            "start": start,
            "end": end,
            "series": len(watched.series),
            "false_alert_rate": self.rate,
            "reason": None if self.windows else f"the record has too few {unit}s to compare",
            "found": alert_rows(table),
        }

    def _at_places(self) -> Iterator[tuple[Alert, float]]:
        """Each, with the radius of its disc."""
        watched, needed = self.watched, self.watched.age < self.watched.lengths.scanned
        centres, cell = distinct_rows(self.scan_cells.centres_of(watched.points[needed]))
        discs, series = Discs.over(centres), watched.series
        scans = [self._scan_of(one, discs, cell) for one in series]
        rng = np.random.default_rng(self.seed)
        clusters, null = scan(scans, _TO_PLACES * self.rate, rng)
        for cluster in _apart(clusters, series, discs):
            disc = scans[cluster.series].narrowed(cluster.disc, cluster.window)
            one, radius = series[cluster.series], discs.radii[disc]
            inside = discs.holds(disc, centres)[cell]
            recent, past = self._recent(one, cluster.window), one.rows
            past = past[watched.age[past] >= cluster.window]
            # Half an incident stands for none, since nowhere is quite free of crime.
            expected = max(inside[past].sum(), 0.5) * len(recent) / len(past)
            rows = recent[inside[recent]]
            district = int(np.bincount(self.district[rows] + 1).argmax()) - 1
            shape = self.scan_cells.within(discs.middles[disc], radius)
            p_value = min(null.p_value(cluster.score) / _TO_PLACES, self.rate)
            alert = Alert(PLACE, one, cluster.window, rows, expected, p_value, district, shape)
            yield alert, radius

    def _scan_of(self, series: Series, discs: Discs, cell: Ints) -> SeriesScan:
        watched, windows = self.watched, np.array(self.windows)
        rows, passed = watched.without_batches(series.rows), np.cumsum(watched.exposure_of(series))
        penalties = np.where(windows > watched.lengths.whole_weeks[0], _LONG_WINDOW, 0.0)
        penalties += _FINE_CATEGORY * (series.family not in (series.name, None))
        lengths = passed[windows - 1] / max(passed[-1], 1)
        return SeriesScan(discs, cell[rows], watched.age[rows], self.windows, penalties, lengths)

    def _wide(self) -> list[Alert]:
        """Of the rises in one family and district, only the surest is told."""
        watched, share, told = self.watched, 1 - _TO_PLACES, list[Alert]()
        series = watched.series
        if watched.pool is None and len({one.family for one in series}) > 1:
            series = [*series, watched.everything]
        for one, district, window, expected, p_value in find_surges(
            watched, series, self.district, len(self.borders), share * self.rate
        ):
            if any(one.is_kin_of(alert.series) and alert.district == district for alert in told):
                continue
            rows = self._recent(one, window)
            rows = rows if district == FORCE else rows[self.district[rows] == district]
            # The test took each batch for one incident, but the table counts them all.
            past = one.rows[watched.age[one.rows] >= window]
            expected *= len(past) / len(watched.without_batches(past))
            scope = WHOLE_FORCE if district == FORCE else DISTRICT
            shape = self.scan_cells.of_area(np.append(self.borders, self.outline)[district])
            told.append(Alert(scope, one, window, rows, expected, p_value / share, district, shape))
        return told

    def _recent(self, series: Series, window: int) -> Ints:
        watched = self.watched
        return np.flatnonzero((watched.age < window) & watched.of_categories(series.categories))

    def _row(self, alert: Alert) -> dict[str, Any]:
        incidents = self.watched.table.iloc[alert.rows]
        start, end = self.watched.dates(alert.window)
        districts = [*(() if self.districts is None else self.districts.index), None]
        if isinstance(cells := getattr(self.scan_cells, "cells", None), StreetNetwork):
            names = cells.names[cells.locate(self.watched.points[alert.rows])]
            incidents = incidents if "street" in incidents else incidents.assign(street=names)
        return {
            "scope": alert.scope,
            "category": alert.series.name,
            "family": alert.series.family,
            "district": districts[alert.district],
            "name": _name(incidents) if alert.scope == PLACE else None,
            "start": start,
            "end": end,
            "observed": len(alert.rows),
            "expected": alert.expected,
            "p_value": alert.p_value,
            "places": len(np.unique(self.watched.place[alert.rows])),
            "latest": self.watched.dates(self.watched.age[alert.rows[0]] + 1)[0],
            "categories": _commonest(incidents["category"]),
        }


def alert_rows(table: gpd.GeoDataFrame) -> list[Any]:
    """The rows without their shapes, each with a `position` to about 100 m."""
    points = table.representative_point().to_crs(DEGREES)
    return [
        row | {"position": f"{point.y:.3f}, {point.x:.3f}"}
        for row, point in zip(records(table), points, strict=True)
    ]


def _commonest(categories: "pd.Series[str]") -> str:
    """Such as "Theft (12), Robbery (3)"."""
    counts = categories.astype(str).value_counts().sort_index().nlargest(_MOST_CATEGORIES)
    return ", ".join(f"{name} ({count:,})" for name, count in counts.items())


def _apart(clusters: list[Cluster], series: list[Series], discs: Discs) -> Iterator[Cluster]:
    """Each cluster in turn, unless its disc meets that of one of its kin that was kept."""
    own, disc = (np.array([cluster[field] for cluster in clusters], int) for field in (0, 1))
    waiting = np.ones(len(clusters), bool)
    while waiting.any():
        yield (best := clusters[waiting.argmax()])
        kin = np.array([one.is_kin_of(series[best.series]) for one in series])
        distances = np.linalg.norm(discs.middles[disc] - discs.middles[best.disc], axis=1)
        waiting &= ~kin[own] | (distances > discs.radii[disc] + discs.radii[best.disc] + 1)


def _name(incidents: pd.DataFrame) -> str | None:
    """The streets of most of these incidents, and their area."""
    found = {}
    for role, most in ("street", _MOST_STREETS), ("area", 1):
        names = incidents.get(role, pd.Series()).dropna().astype(str)
        names = names.map(street_of) if role == "street" else names
        found[role] = ", ".join(names[names != ""].value_counts().sort_index().nlargest(most).index)
    streets, area = found.values()
    return f"{streets} ({area})" if streets and area else streets or area or None

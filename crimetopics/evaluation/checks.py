"""The maps under review, and whether and how far some incidents can judge them."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self, TypeAlias

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from crimetopics.arrays import Floats
from crimetopics.counts.coverage.account import Coverage
from crimetopics.counts.quality import gap_notices
from crimetopics.counts.study_area import place_rows
from crimetopics.errors import InputError, Notice
from crimetopics.evaluation.observed import OwnMap
from crimetopics.forecast.folder import GEOPACKAGE, SUMMARY, folder_of
from crimetopics.forecast.result import Forecast, ForecastLike
from crimetopics.geometry import DEGREES, project, project_shape
from crimetopics.incidents.categories import category_key
from crimetopics.incidents.events import resolution
from crimetopics.incidents.layers import LayerLike
from crimetopics.incidents.periods import MONTH, WEEK, Frequency
from crimetopics.incidents.selection import RowFilter, Rows
from crimetopics.models.intervals import scaled_interval
from crimetopics.summaries.forecast import Estimate
from crimetopics.summaries.shared import records
from crimetopics.warning_codes import Code

MapLike: TypeAlias = ForecastLike | LayerLike
MapsLike: TypeAlias = MapLike | Iterable[MapLike] | Mapping[str, MapLike]

# What two forecasts must share, if one count of incidents is to judge both.
_SUBJECT = ("hours", "days", "weights", "where")
# An outline and a boundary of one place share more of their area than this.
_SAME_PLACE = 0.75
# An outline reaches a little beyond the boundary of the same place.
_MOST_BEYOND = 0.05
# So much of the days counts as all of them.
_ALL = 0.995
_DAY = pd.Timedelta(days=1)


@dataclass(frozen=True)
class ReviewedMaps:
    """The maps by name, in the order given."""

    named: dict[str, Forecast | OwnMap]

    @classmethod
    def read(cls, given: "MapsLike | ReviewedMaps") -> "ReviewedMaps":
        """Read each map. A forecast is a `Forecast` or its folder; anything else is a layer."""
        if isinstance(given, ReviewedMaps):
            return given
        if isinstance(given, Mapping):
            named = {str(name): _read(one) for name, one in given.items()}
        else:
            single = isinstance(given, str | os.PathLike | pd.DataFrame | gpd.GeoSeries)
            named = {}
            for one in list(given) if isinstance(given, Iterable) and not single else [given]:
                name = stem = _name(one)
                while name in named:
                    name = f"{stem} ({len(named) + 1})"
                named[name] = _read(one)
        if not named:
            raise InputError("no map was given. Name a forecast's folder or a GIS file.")
        (maps := cls(named))._check_alike()
        return maps

    @property
    def forecasts(self) -> list[Forecast]:
        """Those that are forecasts, with any on streets first. The first says what counts."""
        runs = [one for one in self.named.values() if isinstance(one, Forecast)]
        return sorted(runs, key=lambda run: "length_km" not in run.summary["study_area"])

    def _check_alike(self) -> None:
        subjects = [
            {"start": run.summary["start"], "end": run.summary["end"]}
            | {name: run.summary["settings"].get(name) for name in _SUBJECT}
            | {"categories": run.summary["settings"]["category"] and run.summary["categories"]}
            for run in self.forecasts
        ]
        for run, subject in zip(self.forecasts, subjects, strict=True):
            for name, value in subject.items():
                if value != subjects[0][name]:
                    raise InputError(
                        f"{self.forecasts[0].name} and {run.name} differ in their {name} "
                        f"({subjects[0][name]} and {value}), so the same incidents cannot judge "
                        "both. Score them one at a time."
                    )
        for run in self.forecasts[1:]:
            first, other = (_extent(one) for one in (self.forecasts[0], run))
            if first.intersection(other).area < _SAME_PLACE * first.union(other).area:
                raise InputError(
                    f"{self.forecasts[0].name} and {run.name} cover different ground, so the same "
                    "incidents cannot judge both. Score them one at a time."
                )


def _extent(run: Forecast) -> shapely.Geometry:
    hull = shapely.convex_hull(shapely.multipoints(shapely.get_coordinates(run.cells.geometry)))
    return project_shape(hull, run.cells.crs, DEGREES)


def _read(given: object) -> Forecast | OwnMap:
    if isinstance(given, Forecast):
        return given
    if isinstance(given, str | os.PathLike):
        folder = folder_of(given)
        if (folder / SUMMARY).exists() or (folder.is_dir() and (folder / GEOPACKAGE).exists()):
            return Forecast.load(folder)
    return OwnMap.read(given)


def _name(given: object) -> str:
    if isinstance(given, str | os.PathLike):
        path = folder_of(given).resolve()
        return path.name if path.is_dir() else Path(given).stem
    return "forecast" if isinstance(given, Forecast) else "own map"


def doubts(
    maps: ReviewedMaps, row_filter: RowFilter, chosen: pd.DataFrame, first: str, last: str
) -> Iterator[Notice]:
    """Each reason why the `chosen` incidents, of these days, may misjudge the maps."""
    yield from _of_dates(maps, chosen, first, last)
    if maps.forecasts:
        yield from _departures(maps.forecasts[0], row_filter)


def check_boundary(run: Forecast, rows: Rows) -> None:
    """Refuse incidents that were cut to less than the forecast's area, which would mislead."""
    if (area := rows.provenance.study_area()) is None:
        return
    middles = project(shapely.get_coordinates(run.cells.centroid), run.cells.crs, DEGREES)
    beyond = np.average(~shapely.intersects_xy(area, *middles.T), weights=run.cells["expected"])
    if beyond > _MOST_BEYOND:
        raise InputError(
            f"{beyond:.0%} of what {run.name} expects lies beyond {rows.provenance.boundary}. A "
            "forecast is scored on all its ground: leave --boundary out."
        )


def _departures(run: Forecast, row_filter: RowFilter) -> Iterator[Notice]:
    """How the incidents chosen may differ from those that were forecast."""
    ours, theirs, withheld = _subject(row_filter), _subject(run.row_filter), run.summary["withheld"]
    called = _name(run.name)
    if changed := [name for name in ours if ours[name] != theirs[name] and name not in withheld]:
        yield Notice(
            Code.OTHER_SELECTION,
            f"the incidents were chosen with another --{' and --'.join(changed)} than {called} "
            "was, so its expected counts are not for them.",
        )
    if unknown := [name for name in withheld if name not in (*row_filter.reading, "keep_points")]:
        flags = " and ".join("--" + name.replace("_", "-").removesuffix("s") for name in unknown)
        yield Notice(
            Code.OTHER_SELECTION,
            f"{called} is shareable, and does not say which rows its {flags} left out. They are "
            "scored too, unless you give that again or score the full run.",
        )


def _subject(row_filter: RowFilter) -> dict[str, object]:
    categories = sorted(map(category_key, row_filter.categories or ()))
    return {**row_filter.describe(), "category": categories}


def _of_dates(maps: ReviewedMaps, chosen: pd.DataFrame, first: str, last: str) -> Iterator[Notice]:
    for one in maps.forecasts:
        end = one.summary["data_end"]
        if seen := int(chosen["count"][chosen["time"] < pd.Timestamp(end) + _DAY].sum()):
            yield Notice(
                Code.SEEN_INCIDENTS,
                f"{seen:,} of the incidents scored overlap the training data of {_name(one.name)}, "
                f"which runs to {end}. A map does well on what it has seen, so its scores are too "
                "high.",
            )
    spans = {(run.summary["start"], run.summary["end"]) for run in maps.forecasts}
    for start, end in spans - {(first, last)}:
        yield Notice(
            Code.OTHER_DATES,
            f"the incidents are of {first} to {last}, but the forecast is for {start} to "
            f"{end}. Its expected counts are scaled to as many days.",
        )


@dataclass(frozen=True)
class Exposure:
    """What some incidents cover of the `dates` that are scored, which are the shift's."""

    coverage: Coverage
    dates: pd.DatetimeIndex

    @classmethod
    def from_rows(cls, rows: Rows, first: str, last: str, run: Forecast | None) -> Self:
        """Refuse dates that lie outside the record."""
        unit = MONTH if run is None else Frequency.from_summary(run.summary["settings"])
        coarse = resolution(rows.times, rows.provenance)
        unit = unit if coarse in (None, unit.name) else MONTH if coarse == "month" else WEEK
        coverage = Coverage(
            place_rows(rows, None), replace(unit, shift=rows.shift), forecasting=False
        )
        dates = pd.date_range(first, last)
        dates = dates[dates.day_of_week.isin(rows.shift.days)]
        if not coverage.open_days(dates).any():
            ends = coverage.days.dates[[0, -1]].strftime("%Y-%m-%d")
            raise InputError(
                f"{rows.provenance.inputs} covers {ends[0]} to {ends[1]}, and has only stray rows "
                f"from {first} to {last}. Give the incidents of those dates."
            )
        return cls(coverage, dates)

    def notices(self) -> Iterator[Notice]:
        """What the record lacks on these dates."""
        gaps = [gap for gap in self.coverage.gaps if gap.holds(self.dates).any()]
        yield from gap_notices(self.coverage, gaps)
        if (share := self.coverage.open_days(self.dates).mean()) < _ALL:
            yield Notice(
                Code.PARTIAL_DATES,
                f"the incidents cover only {share:.0%} of the days from {self.dates[0]:%Y-%m-%d} "
                f"to {self.dates[-1]:%Y-%m-%d}, so they are compared with those days' share.",
            )

    def scale(self, run: Forecast) -> Forecast:
        """The run, with the expected counts of its hotspots and its total scaled."""
        in_cells, summary, hotspots = self._at(run.cells, run), run.summary, run.issued_hotspots
        if np.allclose(in_cells, 1, 0, 1 - _ALL):
            return run
        overall = np.average(in_cells, weights=run.cells["expected"])
        total: Estimate = records(_scaled(pd.DataFrame([summary["total"]]), np.array([overall])))[0]
        scaled = _scaled(hotspots, self._at(hotspots, run))
        return replace(run, summary=summary | {"total": total}, issued_hotspots=scaled)

    def _at(self, shapes: gpd.GeoDataFrame, run: Forecast) -> Floats:
        """How many times the run's own days each shape has."""
        middles = shapely.get_coordinates(shapely.point_on_surface(shapes.geometry.to_numpy()))
        days = self.coverage.exposure(
            self.dates, project(middles, shapes.crs, self.coverage.placed.crs)
        )
        own = pd.date_range(run.summary["start"], run.summary["end"])
        return np.asarray(days / own.day_of_week.isin(self.coverage.placed.rows.shift.days).sum())


def _scaled(table: pd.DataFrame, exposure: Floats) -> pd.DataFrame:
    expected, lower, upper = table[["expected", "lower_90", "upper_90"]].to_numpy(float).T
    lower, upper = scaled_interval(expected, lower, upper, exposure)
    amounts = {name: table[name] * exposure for name in ("expected", "harm") if name in table}
    return table.assign(**amounts, lower_90=lower, upper_90=upper)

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
from crimetopics.counts.quality import gap_cautions
from crimetopics.counts.study_area import place_rows
from crimetopics.errors import InputError
from crimetopics.evaluation.observed import OwnMap
from crimetopics.forecast.issued import GEOPACKAGE, SUMMARY, Fresh, Issued, RunLike, folder_of
from crimetopics.geometry import DEGREES, project, project_shape
from crimetopics.incidents.categories import category_key
from crimetopics.incidents.events import resolution
from crimetopics.incidents.layers import LayerLike
from crimetopics.incidents.periods import MONTH, WEEK, Frequency
from crimetopics.incidents.selection import Rows, Selection
from crimetopics.models.prediction import scaled_interval

MapLike: TypeAlias = RunLike | LayerLike
MapsLike: TypeAlias = MapLike | Iterable[MapLike] | Mapping[str, MapLike]

# What two forecasts must share, if one count of incidents is to judge both.
_SUBJECT = ("hours", "days", "weights", "where")
# An outline and a boundary of one place share more of their ground than this.
_SAME_GROUND = 0.75

_DAY = pd.Timedelta(days=1)
# An outline reaches a little beyond the boundary of the same place.
_MOST_BEYOND = 0.05

_ALL = 0.995


@dataclass(frozen=True)
class ReviewedMaps:
    """The maps by name, in the order given."""

    named: dict[str, Issued | OwnMap]

    @classmethod
    def of(cls, given: "MapsLike | ReviewedMaps") -> "ReviewedMaps":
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
    def forecasts(self) -> list[Issued]:
        """Those that are forecasts. The first says which incidents count."""
        return [one for one in self.named.values() if isinstance(one, Issued)]

    def _check_alike(self) -> None:
        subjects = [
            {name: run.summary[name] for name in ("start", "end")}
            | {name: run.summary["settings"][name] for name in _SUBJECT}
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
            if first.intersection(other).area < _SAME_GROUND * first.union(other).area:
                raise InputError(
                    f"{self.forecasts[0].name} and {run.name} cover different ground, so the same "
                    "incidents cannot judge both. Score them one at a time."
                )


def _extent(run: Issued) -> shapely.Geometry:
    hull = shapely.convex_hull(shapely.multipoints(shapely.get_coordinates(run.cells.geometry)))
    return project_shape(hull, run.cells.crs, DEGREES)


def _read(given: object) -> Issued | OwnMap:
    if isinstance(given, Fresh):
        return Issued.of(given)
    if isinstance(given, str | os.PathLike):
        folder = folder_of(given)
        if (folder / SUMMARY).exists() or (folder.is_dir() and (folder / GEOPACKAGE).exists()):
            return Issued.of(folder)
    return OwnMap.read(given)


def _name(given: object) -> str:
    if isinstance(given, str | os.PathLike):
        path = folder_of(given).resolve()
        return path.name if path.is_dir() else Path(given).stem
    return "forecast" if isinstance(given, Fresh) else "own map"


def cautions(
    maps: ReviewedMaps, selection: Selection, rows: Rows, first: str, last: str
) -> Iterator[str]:
    """Each reason why these incidents may misjudge the maps, as a warning's text."""
    chosen = rows.table[selection.holds(rows, first, last)]
    yield from _of_dates(maps, chosen, first, last)
    if maps.forecasts:
        yield from _departures(maps.forecasts[0], selection)


def check_boundary(run: Issued, rows: Rows) -> None:
    """Refuse incidents that were cut to less ground than the forecast's: its area would mislead."""
    if (area := rows.provenance.study_area()) is None:
        return
    middles = project(shapely.get_coordinates(run.cells.centroid), run.cells.crs, DEGREES)
    beyond = np.average(~shapely.intersects_xy(area, *middles.T), weights=run.cells["expected"])
    if beyond > _MOST_BEYOND:
        raise InputError(
            f"{beyond:.0%} of what {run.name} expects lies beyond {rows.provenance.boundary}. A "
            "forecast is scored on all its ground: leave --boundary out."
        )


def _departures(run: Issued, selection: Selection) -> Iterator[str]:
    """How the incidents chosen may differ from those that were forecast."""
    ours, theirs, withheld = selection.describe(), run.selection.describe(), run.summary["withheld"]
    for settings in ours, theirs:
        settings["category"] = sorted(map(category_key, settings["category"] or ()))
    if changed := [name for name in ours if ours[name] != theirs[name] and name not in withheld]:
        yield (
            f"the incidents were chosen with another --{' and --'.join(changed)} than {run.name} "
            "was, so its expected counts are not for them."
        )
    if unknown := [name for name in withheld if name not in (*selection.reading, "keep_points")]:
        flags = " and ".join("--" + name.replace("_", "-").removesuffix("s") for name in unknown)
        yield (
            f"{run.name} is shareable, and does not say which rows its {flags} left out. They are "
            "scored too, unless you give that again or score the full run."
        )


def _of_dates(maps: ReviewedMaps, chosen: pd.DataFrame, first: str, last: str) -> Iterator[str]:
    for one in maps.forecasts:
        end = one.summary["data_end"]
        if seen := int(chosen["count"][chosen["time"] < pd.Timestamp(end) + _DAY].sum()):
            yield (
                f"{seen:,} of the incidents scored overlap the training data of {one.name}, which "
                f"runs to {end}. A map does well on what it has seen, so its scores are too high."
            )
    for own in {(run.summary["start"], run.summary["end"]) for run in maps.forecasts} - {
        (first, last)
    }:
        yield (
            f"the incidents are of {first} to {last}, but the forecast is for {own[0]} to "
            f"{own[1]}. Its expected counts are scaled to as many days."
        )


@dataclass(frozen=True)
class Exposure:
    """What some incidents cover of the `dates` that are scored, which are the shift's."""

    coverage: Coverage
    dates: pd.DatetimeIndex

    @classmethod
    def from_rows(cls, rows: Rows, first: str, last: str, run: Issued | None) -> Self:
        """Refuse dates that lie outside the record."""
        unit = MONTH if run is None else Frequency.described(run.summary["settings"])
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

    def cautions(self) -> Iterator[str]:
        """What the record lacks on these dates."""
        yield from gap_cautions(
            self.coverage, [g for g in self.coverage.gaps if g.holds(self.dates).any()]
        )
        if (share := self.coverage.open_days(self.dates).mean()) < _ALL:
            yield (
                f"the incidents cover only {share:.0%} of the days from {self.dates[0]:%Y-%m-%d} "
                f"to {self.dates[-1]:%Y-%m-%d}, so they are compared with those days' share."
            )

    def scale(self, run: Issued) -> Issued:
        """The run, with the expected counts of its hotspots and its total scaled."""
        in_cells, summary, hotspots = self._at(run.cells, run), run.summary, run.hotspots
        if np.allclose(in_cells, 1, 0, 1 - _ALL):
            return run
        overall = np.average(in_cells, weights=run.cells["expected"])
        total = _scaled(pd.DataFrame([summary["total"]]), np.array([overall])).to_dict("records")[0]
        scaled = _scaled(hotspots, self._at(hotspots, run))
        return replace(run, summary=summary | {"total": total}, hotspots=scaled)

    def _at(self, shapes: gpd.GeoDataFrame, run: Issued) -> Floats:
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

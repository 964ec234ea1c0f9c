"""Read the maps under review, which one count of incidents must be able to judge."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import geopandas as gpd
import pandas as pd
import shapely

from crimetopics.errors import InputError
from crimetopics.evaluation.own_map import OwnMap
from crimetopics.forecast.folder import GEOPACKAGE, SUMMARY, folder_of
from crimetopics.forecast.result import Forecast, ForecastLike
from crimetopics.geometry import DEGREES, project_shape
from crimetopics.incidents.layers import LayerLike

MapLike: TypeAlias = ForecastLike | LayerLike
MapsLike: TypeAlias = MapLike | Iterable[MapLike] | Mapping[str, MapLike]
# What two forecasts must share, if one count of incidents is to judge both.
_SUBJECT = ("hours", "days", "weights", "where")
# An outline and a boundary of one place share more of their area than this.
_SAME_PLACE = 0.75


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
                name = stem = map_name(one)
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
                    f"{self.forecasts[0].name} and {run.name} cover different areas, so the same "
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


def map_name(given: object) -> str:
    """What tables and messages call a map."""
    if isinstance(given, str | os.PathLike):
        path = folder_of(given).resolve()
        return path.name if path.is_dir() else Path(given).stem
    return "forecast" if isinstance(given, Forecast) else "own map"

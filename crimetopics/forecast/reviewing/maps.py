"""The maps under review: forecasts, which rank all their cells, and plain polygons."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import geopandas as gpd
import pandas as pd
import shapely

from crimetopics.errors import InputError
from crimetopics.forecast.issued import GEOPACKAGE, SUMMARY, Fresh, Issued, RunLike, folder_of
from crimetopics.forecast.own_map import OwnMap
from crimetopics.geometry import DEGREES, project_shape
from crimetopics.incidents.layers import LayerLike

MapLike: TypeAlias = RunLike | LayerLike
MapsLike: TypeAlias = MapLike | Iterable[MapLike] | Mapping[str, MapLike]

# What two forecasts must share, if one count of incidents is to judge both.
_SUBJECT = ("hours", "days", "weights", "where")
# An outline and a boundary of one place share more of their ground than this.
_SAME_GROUND = 0.75


@dataclass(frozen=True)
class Maps:
    """The maps by name, in the order given."""

    named: dict[str, Issued | OwnMap]

    @classmethod
    def of(cls, given: "MapsLike | Maps") -> "Maps":
        """Read each map. A forecast is a `Forecast` or its folder; anything else is a layer."""
        if isinstance(given, Maps):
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

"""A forecast as it was issued: from its folder, with no model and no fitting."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, Self, TypeAlias, runtime_checkable

import geopandas as gpd
from pyogrio.errors import DataLayerError, DataSourceError

from crimetopics.errors import InputError
from crimetopics.hotspots.streets import without_addresses
from crimetopics.incidents.selection import Selection
from crimetopics.io.atomic import recover
from crimetopics.io.sources import PathLike
from crimetopics.io.text import read_json
from crimetopics.io.vector import gdal_source

GEOPACKAGE, SUMMARY = "forecast.gpkg", "summary.json"


@runtime_checkable
class Fresh(Protocol):
    """A `Forecast` that is still in memory."""

    summary: dict[str, Any]
    cells: gpd.GeoDataFrame
    districts: gpd.GeoDataFrame | None

    def hotspots(self) -> gpd.GeoDataFrame:
        """The flagged areas."""


@dataclass(frozen=True)
class Issued:
    """A run's summary and layers. `name` is what messages call it."""

    name: str
    summary: dict[str, Any]
    cells: gpd.GeoDataFrame
    hotspots: gpd.GeoDataFrame
    districts: gpd.GeoDataFrame | None

    @classmethod
    def of(cls, run: "RunLike") -> "Issued":
        """Take a forecast, its folder, or a file in that folder."""
        if isinstance(run, Issued):
            return run
        if isinstance(run, Fresh):
            return cls("the forecast", run.summary, run.cells, run.hotspots(), run.districts)
        if not isinstance(run, str | os.PathLike):
            raise InputError(f"the run is a {type(run).__name__}. Give a Forecast or its folder.")
        return cls._read(folder_of(run))

    @classmethod
    def _read(cls, folder: Path) -> Self:
        recover(folder)
        try:
            summary = read_json(folder / SUMMARY)
            if (kind := summary["kind"]) != "forecast":
                raise InputError(f"{folder} holds a {kind}. Give the folder of a forecast.")
            with gdal_source(folder / GEOPACKAGE) as source:
                cells = gpd.read_file(source, layer="cells")
                hotspots = named_by_streets(gpd.read_file(source, layer="hotspots"))
                areas = summary["settings"]["areas"]
                districts = gpd.read_file(source, layer="districts") if areas else None
        except InputError:
            raise
        except (OSError, ValueError, KeyError, TypeError, DataSourceError, DataLayerError) as error:
            cause = (
                "does not exist" if not folder.exists() else f"is not a whole forecast ({error})"
            )
            raise InputError(
                f"the run {folder} {cause}. Give the folder that `crimetopics forecast` wrote, "
                f"with its {GEOPACKAGE} and {SUMMARY}."
            ) from error
        return cls(str(folder), summary, cells, hotspots, districts)

    @property
    def issued_hotspots(self) -> gpd.GeoDataFrame:
        """The hotspots, under the name that a `Forecast` gives them."""
        return self.hotspots

    @property
    def selection(self) -> Selection:
        """Which incidents it is about."""
        return Selection.of_run(self.summary)

    def flagging(self, changes: dict[str, Any]) -> dict[str, Any]:
        """The arguments of `predict` that chose its hotspots, with some changed."""
        settings = self.summary["settings"]
        usual = {"coverage": settings["coverage"]}
        if "coverage" not in changes:
            usual |= {name: settings[name] for name in ("top", "patrol_size")}
        if self.districts is not None and "areas" not in changes:
            usual |= {"areas": self.districts, "area_column": "district"}
        return usual | changes


RunLike: TypeAlias = PathLike | Fresh | Issued


def named_by_streets(places: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    """A saved layer of hotspots or changed places, without any house number in their names."""
    if "name" not in places:
        return places
    return places.assign(name=places["name"].map(without_addresses, na_action="ignore"))


def folder_of(run: PathLike) -> Path:
    """A run's folder, given that or one of the run's own files."""
    path = Path(run).expanduser()
    return path.parent if path.name in (GEOPACKAGE, SUMMARY) else path

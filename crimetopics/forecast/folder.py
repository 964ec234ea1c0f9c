"""Read a forecast's summary and layers back from its folder."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import geopandas as gpd
import numpy as np
import pandas as pd
import pyogrio
import shapely
from pyogrio.errors import DataLayerError, DataSourceError

from crimetopics.cells.base import AREA, Cells, measure_of
from crimetopics.cells.clip import adjacency_of, centres_of
from crimetopics.cells.mesh import Mesh
from crimetopics.cells.polygons import closed_union
from crimetopics.cells.streets import StreetNetwork
from crimetopics.errors import InputError
from crimetopics.incidents.periods import Frequency
from crimetopics.incidents.street_names import without_addresses
from crimetopics.io.archive import MODEL_FILE
from crimetopics.io.atomic import recover
from crimetopics.io.sources import PathLike
from crimetopics.io.text import read_json
from crimetopics.io.vector import gdal_source
from crimetopics.models.base import Model
from crimetopics.summaries.forecast import ForecastSummary

GEOPACKAGE, SUMMARY = "forecast.gpkg", "summary.json"

_OPTIONAL_LAYERS = ("changes", "proportions", "neighbours", "schedule")
_UNREADABLE = (OSError, ValueError, KeyError, TypeError, DataSourceError, DataLayerError)


@dataclass(frozen=True)
class RunFolder:
    """Where a forecast was read, and the state of the model's file then, if it could be read.

    `model` is the user's own, if the forecast was made with one.
    """

    path: Path
    model_state: tuple[int, int] | None
    model: Model | None

    @classmethod
    def from_path(cls, path: Path, model: Model | None) -> Self:
        """The folder as it is now. It is found again if the working directory changes."""
        return cls(path.absolute(), _state_of(path / MODEL_FILE), model)

    @property
    def is_model_unchanged(self) -> bool:
        """Whether no later run has replaced the model."""
        return _state_of(self.path / MODEL_FILE) == self.model_state


def folder_of(run: PathLike) -> Path:
    """A run's folder, given that or one of the run's own files."""
    path = Path(run).expanduser()
    return path.parent if path.name in (GEOPACKAGE, SUMMARY) else path


def read_run(folder: Path) -> tuple[ForecastSummary, dict[str, gpd.GeoDataFrame]]:
    """The summary, and each table by the name of its layer, with those that had no rows."""
    recover(folder)
    try:
        summary = read_json(folder / SUMMARY)
        if (kind := summary["kind"]) != "forecast":
            raise InputError(f"{folder} holds a {kind}. Give the folder of a forecast.")
        with gdal_source(folder / GEOPACKAGE) as source:
            present = {name for name, _ in pyogrio.list_layers(source)}
            names = ["cells", "hotspots", *["districts"] * bool(summary["settings"]["areas"])]
            names += [name for name in _OPTIONAL_LAYERS if name in present]
            layers = {name: _read_layer(source, name) for name in names}
        return summary, _completed(layers, summary)
    except InputError:
        raise
    except _UNREADABLE as error:
        cause = f"is not a whole forecast ({error})" if folder.exists() else "does not exist"
        raise InputError(
            f"the run {folder} {cause}. Give the folder that `crimetopics forecast` wrote, "
            f"with its {GEOPACKAGE} and {SUMMARY}."
        ) from error


def mesh_from_layers(cells: gpd.GeoDataFrame, neighbours: pd.DataFrame) -> Cells:
    """A forecast's cells, with any polygons' columns as attributes.

    Those columns are what shows that they came from a forecast, if they are used for another.
    """
    polygons = cells.geometry.to_numpy()
    if measure_of(polygons) is not AREA:
        return StreetNetwork.from_frame(cells)
    # Where two cells met the boundary, their union has a corner that the boundary had not.
    outline = shapely.simplify(closed_union(polygons), 0.01)
    adjacency = adjacency_of(neighbours.to_numpy(np.int64), len(cells))
    attributes = pd.DataFrame(cells.drop(columns=["cell_id", "area_m2", "geometry"]))
    return Mesh(centres_of(polygons), polygons, adjacency, outline, cells.crs, attributes)


def _state_of(file: Path) -> tuple[int, int] | None:
    if not os.access(file, os.R_OK):
        return None
    status = file.stat()
    return status.st_size, status.st_mtime_ns


def _read_layer(source: Path, name: str) -> gpd.GeoDataFrame:
    table = pyogrio.read_dataframe(source, layer=name)
    about = pyogrio.read_info(source, layer=name)
    # Whole numbers and booleans are read as floats if any is missing.
    types = {
        field: "boolean" if stored == "bool" else "Int64"
        for field, stored in zip(about["fields"], about["dtypes"], strict=True)
        if table[field].dtype.kind == "f" and not stored.startswith("float")
    }
    if name in ("hotspots", "changes") and "name" in table:
        # The first release could leave a house number in a place's name.
        table["name"] = table["name"].map(without_addresses, na_action="ignore")
    return table.astype(types)


def _completed(
    layers: dict[str, gpd.GeoDataFrame], summary: ForecastSummary
) -> dict[str, gpd.GeoDataFrame]:
    """The layers, with any that was not written for want of rows."""
    hotspots = layers["hotspots"].iloc[:0]
    shared = ["trend", "district", "name", "streets", "cells", "area_m2", "length_m", "recent"]
    changes = hotspots.filter(shared).assign(usual=0.0, ratio=0.0, q_value=0.0, flagged=False)
    changes = changes.join(hotspots.filter(["hidden", "geometry"]))
    return {
        "changes": gpd.GeoDataFrame(changes, crs=hotspots.crs),
        "neighbours": pd.DataFrame(columns=["cell_id", "neighbour_id"], dtype=np.int64),
        **layers,
        "proportions": _proportions(layers.get("proportions"), summary),
    }


def _proportions(stored: pd.DataFrame | None, summary: ForecastSummary) -> pd.DataFrame:
    """A row for every past period. That of a missing one was not written, and is blank."""
    labels = sorted({*summary["periods"], *summary["missing_periods"]})
    frequency = Frequency.from_summary(summary["settings"]).freq
    periods = pd.period_range(labels[0], periods=len(labels), freq=frequency, name="period")
    if stored is None:
        return pd.DataFrame(index=periods, columns=[])
    return stored.set_index("period").reindex(labels).set_axis(periods)

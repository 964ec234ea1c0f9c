"""The GeoPackage of a forecast, with its QGIS styles."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import geopandas as gpd
import pandas as pd
import pyogrio
from pyogrio.errors import DataLayerError, DataSourceError

from crimetopics.errors import InputError
from crimetopics.report import wording
from crimetopics.report.gis.layers import Layers, layers_of, plain
from crimetopics.report.gis.qgis import layer_styles

if TYPE_CHECKING:
    from crimetopics.forecast.result import Forecast

_LAYERS = ("cells", "hotspots", "changes", "districts", "proportions", "neighbours")


def write_geopackage(forecast: "Forecast", path: Path) -> None:
    """Write a run's forecast.gpkg, at a path that holds no file yet."""
    write_layers(layers_of(forecast), forecast.summary, path)


def write_layers(layers: Layers, summary: wording.Summary, path: Path) -> None:
    """Write the layers in order, then their styles."""
    description = f"{wording.subject(summary)}. {wording.dates(summary)}"
    for name, table in layers.items():
        write_with_gdal(
            table,
            path,
            layer=name,
            promote_to_multi=name != "incidents",
            # Later versions of the format make older QGIS and ArcGIS releases complain.
            dataset_options={"VERSION": "1.2"},
            layer_options={"DESCRIPTION": description},
        )
    styles = layer_styles(layers, summary)
    write_with_gdal(styles, path, layer="layer_styles", layer_options={"FID": "id"})


def read_layers(path: Path) -> Layers:
    """What `write_layers` was given."""
    try:
        names = [name for name, _ in pyogrio.list_layers(path) if name in _LAYERS]
        layers = {name: _read(path, name) for name in names}
    except (DataLayerError, DataSourceError, OSError):
        layers = {}
    if not all(name in layers and len(layers[name]) for name in _LAYERS[:2]):
        raise InputError(f"{path} is missing, damaged or not a forecast. Run the forecast again.")
    return layers


def write_with_gdal(table: pd.DataFrame, path: Path, **options: Any) -> None:
    """Write one layer, in the format that the path's ending names."""
    try:
        pyogrio.write_dataframe(table, path, **options)
    except (DataLayerError, DataSourceError) as error:  # How GDAL reports a full disk.
        raise OSError(f"{path.name}: {str(error)[-100:]}") from error


def _read(path: Path, layer: str) -> gpd.GeoDataFrame:
    table, about = pyogrio.read_dataframe(path, layer=layer), pyogrio.read_info(path, layer=layer)
    # Whole numbers and booleans come back as floats if any is missing.
    for name, stored in zip(about["fields"], about["dtypes"], strict=True):
        if table[name].dtype.kind == "f" and not stored.startswith("float"):
            table[name] = table[name].astype("boolean" if stored == "bool" else "Int64")
    return plain(table)

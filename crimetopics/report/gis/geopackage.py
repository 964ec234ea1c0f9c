"""The GeoPackage of a forecast, with its QGIS styles."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import geopandas as gpd
import pandas as pd
import pyogrio
from pyogrio.errors import DataLayerError, DataSourceError

from crimetopics.io.vector import gdal_target
from crimetopics.report import wording
from crimetopics.report.gis.layers import POINT_LAYERS, Layers, layers_of
from crimetopics.report.gis.styles import layer_styles
from crimetopics.summaries.kinds import MapSummary

if TYPE_CHECKING:
    from crimetopics.forecast.result import Forecast


def write_geopackage(forecast: "Forecast", path: Path) -> None:
    """Write a run's forecast.gpkg, at a path that holds no file yet."""
    write_layers(layers_of(forecast), forecast.summary, path)


def write_layers(layers: Layers, summary: MapSummary, path: Path) -> None:
    """Write the layers in order, then their styles."""
    described = {"DESCRIPTION": f"{wording.subject(summary)}. {wording.dates(summary)}"}
    for name, table in layers.items():
        # Arrow is the quicker for the longest table, whose plain numbers it cannot change.
        options = {"layer_options": described, "use_arrow": name == "neighbours"}
        write_layer(table, path, name, points=name in POINT_LAYERS, **options)
    styles = layer_styles(layers, summary)
    write_with_gdal(styles, path, layer="layer_styles", layer_options={"FID": "id"})


def write_layer(
    table: pd.DataFrame, path: Path, name: str, *, points: bool = False, **options: Any
) -> None:
    """Add one layer to a GeoPackage."""
    write_with_gdal(
        table,
        path,
        layer=name,
        promote_to_multi=not points,
        # Later versions of the format make older QGIS and ArcGIS releases complain.
        dataset_options={"VERSION": "1.2"},
        **options,
    )


def write_with_gdal(table: pd.DataFrame, path: Path, **options: Any) -> None:
    """Write one layer, in the format that the path's ending names."""
    if isinstance(table, gpd.GeoDataFrame) and table.empty:
        options["geometry_type"] = "MultiPolygon"
    try:
        with gdal_target(path) as target:
            pyogrio.write_dataframe(table, target, **options)
    except (DataLayerError, DataSourceError) as error:  # How GDAL reports a full disk.
        raise OSError(f"{path.name}: {str(error)[-100:]}") from error

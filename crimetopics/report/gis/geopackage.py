"""The GeoPackage of a forecast, with its QGIS styles."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
import pyogrio
from pyogrio.errors import DataLayerError, DataSourceError

from crimetopics.report import wording
from crimetopics.report.gis.layers import Layers, layers_of
from crimetopics.report.gis.qgis import layer_styles

if TYPE_CHECKING:
    from crimetopics.forecast.result import Forecast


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


def write_with_gdal(table: pd.DataFrame, path: Path, **options: Any) -> None:
    """Write one layer, in the format that the path's ending names."""
    try:
        pyogrio.write_dataframe(table, path, **options)
    except (DataLayerError, DataSourceError) as error:  # How GDAL reports a full disk.
        raise OSError(f"{path.name}: {str(error)[-100:]}") from error

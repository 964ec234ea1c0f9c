"""Write a forecast's folder."""

import json
from pathlib import Path

from matplotlib.figure import Figure
from pyogrio.errors import DataLayerError, DataSourceError

from crimetopics.forecast.result import Forecast
from crimetopics.report import wording
from crimetopics.report.plots import map_size, plot_forecast, plot_topics, topics_size
from crimetopics.storage.atomic import replacing

FORECAST_FILES = ("forecast.gpkg", "map.png", "topics.png", "summary.json")


def write_forecast(forecast: Forecast, folder: Path) -> None:
    """Write `FORECAST_FILES`, replacing any earlier set whole."""
    with replacing(folder, FORECAST_FILES) as scratch:
        geopackage, map_png, topics_png, summary = (scratch / name for name in FORECAST_FILES)
        _write_geopackage(forecast, geopackage)
        # Not through pyplot, whose global state two threads cannot share.
        figure = Figure(map_size(forecast), layout="constrained")
        plot_forecast(forecast, figure.add_subplot())
        _save(figure, map_png)
        figure = Figure(topics_size(forecast), layout="constrained")
        plot_topics(forecast, figure)
        _save(figure, topics_png)
        summary.write_text(json.dumps(forecast.summary, indent=2, allow_nan=False) + "\n", "utf-8")


def _save(figure: Figure, path: Path) -> None:
    figure.savefig(path, dpi=150, bbox_inches="tight", pad_inches=0.2)


def _write_geopackage(forecast: Forecast, path: Path) -> None:
    description = f"{wording.subject(forecast.summary)}. {wording.dates(forecast.summary)}"
    for layer, table in {"cells": forecast.cells, "hotspots": forecast.hotspots()}.items():
        try:
            table.to_file(
                path,
                layer=layer,
                promote_to_multi=True,
                # Later versions of the format make older QGIS and ArcGIS releases complain.
                dataset_options={"VERSION": "1.2"},
                layer_options={"DESCRIPTION": description},
            )
        except (DataLayerError, DataSourceError) as error:  # How GDAL reports a full disk.
            raise OSError(f"{path.name}: {str(error)[-100:]}") from error

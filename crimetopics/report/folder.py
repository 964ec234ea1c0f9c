"""Write the folder of a forecast or a backtest."""

from collections.abc import Callable
from pathlib import Path

from pyogrio.errors import DataLayerError, DataSourceError

from crimetopics.forecast.backtesting.result import Backtest
from crimetopics.forecast.result import Forecast
from crimetopics.report import backtest_plots, plots, wording
from crimetopics.report.files import Folder
from crimetopics.report.style import draw
from crimetopics.storage.archive import MODEL_FILE

_TABLES = ("scores", "pooled", "comparison", "intervals", "calibration")
FORECAST = Folder("forecast", ["forecast.gpkg", "map.png", MODEL_FILE], ["topics.png"])
BACKTEST = Folder(
    "backtest", [*(f"{name}.csv" for name in _TABLES), "accuracy.png", "calibration.png"]
)


def write_forecast(forecast: Forecast, write_model: Callable[[Path], None], folder: Path) -> None:
    """Write the GeoPackage, the model, the map and, for a model that has them, the topics."""
    with FORECAST.writing(folder, forecast.summary) as scratch:
        _write_geopackage(forecast, scratch / "forecast.gpkg")
        write_model(scratch / MODEL_FILE)
        size = plots.map_size(forecast)
        draw(scratch / "map.png", size, lambda figure: forecast.plot(figure.add_subplot()))
        if forecast.summary["topics"]:
            draw(scratch / "topics.png", plots.topics_size(forecast), forecast.plot_topics)


def write_backtest(backtest: Backtest, folder: Path) -> None:
    """Write the tables and both pictures."""
    with BACKTEST.writing(folder, backtest.summary) as scratch:
        for name in _TABLES:
            getattr(backtest, name).to_csv(scratch / f"{name}.csv", index=False)
        draw(scratch / "accuracy.png", backtest_plots.ACCURACY_SIZE, backtest.plot)
        draw(
            scratch / "calibration.png", backtest_plots.CALIBRATION_SIZE, backtest.plot_calibration
        )


def _write_geopackage(forecast: Forecast, path: Path) -> None:
    description = f"{wording.subject(forecast.summary)}. {wording.dates(forecast.summary)}"
    for layer, table in {"cells": forecast.cells, "hotspots": forecast.hotspots()}.items():
        # The user's own columns may be of types that a GeoPackage lacks.
        unusual = table.select_dtypes(
            exclude=["number", "bool", "datetime", "datetimetz", "geometry"]
        )
        text = dict.fromkeys([*unusual, *table.select_dtypes("timedelta")], "string")
        try:
            table.astype(text).to_file(
                path,
                layer=layer,
                promote_to_multi=True,
                # Later versions of the format make older QGIS and ArcGIS releases complain.
                dataset_options={"VERSION": "1.2"},
                layer_options={"DESCRIPTION": description},
            )
        except (DataLayerError, DataSourceError) as error:  # How GDAL reports a full disk.
            raise OSError(f"{path.name}: {str(error)[-100:]}") from error

"""Write a result's folder. An earlier set of the same files is replaced whole."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path

from matplotlib.figure import Figure
from pyogrio.errors import DataLayerError, DataSourceError

from crimetopics.errors import InputError
from crimetopics.forecast.backtesting.result import Backtest
from crimetopics.forecast.result import Forecast
from crimetopics.report import backtest_plots, plots, wording
from crimetopics.storage.atomic import check_writable, replacing

FORECAST_FILES = ("forecast.gpkg", "map.png", "topics.png", "summary.json")
_TABLES = ("scores", "pooled", "comparison", "intervals", "calibration")
BACKTEST_FILES = (
    *(f"{table}.csv" for table in _TABLES),
    *("accuracy.png", "calibration.png", "summary.json"),
)


def check_folder(folder: Path, names: Sequence[str]) -> None:
    """Refuse a folder that cannot be written, or whose summary belongs to another kind of run."""
    check_writable(folder, names)
    for kind, files in ("forecast", FORECAST_FILES), ("backtest", BACKTEST_FILES):
        if files != names and (folder / files[0]).exists():
            raise InputError(
                f"{folder} holds a {kind}, whose summary.json would be lost. "
                "Choose another folder with --out."
            )


def write_forecast(forecast: Forecast, folder: Path) -> None:
    """Write `FORECAST_FILES`, less topics.png for a model without topics."""
    check_folder(folder, FORECAST_FILES)
    with replacing(folder, FORECAST_FILES, optional=["topics.png"]) as scratch:
        geopackage, map_png, topics_png, summary = (scratch / name for name in FORECAST_FILES)
        _write_geopackage(forecast, geopackage)
        _draw(map_png, plots.map_size(forecast), lambda fig: forecast.plot(fig.add_subplot()))
        if forecast.summary["topics"]:
            _draw(topics_png, plots.topics_size(forecast), forecast.plot_topics)
        _write_summary(forecast.summary, summary)


def write_backtest(backtest: Backtest, folder: Path) -> None:
    """Write `BACKTEST_FILES`."""
    check_folder(folder, BACKTEST_FILES)
    with replacing(folder, BACKTEST_FILES) as scratch:
        *tables, accuracy, calibration, summary = (scratch / name for name in BACKTEST_FILES)
        for path in tables:
            getattr(backtest, path.stem).to_csv(path, index=False)
        _draw(accuracy, backtest_plots.ACCURACY_SIZE, backtest.plot)
        _draw(calibration, backtest_plots.CALIBRATION_SIZE, backtest.plot_calibration)
        _write_summary(backtest.summary, summary)


def _draw(path: Path, size: tuple[float, float], plot: Callable[[Figure], object]) -> None:
    # Not through pyplot, whose global state two threads cannot share.
    figure = Figure(size, layout="constrained")
    plot(figure)
    figure.savefig(path, dpi=150, bbox_inches="tight", pad_inches=0.2)


def _write_summary(summary: wording.Summary, path: Path) -> None:
    path.write_text(json.dumps(summary, indent=2, allow_nan=False) + "\n", "utf-8")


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

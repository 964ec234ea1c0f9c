"""Write the folder of a forecast, a backtest or a review."""

from pathlib import Path

import geopandas as gpd
import pandas as pd

from crimetopics.forecast.backtesting.result import Backtest
from crimetopics.forecast.fitted import Fitted
from crimetopics.forecast.issued import GEOPACKAGE
from crimetopics.forecast.result import Forecast
from crimetopics.forecast.reviewing.result import Review
from crimetopics.forecast.stored import write_model
from crimetopics.incidents.layers import LayerLike
from crimetopics.report import backtest_plots, pages, plots
from crimetopics.report.draws import write_draws
from crimetopics.report.files import Folder
from crimetopics.report.gis.geopackage import write_geopackage
from crimetopics.report.spreadsheets import write_csv
from crimetopics.report.style import draw
from crimetopics.report.workbook import write_workbook
from crimetopics.storage.archive import MODEL_FILE

_REPORT = "report.html"
_TABLES = ("scores", "pooled", "comparison", "intervals", "calibration")
FORECAST = Folder(
    "forecast",
    [_REPORT, GEOPACKAGE, "hotspots.xlsx", "map.png"],
    ["briefing.html", "topics.png", "draws.nc", MODEL_FILE],
)
BACKTEST = Folder(
    "backtest",
    [_REPORT, *(f"{name}.csv" for name in _TABLES), "accuracy.png", "calibration.png"],
    ["layouts.csv"],
)
REVIEW = Folder("review", [_REPORT, "hotspots.csv", "scores.csv"])


def write_forecast(
    forecast: Forecast, fitted: Fitted, folder: Path, tiles: str | None, backdrop: LayerLike | None
) -> None:
    """Write the files that apply. The model holds the incidents' places, so it is not shared."""
    summary = forecast.summary
    read = [file["name"] for file in fitted.history.provenance.files]
    layers = summary["study_area"].get("boundary"), summary["settings"].get("areas"), backdrop
    with FORECAST.writing(folder, summary, read, *layers) as scratch:
        report = pages.forecast_page(forecast, tiles=tiles, backdrop=backdrop)
        (scratch / _REPORT).write_text(report, "utf-8")
        if forecast.districts is not None:
            briefing = pages.districts_page(forecast, backdrop=backdrop)
            (scratch / "briefing.html").write_text(briefing, "utf-8")
        write_geopackage(forecast, scratch / GEOPACKAGE)
        write_workbook(forecast, scratch / "hotspots.xlsx")
        size = plots.map_size(forecast)
        draw(scratch / "map.png", size, lambda figure: forecast.plot(figure.add_subplot()))
        if forecast.summary["topics"]:
            draw(scratch / "topics.png", plots.topics_size(forecast), forecast.plot_topics)
        if draws := forecast.draws():
            write_draws(draws, scratch / "draws.nc")
        if not forecast.summary["shareable"]:
            write_model(scratch / MODEL_FILE, fitted)


def write_backtest(backtest: Backtest, folder: Path) -> None:
    """Write the report, the tables and both pictures."""
    with BACKTEST.writing(folder, backtest.summary) as scratch:
        (scratch / _REPORT).write_text(pages.backtest_page(backtest), "utf-8")
        for name in *_TABLES, "layouts":
            if len(table := getattr(backtest, name)):
                write_csv(table, scratch / f"{name}.csv")
        draw(scratch / "accuracy.png", backtest_plots.ACCURACY_SIZE, backtest.plot)
        draw(
            scratch / "calibration.png", backtest_plots.CALIBRATION_SIZE, backtest.plot_calibration
        )


def write_review(review: Review, folder: Path) -> None:
    """Write the report and both tables."""
    with REVIEW.writing(folder, review.summary) as scratch:
        (scratch / _REPORT).write_text(pages.review_page(review), "utf-8")
        write_csv(_without_shapes(review.hotspots), scratch / "hotspots.csv")
        write_csv(review.scores, scratch / "scores.csv")


def _without_shapes(table: gpd.GeoDataFrame) -> pd.DataFrame:
    return pd.DataFrame(table.drop(columns="geometry"))

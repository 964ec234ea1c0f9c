"""Write the folder of a backtest or a review."""

from pathlib import Path

import geopandas as gpd
import pandas as pd

from crimetopics.evaluation.backtest import Backtest
from crimetopics.evaluation.review import Review
from crimetopics.io.csv import write_csv
from crimetopics.report.crime_folders import BACKTEST, BACKTEST_TABLES, REPORT, REVIEW
from crimetopics.report.html.backtest import backtest_page
from crimetopics.report.html.review import review_page
from crimetopics.report.plots import backtest as backtest_plots
from crimetopics.report.plots.style import draw


def write_backtest(backtest: Backtest, folder: Path) -> None:
    """Write the report, the tables and both pictures."""
    with BACKTEST.writing(folder, backtest.summary) as scratch:
        (scratch / REPORT).write_text(backtest_page(backtest), "utf-8")
        for name in *BACKTEST_TABLES, "layouts", "against", "schedule_scores":
            if len(table := getattr(backtest, name)):
                write_csv(table, scratch / f"{name}.csv")
        draw(scratch / "accuracy.png", backtest_plots.ACCURACY_SIZE, backtest.plot)
        draw(
            scratch / "calibration.png", backtest_plots.CALIBRATION_SIZE, backtest.plot_calibration
        )


def write_review(review: Review, folder: Path) -> None:
    """Write the report and both tables."""
    with REVIEW.writing(folder, review.summary) as scratch:
        (scratch / REPORT).write_text(review_page(review), "utf-8")
        write_csv(_without_shapes(review.hotspots), scratch / "hotspots.csv")
        write_csv(review.scores, scratch / "scores.csv")
        if len(review.schedule_scores):
            write_csv(review.schedule_scores, scratch / "schedule_scores.csv")


def _without_shapes(table: gpd.GeoDataFrame) -> pd.DataFrame:
    return pd.DataFrame(table.drop(columns="geometry"))

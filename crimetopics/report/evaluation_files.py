"""Write the folder of a backtest or a review."""

from functools import partial
from pathlib import Path

from crimetopics.evaluation.backtest import Backtest
from crimetopics.evaluation.review import Review
from crimetopics.io.csv import write_csv
from crimetopics.report.crime_folders import BACKTEST, BACKTEST_TABLES, REVIEW
from crimetopics.report.folders import REPORT
from crimetopics.report.forking import write_both
from crimetopics.report.gis.layers import values_of
from crimetopics.report.html.backtest import backtest_page
from crimetopics.report.html.review import review_page
from crimetopics.report.plots.backtest import ACCURACY_SIZE, CALIBRATION_SIZE
from crimetopics.report.plots.style import draw


def write_backtest(backtest: Backtest, folder: Path) -> None:
    """Write the report, the tables and both pictures."""
    with BACKTEST.writing(folder, backtest.summary) as scratch:
        write_both(
            lambda: (scratch / REPORT).write_text(backtest_page(backtest), "utf-8"),
            partial(_write_tables_and_pictures, backtest, scratch),
        )


def _write_tables_and_pictures(backtest: Backtest, folder: Path) -> None:
    for name in *BACKTEST_TABLES, "layouts", "against", "schedule_scores":
        if len(table := getattr(backtest, name)):
            write_csv(table, folder / f"{name}.csv")
    draw(folder / "accuracy.png", ACCURACY_SIZE, backtest.plot)
    draw(folder / "calibration.png", CALIBRATION_SIZE, backtest.plot_calibration)


def write_review(review: Review, folder: Path) -> None:
    """Write the report and both tables."""
    with REVIEW.writing(folder, review.summary) as scratch:
        (scratch / REPORT).write_text(review_page(review), "utf-8")
        write_csv(values_of(review.hotspots), scratch / "hotspots.csv")
        write_csv(review.scores, scratch / "scores.csv")
        if len(review.schedule_scores):
            write_csv(review.schedule_scores, scratch / "schedule_scores.csv")

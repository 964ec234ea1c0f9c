"""The files of a forecast, a backtest and a review. A run checks its folder before its work."""

from crimetopics.forecast.folder import GEOPACKAGE
from crimetopics.io.archive import MODEL_FILE
from crimetopics.report.folders import REPORT, ResultFolder

BACKTEST_TABLES = ("scores", "pooled", "comparison", "intervals", "calibration")
FORECAST = ResultFolder(
    "forecast",
    [REPORT, GEOPACKAGE, "hotspots.xlsx", "map.png"],
    ["briefing.html", "topics.png", "draws.nc", "schedule.csv", MODEL_FILE],
)
BACKTEST = ResultFolder(
    "backtest",
    [REPORT, *(f"{name}.csv" for name in BACKTEST_TABLES), "accuracy.png", "calibration.png"],
    ["layouts.csv", "against.csv", "schedule_scores.csv"],
)
REVIEW = ResultFolder("review", [REPORT, "hotspots.csv", "scores.csv"], ["schedule_scores.csv"])

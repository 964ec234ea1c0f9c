"""The report of a backtest, and its card."""

from functools import partial

import pandas as pd

from crimetopics.evaluation.backtest import Backtest, as_issued
from crimetopics.evaluation.layouts import OWN_MAP
from crimetopics.report.html.charts import WIDE, chart
from crimetopics.report.html.document import Record, fragment, page
from crimetopics.report.plots import backtest as plots
from crimetopics.report.plots.backtest import MEASURES, score_ranges
from crimetopics.summaries.shared import records


def backtest_page(backtest: Backtest) -> str:
    """The verdict, every model against area and by period, and the calibration."""
    summary, ranges = backtest.summary, score_ranges(backtest.scores)
    model, coverage = summary["settings"]["model"], summary["settings"]["coverage"]
    periods = backtest.scores[backtest.scores["coverage"] == coverage]
    periods = periods[periods["model"] != OWN_MAP]
    intervals = backtest.intervals[backtest.intervals["model"] == model]
    drawings = {
        **{name: partial(plots.plot_measure, backtest, ranges, name) for name in MEASURES},
        **{name: partial(plots.plot_totals, backtest, name) for name in ("total", "hotspots")},
        "gains": partial(plots.plot_gains, backtest),
        "counts": partial(plots.plot_counts, backtest),
        "chances": partial(plots.plot_chances, backtest),
    }
    charts = {name: chart(draw) for name, draw in drawings.items()}
    return page(
        "backtest.html",
        summary=summary,
        headline=next(row for row in summary["comparison"] if row["coverage"] == coverage),
        issued=as_issued(summary),
        models=_at_headline(backtest, ranges),
        noun="harm" if summary["settings"]["weights"] else "incidents",
        names=periods["model"].unique(),
        periods=records(periods),
        held=intervals.groupby("quantity")["held"].sum().to_dict(),
        charts=charts | {"periods": chart(partial(plots.plot_periods, periods), WIDE)},
    )


def backtest_card(backtest: Backtest) -> str:
    """The verdict and every model's scores, for a notebook."""
    models = _at_headline(backtest, score_ranges(backtest.scores))
    return fragment("backtest_card.html", summary=backtest.summary, models=models)


def _at_headline(backtest: Backtest, ranges: pd.DataFrame) -> list[Record]:
    """Each model at the verdict's coverage, the best first, and last the user's map at its own."""
    table = ranges.merge(backtest.pooled[["model", "coverage", "log_score"]], how="left")
    own = table["model"] == OWN_MAP
    others = table[~own & (table["coverage"] == backtest.summary["settings"]["coverage"])]
    others = others.sort_values("hit_rate", ascending=False, kind="stable")
    return records(others) + records(table[own])

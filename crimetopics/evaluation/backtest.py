"""A finished backtest: its scores, and its verdict in words."""

# mypy: extra-checks=False

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, cast

import pandas as pd

from crimetopics.cells.base import AREA, Cells
from crimetopics.errors import InputError, Notice, warn, warning_lists
from crimetopics.evaluation.calibration import pool_calibration
from crimetopics.evaluation.comparison import FoldResult, compare, compare_best, pool, score_periods
from crimetopics.evaluation.layouts import OWN_MAP, layout_rates
from crimetopics.evaluation.schedules import compare_plans, schedule_verdict
from crimetopics.io.sources import PathLike
from crimetopics.summaries.evaluation import (
    BacktestInputs,
    BacktestSummary,
    ComparisonRow,
    LayoutRow,
)
from crimetopics.summaries.shared import records
from crimetopics.warning_codes import Code

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

COVERAGES = (0.001, 0.0025, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2)
_VERBS = {"won": "won against", "tied": "tied with", "lost": "lost to"}


@dataclass(eq=False, repr=False, kw_only=True)
class Backtest:
    """What `Forecaster.backtest` returns.

    Attributes:
        scores: A row for each model, period and coverage.
        pooled: The same over all periods.
        comparison: The model against the best baseline on each measure, with paired intervals.
        against: The same against each forecast on polygons, at equal length of street.
        layouts: The hotspots as issued, and your own map, beside scattered cells at equal area.
        schedule_scores: What each period's schedule caught, beside plainer plans, if it had one.
        intervals: Each period's total and its hotspots' total, with their 90% intervals.
        calibration: Cells in bins of expected count, and what was observed in them.
        expected: Every forecast, with a row for each cell and a column for each (model, period).
        observed: The incidents, with a row for each cell and a column for each period.
        summary: The settings, data and headline figures, ready for JSON.
        mesh: The cells that all models share.
    """

    scores: pd.DataFrame
    pooled: pd.DataFrame
    comparison: pd.DataFrame
    against: pd.DataFrame
    layouts: pd.DataFrame
    schedule_scores: pd.DataFrame
    intervals: pd.DataFrame
    calibration: pd.DataFrame
    expected: pd.DataFrame
    observed: pd.DataFrame
    summary: BacktestSummary
    mesh: Cells

    def __repr__(self) -> str:
        return f"<Backtest of {self.observed.shape[1]} periods. {self.verdict}>"

    def _repr_html_(self) -> str:
        from crimetopics.report.html.backtest import backtest_card

        return backtest_card(self)

    @property
    def verdict(self) -> str:
        """Whether the model won, tied or lost, in words."""
        return self.summary["verdict"]

    def plot(self, figure: "Figure | None" = None) -> "list[Axes]":
        """Draw every model's hit rate against area, and the gain over the best baseline."""
        from crimetopics.report.plots.backtest import plot_accuracy

        return plot_accuracy(self, figure)

    def plot_calibration(self, figure: "Figure | None" = None) -> "list[Axes]":
        """Draw observed against expected counts: in cells, in all and in the hotspots."""
        from crimetopics.report.plots.backtest import plot_calibration

        return plot_calibration(self, figure)

    def save(self, folder: PathLike) -> None:
        """Write the report, the tables, both pictures and summary.json: all of them, or none."""
        from crimetopics.report.evaluation_files import write_backtest

        write_backtest(self, Path(folder).expanduser())


def build_backtest(
    folds: Sequence[FoldResult],
    cells: Cells,
    own_coverage: float | None,
    against: Sequence[pd.DataFrame],
    about: BacktestInputs,
    notices: list[Notice],
) -> Backtest:
    """Score and compare the test periods' forecasts.

    `own_coverage` is that of the user's map, and `against` has each comparison with polygons.
    """
    settings, scored = about["settings"], _with_incidents(folds, notices)
    model, coverage, weighted = settings["model"], settings["coverage"], bool(settings["weights"])
    coverages = sorted({*COVERAGES, coverage, own_coverage or coverage})
    scores = score_periods(scored, cells, coverages, own_coverage)
    pooled = pool(scores)
    comparison = compare(model, scored, cells, pooled)
    polygons = pd.concat(against or [comparison[:0]], ignore_index=True)
    layouts = pd.concat([fold.layouts for fold in folds])
    schedules = pd.concat([fold.schedule_scores for fold in folds], ignore_index=True)
    intervals = pd.concat([fold.intervals for fold in folds], ignore_index=True)
    by_quantity = intervals.groupby(["quantity", "model"], sort=False, as_index=False)

    against_own = None
    if own_coverage:
        rivals = pooled[
            pooled["model"].isin([model, OWN_MAP]) & (pooled["coverage"] == own_coverage)
        ]
        against_own = cast(ComparisonRow, compare_best(model, scored, cells, rivals, "hit_rate"))
    summary: BacktestSummary = {
        "kind": "backtest",
        **about,
        "test_periods": [fold.period for fold in folds],
        "empty_periods": [fold.period for fold in folds if not fold.observed.any()],
        "test_incidents": sum(fold.incidents for fold in folds),
        "outside_cells": round(sum(fold.outside for fold in folds)),
        "comparison": records(comparison),
        "own_map": against_own,
        "against": records(polygons),
        "layouts": records(layout_rates(layouts, ["model", "layout"])),
        "schedule": compare_plans(schedules),
        "intervals": records(by_quantity[["held", "interval_score"]].mean()),
        **warning_lists(notices),
        "verdict": "",
    }
    summary["verdict"] = " ".join(_sentences(summary, cells.measure.noun))

    expected = {
        (name, fold.period): fold.expected[name] for name in scored[0].expected for fold in folds
    }
    # The streets of a junction share its incidents.
    whole = not weighted and cells.measure is AREA
    observed = pd.DataFrame(
        {fold.period: fold.observed for fold in folds}, dtype=int if whole else float
    )
    return Backtest(
        scores=scores if weighted else scores.drop(columns="harm").astype({"outside": int}),
        pooled=pooled,
        comparison=comparison,
        against=polygons,
        layouts=layout_rates(layouts, ["model", "layout", "period"]),
        schedule_scores=schedules.drop(columns="variance", errors="ignore"),
        intervals=intervals,
        calibration=pool_calibration([fold.calibration for fold in folds]),
        expected=pd.DataFrame(expected).rename_axis(index="cell_id", columns=["model", "period"]),
        observed=observed.rename_axis(index="cell_id", columns="period"),
        summary=summary,
        mesh=cells,
    )


def _with_incidents(folds: Sequence[FoldResult], notices: list[Notice]) -> list[FoldResult]:
    """The periods that can be scored."""
    scored = [fold for fold in folds if fold.observed.any()]
    if not scored:
        raise InputError(
            "no incident of the test periods lies in any cell. Raise --test-periods, or give "
            "a --boundary that holds them."
        )
    if empty := [fold.period for fold in folds if not fold.observed.any()]:
        message = (
            f"{len(empty)} of the {len(folds)} test periods had no incident in any cell, "
            f"so they have no scores: {', '.join(empty[:8])}{', ...' * (len(empty) > 8)}."
        )
        warn(Notice(Code.EMPTY_PERIODS, message), notices)
    return scored


def as_issued(summary: BacktestSummary) -> LayoutRow:
    """What the model's hotspots caught, as a forecast would have issued them."""
    return next(row for row in summary["layouts"] if row["model"] == summary["settings"]["model"])


def _sentences(summary: BacktestSummary, size: str) -> Iterator[str]:
    """Whether the model won, tied or lost, and what the layout of its hotspots cost."""
    settings, (*rates, log) = summary["settings"], summary["comparison"]
    what = "harm" if settings["weights"] else "incidents"
    hits = next(row for row in rates if row["coverage"] == settings["coverage"])
    yield _comparison_in_words(hits, f"the best baseline, {hits['baseline']}", what, size)
    won, tied, lost = (sum(row["result"] == result for row in rates) for result in _VERBS)
    yield f"Of all {len(rates)} coverages it won {won}, tied {tied} and lost {lost}."
    yield (
        f"On the log score it {_VERBS[log['result']]} {log['baseline']} "
        f"({log['difference']:+.3f} nats an incident)."
    )
    if summary["own_map"]:
        yield _comparison_in_words(summary["own_map"], "the force's own map", what, size)
    for other in summary["against"]:
        if other["coverage"] == settings["coverage"]:
            rival = f"the forecast on polygons ({other['baseline']})"
            yield _comparison_in_words(other, rival, what, size)
    row = as_issued(summary)
    issued = (
        f"As {row['layout']}, on {row['coverage']:.2%} of the {size}, "
        f"it caught {row['hit_rate']:.1%}"
    )
    if not (settings["top"] or settings["areas"]):
        yield (
            f"{issued}. Those are the hotspots that a forecast issues, whereas the comparison "
            f"takes part of the last cell, to give every map the same {size}."
        )
    else:
        yield (
            f"{issued}, against {row['free_hit_rate']:.1%} for its densest cells anywhere on as "
            f"much {size}."
        )
    if settings["top"] and settings["areas"] and not settings["by_need"]:
        compact = 100 * (row["scattered_hit_rate"] - row["hit_rate"])
        spread = 100 * (row["free_hit_rate"] - row["scattered_hit_rate"])
        yield f"Compactness cost {compact:.1f} points, and the even spread {spread:.1f}."
    if plans := summary.get("schedule"):
        yield schedule_verdict(plans, weighted=bool(settings["weights"]))


def _comparison_in_words(row: ComparisonRow, rival: str, what: str, size: str) -> str:
    assert row["coverage"] is not None
    return (
        f"At {100 * row['coverage']:.3g}% of the {size}, {row['model']} {_VERBS[row['result']]} "
        f"{rival}: it caught {row['score']:.1%} of the {what} against "
        f"{row['baseline_score']:.1%} (difference {100 * row['difference']:+.1f} points, 95% "
        f"interval {100 * row['lower_95']:+.1f} to {100 * row['upper_95']:+.1f})."
    )

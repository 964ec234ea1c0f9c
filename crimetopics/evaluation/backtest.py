"""A finished backtest: its scores, and its verdict in words."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from crimetopics.cells.mesh import Mesh
from crimetopics.errors import InputError, warn
from crimetopics.evaluation.calibration import pool_calibration
from crimetopics.evaluation.comparison import (
    OWN_MAP,
    FoldResult,
    compare,
    duel,
    layout_rates,
    pool,
    score_periods,
)
from crimetopics.forecast.summaries import records
from crimetopics.io.sources import PathLike

_VERBS = {"won": "won against", "tied": "tied with", "lost": "lost to"}

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_COVERAGES = (0.001, 0.0025, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2)


def verdict(summary: dict[str, Any]) -> str:
    """Whether the model won, tied or lost, and what the layout of its hotspots cost."""
    return " ".join(_sentences(summary))


def as_issued(summary: dict[str, Any]) -> dict[str, Any]:
    """What the model's hotspots caught, as a forecast would have issued them."""
    layouts: list[dict[str, Any]] = summary["layouts"]
    return next(row for row in layouts if row["model"] == summary["settings"]["model"])


def _sentences(summary: dict[str, Any]) -> Iterator[str]:
    settings, (*rates, log) = summary["settings"], summary["comparison"]
    what = "harm" if settings["weights"] else "incidents"
    hits = next(row for row in rates if row["coverage"] == settings["coverage"])
    yield _duel(hits, f"the best baseline, {hits['baseline']}", what)
    won, tied, lost = (sum(row["result"] == result for row in rates) for result in _VERBS)
    yield f"Of all {len(rates)} coverages it won {won}, tied {tied} and lost {lost}."
    yield (
        f"On the log score it {_VERBS[log['result']]} {log['baseline']} "
        f"({log['difference']:+.3f} nats an incident)."
    )
    if summary[OWN_MAP]:
        yield _duel(summary[OWN_MAP], "the force's own map", what)
    row = as_issued(summary)
    issued = (
        f"As {row['layout']}, on {row['coverage']:.2%} of the area, it caught {row['hit_rate']:.1%}"
    )
    if not (settings["top"] or settings["areas"]):
        yield (
            f"{issued}. Those are the hotspots that a forecast issues, whereas the comparison "
            "takes part of the last cell, to give every map the same area."
        )
    else:
        yield (
            f"{issued}, against {row['free_hit_rate']:.1%} for its densest cells anywhere on as "
            "much ground."
        )
    if settings["top"] and settings["areas"]:
        compact = 100 * (row["scattered_hit_rate"] - row["hit_rate"])
        spread = 100 * (row["free_hit_rate"] - row["scattered_hit_rate"])
        yield f"Compactness cost {compact:.1f} points, and the even spread {spread:.1f}."


def _duel(row: dict[str, Any], rival: str, what: str) -> str:
    return (
        f"At {100 * row['coverage']:.3g}% of the area, {row['model']} {_VERBS[row['result']]} "
        f"{rival}: it caught {row['score']:.1%} of the {what} against "
        f"{row['baseline_score']:.1%} (difference {100 * row['difference']:+.1f} points, 95% "
        f"interval {100 * row['lower_95']:+.1f} to {100 * row['upper_95']:+.1f})."
    )


class Backtest:
    """What `Forecaster.backtest` returns.

    Attributes:
        verdict: Whether the model won, tied or lost, in words.
        scores: A row for each model, period and coverage.
        pooled: The same over all periods.
        comparison: The model against the best baseline on each measure, with paired intervals.
        layouts: The hotspots as issued, and your own map, beside scattered cells at equal area.
        intervals: Each period's 90% intervals of the total and the hotspots' total, and what came.
        calibration: Cells in bins of expected count, and what came to them.
        expected: Every forecast, with a row for each cell and a column for each (model, period).
        observed: What came, with a row for each cell and a column for each period.
        summary: The settings, data and headline figures, ready for JSON.
        mesh: The cells that all models share.
    """

    def __init__(
        self,
        outcomes: Sequence[FoldResult],
        mesh: Mesh,
        own_coverage: float | None,
        about: dict[str, Any],
        warnings: list[str],
    ) -> None:
        model, coverage = about["settings"]["model"], about["settings"]["coverage"]
        scored = [outcome for outcome in outcomes if outcome.observed.any()]
        if not scored:
            raise InputError(
                "no incident of the test periods lies in any cell. Raise --test-periods, or give "
                "a --boundary that holds them."
            )
        if empty := [outcome.period for outcome in outcomes if not outcome.observed.any()]:
            warn(
                f"{len(empty)} of the {len(outcomes)} test periods had no incident in any cell, "
                f"so they have no scores: {', '.join(empty[:8])}{', ...' * (len(empty) > 8)}.",
                warnings,
            )

        self.mesh = mesh
        weighted = bool(about["settings"]["weights"])
        coverages = sorted({*_COVERAGES, coverage, own_coverage or coverage})
        scores = score_periods(scored, mesh.size, coverages, own_coverage)
        self.scores = scores if weighted else scores.drop(columns="harm").astype({"outside": int})
        self.pooled = pool(scores)
        layouts = pd.concat([outcome.layouts for outcome in outcomes])
        self.layouts = layout_rates(layouts, ["model", "layout", "period"])
        self.comparison = compare(model, scored, mesh.size, self.pooled)
        self.intervals = pd.concat([outcome.intervals for outcome in outcomes], ignore_index=True)
        self.calibration = pool_calibration([outcome.calibration for outcome in outcomes])
        self.expected = pd.DataFrame(
            {
                (name, one.period): one.expected[name]
                for name in scored[0].expected
                for one in outcomes
            }
        ).rename_axis(index="cell_id", columns=["model", "period"])
        self.observed = pd.DataFrame(
            {outcome.period: outcome.observed for outcome in outcomes},
            dtype=float if weighted else int,
        ).rename_axis(index="cell_id", columns="period")

        intervals = self.intervals.groupby(["quantity", "model"], sort=False, as_index=False)
        own = self.pooled[self.pooled["model"].isin([model, OWN_MAP])]
        own = own[own["coverage"] == own_coverage]
        self.summary: dict[str, Any] = {
            "kind": "backtest",
            **about,
            "test_periods": [outcome.period for outcome in outcomes],
            "empty_periods": empty,
            "test_incidents": sum(outcome.incidents for outcome in outcomes),
            "outside_cells": round(sum(outcome.outside for outcome in outcomes)),
            "comparison": records(self.comparison),
            OWN_MAP: own_coverage and duel(model, scored, mesh.size, own, "hit_rate"),
            "layouts": records(layout_rates(layouts, ["model", "layout"])),
            "intervals": intervals[["held", "interval_score"]].mean().to_dict("records"),
            "warnings": warnings,
        }
        self.verdict = self.summary["verdict"] = verdict(self.summary)

    def __repr__(self) -> str:
        return f"<Backtest of {self.observed.shape[1]} periods. {self.verdict}>"

    def _repr_html_(self) -> str:
        from crimetopics.report.html.backtest import backtest_card

        return backtest_card(self)

    def plot(self, figure: "Figure | None" = None) -> "list[Axes]":
        """Draw every model's hit rate against area, and the gain over the best baseline."""
        from crimetopics.report.plots.backtest import plot_accuracy

        return plot_accuracy(self, figure)

    def plot_calibration(self, figure: "Figure | None" = None) -> "list[Axes]":
        """Draw what came against what was expected: in cells, in all and in the hotspots."""
        from crimetopics.report.plots.backtest import plot_calibration

        return plot_calibration(self, figure)

    def save(self, folder: PathLike) -> None:
        """Write the report, the tables, both pictures and summary.json: all of them, or none."""
        from crimetopics.report.crime_folders import write_backtest

        write_backtest(self, Path(folder).expanduser())

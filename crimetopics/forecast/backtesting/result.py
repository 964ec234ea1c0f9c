"""A finished backtest: its scores and its verdict."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from crimetopics.errors import InputError, warn
from crimetopics.forecast.backtesting.calibration import pool_calibration
from crimetopics.forecast.backtesting.outcome import Outcome
from crimetopics.forecast.backtesting.scoring import compare, pool, score_periods
from crimetopics.incidents.sources import PathLike
from crimetopics.mesh import Mesh

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_COVERAGES = (0.001, 0.0025, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2)
_VERBS = {"won": "won against", "tied": "tied with", "lost": "lost to"}


class Backtest:
    """What `Forecaster.backtest` returns.

    Attributes:
        verdict: Whether the model won, tied or lost, in words.
        scores: A row for each model, period and coverage.
        pooled: The same over all periods.
        comparison: The model against the best baseline on each measure, with paired intervals.
        intervals: Each period's 90% intervals of the total and the hotspots' total, and what came.
        calibration: Cells in bins of expected count, and what came to them.
        expected: Every forecast, with a row for each cell and a column for each (model, period).
        observed: What came, with a row for each cell and a column for each period.
        summary: The settings, data and headline figures, ready for JSON.
        mesh: The cells that all models share.
    """

    def __init__(
        self, outcomes: Sequence[Outcome], mesh: Mesh, about: dict[str, Any], warnings: list[str]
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
        self.scores = score_periods(scored, mesh.areas, sorted({*_COVERAGES, coverage}))
        self.pooled = pool(self.scores)
        self.comparison = compare(model, scored, mesh.areas, self.pooled)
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
            {outcome.period: outcome.observed for outcome in outcomes}, dtype=int
        ).rename_axis(index="cell_id", columns="period")
        self.verdict = _verdict(self.comparison, coverage)

        intervals = self.intervals.groupby(["quantity", "model"], sort=False, as_index=False)
        comparison = self.comparison.astype(object).where(self.comparison.notna(), None)
        self.summary: dict[str, Any] = {
            "kind": "backtest",
            **about,
            "verdict": self.verdict,
            "test_periods": [outcome.period for outcome in outcomes],
            "empty_periods": empty,
            "test_incidents": sum(outcome.incidents for outcome in outcomes),
            "outside_cells": sum(outcome.outside for outcome in outcomes),
            "comparison": comparison.to_dict("records"),
            "intervals": intervals[["held", "interval_score"]].mean().to_dict("records"),
            "warnings": warnings,
        }

    def __repr__(self) -> str:
        return f"<Backtest of {self.observed.shape[1]} periods. {self.verdict}>"

    def plot(self, figure: "Figure | None" = None) -> "list[Axes]":
        """Draw every model's hit rate against area, and the gain over the best baseline."""
        from crimetopics.report.backtest_plots import plot_accuracy

        return plot_accuracy(self, figure)

    def plot_calibration(self, figure: "Figure | None" = None) -> "list[Axes]":
        """Draw what came against what was expected: in cells, in all and in the hotspots."""
        from crimetopics.report.backtest_plots import plot_calibration

        return plot_calibration(self, figure)

    def save(self, folder: PathLike) -> None:
        """Write the tables as CSV, both pictures and summary.json: all of them, or none."""
        from crimetopics.report.folder import write_backtest

        write_backtest(self, Path(folder).expanduser())


def _verdict(comparison: pd.DataFrame, coverage: float) -> str:
    rows = comparison.to_dict("records")
    hits, log = next(row for row in rows if row["coverage"] == coverage), rows[-1]
    tally = comparison["result"].iloc[:-1].value_counts()
    return (
        f"At {100 * coverage:g}% of the area, {hits['model']} {_VERBS[hits['result']]} the best "
        f"baseline, {hits['baseline']}: it caught {hits['score']:.1%} of the incidents against "
        f"{hits['baseline_score']:.1%} (difference {100 * hits['difference']:+.1f} points, 95% "
        f"interval {100 * hits['lower_95']:+.1f} to {100 * hits['upper_95']:+.1f}). "
        f"Of all {len(rows) - 1} coverages it won {tally.get('won', 0)}, tied "
        f"{tally.get('tied', 0)} and lost {tally.get('lost', 0)}. "
        f"On the log score it {_VERBS[log['result']]} {log['baseline']} "
        f"({log['difference']:+.3f} nats an incident)."
    )

"""Every model's scores in each test period, pooled, and against the best baseline."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtrit

from crimetopics.arrays import Floats
from crimetopics.cells.base import CellLayer
from crimetopics.evaluation.layouts import OWN_MAP
from crimetopics.metrics import (
    Ranking,
    caught,
    cushioned,
    kl_precision,
    kl_recall,
    l1_distance,
    log_gains,
    log_score,
    rates,
)

_DIVERGENCES = {"kl_recall": kl_recall, "kl_precision": kl_precision, "l1": l1_distance}
_KEYS = ["model", "coverage"]
_CONFIDENCE = 0.95


@dataclass(frozen=True)
class FoldResult:
    """`expected` has each model's values[D], and `observed` the incidents, weighted by any harm.

    `outside` is what fell in no cell, and `squares` each cell's sum of squared weights. `own` has
    both for the part of each cell that the force's own map takes, as [2, D]. `intervals`,
    `calibration`, `layouts` and `schedule_scores` are this period's rows of those tables.
    """

    period: str
    incidents: int
    expected: dict[str, Floats]
    observed: Floats
    outside: float
    squares: Floats
    own: Floats | None
    intervals: pd.DataFrame
    calibration: pd.DataFrame
    layouts: pd.DataFrame
    converged: bool = True
    schedule_scores: pd.DataFrame = field(default_factory=pd.DataFrame)

    @property
    def total(self) -> float:
        """All that was observed."""
        return float(self.observed.sum() + self.outside)


def ranking_of(values: Floats, cells: CellLayer) -> Ranking:
    """The cells, densest first. A short segment is charged more than its length."""
    return Ranking(values, cells.measure.charged(cells.size), cells.size.sum())


def score_periods(
    folds: Sequence[FoldResult],
    cells: CellLayer,
    coverages: list[float],
    own_coverage: float | None,
) -> pd.DataFrame:
    """A row for each model, period and coverage. Every fold has an incident in some cell.

    `harm` is the weighted total. The force's own map has no ranking, so it has one coverage.
    """
    rows, sizes = [], cells.size
    for fold in folds:
        observed, oracle = fold.observed, ranking_of(fold.observed, cells)
        best = {coverage: caught(observed, oracle.flagged(coverage)) for coverage in coverages}
        for model, expected in fold.expected.items():
            ranking, shares = ranking_of(expected, cells), cushioned(expected, sizes)
            overall = {"log_score": log_score(expected, observed, sizes, outside=fold.outside)}
            overall |= {name: measure(shares, observed) for name, measure in _DIVERGENCES.items()}
            for coverage, most in best.items():
                hits = caught(observed, ranking.flagged(coverage))
                rows.append(_row(model, fold, coverage, hits, most, overall))
        if fold.own is not None and own_coverage is not None:
            hits, most = fold.own[0].sum(), best[own_coverage]
            rows.append(_row(OWN_MAP, fold, own_coverage, hits, most, {}))
    return pd.DataFrame(rows)


def _row(
    model: str,
    fold: FoldResult,
    coverage: float,
    hits: float,
    most: float,
    overall: dict[str, float],
) -> dict[str, Any]:
    key = {"model": model, "period": fold.period, "coverage": coverage, "incidents": fold.incidents}
    counts = {"hits": hits, "most_possible": most, "outside": fold.outside, "harm": fold.total}
    return {**key, **rates(hits, most, fold.total, coverage), **overall, **counts}


def pool(scores: pd.DataFrame) -> pd.DataFrame:
    """A row for each model and coverage. Incidents are pooled, and divergences are averaged."""
    groups = scores.assign(gain=scores["log_score"] * scores["harm"]).groupby(_KEYS, sort=False)
    sums = groups[["incidents", "hits", "most_possible", "harm"]].sum()
    counts = sums.reset_index()[["hits", "most_possible", "harm", "coverage"]].to_numpy()
    table = sums[["incidents"]].join(pd.DataFrame([rates(*row) for row in counts], sums.index))
    table["log_score"] = groups["gain"].mean() / groups["harm"].mean()
    return table.join(groups[[*_DIVERGENCES]].mean()).reset_index()


def compare(
    model: str, folds: Sequence[FoldResult], cells: CellLayer, pooled: pd.DataFrame
) -> pd.DataFrame:
    """The model against whichever baseline did best: on each hit rate, and on the log score."""
    tables = [table for _, table in pooled.groupby("coverage")]
    rows = [compare_best(model, folds, cells, table, "hit_rate") for table in tables]
    return pd.DataFrame([*rows, compare_best(model, folds, cells, tables[0], "log_score")])


def compare_best(
    model: str, folds: Sequence[FoldResult], cells: CellLayer, pooled: pd.DataFrame, measure: str
) -> dict[str, Any]:
    """The model against the best of the others in `pooled`, whose rows have one coverage."""
    values = pooled.set_index("model")[measure]
    rival = str(values.drop(model).idxmax())
    coverage = float(pooled["coverage"].iloc[0]) if measure == "hit_rate" else None

    def credit(expected: Floats) -> Floats:
        if coverage is None:
            return log_gains(expected, cells.size)
        return ranking_of(expected, cells).flagged(coverage)

    def advantage(one: FoldResult) -> tuple[float, float]:
        """The sum over incidents of the model's credit less the rival's, and of its square."""
        edge = credit(one.expected[model])
        if rival != OWN_MAP or one.own is None:
            edge -= credit(one.expected[rival])
            return caught(one.observed, edge), caught(one.squares, edge**2)
        inside, squares = one.own
        spread = caught(one.squares - squares, edge**2) + caught(squares, (edge - 1) ** 2)
        return caught(one.observed, edge) - inside.sum(), spread

    gains, squares = np.array([advantage(one) for one in folds]).T
    return {
        "measure": measure,
        "coverage": coverage,
        "model": model,
        "score": float(values[model]),
        "baseline": rival,
        "baseline_score": float(values[rival]),
        **paired(gains, np.array([one.total for one in folds]), squares.sum()),
    }


def paired(gains: Floats, totals: Floats, squares: float) -> dict[str, Any]:
    """An incident's mean advantage, its interval and the result, from each period's sums.

    The interval is Student's over periods, and never narrower than it would be if every incident
    were independent.
    """
    mean, level, periods = gains.sum() / totals.sum(), (1 + _CONFIDENCE) / 2, len(gains)
    reach = ndtri(level) * np.sqrt(squares)
    if periods > 1:
        variance = ((gains - mean * totals) ** 2).sum() * periods / (periods - 1)
        reach = max(reach, stdtrit(periods - 1, level) * np.sqrt(variance))
    # A difference within rounding is no difference.
    reach = max(reach / totals.sum(), 1e-12)
    return {
        "difference": float(mean),
        "lower_95": float(mean - reach),
        "upper_95": float(mean + reach),
        "result": "tied" if abs(mean) <= reach else "won" if mean > 0 else "lost",
    }

"""Every model's scores in each period, pooled, and against the best baseline."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from crimetopics.arrays import Floats
from crimetopics.forecast.backtesting.layouts import OWN_MAP
from crimetopics.forecast.backtesting.outcome import Outcome
from crimetopics.forecast.measures import Ranking, caught, cushioned, log_gains, log_score, rates
from crimetopics.metrics import kl_precision, kl_recall, l1_distance

_DIVERGENCES = {"kl_recall": kl_recall, "kl_precision": kl_precision, "l1": l1_distance}
_CONFIDENCE = 0.95


def score_periods(
    outcomes: Sequence[Outcome], areas: Floats, coverages: list[float], own_coverage: float | None
) -> pd.DataFrame:
    """A row for each model, period and coverage. Every outcome has an incident in some cell.

    `harm` is the weighted total. The force's own map has no ranking, so it has one coverage.
    """
    rows = []
    for outcome in outcomes:
        observed, oracle = outcome.observed, Ranking(outcome.observed, areas)
        best = {coverage: caught(observed, oracle.flagged(coverage)) for coverage in coverages}
        for model, expected in outcome.expected.items():
            ranking, shares = Ranking(expected, areas), cushioned(expected, areas)
            overall = {"log_score": log_score(expected, observed, areas, outside=outcome.outside)}
            overall |= {name: measure(shares, observed) for name, measure in _DIVERGENCES.items()}
            for coverage, most in best.items():
                hits = caught(observed, ranking.flagged(coverage))
                rows.append(_row(model, outcome, coverage, hits, most, overall))
        if outcome.own is not None and own_coverage is not None:
            hits, most = outcome.own[0].sum(), best[own_coverage]
            rows.append(_row(OWN_MAP, outcome, own_coverage, hits, most, {}))
    return pd.DataFrame(rows)


def _row(
    model: str, came: Outcome, coverage: float, hits: float, most: float, overall: dict[str, float]
) -> dict[str, Any]:
    key = {"model": model, "period": came.period, "coverage": coverage, "incidents": came.incidents}
    counts = {"hits": hits, "most_possible": most, "outside": came.outside, "harm": came.total}
    return {**key, **rates(hits, most, came.total, coverage), **overall, **counts}


def pool(scores: pd.DataFrame) -> pd.DataFrame:
    """A row for each model and coverage. Incidents are pooled, and divergences are averaged."""
    rows = []
    for _, group in scores.groupby(["model", "coverage"], sort=False):
        key = group[["model", "coverage"]].iloc[0].to_dict()
        hits, most, total = (group[name].sum() for name in ("hits", "most_possible", "harm"))
        rows.append(
            key
            | {"incidents": group["incidents"].sum()}
            | rates(hits, most, total, key["coverage"])
            | {"log_score": np.average(group["log_score"], weights=group["harm"])}
            | group[list(_DIVERGENCES)].mean().to_dict()
        )
    return pd.DataFrame(rows)


def compare(
    model: str, outcomes: Sequence[Outcome], areas: Floats, pooled: pd.DataFrame
) -> pd.DataFrame:
    """The model against whichever baseline did best: on each hit rate, and on the log score."""
    tables = [table for _, table in pooled.groupby("coverage")]
    rows = [duel(model, outcomes, areas, table, "hit_rate") for table in tables]
    return pd.DataFrame([*rows, duel(model, outcomes, areas, tables[0], "log_score")])


def duel(
    model: str, outcomes: Sequence[Outcome], areas: Floats, pooled: pd.DataFrame, measure: str
) -> dict[str, Any]:
    """The model against the best of the others in `pooled`, whose rows have one coverage."""
    values = pooled.set_index("model")[measure]
    rival = str(values.drop(model).idxmax())
    coverage = float(pooled["coverage"].iloc[0]) if measure == "hit_rate" else None

    def credit(expected: Floats) -> Floats:
        if coverage is None:
            return log_gains(expected, areas)
        return Ranking(expected, areas).flagged(coverage)

    def advantage(one: Outcome) -> tuple[float, float]:
        """The sum over incidents of the model's credit less the rival's, and of its square."""
        edge = credit(one.expected[model])
        if rival != OWN_MAP or one.own is None:
            edge -= credit(one.expected[rival])
            return caught(one.observed, edge), caught(one.squares, edge**2)
        inside, squares = one.own
        spread = caught(one.squares - squares, edge**2) + caught(squares, (edge - 1) ** 2)
        return caught(one.observed, edge) - inside.sum(), spread

    gains, squares = np.array([advantage(one) for one in outcomes]).T
    difference, reach = _paired(gains, np.array([one.total for one in outcomes]), squares.sum())
    return {
        "measure": measure,
        "coverage": coverage,
        "model": model,
        "score": float(values[model]),
        "baseline": rival,
        "baseline_score": float(values[rival]),
        "difference": difference,
        "lower_95": difference - reach,
        "upper_95": difference + reach,
        "result": "tied" if abs(difference) <= reach else "won" if difference > 0 else "lost",
    }


def _paired(gains: Floats, totals: Floats, squares: float) -> tuple[float, float]:
    """An incident's mean advantage, and half the width of its interval, from each period's sums.

    The interval is Student's over periods, and never narrower than it would be if every incident
    were independent.
    """
    mean, level, periods = gains.sum() / totals.sum(), (1 + _CONFIDENCE) / 2, len(gains)
    reach = stats.norm.ppf(level) * np.sqrt(squares)
    if periods > 1:
        variance = ((gains - mean * totals) ** 2).sum() * periods / (periods - 1)
        reach = max(reach, stats.t.ppf(level, periods - 1) * np.sqrt(variance))
    # A difference within rounding is no difference.
    return float(mean), float(max(reach / totals.sum(), 1e-12))

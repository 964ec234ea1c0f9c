"""Every model's scores in each period, pooled, and against the best baseline."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from crimetopics.arrays import Floats
from crimetopics.forecast.backtesting.outcome import Outcome
from crimetopics.forecast.measures import (
    Ranking,
    caught,
    cushioned,
    efficiency,
    log_gains,
    log_score,
)
from crimetopics.metrics import kl_precision, kl_recall, l1_distance

_DIVERGENCES = {"kl_recall": kl_recall, "kl_precision": kl_precision, "l1": l1_distance}
_CONFIDENCE = 0.95


def score_periods(
    outcomes: Sequence[Outcome], areas: Floats, coverages: list[float]
) -> pd.DataFrame:
    """A row for each model, period and coverage. Every outcome has an incident in some cell."""
    rows = []
    for outcome in outcomes:
        observed, incidents = outcome.observed, outcome.incidents
        oracle = Ranking(observed, areas)
        for model, expected in outcome.expected.items():
            ranking, shares = Ranking(expected, areas), cushioned(expected, areas)
            overall = {"log_score": log_score(expected, observed, areas, outside=outcome.outside)}
            overall |= {name: measure(shares, observed) for name, measure in _DIVERGENCES.items()}
            for coverage in coverages:
                hits, best = (caught(observed, by.flagged(coverage)) for by in (ranking, oracle))
                key = {"model": model, "period": outcome.period, "coverage": coverage}
                counts = {"hits": hits, "most_possible": best, "outside": outcome.outside}
                rows.append(key | _rates(incidents, hits, best, coverage) | overall | counts)
    return pd.DataFrame(rows)


def pool(scores: pd.DataFrame) -> pd.DataFrame:
    """A row for each model and coverage. Incidents are pooled, and divergences are averaged."""
    rows = []
    for _, group in scores.groupby(["model", "coverage"], sort=False):
        key = group[["model", "coverage"]].iloc[0].to_dict()
        incidents, hits, best = (
            group[name].sum() for name in ("incidents", "hits", "most_possible")
        )
        rows.append(
            key
            | _rates(incidents, hits, best, key["coverage"])
            | {"log_score": np.average(group["log_score"], weights=group["incidents"])}
            | group[list(_DIVERGENCES)].mean().to_dict()
        )
    return pd.DataFrame(rows)


def _rates(incidents: int, hits: float, best: float, coverage: float) -> dict[str, Any]:
    rate = hits / incidents
    return {
        "incidents": incidents,
        "hit_rate": rate,
        "pai": rate / coverage,
        "pei": efficiency(hits, best),
    }


def compare(
    model: str, outcomes: Sequence[Outcome], areas: Floats, pooled: pd.DataFrame
) -> pd.DataFrame:
    """The model against whichever baseline did best: on each hit rate, and on the log score."""

    def row(measure: str, table: pd.DataFrame, coverage: float | None) -> dict[str, Any]:
        def credit(expected: Floats) -> Floats:
            if coverage is None:
                return log_gains(expected, areas)
            return Ranking(expected, areas).flagged(coverage)

        values = table.set_index("model")[measure]
        rival = str(values.drop(model).idxmax())
        edges = [credit(one.expected[model]) - credit(one.expected[rival]) for one in outcomes]
        difference, reach = _paired(outcomes, edges)
        return {
            "measure": measure,
            "coverage": coverage,
            "model": model,
            "score": values[model],
            "baseline": rival,
            "baseline_score": values[rival],
            "difference": difference,
            "lower_95": difference - reach,
            "upper_95": difference + reach,
            "result": "tied" if abs(difference) <= reach else "won" if difference > 0 else "lost",
        }

    tables = [table for _, table in pooled.groupby("coverage")]
    rows = [row("hit_rate", table, table["coverage"].iloc[0]) for table in tables]
    return pd.DataFrame([*rows, row("log_score", tables[0], None)])


def _paired(outcomes: Sequence[Outcome], edges: Sequence[Floats]) -> tuple[float, float]:
    """An incident's mean advantage, and half the width of its interval.

    `edges` holds each period's advantage in each cell. The interval is Student's over periods, and
    never narrower than it would be if every incident were independent.
    """
    pairs = list(zip(outcomes, edges, strict=True))
    incidents = np.array([outcome.incidents for outcome in outcomes])
    gains = np.array([caught(outcome.observed, edge) for outcome, edge in pairs])
    mean, level, periods = gains.sum() / incidents.sum(), (1 + _CONFIDENCE) / 2, len(gains)
    squares = sum(caught(outcome.observed, edge**2) for outcome, edge in pairs)
    reach = stats.norm.ppf(level) * np.sqrt(squares)
    if periods > 1:
        variance = ((gains - mean * incidents) ** 2).sum() * periods / (periods - 1)
        reach = max(reach, stats.t.ppf(level, periods - 1) * np.sqrt(variance))
    # A difference within rounding is no difference.
    return float(mean), float(max(reach / incidents.sum(), 1e-12))

"""Every model's scores in each test period, pooled, and against the best baseline."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import shapely
from scipy import stats

from crimetopics.arrays import Bools, Floats
from crimetopics.cells.mesh import Mesh
from crimetopics.evaluation.observed import Observed, OwnMap
from crimetopics.hotspots.select import Budget, CellPieces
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

OWN_MAP = "own_map"

_RATES = {"hit_rate": "hits", "scattered_hit_rate": "scattered", "free_hit_rate": "free"}

_DIVERGENCES = {"kl_recall": kl_recall, "kl_precision": kl_precision, "l1": l1_distance}
_CONFIDENCE = 0.95


@dataclass(frozen=True)
class FoldResult:
    """`expected` has each model's values[D], and `observed` what came, with harm weights if any.

    `outside` is what came to no cell, and `squares` each cell's sum of squared weights. `own` has
    both for the part of each cell that the force's own map takes, as [2, D]. `intervals`,
    `calibration` and `layouts` are this period's rows of the tables of those names.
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

    @property
    def total(self) -> float:
        """All that came."""
        return float(self.observed.sum() + self.outside)


@dataclass(frozen=True)
class Layouts:
    """The budget's ground, and that of the force's own map if there is one."""

    mesh: Mesh
    ground: CellPieces
    own: shapely.Geometry | None

    @classmethod
    def of(cls, mesh: Mesh, budget: Budget, own_map: OwnMap | None) -> Self:
        """Lay both on the backtest's cells."""
        assert mesh.crs is not None
        own = own_map and shapely.union_all(own_map.within(mesh.outline, mesh.crs))
        return cls(mesh, CellPieces.of(mesh, budget), own)

    @property
    def own_coverage(self) -> float | None:
        """The share of the study area that the force's map takes."""
        return None if self.own is None else min(self.own.area / self.mesh.size.sum(), 1.0)

    def score(self, maps: dict[str, Floats], served: Bools, came: Observed) -> pd.DataFrame:
        """A row for each of the maps, of which the first is the model's, and for the force's.

        `scattered` is what the densest cells catch on as much ground in each district, and `free`
        what they catch on as much ground anywhere.
        """
        mesh, ground, rows = self.mesh, self.ground, []
        in_cells = came.tally(mesh.locate(came.points), len(mesh))

        def row(values: Floats, area: float, hits: float) -> dict[str, Any]:
            free = _catch(values, mesh.size, in_cells, area)
            return {
                "coverage": area / mesh.size.sum(),
                "hits": hits,
                "scattered": free,
                "free": free,
            }

        areas = ground.pieces.size
        in_pieces = came.tally(ground.pieces.locate(came.points), len(areas))
        for name, values in maps.items():
            flagged, spread = ground.flagged(values, served), ground.spread(values)
            spent = np.bincount(ground.district[flagged], areas[flagged], len(ground.members))
            scattered = sum(
                _catch(spread[own], areas[own], in_pieces[own], area)
                for own, area in zip(ground.members, spent, strict=True)
            )
            found = row(values, spent.sum(), in_pieces[flagged].sum()) | {"scattered": scattered}
            rows.append({"model": name, "layout": ground.budget.layout, **found})
        if self.own is not None:
            hits = came.worth[shapely.intersects_xy(self.own, *came.points.T)].sum()
            found = row(next(iter(maps.values())), self.own.area, hits)
            rows.append({"model": OWN_MAP, "layout": "the force's own map", **found})
        table = pd.DataFrame(rows, columns=["model", "layout", "coverage", *_RATES.values()])
        return table.assign(incidents=int(came.counts.sum()), total=came.worth.sum())


def _catch(values: Floats, areas: Floats, observed: Floats, area: float) -> float:
    coverage = min(area / areas.sum(), 1.0) if area else 0.0
    return coverage and caught(observed, Ranking(values, areas).flagged(coverage))


def layout_rates(counts: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """Pool the rows of `Layouts.score` that share these keys, and turn counts into rates."""
    groups = counts[counts["total"] > 0].groupby(keys, sort=False)
    sums = groups[["incidents", "total", *_RATES.values()]].sum()
    rates = {rate: sums[count] / sums["total"] for rate, count in _RATES.items()}
    table = groups[["coverage"]].mean().join(sums[["incidents", "hits"]]).assign(**rates)
    table.insert(4, "pai", table["hit_rate"] / table["coverage"])
    return table.reset_index()


def score_periods(
    outcomes: Sequence[FoldResult],
    areas: Floats,
    coverages: list[float],
    own_coverage: float | None,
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
    model: str,
    came: FoldResult,
    coverage: float,
    hits: float,
    most: float,
    overall: dict[str, float],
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
    model: str, outcomes: Sequence[FoldResult], areas: Floats, pooled: pd.DataFrame
) -> pd.DataFrame:
    """The model against whichever baseline did best: on each hit rate, and on the log score."""
    tables = [table for _, table in pooled.groupby("coverage")]
    rows = [duel(model, outcomes, areas, table, "hit_rate") for table in tables]
    return pd.DataFrame([*rows, duel(model, outcomes, areas, tables[0], "log_score")])


def duel(
    model: str, outcomes: Sequence[FoldResult], areas: Floats, pooled: pd.DataFrame, measure: str
) -> dict[str, Any]:
    """The model against the best of the others in `pooled`, whose rows have one coverage."""
    values = pooled.set_index("model")[measure]
    rival = str(values.drop(model).idxmax())
    coverage = float(pooled["coverage"].iloc[0]) if measure == "hit_rate" else None

    def credit(expected: Floats) -> Floats:
        if coverage is None:
            return log_gains(expected, areas)
        return Ranking(expected, areas).flagged(coverage)

    def advantage(one: FoldResult) -> tuple[float, float]:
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

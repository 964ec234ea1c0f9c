"""Compare a forecast on streets with one on polygons, at equal length of street.

A polygon costs the street inside it, and ranks by its expected incidents for that cost. No segment
or polygon costs less than the least length. An incident off the network is a miss for both.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from crimetopics.arrays import Floats
from crimetopics.cells.base import AREA, CellLayer
from crimetopics.counts.cell_choice import CellChoice
from crimetopics.errors import InputError
from crimetopics.evaluation.backtest import Backtest
from crimetopics.evaluation.comparison import FoldResult, paired, ranking_of
from crimetopics.evaluation.observed import Observed, PolygonsOnStreets
from crimetopics.incidents.layers import layer_name
from crimetopics.metrics import Ranking, caught

# What two backtests must share, if one count of incidents is to judge both.
_SUBJECT = ("category", "hours", "days", "weights", "where", "period", "horizon", "gap")


@dataclass(frozen=True)
class Rival:
    """A model's forecasts on polygons: the values that rank its `cells` in each test period."""

    name: str
    cells: CellLayer
    expected: Mapping[str, Floats]

    @classmethod
    def from_backtest(
        cls, name: str, backtest: Backtest, settings: Mapping[str, Any], periods: list[str]
    ) -> Self:
        """Refuse one that did not forecast the same incidents as these `settings` do."""
        summary = backtest.summary
        theirs: dict[str, Any] = {**summary["settings"], "test periods": summary["test_periods"]}
        ours = {key: settings[key] for key in _SUBJECT} | {"test periods": periods}
        for key, value in ours.items():
            if theirs[key] != value:
                raise InputError(
                    f'the backtest "{name}" differs from this one in its {key} ({theirs[key]} and '
                    f"{value}), so the same incidents cannot judge both. Run it again."
                )
        expected = backtest.expected[theirs["model"]]
        return cls(name, backtest.mesh, {period: expected[period].to_numpy() for period in periods})


def read_rivals(streets: CellChoice, against: Any) -> dict[str, Backtest | CellChoice]:
    """By name, the finished backtests and the polygons that the streets are to meet."""
    if against is None:
        return {}
    if streets.given is None or streets.given.measure is AREA:
        raise InputError("--against compares streets with polygons. Give --cells a file of lines.")
    if isinstance(against, Backtest):
        against = {against.summary["settings"]["cells"]: against}
    elif not isinstance(against, Mapping):
        against = {Path(layer_name(against)).stem: against}
    rivals: dict[str, Backtest | CellChoice] = {}
    for name, one in against.items():
        if not isinstance(one, Backtest):
            one = CellChoice.from_settings(streets.settings.changed(cells=one))
        cells = one.mesh if isinstance(one, Backtest) else one.given
        if cells is not None and cells.measure is not AREA:
            raise InputError("--against takes polygons. Give mesh, grid, hex or a file of them.")
        rivals[str(name)] = one
    return rivals


def compare_rival(
    rival: Rival,
    model: str,
    streets: CellLayer,
    tests: Sequence[tuple[FoldResult, Observed]],
    coverages: Sequence[float],
) -> pd.DataFrame:
    """A row for each coverage, with the columns of a backtest's comparison."""
    laid, sums = PolygonsOnStreets.from_cells(rival.cells, streets), []
    for fold, observed in tests:
        in_streets, in_polygons = (one.apportion(observed.points) for one in (streets, laid))
        ours = ranking_of(fold.expected[model], streets)
        theirs = Ranking(rival.expected[fold.period], laid.costs, streets.size.sum())
        for coverage in coverages:
            credit = in_streets @ ours.flagged(coverage)
            other = in_polygons @ theirs.flagged(coverage)
            squares = caught(observed.counts, (observed.harm * (credit - other)) ** 2)
            sums.append([caught(observed.weight, credit), caught(observed.weight, other), squares])
    totals = np.array([fold.total for fold, _ in tests])
    by_coverage = np.reshape(sums, (len(tests), len(coverages), 3)).transpose(1, 2, 0)
    return pd.DataFrame(
        {
            "measure": "hit_rate",
            "coverage": coverage,
            "model": model,
            "score": hits.sum() / totals.sum(),
            "baseline": rival.name,
            "baseline_score": others.sum() / totals.sum(),
            **paired(hits - others, totals, squares.sum()),
        }
        for coverage, (hits, others, squares) in zip(coverages, by_coverage, strict=True)
    )

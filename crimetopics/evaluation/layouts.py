"""What hotspots catch as they are issued, beside scattered cells of the same size."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from crimetopics.arrays import Floats
from crimetopics.cells.base import Cells
from crimetopics.evaluation.observed import Observed
from crimetopics.evaluation.own_map import OwnMap, PlacedMap
from crimetopics.hotspots.budget import Budget
from crimetopics.hotspots.select import CellPieces, Support
from crimetopics.metrics import (
    Ranking,
    caught,
)

OWN_MAP = "own_map"
_RATES = {"hit_rate": "hits", "scattered_hit_rate": "scattered", "free_hit_rate": "free"}


@dataclass(frozen=True)
class Layouts:
    """The pieces on which a budget is spent, and the force's `own` map if there is one."""

    pieces: CellPieces
    own: PlacedMap | None

    @classmethod
    def from_budget(cls, cells: Cells, budget: Budget, own_map: OwnMap | None) -> Self:
        """Lay both on the backtest's cells."""
        own = None if own_map is None else own_map.on(cells)
        return cls(CellPieces.from_cells(cells, budget), own)

    @property
    def cells(self) -> Cells:
        """The cells that all models share."""
        return self.pieces.cells

    @property
    def own_coverage(self) -> float | None:
        """The share of the cells' size that the force's map takes."""
        return None if self.own is None else min(self.own.size / self.cells.size.sum(), 1.0)

    def score(self, maps: dict[str, Floats], support: Support, observed: Observed) -> pd.DataFrame:
        """A row for each of the maps, of which the first is the model's, and for the force's.

        `scattered` is what the densest cells catch at the same size in each district, and `free`
        what they catch at the same size anywhere.
        """
        cells, pieces, rows = self.cells, self.pieces, []
        in_cells = observed.tally(cells.apportion(observed.points))

        def row(values: Floats, size: float, hits: float) -> dict[str, Any]:
            free = _catch(cells.measure.discounted(values, cells.size), cells.size, in_cells, size)
            coverage = size / cells.size.sum()
            return {"coverage": coverage, "hits": hits, "scattered": free, "free": free}

        sizes = pieces.parts.size
        in_pieces = observed.tally(pieces.apportion(observed.points))
        for name, values in maps.items():
            flagged = pieces.flagged(values, support)
            spread = cells.measure.discounted(pieces.spread(values), sizes)
            spent = np.bincount(pieces.district[flagged], sizes[flagged], len(pieces.members))
            scattered = sum(
                _catch(spread[own], sizes[own], in_pieces[own], size)
                for own, size in zip(pieces.members, spent, strict=True)
            )
            found = row(values, spent.sum(), in_pieces[flagged].sum()) | {"scattered": scattered}
            rows.append({"model": name, "layout": pieces.budget.layout, **found})
        if self.own is not None:
            hits = caught(observed.weight, self.own.held(observed.points))
            found = row(next(iter(maps.values())), self.own.size, hits)
            rows.append({"model": OWN_MAP, "layout": "the force's own map", **found})
        table = pd.DataFrame(rows, columns=["model", "layout", "coverage", *_RATES.values()])
        return table.assign(incidents=int(observed.counts.sum()), total=observed.weight.sum())


def _catch(values: Floats, sizes: Floats, observed: Floats, size: float) -> float:
    coverage = min(size / sizes.sum(), 1.0) if size else 0.0
    return coverage and caught(observed, Ranking(values, sizes).flagged(coverage))


def layout_rates(counts: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """Pool the rows of `Layouts.score` that share these keys, and turn counts into rates."""
    groups = counts[counts["total"] > 0].groupby(keys, sort=False)
    sums = groups[["incidents", "total", *_RATES.values()]].sum()
    rates = {rate: sums[count] / sums["total"] for rate, count in _RATES.items()}
    table = groups[["coverage"]].mean().join(sums[["incidents", "hits"]]).assign(**rates)
    table.insert(4, "pai", table["hit_rate"] / table["coverage"])
    return table.reset_index()

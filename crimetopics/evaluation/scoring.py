"""What each hotspot caught, and what each map catches at the size that the others took."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from crimetopics.arrays import Floats, Geometries, Ints
from crimetopics.cells.base import CellLayer, shapes_in
from crimetopics.cells.kinds import KINDS
from crimetopics.errors import InputError
from crimetopics.evaluation.observed import Observed, OwnMap
from crimetopics.forecast.result import Forecast
from crimetopics.geometry import project
from crimetopics.metrics import Ranking, caught, log_score, rates

ISSUED, _DENSEST = "as issued", "densest cells"

_KEPT = ("rank", "hotspot_id", "district", "name", "expected", "lower_90", "upper_90", "harm")


@dataclass(frozen=True)
class RankedCells:
    """A forecast's cells, the `values` that rank them, and the `cell` of each observed row."""

    values: Floats
    sizes: Floats
    cell: Ints

    @cached_property
    def ranking(self) -> Ranking:
        """The cells, densest first."""
        return Ranking(self.values, self.sizes)

    def catch(self, observed: Observed, size: float, *, hindsight: bool = False) -> float:
        """What the densest cells of this total size catch, or with `hindsight` the best ones."""
        counts = observed.tally(self.cell, len(self.sizes))
        ranking = Ranking(counts, self.sizes) if hindsight else self.ranking
        return caught(counts, ranking.flagged(min(size / self.sizes.sum(), 1)))

    def log_score(self, observed: Observed) -> float:
        """The nats that an incident gains over a uniform map."""
        counts, outside = observed.tally(self.cell, len(self.sizes)), self.cell < 0
        return log_score(self.values, counts, self.sizes, outside=observed.weight[outside].sum())


@dataclass(frozen=True)
class ScoredMap:
    """One map's hotspots with what was observed in each, and the size and the catch of them all.

    Its constructors take the cells of the `study` area, in whose CRS the incidents are.
    """

    hotspots: gpd.GeoDataFrame
    size: float
    hits: float
    ranked: RankedCells | None

    @classmethod
    def from_forecast(cls, run: Forecast, observed: Observed, study: CellLayer) -> Self:
        """Score the hotspots that were issued."""
        layer, hotspots = run.cells, run.issued_hotspots
        cells, measure, points = cells_of(run), study.measure, observed.points
        assert study.crs is not None
        if cells.measure is not measure:
            raise InputError(
                f"one forecast's coverage is a share of {measure.noun} and another's of "
                f"{cells.measure.noun}, so they cannot be compared. Score them one at a time."
            )
        if layer.crs != study.crs:
            points = project(points, study.crs, layer.crs)
        values = layer["harm" if run.summary["harm"] else "expected"].to_numpy()
        ranked = RankedCells(values, cells.size, cells.locate(points))

        owner = cells.locate_in(hotspots.geometry.to_numpy(), points)
        shapes, row = shapes_in(hotspots, study.crs), np.flatnonzero(owner >= 0)
        table = pd.DataFrame(hotspots[hotspots.columns.intersection([*_KEPT, measure.size_column])])
        scored = _with_observed(table, shapes, owner[row], row, observed, study)
        size = measure.size_of(np.array([shapely.union_all(shapes)]))[0]
        return cls(scored, float(size), float(observed.weight[row].sum()), ranked)

    @classmethod
    def from_own_map(cls, own: OwnMap, observed: Observed, study: CellLayer) -> Self:
        """Score the shapes' parts within the study area."""
        placed = own.on(study)
        columns = {"name": own.names.to_numpy(), study.measure.size_column: placed.sizes}
        shape, row = placed.pairs(observed.points)
        scored = _with_observed(pd.DataFrame(columns), placed.shapes, shape, row, observed, study)
        # Where shapes overlap, their incidents count once.
        return cls(scored, placed.size, float(observed.weight[np.unique(row)].sum()), None)


def cells_of(run: Forecast) -> CellLayer:
    """A forecast's cells, from its layer alone."""
    return KINDS[run.summary["settings"]["cells"]].reopen(run.cells)


def equal_size_scores(
    maps: dict[str, ScoredMap], observed: Observed, study: CellLayer
) -> pd.DataFrame:
    """Each map as issued, and every map at the size of each.

    A forecast flags its densest cells there. Plain polygons have no order, so at a smaller size
    they are credited pro rata, and at a larger one they have no score.
    """
    first = next((one.ranked for one in maps.values() if one.ranked), None)
    total, whole, rows = observed.weight.sum(), study.size.sum(), []

    def row(name: str, basis: str, layout: str, hits: float) -> dict[str, Any]:
        size, own = maps[basis].size, maps[name].ranked
        most = (own or first).catch(observed, size, hindsight=True) if first else np.nan
        return {
            "map": name,
            "layout": layout,
            "area_of": basis,
            **study.measure.total(size),
            "coverage": size / whole,
            "incidents": int(observed.counts.sum()),
            "hits": hits,
            **rates(hits, most, total, size / whole),
            "log_score": own.log_score(observed) if own else np.nan,
        }

    for basis, reference in maps.items():
        if not reference.size:
            continue
        rows.append(row(basis, basis, ISSUED, reference.hits))
        for name, one in maps.items():
            if one.ranked:
                rows.append(row(name, basis, _DENSEST, one.ranked.catch(observed, reference.size)))
            elif name != basis and one.size >= reference.size:
                rows.append(row(name, basis, "pro rata", one.hits * reference.size / one.size))
    return pd.DataFrame(rows)


def _with_observed(
    table: pd.DataFrame,
    shapes: Geometries,
    shape: Ints,
    row: Ints,
    observed: Observed,
    study: CellLayer,
) -> gpd.GeoDataFrame:
    """The table of some shapes, given each pair of a shape and an observed row that lies in it."""
    counts, harm = (
        np.bincount(shape, one[row], len(shapes)) for one in (observed.counts, observed.weight)
    )
    table = table.assign(observed=counts.astype(np.int64), observed_harm=harm)
    return gpd.GeoDataFrame(table, geometry=shapes, crs=study.crs)

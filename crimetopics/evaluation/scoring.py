"""What each hotspot caught, and what each map catches at the size that the others took."""

from dataclasses import dataclass
from typing import Any, Self

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from scipy import sparse

from crimetopics.arrays import Floats, Geometries
from crimetopics.cells.base import CellLayer, Measure, shapes_in
from crimetopics.cells.kinds import KINDS
from crimetopics.evaluation.observed import Observed, PolygonsOnStreets
from crimetopics.evaluation.own_map import OwnMap, PlacedMap
from crimetopics.forecast.result import Forecast
from crimetopics.geometry import project
from crimetopics.metrics import Ranking, caught, log_score, rates

ISSUED, _DENSEST = "as issued", "densest cells"

_KEPT = (
    *("rank", "hotspot_id", "district", "name", "streets", "arm"),
    *("expected", "lower_90", "upper_90", "harm"),
)


@dataclass(frozen=True)
class RankedCells:
    """A forecast's cells, the `values` that rank them, and shares[row, cell] of the observed rows.

    The `sizes` are in the `measure` of the review. Polygons that are sized by their streets are
    `borrowed`, and have no log score.
    """

    values: Floats
    sizes: Floats
    measure: Measure
    shares: sparse.csr_array
    borrowed: bool = False

    def catch(self, observed: Observed, size: float, *, hindsight: bool = False) -> float:
        """What the densest cells of this total size catch, or with `hindsight` the best ones."""
        counts = observed.tally(self.shares)
        values = counts if hindsight else self.measure.discounted(self.values, self.sizes)
        return caught(counts, Ranking(values, self.sizes).flagged(min(size / self.sizes.sum(), 1)))

    def log_score(self, observed: Observed) -> float:
        """The nats that an incident gains over a uniform map."""
        if self.borrowed:
            return np.nan
        counts, outside = observed.tally(self.shares), observed.outside(self.shares)
        return log_score(self.values, counts, self.sizes, outside=outside)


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
        """Score the hotspots that were issued. Among streets, polygons cost the streets in them."""
        layer, hotspots = run.cells, run.issued_hotspots
        cells, measure, points = cells_of(run), study.measure, observed.points
        assert study.crs is not None
        values = layer["harm" if run.summary["harm"] else "expected"].to_numpy()
        shapes = shapes_in(hotspots, study.crs)
        table = pd.DataFrame(hotspots[hotspots.columns.intersection([*_KEPT, measure.size_column])])
        if cells.measure is not measure:
            laid = PolygonsOnStreets.from_cells(cells, study)
            ranked = RankedCells(values, laid.costs, measure, laid.apportion(points), borrowed=True)
            placed = OwnMap(run.name, hotspots.geometry, hotspots["rank"]).on(study)
            return cls._from_placed(placed, table, observed, ranked)

        if layer.crs != study.crs:
            points = project(points, study.crs, layer.crs)
        ranked = RankedCells(values, cells.size, measure, cells.apportion(points))
        shares = cells.apportion_in(hotspots.geometry.to_numpy(), points)
        scored = _with_observed(table, shapes, shares, observed, study)
        size = measure.size_of(np.array([shapely.union_all(shapes)]))[0]
        return cls(scored, float(size), float(observed.tally(shares).sum()), ranked)

    @classmethod
    def from_own_map(cls, own: OwnMap, observed: Observed, study: CellLayer) -> Self:
        """Score the shapes' parts within the study area."""
        return cls._from_placed(own.on(study), pd.DataFrame({"name": own.names}), observed, None)

    @classmethod
    def _from_placed(
        cls, placed: PlacedMap, table: pd.DataFrame, observed: Observed, ranked: RankedCells | None
    ) -> Self:
        study, points = placed.cells, observed.points
        table = table.assign(**{study.measure.size_column: placed.sizes})
        scored = _with_observed(table, placed.shapes, placed.apportion(points), observed, study)
        return cls(scored, placed.size, caught(observed.weight, placed.held(points)), ranked)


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
    shares: sparse.csr_array,
    observed: Observed,
    study: CellLayer,
) -> gpd.GeoDataFrame:
    """The table of some shapes, given each observed row's share in each."""
    counts, harm = (observed.tally(shares, power) for power in (0, 1))
    table = table.assign(observed=counts.round().astype(np.int64), observed_harm=harm)
    return gpd.GeoDataFrame(table, geometry=shapes, crs=study.crs)

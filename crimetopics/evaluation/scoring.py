"""What each hotspot caught, and what each map catches on as much ground as the others took."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from pyproj import CRS

from crimetopics.arrays import Floats, Geometries, Ints
from crimetopics.cells.overlay import holding
from crimetopics.evaluation.observed import Observed, OwnMap
from crimetopics.forecast.issued import Issued
from crimetopics.geometry import project, project_shapes
from crimetopics.metrics import Ranking, caught, log_score, rates

ISSUED, DENSEST = "as issued", "densest cells"

_KEPT = ("rank", "hotspot_id", "district", "name", "area_m2", "expected", "lower_90", "upper_90")
# A point this many metres from a cell lies in a hairline gap between the user's own polygons.
_HAIRLINE = 0.5


@dataclass(frozen=True)
class RankedCells:
    """A forecast's cells, and which of them each arrival fell in."""

    values: Floats
    areas: Floats
    cell: Ints

    @classmethod
    def of(cls, run: Issued, points: Floats, crs: CRS) -> Self:
        """`points` are in `crs`."""
        cells = run.cells
        points = points if crs == cells.crs else project(points, crs, cells.crs)
        gap = _HAIRLINE * (run.summary["settings"]["cells"] == "polygons")
        values = cells["harm" if run.summary["harm"] else "expected"].to_numpy()
        cell = holding(cells.geometry.to_numpy(), points, gap)
        return cls(values, cells["area_m2"].to_numpy(), cell)

    @cached_property
    def ranking(self) -> Ranking:
        """The cells, densest first."""
        return Ranking(self.values, self.areas)


@dataclass(frozen=True)
class ScoredMap:
    """One map's hotspots with what came to each, and the area and the catch of them all."""

    hotspots: gpd.GeoDataFrame
    area: float
    hits: float
    sheet: RankedCells | None

    @classmethod
    def of_forecast(cls, run: Issued, came: Observed, crs: CRS) -> Self:
        """Mark the hotspots that were issued."""
        issued = run.hotspots
        shapes = issued.geometry.to_numpy()
        shapes = shapes if crs == issued.crs else project_shapes(shapes, issued.crs, crs)
        table = pd.DataFrame(issued[issued.columns.intersection([*_KEPT, "harm"])])
        return cls._mark(table, shapes, came, crs, RankedCells.of(run, came.points, crs))

    @classmethod
    def of_polygons(cls, own: OwnMap, came: Observed, outline: shapely.Geometry, crs: CRS) -> Self:
        """Mark the polygons' parts within the study area."""
        shapes = own.within(outline, crs)
        table = pd.DataFrame({"name": own.names.to_numpy(), "area_m2": shapely.area(shapes)})
        return cls._mark(table, shapes, came, crs, None)

    @classmethod
    def _mark(
        cls,
        table: pd.DataFrame,
        shapes: Geometries,
        came: Observed,
        crs: CRS,
        sheet: RankedCells | None,
    ) -> Self:
        shape, row = shapely.STRtree(shapely.points(came.points)).query(shapes, "intersects")
        observed, harm = (
            np.bincount(shape, one[row], len(shapes)) for one in (came.counts, came.worth)
        )
        table = table.assign(observed=observed.astype(np.int64), observed_harm=harm)
        # Where polygons overlap, the ground and its incidents count once.
        area, hits = shapely.union_all(shapes).area, came.worth[np.unique(row)].sum()
        return cls(gpd.GeoDataFrame(table, geometry=shapes, crs=crs), area, float(hits), sheet)


def equal_area_scores(
    marked: dict[str, ScoredMap], came: Observed, study_area: float
) -> pd.DataFrame:
    """Each map as issued, and every map at the area of each.

    A forecast flags its densest cells there. Plain polygons have no order, so on less ground they
    are credited pro rata, and on more they have no score.
    """
    total, rows = came.worth.sum(), []
    sheets = [one.sheet for one in marked.values() if one.sheet]

    def catch(sheet: RankedCells, ranking: Ranking | None, area: float) -> float:
        observed = came.tally(sheet.cell, len(sheet.areas))
        flagged = (ranking or Ranking(observed, sheet.areas)).flagged(
            min(area / sheet.areas.sum(), 1)
        )
        return caught(observed, flagged)

    def row(name: str, basis: str, layout: str, hits: float) -> dict[str, Any]:
        area, own = marked[basis].area, marked[name].sheet
        most = catch(own or sheets[0], None, area) if sheets else np.nan
        found = {"map": name, "layout": layout, "area_of": basis, "area_km2": area / 1e6}
        found |= {"coverage": area / study_area, "incidents": int(came.counts.sum()), "hits": hits}
        return found | rates(hits, most, total, area / study_area) | {"log_score": _log(own, came)}

    for basis, reference in marked.items():
        if not reference.area:
            continue
        rows.append(row(basis, basis, ISSUED, reference.hits))
        for name, one in marked.items():
            if one.sheet:
                rows.append(
                    row(name, basis, DENSEST, catch(one.sheet, one.sheet.ranking, reference.area))
                )
            elif name != basis and one.area >= reference.area:
                rows.append(row(name, basis, "pro rata", one.hits * reference.area / one.area))
    return pd.DataFrame(rows)


def _log(sheet: RankedCells | None, came: Observed) -> float:
    if sheet is None:
        return np.nan
    observed, outside = came.tally(sheet.cell, len(sheet.areas)), came.worth[sheet.cell < 0].sum()
    return log_score(sheet.values, observed, sheet.areas, outside=outside)

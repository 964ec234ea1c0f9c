"""Score hotspots as they would be issued, beside what the same area catches with fewer rules."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import shapely

from crimetopics.arrays import Bools, Floats
from crimetopics.forecast.arrivals import Arrivals
from crimetopics.forecast.measures import Ranking, caught
from crimetopics.forecast.own_map import OwnMap
from crimetopics.forecast.tasking.budget import Budget
from crimetopics.forecast.tasking.ground import Ground
from crimetopics.mesh import Mesh

OWN_MAP = "own_map"

_RATES = {"hit_rate": "hits", "scattered_hit_rate": "scattered", "free_hit_rate": "free"}


@dataclass(frozen=True)
class Layouts:
    """The budget's ground, and that of the force's own map if there is one."""

    mesh: Mesh
    ground: Ground
    own: shapely.Geometry | None

    @classmethod
    def of(cls, mesh: Mesh, budget: Budget, own_map: OwnMap | None) -> Self:
        """Lay both on the backtest's cells."""
        assert mesh.crs is not None
        own = own_map and shapely.union_all(own_map.within(mesh.outline, mesh.crs))
        return cls(mesh, Ground.of(mesh, budget), own)

    @property
    def own_coverage(self) -> float | None:
        """The share of the study area that the force's map takes."""
        return None if self.own is None else min(self.own.area / self.mesh.areas.sum(), 1.0)

    def score(self, maps: dict[str, Floats], served: Bools, came: Arrivals) -> pd.DataFrame:
        """A row for each of the maps, of which the first is the model's, and for the force's.

        `scattered` is what the densest cells catch on as much ground in each district, and `free`
        what they catch on as much ground anywhere.
        """
        mesh, ground, rows = self.mesh, self.ground, []
        in_cells = came.tally(mesh.locate(came.points), len(mesh))

        def row(values: Floats, area: float, hits: float) -> dict[str, Any]:
            free = _catch(values, mesh.areas, in_cells, area)
            return {
                "coverage": area / mesh.areas.sum(),
                "hits": hits,
                "scattered": free,
                "free": free,
            }

        areas = ground.pieces.areas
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

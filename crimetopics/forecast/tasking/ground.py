"""The ground that hotspots are made of: the cells, cut where a district or a river parts them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import shapely
from scipy import sparse

from crimetopics.arrays import Bools, Floats, Floats32, Geometries, Ints
from crimetopics.errors import InputError
from crimetopics.forecast.hotspots import flag, merge
from crimetopics.forecast.tasking.budget import Budget
from crimetopics.forecast.tasking.districts import check_within, laid_out
from crimetopics.forecast.tasking.growth import Terrain, best_areas
from crimetopics.mesh import Mesh
from crimetopics.mesh.cutting import cut_cells
from crimetopics.mesh.own_polygons import closed_union

# A piece with less of its cell than this is an offcut. It may round a patrol area off, but is no
# hotspot by itself: its density was measured mostly across the border.
_OFFCUT = 0.25
_KM2 = 1e6


@dataclass(frozen=True)
class Ground:
    """Each of the `pieces` lies in one `cell`, holds a `share` of it, and has one `district`.

    Without districts, all of the study area is district 0.
    """

    budget: Budget
    pieces: Mesh
    cell: Ints
    share: Floats
    district: Ints
    districts: Geometries

    @classmethod
    def of(cls, mesh: Mesh, budget: Budget) -> Self:
        """Cut the cells as far as the budget needs."""
        assert mesh.crs is not None
        whole = np.array([mesh.outline])
        if budget.is_free:
            cells = np.arange(len(mesh))
            return cls(budget, mesh, cells, np.ones(len(mesh)), np.zeros_like(cells), whole)
        districts = None
        if budget.districts is not None:
            districts = laid_out(budget.districts, mesh.crs)
            check_within(districts, mesh.outline, budget.source)
        pieces, cell, district = cut_cells(mesh, districts)
        if budget.top and pieces.areas.min() > budget.size[1] * _KM2:
            raise InputError(
                f"the smallest cell has {pieces.areas.min() / _KM2:.2g} km², and a patrol area may "
                f"have {budget.size[1]:g}. Raise --patrol-size, or use smaller cells."
            )
        share = pieces.areas / mesh.areas[cell]
        return cls(budget, pieces, cell, share, district, whole if districts is None else districts)

    def spread(self, values: Floats | Floats32) -> Floats:
        """Each piece's part of its cell's value."""
        return np.asarray(values[self.cell] * self.share)

    def choose(self, values: Floats | Floats32, served: Bools) -> list[Ints]:
        """The pieces of each hotspot, given the cells' values and which districts get any."""
        groups = self._spend(values, served, quick=False)
        if self.budget.top:
            return groups
        return merge(
            np.isin(np.arange(len(self.pieces)), np.concatenate(groups)), self.pieces.adjacency
        )

    def flagged(self, values: Floats | Floats32, served: Bools, *, quick: bool = False) -> Ints:
        """The pieces of all the hotspots. A `quick` search may miss the very best."""
        return np.concatenate([self.cell[:0], *self._spend(values, served, quick)])

    def totals(self, groups: list[Ints], cells: int) -> sparse.csr_array:
        """The matrix [cell, hotspot] that sums the cells' values into these hotspots."""
        pieces = np.concatenate([self.cell[:0], *groups])
        owners = np.repeat(np.arange(len(groups)), [len(group) for group in groups])
        entries = self.share[pieces], (self.cell[pieces], owners)
        return sparse.csr_array(entries, shape=(cells, len(groups)))

    def outline_of(self, group: Ints) -> shapely.Geometry:
        """One hotspot's shape."""
        shape = shapely.union_all(self.pieces.polygons[group])
        if self.budget.top and shape.geom_type != "Polygon":
            return closed_union(self.pieces.polygons[group])  # Hairline gaps part its pieces.
        return shape

    @cached_property
    def members(self) -> list[Ints]:
        """The pieces of each district."""
        sizes = np.bincount(self.district, minlength=len(self.districts))
        return np.split(np.argsort(self.district, kind="stable"), np.cumsum(sizes)[:-1])

    def _spend(self, values: Floats | Floats32, served: Bools, quick: bool) -> list[Ints]:
        """Each patrol area, or else each district's flagged pieces."""
        budget, areas, spread, groups = self.budget, self.pieces.areas, self.spread(values), []
        for pieces, eligible, is_served in zip(self.members, self._eligible, served, strict=True):
            if not is_served or not len(pieces):
                continue
            if budget.top:
                size = budget.size[0] * _KM2, budget.size[1] * _KM2
                groups += best_areas(self._terrain, spread, eligible, budget.top, size, quick)
            else:
                coverage = budget.coverage * areas[pieces].sum() / areas[eligible].sum()
                eligible = pieces if coverage >= 1 else eligible
                groups.append(
                    eligible[flag(spread[eligible], areas[eligible], coverage, quick=quick)]
                )
        if not groups and not quick:
            raise InputError(
                f"no patrol area of {budget.size[0]:g} to {budget.size[1]:g} km² fits in the study "
                "area or any district. Change --patrol-size, or use smaller cells."
            )
        return groups

    @cached_property
    def _eligible(self) -> list[Ints]:
        """Each district's pieces less its offcuts, unless it has nothing else."""
        main = [pieces[self.share[pieces] >= _OFFCUT] for pieces in self.members]
        return [some if len(some) else own for some, own in zip(main, self.members, strict=True)]

    @cached_property
    def _terrain(self) -> Terrain:
        starts, neighbours = self.pieces.adjacency.indptr, self.pieces.adjacency.indices
        centres = np.ascontiguousarray(self.pieces.centres)
        return Terrain(
            self.pieces.areas, centres, starts.astype(np.int64), neighbours.astype(np.int64)
        )

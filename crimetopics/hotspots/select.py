"""Choose hotspots: which pieces of cells a budget is spent on."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from crimetopics.arrays import Bools, Floats, Floats32, Geometries, Ints
from crimetopics.cells.base import AREA, Cells
from crimetopics.counts.districts import check_within, project_districts
from crimetopics.errors import InputError
from crimetopics.hotspots.budget import PATROL_SUPPORT, Budget
from crimetopics.hotspots.patrol_areas import CellGraph, PatrolSize, best_areas
from crimetopics.hotspots.patrol_routes import best_routes
from crimetopics.metrics import flag

# A piece with less of its cell than this is an offcut. It may round a patrol area off, but is no
# hotspot by itself: its density was measured mostly across the border.
_OFFCUT = 0.25
# So many pieces are ranked in no time.
_FEW = 100


class Support(NamedTuple):
    """Which districts are `served`, and each piece's `incidents` in the last years.

    Without those, any piece of a served district may be flagged.
    """

    served: Bools
    incidents: Floats | None = None


@dataclass(frozen=True)
class CellPieces:
    """The `cells`, cut into `parts` as far as the budget needs.

    Each piece lies in one `cell`, holds a `share` of it, and has one `district`. Without
    districts, all of the study area is district 0.
    """

    budget: Budget
    cells: Cells
    parts: Cells
    cell: Ints
    share: Floats
    district: Ints
    districts: Geometries

    @classmethod
    def from_cells(cls, cells: Cells, budget: Budget) -> Self:
        """Cut the cells at the districts' borders, and where they are not connected."""
        assert cells.crs is not None
        whole, budget = np.array([cells.outline]), replace(budget, measure=cells.measure)
        if budget.is_free:
            ids = np.arange(len(cells))
            return cls(budget, cells, cells, ids, np.ones(len(cells)), np.zeros_like(ids), whole)
        districts = None
        if budget.districts is not None:
            districts = project_districts(budget.districts, cells.crs)
            check_within(districts, cells.outline, budget.source)
        parts, cell, district = cells.split(districts)
        scale, unit = cells.measure.scale, cells.measure.unit
        if budget.top and parts.size.min() > budget.size[1] * scale:
            raise InputError(
                f"the smallest cell has {parts.size.min() / scale:.2g} {unit}, and a "
                f"{budget.patrol} may have {budget.size[1]:g}. Raise --patrol-size, or use "
                "smaller cells."
            )
        share, districts = parts.size / cells.size[cell], whole if districts is None else districts
        return cls(budget, cells, parts, cell, share, district, districts)

    def choose(self, values: Floats | Floats32, support: Support) -> list[Ints]:
        """The pieces of each hotspot, by district and then rank, given each cell's value."""
        groups, spread = self.spend(values, support, quick=False), self.spread(values)
        if not groups:
            budget, (least, most) = self.budget, self.budget.size
            if self.spend(values, Support(support.served), quick=True):
                raise InputError(
                    f"no {budget.patrol if budget.top else 'place'} has had {budget.least_support}"
                    ", which is the least that one is issued on. Pool more categories, or "
                    + ("give --coverage instead of --top." if budget.top else "leave out --areas.")
                )
            raise InputError(
                f"no {budget.patrol} of {least:g} to {most:g} {budget.measure.unit} fits in the "
                "study area or any district. Change --patrol-size, or use smaller cells."
            )
        if not self.budget.top:
            groups = _connected(np.unique(np.concatenate(groups)), self.parts.adjacency)
        return sorted(groups, key=lambda group: (self.district[group[0]], -spread[group].sum()))

    def flagged(self, values: Floats | Floats32, support: Support, *, quick: bool = False) -> Ints:
        """The pieces of all the hotspots, if there are any. A `quick` search may miss the best."""
        return np.concatenate([self.cell[:0], *self.spend(values, support, quick=quick)])

    def apportion(self, points: Floats) -> sparse.csr_array:
        """[point, piece]: each point's share in each piece. One in no district has none."""
        if self.budget.districts is None:
            return self.parts.apportion(points)
        return self.cells.apportion_in(self.parts.geometry, points)

    def spread(self, values: Floats | Floats32) -> Floats:
        """Each piece's part of its cell's value."""
        return np.asarray(values[self.cell] * self.share)

    def totals(self, groups: list[Ints]) -> sparse.csr_array:
        """The matrix [cell, group] that sums the cells' values into these groups of pieces."""
        pieces = np.concatenate([self.cell[:0], *groups])
        owners = np.repeat(np.arange(len(groups)), [len(group) for group in groups])
        entries = self.share[pieces], (self.cell[pieces], owners)
        return sparse.csr_array(entries, shape=(len(self.cells), len(groups)))

    def shapes(self, groups: list[Ints]) -> Geometries:
        """Each hotspot's shape."""
        contiguous = bool(self.budget.top)
        return np.array([self.parts.join(group, contiguous=contiguous) for group in groups], object)

    def district_of_cells(self) -> Ints:
        """The district that holds most of each cell, or -1."""
        # A cell's largest piece comes last, and the last assignment stays.
        order, district = np.argsort(self.share, kind="stable"), np.full(len(self.cells), -1)
        district[self.cell[order]] = self.district[order]
        return district

    @cached_property
    def members(self) -> list[Ints]:
        """The pieces of each district."""
        counts = np.bincount(self.district, minlength=len(self.districts))
        return np.split(np.argsort(self.district, kind="stable"), np.cumsum(counts)[:-1])

    def spend(self, values: Floats | Floats32, support: Support, *, quick: bool) -> list[Ints]:
        """Each patrol area or route, or else the pieces that each budget flags."""
        budget, spread, groups = self.budget, self.spread(values), list[Ints]()
        if not budget.top:
            return [group for group in self._densest(spread, support, quick) if len(group)]
        search = best_areas if budget.measure is AREA else best_routes
        limits, incidents = PatrolSize.from_units(*budget.size, budget.measure), support.incidents
        enough = np.ones(len(spread)) if incidents is None else incidents / PATROL_SUPPORT
        for _, _, eligible in self._budgets(support.served):
            groups += search(self._graph, spread, enough, eligible, budget.top, limits, quick)
        return groups

    def _budgets(self, served: Bools) -> list[tuple[float, Ints, Ints]]:
        """The size that each budget is a share of, its pieces, and the eligible ones."""
        sizes, pairs = self.parts.size, zip(self.members, self._eligible, served, strict=True)
        own = [(pieces, eligible) for pieces, eligible, kept in pairs if kept and len(pieces)]
        if self.budget.settings.by_need and own:
            pieces, eligible = map(np.concatenate, zip(*own, strict=True))
            return [(sizes.sum(), pieces, eligible)]
        return [(sizes[pieces].sum(), pieces, eligible) for pieces, eligible in own]

    def _densest(self, spread: Floats, support: Support, quick: bool) -> list[Ints]:
        """As many pieces as fit in each budget.

        Any group of them that has had no incident gives way to the next pieces that have.
        """
        sizes, incidents = self.parts.size, support.incidents
        values = self.budget.measure.discounted(spread, sizes)
        supported = np.ones(len(sizes), bool) if incidents is None else incidents > 0
        density, sure, budgets = values / sizes, sizes * supported, []
        for size, pieces, eligible in self._budgets(support.served):
            wanted = self.budget.coverage * size
            some = pieces if wanted >= sizes[eligible].sum() else eligible
            budgets.append((some[_contenders(density[some], sure[some], wanted)], wanted))

        def among(some: Ints, wanted: float) -> Ints:
            if not len(some):
                return some
            own = sizes[some]
            return some[flag(values[some], own, wanted / own.sum(), quick=quick)]

        chosen = [among(some, wanted) for some, wanted in budgets]
        every = np.concatenate([self.cell[:0], *chosen])
        if not supported[every].all():
            group = _group_of(every, self.parts.adjacency)
            supported[every] = np.bincount(group, supported[every])[group] > 0
        return [
            first if supported[first].all() else among(some[supported[some]], wanted)
            for first, (some, wanted) in zip(chosen, budgets, strict=True)
        ]

    @cached_property
    def _eligible(self) -> list[Ints]:
        """Each district's pieces less its offcuts, unless it has nothing else."""
        main = [pieces[self.share[pieces] >= _OFFCUT] for pieces in self.members]
        return [some if len(some) else own for some, own in zip(main, self.members, strict=True)]

    @cached_property
    def _graph(self) -> CellGraph:
        return CellGraph.from_cells(self.parts)


def _contenders(density: Floats, sizes: Floats, wanted: float) -> Ints:
    """Enough of the densest pieces to overfill the size `wanted`. Only they need to be ranked."""
    count = _FEW + len(density) // 16
    while count < len(density):
        some = np.flatnonzero(density >= np.partition(density, -count)[-count])
        if sizes[some].sum() > 1.001 * wanted:
            return some
        count *= 3
    return np.arange(len(density))


def _group_of(pieces: Ints, adjacency: sparse.csr_array) -> Ints:
    """A number for each of some pieces, which those that adjoin have in common."""
    return np.asarray(connected_components(adjacency[pieces][:, pieces], directed=False)[1])


def _connected(pieces: Ints, adjacency: sparse.csr_array) -> list[Ints]:
    """Some pieces, in groups that adjoin."""
    group = _group_of(pieces, adjacency)
    return np.split(pieces[np.argsort(group, kind="stable")], np.cumsum(np.bincount(group))[:-1])

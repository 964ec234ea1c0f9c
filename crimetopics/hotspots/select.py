"""How much area may be flagged and where, and the pieces of cells that hotspots are made of."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from pyproj import CRS
from scipy import sparse

from crimetopics.arrays import Bools, Floats, Floats32, Geometries, Ints
from crimetopics.cells.mesh import Mesh
from crimetopics.cells.polygons import closed_union
from crimetopics.errors import InputError, check_whole
from crimetopics.geometry import all_repaired, project_shapes
from crimetopics.hotspots.patrol_areas import CellGraph, best_areas
from crimetopics.incidents.layers import LayerLike, layer_label, layer_name, names_in, read_polygons
from crimetopics.metrics import check_coverage, flag, merge

_ROLE = "the file of districts"
# Districts that share less than this much of the smaller one were merely drawn roughly.
_SLIVER = 0.05

# In km². The larger is a square of 500 m, which two officers can walk in a quarter of an hour.
_SIZE = (0.05, 0.25)
_MOST_AREAS = 10_000
_RANGE = re.compile(r"\s*(?:(\d*\.?\d+)\s*-)?\s*(\d*\.?\d+)\s*")

SizeLike = str | float | tuple[float, float]

# A piece with less of its cell than this is an offcut. It may round a patrol area off, but is no
# hotspot by itself: its density was measured mostly across the border.
_OFFCUT = 0.25
_KM2 = 1e6


def read_districts(areas: LayerLike, column: str | None) -> gpd.GeoSeries:
    """Each district's ground, by name. Rows with one name are one district."""
    layer = read_polygons(areas, _ROLE)
    names = names_in(layer, column, layer_label(areas, _ROLE))
    shapes = layer.geometry.groupby(names).apply(lambda parts: shapely.union_all(parts.array))
    order = pd.to_numeric(shapes.index, errors="coerce").argsort(kind="stable")
    districts = gpd.GeoSeries(shapes, crs=layer.crs).iloc[order]

    ground = districts.to_numpy()
    first, second = _touching(ground)
    sizes = shapely.area(ground)
    shared = shapely.area(shapely.intersection(ground[first], ground[second]))
    if (real := shared > _SLIVER * np.minimum(sizes[first], sizes[second])).any():
        one, other = districts.index[[first[real][0], second[real][0]]]
        raise InputError(
            f'in {layer_label(areas, _ROLE)}, "{one}" and "{other}" overlap. A hotspot can belong '
            "to only one district: keep one level of areas, or trim the overlap."
        )
    return districts


def laid_out(districts: gpd.GeoSeries, crs: CRS) -> Geometries:
    """The districts in `crs`. Ground that two of them claim goes to the first."""
    ground = project_shapes(districts.to_numpy(), districts.crs, crs)
    for first, second in zip(*_touching(ground), strict=True):
        ground[second] = ground[second].difference(ground[first])
    return all_repaired(ground)


def check_within(districts: Geometries, area: shapely.Geometry, source: str | None) -> None:
    """Refuse districts that all lie outside the area."""
    near = districts[shapely.intersects(districts, area)]
    if not any(district.intersection(area).area for district in near):
        raise InputError(
            f"no district of {source} lies in the study area. Give --areas the districts of the "
            "same place, and check their CRS."
        )


def _touching(shapes: Geometries) -> np.ndarray:
    pairs: np.ndarray = shapely.STRtree(shapes).query(shapes, "intersects")
    return pairs[:, pairs[0] < pairs[1]]


@dataclass(frozen=True)
class Budget:
    """A `coverage` of scattered cells or else, with `top`, so many patrol areas of `size` km².

    With `districts`, each of them gets the whole budget.
    """

    coverage: float
    top: int | None = None
    size: tuple[float, float] = _SIZE
    districts: gpd.GeoSeries | None = None
    source: str | None = None

    @classmethod
    def of(
        cls,
        coverage: float,
        top: int | None = None,
        patrol_size: SizeLike | None = None,
        areas: LayerLike | None = None,
        area_column: str | None = None,
    ) -> Self:
        """Check the settings, and read the districts."""
        check_coverage(coverage)
        if top is not None:
            check_whole("top", top, 1, _MOST_AREAS)
        elif patrol_size is not None:
            raise InputError("--patrol-size sizes the patrol areas of --top. Give that too.")
        if areas is None and area_column is not None:
            raise InputError("--area-column names the districts of --areas. Give that too.")
        return cls(
            float(coverage),
            None if top is None else int(top),
            _SIZE if patrol_size is None else _size(patrol_size),
            None if areas is None else read_districts(areas, area_column),
            None if areas is None else layer_name(areas),
        )

    @property
    def is_free(self) -> bool:
        """Whether any cell may be flagged, wherever it lies."""
        return self.top is None and self.districts is None

    @property
    def layout(self) -> str:
        """In words."""
        what = f"{self.top} patrol area{'s' * (self.top != 1)}"
        what = what if self.top else "whole cells"
        return what + " in each district" * (self.districts is not None)

    def describe(self) -> dict[str, Any]:
        """The settings, for a summary."""
        return {
            "coverage": self.coverage,
            "top": self.top,
            "patrol_size": None if self.top is None else list(self.size),
            "areas": self.source,
            "area_column": None if self.districts is None else self.districts.index.name,
        }


def _size(given: SizeLike) -> tuple[float, float]:
    """A most alone leaves the least at the usual share of it."""
    text = "-".join(map(str, given)) if isinstance(given, tuple | list) else str(given)
    if found := _RANGE.fullmatch(text):
        most = float(found[2])
        least = most * _SIZE[0] / _SIZE[1] if found[1] is None else float(found[1])
        if least < most:
            return least, most
    raise InputError(
        f"patrol-size is {given!r}. Give the least and a larger most in km², as 0.05-0.25."
    )


@dataclass(frozen=True)
class CellPieces:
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
        pieces, cell, district = mesh.split(districts)
        if budget.top and pieces.size.min() > budget.size[1] * _KM2:
            raise InputError(
                f"the smallest cell has {pieces.size.min() / _KM2:.2g} km², and a patrol area may "
                f"have {budget.size[1]:g}. Raise --patrol-size, or use smaller cells."
            )
        share = pieces.size / mesh.size[cell]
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
        budget, areas, spread, groups = self.budget, self.pieces.size, self.spread(values), []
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
    def _terrain(self) -> CellGraph:
        starts, neighbours = self.pieces.adjacency.indptr, self.pieces.adjacency.indices
        centres = np.ascontiguousarray(self.pieces.centres)
        return CellGraph(
            self.pieces.size, centres, starts.astype(np.int64), neighbours.astype(np.int64)
        )

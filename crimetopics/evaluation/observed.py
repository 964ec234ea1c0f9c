"""What a map is judged by and against: the incidents observed, and a force's own map."""

from dataclasses import dataclass
from typing import Self
from warnings import catch_warnings

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from pyproj import CRS
from scipy import sparse

from crimetopics.arrays import Bools, Floats, Geometries
from crimetopics.cells.base import AREA, LENGTH, CellLayer, measure_of
from crimetopics.cells.overlay import intersections, wholly_in
from crimetopics.errors import InputError
from crimetopics.geometry import DEGREES, all_repaired, project, project_shapes
from crimetopics.incidents.categories import weights_of
from crimetopics.incidents.layers import LayerLike, layer_label, names_in, read_layer, read_polygons

_ROLE = "the map"
# A line of a force's own map stands for the segments that lie mostly within so many metres of it.
_ALONG = 20


@dataclass(frozen=True)
class Observed:
    """Each row's place, its count of incidents, and the `harm` that each of them weighs."""

    points: Floats
    counts: Floats
    harm: Floats

    @classmethod
    def from_rows(cls, rows: pd.DataFrame, crs: CRS, weights: dict[str, float] | None) -> Self:
        """From checked rows. Without `weights`, every incident weighs 1."""
        points = project(rows[["longitude", "latitude"]].to_numpy(), DEGREES, crs)
        codes, names = pd.factorize(rows["category"].astype(str))
        known = weights_of(names, weights) if weights and len(rows) else {}
        each = np.array([known.get(name, 1.0) for name in names])[codes]
        return cls(points, rows["count"].to_numpy(float), each)

    @property
    def weight(self) -> Floats:
        """What each row counts for in a score: its incidents' total weight."""
        return self.counts * self.harm

    def only(self, kept: Bools) -> Self:
        """Some of the rows."""
        return type(self)(self.points[kept], self.counts[kept], self.harm[kept])

    def within(self, cells: CellLayer) -> Self:
        """The rows in the cells' study area. Among streets, some of those lie in no cell."""
        return self.only(cells.covers(self.points))

    def tally(self, shares: sparse.csr_array, power: int = 1) -> Floats:
        """The sum of weights to this power in each bin, given shares[row, bin]."""
        return np.asarray((self.counts * self.harm**power) @ shares, float)

    def outside(self, shares: sparse.csr_array) -> float:
        """The weight of the rows that have no share in any bin."""
        return float(self.weight[np.diff(shares.indptr) == 0].sum())

    def dealt(self, shares: sparse.csr_array) -> Floats:
        """Each bin's count in whole incidents. A row that is shared goes to one bin, by lot."""
        bins = np.diff(shares.indptr)
        rows = np.flatnonzero(bins)
        drawn = shares.indices[shares.indptr[rows] + np.random.default_rng(0).integers(bins[rows])]
        return np.bincount(drawn, self.counts[rows], shares.shape[1]).astype(float)


@dataclass(frozen=True)
class PolygonsOnStreets:
    """Some polygons, and the length of street that each `costs`."""

    polygons: CellLayer
    streets: CellLayer
    costs: Floats

    @classmethod
    def from_cells(cls, polygons: CellLayer, streets: CellLayer) -> Self:
        """Measure the streets in each polygon."""
        assert polygons.crs is not None
        assert streets.crs is not None
        shapes: Geometries = polygons.geometry
        if polygons.crs != streets.crs:
            shapes = project_shapes(shapes, polygons.crs, streets.crs)
        return cls(polygons, streets, streets.measure.charged(streets.size_within(shapes)))

    def apportion(self, points: Floats) -> sparse.csr_array:
        """[point, polygon], given points in the streets' CRS. One off the network is in none."""
        assert self.polygons.crs is not None
        assert self.streets.crs is not None
        polygon = self.polygons.locate(project(points, self.streets.crs, self.polygons.crs))
        return wholly_in(np.where(self.streets.locate(points) >= 0, polygon, -1), len(self.costs))


@dataclass(frozen=True)
class PlacedMap:
    """A force's own map on some `cells`: its `shapes`, their `sizes`, and the `size` of them all.

    If it was drawn as lines, `segments[cell, line]` is 1 for each cell that a line stands for.
    """

    cells: CellLayer
    shapes: Geometries
    sizes: Floats
    size: float
    segments: sparse.csr_array | None = None

    def apportion(self, points: Floats) -> sparse.csr_array:
        """[point, shape]: each point's share in each shape. One off the streets has none."""
        if self.segments is not None:
            return sparse.csr_array(self.cells.apportion(points) @ self.segments)
        shape, point = shapely.STRtree(shapely.points(points)).query(self.shapes, "intersects")
        counted = np.ones(len(point))
        if self.cells.measure is LENGTH:
            counted *= self.cells.locate(points)[point] >= 0
        return sparse.csr_array((counted, (point, shape)), shape=(len(points), len(self.shapes)))

    def held(self, points: Floats) -> Floats:
        """How much of each point counts in the map. Where shapes overlap, it counts once."""
        if self.segments is not None:
            return np.asarray(self.cells.apportion(points) @ self.segments.sum(axis=1).clip(max=1))
        return np.asarray(self.apportion(points).sum(axis=1).clip(max=1))


@dataclass(frozen=True)
class OwnMap:
    """Polygons or lines, which may overlap, with a name for each."""

    label: str
    shapes: gpd.GeoSeries
    names: "pd.Series[str]"

    @classmethod
    def read(cls, given: LayerLike) -> Self:
        """Read and check a layer."""
        layer, label = read_layer(given, _ROLE).reset_index(drop=True), layer_label(given, _ROLE)
        if (shapely.get_dimensions(layer.geometry.to_numpy()) != LENGTH.dimension).any():
            with catch_warnings(action="ignore"):  # They have just been given.
                layer = read_polygons(given, _ROLE)
        return cls(label, layer.geometry, names_in(layer, None, label))

    def on(self, cells: CellLayer) -> PlacedMap:
        """Each shape's part of the cells' study area. Some may be empty."""
        assert cells.crs is not None
        shapes = self.shapes.to_numpy()
        if measure_of(shapes) is LENGTH:
            placed = self._along(cells, self.shapes.to_crs(cells.crs).to_numpy())
        else:
            shapes = project_shapes(shapes, self.shapes.crs, cells.crs)
            shapes = all_repaired(shapely.intersection(shapes, cells.outline))
            # Where polygons overlap, the place counts once.
            *sizes, size = cells.size_within(np.append(shapes, shapely.union_all(shapes)))
            placed = PlacedMap(cells, shapes, np.array(sizes), float(size))
        if not placed.size:
            what = "the study area" if cells.measure is AREA else "the streets"
            raise InputError(
                f"{self.label} lies outside {what}. Give a map of the same place, and check its "
                "CRS."
            )
        return placed

    def _along(self, cells: CellLayer, lines: Geometries) -> PlacedMap:
        if cells.measure is not LENGTH:
            raise InputError(
                f"{self.label} holds points or lines, which have no area. Compare it with a "
                "forecast on streets, or buffer it to polygons in your GIS."
            )
        # Flat ends, or a line would take in the short segments beyond it.
        beside = shapely.buffer(shapely.line_merge(lines), _ALONG, cap_style="flat")
        line, cell, shared = intersections(beside, cells.geometry)
        line, cell = np.array([line, cell])[:, 2 * shared > cells.size[cell]]
        segments = sparse.csr_array(
            (np.ones(len(cell)), (cell, line)), shape=(len(cells.size), len(lines))
        )
        size = float(cells.size[np.unique(cell)].sum())
        return PlacedMap(cells, lines, cells.size @ segments, size, segments)

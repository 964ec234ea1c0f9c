"""What a map is judged by and against: the incidents observed, and a force's own map."""

from dataclasses import dataclass
from typing import Self
from warnings import catch_warnings

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from pyproj import CRS

from crimetopics.arrays import Bools, Floats, Geometries, Ints
from crimetopics.cells.base import AREA, LENGTH, CellLayer, measure_of
from crimetopics.cells.overlay import intersections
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
        inside = cells.locate(self.points) >= 0
        if cells.measure is LENGTH:
            inside |= shapely.intersects_xy(cells.outline, *self.points.T)
        return self.only(inside)

    def tally(self, where: Ints, size: int, power: int = 1) -> Floats:
        """The sum of weights to this power in each of `size` bins, given each row's bin or −1."""
        return np.bincount(where + 1, self.counts * self.harm**power, size + 1)[1:].astype(float)


@dataclass(frozen=True)
class PlacedMap:
    """A force's own map on some `cells`: its `shapes`, their `sizes`, and the `size` of them all.

    If it was drawn as lines, `segments` has each pair of a line and a cell that it stands for.
    """

    cells: CellLayer
    shapes: Geometries
    sizes: Floats
    size: float
    segments: Ints | None = None

    def pairs(self, points: Floats) -> Ints:
        """Each pair [2, n] of a shape and a point that counts in it. None off the streets does."""
        if self.segments is not None:
            line, cell = self.segments
            lines = pd.DataFrame({"line": line, "cell": cell})
            met = lines.merge(pd.DataFrame({"cell": self.cells.locate(points)}).reset_index())
            return np.asarray(met[["line", "index"]].to_numpy().T)
        found: Ints = shapely.STRtree(shapely.points(points)).query(self.shapes, "intersects")
        if self.cells.measure is AREA:
            return found
        return found[:, self.cells.locate(points)[found[1]] >= 0]

    def holds(self, points: Floats) -> Bools:
        """Which of the points count in any shape."""
        return np.bincount(self.pairs(points)[1], minlength=len(points)) > 0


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
        line, cell = segments = np.array([line, cell])[:, 2 * shared > cells.size[cell]]
        sizes = np.bincount(line, cells.size[cell], len(lines)).astype(float)
        return PlacedMap(cells, lines, sizes, float(cells.size[np.unique(cell)].sum()), segments)

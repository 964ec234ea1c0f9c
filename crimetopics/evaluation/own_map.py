"""A force's own map of hotspots, laid on a forecast's cells."""

from dataclasses import dataclass
from typing import Self
from warnings import catch_warnings

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from scipy import sparse

from crimetopics.arrays import Floats, Geometries
from crimetopics.cells.base import AREA, LENGTH, CellLayer, measure_of
from crimetopics.cells.overlay import intersections
from crimetopics.errors import InputError
from crimetopics.geometry import all_repaired, project_shapes
from crimetopics.incidents.layers import LayerLike, layer_label, names_in, read_layer, read_polygons

_ROLE = "the map"
# A line of a force's own map stands for the segments that lie mostly within so many metres of it.
_ALONG = 20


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

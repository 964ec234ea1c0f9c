"""Find which shapes hold some points, a lattice, or parts of other shapes."""

import copy
from collections.abc import Callable

import numpy as np
import pandas as pd
import shapely
from scipy import sparse

from crimetopics.arrays import Floats, Geometries, Ints
from crimetopics.cells.base import AREA, LENGTH, measure_of
from crimetopics.geometry import distinct_rows

# Points become GEOS objects this many at a time, to bound the memory that they take.
_BATCH = 100_000
_MOST_KNOWN, _UNKNOWN = 2_000_000, -2


class KnownPlaces:
    """Remembers cells, since a backtest or an update asks about the same places again and again."""

    def __init__(self) -> None:
        self._known = pd.Series(np.empty(0, np.int64), np.empty(0, complex))

    def find(self, points: Floats, locate: Callable[[Floats], Ints]) -> Ints:
        """The cell of each of points[n, 2], or -1. Only new, finite places go to `locate`."""
        finite = np.isfinite(points[:, 0]) & np.isfinite(points[:, 1])
        places, codes = distinct_rows(points[finite])
        keys, known = pd.Index(places[:, 0] + 1j * places[:, 1]), self._known
        found = known.reindex(keys, fill_value=_UNKNOWN).to_numpy(copy=True)
        new = np.flatnonzero(found == _UNKNOWN)
        for start in range(0, len(new), _BATCH):
            batch = new[start : start + _BATCH]
            found[batch] = locate(places[batch])
        if len(new) and len(known) < _MOST_KNOWN:
            self._known = pd.concat([known, pd.Series(found[new], keys[new])])
        cells = np.full(len(points), -1, np.int64)
        cells[finite] = found[codes]
        return cells


class Locator:
    """A spatial index of cells. Every point within `outline` is given one."""

    def __init__(self, cells: Geometries, outline: shapely.Geometry) -> None:
        self._cells = cells
        # Threads cannot safely share a prepared shape, and a copy is not prepared.
        self._outline = copy.copy(outline)
        self._tree, self._known = shapely.STRtree(cells), KnownPlaces()

    def locate(self, points: Floats) -> Ints:
        """The lowest cell that holds each of points[n, 2], or -1."""
        return self._known.find(points, self._locate_distinct)

    def _locate_distinct(self, places: Floats) -> Ints:
        points, none = shapely.points(places), len(self._cells)
        found = np.full(len(points), none, np.int64)
        # A query indexes the edges of the shapes that it is given, not of those in its tree. So
        # the cells ask for the points, or a cell with many corners would be slow.
        candidates = np.unique(self._tree.query(points)[1])
        cell, point = shapely.STRtree(points).query(self._cells[candidates], "intersects")
        np.minimum.at(found, point, candidates[cell])

        missed = np.flatnonzero(found == none)
        in_gap = missed[shapely.STRtree(points[missed]).query(self._outline, "intersects")]
        point, cell = self._tree.query_nearest(points[in_gap])
        np.minimum.at(found, in_gap[point], cell)
        return np.where(found == none, -1, found)


def holding(shapes: Geometries, points: Floats, gap: float = 0.0) -> Ints:
    """The first shape that holds each of points[n, 2], or else the nearest within `gap`, or −1."""
    found = Locator(shapes, shapely.Polygon()).locate(points)
    if gap and len(missed := np.flatnonzero((found < 0) & np.isfinite(points).all(axis=1))):
        tree = shapely.STRtree(shapes)
        point, shape = tree.query_nearest(shapely.points(points[missed]), gap, all_matches=False)
        found[missed[point]] = shape
    return found


def wholly_in(owner: Ints, size: int) -> sparse.csr_array:
    """The 0/1 matrix [point, shape] of points that each lie in one of `size` shapes, or in −1."""
    point = np.flatnonzero(owner >= 0)
    entries = np.ones(len(point), np.int64), (point, owner[point])
    return sparse.csr_array(entries, shape=(len(owner), size))


def rasterise(polygons: Geometries, origin: Floats, spacing: float, shape: Ints) -> Ints:
    """The polygon at each origin + spacing · (i, j), or -1 where there is none or more than one.

    Each edge marks where it crosses a line of the lattice, on the way in or out of its polygon.
    Running sums along the lines then say which polygon a point is in.
    """
    parts, polygon = shapely.get_parts(shapely.orient_polygons(polygons), return_index=True)
    rings, part = shapely.get_rings(parts, return_index=True)
    points, ring = shapely.get_coordinates(rings, return_index=True)
    x, y = ((points - origin) / spacing).T
    lines = np.ceil(y).astype(np.int64).clip(0, shape[1])
    crossings = np.abs(np.diff(lines)) * (np.diff(ring) == 0)

    edge = np.repeat(np.arange(len(crossings)), crossings)
    nth = np.arange(len(edge)) - (np.cumsum(crossings) - crossings)[edge]
    line = np.minimum(lines[edge], lines[edge + 1]) + nth
    rise = y[edge + 1] - y[edge]
    at = x[edge] + (line - y[edge]) / rise * (x[edge + 1] - x[edge])
    marks = np.ceil(at).astype(np.int64).clip(0, shape[0]), line

    depth, sums = np.zeros((2, shape[0] + 1, shape[1]), np.int32)
    # Outlines run anticlockwise, so a falling edge is a way in.
    entering = np.where(rise < 0, 1, -1)
    np.add.at(depth, marks, entering)
    np.add.at(sums, marks, entering * polygon[part[ring[edge]]])
    return np.where(depth.cumsum(axis=0) == 1, sums.cumsum(axis=0), -1)[:-1]


def intersections(shapes: Geometries, cells: Geometries) -> tuple[Ints, Ints, Floats]:
    """Each pair of a shape and a cell that meet, and the size of what they share.

    That is an area if both are polygons, and otherwise a length.
    """
    shape, cell = shapely.STRtree(cells).query(shapes, "intersects")
    shapely.prepare(shapes)
    pieces = cells[cell]
    cut = ~shapely.contains_properly(shapes[shape], pieces)
    pieces[cut] = shapely.intersection(shapes[shape][cut], pieces[cut])
    measure = AREA if measure_of(shapes) is measure_of(cells) is AREA else LENGTH
    return shape, cell, measure.size_of(pieces)


def area_shares(sources: Geometries, targets: Geometries) -> sparse.csr_array:
    """[target, source]: the share of each source's area in each target. All must be valid."""
    target, source = shapely.STRtree(sources).query(targets, "intersects")
    # Cutting is slow, and most sources lie wholly within a target.
    within = shapely.STRtree(sources).query(targets, "contains_properly")
    cut = ~np.isin(target * len(sources) + source, within[0] * len(sources) + within[1])
    shares, crossing = np.ones(len(source)), sources[source[cut]]
    pieces = shapely.intersection(crossing, targets[target[cut]])
    shares[cut] = shapely.area(pieces) / shapely.area(crossing)
    return sparse.csr_array((shares, (target, source)), shape=(len(targets), len(sources)))

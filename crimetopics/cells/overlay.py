"""Find which shapes hold some points, a lattice, or parts of other shapes."""

import copy

import numpy as np
import shapely
from scipy import sparse

from crimetopics.arrays import Floats, Geometries, Ints
from crimetopics.cells.base import AREA, LENGTH, measure_of
from crimetopics.cells.buckets import first_holding
from crimetopics.geometry import Lines, lines_of


class Locator:
    """Finds the cell of any point within an `outline`. Threads may share one."""

    def __init__(self, cells: Geometries, outline: shapely.Geometry) -> None:
        self._cells, self._rings, self._outline = cells, lines_of(cells.copy()), outline

    def locate(self, points: Floats) -> Ints:
        """The lowest cell that holds each of points[n, 2], or -1."""
        found, missed = _holding(self._rings, points)
        if len(missed):
            # Threads cannot safely share a prepared shape, and a copy is not prepared.
            shapely.prepare(outline := copy.copy(self._outline))
            in_gap = missed[shapely.intersects_xy(outline, *points[missed].T)]
            found[in_gap] = _nearest(self._cells, points[in_gap], None)
        return found


def holding(shapes: Geometries, points: Floats, gap: float = 0.0) -> Ints:
    """The first shape that holds each of points[n, 2], or else the nearest within `gap`, or −1."""
    found, missed = _holding(lines_of(shapes.copy()), points)
    if gap:
        found[missed] = _nearest(shapes, points[missed], gap)
    return found


def _holding(rings: Lines, points: Floats) -> tuple[Ints, Ints]:
    """Each point's polygon, and the finite points that have none."""
    finite = np.flatnonzero(np.isfinite(points[:, 0]) & np.isfinite(points[:, 1]))
    found = np.full(len(points), -1, np.int64)
    found[finite] = first_holding(rings, np.asarray(points, float).take(finite, axis=0))
    return found, finite[found[finite] < 0]


def _nearest(shapes: Geometries, points: Floats, reach: float | None) -> Ints:
    """The first of the nearest shapes to each point, or −1 if none is within reach."""
    found = np.full(len(points), len(shapes), np.int64)
    if len(points):
        np.minimum.at(found, *shapely.STRtree(shapes).query_nearest(shapely.points(points), reach))
    return np.where(found < len(shapes), found, -1)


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
    points, sizes, polygon = lines_of(polygons.copy())
    ring = np.repeat(np.arange(len(sizes)), sizes)
    x, y = ((points - origin) / spacing).T
    lines = np.ceil(y).astype(np.int64).clip(0, shape[1])
    crossings = np.abs(np.diff(lines)) * (np.diff(ring) == 0)

    edge = np.repeat(np.arange(len(crossings)), crossings)
    nth = np.arange(len(edge)) - (np.cumsum(crossings) - crossings)[edge]
    line = np.minimum(lines[edge], lines[edge + 1]) + nth
    rise = y[edge + 1] - y[edge]
    at = x[edge] + (line - y[edge]) / rise * (x[edge + 1] - x[edge])
    marks = np.ceil(at).astype(np.int64).clip(0, shape[0]) * shape[1] + line

    depth, sums = np.zeros((2, shape[0] + 1, shape[1]), np.int32)
    # Outlines run anticlockwise, so a falling edge is a way in.
    entering = np.where(rise < 0, np.int32(1), np.int32(-1))
    np.add.at(depth.ravel(), marks, entering)
    np.add.at(sums.ravel(), marks, entering * polygon[ring[edge]].astype(np.int32))
    for row in range(1, len(depth)):  # Quicker than cumsum along this axis, and in place.
        depth[row] += depth[row - 1]
        sums[row] += sums[row - 1]
    return np.where(depth == 1, sums, np.int64(-1))[:-1]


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

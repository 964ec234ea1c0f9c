"""Join the small pieces that clipping leaves, whose density of incidents would be noise."""

from collections import defaultdict

import numpy as np
import pandas as pd
import shapely
from scipy import sparse
from scipy.cluster.hierarchy import DisjointSet

from crimetopics.arrays import Floats, Geometries, Ints
from crimetopics.geometry import all_repaired, repaired

# Cells that share less border than this, in metres, meet only at a corner.
SHORTEST_BORDER = 1e-6
# Below these numbers of shapes and of the area's corners, dividing the work saves nothing.
_FEW_SHAPES, _FEW_CORNERS = 16, 200


def clip(cells: Geometries, area: shapely.Geometry) -> Geometries:
    """The part of each cell that lies within a prepared area. May be empty."""
    clipped = cells.copy()
    crossing = ~shapely.contains_properly(area, cells)
    pieces = shapely.intersection(cells[crossing], _nearby_area(cells[crossing], area))
    clipped[crossing] = all_repaired(pieces)
    return clipped


def length_within(borders: Geometries, area: shapely.Geometry) -> Floats:
    """How much of each line has a prepared area on both of its sides."""
    lengths: Floats = shapely.length(borders)
    lengths[~shapely.intersects(area, borders)] = 0
    crossing = (lengths > 0) & ~shapely.contains_properly(area, borders)
    lines = borders[crossing]
    nearby = _nearby_area(lines, area)
    inside = shapely.length(shapely.intersection(lines, nearby))
    lengths[crossing] = inside - shapely.length(
        shapely.intersection(lines, shapely.boundary(nearby))
    )
    return np.where(lengths > SHORTEST_BORDER, lengths, 0.0)


def _nearby_area(shapes: Geometries, area: shapely.Geometry) -> Geometries:
    """For each shape, a part of the area that reaches beyond it.

    An intersection takes time for every corner of the area, and a force's outline has thousands.
    """
    nearby = np.full(len(shapes), area, object)
    if len(shapes) > _FEW_SHAPES and shapely.get_num_coordinates(area) > _FEW_CORNERS:
        bounds = shapely.bounds(shapes)
        longer = np.ptp(bounds[:, :2], axis=0).argmax()
        for half in np.array_split(np.argsort(bounds[:, longer], kind="stable"), 2):
            window = shapely.box(*bounds[half, :2].min(0) - 1, *bounds[half, 2:].max(0) + 1)
            nearby[half] = _nearby_area(shapes[half], _polygons(area.intersection(window)))
    return nearby


def _polygons(overlap: shapely.Geometry) -> shapely.Geometry:
    """An intersection is valid already, but may have lines and points among its parts."""
    return overlap if overlap.geom_type.endswith("Polygon") else repaired(overlap)


def adjacency_of(pairs: Ints, size: int) -> sparse.csr_array:
    """The symmetric 0/1 matrix of pairs[n, 2] of cells, which may repeat or name one cell twice."""
    first, second = pairs[pairs[:, 0] != pairs[:, 1]].T
    ends = np.append(first, second), np.append(second, first)
    matrix = sparse.csr_array((np.ones(2 * len(first)), ends), shape=(size, size))
    matrix.data[:] = 1
    return matrix


def centres_of(cells: Geometries) -> Floats:
    """Each cell's centroid, or a point on its surface if that lies outside."""
    centres = shapely.centroid(cells)
    outside = ~shapely.intersects(centres, cells)
    centres[outside] = shapely.point_on_surface(cells[outside])
    return np.asarray(shapely.get_coordinates(centres))


def join_slivers(
    pieces: Geometries, pairs: Ints, lengths: Floats, least_area: float, reach: float
) -> Ints:
    """The cell of each piece, numbered in the pieces' order, given pairs[n, 2] that share borders.

    Smallest first, a cell under `least_area` joins the one with which it shares most border. With
    no border it joins the nearest within `reach`, and failing that it stays as it is.
    """
    areas = shapely.area(pieces)
    shared = sparse.csr_array((lengths, tuple(pairs.T)), shape=(len(pieces),) * 2)
    shared = sparse.csr_array(shared + shared.T)
    tree = shapely.STRtree(pieces)
    cells = DisjointSet(range(len(pieces)))

    def area_of(piece: int) -> float:
        return float(areas[sorted(cells.subset(piece))].sum())

    def host_of(piece: int) -> int | None:
        members = cells.subset(piece)
        borders: dict[int, float] = defaultdict(float)
        for member in sorted(members):
            row = slice(*shared.indptr[member : member + 2])
            for other, length in zip(shared.indices[row].tolist(), shared.data[row], strict=True):
                if other not in members:
                    borders[cells[other]] += length
        if borders:
            # Ties go to the smaller cell, or one cell would swallow the whole of a narrow strip.
            return max(borders, key=lambda cell: (round(borders[cell], 3), -area_of(cell)))
        islet = shapely.geometrycollections(pieces[sorted(members)])
        nearby = np.setdiff1d(tree.query(islet, "dwithin", reach), list(members))
        if not len(nearby):
            return None
        return int(nearby[shapely.distance(islet, pieces[nearby]).argmin()])

    smallest_first = np.argsort(areas, kind="stable")
    for sliver in smallest_first[: np.count_nonzero(areas < least_area)].tolist():
        while area_of(sliver) < least_area and (host := host_of(sliver)) is not None:
            cells.merge(host, sliver)
    roots = np.array([cells[piece] for piece in range(len(pieces))])
    return pd.factorize(roots)[0].astype(np.int64)

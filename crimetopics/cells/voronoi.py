"""Thin the incidents' places into vertices, and clip their Voronoi cells to the area."""

from collections.abc import Iterable
from itertools import chain
from typing import Any

import numpy as np
import shapely
from scipy import sparse
from scipy.spatial import KDTree, Voronoi

from crimetopics.arrays import Bools, Floats, Geometries, Ints
from crimetopics.cells.clip import SHORTEST_BORDER, adjacency_of, clip, length_within
from crimetopics.cells.lattice import HEXAGONS
from crimetopics.geometry import distinct_rows

_BATCH = 256


def distinct_by_count(points: Floats, counts: Ints) -> Floats:
    """The distinct rows of points[n, 2], busiest first, in an order that ignores the rows' own."""
    distinct, codes = distinct_rows(points)
    # Ties in order of x would be packed tighter than the rest, and keep a fifth more vertices.
    return distinct[np.lexsort((_scramble(distinct), -np.bincount(codes, counts)))]


def _scramble(points: Floats) -> Ints:
    """A hash of each row's coordinates."""
    state = np.zeros(len(points), np.uint64)
    for bits in (*points.view(np.uint64).T, np.uint64(0)):
        state = (state ^ bits) * np.uint64(0x9E3779B97F4A7C15)
        state ^= state >> np.uint64(29)
    return state.view(np.int64)


def thin(points: Floats, cutoff: float) -> Floats:
    """Keep each point in turn, unless a kept one lies within the cut-off (inclusive)."""
    tree = KDTree(points)
    covered = np.zeros(len(points), bool)
    kept: list[int] = []
    # A query for each point is slow, and one for all could list every pair of a crowd.
    for start in range(0, len(points), _BATCH):
        batch = start + np.flatnonzero(~covered[start : start + _BATCH])
        chosen = batch[_thin_few(points[batch], cutoff)]
        near: Iterable[Any] = tree.query_ball_point(points[chosen], cutoff, return_sorted=False)
        covered[np.fromiter(chain.from_iterable(near), np.int64)] = True
        kept += chosen.tolist()
    return points[kept]


def _thin_few(points: Floats, cutoff: float) -> Bools:
    keep = np.ones(len(points), bool)
    for earlier, later in sorted(KDTree(points).query_pairs(cutoff)):
        if keep[earlier]:
            keep[later] = False
    return keep


def fill(vertices: Floats, area: shapely.Geometry, cutoff: float, max_edge: float) -> Floats:
    """Add vertices `max_edge` apart in empty areas, and one on each island that has none."""
    clearance = max(cutoff, max_edge / 2)
    lattice = HEXAGONS.centres(HEXAGONS.sites(area, max_edge, "max-edge"), max_edge)
    for candidates in lattice, _island_centres(area, cutoff):
        inside = candidates[shapely.contains_xy(area, *candidates.T)]
        clear = inside[KDTree(vertices).query(inside)[0] > clearance]
        vertices = np.concatenate([vertices, thin(clear, clearance)])
    return vertices


def _island_centres(area: shapely.Geometry, cutoff: float) -> Floats:
    """A point in each part of the area that is large enough to be a cell."""
    parts = shapely.get_parts(area)
    centres = shapely.point_on_surface(parts[shapely.area(parts) >= cutoff**2 / 2])
    return np.asarray(shapely.get_coordinates(centres))


def tessellate(vertices: Floats, area: shapely.Geometry) -> tuple[Geometries, sparse.csr_array]:
    """Each vertex's cell, and the 0/1 matrix of the Delaunay edges whose cells share a border."""
    size = len(vertices)
    west, south, east, north = area.bounds
    # Qhull drops close points at large coordinates, so centre first.
    origin = np.round([(west + east) / 2, (south + north) / 2])
    # Four far points close every cell, and let one, two or collinear vertices be triangulated.
    frame = 3 * max(east - west, north - south, 1) * np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])
    # scipy builds the Delaunay triangulation and returns its dual: a ridge for each edge.
    diagram = Voronoi(np.concatenate([vertices - origin, frame]))
    corners = diagram.vertices + origin

    regions = [diagram.regions[region] for region in diagram.point_region[:size]]
    owners = np.repeat(np.arange(size), [len(region) for region in regions])
    cells = shapely.convex_hull(shapely.linestrings(corners[_joined(regions)], indices=owners))

    real = (diagram.ridge_points < size).all(axis=1)
    pairs = diagram.ridge_points[real].astype(np.int64)
    ends = corners[_joined(diagram.ridge_vertices).reshape(-1, 2)[real]]
    # Most borders belong to a cell that lies well inside, and need no clipping.
    touching = np.linalg.norm(ends[:, 0] - ends[:, 1], axis=1) > SHORTEST_BORDER
    outer = ~shapely.contains_properly(area, cells)[pairs].any(axis=1)
    touching[outer] = length_within(shapely.linestrings(ends[outer]), area) > 0
    return clip(cells, area), adjacency_of(pairs[touching], size)


def _joined(lists: list[list[int]]) -> Ints:
    return np.fromiter(chain.from_iterable(lists), np.int64)

"""Choose a mesh's vertices, and clip their Voronoi cells to the area."""

import numpy as np
import shapely
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from crimetopics.arrays import Floats, Geometries, Ints
from crimetopics.cells.buckets import spaced_out
from crimetopics.cells.clip import SHORTEST_BORDER, adjacency_of, clip, length_within
from crimetopics.cells.delaunay import triangulate
from crimetopics.cells.lattice import HEXAGONS
from crimetopics.geometry import distinct_rows, lines_of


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


def fill(vertices: Floats, area: shapely.Geometry, cutoff: float, max_edge: float) -> Floats:
    """Add vertices `max_edge` apart in empty areas, and one on each island that has none."""
    clearance = max(cutoff, max_edge / 2)
    lattice = HEXAGONS.centres(HEXAGONS.sites(area, max_edge, "max-edge"), max_edge)
    for candidates in lattice, _island_centres(area, cutoff):
        inside = candidates[shapely.contains_xy(area, *candidates.T)]
        clear = inside[KDTree(vertices).query(inside)[0] > clearance]
        vertices = np.concatenate([vertices, clear[spaced_out(clear, clearance)]])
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
    origin = np.round([(west + east) / 2, (south + north) / 2])
    # Four far points close every cell, and let one, two or collinear vertices be triangulated.
    frame = 3 * max(east - west, north - south, 1) * np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])
    points = np.concatenate([vertices - origin, frame])
    triangles, neighbours = triangulate(points)
    # A triangle's circumcentre is a corner of three cells, and each edge is crossed by a border.
    corners = _circumcentres(points[triangles]) + origin
    near, side = np.nonzero(neighbours > np.arange(len(triangles))[:, None])
    far = neighbours[near, side]
    pairs = triangles[near[:, None], np.add.outer(side, [1, 2]) % 3].astype(np.int64)
    touching = np.hypot(*(corners[near] - corners[far]).T) > SHORTEST_BORDER
    # Vertices on one circle have one corner in common, whatever rounding says.
    links = adjacency_of(np.column_stack([near, far])[~touching], len(corners))
    group = connected_components(links, directed=False)[1]
    corner = np.unique(group, return_index=True)[1][group]
    cells = _around(vertices, triangles.ravel().astype(np.int64), corners[corner.repeat(3)])

    # Most cells lie well inside, and neither they nor their borders need clipping.
    on_edge = np.zeros(len(points), bool)
    on_edge[shapely.STRtree(cells).query(_edges(area))[1]] = True
    touching &= (pairs[:, 0] < size) & (pairs[:, 1] < size)
    outer = touching & on_edge[pairs[:, 0]] & on_edge[pairs[:, 1]]
    borders = np.stack([corners[corner[near[outer]]], corners[corner[far[outer]]]], axis=1)
    within = shapely.contains_xy(area, *borders.mean(axis=1).T)
    within[~within] = length_within(shapely.linestrings(borders[~within]), area) > 0
    touching[outer] = within
    cells[on_edge[:size]] = clip(cells[on_edge[:size]], area)
    return cells, adjacency_of(pairs[touching], size)


def _circumcentres(triangles: Floats) -> Floats:
    """Those of triangles[n, 3, 2]."""
    (ax, ay), (bx, by) = ((triangles[:, one] - triangles[:, 0]).T for one in (1, 2))
    a, b, twice = ax * ax + ay * ay, bx * bx + by * by, 2 * (ax * by - ay * bx)
    offsets = np.column_stack([by * a - ay * b, ax * b - bx * a]) / twice[:, None]
    return np.asarray(triangles[:, 0] + offsets)


def _around(vertices: Floats, owners: Ints, corners: Floats) -> Geometries:
    """Each vertex's polygon, through the corners that it owns, clockwise. Others have none."""
    owners, corners = owners[owners < len(vertices)], corners[owners < len(vertices)]
    order = np.lexsort((np.arctan2(*(corners - vertices[owners]).T), owners))
    owners, corners = owners[order], corners[order]
    new = np.append(True, (np.diff(owners) != 0) | (np.diff(corners.view(complex)[:, 0]) != 0))
    starts = np.append(0, np.bincount(owners[new]).cumsum())
    closed = np.insert(corners[new], starts[1:], corners[new][starts[:-1]], axis=0)
    rings = np.arange(len(starts))
    polygons = shapely.GeometryType.POLYGON
    return np.asarray(shapely.from_ragged_array(polygons, closed, (starts + rings, rings)))


def _edges(area: shapely.Geometry) -> Geometries:
    """Each side of an area as a line."""
    rings = lines_of(np.array([area]))
    sides = np.stack([rings.points[:-1], rings.points[1:]], axis=1)
    return np.asarray(shapely.linestrings(np.delete(sides, rings.starts[1:] - 1, axis=0)))

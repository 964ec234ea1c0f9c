"""Voronoi cells clipped to the study area, and which of them touch."""

from itertools import chain

import numpy as np
import shapely
from scipy import sparse
from scipy.spatial import Voronoi

from crimetopics.arrays import Floats, Geometries, Ints
from crimetopics.mesh.clipping import SHORTEST_BORDER, adjacency_of, clip, length_within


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

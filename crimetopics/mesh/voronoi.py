"""Voronoi cells clipped to the study area, and which of them touch."""

import numpy as np
import shapely
from scipy import sparse
from scipy.spatial import Voronoi

from crimetopics.arrays import Floats, Geometries
from crimetopics.geometry import repaired

# Cells that share less border than this, in metres, meet only at a corner.
_SHORTEST_BORDER = 1e-6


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
    outlines = shapely.linestrings(corners[np.concatenate(regions)], indices=owners)
    cells = shapely.convex_hull(outlines)
    crossing = ~shapely.contains_properly(area, cells)
    cells[crossing] = [repaired(cell) for cell in shapely.intersection(cells[crossing], area)]

    real = (diagram.ridge_points < size).all(axis=1)
    borders = shapely.linestrings(corners[np.array(diagram.ridge_vertices)[real]])
    shared = shapely.intersects(area, borders) & (shapely.length(borders) > _SHORTEST_BORDER)
    on_edge = shared & ~shapely.contains_properly(area, borders)
    shared[on_edge] = ~shapely.touches(area, borders[on_edge])
    first, second = diagram.ridge_points[real][shared].T
    one_way = sparse.coo_array((np.ones(len(first)), (first, second)), shape=(size, size))
    return cells, sparse.csr_array(one_way + one_way.T)

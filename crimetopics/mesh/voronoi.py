"""Voronoi cells clipped to the study area, and which of them touch."""

import numpy as np
import shapely
from scipy import sparse
from scipy.spatial import Voronoi

from crimetopics.arrays import Floats, Geometries
from crimetopics.mesh.clipping import adjacency_of, clip, length_within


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
    cells = clip(shapely.convex_hull(outlines), area)

    real = (diagram.ridge_points < size).all(axis=1)
    borders = shapely.linestrings(corners[np.array(diagram.ridge_vertices)[real]])
    pairs = diagram.ridge_points[real][length_within(borders, area) > 0]
    return cells, adjacency_of(pairs.astype(np.int64), size)

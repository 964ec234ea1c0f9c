"""Outline a study area from the incidents themselves, leaving out strays."""

import numpy as np
import shapely
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import Delaunay, KDTree

from crimetopics.arrays import Floats

# All in metres. Locations are rounded to a grid, and the outline lies a margin beyond them.
_GRID = 100.0
_MARGIN = 200.0
# The widest empty ground that counts as within the area: least in a city, most in open country.
_SPANS = 2_000.0, 15_000.0
# Locations on the far side of the globe would cost the triangulation its precision.
_FARTHEST = 2_000_000.0
# A detached group with fewer of the locations than this is made of strays.
_LEAST_SHARE = 0.01
_LEAST_LOCATIONS = 3


def outline_of(points: Floats) -> shapely.Geometry:
    """The ground covered by points[n, 2] (in metres), without holes. Strays lie outside it.

    Locations closer than a span are linked, and the large linked groups are kept. A location counts
    once however many incidents it has, so a far-away default address is a stray too.
    """
    rounded = np.round(points[np.isfinite(points).all(axis=1)] / _GRID) * _GRID
    distinct = np.unique(rounded[:, 0] + 1j * rounded[:, 1])
    places = np.column_stack([distinct.real, distinct.imag])
    origin = places[len(places) // 2]
    places = places[np.abs(places - origin).max(axis=1) < _FARTHEST] - origin
    size = len(places)

    to_nearest = np.minimum(KDTree(places).query(places, k=[2])[0], _SPANS[1])
    span = np.clip(10 * np.quantile(to_nearest, 0.9), *_SPANS)
    # Four far points let any set be triangulated, and their edges are too long to be links.
    frame = (2 * np.abs(places).max() + 2 * span) * np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])
    nodes = np.concatenate([places, frame])
    triangles = Delaunay(nodes).simplices
    following = np.roll(triangles, 1, axis=1)
    short = np.linalg.norm(nodes[triangles] - nodes[following], axis=2) <= span

    links = (np.ones(short.sum()), (triangles[short], following[short]))
    _, group = connected_components(sparse.coo_array(links, shape=(size + 4,) * 2), directed=False)
    members = np.bincount(group[:size], minlength=group.max() + 1)
    kept = (members >= min(max(_LEAST_SHARE * size, _LEAST_LOCATIONS), members.max()))[group]

    solid = triangles[short.all(axis=1) & kept[triangles[:, 0]]]
    loose = np.setdiff1d(np.flatnonzero(kept), solid)
    ground = shapely.coverage_union_all(shapely.polygons(nodes[solid] + origin))
    pieces = [*shapely.get_parts(ground), *shapely.points(nodes[loose] + origin)]
    return _without_holes(shapely.union_all(shapely.buffer(pieces, _MARGIN, quad_segs=4)))


def _without_holes(shape: shapely.Geometry) -> shapely.Geometry:
    return shapely.union_all(shapely.polygons(shapely.get_exterior_ring(shapely.get_parts(shape))))

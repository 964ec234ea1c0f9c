"""Choose the mesh's vertices: thin the incidents' locations, then fill the empty ground."""

from collections.abc import Iterable
from itertools import chain
from typing import Any

import numpy as np
import shapely
from scipy.spatial import KDTree

from crimetopics.arrays import Bools, Floats, Ints
from crimetopics.geometry import distinct_rows
from crimetopics.mesh.lattice import HEXAGONS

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
    """Add vertices `max_edge` apart on empty ground, and one on each island that has none."""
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

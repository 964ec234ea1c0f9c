"""Redraw an outline of incidents in coarse squares, so that its edge points to none of them."""

import math
from typing import NamedTuple

import numpy as np
import shapely

from crimetopics.arrays import Floats
from crimetopics.cells.lattice import SQUARES
from crimetopics.cells.overlay import area_shares
from crimetopics.summaries.shared import LEAST_SHOWN

# An outline of the data is redrawn in blocks at least this wide. Its margin around a lone incident
# fills half of one, which is too little for the block to be kept.
BLOCK, _FILLED = 500, 2 / 3
_NEARLY_ALL = 0.99


class Spots(NamedTuple):
    """So many `incidents` at each of points[n, 2]."""

    points: Floats
    incidents: Floats


def in_blocks(outline: shapely.Geometry, spots: Spots, cell_size: float) -> shapely.Geometry:
    """The squares of a fixed grid that hold enough incidents, or that the outline mostly fills."""
    shapely.prepare(outline)
    size = cell_size * math.ceil(BLOCK / cell_size)
    sites = SQUARES.sites(outline, size, "cell-size")
    blocks = shapely.polygons(SQUARES.centres(sites[:, None] + SQUARES.corners, size))
    filled = area_shares(blocks, shapely.get_parts(outline)).sum(axis=0) >= _FILLED
    middles = SQUARES.centres(sites, size)
    kept = shapely.intersects_xy(_busy_squares(spots, size)[0], *middles.T)
    kept |= filled & shapely.intersects_xy(_extent(spots, size, outline), *middles.T)
    return shapely.coverage_union_all(blocks[kept] if kept.any() else blocks)


def _extent(spots: Spots, size: float, outline: shapely.Geometry) -> shapely.Geometry:
    """The hull of the finest busy squares that hold nearly all the incidents.

    An outline runs out to a point at each outlying incident, and this cuts those points off.
    """
    while size < outline.length:
        squares, incidents = _busy_squares(spots, size)
        if incidents > _NEARLY_ALL * spots.incidents.sum():
            return squares.convex_hull
        size *= 2
    return outline


def _busy_squares(spots: Spots, size: float) -> tuple[shapely.Geometry, float]:
    """The squares of this size that have no small count, and the incidents in them."""
    corners, square = np.unique(spots.points // size, axis=0, return_inverse=True)
    counts = np.bincount(square.ravel(), spots.incidents)
    busy = corners[counts >= LEAST_SHOWN]
    squares = shapely.union_all(shapely.box(*(size * busy).T, *(size * (busy + 1)).T))
    return squares, float(counts[counts >= LEAST_SHOWN].sum())

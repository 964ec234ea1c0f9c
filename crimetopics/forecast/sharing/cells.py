"""Cells whose edges say nothing of where any incident was."""

import math
from typing import NamedTuple

import numpy as np
import shapely
from scipy import sparse

from crimetopics.arrays import Floats
from crimetopics.forecast.cells import Cells
from crimetopics.forecast.overlay import area_shares
from crimetopics.forecast.sharing.disclosure import LEAST_SHOWN
from crimetopics.forecast.sharing.reused import is_reused
from crimetopics.forecast.tasking.budget import Budget
from crimetopics.mesh import Mesh, build_grid, build_hexagons
from crimetopics.mesh.clipping import centres_of
from crimetopics.mesh.lattice import SQUARES

# In metres. A square's side is so much of a mesh's longest edge, in whole steps.
_SIDE_OF_EDGE, _STEP, _LEAST_SIDE = 0.625, 50, 100
# An outline of the data is redrawn in blocks at least this wide. Its margin around a lone incident
# fills half of one, which is too little for the block to be kept.
_BLOCK, _FILLED = 500, 2 / 3
_NEARLY_ALL = 0.99


class Spots(NamedTuple):
    """So many `incidents` at each of points[n, 2]."""

    points: Floats
    incidents: Floats


def public_cells(mesh: Mesh, cells: Cells, budget: Budget, outlined: Spots | None) -> Mesh:
    """The user's own cells, or else regular ones within the boundary or a coarse outline.

    `outlined` has the incidents, if the study area was drawn around them.
    """
    if cells.kind in ("grid", "hex"):
        if outlined is None:
            return mesh
        size = cells.size
    elif not cells.follow_incidents and _are_users_own(mesh):
        return mesh
    else:
        size = max(_STEP * math.ceil(_SIDE_OF_EDGE * cells.max_edge / _STEP), _LEAST_SIDE)
        if budget.top:  # A patrol area has room for four squares.
            size = min(size, math.ceil(math.sqrt(budget.size[1] * 1e6) / 2))
    outline = mesh.outline if outlined is None else _blocks(mesh.outline, outlined, size)
    return (build_hexagons if cells.kind == "hex" else build_grid)(outline, size, crs=mesh.crs)


def transfer(source: Mesh, target: Mesh) -> sparse.csr_array:
    """[target, source]: each cell's value goes to those that it overlaps, or else the nearest."""
    if source is target:
        return sparse.eye_array(len(source), format="csr")
    shares = area_shares(source.polygons, target.polygons)
    beyond = np.flatnonzero(shares.sum(axis=0) == 0)
    _, nearest = shapely.STRtree(target.polygons).query_nearest(
        source.polygons[beyond], all_matches=False
    )
    shares = shares + sparse.csr_array((np.ones(len(beyond)), (nearest, beyond)), shares.shape)
    return sparse.csr_array(shares / shares.sum(axis=0))


def _are_users_own(mesh: Mesh) -> bool:
    """Not so a run's cells that were given again, which their centres or their columns show."""
    return not is_reused(mesh) and np.allclose(
        mesh.centres, centres_of(mesh.polygons), rtol=0, atol=1
    )


def _blocks(outline: shapely.Geometry, spots: Spots, cell_size: float) -> shapely.Geometry:
    """The squares of a fixed grid that hold enough incidents, or that the outline mostly fills."""
    shapely.prepare(outline)
    size = cell_size * math.ceil(_BLOCK / cell_size)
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

"""Cells whose edges and expected counts say nothing of any one incident."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import shapely
from scipy import sparse

from crimetopics.arrays import Bools, Floats, Ints
from crimetopics.cells.clip import centres_of
from crimetopics.cells.grid import build_grid, build_hexagons
from crimetopics.cells.lattice import SQUARES
from crimetopics.cells.mesh import Mesh
from crimetopics.cells.overlay import area_shares
from crimetopics.counts.space_time import SpaceTimeCounts
from crimetopics.counts.study_area import CellChoice
from crimetopics.forecast.sharing.disclosure import LEAST_SHOWN, coarse
from crimetopics.forecast.sharing.reused import is_reused
from crimetopics.hotspots.select import Budget
from crimetopics.models.features import decay
from crimetopics.models.per_category import POOLED, Fitted
from crimetopics.models.prediction import Expectation

# In metres. A square's side is so much of a mesh's longest edge, in whole steps.
_SIDE_OF_EDGE, _STEP, _LEAST_SIDE = 0.625, 50, 100
# An outline of the data is redrawn in blocks at least this wide. Its margin around a lone incident
# fills half of one, which is too little for the block to be kept.
_BLOCK, _FILLED = 500, 2 / 3
_NEARLY_ALL = 0.99

_LEAST_IN_POOL = 2 * LEAST_SHOWN
# Densities are rounded to powers of this, since their last digits would undo a kernel or a decay.
_RUNG = 1.05
# No ground is given less than this share of the mean density.
_THINNEST = 1e-3
# The cells of a pool differ. In the draws, each varies as a gamma of this shape.
_UNEVENNESS = 2


class Spots(NamedTuple):
    """So many `incidents` at each of points[n, 2]."""

    points: Floats
    incidents: Floats


def public_cells(mesh: Mesh, cells: CellChoice, budget: Budget, outlined: Spots | None) -> Mesh:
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


def pooled_expectation(
    fitted: Fitted, expectation: Expectation, window: pd.PeriodIndex, mesh: Mesh
) -> tuple[Expectation, Bools]:
    """The expectation on these cells, and which of them are pooled for every category.

    Each weighted category is pooled apart, or a cell's incidents and harm would give its mix.
    """
    parts = fitted.expect_each(window) if fitted.weights else {POOLED: expectation}
    moving, rng = transfer(fitted.history.mesh, mesh), np.random.default_rng(0)
    calendar, to_cells = fitted.history.calendar, fitted.history.on_cells(mesh).to_cells
    pooled, in_pools = {}, np.ones(len(mesh), bool)
    for name, part in parts.items():
        strand = fitted.strands[name]
        mapped = fitted.history if strand.borrowed else strand.history
        weights = memory(part.details.get("tuning", ()), calendar.whole, calendar.unit.days)
        pool = pools(weights @ mapped.own @ to_cells, mesh)
        few = strand.history.totals.sum() < LEAST_SHOWN
        whole = _of_a_few(part, strand.history, window, rng) if few else part
        pooled[name] = _spread(whole, moving, pool, mesh, rng)
        in_pools &= np.bincount(pool)[pool] > 1
    return fitted.combine(pooled), in_pools


def pools(incidents: Floats, mesh: Mesh) -> Ints:
    """Each cell's pool, numbered from 0. A cell with enough incidents is one by itself.

    The quiet cells of a block form a pool once their sum would say little of any one. Until then
    they join the thinnest pool in the block or, if it has none, wait for a block twice as wide.
    """
    cells, quiet = np.arange(len(mesh)), incidents < LEAST_SHOWN
    pool = np.where(quiet, -1, cells)
    # A pool whose cells all had the most that a quiet one can have would give each away.
    room = LEAST_SHOWN - 1 - incidents
    places, width = mesh.centres - mesh.centres.min(axis=0), math.sqrt(mesh.size.min())
    while (waiting := cells[pool < 0]).size and width <= places.max():
        width *= 2
        block = pd.factorize((places // width) @ [1, 1j])[0]
        own, target = block[waiting], np.full(block.max() + 1, -1)
        hosts = cells[quiet & (pool >= 0)]
        held, areas = (np.bincount(pool[hosts], one[hosts]) for one in (incidents, mesh.size))
        hosts = hosts[np.argsort(-held[pool[hosts]] / areas[pool[hosts]], kind="stable")]
        target[block[hosts]] = pool[hosts]  # The last assignment to a block stays.
        sums, spare = (np.bincount(own, one[waiting])[own] for one in (incidents, room))
        founders = waiting[(sums >= _LEAST_IN_POOL) & (spare >= LEAST_SHOWN - 1)]
        target[block[founders]] = founders
        pool[waiting] = target[own]

    if (waiting := cells[pool < 0]).size:
        total, busy = incidents[waiting].sum(), cells[~quiet]
        telling = 0 < total < LEAST_SHOWN or room[waiting].sum() < LEAST_SHOWN - 1 <= total
        pool[waiting] = waiting[0]
        if telling and busy.size:
            distances = np.linalg.norm(places[busy] - places[waiting].mean(axis=0), axis=1)
            pool[waiting] = busy[distances.argmin()]
    return pd.factorize(pool)[0].astype(np.int64)


def memory(maps: Sequence[Mapping[str, Any]], whole: Bools, days: float) -> Floats:
    """How much each past period counts in the main one of a baseline's maps. With none, fully."""
    main = max(maps, key=lambda one: one["weight"], default={"half_life_days": None})
    if (half_life := main["half_life_days"]) == 0:
        return np.asarray(np.arange(len(whole)) >= np.flatnonzero(whole).max(initial=0), float)
    return decay(len(whole), days, half_life or math.inf)


def coarsened(expected: Floats, pool: Ints, areas: Floats, total: float) -> Floats:
    """Each pool's expected count at a rounded density over its cells, scaled to a total."""
    density = np.bincount(pool, expected) / np.bincount(pool, areas)
    density = np.maximum(density, _THINNEST * expected.sum() / areas.sum())
    spread = _RUNG ** np.rint(np.log(density) / np.log(_RUNG))[pool] * areas
    return np.asarray(spread * (total / spread.sum()))


def _of_a_few(
    part: Expectation, history: SpaceTimeCounts, window: pd.PeriodIndex, rng: np.random.Generator
) -> Expectation:
    """The forecast with the total that any small count of past incidents is given."""
    calendar, shares = history.calendar, part.expected / part.expected.sum()
    exposure = calendar.unit.days_in(window).sum() / calendar.days.sum()
    totals = rng.gamma(LEAST_SHOWN / 2, exposure, len(part.totals))
    draws = np.outer(totals[: len(part.draws)], shares).astype(np.float32)
    return replace(part, expected=shares * totals.mean(), draws=draws, totals=totals)


def _spread(
    part: Expectation, moving: sparse.csr_array, pool: Ints, mesh: Mesh, rng: np.random.Generator
) -> Expectation:
    """The forecast summed to the pools, coarsened, and spread evenly over each."""
    members = sparse.csr_array((np.ones(len(pool)), (pool, np.arange(len(pool)))))
    to_pools, total = members @ moving, coarse(float(part.totals.mean()))
    expected = coarsened(moving @ part.expected, pool, mesh.size, total)

    draws = np.ascontiguousarray((to_pools.astype(np.float32) @ part.draws.T)[pool].T)
    draws[:, ~draws.any(axis=0)] = 1
    shared = np.flatnonzero(np.bincount(pool)[pool] > 1)
    draws[:, shared] *= rng.standard_gamma(_UNEVENNESS, (len(draws), len(shared)), np.float32)
    draws *= (expected / draws.mean(axis=0, dtype=np.float64)).astype(np.float32)
    return Expectation(expected, draws, part.totals * total / part.totals.mean(), part.lead, {})

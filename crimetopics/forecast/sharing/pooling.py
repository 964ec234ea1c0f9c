"""Cells whose edges and expected counts say nothing of any one incident."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import shapely
from scipy import sparse

from crimetopics.arrays import Bools, Floats, Ints
from crimetopics.cells.base import Cells
from crimetopics.cells.blocks import Spots, in_blocks
from crimetopics.cells.clip import centres_of
from crimetopics.cells.grid import build_grid, build_hexagons
from crimetopics.cells.mesh import Mesh
from crimetopics.cells.overlay import area_shares
from crimetopics.counts.cell_choice import CellChoice
from crimetopics.counts.space_time import SpaceTimeCounts
from crimetopics.errors import InputError
from crimetopics.forecast.sharing.disclosure import coarse
from crimetopics.forecast.sharing.reused import follows_incidents, is_reused
from crimetopics.forecast.source import ForecastSource
from crimetopics.hotspots.budget import Budget
from crimetopics.models.features import decay
from crimetopics.models.per_category import POOLED
from crimetopics.models.prediction import Prediction
from crimetopics.models.registry import MODELS
from crimetopics.summaries.forecast import TuningRow
from crimetopics.summaries.shared import LEAST_SHOWN

# In metres. A square's side is so much of a mesh's longest edge, in whole steps.
_SIDE_OF_EDGE, _STEP, _LEAST_SIDE = 0.625, 50, 100

_LEAST_IN_POOL = 2 * LEAST_SHOWN
# Densities are rounded to powers of this, since their last digits would undo a kernel or a decay.
_RUNG = 1.05
# No place is given less than this share of the mean density.
_THINNEST = 1e-3
# The cells of a pool differ. In the draws, each varies as a gamma of this shape.
_UNEVENNESS = 2


def pool_source(source: ForecastSource) -> tuple[ForecastSource, Bools]:
    """The same forecast on cells that may be shared, and which are pooled for every category.

    Each weighted category is pooled apart, or a cell's incidents and harm would give its mix.
    """
    fitted, data, window = source.fitted, source.fitted.data, source.window
    private = data.cells
    check_built_in(source.pipeline.model.name)
    spots = Spots(data.places, data.target.sum(axis=0))
    boundary = data.provenance.boundary
    mesh = public_cells(private, source.pipeline.cells, source.budget, spots, boundary)

    predictions = fitted.predict_each(window) if fitted.weights else {POOLED: source.prediction}
    moving, rng = transfer(private, mesh), np.random.default_rng(0)
    moved, calendar = data.on_cells(mesh), data.calendar
    pooled, in_pools = {}, np.ones(len(mesh), bool)
    for name, prediction in predictions.items():
        part, tuning = fitted.parts[name], prediction.details.get("tuning")
        mapped = data if part.borrowed else part.data
        weights = memory(source.pipeline.model.name, tuning, calendar.whole, calendar.unit.days)
        pool = pools(weights @ mapped.target @ moved.to_cells, mesh)
        if part.data.totals.sum() < LEAST_SHOWN:
            prediction = _of_a_few(prediction, part.data, window, rng)
        pooled[name] = _spread(prediction, moving, pool, mesh, rng)
        in_pools &= np.bincount(pool)[pool] > 1
    shared = replace(source, fitted=replace(fitted, data=moved), pooled=fitted.combine(pooled))
    return shared, in_pools


def check_built_in(model: str) -> None:
    """Refuse a user's own model, since pooling has to know which incidents a map rests on."""
    if model not in MODELS:
        raise InputError(
            f'a forecast by the model "{model}" cannot be made shareable. It is not built in, so '
            "its map may show single incidents. Share the forecast of a built-in model."
        )


def public_cells(
    mesh: Cells, cells: CellChoice, budget: Budget, spots: Spots, boundary: str | None
) -> Cells:
    """The user's own cells, or else regular ones within the boundary or a coarse outline.

    Streets are cut at their junctions and by length, never at an incident, so they stay.
    """
    if not isinstance(mesh, Mesh):
        return mesh
    outlined = spots if follows_incidents(mesh, boundary) else None
    if cells.kind in ("grid", "hex"):
        if outlined is None:
            return mesh
        size = cells.size
    elif not cells.follow_incidents and _are_users_own(mesh):
        return mesh
    else:
        size = max(_STEP * math.ceil(_SIDE_OF_EDGE * cells.settings.max_edge / _STEP), _LEAST_SIDE)
        if budget.top:  # A patrol area has room for four squares.
            size = min(size, math.ceil(math.sqrt(budget.size[1] * 1e6) / 2))
    outline = mesh.outline if outlined is None else in_blocks(mesh.outline, outlined, size)
    return (build_hexagons if cells.kind == "hex" else build_grid)(outline, size, crs=mesh.crs)


def transfer(source: Cells, target: Cells) -> sparse.csr_array:
    """[target, source]: each cell's value goes to those that it overlaps, or else the nearest."""
    if source is target:
        return sparse.eye_array(len(source), format="csr")
    shares = area_shares(source.geometry, target.geometry)
    beyond = np.flatnonzero(shares.sum(axis=0) == 0)
    _, nearest = shapely.STRtree(target.geometry).query_nearest(
        source.geometry[beyond], all_matches=False
    )
    shares = shares + sparse.csr_array((np.ones(len(beyond)), (nearest, beyond)), shares.shape)
    return sparse.csr_array(shares / shares.sum(axis=0))


def _are_users_own(mesh: Mesh) -> bool:
    """Not so a run's cells that were given again, which their centres or their columns show."""
    return not is_reused(mesh) and np.allclose(
        mesh.centres, centres_of(mesh.polygons), rtol=0, atol=1
    )


def pools(incidents: Floats, mesh: Cells) -> Ints:
    """Each cell's pool, numbered from 0. A cell with enough incidents is one by itself.

    The quiet cells of a block form a pool once their sum would say little of any one. Until then
    they join the thinnest pool in the block or, if it has none, wait for a block twice as wide.
    """
    cells, quiet = np.arange(len(mesh)), incidents < LEAST_SHOWN
    pool = np.where(quiet, -1, cells)
    # A pool whose cells all had the most that a quiet one can have would give each away.
    room = LEAST_SHOWN - 1 - incidents
    places = mesh.centres - mesh.centres.min(axis=0)
    width = mesh.measure.width(mesh.measure.charged(mesh.size).min())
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
        revealing = 0 < total < LEAST_SHOWN or room[waiting].sum() < LEAST_SHOWN - 1 <= total
        pool[waiting] = waiting[0]
        if revealing and busy.size:
            distances = np.linalg.norm(places[busy] - places[waiting].mean(axis=0), axis=1)
            pool[waiting] = busy[distances.argmin()]
    return pd.factorize(pool)[0].astype(np.int64)


def memory(model: str, tuning: Sequence[TuningRow] | None, whole: Bools, days: float) -> Floats:
    """How much each past period counts in a forecast, going by the main one of a baseline's maps.

    Without a `tuning`, a model that may forget is taken to remember only the last period.
    """
    half_life: float | None = 0 if MODELS[model].forgets else None
    if tuning:
        half_life = max(tuning, key=lambda one: one["weight"])["half_life_days"]
    if half_life == 0:
        return np.asarray(np.arange(len(whole)) >= np.flatnonzero(whole).max(initial=0), float)
    return decay(len(whole), days, half_life or math.inf)


def coarsened(expected: Floats, pool: Ints, areas: Floats, total: float) -> Floats:
    """Each pool's expected count at a rounded density over its cells, scaled to a total."""
    density = np.bincount(pool, expected) / np.bincount(pool, areas)
    density = np.maximum(density, _THINNEST * expected.sum() / areas.sum())
    spread = _RUNG ** np.rint(np.log(density) / np.log(_RUNG))[pool] * areas
    return np.asarray(spread * (total / spread.sum()))


def _of_a_few(
    part: Prediction, data: SpaceTimeCounts, window: pd.PeriodIndex, rng: np.random.Generator
) -> Prediction:
    """The forecast with the total that any small count of past incidents is given."""
    calendar, shares = data.calendar, part.expected / part.expected.sum()
    exposure = calendar.unit.days_in(window).sum() / calendar.days.sum()
    totals = rng.gamma(LEAST_SHOWN / 2, exposure, len(part.totals))
    draws = np.outer(totals[: len(part.draws)], shares).astype(np.float32)
    return replace(part, expected=shares * totals.mean(), draws=draws, totals=totals)


def _spread(
    part: Prediction, moving: sparse.csr_array, pool: Ints, mesh: Cells, rng: np.random.Generator
) -> Prediction:
    """The forecast summed to the pools, coarsened, and spread evenly over each."""
    members = sparse.csr_array((np.ones(len(pool)), (pool, np.arange(len(pool)))))
    to_pools, total = members @ moving, coarse(float(part.totals.mean()))
    expected = coarsened(moving @ part.expected, pool, mesh.size, total)

    draws = np.ascontiguousarray((to_pools.astype(np.float32) @ part.draws.T)[pool].T)
    draws[:, ~draws.any(axis=0)] = 1
    shared = np.flatnonzero(np.bincount(pool)[pool] > 1)
    draws[:, shared] *= rng.standard_gamma(_UNEVENNESS, (len(draws), len(shared)), np.float32)
    draws *= (expected / draws.mean(axis=0, dtype=np.float64)).astype(np.float32)
    return Prediction(expected, draws, part.totals * total / part.totals.mean())

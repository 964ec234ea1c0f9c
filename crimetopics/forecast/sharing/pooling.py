"""Pool the expected counts of quiet cells, which are their few past incidents in another unit."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from crimetopics.arrays import Bools, Floats, Ints
from crimetopics.forecast.expectation import Expectation
from crimetopics.forecast.fitted import POOLED, Fitted
from crimetopics.forecast.history import History
from crimetopics.forecast.models.past import decay
from crimetopics.forecast.sharing.cells import transfer
from crimetopics.forecast.sharing.disclosure import LEAST_SHOWN, coarse
from crimetopics.mesh import Mesh

_LEAST_IN_POOL = 2 * LEAST_SHOWN
# Densities are rounded to powers of this, since their last digits would undo a kernel or a decay.
_RUNG = 1.05
# No ground is given less than this share of the mean density.
_THINNEST = 1e-3
# The cells of a pool differ. In the draws, each varies as a gamma of this shape.
_UNEVENNESS = 2


def pooled_expectation(
    fitted: Fitted, expectation: Expectation, window: pd.PeriodIndex, mesh: Mesh
) -> tuple[Expectation, Bools]:
    """The expectation on these cells, and which of them are pooled for every category.

    Each weighted category is pooled apart, or a cell's incidents and harm would give its mix.
    """
    parts = fitted.expect_each(window) if fitted.weights else {POOLED: expectation}
    moving, rng = transfer(fitted.history.mesh, mesh), np.random.default_rng(0)
    calendar, to_cells = fitted.history.calendar, replace(fitted.history, mesh=mesh).to_cells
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
    places, width = mesh.centres - mesh.centres.min(axis=0), math.sqrt(mesh.areas.min())
    while (waiting := cells[pool < 0]).size and width <= places.max():
        width *= 2
        block = pd.factorize((places // width) @ [1, 1j])[0]
        own, target = block[waiting], np.full(block.max() + 1, -1)
        hosts = cells[quiet & (pool >= 0)]
        held, areas = (np.bincount(pool[hosts], one[hosts]) for one in (incidents, mesh.areas))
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
    part: Expectation, history: History, window: pd.PeriodIndex, rng: np.random.Generator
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
    expected = coarsened(moving @ part.expected, pool, mesh.areas, total)

    draws = np.ascontiguousarray((to_pools.astype(np.float32) @ part.draws.T)[pool].T)
    draws[:, ~draws.any(axis=0)] = 1
    shared = np.flatnonzero(np.bincount(pool)[pool] > 1)
    draws[:, shared] *= rng.standard_gamma(_UNEVENNESS, (len(draws), len(shared)), np.float32)
    draws *= (expected / draws.mean(axis=0, dtype=np.float64)).astype(np.float32)
    return Expectation(expected, draws, part.totals * total / part.totals.mean(), part.lead, {})

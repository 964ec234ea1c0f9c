"""Move w with the residuals held, so that β moves with the trend.

Given β, the prior's smoothness ties w down, and its Gibbs step crawls where data is sparse. Given
the residuals, only the data do: w is then the coefficient of a multinomial regression.
"""

import numpy as np

from crimetopics.arrays import Floats, Floats32
from crimetopics.sampling.assignment import Counts
from crimetopics.sampling.gmrf import Maps, Weights
from crimetopics.sampling.langevin import Point, langevin_step
from crimetopics.sampling.regression import Design, combine, project

_State = tuple[Floats, Floats32, Weights]


def shift_trend(
    effects: Floats,
    counts: Counts,
    design: Design,
    maps: Maps,
    variance: float,
    rng: np.random.Generator,
) -> Floats:
    """Make the move, given G, and return w[K, P]."""
    axes, sizes = design.spread, counts.by_topic
    observed = project(design.covariates, counts.by_site.astype(np.float32), maps.topics)
    curvature = sizes[:, None] * axes.values + 1 / variance

    def point(moved: Floats, trend: Floats32, weights: Weights) -> Point[_State, Floats]:
        expected = project(design.covariates, weights.sites, maps.topics)
        expected *= (sizes / weights.totals)[:, None]
        pull = moved / variance
        log_density = np.vdot(moved, observed - pull / 2) - np.vdot(sizes, weights.log_normalisers)
        slope = axes.onto(observed - expected - pull)
        return Point((moved, trend, weights), float(log_density), slope, curvature)

    def visit(step: Floats) -> Point[_State, Floats] | None:
        moved = effects + axes.back(step)
        trend = combine(design.covariates, moved)
        weights = maps.weigh(maps.residuals, trend, maps.weights.log_normalisers)
        return point(moved, trend, weights) if weights.exact else None

    if state := langevin_step(point(effects, maps.trend, maps.weights), visit, rng):
        effects, maps.trend, maps.weights = state
    return effects

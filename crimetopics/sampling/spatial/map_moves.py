"""Moves of whole maps, by Langevin steps: rescaling the residuals and shifting the trend.

Each holds fixed what a Gibbs step lets move, and taking turns with the two is the interweaving of
Yu and Meng ("To center or not to center: that is not the question", 2011).
"""

import math
from collections.abc import Callable
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from crimetopics.arrays import Floats, Floats32, Ints32
from crimetopics.sampling.core.jit import kernel
from crimetopics.sampling.core.simd import padded
from crimetopics.sampling.spatial.assignment import Counts
from crimetopics.sampling.spatial.colouring import run_length
from crimetopics.sampling.spatial.gmrf import Maps, Weights
from crimetopics.sampling.spatial.priors import MOST_LOG_SCALE, Priors, rescaled_prior
from crimetopics.sampling.spatial.regression import Design, combine, project

State = TypeVar("State")
Numbers = TypeVar("Numbers", float, Floats)

_ScaledState = tuple[float, Floats32, Weights]
_TrendState = tuple[Floats, Floats32, Weights]


class Point(NamedTuple, Generic[State, Numbers]):
    """A state, the log density there, its slope, and any positive guess at its curvature."""

    state: State
    log_density: float
    slope: Numbers
    curvature: Numbers


def langevin_step(
    here: Point[State, Numbers],
    visit: Callable[[Numbers], Point[State, Numbers] | None],
    rng: np.random.Generator,
) -> State | None:
    """The state to move to, or None to stay. `visit(step)` gives None for a step out of bounds.

    Slope and curvature give a normal approximation here, and the proposal is a step of an
    autoregression that would keep that normal. Its correlation is drawn afresh each time. Mostly it
    is negative, which overshoots the mode and so keeps a chain going the same way. Sometimes it is
    near 1, which makes the step short enough for a target that the approximation fits badly.
    """
    correlation = -0.9 + 1.9 * rng.random() ** 4
    pull, variance = 1 - correlation, 1 - correlation**2

    noise = rng.standard_normal(getattr(here.slope, "shape", None))
    step = pull * here.slope / here.curvature + noise * (variance / here.curvature) ** 0.5
    if (there := visit(step)) is None:
        return None
    # Twice the log of the chance of proposing the step back, over that of the step itself.
    miss = step + pull * there.slope / there.curvature
    odds = (
        np.log(there.curvature / here.curvature) + noise**2 - there.curvature * miss**2 / variance
    )
    gain = there.log_density - here.log_density + (odds.sum() if odds.ndim else odds) / 2
    return there.state if gain > -rng.standard_exponential() else None


def rescale_maps(
    maps: Maps, counts: Counts, smoothness: float, priors: Priors, rng: np.random.Generator
) -> float:
    """Multiply the residuals by s and divide δ by s², given G. Return δ.

    Given the residuals, δ is known to within about (2 / sites)^½, so its Gibbs step crawls wherever
    the data say little about most sites. This step holds residual · δ^½ instead, and only the data
    and δ's prior resist it.
    """

    def point(scale: float, residuals: Floats32, weights: Weights) -> Point[_ScaledState, float]:
        fit, slope, curvature = _likelihood(residuals, *weights, counts.by_site, counts.by_topic)
        prior = rescaled_prior(
            smoothness / scale**2, priors.smoothness_shape, priors.smoothness_rate
        )
        state = scale, residuals, weights
        return Point(state, fit + prior[0], slope + prior[1], curvature + prior[2])

    def visit(log_scale: float) -> Point[_ScaledState, float] | None:
        if abs(log_scale) > MOST_LOG_SCALE:
            return None
        scale = math.exp(log_scale)
        residuals = maps.residuals * scale
        weights = maps.weigh(residuals, maps.trend, maps.weights.log_normalisers)
        return point(scale, residuals, weights) if weights.exact else None

    if (moved := langevin_step(point(1.0, maps.residuals, maps.weights), visit, rng)) is None:
        return smoothness
    scale, maps.residuals, maps.weights = moved
    maps.roughness *= scale**2
    return smoothness / scale**2


@kernel
def _likelihood(
    residuals: Floats32,
    weights: Floats32,
    totals: Floats,
    log_normalisers: Floats,
    counts: Ints32,
    sizes: Floats,
) -> tuple[float, float, float]:
    """The log likelihood less the trend's part, and its slope and expected curvature in log s."""
    topics = len(sizes)
    longest = run_length(topics) * topics
    first, second, observed = padded(longest), padded(longest), 0.0
    for start in range(0, len(counts), longest):
        found, values, shares = counts[start : start + longest], residuals[start:], weights[start:]
        for i in range(len(found)):
            observed += np.float64(found[i]) * values[i]
        for i in range(len(found)):  # Apart from the doubles, which would halve the vectors.
            first[i] += shares[i] * values[i]
            second[i] += shares[i] * values[i] * values[i]
    fit, slope, curvature = observed, observed, 0.0
    for k in range(topics):
        mean = square = 0.0
        for site in range(k, longest, topics):
            mean, square = mean + first[site] / totals[k], square + second[site] / totals[k]
        fit -= sizes[k] * log_normalisers[k]
        slope -= sizes[k] * mean
        curvature += sizes[k] * max(square - mean * mean, 0.0)
    return fit, slope, curvature


def shift_trend(
    effects: Floats,
    counts: Counts,
    design: Design,
    maps: Maps,
    variance: float,
    rng: np.random.Generator,
) -> Floats:
    """Move w with the residuals held, so that β moves with the trend, given G. Return w[K, P].

    Given β, the prior's smoothness ties w down, and its Gibbs step crawls where data is sparse.
    Given the residuals, only the data do: w is then the coefficient of a multinomial regression.
    """
    axes, sizes = design.spread, counts.by_topic
    observed = project(design.covariates, counts.by_site.astype(np.float32), maps.topics)
    curvature = sizes[:, None] * axes.values + 1 / variance

    def point(moved: Floats, trend: Floats32, weights: Weights) -> Point[_TrendState, Floats]:
        expected = project(design.covariates, weights.sites, maps.topics)
        expected *= (sizes / weights.totals)[:, None]
        pull = moved / variance
        log_density = np.vdot(moved, observed - pull / 2) - np.vdot(sizes, weights.log_normalisers)
        slope = axes.onto(observed - expected - pull)
        return Point((moved, trend, weights), float(log_density), slope, curvature)

    def visit(step: Floats) -> Point[_TrendState, Floats] | None:
        moved = effects + axes.back(step)
        trend = combine(design.covariates, moved)
        weights = maps.weigh(maps.residuals, trend, maps.weights.log_normalisers)
        return point(moved, trend, weights) if weights.exact else None

    if state := langevin_step(point(effects, maps.trend, maps.weights), visit, rng):
        effects, maps.trend, maps.weights = state
    return effects

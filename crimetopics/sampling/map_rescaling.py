"""Multiply the maps' residuals by s and divide δ by s².

Given the residuals, δ is known to within about (2 / sites)^½, so its Gibbs step crawls wherever the
data say little about most sites. This step holds residual · δ^½ instead, and only the data and δ's
prior resist it. Taking turns with the two is the interweaving of Yu and Meng ("To center or not to
center: that is not the question", 2011).
"""

import math

import numpy as np

from crimetopics.arrays import Floats, Floats32, Ints32
from crimetopics.sampling.assignment import Counts
from crimetopics.sampling.colouring import run_length
from crimetopics.sampling.gmrf import Maps, Weights
from crimetopics.sampling.hyperparameters import MOST_LOG_SCALE, Priors, rescaled_prior
from crimetopics.sampling.jit import kernel
from crimetopics.sampling.lanes import padded
from crimetopics.sampling.langevin import Point, langevin_step

_State = tuple[float, Floats32, Weights]


def rescale_maps(
    maps: Maps, counts: Counts, smoothness: float, priors: Priors, rng: np.random.Generator
) -> float:
    """Make the move, given G, and return δ."""

    def point(scale: float, residuals: Floats32, weights: Weights) -> Point[_State, float]:
        fit, slope, curvature = _likelihood(residuals, *weights, counts.by_site, counts.by_topic)
        prior = rescaled_prior(
            smoothness / scale**2, priors.smoothness_shape, priors.smoothness_rate
        )
        state = scale, residuals, weights
        return Point(state, fit + prior[0], slope + prior[1], curvature + prior[2])

    def visit(log_scale: float) -> Point[_State, float] | None:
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

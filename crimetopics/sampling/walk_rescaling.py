"""Stretch the walk about its mean over time by s, and divide τ by s².

This does for τ what rescaling the maps does for δ.
"""

import math

import numpy as np

from crimetopics.arrays import Floats
from crimetopics.sampling.hyperparameters import Priors, rescaled_prior
from crimetopics.sampling.period_fits import PeriodFits

# The spread of log s is drawn between these, evenly in its logarithm, so that none needs tuning.
_SPREADS = math.log(0.03), math.log(0.6)


def rescale_walk(
    walk: Floats, fits: PeriodFits, steadiness: float, priors: Priors, rng: np.random.Generator
) -> float:
    """Take one Metropolis step in log s, and return τ."""

    def log_prior(first: Floats, precision: float) -> float:
        prior = rescaled_prior(precision, priors.steadiness_shape, priors.steadiness_rate)
        return prior[0] - float((first**2).sum()) / (2 * priors.first_variance)

    scale = math.exp(rng.normal(0, math.exp(rng.uniform(*_SPREADS))))
    stretched = scale * walk + (1 - scale) / len(walk) * walk.sum(axis=0)
    proposed = fits.of(stretched)
    gain = log_prior(stretched[0], steadiness / scale**2) - log_prior(walk[0], steadiness)
    if gain + (proposed - fits.current).sum() < -rng.standard_exponential():
        return steadiness
    walk[:], fits.current = stretched, proposed
    return steadiness / scale**2

"""Moves of the whole walk, with the assignments summed out: bridges and rescaling.

Given the assignments, a period's proportions seem far better known than they are when topics
overlap. Moves that are judged by each period's likelihood without them can take much longer steps.
"""

import math
from typing import Protocol

import numpy as np

from crimetopics.arrays import Floats, Floats32, Indices
from crimetopics.sampling.core.fast_math import log32
from crimetopics.sampling.core.jit import kernel
from crimetopics.sampling.core.simd import LANES, last, load, padded, repeat, running_sum
from crimetopics.sampling.spatial.assignment import Tokens, in_lanes
from crimetopics.sampling.spatial.gmrf import Weights
from crimetopics.sampling.spatial.priors import Priors, rescaled_prior
from crimetopics.sampling.spatial.random_walk import softmax

_BATCH = 1024

# The spread of log s is drawn between these, evenly in its logarithm, so that none needs tuning.
_SPREADS = math.log(0.03), math.log(0.6)


class Fits(Protocol):
    """`current[M]` is each period's log likelihood, up to a constant. Moves keep it in step."""

    current: Floats

    def at(self, walk: Floats) -> Floats:
        """What `current` would be with another a[M, K]."""


class AssignedFits:
    """The fits of n[M, K], for tokens whose topics are given."""

    def __init__(self, by_period: Floats, walk: Floats) -> None:
        self._by_period = by_period
        self.current = self.at(walk)

    def at(self, walk: Floats) -> Floats:
        """What `current` would be with another a[M, K]."""
        return np.asarray(np.einsum("mk,mk->m", self._by_period, np.log(softmax(walk) + 1e-300)))


class PeriodFits:
    """The fits of tokens whose topics are summed out."""

    def __init__(self, tokens: Tokens, weights: Weights, walk: Floats) -> None:
        self._tokens, self._weights = tokens, weights
        self.current = self.at(walk)

    def at(self, walk: Floats) -> Floats:
        """What `current` would be with another a[M, K]."""
        rows = in_lanes(softmax(walk) / self._weights.totals)
        return _fit(*self._tokens[:3], rows, self._weights.sites, *walk.shape)


@kernel
def _fit(
    all_periods: Indices,
    all_cells: Indices,
    all_empirical: Floats32,
    proportions: Floats32,
    weights: Floats32,
    length: int,
    topics: int,
) -> Floats:
    fits, chances, width = np.zeros(length), padded(_BATCH), len(proportions) // length
    for start in range(0, len(all_empirical), _BATCH):
        periods, cells = all_periods[start:], all_cells[start:]
        empirical = all_empirical[start : start + _BATCH]
        for i in range(len(empirical)):
            m, d, total = periods[i] * width, cells[i] * topics, repeat(0)
            for k in range(0, width, LANES):
                total += load(proportions, m + k) * load(weights, d + k)
            chances[i] = last(running_sum(total))
        for i in range(len(empirical)):
            chances[i] = log32(chances[i] + empirical[i])
        for i in range(len(empirical)):
            fits[periods[i]] += chances[i]
    return fits


def bridge_walk(
    walk: Floats,
    fits: Fits,
    steadiness: float,
    first_variance: float,
    rng: np.random.Generator,
) -> None:
    """Redraw whole stretches of the walk, since a steady walk hardly bends one period at a time.

    Evenly spaced periods are held as posts. Each stretch between two moves towards a fresh draw
    from its prior, a Brownian bridge, in a way that keeps that prior. So its fit alone decides
    whether it is accepted. Spacing and step are random, so that none needs tuning.
    """
    periods = len(walk)
    spacing = int(2 * periods ** rng.random())
    first_post = -1 - int(spacing * rng.random())
    freshness = rng.random()
    normals = rng.standard_normal(walk.shape)
    given = 1 / steadiness, first_variance
    proposal = _propose(walk, first_post, spacing, freshness, *given, normals)
    allowances = rng.standard_exponential(periods // spacing + 2)
    _accept(walk, fits.current, proposal, fits.at(proposal), first_post, spacing, allowances)


@kernel
def _propose(
    walk: Floats,
    first_post: int,
    spacing: int,
    freshness: float,
    step_variance: float,
    first_variance: float,
    normals: Floats,
) -> Floats:
    """Mix each value's surprise, given the value before and the next post, with a fresh one."""
    (periods, topics), proposal = walk.shape, np.empty_like(walk)
    kept = math.sqrt(1 - freshness**2)
    for m in range(periods):
        ahead = (first_post - m) % spacing
        post, variance = m + ahead, step_variance if m else first_variance
        pull = variance / (variance + ahead * step_variance) if post < periods else 0.0
        spread = math.sqrt(variance * (1 - pull))
        for k in range(topics):
            target = pull * walk[post, k] if post < periods else 0.0
            old_mean = target + ((1 - pull) * walk[m - 1, k] if m else 0.0)
            new_mean = target + ((1 - pull) * proposal[m - 1, k] if m else 0.0)
            surprise = kept * (walk[m, k] - old_mean) + freshness * spread * normals[m, k]
            proposal[m, k] = new_mean + surprise
    return proposal


@kernel
def _accept(
    walk: Floats,
    fits: Floats,
    proposal: Floats,
    proposed: Floats,
    first_post: int,
    spacing: int,
    allowances: Floats,
) -> None:
    for stretch, post in enumerate(range(first_post, len(walk), spacing)):
        between, gain = range(max(post + 1, 0), min(post + spacing, len(walk))), 0.0
        for m in between:
            gain += proposed[m] - fits[m]
        if gain > -allowances[stretch]:
            for m in between:
                fits[m] = proposed[m]
                for k in range(walk.shape[1]):
                    walk[m, k] = proposal[m, k]


def rescale_walk(
    walk: Floats, fits: Fits, steadiness: float, priors: Priors, rng: np.random.Generator
) -> float:
    """Stretch the walk about its mean over time by s, and divide τ by s². Return τ.

    This Metropolis step in log s does for τ what rescaling the maps does for δ.
    """

    def log_prior(first: Floats, precision: float) -> float:
        prior = rescaled_prior(precision, priors.steadiness_shape, priors.steadiness_rate)
        return prior[0] - float((first**2).sum()) / (2 * priors.first_variance)

    scale = math.exp(rng.normal(0, math.exp(rng.uniform(*_SPREADS))))
    stretched = scale * walk + (1 - scale) / len(walk) * walk.sum(axis=0)
    proposed = fits.at(stretched)
    gain = log_prior(stretched[0], steadiness / scale**2) - log_prior(walk[0], steadiness)
    if gain + (proposed - fits.current).sum() < -rng.standard_exponential():
        return steadiness
    walk[:], fits.current = stretched, proposed
    return steadiness / scale**2

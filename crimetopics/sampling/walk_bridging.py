"""Redraw whole stretches of the walk, since a steady walk hardly bends one period at a time.

Evenly spaced periods are held as posts. Each stretch between two moves towards a fresh draw from
its prior, a Brownian bridge, in a way that keeps that prior. So its fit alone decides whether it
is accepted. Spacing and step are random, so that none needs tuning.
"""

import math

import numpy as np

from crimetopics.arrays import Floats
from crimetopics.sampling.jit import kernel
from crimetopics.sampling.period_fits import PeriodFits


def bridge_walk(
    walk: Floats,
    fits: PeriodFits,
    steadiness: float,
    first_variance: float,
    rng: np.random.Generator,
) -> None:
    """Take one Metropolis-Hastings step for each stretch."""
    periods = len(walk)
    spacing = int(2 * periods ** rng.random())
    first_post = -1 - int(spacing * rng.random())
    freshness = rng.random()
    normals = rng.standard_normal(walk.shape)
    given = 1 / steadiness, first_variance
    proposal = _propose(walk, first_post, spacing, freshness, *given, normals)
    allowances = rng.standard_exponential(periods // spacing + 2)
    _accept(walk, fits.current, proposal, fits.of(proposal), first_post, spacing, allowances)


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

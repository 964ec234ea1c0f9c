"""New documents under fixed topics η[D, K]. Each has a random key, so none affects another."""

from typing import NamedTuple

import numpy as np
from numpy import float32 as f32

from crimetopics.arrays import Floats, Floats32, Indices, Ints
from crimetopics.sampling.core.jit import inline, kernel
from crimetopics.sampling.core.random import Step, uniform
from crimetopics.sampling.core.simd import padded, pick
from crimetopics.sampling.text.documents import Documents, Routes, fixed_weights, special_weights

_ASSIGN, _LIKELIHOOD = int(Step.ASSIGN), int(Step.LIKELIHOOD)
# The earlier tokens that a left-to-right particle redraws before each new one.
_REDRAWN = 8


class Folded(NamedTuple):
    """Posterior means."""

    proportions: Floats  # [M, K] θ
    routed: Floats  # [M, 3] the tokens in topics, the own part and the background
    own: Floats32  # [tokens] the chance of being in the own part


@kernel
def fold_in(
    which: Ints,
    documents: Documents,
    keys: Indices,
    eta: Floats32,
    background: Floats32,
    priors: Routes,
    sweeps: tuple[int, int],
    out: Folded,
) -> None:
    """Gibbs-sample these documents' routes for (burn-in, samples) sweeps, and add to `out`."""
    topics, alpha, (burn_in, samples) = priors.topics, f32(priors.alpha), sweeps
    own, shared, unplaced = topics, topics + 1, topics + 2
    n, weights = np.empty(topics + 3, np.float32), padded(topics)
    for m in which:
        first, end = documents.starts[m], documents.starts[m + 1]
        terms, routes = documents.terms[first:end], np.full(end - first, unplaced)
        run = np.searchsorted(terms, terms)
        own_in_run = np.zeros(len(terms))
        n[:], n[unplaced] = 0, len(terms)
        for sweep in range(burn_in + samples):
            stream = keys[m, 0], keys[m, 1], _ASSIGN, sweep
            for i in range(len(terms)):
                old = routes[i]
                n[old] -= 1
                own_in_run[run[i]] -= old == own
                topical = len(terms) - 1 - n[own] - n[shared] - n[unplaced]
                empirical, chance = documents.empirical[first + i], background[terms[i]]
                if priors.special:
                    special, common = special_weights(
                        priors, topical, n[own], own_in_run[run[i]], n[shared], chance
                    )
                else:
                    fixed = fixed_weights(priors, f32(topical), n[shared], empirical, chance)
                    special, common = float(fixed[0]), float(fixed[1])
                total = _weigh(weights, n, alpha, eta[terms[i]])
                target = uniform(stream, i, 0) * (total + special + common)
                if target < total:
                    routes[i] = _draw(weights, topics, target, min(old, topics - 1))
                else:
                    routes[i] = shared if common and target >= total + special else own
                n[routes[i]] += 1
                own_in_run[run[i]] += routes[i] == own

            if sweep >= burn_in:
                topical = len(terms) - n[own] - n[shared]
                scale = 1 / (topical + topics * priors.alpha) / samples
                for k in range(topics):
                    out.proportions[m, k] += (n[k] + priors.alpha) * scale
                out.routed[m, 0] += topical / samples
                out.routed[m, 1] += n[own] / samples
                out.routed[m, 2] += n[shared] / samples
                for i in range(len(terms)):
                    out.own[first + i] += (routes[i] == own) / samples


@kernel
def left_to_right(
    which: Ints,
    documents: Documents,
    keys: Indices,
    eta: Floats32,
    alpha: float,
    particles: int,
    out: Floats,
) -> None:
    """Put each document's log probability under LDA in out[M], for a random order of its tokens.

    Wallach, Murray, Salakhutdinov and Mimno, "Evaluation methods for topic models" (ICML 2009),
    algorithm 3. Only a few earlier tokens are redrawn at each step, so the cost is linear.
    """
    topics = eta.shape[1]
    n, weights = np.empty(topics, np.float32), padded(topics)
    for m in which:
        terms = documents.terms[documents.starts[m] : documents.starts[m + 1]].copy()
        stream = keys[m, 0], keys[m, 1], _LIKELIHOOD, 0
        for i in range(1, len(terms)):
            other = int(uniform(stream, i, 0) * (i + 1))
            terms[i], terms[other] = terms[other], terms[i]

        chances, routes = np.zeros(len(terms)), np.zeros(len(terms), np.int64)
        for particle in range(1, particles + 1):
            stream, n[:], cursor = (keys[m, 0], keys[m, 1], _LIKELIHOOD, particle), 0, 0
            for i in range(len(terms)):
                for draw in range(min(i, _REDRAWN)):
                    cursor = (cursor + 1) % i
                    n[routes[cursor]] -= 1
                    total = _weigh(weights, n, f32(alpha), eta[terms[cursor]])
                    target = uniform(stream, i, 1 + draw) * total
                    routes[cursor] = _draw(weights, topics, target, routes[cursor])
                    n[routes[cursor]] += 1
                total = _weigh(weights, n, f32(alpha), eta[terms[i]])
                chances[i] += total / (i + topics * alpha) / particles
                routes[i] = pick(weights, topics, uniform(stream, i, 0) * total)
                n[routes[i]] += 1
        out[m] = np.log(chances).sum()


@inline
def _weigh(weights: Floats32, n: Floats32, alpha: f32, chances: Floats32) -> float:
    """Set each topic's weight, and return their sum."""
    total = f32(0)
    for k in range(len(chances)):
        weights[k] = (n[k] + alpha) * chances[k]
        total += weights[k]
    return float(total)


@inline
def _draw(weights: Floats32, topics: int, target: float, likely: int) -> int:
    """The topic at which the target falls. Putting a likely one first saves most searches."""
    if target < weights[likely]:
        return likely
    target, weights[likely] = target - weights[likely], 0
    return pick(weights, topics, target)

"""New documents under fixed topics η[D, K]. Each has a random key, so none affects another."""

from typing import NamedTuple

import numpy as np
from numba import int64 as i64
from numpy import float32 as f32
from numpy import uint64 as u64

from crimetopics.arrays import Floats, Floats32, Indices, Ints, Shorts
from crimetopics.sampling.core.jit import inline, kernel
from crimetopics.sampling.core.random import UNIFORMS_PER_SITE, Step, fill_uniforms, uniform
from crimetopics.sampling.core.simd import (
    LANES,
    last,
    load,
    padded,
    pick,
    repeat,
    running_sum,
    store,
)
from crimetopics.sampling.text.documents import Documents, Routes, aside_weights
from crimetopics.sampling.text.drawing import SUMS, next_lanes, search

_ASSIGN, _LIKELIHOOD = int(Step.ASSIGN), int(Step.LIKELIHOOD)
_TOGETHER = 8
# The earlier tokens that a left-to-right particle redraws before each new one.
_REDRAWN = 8


class Folded(NamedTuple):
    """Posterior means."""

    proportions: Floats  # [M, K] θ
    routed: Floats  # [M, 3] the tokens in topics, the own part and the background
    own: Floats32  # [tokens] the chance of being in the own part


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
    lengths = documents.starts[which + 1] - documents.starts[which]
    ordered = which[np.argsort(-lengths)]
    _fold_in(ordered, documents, keys, eta, background, priors, sweeps, out)


@kernel
def _fold_in(
    which: Ints,
    documents: Documents,
    keys: Indices,
    eta: Floats32,
    background: Floats32,
    priors: Routes,
    sweeps: tuple[int, int],
    out: Folded,
) -> None:
    """Documents come longest first, and take turns in groups.

    Each draw waits for the one before it in its document. It has no branch to mispredict, so the
    processor works on the group's other documents meanwhile.
    """
    topics, alpha, (burn_in, samples) = priors.topics, f32(priors.alpha), sweeps
    own, shared = topics, topics + 1
    width, sums = -(-topics // LANES) * LANES, padded(SUMS + topics)
    stride = width + LANES

    for first in range(0, len(which), _TOGETHER):
        group = which[first : first + _TOGETHER]
        tokens, lengths, rows = _lay_out(group, documents, eta, background, width)
        routes, row_of, empirical, chances = tokens
        n, own_in_row = padded(_TOGETHER * stride), padded(len(rows) // width)
        uniforms, made = padded(len(routes)), padded(lengths[0])

        for sweep in range(burn_in + samples):
            for d, m in enumerate(group):
                stream = i64(keys[m, 0]), i64(keys[m, 1]), i64(_ASSIGN), sweep
                fill_uniforms(made, stream, i64(0), -(-lengths[d] // UNIFORMS_PER_SITE))
                for i in range(lengths[d]):
                    uniforms[u64(i * _TOGETHER + d)] = made[i]
                n[d * stride + routes[d]] -= 1

            active = len(group)
            for i in range(lengths[0]):
                while lengths[active - 1] <= i:
                    active -= 1
                for d in range(active):
                    token, counts = u64(i * _TOGETHER + d), d * stride
                    row, lanes, j = row_of[token], repeat(0), 0
                    while j < width:
                        lanes += load(rows, row * width + j) * (load(n, counts + j) + repeat(alpha))
                        store(sums, SUMS + j, lanes)
                        j = next_lanes(j)
                    lanes = running_sum(lanes)
                    store(sums, 1, lanes)

                    of_own, fellows = empirical[token], f32(lengths[d] - 1 if sweep else i)
                    if priors.special:
                        own_in_row[row] -= f32(routes[token] == own)
                        of_own = own_in_row[row]
                    n_own, n_shared = n[u64(counts + own)], n[u64(counts + shared)]
                    to_own, to_shared = aside_weights(
                        priors, fellows, n_own, n_shared, of_own, chances[token]
                    )
                    total = last(lanes)
                    target = uniforms[token] * (total + to_own + to_shared)
                    aside = own * (target > total) + (target > total + to_own)
                    routes[token] = new = max(search(sums, topics, target), aside)
                    if priors.special:
                        own_in_row[row] += f32(new == own)
                    # The next token leaves now, since a wide load would wait for a fresh store.
                    n[u64(counts + new)] += f32(1)
                    n[u64(counts + routes[token + u64(_TOGETHER)])] -= f32(1)

            for d in range(len(group) if sweep >= burn_in else 0):
                m, counts = group[d], d * stride
                n_own, n_shared = n[counts + own], n[counts + shared]
                topical = lengths[d] - np.float64(n_own) - n_shared
                scale = 1 / (topical + topics * priors.alpha) / samples
                for k in range(topics):
                    out.proportions[m, k] += (n[u64(counts + k)] + priors.alpha) * scale
                out.routed[m, 0] += topical / samples
                out.routed[m, 1] += n_own / samples
                out.routed[m, 2] += n_shared / samples
                start, share = documents.starts[m], f32(1 / samples)
                for i in range(lengths[d] if n_own else 0):
                    out.own[u64(start + i)] += share * f32(routes[u64(i * _TOGETHER + d)] == own)


@inline
def _lay_out(
    group: Ints, documents: Documents, eta: Floats32, background: Floats32, width: int
) -> tuple[tuple[Shorts, Indices, Floats32, Floats32], Ints, Floats32]:
    """A group's tokens in turns, its documents' lengths, and padded rows of η for their terms.

    A token has a route, a row, an empirical weight and a chance in the background. Its route is
    K + 2 until it is drawn, as is that of a place beyond the end of a document.
    """
    starts, terms, topics = documents.starts, documents.terms, eta.shape[1]
    size = (starts[group[0] + 1] - starts[group[0]] + 1) * _TOGETHER
    routes, row_of = np.empty(size, np.uint16), np.empty(size, np.uint32)
    empirical, chances, lengths = padded(size), padded(size), np.empty(len(group), np.int64)
    for token in range(size):
        routes[token] = topics + 2
    row = -1
    for d, m in enumerate(group):
        lengths[d] = starts[m + 1] - starts[m]
        for i in range(lengths[d]):
            token, given = i * _TOGETHER + d, starts[m] + i
            row += i == 0 or terms[given] != terms[given - 1]
            row_of[token], empirical[token] = row, documents.empirical[given]
            chances[token] = background[terms[given]]
    rows = padded((row + 1) * width)
    for d, m in enumerate(group):
        for i in range(lengths[d]):
            start, term = row_of[i * _TOGETHER + d] * width, terms[starts[m] + i]
            for k in range(topics):
                rows[u64(start + k)] = eta[term, k]
    return (routes, row_of, empirical, chances), lengths, rows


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

"""The inner loop of collapsed Gibbs sampling (Griffiths and Steyvers, PNAS 2004).

Topic k's weight is (G[k, d] + γ_d) c_k, with c_k = (n[m, k] + α) / (G_k + Σγ). With dense lists
all topics are weighed. With sparse ones, as in Yao, Mimno and McCallum (KDD 2009), the total is a
sum over the few topics in the term's list, and a small remainder γ_d Σc.

A token's present route comes first in its draw. Most tokens keep theirs, which needs no search and
changes no count, so the processor can run ahead to the next token.

A sparse list's tail enters the total as an upper bound, and is weighed only if the draw falls on
that bound. A draw that passes the tail's true weight is made again from the true total, so every
route keeps its exact chance. So a long list costs little more than a short one.
"""

from typing import Any

import numpy as np
from numba import int64 as i64
from numpy import float32 as f32
from numpy import uint64 as u64

from crimetopics.arrays import Floats, Floats32, Indices, Ints, Shorts
from crimetopics.sampling.core.jit import inline, kernel
from crimetopics.sampling.core.random import UNIFORMS_PER_SITE, Stream, fill_uniforms, uniform
from crimetopics.sampling.core.simd import (
    LANES,
    gather,
    last,
    load,
    padded,
    prefetch,
    repeat,
    running_sum,
    store,
)
from crimetopics.sampling.text.documents import Documents, Routes, aside_weights
from crimetopics.sampling.text.drawing import SUMS, next_lanes, search
from crimetopics.sampling.text.term_lists import (
    BACKGROUND,
    CAP,
    CHANCE,
    FIRST_TOPIC,
    HEAD,
    OWN,
    PRIOR,
    SIZE,
    TAIL,
    TermLists,
    dense_slot,
    dense_start,
    remove,
    sparse_slot,
)

# The list of the token this far ahead is fetched, a cache line of counts at a time.
_AHEAD, _LINE = 16, 16
# Uniforms are made in batches that stay in the cache: those of one span, and of this many sites.
_SITES = 256


@kernel
def resample(
    spans: Ints,
    documents: Documents,
    routes: Shorts,
    slots: Shorts | None,
    lists: TermLists,
    totals: Floats,
    priors: Routes,
    gamma_sum: float,
    stream: Stream,
) -> None:
    """Redraw the tokens of each of spans[n, 3]: a document, a first token and one past the last.

    `totals[K + 2]` holds each route's tokens, and is kept up to date. `slots` says where each
    token was last seen in a sparse list. It is None for dense lists, which compile apart.
    """
    topics, alpha, terms = priors.topics, f32(priors.alpha), documents.terms
    starts, listed, counts = lists
    own, shared, zero = u64(topics), u64(topics + 1), topics + LANES
    # `elsewhere` is Σγ and each topic's tokens in other documents. The other routes are counted
    # like topics, and an infinite one gives them no weight as such.
    n, c, elsewhere, sums = padded(topics), padded(topics), padded(topics), padded(SUMS + zero)
    tail_sums = padded(SUMS + zero)
    elsewhere[own] = elsewhere[shared] = np.inf
    # Read from `zero − k` on, these ones mask weight k.
    tally, others = np.empty(topics + 2, np.int32), padded(2 * zero + TAIL)
    for k in range(len(others)):
        others[k] = k != zero
    sites = i64(_SITES)
    for span in range(len(spans)):
        sites = max(sites, _SITES + (spans[span, 2] - spans[span, 1]) // UNIFORMS_PER_SITE)
    uniforms, site, used = padded(UNIFORMS_PER_SITE * sites), i64(0), UNIFORMS_PER_SITE * sites
    # In SW, where the current term ends in its document, and its tokens on the own route there.
    run_end, own_of_term = 0, f32(0)
    if not len(spans):
        return
    span_ahead, ahead = u64(0), u64(spans[0, 1])
    for _ in range(_AHEAD):
        span_ahead, ahead = _next_token(spans, span_ahead, ahead)

    for span in range(len(spans)):
        document, first, end = spans[span, 0], spans[span, 1], spans[span, 2]
        if used + end - first > UNIFORMS_PER_SITE * sites:
            fill_uniforms(uniforms, stream, site, sites)
            site, used = site + sites, 0
        offset, used = u64(used - first), used + end - first
        for k in range(topics + 2):
            tally[k] = 0
        for i in range(u64(documents.starts[document]), u64(documents.starts[document + 1])):
            tally[routes[i]] += 1
        for k in range(topics + 2):
            n[k] = tally[k]
            totals[k] -= tally[k]
        all_c = 0.0
        for k in range(topics):
            elsewhere[k] = totals[k] + gamma_sum
            c[k] = (n[k] + alpha) / (n[k] + elsewhere[k])
            all_c += c[k]
        fellows = f32(documents.starts[document + 1] - documents.starts[document] - 1)
        more_routes = priors.special | (priors.background_weight + documents.empirical[first] > 0)

        for i in range(u64(first), u64(end)):
            span_ahead, ahead = _next_token(spans, span_ahead, ahead)
            old = routes[i]
            if slots is None:
                soon, start = dense_start(terms[ahead], topics), dense_start(terms[i], topics)
            else:
                soon, start = i64(starts[terms[ahead]]), i64(starts[terms[i]])
            prefetch(counts, soon)
            prefetch(counts, soon + _LINE)
            prior, place = counts[u64(start + PRIOR)], start + FIRST_TOPIC
            if slots is None:
                prefetch(counts, soon + FIRST_TOPIC + topics - 1)
                for line in range(2 * _LINE, FIRST_TOPIC + topics - 1, _LINE):
                    prefetch(counts, soon + line)
                size, slot = topics, dense_slot(i64(old), topics)
                lanes = _weigh_all(counts, place, prior, c, others, zero - old, topics, sums)
            else:
                prefetch(counts, soon + TAIL - 1)
                prefetch(listed, soon)
                prefetch(listed, soon + TAIL - 1)
                size, slot = HEAD, i64(slots[i])
                if listed[u64(start + slot)] != old:
                    slots[i] = slot = sparse_slot(listed, start, i64(old))
                mask = zero + FIRST_TOPIC - slot
                lanes = _weigh_listed(listed, counts, place, c, others, mask, HEAD, sums)

            without, held = n[old] - f32(1), counts[u64(start + slot)] - f32(1)
            c_without = (without + alpha) / (without + elsewhere[old])
            stay, to_own, aside = (held + prior) * c_without, f32(0), f32(0)
            if more_routes:
                not_own = others[u64(zero + slot - OWN)]
                not_shared = others[u64(zero + slot - BACKGROUND)]
                in_own, in_shared = f32(1) - not_own, f32(1) - not_shared
                n_own, n_shared = n[own] - in_own, n[shared] - in_shared
                of_own, chance = documents.empirical[i], counts[u64(start + CHANCE)]
                if priors.special:
                    if i64(i) >= run_end:
                        run_end, own_of_term = _own_in_run(terms, routes, i64(i), end, topics)
                    of_own = own_of_term - in_own
                    chance = counts[u64(start + BACKGROUND)] - in_shared + prior
                    chance /= f32(totals[shared] + n_shared + gamma_sum)
                to_own, aside = aside_weights(priors, fellows, n_own, n_shared, of_own, chance)
                stay += to_own * in_own + aside * in_shared
                to_own *= not_own
                aside = to_own + aside * not_shared
            unlisted, bound = aside, f32(0)
            if slots is not None:
                other_c = f32(all_c - c[old])
                unlisted, bound = aside + prior * other_c, counts[u64(start + CAP)] * other_c
            known = unlisted + last(lanes)

            target = uniforms[i + offset] * (stay + known + bound) - stay
            if target < 0:
                continue
            in_tail = False
            if slots is not None and (target >= known) & (bound > 0):
                rest, mask = i64(listed[u64(start + SIZE)]) - HEAD, zero + TAIL - slot
                tail = _weigh_listed(listed, counts, start + TAIL, c, others, mask, rest, tail_sums)
                store(tail_sums, 1, tail)
                if target >= known + last(tail):
                    target = f32(uniform(stream, i64(i), 2)) * (stay + known + last(tail)) - stay
                    if target < 0:
                        continue
                in_tail = (target >= known) & (rest > 0)

            if in_tail:
                chosen = TAIL + search(tail_sums, rest, target - known)
            elif target >= unlisted:
                store(sums, 1, lanes)
                chosen = FIRST_TOPIC + search(sums, size, target - unlisted)
                if slots is not None and counts[u64(start + chosen)] == 0:
                    continue  # Rounding fell on an unused slot.
            elif slots is None or target < aside:
                chosen = OWN if target < to_own else BACKGROUND
            else:
                topic = _any_topic(c, others, zero - old, sums, topics, uniform(stream, i64(i), 1))
                chosen = sparse_slot(listed, start, topic)
            counts[u64(start + slot)] = held
            counts[u64(start + chosen)] += f32(1)
            if slots is None:
                new = u64(chosen - FIRST_TOPIC if chosen >= FIRST_TOPIC else chosen + topics)
            else:
                new, slots[i] = u64(listed[u64(start + chosen)]), chosen
                grown = counts[u64(start + chosen)] * f32(chosen >= TAIL)
                counts[u64(start + CAP)] = max(counts[u64(start + CAP)], grown)
                if (counts[u64(start + slot)] == 0) & (slot >= FIRST_TOPIC):
                    remove(listed, counts, start, slot)

            all_c += np.float64(c_without) - c[old]
            n[old], c[old] = without, c_without
            count = n[new] + f32(1)
            c_with = (count + alpha) / (count + elsewhere[new])
            all_c += np.float64(c_with) - c[new]
            n[new], c[new], routes[i] = count, c_with, new
            if priors.special:
                own_of_term += f32(new == own) - f32(old == own)

        for k in range(topics + 2):
            totals[k] += n[k]


@inline
def _next_token(spans: Ints, span: u64, token: u64) -> tuple[u64, u64]:
    """The span and token that follow, or after the last, the last span's first token.

    What lies between two spans is another thread's, and fetching its lists would slow both.
    """
    if token + u64(1) < u64(spans[span, 2]):
        return span, token + u64(1)
    span = min(span + u64(1), u64(len(spans) - 1))
    return span, u64(spans[span, 1])


@inline
def _weigh_all(
    counts: Floats32,
    place: int,
    prior: f32,
    c: Floats32,
    others: Floats32,
    mask: int,
    size: int,
    sums: Floats32,
) -> Any:
    """The lanes' running sum of (G + γ) c over a dense list, times `others` from `mask` on."""
    lanes, j = repeat(0), 0
    while j < size:
        lanes += (load(counts, place + j) + repeat(prior)) * load(others, mask + j) * load(c, j)
        store(sums, SUMS + j, lanes)
        j = next_lanes(j)
    return running_sum(lanes)


@inline
def _weigh_listed(
    listed: Shorts,
    counts: Floats32,
    place: int,
    c: Floats32,
    others: Floats32,
    mask: int,
    size: int,
    sums: Floats32,
) -> Any:
    """The same of G c, over `size` slots of a sparse list."""
    lanes, j = repeat(0), 0
    while j < size:
        lanes += load(counts, place + j) * load(others, mask + j) * gather(c, listed, place + j)
        store(sums, SUMS + j, lanes)
        j = next_lanes(j)
    return running_sum(lanes)


@inline
def _own_in_run(terms: Indices, routes: Shorts, first: int, end: int, own: int) -> tuple[int, f32]:
    """Where the run of one term from token `first` ends, and its tokens on the `own` route."""
    after, count = first, f32(0)
    while after < end and terms[after] == terms[first]:
        count += f32(routes[after] == own)
        after += 1
    return after, count


@inline
def _any_topic(
    c: Floats32, others: Floats32, mask: int, sums: Floats32, topics: int, draw: float
) -> int:
    """A topic with a chance in proportion to c, times `others` from `mask` on."""
    lanes = repeat(0)
    for j in range(0, topics, LANES):
        lanes += load(c, j) * load(others, mask + j)
        store(sums, SUMS + j, lanes)
    store(sums, 1, running_sum(lanes))
    return search(sums, topics, f32(draw) * sums[LANES])

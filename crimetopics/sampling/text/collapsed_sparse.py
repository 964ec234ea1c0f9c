"""The inner loop of collapsed Gibbs sampling (Griffiths and Steyvers, PNAS 2004).

Topic k's weight is (G[k, d] + γ_d) c_k, with c_k = (n[m, k] + α) / (G_k + Σγ). As in Yao, Mimno
and McCallum (KDD 2009), that is a sum over the few topics in the term's list, and a small dense
remainder. The list is weighed and searched eight slots at a time, without branches.
"""

from typing import NamedTuple

import numpy as np
from numpy import float32 as f32
from numpy import uint64 as u64

from crimetopics.arrays import Floats, Floats32, Ints, Shorts
from crimetopics.sampling.core.jit import inline, kernel
from crimetopics.sampling.core.random import Stream, uniform
from crimetopics.sampling.core.simd import (
    LANES,
    count_below,
    gather,
    last,
    load,
    one_at,
    padded,
    pick,
    prefetch,
    repeat,
    running_sum,
    store,
)
from crimetopics.sampling.text.documents import (
    AHEAD,
    BACKGROUND,
    FIRST_TOPIC,
    OWN,
    Documents,
    Routes,
    TermLists,
    fixed_weights,
    slot_for,
    special_weights,
)


class Assignments(NamedTuple):
    """Each token's route, and that route's slot in its term's list."""

    routes: Shorts
    slots: Shorts


@kernel
def resample_sparse(
    spans: Ints,
    documents: Documents,
    state: Assignments,
    lists: TermLists,
    totals: Floats,
    priors: Routes,
    gamma: Floats32,
    gamma_sum: float,
    background: Floats32,
    uniforms: Floats32,
    stream: Stream,
) -> None:
    """Redraw the tokens of each of spans[n, 3]: a document, a first token and one past the last.

    `totals[K + 2]` holds each route's tokens, and is kept up to date.
    """
    topics, terms, (routes, slots) = priors.topics, documents.terms, state
    starts, sizes, listed, counts = lists
    alpha = f32(priors.alpha)
    own, shared, final = u64(topics), u64(topics + 1), u64(len(terms) - 1)
    # Σγ and each topic's tokens in other documents. The other routes are counted like topics, and
    # this gives them next to no weight.
    elsewhere = np.full(topics + 2, 1e25, np.float32)
    n, c, running = np.empty(topics + 2, np.float32), padded(topics + 2), padded(topics)
    # In SW, where the current term ends in its document, and its tokens on the own route there.
    run_end, own_of_term = u64(0), 0.0

    for document, first, end in spans:
        n[:] = 0
        for i in range(u64(documents.starts[document]), u64(documents.starts[document + 1])):
            n[routes[i]] += 1
        others = f32(documents.starts[document + 1] - documents.starts[document] - 1)
        for k in range(topics + 2):
            totals[k] -= n[k]
        for k in range(topics):
            elsewhere[k] = totals[k] + gamma_sum
        for k in range(topics + 2):
            c[k] = (n[k] + alpha) / (n[k] + elsewhere[k])
        all_c = np.float64(c.sum())

        for i in range(u64(first), u64(end)):
            soon = starts[terms[min(i + u64(AHEAD), final)]]
            prefetch(counts, soon + FIRST_TOPIC)
            prefetch(listed, soon + FIRST_TOPIC)
            term, old, slot = terms[i], routes[i], slots[i]
            start, size = np.int64(starts[term]), np.int64(sizes[term])
            draw, prior, empirical = uniforms[i], gamma[term], documents.empirical[i]
            all_c += _move(old, f32(-1), n, c, elsewhere, alpha)

            topical = others - n[own] - n[shared]
            own_weight, aside = fixed_weights(
                priors, topical, n[shared], empirical, background[term]
            )
            aside += own_weight
            if priors.special:
                if i >= run_end:
                    run_end, own_of_term = u64(i), 0.0
                    while run_end < u64(end) and terms[run_end] == term:
                        own_of_term += routes[run_end] == own
                        run_end += u64(1)
                own_of_term -= old == own
                in_background = counts[start + BACKGROUND] - (old == shared) + prior
                chance = in_background / (totals[shared] + n[shared] + gamma_sum)
                special, common = special_weights(
                    priors, topical, n[own], own_of_term, n[shared], chance
                )
                own_weight, aside = f32(special), f32(special + common)

            # The token leaves its list only after this: a wide load would wait for that store.
            sparse, place = aside, start + FIRST_TOPIC
            for j in range(0, size, LANES):
                present = load(counts, place + j) - one_at(slot - FIRST_TOPIC - j)
                sums = running_sum(present * gather(c, listed, place + j))
                store(running, j, sums + repeat(sparse))
                sparse += last(sums)
            counts[u64(start + slot)] -= f32(1)

            target = draw * (sparse + prior * f32(all_c))
            if target < sparse:
                chosen = OWN + np.int64(target >= own_weight) + np.int64(target >= aside)
                for j in range(0, size, LANES):
                    chosen += count_below(load(running, j), repeat(target))
                chosen = min(chosen, FIRST_TOPIC + size - 1)
            else:
                topic = pick(c, topics, uniform(stream, i, 1) * all_c)
                chosen = np.int64(slot_for(lists, term, topic))

            new = listed[u64(start + chosen)]
            counts[u64(start + chosen)] += f32(1)
            routes[i], slots[i] = new, chosen
            all_c += _move(new, f32(1), n, c, elsewhere, alpha)
            if priors.special:
                own_of_term += new == own
        for k in range(topics + 2):
            totals[k] += n[k]


@inline
def _move(k: int, step: f32, n: Floats32, c: Floats32, elsewhere: Floats32, alpha: f32) -> f32:
    """Add `step` tokens to route k, and return the change in c[k]."""
    before, count = c[k], n[k] + step
    after = (count + alpha) / (count + elsewhere[k])
    n[k], c[k] = count, after
    return f32(after - before)

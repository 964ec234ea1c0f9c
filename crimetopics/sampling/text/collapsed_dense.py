"""The inner loop of collapsed Gibbs sampling when topics are few: weigh them all, eight at a time.

Every term's list has all topics in order. A token's present route comes first in the draw. Most
tokens keep theirs, which changes no count, so the processor can run ahead to the next token.
"""

import numpy as np
from numpy import float32 as f32
from numpy import uint64 as u64

from crimetopics.arrays import Floats, Floats32, Ints, Shorts
from crimetopics.sampling.core.jit import kernel
from crimetopics.sampling.core.simd import (
    LANES,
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
    FIRST_TOPIC,
    Documents,
    Routes,
    TermLists,
    fixed_weights,
)

# Beyond this many topics, short lists are quicker.
MOST_TOPICS = 64


@kernel
def resample_dense(
    spans: Ints,
    documents: Documents,
    routes: Shorts,
    lists: TermLists,
    totals: Floats,
    priors: Routes,
    gamma: Floats32,
    gamma_sum: float,
    background: Floats32,
    uniforms: Floats32,
) -> None:
    """Redraw the tokens of each span, as `resample_sparse` does, for all models but SW and SWB."""
    topics, terms, starts, counts = priors.topics, documents.terms, lists.starts, lists.counts
    alpha, final = f32(priors.alpha), u64(len(terms) - 1)
    n, c, weights, elsewhere = padded(topics), padded(topics), padded(topics), padded(topics)
    # The other routes are counted like topics, and this gives them no weight as such.
    elsewhere[topics] = elsewhere[topics + 1] = np.inf

    for document, first, end in spans:
        n[:] = 0
        for i in range(u64(documents.starts[document]), u64(documents.starts[document + 1])):
            n[routes[i]] += 1
        for k in range(topics + 2):
            totals[k] -= n[k]
        for k in range(topics):
            elsewhere[k] = totals[k] + gamma_sum
            c[k] = (n[k] + alpha) / (n[k] + elsewhere[k])
        length = f32(documents.starts[document + 1] - documents.starts[document])
        topical = length - n[topics] - n[topics + 1]

        for i in range(u64(first), u64(end)):
            soon = starts[terms[min(i + u64(AHEAD), final)]]
            prefetch(counts, soon)
            prefetch(counts, soon + FIRST_TOPIC + topics)
            start, prior, old = np.int64(starts[terms[i]]), gamma[terms[i]], routes[i]
            in_topic, in_own, in_shared = f32(old < topics), f32(old == topics), f32(old > topics)
            held = u64(start + (FIRST_TOPIC + old if old < topics else old - topics))
            sums = repeat(0)
            for j in range(0, topics, LANES):
                others = load(c, j) * (repeat(1) - one_at(old - j))
                row = (load(counts, start + FIRST_TOPIC + j) + repeat(prior)) * others
                store(weights, j, row)
                sums += row

            without = n[old] - f32(1)
            c_without = (without + alpha) / (without + elsewhere[old])
            own, shared = fixed_weights(
                priors,
                topical - in_topic,
                n[topics + 1] - in_shared,
                documents.empirical[i],
                background[terms[i]],
            )
            stay = max(counts[held] - f32(1), f32(0)) + prior
            stay = stay * c_without + own * in_own + shared * in_shared
            own *= f32(1) - in_own
            aside = own + shared * (f32(1) - in_shared)
            target = uniforms[i] * (stay + aside + last(running_sum(sums))) - stay
            if target < 0:
                continue

            if target < aside:
                slot = np.int64(target >= own)
                new = u64(topics + slot)
            else:
                new = u64(pick(weights, topics, target - aside))
                slot = FIRST_TOPIC + np.int64(new)
            n[old], c[old] = without, c_without
            counts[held] -= f32(1)
            counts[u64(start + slot)] += f32(1)
            n[new] += f32(1)
            c[new] = (n[new] + alpha) / (n[new] + elsewhere[new])
            routes[i], topical = new, topical - in_topic + f32(new < u64(topics))

        for k in range(topics + 2):
            totals[k] += n[k]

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
    OWN,
    Documents,
    Routes,
    TermLists,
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
    uniforms: Floats32,
) -> None:
    """Redraw the tokens of each span, as `resample_sparse` does, for LDA and the λ mixture."""
    topics, terms, starts, counts = priors.topics, documents.terms, lists.starts, lists.counts
    alpha, all_alpha, final = f32(priors.alpha), f32(topics * priors.alpha), u64(len(terms) - 1)
    n, c, weights, elsewhere = padded(topics), padded(topics), padded(topics), padded(topics)
    # The own route is counted like a topic, and this gives it no weight as one.
    elsewhere[topics] = np.inf

    for document, first, end in spans:
        n[:] = 0
        for i in range(u64(documents.starts[document]), u64(documents.starts[document + 1])):
            n[routes[i]] += 1
        for k in range(topics + 1):
            totals[k] -= n[k]
        for k in range(topics):
            elsewhere[k] = totals[k] + gamma_sum
            c[k] = (n[k] + alpha) / (n[k] + elsewhere[k])
        length = f32(documents.starts[document + 1] - documents.starts[document])
        topical = length - n[topics]

        for i in range(u64(first), u64(end)):
            soon = starts[terms[min(i + u64(AHEAD), final)]]
            prefetch(counts, soon)
            prefetch(counts, soon + FIRST_TOPIC + topics)
            start, prior, old = np.int64(starts[terms[i]]), gamma[terms[i]], routes[i]
            in_topic = f32(old < topics)
            held = u64(start + (FIRST_TOPIC + old if old < topics else OWN))
            sums = repeat(0)
            for j in range(0, topics, LANES):
                others = load(c, j) * (repeat(1) - one_at(old - j))
                row = (load(counts, start + FIRST_TOPIC + j) + repeat(prior)) * others
                store(weights, j, row)
                sums += row

            without = n[old] - f32(1)
            c_without = (without + alpha) / (without + elsewhere[old])
            own = documents.empirical[i] * (topical - in_topic + all_alpha)
            stay = max(counts[held] - f32(1), f32(0)) + prior
            stay, own = stay * c_without + own * (f32(1) - in_topic), own * in_topic
            target = uniforms[i] * (stay + own + last(running_sum(sums))) - stay
            if target < 0:
                continue

            new = u64(topics if target < own else pick(weights, topics, target - own))
            n[old], c[old] = without, c_without
            counts[held] -= f32(1)
            counts[u64(start + (FIRST_TOPIC + np.int64(new) if new < u64(topics) else OWN))] += f32(
                1
            )
            n[new] += f32(1)
            c[new] = (n[new] + alpha) / (n[new] + elsewhere[new])
            routes[i], topical = new, topical - in_topic + f32(new < u64(topics))

        for k in range(topics + 1):
            totals[k] += n[k]

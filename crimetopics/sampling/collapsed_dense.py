"""The inner loop of collapsed Gibbs sampling when topics are few: weigh them all, eight at a time.

Every term's list has all topics in order. Counts change by whole rows of lanes, so no address
depends on a draw, and the processor can start on a token before the last is decided.
"""

import numpy as np
from numpy import float32 as f32
from numpy import uint64 as u64

from crimetopics.arrays import Floats, Floats32, Ints, Shorts
from crimetopics.sampling.documents import Documents, Routes
from crimetopics.sampling.jit import kernel
from crimetopics.sampling.lanes import (
    LANES,
    count_below,
    last,
    load,
    one_at,
    padded,
    prefetch,
    repeat,
    running_sum,
    store,
)
from crimetopics.sampling.term_lists import AHEAD, FIRST_TOPIC, OWN, TermLists

# Beyond this many topics, short lists are quicker.
MOST_TOPICS = 40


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
    alpha, all_alpha, final = repeat(priors.alpha), f32(topics * priors.alpha), u64(len(terms) - 1)
    n, running, elsewhere = padded(topics), padded(topics), padded(topics)
    elsewhere[topics:] = np.inf

    for document, first, end in spans:
        n[:] = 0
        for i in range(u64(documents.starts[document]), u64(documents.starts[document + 1])):
            n[routes[i]] += 1
        for k in range(topics + 1):
            totals[k] -= n[k]
        for k in range(topics):
            elsewhere[k] = totals[k] + gamma_sum
        length = documents.starts[document + 1] - documents.starts[document]
        topical, n[topics] = length - np.int64(n[topics]), 0

        for i in range(u64(first), u64(end)):
            soon = starts[terms[min(i + u64(AHEAD), final)]]
            prefetch(counts, soon)
            prefetch(counts, soon + FIRST_TOPIC + topics)
            start, prior = np.int64(starts[terms[i]]), repeat(gamma[terms[i]])
            # The own route is lane −1, which is in no row.
            old = np.int64(routes[i]) if routes[i] < topics else -1
            topical -= old >= 0
            place, total = start + FIRST_TOPIC, f32(0)
            for j in range(0, topics, LANES):
                here = load(n, j) - one_at(old - j)
                present = load(counts, place + j) - one_at(old - j) + prior
                sums = running_sum(present * (here + alpha) / (here + load(elsewhere, j)))
                store(running, j, sums + repeat(total))
                total += last(sums)

            own_weight = documents.empirical[i] * (f32(topical) + all_alpha)
            target = uniforms[i] * (total + own_weight) - own_weight
            new = -np.int64(target < 0)
            for j in range(0, topics, LANES):
                new += count_below(load(running, j), repeat(target))
            new = min(new, np.int64(topics - 1))
            for j in range(0, topics, LANES):
                change = one_at(new - j) - one_at(old - j)
                store(n, j, load(n, j) + change)
                store(counts, place + j, load(counts, place + j) + change)
            topical += new >= 0
            counts[u64(start + OWN)] += f32(np.int64(new < 0) - np.int64(old < 0))
            routes[i] = new if new >= 0 else topics

        n[topics] = length - topical
        for k in range(topics + 1):
            totals[k] += n[k]

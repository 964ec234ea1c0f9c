"""The maps' inner loops. Arrays over sites are flat and padded: site d·K + k is topic k of cell d.

Each kernel works through the bands that it is given and writes one row of sums for each, so the
sums do not depend on how bands are shared among threads.
"""

import numpy as np
from numpy import float32 as f32

from crimetopics.arrays import Floats, Floats32, Ints, Ints32
from crimetopics.sampling.colouring import RUN, Layout
from crimetopics.sampling.elementary import exp32
from crimetopics.sampling.jit import inline, kernel
from crimetopics.sampling.lanes import LANES, load, padded, repeat, store
from crimetopics.sampling.random import UNIFORMS_PER_SITE, Stream, fill_uniforms
from crimetopics.sampling.slice import slice_sites


@kernel
def update_bands(
    bands: Ints,
    layout: Layout,
    fields: Floats32,
    pulls: Floats32,
    counts: Ints32,
    log_rates: Floats,
    smoothness: float,
    kappa: float,
    stream: Stream,
    sums: Floats32,
) -> None:
    """Slice-sample each free β once, given RXw (empty without covariates), G, log u[K] and δ.

    Then put the band's greatest β, Σ β and Σ (β − neighbour's β)² in sums[band, 3, K + LANES].
    """
    topics = len(log_rates)
    uniforms = np.empty((UNIFORMS_PER_SITE, RUN * topics), np.float32)
    means, precisions = padded(RUN * topics), padded(RUN * topics)
    rates = _for_each_site(log_rates)
    starts, neighbours, edges = layout.starts, layout.neighbours, layout.edges
    for band in bands:
        first_cell, first_run, first_edge = layout.bands[band]
        end_cell, end_run, end_edge = layout.bands[band + 1]
        for run in range(first_run, end_run):
            first, end = layout.runs[run]
            # Last lanes first, since a store spills into the next cell's first topics.
            for k in range((topics - 1) // LANES * LANES, -1, -LANES):
                for d in range(np.uint32(first), np.uint32(end)):
                    around = load(pulls, d * topics + k) if len(pulls) else repeat(0)
                    for entry in range(starts[d], starts[d + np.uint32(1)]):
                        around += load(fields, neighbours[entry] * topics + k)
                    weight = f32(starts[d + np.uint32(1)] - starts[d]) + f32(kappa)
                    site = (np.int64(d) - first) * topics + k
                    store(means, site, around * repeat(f32(1) / weight))
                    store(precisions, site, repeat(weight * f32(smoothness)))
            sites = slice(first * topics, end * topics)
            fill_uniforms(uniforms, stream, first * topics, (end - first) * topics)
            slice_sites(fields[sites], counts[sites], rates, means, precisions, uniforms)

        for k in range(0, topics, LANES):
            top, total, contrasts = repeat(-np.inf), repeat(0), repeat(0)
            for d in range(first_cell, end_cell):
                value = load(fields, d * topics + k)
                top, total = max(top, value), total + value
            for edge in range(np.uint32(first_edge), np.uint32(end_edge)):
                gap = load(fields, edges[edge, 0] * topics + k)
                gap = gap - load(fields, edges[edge, 1] * topics + k)
                contrasts += gap * gap
            store(sums[band, 0], k, top)
            store(sums[band, 1], k, total)
            store(sums[band, 2], k, contrasts)


@kernel
def weigh_bands(
    bands: Ints,
    layout: Layout,
    fields: Floats32,
    tops: Floats,
    shifts: Floats,
    weights: Floats32,
    sums: Floats32,
) -> None:
    """Set weights to exp(β − tops[K]), which cannot overflow, and then add shifts[K] to β.

    Put the band's Σ weights and Σ β² in sums[band, 2, K + LANES].
    """
    topics = len(tops)
    site_tops, site_shifts = _for_each_site(tops), _for_each_site(shifts)
    for band in bands:
        first_cell, end_cell = layout.bands[band, 0], layout.bands[band + 1, 0]
        for first in range(first_cell, end_cell, RUN):
            sites = slice(first * topics, min(first + RUN, end_cell) * topics)
            values, out = fields[sites], weights[sites]
            for i in range(len(values)):
                out[i] = exp32(values[i] - site_tops[i])
                values[i] += site_shifts[i]
        for k in range(0, topics, LANES):
            total, squares = repeat(0), repeat(0)
            for d in range(first_cell, end_cell):
                value = load(fields, d * topics + k)
                total, squares = total + load(weights, d * topics + k), squares + value * value
            store(sums[band, 0], k, total)
            store(sums[band, 1], k, squares)


@inline
def _for_each_site(per_topic: Floats) -> Floats32:
    """per_topic[K], repeated for every cell of the longest run."""
    out = np.empty(RUN * len(per_topic), np.float32)
    for d in range(RUN):
        for k in range(len(per_topic)):
            out[d * len(per_topic) + k] = per_topic[k]
    return out

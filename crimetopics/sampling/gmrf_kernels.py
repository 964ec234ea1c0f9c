"""The maps' inner loops, over flat and padded arrays of sites."""

import numpy as np
from numpy import float32 as f32

from crimetopics.arrays import Floats, Floats32, Indices, Ints, Ints32
from crimetopics.sampling.colouring import run_length
from crimetopics.sampling.elementary import exp32
from crimetopics.sampling.jit import inline, kernel
from crimetopics.sampling.lanes import LANES, load, padded, repeat, store
from crimetopics.sampling.random import UNIFORMS_PER_SITE, Stream, fill_uniforms
from crimetopics.sampling.reflection import reflect_sites
from crimetopics.sampling.slice import slice_sites


@kernel
def update_bands(
    starts: Indices,
    neighbours: Indices,
    runs: Ints,
    bands: Ints,
    residuals: Floats32,
    trend: Floats32,
    counts: Ints32,
    weights: Floats32,
    references: Floats,
    log_rates: Floats,
    smoothness: float,
    kappa: float,
    reflect: bool,
    stream: Stream,
    sums: Floats,
    chosen: Ints,
) -> None:
    """Move each free residual of the chosen bands once, given G, log u[K] and δ, and weigh them.

    sums[band] gets the K totals of its weights and then the change in δ · roughness. With a row to
    a band, nothing depends on how the bands are shared among threads.
    """
    topics, topic_rates = len(log_rates), _for_each_site(log_rates)
    longest = len(topic_rates)
    most_blocks = _whole_vectors(longest)
    uniforms = padded(UNIFORMS_PER_SITE * most_blocks)
    means, precisions, rates = padded(longest), padded(longest), padded(longest)
    for band in chosen:
        change = 0.0
        for run in range(bands[band, 1], bands[band + 1, 1]):
            first, end = runs[run, 0], runs[run, 1]
            # Last lanes first, since a store spills into the next cell's first topics.
            for k in range((topics - 1) // LANES * LANES, -1, -LANES):
                for d in range(np.uint32(first), np.uint32(end)):
                    around = repeat(0)
                    for entry in range(starts[d], starts[d + np.uint32(1)]):
                        around += load(residuals, neighbours[entry] * topics + k)
                    weight = f32(starts[d + np.uint32(1)] - starts[d]) + f32(kappa)
                    site = (np.int64(d) - first) * topics + k
                    store(means, site, around * repeat(f32(1) / weight))
                    store(precisions, site, repeat(weight * f32(smoothness)))

            sites = slice(first * topics, end * topics)
            values, offsets = residuals[sites], trend[sites]
            for i in range(len(values)):
                rates[i] = topic_rates[i] + offsets[i]
            blocks = -(-len(values) // UNIFORMS_PER_SITE) if reflect else len(values)
            fill_uniforms(uniforms, stream, run * most_blocks, _whole_vectors(blocks))
            if reflect:
                change += reflect_sites(values, counts[sites], rates, means, precisions, uniforms)
            else:
                change += slice_sites(values, counts[sites], rates, means, precisions, uniforms)

        sites = slice(bands[band, 0] * topics, bands[band + 1, 0] * topics)
        weigh(residuals[sites], trend[sites], references, weights[sites], sums[band])
        sums[band, topics] = change


@kernel
def weigh(
    residuals: Floats32, trend: Floats32, references: Floats, weights: Floats32, totals: Floats
) -> None:
    """Set weights to exp(β − references[K]), and totals[:K] to their sums."""
    site_references = _for_each_site(references)
    longest = len(site_references)
    partial = np.zeros(longest)
    for first in range(0, len(residuals), longest):
        values, offsets, out = residuals[first : first + longest], trend[first:], weights[first:]
        for i in range(len(values)):
            out[i] = weight = exp32(values[i] + offsets[i] - site_references[i])
            partial[i] += weight
    for k in range(len(references)):
        totals[k] = 0
        for site in range(k, longest, len(references)):
            totals[k] += partial[site]


@kernel
def measure_roughness(
    starts: Indices, neighbours: Indices, residuals: Floats32, topics: int, kappa: float
) -> float:
    """Σ residualᵀ R residual, as a sum of squares so that nothing cancels."""
    cells, lanes, total = len(starts) - 1, padded(0), 0.0
    for k in range(0, topics, LANES):
        for first in range(0, cells, 64):
            squares = repeat(0)
            for d in range(np.uint32(first), np.uint32(min(first + 64, cells))):
                value, contrasts = load(residuals, d * topics + k), repeat(0)
                for entry in range(starts[d], starts[d + np.uint32(1)]):
                    gap = value - load(residuals, neighbours[entry] * topics + k)
                    contrasts += gap * gap
                squares += repeat(0.5) * contrasts + repeat(kappa) * value * value
            store(lanes, 0, squares)
            for lane in range(min(LANES, topics - k)):
                total += lanes[lane]
    return total


@inline
def _whole_vectors(size: int) -> int:
    """Round up, since a vectorised loop is slow over what is left at its end."""
    return size + -size % 16


@inline
def _for_each_site(per_topic: Floats) -> Floats32:
    """per_topic[K], repeated for every cell of the longest run."""
    topics = len(per_topic)
    out = np.empty(run_length(topics) * topics, np.float32)
    for k in range(topics):
        for site in range(k, len(out), topics):
            out[site] = per_topic[k]
    return out

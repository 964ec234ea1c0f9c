"""The topics' maps: η_k = softmax(β_k), where β_k is a trend X w_k plus a residual.

The residual is Normal(0, (δR)⁻¹), with R = diag(n + κ) − A. Given an auxiliary
u_k ~ Gamma(G_k, rate Z_k), the softmax's −G_k log Z_k becomes −u_k Σ exp β. The posterior is the
same, but cells that are not neighbours become independent.
"""

import math
from copy import copy
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from numpy import float32 as f32

from crimetopics.arrays import Floats, Floats32, Indices, Ints, Ints32
from crimetopics.sampling.core.chains import Workers
from crimetopics.sampling.core.fast_math import exp32
from crimetopics.sampling.core.jit import inline, kernel
from crimetopics.sampling.core.random import UNIFORMS_PER_SITE, Stream, fill_uniforms
from crimetopics.sampling.core.simd import LANES, load, padded, prefetch, repeat, store
from crimetopics.sampling.spatial.assignment import Counts
from crimetopics.sampling.spatial.colouring import ColouredGraph, run_length
from crimetopics.sampling.spatial.overrelaxation import reflect_sites
from crimetopics.sampling.spatial.slice import slice_sites

# A total of weights is exact if it is within this factor of 1. Beyond, `exp32` may have clipped.
_MOST_DRIFT = 1e12


class Weights(NamedTuple):
    """exp(β − a reference for each topic) at each site, its totals[K], and log Z[K]."""

    sites: Floats32
    totals: Floats
    log_normalisers: Floats

    @property
    def exact(self) -> bool:
        """Whether the references were near enough to log Z."""
        totals = self.totals.tolist()
        return min(totals) > 1 / _MOST_DRIFT and sum(totals) < _MOST_DRIFT


class Maps:
    """One chain's β, started from fields[K, D] with no trend.

    Arrays over sites are flat and padded: site d·K + k is topic k of the graph's cell d. Whatever
    changes `residuals` or `trend` keeps `weights` and `roughness`, Σ residualᵀ R residual, in step.
    """

    weights: Weights
    roughness: float

    def __init__(self, fields: Floats, graph: ColouredGraph, kappa: float) -> None:
        self._graph, self._kappa = graph, kappa
        self.topics, self._cells = fields.shape
        self.residuals, self.trend = padded(fields.size), padded(fields.size)
        self._by_cell(self.residuals)[:] = fields.T[graph.order]
        self._sums = np.zeros((len(graph.layout.bands) - 1, self.topics + 1))
        self.weigh_afresh()
        self.measure_afresh()

    def copy(self) -> Self:
        """Maps whose residuals can be changed in place, and these left as they are."""
        other = copy(self)
        other.residuals = self.residuals.copy()
        return other

    def fields(self) -> Floats32:
        """β[K, D]."""
        return self._by_topic(self.residuals + self.trend, np.ones(self.topics))

    def shares(self) -> Floats32:
        """η[K, D]."""
        return self._by_topic(self.weights.sites, self.weights.totals)

    def update(
        self,
        counts: Counts,
        smoothness: float,
        reflect: bool,
        stream: Stream,
        rng: np.random.Generator,
        workers: Workers,
    ) -> None:
        """Move every free β once, given G and δ, by a reflection or else by a slice step."""
        references = self.weights.log_normalisers
        # A topic without tokens has u = 0.
        draws = [rng.standard_gamma(size) for size in counts.by_topic.tolist()]
        log_rates: Floats = np.array([math.log(u) if u else -1e6 for u in draws]) - references
        sites = *self._graph.layout, self.residuals, self.trend, counts.by_site, self.weights.sites
        given = *sites, references, log_rates, smoothness, self._kappa, reflect, stream, self._sums
        update = partial(_update_bands, *given)
        for shares in self._graph.rounds(workers.threads):
            workers.map(update, shares)
        sums = np.add.reduce(self._sums)
        self.roughness += float(sums[-1]) / smoothness
        self.weights = Weights(self.weights.sites, sums[:-1], references + np.log(sums[:-1]))
        if not self.weights.exact:
            self.weigh_afresh()

    def redraw_levels(self, smoothness: float, rng: np.random.Generator) -> None:
        """Draw the mean of each β_k afresh. Softmax ignores it, so its prior alone decides it."""
        residuals, mass = self._by_cell(self.residuals), self._kappa * self._cells
        old = np.einsum("dk->k", residuals, dtype=np.float64) / self._cells
        new = rng.normal(0, (smoothness * mass) ** -0.5, self.topics)
        self.residuals[:-LANES] += np.tile((new - old).astype(np.float32), self._cells)
        self.weights = self.weights._replace(
            log_normalisers=self.weights.log_normalisers + new - old
        )
        self.roughness += mass * float((new**2 - old**2).sum())

    def weigh(self, residuals: Floats32, trend: Floats32, references: Floats) -> Weights:
        """The weights that these maps would have with another β."""
        sites, totals = np.empty_like(residuals), np.empty(self.topics)
        sites[-LANES:] = 0
        _weigh(residuals[:-LANES], trend, references, sites, totals)
        return Weights(sites, totals, references + np.log(totals))

    def weigh_afresh(self) -> None:
        """Find the weights, however far β has moved."""
        tops = self._by_cell(self.residuals + self.trend).max(axis=0).astype(np.float64)
        self.weights = self.weigh(self.residuals, self.trend, tops)

    def measure_afresh(self) -> None:
        """Find the roughness, free of the rounding errors that its updates gather."""
        layout = self._graph.layout
        self.roughness = _measure_roughness(
            layout.starts, layout.neighbours, self.residuals, self.topics, self._kappa
        )

    def _by_cell(self, flat: Floats32) -> Floats32:
        return flat[:-LANES].reshape(self._cells, -1)

    def _by_topic(self, flat: Floats32, divisors: Floats) -> Floats32:
        return self._by_cell(_reorder(flat, self._graph.place, divisors)).T


@kernel
def _update_bands(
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
    topics, topic_rates = len(log_rates), for_each_site(log_rates)
    longest = len(topic_rates)
    most_blocks = _whole_vectors(longest)
    uniforms = padded(UNIFORMS_PER_SITE * most_blocks)
    means, precisions, rates = padded(longest), padded(longest), padded(longest)
    for turn, band in enumerate(chosen):
        following = chosen[min(turn + 1, len(chosen) - 1)]
        change, ahead = 0.0, (bands[following, 0] - bands[band, 0]) * topics
        for run in range(bands[band, 1], bands[band + 1, 1]):
            first, end = runs[run, 0], runs[run, 1]
            # Last lanes first, since a store spills into the next cell's first topics.
            for k in range((topics - 1) // LANES * LANES, -1, -LANES):
                for d in range(np.uint32(first), np.uint32(end)):
                    around, degree = neighbours_sum(starts, neighbours, residuals, d, topics, k)
                    # What is read next, since runs are too short for the processor to foresee.
                    prefetch(trend, d * topics + k)
                    prefetch(counts, d * topics + k)
                    prefetch(residuals, d * topics + k + ahead)
                    weight = degree + f32(kappa)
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
        _weigh(residuals[sites], trend[sites], references, weights[sites], sums[band])
        sums[band, topics] = change


@kernel
def _weigh(
    residuals: Floats32, trend: Floats32, references: Floats, weights: Floats32, totals: Floats
) -> None:
    """Set weights to exp(β − references[K]), and totals[:K] to their sums."""
    site_references = for_each_site(references)
    longest = len(site_references)
    partial = np.zeros(longest)
    for first in range(0, len(residuals), longest):
        values, offsets, out = residuals[first : first + longest], trend[first:], weights[first:]
        for i in range(len(values)):
            out[i] = exp32(values[i] + offsets[i] - site_references[i])
        for i in range(len(values)):  # In one loop, these doubles would halve the vectors' width.
            partial[i] += out[i]
    for k in range(len(references)):
        totals[k] = 0
        for site in range(k, longest, len(references)):
            totals[k] += partial[site]


@kernel
def _measure_roughness(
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


@kernel
def _reorder(sites: Floats32, place: Ints, divisors: Floats) -> Floats32:
    """The sites over divisors[K], in the caller's order of cells."""
    topics, scales, out = len(divisors), padded(len(divisors)), np.empty_like(sites)
    for k in range(topics):
        scales[k] = 1 / divisors[k]
    if topics == 1:  # Most lanes would be wasted.
        scale = scales[0]
        for d in range(len(place)):
            out[d] = sites[np.uint64(place[d])] * scale
        return out
    for k in range((topics - 1) // LANES * LANES, -1, -LANES):
        for d in range(len(place)):
            store(out, d * topics + k, load(sites, place[d] * topics + k) * load(scales, k))
    return out


@inline
def neighbours_sum(
    starts: Indices, neighbours: Indices, sites: Floats32, cell: int, topics: int, first: int
) -> tuple[Any, f32]:
    """The lanes of topics from `first` on, summed over a cell's neighbours, and their number."""
    around, entry, end = repeat(0), np.int64(starts[cell]), np.int64(starts[cell + np.uint32(1)])
    degree = end - entry
    # One, two and four at a stroke, since a loop this short spends most of its time on looping.
    for bit in range(3):
        if degree >> bit & 1:
            for _ in range(1 << bit):
                around += load(sites, neighbours[np.uint64(entry)] * topics + first)
                entry += 1
    for rest in range(entry, end):
        around += load(sites, neighbours[np.uint64(rest)] * topics + first)
    return around, f32(degree)


@inline
def _whole_vectors(size: int) -> int:
    """Round up, since a vectorised loop is slow over what is left at its end."""
    return size + -size % 16


@inline
def for_each_site(per_topic: Floats) -> Floats32:
    """per_topic[K], repeated for every cell of the longest run."""
    topics = len(per_topic)
    out = np.empty(run_length(topics) * topics, np.float32)
    for k in range(topics):
        for site in range(k, len(out), topics):
            out[site] = per_topic[k]
    return out

"""The topics' maps: η_k = softmax(β_k), where β_k is a trend X w_k plus a residual.

The residual is Normal(0, (δR)⁻¹), with R = diag(n + κ) − A. Given an auxiliary
u_k ~ Gamma(G_k, rate Z_k), the softmax's −G_k log Z_k becomes −u_k Σ exp β. The posterior is the
same, but cells that are not neighbours become independent.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from crimetopics.arrays import Floats, Floats32
from crimetopics.sampling.assignment import Counts
from crimetopics.sampling.colouring import ColouredGraph
from crimetopics.sampling.gmrf_kernels import measure_roughness, update_bands, weigh
from crimetopics.sampling.lanes import LANES, padded
from crimetopics.sampling.random import Stream
from crimetopics.sampling.workers import Workers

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

    def fields(self) -> Floats32:
        """β[K, D]."""
        return self._by_topic(self.residuals + self.trend)

    def shares(self) -> Floats32:
        """η[K, D]."""
        return self._by_topic(self.weights.sites) / self.weights.totals.astype(np.float32)[:, None]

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
        update = partial(update_bands, *given)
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
        weigh(residuals[:-LANES], trend, references, sites, totals)
        return Weights(sites, totals, references + np.log(totals))

    def weigh_afresh(self) -> None:
        """Find the weights, however far β has moved."""
        tops = self._by_cell(self.residuals + self.trend).max(axis=0).astype(np.float64)
        self.weights = self.weigh(self.residuals, self.trend, tops)

    def measure_afresh(self) -> None:
        """Find the roughness, free of the rounding errors that its updates gather."""
        layout = self._graph.layout
        self.roughness = measure_roughness(
            layout.starts, layout.neighbours, self.residuals, self.topics, self._kappa
        )

    def _by_cell(self, flat: Floats32) -> Floats32:
        return flat[:-LANES].reshape(self._cells, -1)

    def _by_topic(self, flat: Floats32) -> Floats32:
        return self._by_cell(flat).take(self._graph.place, axis=0).T

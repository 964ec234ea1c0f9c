"""The topics' maps: β_k ~ Normal(0, (δR)⁻¹) and η_k = softmax(β_k), with R = diag(n + κ) − A.

Given an auxiliary u_k ~ Gamma(G_k, rate Z_k), the softmax's −G_k log Z_k becomes −u_k Σ exp β.
The posterior is the same, but cells that are not neighbours become independent.
"""

from collections.abc import Callable

import numpy as np

from crimetopics.arrays import Floats, Floats32, Ints, Ints32
from crimetopics.sampling.colouring import ColouredGraph
from crimetopics.sampling.gmrf_kernels import update_bands, weigh_bands
from crimetopics.sampling.lanes import LANES, padded
from crimetopics.sampling.random import Stream
from crimetopics.sampling.workers import Workers


class Maps:
    """One chain's β, started from fields[K, D].

    `flat` holds β site by site in the graph's order, and η is `weights`, likewise, over `totals`.
    With `pinned`, the mean of each β_k is left alone. Otherwise it is redrawn after each update,
    since softmax ignores it.
    """

    def __init__(self, fields: Floats, graph: ColouredGraph, kappa: float, pinned: bool) -> None:
        self._graph, self._kappa, self._pinned = graph, kappa, pinned
        self._topics, self._cells = fields.shape
        self.flat, self.weights = padded(fields.size), padded(fields.size)
        self.flat[: fields.size] = fields.T[graph.order].ravel()
        self._bands = np.arange(len(graph.layout.bands) - 1)
        self._sums = np.zeros((len(self._bands), 3, self._topics + LANES), np.float32)
        self._weigh(fields.max(axis=1), np.zeros(self._topics), Workers())

    def fields(self) -> Floats32:
        """β[K, D]."""
        return self._by_topic(self.flat)

    def shares(self) -> Floats32:
        """η[K, D]."""
        return self._by_topic(self.weights) / self.totals.astype(np.float32)[:, None]

    def update(
        self,
        counts: Ints32,
        sizes: Ints,
        pulls: Floats32,
        smoothness: float,
        stream: Stream,
        rng: np.random.Generator,
        workers: Workers,
    ) -> float:
        """Move every free β once, given G (flat), its sums G_k, RXw and δ. Return Σ βᵀRβ."""
        with np.errstate(divide="ignore"):  # A topic without tokens has u = 0.
            log_rates = np.maximum(np.log(rng.standard_gamma(sizes)), -1e6) - self._log_normalisers
        sites = self._graph.layout, self.flat, pulls, counts
        state = *sites, log_rates, smoothness, self._kappa, stream
        for phase in self._graph.phases:
            _share_out(lambda bands: update_bands(bands, *state, self._sums), phase, workers)
        tops = self._sums[:, 0, : self._topics].max(axis=0).astype(np.float64)
        _, totals, contrasts = self._summed()

        shifts = np.zeros(self._topics)
        if not self._pinned:
            spread = (smoothness * self._kappa * self._cells) ** -0.5
            shifts = rng.normal(0, spread, self._topics) - totals / self._cells
        return float(contrasts.sum() + self._kappa * self._weigh(tops, shifts, workers))

    def _weigh(self, tops: Floats, shifts: Floats, workers: Workers) -> float:
        """Shift β, bring the weights and log Z up to date, and return Σ β²."""
        state = self._graph.layout, self.flat, tops, shifts, self.weights, self._sums
        _share_out(lambda bands: weigh_bands(bands, *state), self._bands, workers)
        self.totals, squares, _ = self._summed()
        self._log_normalisers = tops + shifts + np.log(self.totals)
        return float(squares.sum())

    def _summed(self) -> tuple[Floats, Floats, Floats]:
        first, second, third = self._sums[:, :, : self._topics].sum(axis=0, dtype=np.float64)
        return first, second, third

    def _by_topic(self, flat: Floats32) -> Floats32:
        return flat[:-LANES].reshape(self._cells, -1).take(self._graph.place, axis=0).T


def _share_out(job: Callable[[Ints], None], bands: Ints, workers: Workers) -> None:
    parts = min(workers.threads, len(bands))
    limits = [len(bands) * part // parts for part in range(parts + 1)]
    workers.map(lambda part: job(bands[limits[part] : limits[part + 1]]), range(parts))

"""Covariates in the maps' prior mean: β_k ~ Normal(X w_k, (δR)⁻¹), with w_k drawn by Gibbs."""

from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from crimetopics.arrays import Floats, Floats32
from crimetopics.sampling.jit import kernel


class Design(NamedTuple):
    """All that the sampler needs of X: (RX)ᵀ[P, D] and XᵀRX[P, P]."""

    filtered: Floats32
    gram: Floats

    @classmethod
    def from_covariates(cls, covariates: Floats, adjacency: sparse.csr_array, kappa: float) -> Self:
        """Centre X[D, P], so that the maps' mean stays free of w, and apply R."""
        centred = covariates - covariates.mean(axis=0)
        filtered = (adjacency.sum(axis=1) + kappa)[:, None] * centred - adjacency @ centred
        gram = np.einsum("dp,dq->pq", centred, filtered)
        return cls(np.ascontiguousarray(filtered.T, np.float32), gram)


def draw_effects(
    design: Design,
    fields: Floats32,
    topics: int,
    smoothness: float,
    variance: float,
    rng: np.random.Generator,
) -> tuple[Floats, float]:
    """Draw w[K, P] given β (flat) and δ. Also return Σ βᵀRβ − Σ (β − Xw)ᵀR(β − Xw)."""
    size = len(design.gram)
    projected = _project(design.filtered, fields, topics)
    precision = smoothness * design.gram + np.eye(size) / variance
    noise = np.linalg.cholesky(precision) @ rng.standard_normal((size, topics))
    effects = np.linalg.solve(precision, smoothness * projected + noise)
    explained = (effects * (2 * projected - design.gram @ effects)).sum()
    return np.ascontiguousarray(effects.T, np.float64), float(explained)


@kernel
def _project(filtered: Floats32, fields: Floats32, topics: int) -> Floats:
    """XᵀRβ[P, K]."""
    size, cells = filtered.shape
    projected, field = np.empty((size, topics)), np.empty(cells, np.float32)
    for k in range(topics):
        for d in range(cells):
            field[d] = fields[d * topics + k]
        for p in range(size):
            total = 0.0
            for d in range(cells):
                total += filtered[p, d] * field[d]
            projected[p, k] = total
    return projected


@kernel
def fill_pulls(pulls: Floats32, filtered: Floats32, effects: Floats) -> None:
    """Write RXw (flat), which the covariates add to each site's sum over its neighbours."""
    topics, cells = len(effects), filtered.shape[1]
    for k in range(topics):
        pull = np.zeros(cells, np.float32)
        for p in range(len(filtered)):
            effect = np.float32(effects[k, p])
            for d in range(cells):
                pull[d] += effect * filtered[p, d]
        for d in range(cells):
            pulls[d * topics + k] = pull[d]

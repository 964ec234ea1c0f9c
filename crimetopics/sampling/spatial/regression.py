"""Covariates in the maps' prior mean: β_k ~ Normal(X w_k, (δR)⁻¹), with w_k drawn by Gibbs."""

from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from crimetopics.arrays import Floats, Floats32
from crimetopics.sampling.core.jit import kernel
from crimetopics.sampling.core.simd import padded
from crimetopics.sampling.spatial.gmrf import Maps

# Cells whose sums are taken in single precision, and whose arrays stay in the first-level cache.
_BLOCK = 2048


class Axes(NamedTuple):
    """A symmetric matrix [P, P] as its eigenvalues and eigenvectors."""

    values: Floats
    vectors: Floats
    inverse: Floats

    @classmethod
    def from_product(cls, left: Floats, right: Floats) -> Self:
        """Of leftᵀ right, which must have no negative eigenvalue but for rounding."""
        values, vectors = np.linalg.eigh(np.einsum("dp,dq->pq", left, right))
        return cls(values.clip(min=0), vectors.copy(), vectors.T.copy())

    def onto(self, rows: Floats) -> Floats:
        """rows[K, P] in terms of the eigenvectors."""
        return _times(rows, self.vectors)

    def back(self, rows: Floats) -> Floats:
        """The reverse of `onto`."""
        return _times(rows, self.inverse)


class Design(NamedTuple):
    """Xᵀ[P, D], (RX)ᵀ[P, D], XᵀRX, and the covariance of X over the incidents."""

    covariates: Floats32
    filtered: Floats32
    gram: Axes
    spread: Axes

    @classmethod
    def from_covariates(
        cls, covariates: Floats, adjacency: sparse.csr_array, kappa: float, counts: Floats
    ) -> Self:
        """Centre X[D, P], so that the maps' mean stays free of w. counts[D] are of all periods."""
        centred = covariates - covariates.mean(axis=0)
        filtered = (adjacency.sum(axis=1) + kappa)[:, None] * centred - adjacency @ centred
        # Ten more incidents, spread evenly, stand in where there are too few for a covariance.
        shares = (counts + 10 / len(counts)) / (counts.sum() + 10)
        about_incidents = centred - np.einsum("d,dp->p", shares, centred)
        return cls(
            np.ascontiguousarray(centred.T, np.float32),
            np.ascontiguousarray(filtered.T, np.float32),
            Axes.from_product(centred, filtered),
            Axes.from_product(about_incidents, shares[:, None] * about_incidents),
        )


def draw_effects(
    effects: Floats,
    smoothness: float,
    design: Design,
    maps: Maps,
    variance: float,
    rng: np.random.Generator,
) -> Floats:
    """Draw w[K, P] given β and δ, and split β anew into trend and residuals."""
    gram = design.gram
    pull = gram.onto(project(design.filtered, maps.residuals, maps.topics))
    precision = smoothness * gram.values + 1 / variance
    step = (smoothness * pull - gram.onto(effects) / variance) / precision
    step += rng.standard_normal(step.shape) / np.sqrt(precision)
    maps.roughness += float(np.vdot(step, step * gram.values - 2 * pull))
    effects = effects + gram.back(step)
    set_trend(design, maps, effects)
    return effects


def set_trend(design: Design, maps: Maps, effects: Floats) -> None:
    """Make Xw the trend, and the rest of β the residuals. The roughness is the caller's care."""
    trend = combine(design.covariates, effects)
    maps.residuals += maps.trend - trend
    maps.trend = trend


@kernel
def project(columns: Floats32, sites: Floats32, topics: int) -> Floats:
    """The products [K, P] of each topic's sites with each of columns[P, D]."""
    size, cells = columns.shape
    products, field = np.zeros((topics, size)), padded(_BLOCK)
    for first in range(0, cells, _BLOCK):
        length, block = min(_BLOCK, cells - first), sites[first * topics :]
        for k in range(topics):
            for d in range(length):
                field[d] = block[np.uint64(d * topics + k)]
            for p in range(size):
                column, total = columns[p][first:], np.float32(0)
                for d in range(length):
                    total += column[d] * field[d]
                products[k, p] += total
    return products


@kernel
def combine(columns: Floats32, effects: Floats) -> Floats32:
    """The sites of effects[K, P] · columns[P, D]."""
    (size, cells), topics = columns.shape, len(effects)
    sites = padded(cells * topics)
    for first in range(0, cells, _BLOCK):
        length, block = min(_BLOCK, cells - first), sites[first * topics :]
        for k in range(topics):
            field = padded(length)
            for p in range(size):
                column, effect = columns[p][first:], np.float32(effects[k, p])
                for d in range(length):
                    field[d] += effect * column[d]
            for d in range(length):
                block[np.uint64(d * topics + k)] = field[d]
    return sites


@kernel
def _times(left: Floats, right: Floats) -> Floats:
    """A small matrix product, quicker than einsum and, unlike BLAS, never threaded."""
    product = np.zeros((len(left), right.shape[1]))
    for i in range(len(left)):
        for j in range(len(right)):
            for k in range(right.shape[1]):
                product[i, k] += left[i, j] * right[j, k]
    return product

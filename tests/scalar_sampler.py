"""The paper's crime sampler, one value at a time in double precision.

It shares no code with the package. Tests hold the fast sampler to its answers, and the benchmark
to its speed. Every step uses the exact conditional: no auxiliary variable, slice steps with
stepping out. It keeps running sums and scales its slice widths, as a careful author would.
"""

import numpy as np
from numba import njit


@njit(inline="always")
def log_density(x, count, total, rest, mean, precision):
    return count * x - total * np.log(rest + np.exp(x)) - 0.5 * precision * (x - mean) ** 2


@njit(inline="always")
def slice_step(rng, x, count, total, rest, mean, precision):
    width = 4 / np.sqrt(precision + count * (1 - count / max(total, 1)))
    height = log_density(x, count, total, rest, mean, precision) - rng.standard_exponential()
    low = x - width * rng.random()
    high = low + width
    while log_density(low, count, total, rest, mean, precision) > height:
        low -= width
    while log_density(high, count, total, rest, mean, precision) > height:
        high += width
    while True:
        new = low + (high - low) * rng.random()
        if log_density(new, count, total, rest, mean, precision) >= height:
            return new
        if new < x:
            low = new
        else:
            high = new


@njit
def softmax_rows(values):
    out = np.empty_like(values)
    for i in range(len(values)):
        out[i] = np.exp(values[i] - values[i].max())
        out[i] /= out[i].sum()
    return out


@njit
def assign(rng, period, cell, count, totals, theta, eta, lam):
    topics = len(eta)
    n, g = np.zeros(theta.shape), np.zeros(eta.shape)
    cumulative = np.empty(topics)
    for entry in range(len(count)):
        m, d = period[entry], cell[entry]
        running = 0.0
        for k in range(topics):
            running += (1 - lam) * theta[m, k] * eta[k, d]
            cumulative[k] = running
        running += lam * count[entry] / totals[m]
        for _ in range(count[entry]):
            target = rng.random() * running
            for k in range(topics):
                if target < cumulative[k]:
                    n[m, k] += 1
                    g[k, d] += 1
                    break
    return n, g


@njit
def update_maps(rng, beta, g, starts, neighbours, delta, kappa, pinned):
    """Move every β, and return Σ βᵀRβ."""
    roughness = 0.0
    for k in range(len(beta)):
        field, total, z = beta[k], g[k].sum(), np.exp(beta[k]).sum()
        for d in range(len(field)):
            if d == pinned:
                continue
            around = 0.0
            for entry in range(starts[d], starts[d + 1]):
                around += field[neighbours[entry]]
            weight = starts[d + 1] - starts[d] + kappa
            rest = z - np.exp(field[d])
            if rest < 1e-6 * z:  # One cell holds nearly everything, so the difference is noise.
                rest = np.exp(field[:d]).sum() + np.exp(field[d + 1 :]).sum()
            field[d] = slice_step(
                rng, field[d], g[k, d], total, rest, around / weight, delta * weight
            )
            z = rest + np.exp(field[d])
        for d in range(len(field)):
            roughness += (starts[d + 1] - starts[d] + kappa) * field[d] ** 2
            for entry in range(starts[d], starts[d + 1]):
                roughness -= field[d] * field[neighbours[entry]]
    return roughness


@njit
def update_walk(rng, a, n, tau, first_variance):
    periods, topics = a.shape
    for m in range(periods):
        for k in range(topics):
            precision, pull = (1 / first_variance, 0.0) if m == 0 else (tau, tau * a[m - 1, k])
            if m < periods - 1:
                precision, pull = precision + tau, pull + tau * a[m + 1, k]
            rest = 0.0
            for other in range(topics):
                rest += np.exp(a[m, other]) if other != k else 0.0
            a[m, k] = slice_step(
                rng, a[m, k], n[m, k], n[m].sum(), rest, pull / precision, precision
            )


class ScalarSampler:
    """Offers the same view of its state as the package's sampler."""

    def __init__(self, counts, adjacency, *, topics, lam, priors, pinned=None, seed=0):
        self.rng = np.random.default_rng(seed)
        entries = counts.tocoo()
        self.data = (*entries.coords, entries.data, counts.sum(axis=1))
        self.graph = adjacency.indptr, adjacency.indices
        self.lam, self.priors, self.pinned = lam, priors, -1 if pinned is None else pinned
        self.beta = np.zeros((topics, counts.shape[1]))
        self.walk = np.zeros((counts.shape[0], topics))
        self.smoothness = self.steadiness = 1.0

    def fields(self):
        return self.beta.copy()

    def maps(self):
        return softmax_rows(self.beta)

    def proportions(self):
        return softmax_rows(self.walk)

    def sweep(self, workers=None):
        rng, priors = self.rng, self.priors
        topics, cells = self.beta.shape
        n, g = assign(rng, *self.data, self.proportions(), self.maps(), self.lam)
        if self.pinned < 0:
            spread = (self.smoothness * priors.kappa * cells) ** -0.5
            self.beta += rng.normal(0, spread, (topics, 1)) - self.beta.mean(axis=1, keepdims=True)
        roughness = update_maps(
            rng, self.beta, g, *self.graph, self.smoothness, priors.kappa, self.pinned
        )
        update_walk(rng, self.walk, n, self.steadiness, priors.first_variance)
        free = cells - (self.pinned >= 0)
        self.smoothness = rng.gamma(
            priors.smoothness_shape + topics * free / 2,
            1 / (priors.smoothness_rate + roughness / 2),
        )
        steps = np.diff(self.walk, axis=0)
        shape = priors.steadiness_shape + steps.size / 2
        rate = priors.steadiness_rate + (steps**2).sum() / 2
        for _ in range(8):
            new = self.steadiness * np.exp(rng.normal(0, 2.4 / np.sqrt(shape)))
            gain = shape * np.log(new / self.steadiness) - rate * (new - self.steadiness)
            if np.log(rng.random()) < gain:
                self.steadiness = new

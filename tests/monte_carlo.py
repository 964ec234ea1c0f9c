"""Compare samplers with answers, within the error that their own draws imply."""

import numpy as np
from scipy import sparse

from crimetopics.sampling import Priors, Workers

# The paper's priors leave β nearly flat. These hold δ and τ near 1, where every term matters.
FIRM = Priors(
    smoothness_shape=6,
    smoothness_rate=5,
    steadiness_shape=6,
    steadiness_rate=4,
    kappa=0.5,
    first_variance=1.5,
    effect_variance=0.7,
)
# With 40 batches, a right sampler strays this many standard errors once in 80,000 comparisons.
LIMIT = 5
BATCHES = 40


def lattice(rows, columns):
    """The adjacency of a triangulated grid, whose cells have two to six neighbours."""
    down, right = sparse.eye_array(rows, k=1), sparse.eye_array(columns, k=1)
    one_way = (
        sparse.kron(down, sparse.eye_array(columns))
        + sparse.kron(sparse.eye_array(rows), right)
        + sparse.kron(down, right)
    )
    graph = sparse.csr_array(one_way + one_way.T)
    graph.eliminate_zeros()
    return graph


def structure(adjacency, kappa):
    """R, as a dense matrix."""
    return np.diag(adjacency.sum(axis=1) + kappa) - adjacency.toarray()


def trace(sampler, measure, sweeps, burn_in=200):
    """measure(sampler) after each sweep, as rows."""
    workers, rows = Workers(), []
    for sweep in range(burn_in + sweeps):
        sampler.sweep(workers)
        if sweep >= burn_in:
            rows.append(np.hstack(measure(sampler)))
    return np.array(rows, float)


def estimate(draws):
    """Each column's mean, and its standard error by batch means."""
    batches = np.array([batch.mean(axis=0) for batch in np.array_split(draws, BATCHES)])
    return batches.mean(axis=0), batches.std(axis=0, ddof=1) / np.sqrt(BATCHES)


def assert_mean(draws, truth, truth_error=0):
    mean, error = estimate(draws)
    scores = (mean - truth) / np.hypot(error, truth_error)
    assert np.abs(scores).max() < LIMIT, f"standard errors from the answer: {scores.round(1)}"


def assert_same_mean(draws, other_draws):
    assert_mean(draws, *estimate(other_draws))

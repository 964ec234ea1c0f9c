"""The whole sampler against answers that were reached without it."""

import numpy as np
import pytest
from monte_carlo import FIRM, assert_mean, assert_same_mean, lattice, structure, trace
from scalar_sampler import ScalarSampler
from scipy import sparse
from scipy.special import softmax

from crimetopics.sampling import MapModel, MapSampler, Priors, Workers

COUNTS = sparse.csr_array(
    [[9, 3, 0, 0, 1, 0], [6, 4, 1, 0, 0, 0], [0] * 6, [1, 0, 0, 2, 5, 7], [0, 1, 0, 0, 9, 4]]
)


def label_free(sampler):
    """Quantities that do not depend on how the topics are numbered."""
    maps, proportions = sampler.maps(), sampler.proportions()
    return (
        (proportions @ maps).ravel(),
        (maps**2).sum(),
        (proportions**2).sum(axis=1),
        (sampler.fields() ** 2).mean(),
        np.log([sampler.smoothness, sampler.steadiness]),
    )


@pytest.mark.parametrize(
    ("topics", "lam", "pinned"), [(2, 0, None), (2, 0.4, None), (2, 0.2, 3), (9, 0.2, None)]
)
@pytest.mark.one_in(2)
def test_matches_the_scalar_sampler(topics, lam, pinned):
    settings = {"topics": topics, "lam": lam, "priors": FIRM, "pinned": pinned}
    fast = MapSampler(MapModel(COUNTS, lattice(2, 3), **settings), seed=1)
    scalar = ScalarSampler(COUNTS, lattice(2, 3), **settings)
    assert_same_mean(trace(fast, label_free, 6000), trace(scalar, label_free, 6000))


@pytest.mark.exhaustive
def test_matches_the_scalar_sampler_on_a_graph_of_several_bands():
    graph = lattice(60, 90)
    rates = np.exp(np.sin(np.arange(5400) / 300) + np.random.default_rng(0).normal(0, 0.7, 5400))
    counts = sparse.csr_array(np.random.default_rng(1).poisson(2 * rates, (2, 5400)))
    settings = {"topics": 1, "lam": 0.1, "priors": Priors()}
    model = MapModel(counts, graph, **settings)
    assert len(model.graph.waits_for) > 1

    def measure(sampler):
        return sampler.smoothness, sampler.maps().reshape(20, -1).sum(axis=1)

    assert_same_mean(
        trace(MapSampler(model, seed=1), measure, 1200),
        trace(ScalarSampler(counts, graph, **settings), measure, 1600),
    )


@pytest.mark.parametrize(
    ("lam", "pinned", "covariate"),
    [(0, None, None), (0.4, None, None), (0.4, 1, None), (0, None, [1.0, 1.5, -2.5])],
)
def test_matches_quadrature_on_three_cells(lam, pinned, covariate):
    counts, graph = np.array([[7, 1, 0], [2, 0, 1]]), lattice(1, 3)
    axis = np.linspace(-9, 9, 61)
    axes = [[0.0] if cell == pinned else axis for cell in range(3)]
    beta = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 3)
    eta, empirical = softmax(beta, axis=1), counts / counts.sum(axis=1, keepdims=True)
    likelihood = (((1 - lam) * eta[:, None] + lam * empirical) ** counts).prod(axis=(1, 2))

    # δ is integrated out in closed form, and w on a grid.
    effects = np.zeros(1) if covariate is None else np.linspace(-4, 4, 41)
    residuals = beta - np.multiply.outer(effects, covariate or [0, 0, 0])[:, None]
    roughness = (residuals @ structure(graph, FIRM.kappa) * residuals).sum(axis=2)
    shape = FIRM.smoothness_shape + (3 - (pinned is not None)) / 2
    rate = FIRM.smoothness_rate + roughness / 2
    weight = likelihood * rate**-shape * np.exp(-(effects[:, None] ** 2) / 2 / FIRM.effect_variance)
    weight /= weight.sum()
    of_beta, of_effect = weight.sum(axis=0), weight.sum(axis=1)
    truth = [*of_beta @ eta, of_beta @ (beta**2).sum(axis=1), (weight * shape / rate).sum()]
    if covariate:
        truth += [of_effect @ effects, of_effect @ effects**2]

    model = MapModel(
        sparse.csr_array(counts),
        graph,
        topics=1,
        lam=lam,
        priors=FIRM,
        pinned=pinned,
        covariates=covariate and np.array(covariate)[:, None],
    )

    def measure(s):
        return s.maps()[0], (s.fields() ** 2).sum(), s.smoothness, s.effects[0], s.effects[0] ** 2

    assert_mean(trace(MapSampler(model, seed=2), measure, 6000), truth)


@pytest.mark.parametrize("with_covariates", [False, True])
def test_geweke_joint_distribution(with_covariates):
    """Alternating sweeps with fresh data must leave the prior as it is (Geweke, JASA 2004)."""
    rng, graph, periods, topics = np.random.default_rng(3), lattice(2, 2), 3, 2
    covariates = np.array([[1, 0.5], [-1, 0.5], [0.3, -1], [-0.3, 0]]) * 0.7 * with_covariates
    root = np.linalg.cholesky(np.linalg.inv(structure(graph, FIRM.kappa)))

    def measure(fields, walk, smoothness, steadiness, effects):
        q = softmax(walk, axis=1) @ softmax(fields, axis=1)
        moments = [(fields**2).mean(axis=0), (walk**2).mean(axis=1), fields[0] * fields[0, 0]]
        contrast = (walk[:, 0] - walk[:, 1]) ** 2
        return np.hstack([q[0], (q**2).sum(), *moments, contrast, smoothness, steadiness, effects])

    def from_prior():
        smoothness = rng.gamma(FIRM.smoothness_shape, 1 / FIRM.smoothness_rate)
        steadiness = rng.gamma(FIRM.steadiness_shape, 1 / FIRM.steadiness_rate)
        effects = rng.normal(0, FIRM.effect_variance**0.5, (topics, 2))
        fields = (
            effects @ covariates.T + rng.standard_normal((topics, 4)) @ root.T / smoothness**0.5
        )
        spreads = np.sqrt([FIRM.first_variance] + [1 / steadiness] * (periods - 1))
        walk = np.cumsum(rng.standard_normal((periods, topics)) * spreads[:, None], axis=0)
        squares = (effects**2).mean(axis=0) if with_covariates else []
        return measure(fields, walk, smoothness, steadiness, squares)

    model = MapModel(
        sparse.csr_array(np.ones((periods, 4), int)),
        graph,
        topics=topics,
        priors=FIRM,
        covariates=covariates if with_covariates else None,
        trajectories=True,
    )
    sampler, draws, workers = MapSampler(model, seed=3), [], Workers()
    for _ in range(6000):
        q = sampler.proportions() @ softmax(sampler.fields().astype(float), axis=1)
        counts = sparse.csr_array(rng.multinomial(4, q)[:, model.graph.order])
        model.tokens = model.tokens.from_counts(counts, 0)
        sampler.sweep(workers)
        state = sampler.fields(), sampler.walk, sampler.smoothness, sampler.steadiness
        draws.append(measure(*state, (sampler.effects**2).mean(axis=0)))
    assert_same_mean(np.array(draws), np.array([from_prior() for _ in range(6000)]))


def test_recovers_simulated_maps_and_proportions():
    rng, graph = np.random.default_rng(4), lattice(12, 12)
    root = np.linalg.cholesky(np.linalg.inv(0.15 * structure(graph, 0.01)))
    maps = softmax(rng.standard_normal((2, 144)) @ root.T, axis=1)
    proportions = softmax(np.outer(np.linspace(-3, 3, 24), [1, -1]), axis=1)
    counts = sparse.csr_array(rng.multinomial(1500, proportions @ maps))

    sampler = MapSampler(MapModel(counts, graph, topics=2), seed=4)
    draws = trace(sampler, lambda s: (s.maps().ravel(), s.proportions()[:, 0]), 2000, burn_in=2000)
    found, first_share = draws[:, :288].reshape(-1, 2, 144), draws[:, 288:].mean(axis=0)
    if first_share[0] > 0.5:
        found, first_share = found[:, ::-1], 1 - first_share
    lower, upper = np.quantile(found, [0.05, 0.95], axis=0)
    # Four binomial standard errors of 288 intervals either side of 90%.
    assert 0.83 < ((lower < maps) & (maps < upper)).mean() < 0.97
    assert np.abs(first_share - proportions[:, 0]).max() < 4 * draws[:, 288:].std(axis=0).max()

"""The Hamiltonian move of maps, effects and walk together."""

import numpy as np
import pytest
from monte_carlo import FIRM, assert_mean, lattice, structure
from scipy import sparse
from scipy.special import softmax

from crimetopics.sampling import MapModel
from crimetopics.sampling.spatial import trajectory
from crimetopics.sampling.spatial.assignment import Tokens
from crimetopics.sampling.spatial.gmrf import Maps
from crimetopics.sampling.spatial.regression import set_trend
from crimetopics.sampling.spatial.trajectory import Position, follow_trajectory

SMOOTHNESS, STEADINESS = 0.8, 1.7
GRAPH = lattice(2, 2)
PRECISION = SMOOTHNESS * structure(GRAPH, FIRM.kappa)
LAYERS = np.array([[1, 0.5], [-1, 0.5], [0.3, -1], [-0.3, 0]])
COUNTS = sparse.csr_array([[3, 1, 0, 2], [0, 0, 5, 1], [1, 1, 2, 2]])


def from_prior(model, layers, rng):
    effects = rng.normal(0, FIRM.effect_variance**0.5, (model.topics, layers.shape[1]))
    root = np.linalg.cholesky(np.linalg.inv(PRECISION))
    fields = effects @ layers.T + rng.standard_normal((model.topics, 4)) @ root.T
    spreads = np.sqrt([FIRM.first_variance, 1 / STEADINESS, 1 / STEADINESS])
    walk = np.cumsum(rng.standard_normal((3, model.topics)) * spreads[:, None], axis=0)
    maps = Maps(fields, model.graph, FIRM.kappa)
    if model.design:
        set_trend(model.design, maps, effects)
    return Position(maps, effects, walk)


def mixture(at):
    return softmax(at.walk, axis=1) @ softmax(at.maps.fields().astype(float), axis=1)


def log_density_terms(at, layers, counts, lam=0):
    """Each is a term of the log posterior, or a part of one."""
    residuals = at.maps.fields() - at.effects @ layers.T
    return np.array(
        [
            (counts * np.log((1 - lam) * mixture(at) + lam * counts / 6)).sum(),
            -(residuals @ PRECISION * residuals).sum() / 2,
            -(at.effects**2).sum() / FIRM.effect_variance / 2,
            -(at.walk[0] ** 2).sum() / FIRM.first_variance / 2,
            -STEADINESS * (np.diff(at.walk, axis=0) ** 2).sum() / 2,
        ]
    )


def test_a_trajectory_keeps_the_joint_distribution(monkeypatch):
    """A draw of the prior is a draw of the posterior given the data that it then produces."""
    # A poor integrator errs enough for the rule of acceptance to matter.
    for name, value in {"_KICK": 0.47, "_DRIFT": 0.03, "_STEP_TIME": 1.0}.items():
        monkeypatch.setattr(trajectory, name, value)
    rng, changes = np.random.default_rng(0), []
    model = MapModel(COUNTS, GRAPH, topics=2, priors=FIRM, covariates=LAYERS)
    period, no_empirical = np.arange(3, dtype=np.uint32).repeat(6), np.zeros(18, np.float32)
    for _ in range(500):
        start = end = from_prior(model, LAYERS, rng)
        counts = rng.multinomial(6, mixture(start))
        cell = np.tile(model.graph.place, 3).repeat(counts.ravel()).astype(np.uint32)
        model.tokens = Tokens(period, cell, no_empirical, None)
        before = log_density_terms(start, LAYERS, counts)
        for _ in range(4):
            end = follow_trajectory(model, end, SMOOTHNESS, STEADINESS, rng)
        changes.append(log_density_terms(end, LAYERS, counts) - before)
    assert_mean(np.column_stack([changes, np.sum(changes, axis=1)]), 0)
    assert np.mean(np.any(changes, axis=1)) > 0.5


@pytest.mark.parametrize(("topics", "lam", "covariates"), [(2, 0, 0), (9, 0.3, 2)])
def test_short_steps_trade_the_log_posterior_for_kinetic_energy(topics, lam, covariates):
    """A wrong slope would leave the move exact, but it would hardly ever be accepted."""
    rng, layers = np.random.default_rng(0), LAYERS[:, :covariates]
    given = {"lam": lam, "priors": FIRM, "covariates": layers if covariates else None}
    model = MapModel(COUNTS, GRAPH, topics=topics, **given)
    start = from_prior(model, layers, rng)
    moving = trajectory._Particle(model, start, SMOOTHNESS, STEADINESS, rng)
    energy = moving.energy()
    for kick, drift in [(0.01, 0.02), *[(0.02, 0.02)] * 100, (0.01, 0)]:
        moving.advance(kick, drift)
    assert moving.energy() == pytest.approx(energy, abs=0.005)

    # With the speeds gone, the energy is what the model's own formula gives.
    for speeds in moving._site_speeds, moving._effect_speeds, moving._walk_speeds:
        speeds[:] = 0
    before, after = (
        log_density_terms(at, layers, COUNTS.toarray(), lam).sum() for at in (start, moving.at)
    )
    assert abs(after - before) > 0.1
    assert moving.energy() == pytest.approx(COUNTS.sum() * np.log(1 - lam) - after, abs=0.005)

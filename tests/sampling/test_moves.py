"""The moves that speed up mixing, and the state that a chain keeps and hands on."""

import os
import subprocess
import sys
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pytest
from arviz_stats.base import array_stats
from monte_carlo import FIRM, assert_mean, lattice, structure, trace
from scipy import sparse
from scipy.special import softmax

from crimetopics.errors import InputError
from crimetopics.sampling import MapModel, MapSampler, Workers
from crimetopics.sampling.core.simd import padded
from crimetopics.sampling.spatial.assignment import Counts, Tokens
from crimetopics.sampling.spatial.gmrf import Maps, Weights
from crimetopics.sampling.spatial.map_moves import rescale_maps, shift_trend
from crimetopics.sampling.spatial.model import Moves
from crimetopics.sampling.spatial.regression import draw_effects, set_trend
from crimetopics.sampling.spatial.walk_moves import PeriodFits, bridge_walk, rescale_walk


def town(periods=6, rate=0.3, topics=2, covariates=2, **settings):
    rng = np.random.default_rng(0)
    layers = rng.normal(size=(400, covariates)) if covariates else None
    counts = sparse.csr_array(rng.poisson(rate, (periods, 400)))
    return MapModel(counts, lattice(20, 20), topics=topics, covariates=layers, **settings), layers


def assert_no_drift(changes):
    """A draw of the prior is a draw of the posterior given the data that it then produces.

    So a right move changes nothing on average. What it holds changes only by rounding.
    """
    changes = np.array(changes)
    assert_mean(changes[:, np.abs(changes).max(axis=0) > 1e-3], 0)


@pytest.mark.parametrize("move", ["bridge", "rescale"])
def test_a_long_move_of_the_walk_keeps_the_joint_distribution(move):
    rng, maps, periods = np.random.default_rng(0), np.array([[0.9, 0.1], [0.2, 0.8]]), 5
    sites = padded(4)
    sites[:4] = maps.T.ravel()
    weights = Weights(sites, np.ones(2), np.zeros(2))
    period, no_empirical = np.arange(periods, dtype=np.uint32).repeat(4), np.zeros(20, np.float32)

    def measure(walk, steadiness, cell):
        fit = np.log((softmax(walk, axis=1) @ maps)[period, cell]).sum()
        steps = steadiness * (np.diff(walk, axis=0) ** 2).sum(axis=1)
        return np.hstack([fit, np.log(steadiness), (walk**2).sum(axis=1), steps])

    changes, priors = [], replace(FIRM, first_variance=0.1, steadiness_shape=3)
    for _ in range(1000):
        steadiness = rng.gamma(priors.steadiness_shape, 1 / priors.steadiness_rate)
        spreads = np.sqrt([priors.first_variance] + [1 / steadiness] * (periods - 1))
        walk = np.cumsum(rng.standard_normal((periods, 2)) * spreads[:, None], axis=0)
        cell = (rng.random(20) < (softmax(walk, axis=1) @ maps)[period, 1]).astype(np.uint32)
        before = measure(walk, steadiness, cell)
        fits = PeriodFits(Tokens(period, cell, no_empirical, None), weights, walk)
        for _ in range(8):
            if move == "bridge":
                bridge_walk(walk, fits, steadiness, priors.first_variance, rng)
            else:
                steadiness = rescale_walk(walk, fits, steadiness, priors, rng)
        changes.append(measure(walk, steadiness, cell) - before)
        np.testing.assert_allclose(fits.current, fits.at(walk), atol=1e-5)
    assert_no_drift(changes)


@pytest.mark.parametrize("move", ["rescale", "draw", "shift"])
def test_a_move_of_whole_maps_keeps_the_joint_distribution(move):
    rng, graph, changes = np.random.default_rng(0), lattice(2, 2), []
    priors = replace(FIRM, smoothness_shape=3, effect_variance=0.2)
    layers = np.array([[1, 0.5], [-1, 0.5], [0.3, -1], [-0.3, 0]])
    counts = sparse.csr_array([[3, 1, 0, 2]])
    model = MapModel(counts, graph, topics=2, priors=priors, covariates=layers)
    precision = structure(graph, priors.kappa)
    root = np.linalg.cholesky(np.linalg.inv(precision))

    def measure(fields, effects, smoothness, found):
        residuals = fields - effects @ layers.T
        roughness = smoothness * (residuals @ precision * residuals).sum()
        fit = (found * np.log(softmax(fields, axis=1))).sum()
        return np.hstack([fit, roughness, np.log(smoothness), (effects**2).sum(axis=0)])

    for _ in range(800):
        smoothness = rng.gamma(priors.smoothness_shape, 1 / priors.smoothness_rate)
        effects = rng.normal(0, priors.effect_variance**0.5, (2, 2))
        fields = effects @ layers.T + rng.standard_normal((2, 4)) @ root.T / smoothness**0.5
        found = rng.multinomial([3, 9], softmax(fields, axis=1))
        counts = Counts(
            None, found.T[model.graph.order].ravel().astype(np.int32), np.array([3.0, 9])
        )
        maps = Maps(fields, model.graph, priors.kappa)
        set_trend(model.design, maps, effects)
        before = measure(fields, effects, smoothness, found)
        given = model.design, maps, priors.effect_variance, rng
        for _ in range(6):
            if move == "rescale":
                smoothness = rescale_maps(maps, counts, smoothness, priors, rng)
            elif move == "draw":
                effects = draw_effects(effects, smoothness, *given)
            else:
                effects = shift_trend(effects, counts, *given)
        changes.append(measure(maps.fields(), effects, smoothness, found) - before)
    assert_no_drift(changes)
    if move != "draw":  # These two hold residual · δ^½.
        assert np.abs(np.array(changes)[:, 1]).max() < 1e-3


def test_smoothness_and_effects_mix_on_sparse_data():
    sampler = MapSampler(town(periods=60, rate=0.005, topics=1)[0], seed=0)
    draws = trace(sampler, lambda s: (s.smoothness, s.effects.sum()), 5000)
    assert array_stats.ess(draws.T[:, None]).min() > 40


def test_steadiness_takes_long_steps_on_sparse_data():
    sampler = MapSampler(town(periods=200, rate=0.001, covariates=0)[0], seed=0)
    draws = trace(sampler, lambda s: [np.log(s.steadiness)], 400, burn_in=100)
    # Given the walk's 398 steps, log τ has a variance of 2 / 398, and a jump has twice that.
    assert (np.diff(draws, axis=0) ** 2).mean() > 4 * 4 / 398


def test_every_move_keeps_the_roughness_and_the_shares_in_step():
    model, layers = town(topics=9, lam=0.2)
    model.moves = replace(model.moves, follow_trajectory=8)
    sampler, precision = MapSampler(model, seed=0), structure(lattice(20, 20), 0.01)
    for _ in range(20):
        sampler.sweep(Workers())
        fields = sampler.fields().astype(float)
        residuals = fields - sampler.effects @ (layers - layers.mean(axis=0)).T
        roughness = (residuals @ precision * residuals).sum()
        assert sampler._maps.roughness == pytest.approx(roughness, 1e-4)
        np.testing.assert_allclose(sampler.maps(), softmax(fields, axis=1), rtol=1e-4)


@pytest.mark.parametrize("topics", [1, 2])
@pytest.mark.parametrize("counts", [[0, 0, 0], [1, 0, 0], [20_000, 0, 0], [5000] * 3])
def test_extreme_counts_and_copied_covariates_stay_finite(counts, topics):
    layers = np.array([[1.0, 1, 0], [2, 2, 0], [4, 4, 0]])
    table = sparse.csr_array([counts, [0, 0, 0]])
    model = MapModel(table, lattice(1, 3), topics=topics, covariates=layers)
    model.moves = replace(model.moves, follow_trajectory=32)
    sampler = MapSampler(model, seed=0)
    draws = trace(sampler, lambda s: (s.proportions()[0] @ s.maps(), s.smoothness), 200)
    assert np.isfinite(draws).all()
    if sum(counts) > 1:
        np.testing.assert_allclose(
            draws[:, :3].mean(axis=0), np.divide(counts, sum(counts)), atol=0.01
        )


def test_a_pinned_model_has_only_the_papers_steps():
    model, _ = town(covariates=0, pinned=7, trajectories=True)
    assert [name for name, every in asdict(model.moves).items() if every] == ["slice_maps"]
    assert not trace(MapSampler(model, seed=0), lambda s: s.fields()[:, 7], 40, 0).any()


def test_a_chain_goes_on_from_a_state_with_fewer_periods():
    first = MapSampler(town()[0], seed=0)
    trace(first, lambda s: [0], 1, 20)
    state = first.state()
    second = MapSampler(town(periods=8)[0], seed=1, start=state)
    for name, value in asdict(state).items():
        carried = getattr(second.state(), name)
        np.testing.assert_allclose(carried[:6] if name == "walk" else carried, value, atol=1e-6)
    assert second.walk.shape == (8, 2)

    trace(second, lambda s: [0], 1, 5)
    assert np.array_equal(state.walk, first.walk)
    assert MapSampler(town(covariates=3)[0], seed=1, start=state).effects.shape == (2, 3)
    for unfit in replace(state, walk=second.walk), replace(state, fields=state.fields[:, 1:]):
        with pytest.raises(InputError, match="Start afresh"):
            MapSampler(first.model, seed=1, start=unfit)


def two_sweeps():
    """A slice step and a reflection of every site."""
    sampler = MapSampler(town(covariates=0, lam=0.2)[0], seed=0)
    sampler.model.moves = Moves(slice_maps=2)
    return trace(sampler, lambda s: s.fields().ravel(), 1, 1)


@pytest.mark.exhaustive
def test_a_processor_without_wide_vectors_takes_the_same_steps(tmp_path):
    here, saved = Path(__file__).parent, tmp_path / "fields.npy"
    paths = os.pathsep.join(map(str, [here, *here.parents[:2]]))
    script = "import sys, test_moves as t; t.np.save(sys.argv[1], t.two_sweeps())"
    environment = os.environ | {"NUMBA_CPU_NAME": "generic", "PYTHONPATH": paths}
    subprocess.run([sys.executable, "-c", script, saved], env=environment, check=True)
    # Rounding differs, and now and then it tips a decision.
    assert (np.abs(np.load(saved) - two_sweeps()) < 1e-3).mean() > 0.95

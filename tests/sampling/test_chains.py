from dataclasses import replace

import numpy as np
import pytest
from arviz_stats.base import array_stats
from monte_carlo import lattice
from scipy import sparse
from scipy.signal import lfilter

from crimetopics.sampling import MapModel, MapSampler, Workers
from crimetopics.sampling.core.chains import Schedule, run_chains
from crimetopics.sampling.core.stopping import describe_failures, diagnose


class Counter:
    sweeps = 0

    def sweep(self, workers):
        self.sweeps += 1


@pytest.mark.parametrize(("burn_in", "samples"), [(0, 1), (7, 30), (60, 1234)])
def test_a_schedule_is_run_exactly_and_observed_only_after_burn_in(burn_in, samples):
    samplers, seen, done = [Counter(), Counter(), Counter()], [], []

    def observe(chain, sweep):
        if chain == 1:
            seen.append((sweep, samplers[chain].sweeps))

    run_chains(samplers, Schedule(burn_in, samples, 3), observe, 2, done.append)
    told, sweeps = zip(*seen, strict=True)
    assert [sampler.sweeps for sampler in samplers] == [sum(done)] * 3 == [burn_in + samples] * 3
    assert told == sweeps
    assert burn_in < sweeps[0] <= sweeps[-1] == burn_in + samples
    assert len(seen) <= 500


def test_threads_within_a_chain_change_nothing():
    rng = np.random.default_rng(0)
    counts = sparse.csr_array(rng.poisson(0.3, (4, 10_000)))
    covariates = rng.normal(size=(10_000, 2))
    model = MapModel(counts, lattice(50, 200), topics=2, lam=0.2, covariates=covariates)
    model.moves = replace(model.moves, follow_trajectory=8)

    def run(threads, seed=5):
        sampler = MapSampler(model, seed=seed)
        with Workers(threads) as workers:
            for _ in range(10):
                sampler.sweep(workers)
        return np.hstack([sampler.fields().ravel(), sampler.walk.ravel(), sampler.smoothness])

    assert np.array_equal(run(1), run(2))
    assert np.array_equal(run(1), run(5))
    assert not np.array_equal(run(1), run(1, seed=6))


def test_diagnostics_pass_only_chains_that_agree_and_move():
    noise = np.random.default_rng(0).normal(size=(4, 400))
    assert describe_failures({"good": diagnose(noise), "alone": diagnose(noise[:1])}, "") is None
    assert not diagnose(noise + np.arange(4)[:, None]).passes()
    assert not diagnose(noise[:1] + np.linspace(0, 3, 400)).passes()
    assert not diagnose(np.ones((4, 400))).passes()
    assert "a walk has R-hat" in describe_failures({"a_walk": diagnose(noise.cumsum(axis=1))}, "")
    assert "too few samples" in describe_failures({"short": diagnose(noise[:, :3])}, "")


@pytest.mark.parametrize("shape", [(2, 8), (3, 11), (4, 150), (4, 499)])
@pytest.mark.parametrize("memory", [-0.8, 0, 0.9, 1])
def test_the_diagnostics_are_those_of_arviz(shape, memory):
    rng = np.random.default_rng(0)
    noise = rng.normal(size=shape) * rng.uniform(1, 2, (shape[0], 1))
    trace = lfilter([1], [1, -memory], noise).round(1)  # Some are tied.
    found = diagnose(trace)
    assert found.rhat == pytest.approx(float(array_stats.rhat(trace)))
    assert found.ess == pytest.approx(float(array_stats.ess(trace)))

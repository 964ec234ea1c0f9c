import tracemalloc

import numpy as np
import pytest
import town
from threadpoolctl import threadpool_info, threadpool_limits

from crimetopics.threads import serial_blas


@pytest.fixture(scope="module")
def rows():
    return town.incidents()


def threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


@pytest.mark.exhaustive
def test_memory_does_not_grow_with_the_chains(rows):
    def peak(samples):
        tracemalloc.start()
        town.fit(rows, model="topics", topics=1, cells="grid", cell_size=60, samples=samples)
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    peak(10)
    assert peak(2000) < 1.05 * peak(500)


def test_a_very_large_model_keeps_half_the_draws_and_the_same_map(rows, monkeypatch):
    def cells():
        return town.forecast(rows, model="topics", topics=1, samples=400).cells

    usual = cells()
    monkeypatch.setattr("crimetopics.models.topic.fitting._MANY_SITES", 10)
    large = cells()
    assert np.allclose(large["expected"], usual["expected"], rtol=1e-4)
    for found, in_hundredths in (large, True), (usual, False):
        hundredths = 100 * found["hotspot_probability"]
        assert np.allclose(hundredths, hundredths.round()) == in_hundredths


def test_linear_algebra_takes_one_thread_and_leaves_the_callers_setting(rows, monkeypatch):
    def watch(name):
        def watched(*arguments):
            if name not in seen:
                seen[name] = threads()
            return original(*arguments)

        original = getattr(np.linalg, name)
        monkeypatch.setattr(np.linalg, name, watched)

    seen = {}
    watch("eigh")
    watch("inv")
    with threadpool_limits(2, "blas"), town.short_chains():
        before, fitted = threads(), town.fit(rows[rows["time"] < "2022-12"])
        for step in (
            lambda: fitted.update(rows),
            lambda: fitted.predict(coverage=0.1),
            lambda: town.backtest(rows, 2),
        ):
            assert set().union(*seen.values()) == {1}
            seen.clear()
            step()
        assert seen == {"eigh": {1}, "inv": {1}}
        assert before <= threads()  # A library that loads later has a setting of its own.


def test_overlapping_forecasts_hold_the_limit_until_the_last_ends():
    first, second = serial_blas(), serial_blas()
    with threadpool_limits(2, "blas"):
        before = threads()
        first.__enter__()
        with second:
            first.__exit__(None, None, None)
            assert threads() == {1}
        assert threads() == before

"""However an export is spoilt, its forecast is that of the clean one."""

import warnings
from functools import cache
from itertools import combinations

import numpy as np
import pytest
import spoiling
import town

import crimetopics as ct

GRID = ct.build_grid(town.BOUNDARY.geometry[0], 250, crs=town.CRS)
TRUTH = town.true_counts(GRID, 1)
SEEDS = 3
# One pair in so many runs by default. `pytest -m exhaustive` runs the others.
STRIDE = 12


def forecast(rows):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        fitted = ct.Forecaster(model="decayed_counts", cells=GRID).fit(ct.read_incidents(rows))
        return fitted.predict(coverage=0.1), [str(one.message) for one in caught]


@cache
def unspoilt(seed):
    return forecast(spoiling.clean(seed))


@pytest.mark.parametrize("seed", range(SEEDS))
def test_a_clean_city_is_left_alone(seed):
    found, said = unspoilt(seed)
    assert said == []
    assert found.summary["total"]["expected"] == pytest.approx(9 * 31, rel=0.08)
    for key in "dropped", "data_coverage", "missing_periods", "partial_periods", "default_points":
        assert not found.summary[key]


@pytest.mark.parametrize(
    ("seed", "ways"),
    [
        pytest.param(
            number % SEEDS,
            ways,
            id=" and ".join(way.__name__ for way in ways),
            marks=[pytest.mark.exhaustive] if size > 1 and number % STRIDE else [],
        )
        for size in (1, 2)
        for number, ways in enumerate(combinations(spoiling.WAYS, size))
        if ways != spoiling.NO_LAST_MONTH
    ],
)
def test_a_spoilt_city_has_the_clean_ones_forecast(seed, ways):
    rows, rng = spoiling.clean(seed), np.random.default_rng(seed)
    for way in ways:
        rows = way(rows, rng)
    (found, said), (wanted, _) = forecast(rows), unspoilt(seed)
    assert (found.summary["start"], found.summary["end"]) == ("2023-01-01", "2023-01-31"), said
    assert found.summary["total"]["expected"] == pytest.approx(
        wanted.summary["total"]["expected"], rel=0.15
    ), said
    ours, theirs = (TRUTH @ one.cells["hotspot"] for one in (found, wanted))
    assert ours > 0.93 * theirs, said
    west = GRID.centres[:, 0] < town.CORNER[0] + 1400
    share = found.cells["expected"][west].sum() / found.cells["expected"].sum()
    assert share == pytest.approx(TRUTH[west].sum(), abs=0.05), said

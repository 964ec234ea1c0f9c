import json

import numpy as np
import pandas as pd
import pytest
import shapely
import town
from scipy import sparse, stats

import crimetopics as ct
from crimetopics.analysis import significance
from crimetopics.analysis.trends import find_trends, recent_periods
from crimetopics.incidents.periods import DAY, MONTH, WEEK, Calendar

SQUARE = shapely.box(0, 0, 4000, 4000)
GRID = ct.build_grid(SQUARE, 200)
RATES = np.random.default_rng(0).lognormal(-0.2, 0.7, len(GRID))
MONTHS = 30
MONTH_NUMBERS = np.arange(MONTHS)[:, None]
TREND = np.exp(0.03 * (MONTH_NUMBERS - 15) + 0.3 * np.cos(MONTH_NUMBERS * np.pi / 6))
RISE, FALL = (
    np.flatnonzero(np.linalg.norm(GRID.centres - middle, axis=1) < radius)
    for middle, radius in (((1000, 1000), 350), ((3000, 2800), 600))
)


def calendar(length, unit=MONTH):
    periods = pd.period_range("2021-01-04", periods=length, freq=unit.freq)
    return Calendar(unit, periods, unit.days_in(periods), periods[-1].end_time.normalize())


def search(counts, mesh=GRID, unit=MONTH):
    return find_trends(sparse.csr_array(counts), calendar(len(counts), unit), mesh.centres)


def rates(rise=1.0, fall=1.0):
    means = TREND * RATES
    means[-3:, RISE] *= rise
    means[-3:, FALL] *= fall
    return means


def poisson(means, rng):
    return rng.poisson(means)


def overdispersed(means, rng):
    return rng.poisson(means * rng.gamma(1, 1, means.shape))


def bursty(means, rng):
    counts, runs = rng.poisson(means), rng.poisson(means[:, ::15] / 8)
    counts[:, ::15] = runs + rng.poisson(rng.gamma(runs, 7))
    return counts


def correlated(means, rng):
    swings = rng.normal(0, 0.5, means.shape)
    for month in range(1, MONTHS):
        swings[month] = 0.5 * swings[month - 1] + np.sqrt(0.75) * swings[month]
    return rng.poisson(means * np.exp(swings))


def trends_at(changes, cells):
    places = zip(changes.groups, changes.table["trend"], strict=True)
    return {trend for group, trend in places if np.isin(group, cells).any()}


@pytest.mark.parametrize("noise", [poisson, overdispersed, bursty, correlated])
@pytest.mark.one_in(4)
def test_false_alarms_keep_to_the_rate_under_a_trend_and_seasons(noise):
    rng, runs = np.random.default_rng(1), 30
    found = [search(noise(rates(), rng)) for _ in range(runs)]
    rate = found[0].describe()["false_discovery_rate"]
    assert all(changes.tested > 100 for changes in found)
    assert sum(bool(changes.groups) for changes in found) <= stats.binom.isf(1e-3, runs, rate)


@pytest.mark.parametrize("noise", [poisson, overdispersed])
def test_a_planted_rise_and_fall_are_found(noise):
    rng, runs = np.random.default_rng(2), 10
    found = [search(noise(rates(4, 0.1), rng)) for _ in range(runs)]
    least = stats.binom.ppf(1e-3, runs, 0.95)
    assert sum("rising" in trends_at(changes, RISE) for changes in found) >= least
    assert sum("cooling" in trends_at(changes, FALL) for changes in found) >= least


def test_the_table_describes_the_cells_of_places_that_do_not_overlap():
    counts = np.tile(np.ceil(RATES).astype(int), (MONTHS, 1))
    counts[-3:] *= 2
    counts[-3:, RISE] *= 5
    counts[-3:, FALL] = 0
    changes = search(counts)
    table, cells = changes.table, np.concatenate(changes.groups)
    assert len(set(cells)) == len(cells)
    assert list(table["recent"]) == [counts[-3:, group].sum() for group in changes.groups]
    doubled = [2 * counts[-6:-3, group].sum() for group in changes.groups]
    assert list(table["usual"]) == pytest.approx(doubled, rel=0.01)
    assert list(table["ratio"]) == pytest.approx(table["recent"] / table["usual"])
    assert table["q_value"].is_monotonic_increasing
    summary = json.loads(json.dumps(changes.describe()))
    assert summary["rising"] == (table["ratio"] > 1).sum() > 0
    assert summary["cooling"] == (table["ratio"] < 1).sum() > 0
    assert summary["reason"] is None


def test_one_huge_rise_does_not_make_the_rest_seem_to_cool():
    changes = search(np.random.default_rng(3).poisson(rates(rise=60)))
    assert trends_at(changes, RISE) == {"rising"}
    assert changes.describe()["cooling"] <= 1


def test_one_months_burst_is_no_rise_but_the_same_count_over_three_months_is():
    burst = np.random.default_rng(4).poisson(rates())
    spread = burst.copy()
    burst[-2, RISE[0]] += 60
    spread[-3:, RISE[0]] += 20
    assert trends_at(search(burst), RISE[:1]) == set()
    assert trends_at(search(spread), RISE[:1]) == {"rising"}


def test_cells_that_only_recent_incidents_made_raise_no_alarm():
    rng, runs, alarms = np.random.default_rng(5), 15, 0
    for _ in range(runs):
        points, month = rng.uniform(0, 4000, (600, 2)), rng.integers(12, size=600)
        mesh = ct.build_mesh(points, SQUARE, cutoff=20)
        counts = sparse.coo_array(
            (np.ones(600, int), (month, mesh.locate(points))), (12, len(mesh))
        )
        changes = search(counts.toarray(), mesh)
        assert changes.tested
        alarms += bool(changes.groups)
    assert alarms <= stats.binom.isf(1e-3, runs, 0.1)


@pytest.mark.parametrize(("unit", "recent"), [(MONTH, 3), (WEEK, 13), (DAY, 28)])
def test_each_unit_finds_a_rise_in_its_recent_periods_despite_gaps(unit, recent):
    length = 6 * recent + 1
    assert recent_periods(calendar(length, unit)) == range(length - recent, length)
    assert recent_periods(calendar(3, unit)) == range(3)
    means = np.tile(3 * RATES / recent, (length, 1))
    means[-recent:, RISE] *= 5
    means[recent + 1 : 2 * recent + 2] = means[-2] = 0
    assert trends_at(search(np.random.default_rng(6).poisson(means), unit=unit), RISE) == {"rising"}


@pytest.mark.parametrize(
    ("monthly", "reason"),
    [([500] * 3, "12 months"), ([500] * 20 + [0] * 3, "no incidents"), ([1] * 30, "too few")],
)
def test_a_history_that_cannot_be_tested_says_why(monthly, reason):
    changes = search(np.random.default_rng(7).multinomial(monthly, RATES / RATES.sum()))
    assert reason in changes.describe()["reason"]
    assert changes.groups == []
    assert list(changes.table) == ["trend", "recent", "usual", "ratio", "q_value"]


@pytest.mark.parametrize("cells", [1, 2, 9])
def test_any_counts_on_a_few_large_islands_give_finite_answers(cells):
    islands = [shapely.box(3000 * each, 0, 3000 * each + 2000, 2000) for each in range(cells)]
    mesh, rng = ct.Mesh.from_polygons(town.shapes(islands)), np.random.default_rng(8)
    for _ in range(25):
        shape = rng.integers(3, 40), cells
        means = 10 ** rng.uniform(-1, 3.5, cells) * rng.gamma(10 ** rng.uniform(-1.5, 2), 1, shape)
        changes = search(rng.poisson(means / 10) * (rng.random((shape[0], 1)) < 0.7), mesh)
        assert np.isfinite(changes.table.drop(columns="trend").to_numpy(float)).all()
        assert cells > 1 or not changes.groups


def test_the_far_tail_is_exact():
    dispersions = np.array([1.06, 3, 500])
    shapes = np.outer([0.1, 0.9], 300 / (dispersions - 1))
    exact = stats.betabinom.pmf(np.arange(301)[:, None], 300, *shapes)
    assert significance.beta_binomial(300, 0.1, dispersions) == pytest.approx(
        exact, rel=1e-8, abs=0
    )

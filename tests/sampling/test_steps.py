"""Each step of a sweep against its own exact answer."""

from itertools import combinations

import numpy as np
import pytest
from monte_carlo import FIRM, LIMIT, assert_mean, lattice, structure
from scipy import sparse, stats

from crimetopics.sampling import Workers
from crimetopics.sampling.core.fast_math import exp32, log32
from crimetopics.sampling.core.random import RandomSource, Step, fill_uniforms, philox
from crimetopics.sampling.core.simd import padded
from crimetopics.sampling.spatial.assignment import Counts, Tokens, assign
from crimetopics.sampling.spatial.colouring import ColouredGraph
from crimetopics.sampling.spatial.gmrf import Maps
from crimetopics.sampling.spatial.map_moves import Point, langevin_step
from crimetopics.sampling.spatial.overrelaxation import reflect_sites
from crimetopics.sampling.spatial.priors import step_steadiness
from crimetopics.sampling.spatial.random_walk import continue_walk
from crimetopics.sampling.spatial.slice import slice_sites

RARE = 1e-5


@pytest.mark.parametrize(
    ("counter", "key", "expected"),
    [
        ((0, 0, 0, 0), (0, 0), (0x6627E8D5_E169C58D, 0xBC57AC4C_9B00DBD8)),
        ((0xFFFFFFFF,) * 4, (0xFFFFFFFF,) * 2, (0x408F276D_41C83B0E, 0xA20BC7C6_6D5451FD)),
        (
            (0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344),
            (0xA4093822, 0x299F31D0),
            (0xD16CFE09_94FDCCEB, 0x5001E420_24126EA1),
        ),
    ],
)
def test_philox_gives_its_authors_known_answers(counter, key, expected):
    assert philox((*key, *counter[2:]), *counter[:2]) == expected


def uniforms(sites, seed=0, chain=0, step=Step.MAPS, sweep=1):
    out = np.empty(6 * sites, np.float32)
    fill_uniforms(out, RandomSource(seed, chain).stream(step, sweep), 0, sites)
    return out


def test_every_part_of_an_address_gives_independent_uniforms():
    changes = {}, {"seed": 1}, {"chain": 1}, {"step": Step.WALK}, {"sweep": 2}
    rows = np.vstack([uniforms(20_000, **change).reshape(6, -1) for change in changes])
    assert stats.kstest(rows.ravel(), "uniform").pvalue > RARE
    assert np.abs(np.corrcoef(rows) - np.eye(30)).max() < LIMIT / np.sqrt(20_000)


def test_exp_and_log_keep_single_precision():
    x = np.linspace(-50, 50, 2001, dtype=np.float32)
    np.testing.assert_allclose([exp32(value) for value in x], np.exp(x.astype(float)), rtol=1e-5)
    np.testing.assert_allclose([log32(value) for value in np.exp(x)], x, rtol=1e-6, atol=1e-6)
    assert 1e23 < exp32(np.float32(1e4)) < np.inf
    assert 0 < exp32(np.float32(-1e6)) < 1e-23


@pytest.mark.parametrize(
    ("count", "log_rate", "mean", "precision"),
    [(0, -1, 0.5, 2), (0, 2, 1, 0.05), (3, 0, -1, 0.5), (5000, 6, 0, 3)],
)
@pytest.mark.parametrize("step", [slice_sites, reflect_sites])
def test_a_sites_step_keeps_its_target_and_moves(step, count, log_rate, mean, precision):
    sites, x = 100_000, np.linspace(-30, 10, 400_001)
    log_density = count * x - np.exp(log_rate + x) - precision / 2 * (x - mean) ** 2
    cdf = np.cumsum(np.exp(log_density - log_density.max()))
    cdf /= cdf[-1]
    start = np.interp(np.random.default_rng(0).random(sites), cdf, x).astype(np.float32)
    values = start.copy()
    target = [np.full(sites, value, np.float32) for value in (log_rate, mean, precision)]
    for sweep in range(5):
        step(values, np.full(sites, count, np.int32), *target, uniforms(sites, sweep=sweep))
    assert stats.kstest(np.interp(values, x, cdf), "uniform").pvalue > RARE
    if step is slice_sites:
        assert np.corrcoef(start, values)[0, 1] < 0.1
    else:  # The second target is a cliff, over which most reflections are refused.
        assert (np.abs(values - start) > 0.2 * start.std()).mean() > 0.2


def test_a_langevin_step_keeps_a_target_that_is_far_from_normal():
    shapes, rng, draws = np.array([0.7, 30]), np.random.default_rng(0), []

    def point(x):
        return Point(x, (shapes * x - np.exp(x)).sum(), shapes - np.exp(x), np.exp(x) + 0.2)

    x = np.log(shapes)
    for _ in range(20_000):
        moved = langevin_step(point(x), lambda step, x=x: point(x + step), rng)
        draws.append(x := x if moved is None else moved)
    levels = np.array([0.1, 0.5, 0.9])
    below = stats.gamma(shapes).cdf(np.exp(draws))[..., None] < levels
    assert_mean(below.reshape(-1, 6), np.tile(levels, 2))


@pytest.mark.parametrize("lam", [0, 0.3])
def test_tokens_take_each_route_in_proportion_to_its_weight(lam):
    rng = np.random.default_rng(0)
    counts = rng.integers(0, 3, (3, 7)) * 20_000
    proportions, topics = rng.dirichlet([1, 1], 3), rng.dirichlet(np.ones(7), 2)
    flat = padded(topics.size)
    flat[: topics.size] = topics.T.ravel()
    tokens = Tokens.from_counts(sparse.csr_array(counts), lam)
    by_period, by_cell, _ = assign(tokens, proportions, flat, (1, 2, 3, 4), Workers())

    weights = (1 - lam) * proportions[:, None] * topics.T
    empirical = lam * counts / counts.sum(axis=1, keepdims=True)
    chance = weights / (weights.sum(axis=2) + empirical)[..., None]
    mean = counts[..., None] * chance
    for found, axis in (by_period, 1), (by_cell.reshape(7, 2), 0):
        spread = np.sqrt((mean * (1 - chance)).sum(axis))
        assert (np.abs(found - mean.sum(axis)) <= LIMIT * spread).all()


@pytest.mark.parametrize("threads", [1, 7])
def test_every_token_is_counted_once_on_a_map_with_empty_stretches(threads):
    counts = np.random.default_rng(0).poisson(0.5, (3, 3000))
    counts[:, :300] = counts[:, 1000:1800] = counts[:, 2600:] = 0
    tokens, flat = Tokens.from_counts(sparse.csr_array(counts), 0), padded(6000) + 1
    with Workers(threads) as workers:
        by_period, by_site, _ = assign(tokens, np.ones((3, 2)), flat, (1, 2, 3, 4), workers)
    assert np.array_equal(by_period.sum(axis=1), counts.sum(axis=1))
    assert np.array_equal(by_site.reshape(-1, 2).sum(axis=1), counts.sum(axis=0))


def test_steadiness_has_its_known_conditional():
    rng, current, draws = np.random.default_rng(0), 1.0, []
    for _ in range(20_000):
        current = step_steadiness(current, 3.0, 4, FIRM, rng)
        draws.append(current)
    exact = stats.gamma(FIRM.steadiness_shape + 2, scale=1 / (FIRM.steadiness_rate + 1.5))
    levels = np.array([0.05, 0.25, 0.5, 0.75, 0.95])
    assert_mean(np.array(draws)[:, None] < exact.ppf(levels), levels)


def test_the_walk_spreads_with_the_root_of_time():
    rng = np.random.default_rng(0)
    ahead = np.array([continue_walk(np.array([1.0, 0.0]), 4.0, 3, rng) for _ in range(4000)])
    log_odds = np.log(ahead[..., 0] / ahead[..., 1])
    assert_mean(np.hstack([log_odds, (log_odds - 1) ** 2]), [1, 1, 1, 0.5, 1, 1.5])


def test_cells_updated_together_are_never_neighbours():
    graph = ColouredGraph.from_adjacency(adjacency := lattice(70, 90), 1, pinned=17)
    layout = graph.layout
    run = np.full(6300, -1)
    for index, (first, end) in enumerate(layout.runs):
        run[first:end] = index
    assert graph.order[run < 0].tolist() == [17]
    band = np.searchsorted(layout.bands[:, 0], np.arange(6300), "right") - 1
    cell, other = (graph.place[side] for side in adjacency.nonzero())
    assert (run[cell] != run[other]).all()
    for threads in 1, 2, 5:
        rounds = graph.rounds(threads)
        assert sorted(np.hstack([np.hstack(shares) for shares in rounds])) == [0, 1, 2]
        for one, two in (pair for shares in rounds for pair in combinations(shares, 2)):
            assert not (np.isin(band[cell], one) & np.isin(band[other], two)).any()


@pytest.mark.parametrize("spread", [1, 200])
def test_maps_report_their_own_roughness_and_shares(spread):
    rng = np.random.default_rng(0)
    further = sparse.dia_array((rng.integers(0, 2, (3, 3600)), [2, 3, 4]), (3600, 3600))
    # Cells have from two to over eight neighbours, which are summed in different ways.
    adjacency = sparse.csr_array(lattice(60, 60) + further + further.T)
    adjacency.eliminate_zeros()
    graph = ColouredGraph.from_adjacency(adjacency, 3)
    maps = Maps(rng.normal(0, spread, (3, 3600)), graph, 0.01)
    by_site = rng.poisson([1, 0.1, 0], (3600, 3)).astype(np.int32)
    counts = Counts(None, by_site.ravel(), by_site.sum(axis=0, dtype=float))
    with Workers(2) as workers:
        for sweep, reflect in enumerate([False, True]):
            maps.update(counts, spread**-2.0, reflect, (1, 2, 3, sweep), rng, workers)
    maps.redraw_levels(spread**-2.0, rng)
    fields = maps.fields().astype(float)
    roughness = (fields @ structure(adjacency, 0.01) * fields).sum()
    assert maps.roughness == pytest.approx(roughness, 1e-4)
    weights = np.exp(fields - fields.max(axis=1, keepdims=True))
    shares = weights / weights.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(maps.shares(), shares, rtol=1e-3, atol=1e-20)

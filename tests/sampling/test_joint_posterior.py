"""The joint sampler against answers that were reached without it."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from monte_carlo import FIRM, assert_mean, assert_same_mean, lattice, structure, trace
from scipy import sparse
from scipy.special import gammaln, softmax

from crimetopics.sampling import MapModel, MapSampler, Workers
from crimetopics.sampling.core.random import RandomSource, Step
from crimetopics.sampling.joint.assignment import assign, log_likelihoods, memberships, share_out
from crimetopics.sampling.joint.observations import MOST_TERMS, WEEK, Observations, Profiles
from crimetopics.sampling.joint.sampler import JointModel, JointSampler

GRAPH = lattice(2, 2)
HOURS = np.arange(WEEK)
DAILY = 2 * np.cos(HOURS * np.pi / 12)[:, None]
NEXT_HOUR = np.roll(np.eye(WEEK), 1, axis=1) + np.roll(np.eye(WEEK), 24, axis=1)
WEEK_GRAPH = sparse.csr_array(NEXT_HOUR + NEXT_HOUR.T)
# An exact hour, one past Sunday midnight, an unknown one and two that overlap. The second has no
# category, the third no words, and the last too many.
FOUR = Observations.from_arrays(
    np.array([0, 0, 3, 2]),
    GRAPH,
    period=np.array([0, 1, 1, 2]),
    periods=3,
    category=np.array([0, -1, 1, 0]),
    hours=(np.array([1, 166, 0, 1]), np.array([1, 4, WEEK, 2])),
    terms=sparse.csr_array([[1, 1, 0], [0, 1, 0], [0, 0, 0], [2 * MOST_TERMS, 0, MOST_TERMS]]),
)
WEIGHTS = np.array([[1, 1, 0], [0, 1, 0], [0, 0, 0], [2 * MOST_TERMS / 3, 0, MOST_TERMS / 3]])
SPANS = [[1], [166, 167, 0, 1], HOURS, [1, 2]]


def random_profiles(seen, topics, rng):
    sizes = seen.cells, seen.categories, seen.hours, seen.terms.shape[1]
    views = (rng.dirichlet(np.ones(size), topics) for size in sizes)
    return Profiles(
        rng.dirichlet(np.ones(topics)), rng.dirichlet(np.ones(topics), seen.periods), *views
    )


def chain(seen, seed, **given):
    model = JointModel.from_observations(seen, 2, priors=FIRM, **given)
    start = random_profiles(seen, 2, np.random.default_rng(seed))
    return JointSampler(replace(model, category_prior=0.7, term_prior=1.5), seen, start, seed=seed)


def prior_fields(graph, rng, draws, covariates=None):
    """β[draw, 2, cell], and δ."""
    root = np.linalg.cholesky(np.linalg.inv(structure(graph, FIRM.kappa)))
    smoothness = rng.gamma(FIRM.smoothness_shape, 1 / FIRM.smoothness_rate, draws)
    fields = rng.standard_normal((draws, 2, len(root))) @ root.T / smoothness[:, None, None] ** 0.5
    if covariates is not None:
        fields += rng.normal(0, FIRM.effect_variance**0.5, (draws, 2, 1)) @ covariates.T
    return fields, smoothness


def prior_walks(rng, draws):
    """θ[draw, 3, 2], and τ."""
    steadiness = rng.gamma(FIRM.steadiness_shape, 1 / FIRM.steadiness_rate, draws)
    variances = np.column_stack([np.full(draws, FIRM.first_variance), *[1 / steadiness] * 2])
    steps = rng.standard_normal((draws, 3, 2)) * variances[:, :, None] ** 0.5
    return softmax(steps.cumsum(axis=1), axis=2), steadiness


@pytest.mark.parametrize("topics", [1, 3, 8, 19])
def test_the_kernels_follow_the_formula(topics):
    profiles = random_profiles(FOUR, topics, np.random.default_rng(topics))
    weights = (
        profiles.proportions[FOUR.period]
        * profiles.maps.T[FOUR.cell]
        * np.where(FOUR.category[:, None] < 0, 1, profiles.categories.T[FOUR.category])
        * [profiles.hours[:, span].sum(axis=1) for span in SPANS]
        * np.exp(WEIGHTS @ np.log(profiles.terms.T))
    )
    chances = weights / weights.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(memberships(FOUR, profiles), chances, rtol=1e-4, atol=1e-9)
    np.testing.assert_allclose(log_likelihoods(FOUR, profiles), np.log(weights.sum(axis=1)), 1e-5)
    tallies, _ = share_out(FOUR, profiles)
    np.testing.assert_allclose(tallies.by_term, WEIGHTS.T @ chances, 1e-4, 1e-9)
    np.testing.assert_allclose(
        tallies.by_category, [chances[[0, 3]].sum(0), chances[2]], 1e-4, 1e-9
    )

    many, stream = FOUR[np.tile(np.arange(4), 5000)], RandomSource(0).stream(Step.ASSIGN, 1)
    topic, tallies = assign(many, profiles, stream, Workers())
    drawn = np.eye(topics)[topic]
    assert np.abs(drawn.reshape(-1, 4, topics).mean(axis=0) - chances).max() < 5 * 0.5 / 5000**0.5
    np.testing.assert_array_equal(tallies.by_cell, np.eye(4)[many.cell].T @ drawn)
    with Workers(3) as workers:
        np.testing.assert_array_equal(assign(many, profiles, stream, workers)[0], topic)


def test_enumeration_of_four_incidents():
    """φ and ω are integrated out exactly, and the maps, weeks and walk by draws from the prior."""
    rng, every = np.random.default_rng(0), np.array([*itertools.product([0, 1], repeat=4)])
    maps = softmax(prior_fields(GRAPH, rng, 20_000)[0], axis=2)
    weeks = softmax(prior_fields(WEEK_GRAPH, rng, 20_000, DAILY)[0], axis=2)
    in_span = np.stack([weeks[:, :, span].sum(axis=2) for span in SPANS], axis=2)
    walks, pairs = prior_walks(rng, 200_000)[0], np.triu_indices(4, 1)

    def given(z):
        """The chance of these topics, and the means of what `measure` gives."""
        own, in_time = np.eye(2)[z].T, in_span[:, z, np.arange(4)].prod(axis=1)
        shapes = own @ (FOUR.category[:, None] == [0, 1]) + 0.7, own @ WEIGHTS + 1.5
        dirichlets = np.exp(sum(gammaln(one).sum() - gammaln(one.sum(1)).sum() for one in shapes))
        in_place = maps[:, z, FOUR.cell].prod(axis=1).mean()
        chance = walks[:, FOUR.period, z].prod(axis=1).mean() * in_place * in_time.mean()
        week = np.average(weeks[:, z[1]] @ DAILY[:, 0] / 2, weights=in_time)
        firsts = [one[z[3], 0] / one[z[3]].sum() for one in shapes]
        return chance * dirichlets, np.r_[(z[:, None] == z)[pairs], firsts, week]

    def measure(sampler):
        z, now = sampler.topic, sampler.profiles()
        firsts = now.categories[z[3], 0], now.terms[z[3], 0]
        return (z[:, None] == z)[pairs], firsts, now.hours[z[1]] @ DAILY / 2

    chances, means = zip(*map(given, every), strict=True)
    draws = trace(chain(FOUR, 1, hour_covariates=DAILY), measure, 2000)
    assert_mean(draws, np.average(means, axis=0, weights=chances), 0.003)


def test_geweke_joint_distribution():
    """Alternating sweeps with fresh data must leave the prior as it is (Geweke, JASA 2004)."""
    rng, size, sweeps = np.random.default_rng(2), 24, 1500
    covariates = np.array([[1], [-1], [0.3], [-0.3]])
    period, length = np.arange(size) % 3, np.tile([1, 12, 12, WEEK], size // 4)

    def measure(proportions, maps, categories, hours, terms, *precisions):
        squares = [(one**2).sum(axis=(-2, -1)) for one in (proportions, maps, categories, terms)]
        by_day = hours @ DAILY[:, 0]
        # The hours of intervals would pile up at one end if they were drawn wrongly.
        early = hours[..., (HOURS + 6) % 12 < 3].sum(axis=(-2, -1))
        return np.stack([*squares, (by_day**2).sum(axis=-1), early, *precisions], axis=-1)

    def drawn(chances):
        return (rng.random((len(chances), 1)) > chances.cumsum(axis=1)[:, :-1]).sum(axis=1)

    def fresh(now):
        topic = drawn(now.proportions[period])
        hour = drawn(now.hours[topic])
        return Observations.from_arrays(
            drawn(now.maps[topic]),
            GRAPH,
            period=period,
            periods=3,
            category=drawn(now.categories[topic]),
            hours=((hour - (hour + 6) % length) % WEEK, length),
            terms=sparse.csr_array(rng.multinomial(2, now.terms[topic])),
        )

    sampler, draws = chain(FOUR, 2, covariates=covariates, hour_covariates=DAILY), []
    gains = []
    for _ in range(sweeps):
        before = sampler.profiles()
        sampler.seen = seen = replace(fresh(before), categories=2)
        sampler.sweep(Workers())
        gains.append(log_likelihoods(seen, sampler.profiles()) - log_likelihoods(seen, before))
        places, (_, *views) = sampler.places, sampler.profiles().arrays().values()
        draws.append(
            measure(*views, places.smoothness, sampler.hours.smoothness, places.steadiness)
        )

    # A step that ignored some of the data would keep the prior too, but would fit them worse.
    assert_mean(np.reshape(gains, (sweeps, -1, 4)).sum(axis=1), 0)
    maps, smoothness = prior_fields(GRAPH, rng, sweeps, covariates)
    weeks, weekly = prior_fields(WEEK_GRAPH, rng, sweeps, DAILY)
    walks, steadiness = prior_walks(rng, sweeps)
    categories, terms = (rng.dirichlet(one, (sweeps, 2)) for one in ([0.7] * 2, [1.5] * 3))
    views = walks, softmax(maps, axis=2), categories, softmax(weeks, axis=2), terms
    assert_same_mean(np.array(draws), measure(*views, smoothness, weekly, steadiness))


def test_cells_and_periods_alone_give_the_posterior_of_the_forecasts_topics():
    counts = np.array([[9, 3, 0, 1], [6, 4, 1, 0], [0] * 4, [1, 0, 5, 7], [0, 1, 9, 4]])
    period, cell = np.divmod(np.repeat(np.arange(counts.size), counts.ravel()), 4)
    covariates = np.array([[1], [-1], [0.3], [-0.3]])

    def label_free(sampler):
        maps, proportions = sampler.maps(), sampler.proportions()
        precisions = np.log([sampler.smoothness, sampler.steadiness])
        return (proportions @ maps).ravel(), (maps**2).sum(), (proportions**2).sum(1), precisions

    seen = Observations.from_arrays(cell, GRAPH, period=period, periods=5)
    model = MapModel(sparse.csr_array(counts), GRAPH, topics=2, priors=FIRM, covariates=covariates)
    assert_same_mean(
        trace(chain(seen, 3, covariates=covariates), lambda s: label_free(s.places), 2000),
        trace(MapSampler(model, seed=3), label_free, 2000),
    )

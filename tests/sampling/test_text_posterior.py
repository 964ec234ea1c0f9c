"""The text samplers against posteriors that are small enough to write out."""

from itertools import combinations, product

import numpy as np
import pytest
from monte_carlo import assert_mean, assert_same_mean
from scipy import sparse
from scipy.special import gammaln, logsumexp, softmax

from crimetopics.sampling import Workers
from crimetopics.sampling.text import sampler as sampler_module
from crimetopics.sampling.text.documents import Documents, Routes
from crimetopics.sampling.text.fold_in import Folded, fold_in
from crimetopics.sampling.text.sampler import TextSampler
from crimetopics.text.measures.topics import log_likelihoods

COUNTS = np.array([[2, 1, 0], [0, 1, 2]])
GAMMA, ALPHA, NU, SIGMA = np.array([0.2, 0.5, 0.3]), 0.4, 0.6, 0.25
# The fixed background, and its weight.
BACKGROUND, WEIGHT = np.array([0.55, 0.35, 0.1]), 0.3


def routes_of(model, topics, terms=3):
    weight = WEIGHT * (model == "background")
    return Routes(topics, terms, ALPHA, model in {"sw", "swb"}, model == "swb", NU, SIGMA, weight)


def log_polya(counts, prior):
    """The log probability of one sequence with these counts, under a Dirichlet prior."""
    prior = np.broadcast_to(prior, counts.shape)
    each = (gammaln(counts + prior) - gammaln(prior)).sum(axis=-1)
    return each + gammaln(prior.sum(axis=-1)) - gammaln((counts + prior).sum(axis=-1))


def enumerate_routes(counts, model, topics, lam, term_part):
    """Every assignment and its posterior chance. `term_part` scores G[state, route, term]."""
    document, term = np.repeat(np.argwhere(counts), counts[counts > 0], axis=0).T
    size = topics + (model != "balanced" or lam > 0) + (model in {"swb", "background"})
    states = np.array(list(product(range(size), repeat=len(term))))
    n = np.zeros((len(states), len(counts), topics + 2, counts.shape[1]))
    for token, route in enumerate(states.T):
        n[np.arange(len(states)), document[token], route, term[token]] += 1

    in_topics, own = n[:, :, :topics].sum(axis=3), n[:, :, topics]
    shared = n[:, :, [*range(topics), topics + 1]].sum(axis=1)
    logs = log_polya(in_topics, ALPHA).sum(axis=1) + term_part(shared)
    if model in {"balanced", "background"}:
        others = np.stack([n[:, :, -1].sum(axis=2), in_topics.sum(axis=2)], 2)
        empirical = lam * counts / counts.sum(axis=1, keepdims=True)
        logs += np.log((empirical**own).prod(axis=(1, 2))) + others.sum((1, 2)) * np.log1p(-lam)
        logs += others.sum(axis=1) @ np.log([WEIGHT, 1 - WEIGHT]) * (model == "background")
    else:
        routed = np.stack(
            [in_topics.sum(axis=2), *n[:, :, topics:size].sum(axis=3).transpose(2, 0, 1)], 2
        )
        logs += (log_polya(routed, NU) + log_polya(own, SIGMA)).sum(axis=1)
    return states, softmax(logs)


def features(states, topics):
    """Which tokens are in a topic, and which pairs share a route."""
    pairs = [states[:, i] == states[:, j] for i, j in combinations(range(states.shape[1]), 2)]
    return np.column_stack([np.minimum(states, topics + 1) * 1.0, *pairs])


def run(sampler, sweeps, measure=lambda sampler: sampler.routes.copy()):
    workers, rows = Workers(), []
    for _ in range(100 + sweeps):
        sampler.sweep(workers)
        rows.append(measure(sampler))
    return np.array(rows[100:])


def use_lists(monkeypatch, kind):
    for name in "FEW_TOPICS", "MANY_TOPICS":
        monkeypatch.setattr(sampler_module, name, 100 if kind == "dense" else 0)


@pytest.fixture(params=["dense", "sparse"])
def path(request, monkeypatch):
    use_lists(monkeypatch, request.param)


def assert_exact(model, lam, seeds=np.zeros((2, 3))):  # noqa: B008
    def term_part(g):
        last = g[:, 2] @ np.log(BACKGROUND) if model == "background" else log_polya(g[:, 2], GAMMA)
        return log_polya(g[:, :2], GAMMA + seeds).sum(axis=1) + last

    states, chances = enumerate_routes(COUNTS, model, 2, lam, term_part)
    given = {"seed": 1, "background": BACKGROUND, "seeds": sparse.csr_array(seeds)}
    sampler = TextSampler(sparse.csr_array(COUNTS), routes_of(model, 2), GAMMA, lam, **given)
    assert_mean(features(run(sampler, 20_000), 2), chances @ features(states, 2))


@pytest.mark.usefixtures("path")
@pytest.mark.parametrize("lam", [0, 0.3])
def test_the_balanced_model_has_the_exact_posterior(lam):
    assert_exact("balanced", lam)


@pytest.mark.usefixtures("path")
def test_a_fixed_background_has_the_exact_posterior():
    assert_exact("background", 0.2)


@pytest.mark.usefixtures("path")
def test_seeded_topics_have_the_exact_posterior():
    assert_exact("balanced", 0, np.array([[1.3, 0, 0], [0, 0.4, 2]]))


def test_the_tail_of_a_long_list_has_the_exact_posterior(monkeypatch):
    # Seeds put every topic in the first term's list, and are so alike that a token reorders it.
    use_lists(monkeypatch, "sparse")
    counts, topics = np.array([[2, 0, 0], [1, 0, 0]]), 28
    seeds = np.outer(np.linspace(0.05, 0.6, topics), [1, 0, 0]) + np.array([0, 4, 0])
    states, chances = enumerate_routes(
        counts, "balanced", topics, 0.02, lambda g: log_polya(g[:, :-1], GAMMA + seeds).sum(1)
    )
    given = {"seed": 1, "seeds": sparse.csr_array(seeds)}
    sampler = TextSampler(
        sparse.csr_array(counts), routes_of("balanced", topics), GAMMA, 0.02, **given
    )
    assert_mean(features(run(sampler, 20_000), topics), chances @ features(states, topics))


def test_a_start_draws_each_token_from_the_factors():
    documents, terms = np.array([[1, 3, 2], [0, 0, 0]]), np.array([[4, 0], [1, 1], [1, 2]])
    counts, priors = sparse.csr_array(np.full((2, 2), 4000)), routes_of("background", 2, 2)
    given = {"seed": 0, "background": np.ones(2) / 2, "start": (documents, terms)}
    routes = TextSampler(counts, priors, np.ones(2), 0.1, **given).routes.reshape(4, -1)
    shares = [np.bincount(row, minlength=4) / 4000 for row in routes]
    expected = [[4 / 9, 3 / 9, 0, 2 / 9], [0, 3 / 7, 0, 4 / 7], *[[0.5, 0.5, 0, 0]] * 2]
    assert np.allclose(shares, expected, atol=0.035)


@pytest.mark.usefixtures("path")
@pytest.mark.parametrize("model", ["sw", "swb"])
def test_the_special_words_models_have_the_exact_posterior(model):
    assert_exact(model, 0)


@pytest.mark.usefixtures("path")
def test_threads_are_exact_where_the_topics_sizes_do_not_matter():
    # A fourth term never occurs, and its prior dwarfs every topic's size.
    counts, gamma = np.pad(COUNTS, ((0, 0), (0, 1))), np.append(GAMMA, 2000)
    states, chances = enumerate_routes(
        counts, "balanced", 2, 4e-4, lambda g: log_polya(g, gamma).sum(1)
    )
    priors = routes_of("balanced", 2, 4)
    sampler = TextSampler(sparse.csr_array(counts), priors, gamma, 4e-4, seed=1, parts=2)
    assert all(len(phase[0]) + len(phase[1]) for phase in sampler._blocks)
    assert_mean(features(run(sampler, 10_000), 2), chances @ features(states, 2))


@pytest.mark.usefixtures("path")
def test_many_topics_in_one_list_have_the_known_occupancy():
    """With one term the posterior is the prior, under which a topic is empty with known chance."""
    topics, length = 27, 60
    priors = routes_of("balanced", topics, 1)
    sampler = TextSampler(sparse.csr_array([[length]]), priors, np.ones(1), 0, seed=2)
    used = run(sampler, 12_000, lambda sampler: sampler.totals[:topics] > 0)
    empty = np.exp(log_polya(np.array([0, length]), np.array([1, topics - 1]) * ALPHA))
    assert_mean(np.column_stack([used, used.mean(axis=1)]), 1 - empty)


def test_both_paths_agree_where_lists_are_long(monkeypatch):
    counts = sparse.csr_array(np.random.default_rng(0).poisson([6, 3, 1, 0.5, 0.2], (12, 5)))

    def measure(sampler):
        return sampler.entropy(), sampler.totals[16], (sampler.totals[:16] ** 2).sum()

    draws = []
    for kind in "dense", "sparse":
        use_lists(monkeypatch, kind)
        sampler = TextSampler(counts, routes_of("balanced", 16, 5), np.full(5, 0.3), 0.3, seed=3)
        draws.append(run(sampler, 8000, measure))
    assert_same_mean(*draws)


@pytest.mark.usefixtures("path")
@pytest.mark.parametrize(("model", "lam"), [("balanced", 0.2), ("swb", 0)])
def test_counts_stay_those_of_the_routes_and_threads_repeat_themselves(model, lam):
    counts = sparse.csr_array(np.random.default_rng(0).poisson(8 / np.arange(1, 201), (150, 200)))

    def sampled(threads):
        priors = routes_of(model, 24, 200)
        sampler = TextSampler(counts, priors, np.full(200, 0.05), lam, seed=0, parts=3)
        with Workers(threads) as workers:
            for _ in range(41):
                sampler.sweep(workers)
        return sampler

    sampler, (table, expected) = sampled(3), np.zeros((2, 200, 26), np.float32)
    sampler.add_counts(table, np.ones(26))
    np.add.at(expected, (sampler.documents.terms, sampler.routes), 1)
    assert np.array_equal(table, expected)
    assert np.array_equal(sampler.totals, expected.sum(axis=0))
    assert np.array_equal(sampler.routes, sampled(1).routes)


ETA = np.array([[0.7, 0.2, 0.1], [0.1, 0.3, 0.6], [0.3, 0.3, 0.4]], np.float32)
DOCUMENT = np.array([[3, 1, 1]])


@pytest.mark.parametrize(
    ("model", "lam"),
    [("balanced", 0), ("balanced", 0.3), ("background", 0.2), ("sw", 0), ("swb", 0)],
)
def test_a_new_document_has_the_exact_posterior(model, lam):
    states, chances = enumerate_routes(
        DOCUMENT, model, 2, lam, lambda g: (g * np.log(ETA)).sum((1, 2))
    )
    n = np.array([(states == route).sum(axis=1) for route in range(4)]).T
    theta = (n[:, :2] + ALPHA) / (n[:, :2] + ALPHA).sum(axis=1, keepdims=True)
    truth = [
        chances @ theta[:, 0],
        chances @ (n[:, :2].sum(axis=1) + n[:, 3] * 3 + (states[:, 4] == 2)),
    ]

    documents = Documents.from_counts(sparse.csr_array(DOCUMENT.repeat(400, axis=0)), lam)
    out = Folded(np.zeros((400, 2)), np.zeros((400, 3)), np.zeros(2000, np.float32))
    keys = np.arange(800, dtype=np.uint32).reshape(-1, 2)
    fold_in(
        np.arange(400),
        documents,
        keys,
        ETA[:2].T.copy(),
        ETA[2],
        routes_of(model, 2),
        (30, 200),
        out,
    )
    mixed = out.routed @ [1, 0, 3] + out.own[4::5]
    assert_mean(np.column_stack([out.proportions[:, 0], mixed]), truth)


def left_to_right_errors(counts):
    """In 40 orders of the tokens: the method's error, and that of ignoring the earlier tokens."""
    terms = np.repeat(np.arange(3), counts)
    states = np.array(list(product(range(3), repeat=len(terms))))
    n = np.array([(states == topic).sum(axis=1) for topic in range(3)]).T
    exact = logsumexp(log_polya(n, ALPHA) + np.log(ETA[states, terms]).sum(axis=1))
    document = sparse.csr_array([counts])
    found = [log_likelihoods(ETA, document, ALPHA, particles=2000, seed=seed) for seed in range(40)]
    return np.array(found) - exact, np.log(ETA.mean(axis=0)) @ counts - exact


def test_left_to_right_is_exact_for_two_tokens():
    assert_mean(left_to_right_errors([1, 0, 1])[0], 0)


def test_left_to_right_is_close_for_more():
    # A few redraws do not quite reach the earlier tokens' posterior, so the method has a bias.
    errors, naive = left_to_right_errors([6, 1, 1])
    assert np.abs(errors).mean() < abs(naive) / 4

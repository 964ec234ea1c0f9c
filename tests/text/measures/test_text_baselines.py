import numpy as np
import pytest
from scipy.sparse import csr_array
from threadpoolctl import threadpool_limits

from crimetopics import InputError
from crimetopics.text.baselines import BASELINES, fit_baseline
from crimetopics.text.measures.clustering import clustering_scores

# Three themes of falling size with ten terms each, and a last term that never occurs.
LABELS = np.repeat([2, 0, 1], [15, 45, 30])
RATES = np.column_stack([np.repeat(np.eye(3), 10, axis=1) * 2 + 0.02, np.zeros(3)])
TRAINING, HELD_OUT = map(csr_array, np.random.default_rng(0).poisson(RATES[LABELS], (2, 90, 31)))


@pytest.fixture(autouse=True, scope="module")
def _one_thread():
    """On a busy machine, threads make tiny k-means fits a hundred times slower."""
    with threadpool_limits(1):
        yield


def fit(name, counts=TRAINING, topics=3, seed=1):
    return fit_baseline(name, counts, topics, gamma=0.01, seed=seed)


@pytest.mark.parametrize("name", ["nmf", "kmeans", "embeddings", "agglomerative"])
def test_planted_themes_are_found_in_order_of_size(name):
    baseline = fit(name)
    assert (baseline.topics[:, :30].reshape(3, 3, 10).sum(axis=2).diagonal() > 0.9).all()
    assert (baseline.transform(HELD_OUT).argmax(axis=1) == LABELS).all()
    assert baseline.transform(csr_array((1, 31))) == pytest.approx(np.full((1, 3), 1 / 3))
    # The unseen term has only γ, so its probability gives each topic's size in tokens.
    sizes = 0.01 / baseline.topics[:, 30] - 31 * 0.01
    assert sizes.sum() == pytest.approx(TRAINING.sum())


def test_the_placebo_ignores_the_documents():
    baseline = fit("random")
    proportions = baseline.transform(TRAINING)
    assert np.array_equal(proportions, baseline.transform(HELD_OUT))
    assert abs(clustering_scores(proportions, LABELS)["ari"]) < 0.1
    assert np.abs(baseline.topics - TRAINING.sum(axis=0) / TRAINING.sum()).max() < 0.04
    assert not np.array_equal(baseline.topics, fit("random", seed=2).topics)


@pytest.mark.parametrize("name", BASELINES)
def test_a_seed_repeats(name):
    assert np.array_equal(fit(name, topics=6).topics, fit(name, topics=6).topics)


@pytest.mark.parametrize("name", BASELINES)
@pytest.mark.parametrize(
    ("rows", "topics"), [([[1, 2, 1, 0]] * 4 + [[0] * 4], 3), ([[3]], 1), (np.eye(3), 3)]
)
def test_degenerate_corpora_give_distributions(name, rows, topics):
    counts = csr_array(rows)
    baseline = fit(name, counts, topics)
    for result in (baseline.topics, baseline.transform(counts)):
        assert result.min() > 0
        assert result.sum(axis=1) == pytest.approx(1)


@pytest.mark.parametrize(
    ("name", "topics", "message"),
    [
        ("nmf", 32, "in 31 terms"),
        ("kmeans", 91, "in 90 documents"),
        ("embeddings", 31, "in 30 terms"),
        ("lsa", 3, "Choose from nmf"),
    ],
)
def test_impossible_requests_are_refused(name, topics, message):
    with pytest.raises(InputError, match=message):
        fit(name, topics=topics)

import numpy as np
import pytest
from scipy import sparse, stats
from sklearn import metrics

from crimetopics import InputError
from crimetopics.text.measures import (
    alignment,
    classification_scores,
    clustering_scores,
    compare,
    tfidf_scores,
)


def test_clustering_scores_of_a_worked_case():
    proportions, labels = np.eye(3)[[0, 0, 0, 2, 2]], list("aabbb")
    # Of 10 pairs, 4 share a class, 4 share a topic and 2 share both.
    assert clustering_scores(proportions, labels) == pytest.approx(
        {
            "ari": (2 - 1.6) / (4 - 1.6),
            "rand": 6 / 10,
            "purity": 4 / 5,
            "blanc": (2 / 4 + 4 / 6) / 2,
            "variation_of_information": 2 * 3 / 5 * stats.entropy([2, 1]),
            "alignment_accuracy": (4 / 3 + 1 / 3 + 2) / 5,
            "alignment_f1": (4 / 3 / 2 + 7 / 3 / 3) / 2,
        }
    )
    table = alignment(proportions, labels)
    assert list(table.index) == [1, 2, 3]
    assert table[["a", "b"]].to_numpy() == pytest.approx(np.array([[2 / 3, 1 / 3], [0, 0], [0, 1]]))


def test_clustering_scores_match_scikit_learn():
    rng = np.random.default_rng(0)
    proportions, labels = rng.dirichlet(np.ones(5), 60), rng.choice(3, 60, p=[0.6, 0.3, 0.1])
    clusters, scores = proportions.argmax(axis=1), clustering_scores(proportions, labels)
    information = metrics.mutual_info_score
    assert scores["ari"] == pytest.approx(metrics.adjusted_rand_score(labels, clusters))
    assert scores["variation_of_information"] == pytest.approx(
        information(labels, labels)
        + information(clusters, clusters)
        - 2 * information(labels, clusters)
    )
    votes = alignment(proportions, labels).to_numpy()[clusters].ravel()
    split = np.repeat(labels, 3), np.tile([0, 1, 2], 60)
    assert scores["alignment_f1"] == pytest.approx(
        metrics.f1_score(*split, sample_weight=votes, average="macro")
    )


@pytest.mark.parametrize(
    ("clusters", "labels", "blanc"),
    [([0], "a", 1), ([0, 0, 0], "aaa", 1), ([0, 0, 1], "aaa", 0.5), ([0, 0, 0], "abc", 0)],
)
def test_one_class_or_all_distinct_have_scores(clusters, labels, blanc):
    scores = clustering_scores(np.eye(2)[clusters], list(labels))
    assert scores["blanc"] == blanc
    assert np.isfinite(list(scores.values())).all()


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ("aaaa", "two classes"),
        ("abcd", "two classes"),
        ("aab", "3 labels for 4"),
        (["a", None, "b", "b"], "label 1 is missing"),
    ],
)
def test_labels_that_cannot_be_learnt_are_refused(labels, message):
    with pytest.raises(InputError, match=message):
        classification_scores(np.eye(4), list(labels), seed=0)


def test_both_classifiers_learn_and_miss_a_class_of_one():
    labels = np.array([0] * 6 + [1] * 3 + [2])
    features = np.eye(3)[labels]
    scores = classification_scores(features, labels, seed=0)
    assert scores["accuracy"] == 0.9
    assert 0.6 < scores["macro_f1"] < 2 / 3
    assert tfidf_scores(sparse.csr_array(features), labels, seed=0)["accuracy"] == 0.9


def test_nearly_even_proportions_are_not_drowned_by_the_penalty():
    labels = np.array([0] * 15 + [1] * 5)
    features = 0.499 + 0.002 * np.eye(2)[labels]
    assert classification_scores(features, labels, seed=0)["accuracy"] == 1
    assert classification_scores(np.ones((20, 1)), labels, seed=0)["accuracy"] == 0.75


def test_noise_that_could_be_memorised_scores_chance_and_follows_the_seed():
    rng = np.random.default_rng(0)
    counts, labels = sparse.csr_array(rng.poisson(0.1, (100, 400))), np.arange(100) % 2
    first, again, other = (tfidf_scores(counts, labels, seed=seed) for seed in (1, 1, 2))
    assert first["accuracy"] < 0.7
    assert first == again != other


@pytest.mark.parametrize(
    ("ours", "theirs", "paired", "expected"),
    [
        ([2, 4, 6, 8], [1, 2, 3, 4], True, 1 / 16),
        ([1, 2, 3, 4], [2, 4, 6, 8], True, 1),
        ([4, 5, 6], [1, 2, 3], False, 1 / 20),
        ([-np.inf, 1, 2], [-np.inf, -np.inf, 1], True, 1 / 4),
        ([1, 2], [1, 2], True, 1),
        ([1, 1], [1], False, 1),
        ([2], [1], True, 0.5),
        ([2], [1], False, 0.5),
    ],
)
def test_p_values_of_worked_cases(ours, theirs, paired, expected):
    assert compare(ours, theirs, paired=paired) == pytest.approx(expected)


@pytest.mark.parametrize("theirs", [[], [1], [1, np.nan]])
def test_missing_scores_are_refused(theirs):
    with pytest.raises(InputError, match="theirs"):
        compare([1, 2], theirs, paired=True)

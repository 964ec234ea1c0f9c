import numpy as np
import pytest
from scipy import sparse, stats
from sklearn import metrics

from crimetopics import InputError
from crimetopics.text.measures.clustering import alignment, clustering_scores
from crimetopics.text.measures.features import topic_feature_scores, word_feature_scores
from crimetopics.text.measures.significance import compare


def test_clustering_scores_of_a_worked_case():
    proportions, labels = np.eye(3)[[0, 0, 0, 2, 2]], list("aabbb")
    # Of 10 pairs, 4 share a class, 4 share a topic and 2 share both.
    assert clustering_scores(proportions, labels) == pytest.approx(
        {
            "ari": (2 - 1.6) / (4 - 1.6),
            "rand": 6 / 10,
            "nmi": 1 - 3 / 5 * stats.entropy([2, 1]) / stats.entropy([2, 3]),
            "pair_precision": 2 / 4,
            "pair_recall": 2 / 4,
            "pair_f1": 2 / 4,
            "kl_accuracy": 4 / 5,
            "kl_f1": 4 / 5,
            "purity": 4 / 5,
            "blanc": (2 / 4 + 4 / 6) / 2,
            "variation_of_information": 2 * 3 / 5 * stats.entropy([2, 1]),
            "alignment_accuracy": (4 / 3 + 1 / 3 + 2) / 5,
            "alignment_f1": (4 / 3 / 2 + 7 / 3 / 3) / 2,
        }
    )
    table = alignment(proportions, labels).pivot(index="topic", columns="label", values="share")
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
    shares = alignment(proportions, labels).pivot(index="topic", columns="label", values="share")
    votes = shares.to_numpy()[clusters].ravel()
    split = np.repeat(labels, 3), np.tile([0, 1, 2], 60)
    assert scores["alignment_f1"] == pytest.approx(
        metrics.f1_score(*split, sample_weight=votes, average="macro")
    )


def test_pairs_tell_split_classes_from_merged_ones():
    split = clustering_scores(np.eye(3)[[0, 0, 1, 2, 2]], list("aaabb"))
    merged = clustering_scores(np.eye(2)[[0, 0, 0, 1, 1]], list("aabcc"))
    assert (split["pair_precision"], split["pair_recall"]) == (1, 2 / 4)
    assert (merged["pair_precision"], merged["pair_recall"]) == (2 / 4, 1)
    assert split["pair_f1"] == merged["pair_f1"] == pytest.approx(2 / 3)


def test_each_topic_is_aligned_to_the_class_that_diverges_least():
    rng = np.random.default_rng(0)
    labels = rng.choice(3, 60, p=[0.6, 0.3, 0.1])
    proportions = np.array(
        [rng.dirichlet(1 + 4 * np.eye(3)[label, [2, 0, 1, 0]]) for label in labels]
    )
    table = alignment(proportions, labels)
    for row in table.itertuples():
        members = 0.99 * (labels == row.label) / (labels == row.label).sum() + 0.01 / 60
        assert row.divergence == pytest.approx(
            stats.entropy(proportions[:, row.topic - 1], members)
        )
    aligned = table.loc[table.groupby("topic")["divergence"].idxmin()]
    assert sorted(aligned.index) == [*table.index[table["aligned"]]]
    predicted = aligned["label"].to_numpy()[proportions.argmax(axis=1)]
    assert clustering_scores(proportions, labels)["kl_f1"] == pytest.approx(
        metrics.f1_score(labels, predicted, average="macro")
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
        topic_feature_scores(np.eye(4), list(labels), seed=0)


def test_topics_and_words_learn_and_miss_a_class_of_one():
    labels = np.array([0] * 6 + [1] * 3 + [2])
    features = np.eye(3)[labels]
    scores = topic_feature_scores(features, labels, seed=0)
    assert scores["accuracy"] == 0.9
    assert 0.6 < scores["macro_f1"] < 2 / 3
    assert word_feature_scores(sparse.csr_array(features), labels, seed=0)["accuracy"] == 0.9


def test_neighbours_learn_a_class_in_two_parts_where_a_centroid_cannot():
    # The first class's centroid points straight at the second class.
    kinds = np.array([[0.9, 0.1], [0.1, 0.9], [0.5, 0.5], [0.6, 0.4]])
    proportions, labels = np.repeat(kinds, 15, axis=0), np.repeat([0, 1], 30)
    scores = topic_feature_scores(proportions, labels, seed=0)
    assert scores["knn_accuracy"] == scores["cosine_precision"] == scores["kl_precision"] == 1
    assert scores["rocchio_accuracy"] < 0.8


def test_rocchio_and_similarity_are_not_swayed_by_length_or_order():
    rng, labels = np.random.default_rng(0), np.repeat([0, 1], [80, 20])
    lengths = rng.choice([1, 30], (100, 1))
    counts = lengths * rng.poisson(np.repeat(np.eye(2), 10, axis=1)[labels] + 0.05)
    scores = word_feature_scores(sparse.csr_array(counts), labels, seed=0)
    assert min(scores.values()) > 0.97
    alike = word_feature_scores(sparse.csr_array(np.ones((100, 3))), np.sort(labels)[::-1], seed=0)
    assert alike["cosine_precision"] == pytest.approx(0.8**2 + 0.2**2, abs=0.15)


def test_nearly_even_proportions_are_not_drowned_by_the_penalty():
    labels = np.array([0] * 15 + [1] * 5)
    features = 0.499 + 0.002 * np.eye(2)[labels]
    assert topic_feature_scores(features, labels, seed=0)["accuracy"] == 1
    assert topic_feature_scores(np.ones((20, 1)), labels, seed=0)["accuracy"] == 0.75


def test_noise_that_could_be_memorised_scores_chance_and_follows_the_seed():
    rng = np.random.default_rng(0)
    counts, labels = sparse.csr_array(rng.poisson(0.1, (100, 400))), np.arange(100) % 2
    first, again, other = (word_feature_scores(counts, labels, seed=seed) for seed in (1, 1, 2))
    assert max(first.values()) < 0.7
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


def test_one_fold_of_many_classes_scores_as_five_do(monkeypatch):
    rng = np.random.default_rng(0)
    labels = np.append(rng.integers(4, size=2000), [4, 5, 5])
    proportions = np.array([rng.dirichlet(1 + 2 * np.eye(6)[label]) for label in labels])
    five = topic_feature_scores(proportions, labels, seed=0)
    monkeypatch.setattr("crimetopics.text.measures.features._MUCH_WORK", 10_000)
    one = topic_feature_scores(proportions, labels, seed=0)
    assert np.isfinite([*one.values()]).all()
    # Three standard errors of 400 documents.
    assert 0 < abs(one["accuracy"] - five["accuracy"]) < 0.07

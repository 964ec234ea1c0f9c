"""Score topics against the documents' classes, and one model against another."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats
from scipy.sparse import csr_array
from sklearn import metrics
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics import accuracy_score, f1_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from crimetopics.arrays import Floats, Ints
from crimetopics.errors import InputError
from crimetopics.text.measures.arguments import (
    Labels,
    check_sizes,
    class_codes,
    distributions,
    narrow_indices,
    tidy_counts,
)

_FOLDS = 5


def classification_scores(features: Floats, labels: Labels, *, seed: int) -> dict[str, float]:
    """`accuracy` and `macro_f1` of a linear SVM on the square roots of topic proportions.

    Each document is predicted once, in stratified five-fold cross-validation (fewer folds if no
    class has five documents). A class with one document stays in, and is always missed.
    """
    roots = np.sqrt(distributions("features", features))
    # The spread of unit-length TF-IDF rows, so that one penalty suits flat and peaked proportions.
    # This one number is taken from all the documents, but owes nothing to their labels.
    spread = max(float(np.sqrt(roots.var(axis=0).sum())), 1e-6)
    return _cross_validate(roots / spread, StandardScaler(with_std=False), labels, seed)


def tfidf_scores(counts: csr_array, labels: Labels, *, seed: int) -> dict[str, float]:
    """As `classification_scores`, on sublinear TF-IDF whose weights are fitted within each fold."""
    counts = narrow_indices(tidy_counts(counts))
    return _cross_validate(counts, TfidfTransformer(sublinear_tf=True), labels, seed)


def _cross_validate(
    features: Floats | csr_array, prepare: Any, labels: Labels, seed: int
) -> dict[str, float]:
    codes, classes = class_codes(labels, features.shape[0])
    sizes = np.bincount(codes)
    if (repeated := int((sizes > 1).sum())) < 2:
        raise InputError(
            f"classification needs two classes with two or more documents each, and {repeated} of "
            f"the {len(classes):,} found here have that many. Give labels that documents share."
        )
    state = int(np.random.default_rng(seed).integers(2**31))
    folds = StratifiedKFold(min(_FOLDS, int(sizes.max())), shuffle=True, random_state=state)
    classifier = make_pipeline(prepare, LinearSVC(max_iter=10_000, random_state=state))
    with warnings.catch_warnings():
        # Both remark on rare classes, whose treatment is defined.
        warnings.filterwarnings("ignore", "The least populated class|The number of unique classes")
        predicted = cross_val_predict(classifier, features, codes, cv=folds)
        return {
            "accuracy": float(accuracy_score(codes, predicted)),
            "macro_f1": float(f1_score(codes, predicted, average="macro", zero_division=0)),
        }


def clustering_scores(proportions: Floats, labels: Labels) -> dict[str, float]:
    """Agreement between the classes and the clusters that the most active topics make.

    - `rand` is the share of pairs of documents that both put together or both put apart, and
      `ari` is that share adjusted so that chance scores 0.
    - `purity` is the share of documents in their topic's commonest class.
    - `blanc` is the mean of the F1 scores for pairs together and for pairs apart (Recasens and Hovy
      2011). If the classes make only one kind of pair, it is the F1 for that kind.
    - `variation_of_information` is H(topic | class) + H(class | topic) in nats. Lower is better.
    - `alignment_accuracy` and `alignment_f1` (the mean over classes) score a vote for each
      document's class, which its topic splits in proportion to its documents' classes.
    """
    clusters = distributions("proportions", proportions).argmax(axis=1)
    codes, _ = class_codes(labels, len(clusters))
    table = _cross_table(clusters, codes, proportions.shape[1])
    topic_sizes, class_sizes = table.sum(axis=1), table.sum(axis=0)
    variation = (
        2 * stats.entropy(table.ravel()) - stats.entropy(topic_sizes) - stats.entropy(class_sizes)
    )
    # A class gets as many votes as it has documents, so its precision, recall and F1 are equal.
    right_votes = (table * _shares(table)).sum(axis=0)
    pairs = metrics.pair_confusion_matrix(codes, clusters)
    return {
        "ari": float(metrics.adjusted_rand_score(codes, clusters)),
        "rand": float(metrics.rand_score(codes, clusters)),
        "purity": float(table.max(axis=1).sum() / len(codes)),
        "blanc": _blanc(pairs),
        "variation_of_information": max(float(variation), 0.0),
        "alignment_accuracy": float(right_votes.sum() / len(codes)),
        "alignment_f1": float((right_votes / class_sizes).mean()),
    }


def alignment(proportions: Floats, labels: Labels) -> pd.DataFrame:
    """Each class's share of the documents in which a topic is the most active.

    Rows are topics, numbered from 1, and columns are classes. A topic that leads no document has
    a row of zeros.
    """
    clusters = distributions("proportions", proportions).argmax(axis=1)
    codes, classes = class_codes(labels, len(clusters))
    shares = _shares(_cross_table(clusters, codes, proportions.shape[1]))
    return pd.DataFrame(shares, pd.RangeIndex(1, len(shares) + 1, name="topic"), classes)


def _cross_table(clusters: Ints, codes: Ints, topics: int) -> Floats:
    """Documents by topic and class. Unlike scikit-learn's, it keeps a row for an unused topic."""
    table = np.zeros((topics, codes.max() + 1))
    np.add.at(table, (clusters, codes), 1)
    return table


def _shares(table: Floats) -> Floats:
    return np.asarray(table / np.maximum(table.sum(axis=1, keepdims=True), 1))


def _blanc(pairs: Ints) -> float:
    """`pairs` counts those apart and together, by the classes (rows) and the topics (columns)."""
    true, found = pairs.sum(axis=1), pairs.sum(axis=0)
    if not true.any():
        return 1.0
    return float(np.mean(2 * pairs.diagonal()[true > 0] / (true + found)[true > 0]))


def compare(ours: ArrayLike, theirs: ArrayLike, *, paired: bool) -> float:
    """The one-sided Wilcoxon p-value that `ours` is higher.

    Paired scores get the signed-rank test, without the pairs that tie. Others get the rank-sum
    test. It is 1 if nothing differs, and never below 0.5 for one score on each side.
    """
    first, second = (np.atleast_1d(np.asarray(scores, float)) for scores in (ours, theirs))
    for name, scores in (("ours", first), ("theirs", second)):
        if scores.ndim != 1 or not scores.size or np.isnan(scores).any():
            raise InputError(f"{name} must be one row of scores, with none missing.")
    if paired:
        check_sizes("scores", ours=len(first), theirs=len(second))
        differ = first != second
        if not differ.any():
            return 1.0
        return float(stats.wilcoxon(first[differ] - second[differ], alternative="greater").pvalue)
    if (first == second[0]).all() and (second == second[0]).all():
        return 1.0
    return float(stats.mannwhitneyu(first, second, alternative="greater").pvalue)

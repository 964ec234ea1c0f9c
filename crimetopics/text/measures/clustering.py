"""How well each document's most active topic agrees with its class."""

import numpy as np
import pandas as pd
from scipy import stats
from sklearn import metrics

from crimetopics.arrays import Floats, Ints
from crimetopics.text.measures.arguments import Labels, class_codes, distributions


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

"""Score the clusters that topics make against the documents' classes, as Dietz (2016) does."""

import numpy as np
import pandas as pd
from scipy.special import entr
from sklearn import metrics

from crimetopics.arrays import Floats, Ints
from crimetopics.text.measures.arguments import Labels, class_codes, distributions

_SMOOTHING = 0.01


def clustering_scores(proportions: Floats, labels: Labels) -> dict[str, float]:
    """Agreement between the classes and the clusters that the most active topics make.

    - `rand` is the share of pairs of documents that both put together or both put apart, and
      `ari` is that share adjusted so that chance scores 0.
    - `nmi` is the mutual information of topic and class, over the mean of their entropies.
    - `pair_precision` is the share of pairs with one topic that have one class, `pair_recall` is
      the reverse, and `pair_f1` is their harmonic mean. Each is 0 where it has no pair.
    - `purity` is the share of documents in their topic's commonest class.
    - `blanc` is the mean of the F1 scores for pairs together and for pairs apart (Recasens and Hovy
      2011). If the classes make only one kind of pair, it is the F1 for that kind.
    - `variation_of_information` is H(topic | class) + H(class | topic) in nats. Lower is better.
    - `alignment_accuracy` and `alignment_f1` (the mean over classes) score a vote for each
      document's class, which its topic splits in proportion to its documents' classes.
    - `kl_accuracy` and `kl_f1` give each document the class that diverges least from its topic.
    """
    clusters = distributions("proportions", proportions).argmax(axis=1)
    codes, _ = class_codes(labels, len(clusters))
    table = _cross_table(clusters, codes, proportions.shape[1])
    topic_sizes, class_sizes = table.sum(axis=1), table.sum(axis=0)
    joint, of_topics, of_classes = (
        entr(sizes / len(codes)).sum() for sizes in (table, topic_sizes, class_sizes)
    )
    # A class gets as many votes as it has documents, so its precision, recall and F1 are equal.
    right_votes = (table * _shares(table)).sum(axis=0)
    pairs = metrics.pair_confusion_matrix(codes, clusters)
    both, in_class, in_topic = pairs[1, 1], pairs[1].sum(), pairs[:, 1].sum()
    aligned = _divergences(proportions, codes).argmin(axis=1)[clusters]
    return {
        "nmi": float(metrics.normalized_mutual_info_score(codes, clusters)),
        "ari": float(metrics.adjusted_rand_score(codes, clusters)),
        "rand": float(metrics.rand_score(codes, clusters)),
        "pair_precision": float(both / max(in_topic, 1)),
        "pair_recall": float(both / max(in_class, 1)),
        "pair_f1": float(2 * both / max(in_class + in_topic, 1)),
        "purity": float(table.max(axis=1).sum() / len(codes)),
        "blanc": _blanc(pairs),
        "variation_of_information": max(float(2 * joint - of_topics - of_classes), 0.0),
        "alignment_accuracy": float(right_votes.sum() / len(codes)),
        "alignment_f1": float((right_votes / class_sizes).mean()),
        **prediction_scores(codes, aligned, "kl_accuracy", "kl_f1"),
    }


def prediction_scores(codes: Ints, predicted: Ints, accuracy: str, f1: str) -> dict[str, float]:
    """The share of classes predicted rightly and the mean F1 of a class, under these names."""
    right, size = codes == predicted, max(codes.max(), predicted.max()) + 1
    hits, true, found = (np.bincount(x, minlength=size) for x in (codes[right], codes, predicted))
    scores = 2 * hits[true > 0] / (true + found)[true > 0]
    return {accuracy: float(right.mean()), f1: float(scores.mean())}


def alignment(proportions: Floats, labels: Labels) -> pd.DataFrame:
    """A row for each `topic`, numbered from 1, and each `label`.

    `share` is the class's share of the documents in which the topic is the most active, or 0 if
    there is none. `divergence` is KL(topic, class) over documents. A topic's least is `aligned`.
    """
    clusters = distributions("proportions", proportions).argmax(axis=1)
    codes, classes = class_codes(labels, len(clusters))
    shares = _shares(_cross_table(clusters, codes, proportions.shape[1]))
    divergences = _divergences(proportions, codes)
    topic, code = np.indices(shares.shape).reshape(2, -1, order="F")
    return pd.DataFrame(
        {
            "topic": topic + 1,
            "label": [classes[number] for number in code],
            "share": shares[topic, code],
            "divergence": divergences[topic, code],
            "aligned": divergences.argmin(axis=1)[topic] == code,
        }
    )


def _divergences(proportions: Floats, codes: Ints) -> Floats:
    """KL(topic, class)[topic, class], where each is a distribution over the documents.

    A topic's follows its proportions. A class's is even over its own documents, but for a small
    part that is even over all, without which the divergence would be infinite.
    """
    spread = proportions / np.maximum(proportions.sum(axis=0), np.finfo(float).tiny)
    sizes = np.bincount(codes)
    within = np.array([np.bincount(codes, column) for column in spread.T])
    outside = _SMOOTHING / len(codes)
    inside = (1 - _SMOOTHING) / sizes + outside
    surprise = -within * np.log(inside) - (1 - within) * np.log(outside)
    return np.asarray(surprise - entr(spread).sum(axis=0)[:, None])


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

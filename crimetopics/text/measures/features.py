"""Score topics as features, beside plain words: to classify documents, and to find similar ones."""

import warnings
from collections.abc import Callable
from itertools import islice

import numpy as np
from scipy.sparse import csr_array
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.model_selection import StratifiedKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC
from sklearn.utils.extmath import safe_sparse_dot

from crimetopics.arrays import Floats, Ints
from crimetopics.errors import InputError
from crimetopics.text.measures.arguments import (
    Labels,
    class_codes,
    distributions,
    narrow_indices,
    tidy_counts,
)
from crimetopics.text.measures.clustering import prediction_scores

_FOLDS, _NEIGHBOURS, _QUERIES = 5, 10, 1000
_BLOCK_VALUES = 4_000_000
# Every document is compared with every voter.
_MOST_VOTERS = 20_000
# An SVM is fitted for each class. Past so many documents times classes, one fold is enough.
_MUCH_WORK = 1_000_000
# The corpus's weight in a document's distribution of terms. Zhai and Lafferty (2001) found about
# this much best for long queries, such as a whole document.
_CORPUS_WEIGHT = 0.7

_Rows = Floats | csr_array
# Each classifier's columns: its accuracy, and its mean F1 over the classes.
_COLUMNS = ("accuracy", "macro_f1"), ("rocchio_accuracy", "rocchio_f1"), ("knn_accuracy", "knn_f1")


def topic_feature_scores(proportions: Floats, labels: Labels, *, seed: int) -> dict[str, float]:
    """How well the square roots of topic proportions classify, and find documents of one class.

    A linear SVM, Rocchio's nearest centroid and the ten nearest neighbours each predict a document
    once, in stratified five-fold cross-validation (fewer folds if no class has five documents). A
    class with one document stays in, and is always missed. If documents times classes pass a
    million, only the first fold is predicted.

    `cosine_precision` and `kl_precision` are the shares of the ten most similar documents that
    have a document's own class, over 1,000 documents at most.
    """
    proportions = distributions("proportions", proportions)
    codes, roots = _shared_classes(labels, len(proportions)), np.sqrt(proportions)
    logs = np.log(proportions + np.finfo(float).tiny)
    return _classify(lambda _: roots, codes, seed) | {
        "cosine_precision": _similar(roots, roots, codes, seed),
        "kl_precision": _similar(proportions, logs, codes, seed),
    }


def word_feature_scores(counts: csr_array, labels: Labels, *, seed: int) -> dict[str, float]:
    """The same scores for words: sublinear TF-IDF, and for KL the smoothed shares of terms."""
    counts = narrow_indices(tidy_counts(counts))
    codes = _shared_classes(labels, counts.shape[0])

    def tfidf(train: Ints) -> csr_array:
        return csr_array(TfidfTransformer(sublinear_tf=True).fit(counts[train]).transform(counts))

    vectors, shares = tfidf(np.arange(len(codes))), csr_array(normalize(counts, norm="l1"))
    # Less the log of the corpus's part, which is the same for all documents, this is sparse.
    logs, corpus = shares.copy(), counts.sum(axis=0) / counts.sum()
    logs.data = np.log1p((1 / _CORPUS_WEIGHT - 1) * logs.data / corpus[logs.indices])
    return _classify(tfidf, codes, seed) | {
        "cosine_precision": _similar(vectors, vectors, codes, seed),
        "kl_precision": _similar(shares, logs, codes, seed),
    }


def _shared_classes(labels: Labels, documents: int) -> Ints:
    codes, classes = class_codes(labels, documents)
    if (repeated := int((np.bincount(codes) > 1).sum())) < 2:
        raise InputError(
            f"classification needs two classes with two or more documents each, and {repeated} of "
            f"the {len(classes):,} found here have that many. Give labels that documents share."
        )
    return codes


def _classify(features: Callable[[Ints], _Rows], codes: Ints, seed: int) -> dict[str, float]:
    """`features` gives every document's row at unit length, having learnt from the given ones."""
    state = int(np.random.default_rng(seed).integers(2**31))
    folds = StratifiedKFold(min(_FOLDS, np.bincount(codes).max()), shuffle=True, random_state=state)
    predicted = np.full((len(_COLUMNS), len(codes)), -1)
    most = 1 if len(codes) * (codes.max() + 1) > _MUCH_WORK else None
    with warnings.catch_warnings():
        # Both remark on rare classes, whose treatment is defined.
        warnings.filterwarnings("ignore", "The least populated class|The number of unique classes")
        for train, test in islice(folds.split(codes, codes), most):
            rows = features(train)
            known = rows[train], codes[train], rows[test]
            predicted[:, test] = _svm(*known, state), _rocchio(*known), _neighbours(*known)
    scores, tested = dict[str, float](), predicted[0] >= 0
    for guesses, names in zip(predicted, _COLUMNS, strict=True):
        scores |= prediction_scores(codes[tested], guesses[tested], *names)
    return scores


def _svm(train: _Rows, codes: Ints, test: _Rows, state: int) -> Ints:
    if isinstance(train, np.ndarray):
        # The spread of TF-IDF rows, so that one penalty suits flat and peaked proportions.
        centre, spread = train.mean(axis=0), max(np.sqrt(train.var(axis=0).sum()), 1e-6)
        train, test = (train - centre) / spread, (test - centre) / spread
    svm = LinearSVC(tol=1e-3, max_iter=10_000, random_state=state)
    return np.asarray(svm.fit(train, codes).predict(test))


def _rocchio(train: _Rows, codes: Ints, test: _Rows) -> Ints:
    """The class whose centroid has the highest cosine."""
    classes, index = np.unique(codes, return_inverse=True)
    members = csr_array((np.ones(len(codes)), (index, np.arange(len(codes)))))
    return np.asarray(classes[_products(test, normalize(members @ train)).argmax(axis=1)])


def _neighbours(train: _Rows, codes: Ints, test: _Rows) -> Ints:
    """At unit length, the nearest rows have the highest cosine. Nearer ones weigh more."""
    voters = np.arange(0, len(codes), -(-len(codes) // _MOST_VOTERS))
    model = KNeighborsClassifier(min(_NEIGHBOURS, len(voters)), weights="distance")
    return np.asarray(model.fit(train[voters], codes[voters]).predict(test))


def _similar(asking: _Rows, answering: _Rows, codes: Ints, seed: int) -> float:
    """The share of hits in a document's own class, where the highest products are the hits."""
    # In random order, or ties would go to the first documents, and files are often sorted by class.
    order = np.random.default_rng(seed).permutation(len(codes))
    asking, answering, codes = asking[order[:_QUERIES]], answering[order], codes[order]
    queries, most, right = np.arange(asking.shape[0]), min(_NEIGHBOURS, len(codes) - 1), 0
    for block in np.array_split(queries, -(-len(queries) * len(codes) // _BLOCK_VALUES)):
        likeness = _products(asking[block], answering)
        likeness[np.arange(len(block)), block] = -np.inf
        hits = np.argpartition(likeness, -most, axis=1)[:, -most:]
        right += int((codes[hits] == codes[block, None]).sum())
    return right / (most * len(queries))


def _products(rows: _Rows, others: _Rows) -> Floats:
    return np.asarray(safe_sparse_dot(rows, others.T, dense_output=True))

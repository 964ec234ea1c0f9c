"""How well a linear classifier tells the documents' classes from their topics or their terms."""

import warnings
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics import accuracy_score, f1_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from crimetopics.arrays import Floats
from crimetopics.errors import InputError
from crimetopics.text.measures.arguments import (
    Labels,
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

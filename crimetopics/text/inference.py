"""What fitted topics say of documents, whether or not they were in the fit."""

import numpy as np
from scipy import sparse

from crimetopics.sampling.documents import Documents, random_keys
from crimetopics.sampling.fold_in import Folded, fold_in
from crimetopics.sampling.workers import Workers
from crimetopics.text.fitted import Fitted, check_size

_BURN_IN, _SAMPLES = 25, 75


def infer(fitted: Fitted, counts: sparse.csr_array) -> Folded:
    """Sample each document's routes with η fixed."""
    check_size(counts, fitted.settings.topics)
    settings, size = fitted.settings, counts.shape[0]
    documents, keys = (
        Documents.from_counts(counts, settings.lam),
        random_keys(counts, settings.seed),
    )
    own = np.zeros(len(documents.terms), np.float32)
    folded = Folded(np.zeros((size, settings.topics)), np.zeros((size, 3)), own)
    model = fitted.eta, fitted.background, settings.routes(counts.shape[1]), (_BURN_IN, _SAMPLES)
    with Workers(settings.threads) as workers:
        workers.in_batches(lambda which: fold_in(which, documents, keys, *model, folded), size)
    return folded

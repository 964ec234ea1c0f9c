"""Held-out likelihood, for topics from any source."""

import numpy as np
from scipy import sparse

from crimetopics.arrays import Floats, Floats32
from crimetopics.errors import InputError, check_positive, check_whole
from crimetopics.sampling.documents import Documents, random_keys
from crimetopics.sampling.fold_in import left_to_right
from crimetopics.sampling.workers import Workers
from crimetopics.text.measures.arguments import check_sizes, tidy_counts


def log_likelihoods(
    topics: Floats | Floats32,
    counts: sparse.csr_array,
    alpha: float,
    *,
    particles: int = 10,
    seed: int = 0,
    threads: int = 1,
) -> Floats:
    """Each document's left-to-right log probability under LDA with these topics and this α."""
    check_positive("alpha", alpha)
    check_whole("particles", particles, 1, 10_000)
    whole = tidy_counts(counts)
    check_sizes("terms", topics=topics.shape[1], counts=whole.shape[1])
    if (whole.data % 1).any():
        raise InputError("counts has fractions. Give whole numbers of tokens.")
    whole = whole.astype(np.int64)
    documents, keys = Documents.from_counts(whole, 0), random_keys(whole, seed)
    model = np.ascontiguousarray(topics.T, np.float32), float(alpha), int(particles)
    logs = np.zeros(whole.shape[0])
    with Workers(threads) as workers:
        workers.in_batches(
            lambda which: left_to_right(which, documents, keys, *model, logs), len(logs)
        )
    return logs

"""What fitted topics say of documents, whether or not they were in the fit."""

import hashlib
from collections.abc import Callable

import numpy as np
from scipy import sparse

from crimetopics.arrays import Floats, Floats32, Indices, Ints
from crimetopics.sampling.documents import Documents
from crimetopics.sampling.fold_in import Folded, fold_in, left_to_right
from crimetopics.sampling.workers import Workers
from crimetopics.text.fitted import Fitted

SWEEPS = 25, 75

_PARTICLES = 10
# Threads take this many documents at a time, and Ctrl-C gets through in between.
_BATCH = 64


def infer(fitted: Fitted, counts: sparse.csr_array, sweeps: tuple[int, int] = SWEEPS) -> Folded:
    """Sample each document's routes with η fixed."""
    settings, size = fitted.settings, counts.shape[0]
    documents, keys = Documents.from_counts(counts, settings.lam), _keys(counts, settings.seed)
    own = np.zeros(len(documents.terms), np.float32)
    folded = Folded(np.zeros((size, settings.topics)), np.zeros((size, 3)), own)
    model = fitted.eta, fitted.background, settings.routes(counts.shape[1]), sweeps
    _in_batches(
        lambda which: fold_in(which, documents, keys, *model, folded), size, settings.threads
    )
    return folded


def log_likelihoods(
    eta: Floats32,
    alpha: float,
    counts: sparse.csr_array,
    *,
    seed: int = 0,
    threads: int = 1,
    particles: int = _PARTICLES,
) -> Floats:
    """Each document's left-to-right log probability under LDA with the topics η[D, K]."""
    documents, keys, out = (
        Documents.from_counts(counts, 0),
        _keys(counts, seed),
        np.zeros(counts.shape[0]),
    )
    model = np.ascontiguousarray(eta, np.float32), float(alpha), particles
    _in_batches(lambda which: left_to_right(which, documents, keys, *model, out), len(out), threads)
    return out


def _keys(counts: sparse.csr_array, seed: int) -> Indices:
    """A random key[M, 2] that depends on the seed and on the document's own counts alone."""
    entries = np.column_stack([counts.indices, counts.data]).astype("<i8")
    digests = (
        hashlib.blake2b(b"%d:" % seed + row.tobytes(), digest_size=8).digest()
        for row in np.split(entries, counts.indptr[1:-1])
    )
    return np.frombuffer(b"".join(digests), "<u4").reshape(-1, 2).astype(np.uint32)


def _in_batches(job: Callable[[Ints], None], size: int, threads: int) -> None:
    batches = np.array_split(np.arange(size), max(size // _BATCH, 1))
    with Workers(threads) as workers:
        for first in range(0, len(batches), 8 * threads):
            workers.map(job, batches[first : first + 8 * threads])

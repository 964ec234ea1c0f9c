"""Simpler ways to find topics, for a topic model to beat.

Each shares the corpus's tokens out among its topics. Those counts, smoothed as a topic model's are,
give distributions over terms that every measure can score.
"""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from scipy.cluster.hierarchy import ClusterWarning
from scipy.sparse import csr_array
from sklearn.cluster import AgglomerativeClustering, KMeans
from sklearn.decomposition import NMF
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from crimetopics.arrays import Floats, Ints
from crimetopics.errors import InputError, check_positive, check_whole
from crimetopics.settings.text import MOST_TEXT_TOPICS
from crimetopics.text.measures.arguments import check_sizes, narrow_indices, tidy_counts

BASELINES = ("nmf", "kmeans", "embeddings", "agglomerative", "random")

# Added to a document's tokens in each topic, as the paper's α is.
_PRIOR_TOKENS = 0.1
_DIMENSIONS = 100
_ITERATIONS = 50
_BLOCK_VALUES = 500_000
# Ward's method needs the distance between every two of them.
_MOST_MERGED = 5000

# From counts to each document's tokens in each topic.
_Allocate = Callable[[csr_array], Floats]
# The tokens of each term in each topic, and the way to allocate those of other documents.
_Fit = tuple[Floats, _Allocate]


@dataclass(frozen=True, eq=False)
class TextBaseline:
    """A fitted baseline. `topics` is [topics, terms], by falling size, in rows that sum to 1."""

    name: str
    topics: Floats = field(repr=False)
    _allocate: _Allocate = field(repr=False)
    _order: Ints = field(repr=False)

    def transform(self, counts: csr_array) -> Floats:
        """Each document's proportions, all above 0. An empty one's are even, but for `random`."""
        check_sizes("terms", topics=self.topics.shape[1], counts=counts.shape[1])
        if not counts.shape[0]:
            return np.empty((0, len(self.topics)))
        with _fixed_budget():
            tokens = self._allocate(tidy_counts(counts))
        return _smoothed(tokens[:, self._order], _PRIOR_TOKENS)


def fit_baseline(
    name: str, counts: csr_array, topics: int, *, gamma: float, seed: int
) -> TextBaseline:
    """Fit one of `BASELINES`, adding `gamma` to the count of every term in every topic."""
    if name not in BASELINES:
        raise InputError(f"there is no baseline {name!r}. Choose from {', '.join(BASELINES)}.")
    check_whole("topics", topics, 1, MOST_TEXT_TOPICS)
    check_positive("gamma", gamma)
    check_whole("seed", seed, 0)
    counts = tidy_counts(counts)
    if not counts.nnz:
        raise InputError("every document is empty, so there are no topics to find.")
    counts = counts[np.flatnonzero(np.diff(counts.indptr))]

    fit = {"nmf": _nmf, "kmeans": _kmeans, "random": _random}.get(name) or partial(_words, name)
    with _fixed_budget():
        tokens, allocate = fit(counts, topics, int(np.random.default_rng(seed).integers(2**31)))
    order = np.argsort(-tokens.sum(axis=1), kind="stable")
    return TextBaseline(name, _smoothed(tokens[order], gamma), allocate, order)


def _nmf(counts: csr_array, topics: int, seed: int) -> _Fit:
    """Factorise TF-IDF as W H, and give a token to topic k in proportion to W[m,k] H[k,d]."""
    _check_room("nmf", topics, documents=counts.shape[0], terms=counts.shape[1])
    nmf = NMF(topics, init="nndsvda", max_iter=_ITERATIONS, random_state=seed)
    model = make_pipeline(TfidfTransformer(sublinear_tf=True), nmf)
    weights = model.fit_transform(counts)
    return _share_out(counts, weights, nmf.components_)[0], partial(_nmf_tokens, model)


def _nmf_tokens(model: Any, counts: csr_array) -> Floats:
    return _share_out(counts, model.transform(counts), model[-1].components_)[1]


def _share_out(counts: csr_array, weights: Floats, components: Floats) -> tuple[Floats, Floats]:
    """Tokens by topic and term, and by document and topic."""
    # Without a floor, a token that the factors give no weight would have nowhere to go.
    weights, loadings = weights + 1e-9, np.ascontiguousarray(components.T) + 1e-9
    rows = np.repeat(np.arange(counts.shape[0]), np.diff(counts.indptr))
    ratios = counts.copy()
    step = max(1, _BLOCK_VALUES // len(components))
    for start in range(0, counts.nnz, step):
        block = slice(start, start + step)
        ratios.data[block] /= np.vecdot(weights[rows[block]], loadings[counts.indices[block]])
    return (loadings * (ratios.T @ weights)).T, weights * (ratios @ loadings)


def _kmeans(counts: csr_array, topics: int, seed: int) -> _Fit:
    """Cluster the documents' TF-IDF. A topic is the pooled tokens of a cluster."""
    _check_room("kmeans", topics, documents=counts.shape[0])
    tfidf = TfidfTransformer(sublinear_tf=True)
    vectors = narrow_indices(tfidf.fit_transform(counts))
    # Started among thousands of sparse dimensions, k-means leaves many clusters of one document.
    clusters = KMeans(topics, n_init=3, random_state=seed).fit_predict(_reduced(vectors, seed))
    members = _membership(clusters, topics).T
    start = (members @ vectors).toarray() / np.maximum(members.sum(axis=1), 1)[:, None]
    model = KMeans(topics, init=start, n_init=1, max_iter=_ITERATIONS).fit(vectors)
    tokens = (_membership(model.labels_, topics).T @ counts).toarray()
    return tokens, partial(_kmeans_tokens, tfidf, normalize(model.cluster_centers_))


def _kmeans_tokens(tfidf: Any, centres: Floats, counts: csr_array) -> Floats:
    """Tokens follow a power of the cosine to each centre, which says more than the nearest does."""
    closeness = normalize((tfidf.transform(counts) @ centres.T) ** 4, norm="l1")
    return np.asarray(closeness * counts.sum(axis=1)[:, None])


def _words(name: str, counts: csr_array, topics: int, seed: int) -> _Fit:
    """Cluster word vectors: a truncated SVD of the positive PMI of terms with documents."""
    frequencies, lengths = counts.sum(axis=0), counts.sum(axis=1)
    used = np.flatnonzero(frequencies)
    _check_room(name, topics, terms=len(used))
    ppmi = counts.tocoo(copy=True)
    by_chance = lengths[ppmi.row] * frequencies[ppmi.col] / lengths.sum()
    ppmi.data = np.maximum(np.log(ppmi.data / by_chance), 0)
    vectors = _reduced(csr_array(ppmi.T)[used], seed)

    clusters = np.zeros(counts.shape[1], np.int64)
    if name == "embeddings":
        model = KMeans(topics, n_init=3, random_state=seed)
        clusters[used] = model.fit_predict(vectors, sample_weight=frequencies[used])
    elif topics > 1:
        clusters[used] = _merged(vectors, frequencies[used], topics)
    members = csr_array(_membership(clusters, topics) * (frequencies > 0)[:, None])
    return members.T.toarray() * frequencies, partial(_word_tokens, members)


def _merged(vectors: Floats, frequencies: Floats, topics: int) -> Ints:
    """Ward's clusters of the commonest terms. Each other term joins the nearest centre."""
    common = np.argsort(-frequencies, kind="stable")[:_MOST_MERGED]
    merged = AgglomerativeClustering(topics).fit_predict(vectors[common])
    centres = normalize(_membership(merged, topics).T @ vectors[common])
    clusters: Ints = (vectors @ centres.T).argmax(axis=1)
    clusters[common] = merged
    return clusters


def _word_tokens(members: csr_array, counts: csr_array) -> Floats:
    return np.asarray((counts @ members).toarray(), float)


def _random(counts: csr_array, topics: int, seed: int) -> _Fit:
    """A placebo: every token goes to a topic drawn at random."""
    frequencies = np.rint(counts.sum(axis=0)).astype(np.int64)
    tokens = np.random.default_rng(seed).multinomial(frequencies, np.full(topics, 1 / topics))
    return tokens.T.astype(float), partial(_random_tokens, topics, seed + 1)


def _random_tokens(topics: int, seed: int, counts: csr_array) -> Floats:
    """Noise that depends on the row's position alone, since even a length can betray a class."""
    return np.random.default_rng(seed).exponential(size=(counts.shape[0], topics))


def _reduced(rows: csr_array, seed: int) -> Floats:
    """The rows in their leading singular directions, at unit length."""
    left, values, _ = randomized_svd(rows, min(_DIMENSIONS, *rows.shape), random_state=seed)
    return np.asarray(normalize(left * values))


def _membership(clusters: Ints, topics: int) -> csr_array:
    """A row for each item, with 1 in its cluster's column."""
    size = len(clusters)
    return csr_array((np.ones(size), (np.arange(size), clusters)), shape=(size, topics))


def _smoothed(tokens: Floats, prior: float) -> Floats:
    return np.asarray((tokens + prior) / (tokens + prior).sum(axis=1, keepdims=True))


def _check_room(name: str, topics: int, **sizes: int) -> None:
    for what, size in sizes.items():
        if topics > size:
            raise InputError(
                f"the {name} baseline cannot find {topics:,} topics in {size:,} {what}. "
                "Ask for fewer topics, or leave this baseline out."
            )


@contextmanager
def _fixed_budget() -> Iterator[None]:
    """Stopping at `_ITERATIONS` is intended, and so is an empty cluster where documents repeat."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        # A few terms' vectors can make a square that SciPy takes for distances.
        warnings.simplefilter("ignore", ClusterWarning)
        yield

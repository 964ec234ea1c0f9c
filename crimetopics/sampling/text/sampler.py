"""The text models' collapsed Gibbs sampler: LDA, the λ mixture, SW and SWB.

Virtanen and Girolami, "Precision-Recall Balanced Topic Modelling" (NeurIPS 2019), section 3.2.

One thread is exact. P threads cut documents and terms into P parts each, and work on P blocks at a
time that share neither. Only the routes' totals are then out of date, until the blocks end.
"""

from functools import partial

import numpy as np
from scipy import sparse
from scipy.special import xlogy

from crimetopics.arrays import Floats, Floats32, Ints, Shorts
from crimetopics.sampling.core.chains import Workers
from crimetopics.sampling.core.jit import kernel
from crimetopics.sampling.core.random import (
    UNIFORMS_PER_SITE,
    RandomSource,
    Step,
    Stream,
    fill_uniforms,
    uniform,
)
from crimetopics.sampling.core.simd import padded, pick
from crimetopics.sampling.text import collapsed_dense
from crimetopics.sampling.text import documents as term_lists
from crimetopics.sampling.text.collapsed_sparse import Assignments, resample_sparse
from crimetopics.sampling.text.documents import Documents, Routes, TermLists

_TIDY_EVERY = 8
_SITES = 512
# Parts take documents in turns of this many, since corpora are often sorted by subject.
_TURN = 16


class TextSampler:
    """One chain over counts[document, term], with the term prior gamma[D].

    `background[D]` is the fixed background's distribution. `seeds[K, D]` is further prior mass,
    which is kept among the counts. With `start`, the factors W[M, R] and H[R, D], a token begins
    on route r with a chance in proportion to W[m, r] H[r, d], and not in a random topic. R is K,
    or K + 1 with the background last.
    """

    def __init__(
        self,
        counts: sparse.csr_array,
        priors: Routes,
        gamma: Floats,
        lam: float,
        *,
        seed: int,
        parts: int = 1,
        background: Floats | None = None,
        start: tuple[Floats, Floats] | None = None,
        seeds: sparse.sparray | None = None,
    ) -> None:
        _check(counts.shape, priors, background, start, seeds)
        self.documents, self._priors = Documents.from_counts(counts, lam), priors
        self._gamma, self._gamma_sum = gamma.astype(np.float32), float(gamma.sum())
        self._background = np.array(gamma * 0 if background is None else background, np.float32)
        self._random, self._sweeps = RandomSource(seed), 0
        terms, topics = self.documents.terms, priors.topics
        frequencies = np.asarray(counts.sum(axis=0), np.int64)
        self._blocks = _blocks(counts, self.documents.starts, frequencies, parts)
        batches = -(-len(terms) // (UNIFORMS_PER_SITE * _SITES))
        self._uniforms = np.empty((batches, UNIFORMS_PER_SITE * _SITES), np.float32)

        routes = self._random.generator(Step.SCALARS).integers(0, topics, len(terms), np.uint16)
        if start is not None:
            factors = (np.ascontiguousarray(one, np.float32) for one in (start[0], start[1].T))
            _start(routes, self.documents, *factors, topics, self._random.stream(Step.ASSIGN, 0))
        self._state = Assignments(routes, np.empty_like(routes))
        pairs = sparse.coo_array((topics, len(gamma)) if seeds is None else seeds, copy=True)
        pairs.sum_duplicates()
        self._seeded = np.bincount(pairs.row, pairs.data, minlength=topics + 2)
        self._dense = topics <= collapsed_dense.MOST_TOPICS and not priors.special
        self._lists = (
            TermLists.with_all_topics(len(frequencies), topics)
            if self._dense
            else TermLists.empty(frequencies + np.bincount(pairs.col, minlength=len(gamma)), topics)
        )
        seeded, slots = pairs.col.astype(np.uint32), np.empty(pairs.nnz, np.uint16)
        term_lists.fill(self._lists, seeded, pairs.row.astype(np.uint16), slots, topics)
        self._lists.counts[self._lists.starts[seeded] + slots] = pairs.data
        term_lists.fill(self._lists, terms, *self._state, topics)
        self.totals = np.bincount(routes, minlength=topics + 2).astype(float)

    @property
    def routes(self) -> Shorts:
        """Each token's topic, or K for the document's own part, or K + 1 for the background."""
        return self._state.routes

    def scales(self) -> Floats:
        """One over each route's tokens and prior mass, [K + 2], which turns counts into η."""
        return 1 / (self.totals + self._seeded + self._gamma_sum)

    def add_counts(self, table: Floats32, scales: Floats) -> None:
        """Add each route's count of each term, times the route's scale, to table[D, K + 2]."""
        term_lists.add_to(table, self._lists, scales.astype(np.float32))

    def topics(self) -> Floats32:
        """η[K, D] given the present counts."""
        scales, topics = self.scales(), self._priors.topics
        table = np.outer(self._gamma, scales.astype(np.float32))
        self.add_counts(table, scales)
        return table.T[:topics]

    def document_counts(self) -> sparse.csr_array:
        """n[M, K]."""
        starts, topics = self.documents.starts, self._priors.topics
        entries = np.ones(len(self.routes), np.int32), self.routes, starts
        counts = sparse.csr_array(entries, shape=(len(starts) - 1, topics + 2), copy=True)
        counts.sum_duplicates()
        return counts[:, :topics]

    def entropy(self) -> float:
        """The mean surprise, in nats, of a topic's token given its topic."""
        sizes = (self.totals + self._seeded)[: self._priors.topics]
        within = term_lists.sum_of_count_log_count(self._lists)
        return float((xlogy(sizes, sizes).sum() - within) / max(sizes.sum(), 1))

    def sweep(self, workers: Workers) -> None:
        """Redraw every token once."""
        self._sweeps += 1
        stream, parts = self._random.stream(Step.ASSIGN, self._sweeps), len(self._blocks)
        workers.map(partial(_fill, self._uniforms, stream, parts), range(parts))
        documents, state, lists = self.documents, self._state, self._lists
        priors = self._priors, self._gamma, self._gamma_sum, self._background
        settings, before = (*priors, self._uniforms.ravel()), self.totals + self._seeded

        def change(spans: Ints) -> Floats:
            totals: Floats = before.copy()
            if self._dense:
                collapsed_dense.resample_dense(
                    spans, documents, state.routes, lists, totals, *settings
                )
            else:
                resample_sparse(spans, documents, state, lists, totals, *settings, stream)
            totals -= before
            return totals

        for blocks in self._blocks:
            self.totals = self.totals + np.rint(sum(workers.map(change, blocks)))
            before = self.totals + self._seeded
        # Lists shrink fastest at the start.
        if not self._dense and self._sweeps % (2 if self._sweeps < 32 else _TIDY_EVERY) == 0:
            term_lists.close_gaps(lists, documents.terms, state.slots)


def _check(
    shape: tuple[int, int],
    priors: Routes,
    background: Floats | None,
    start: tuple[Floats, Floats] | None,
    seeds: sparse.sparray | None,
) -> None:
    """Kernels trust these shapes."""
    (documents, terms), topics = shape, priors.topics
    if priors.background_mass and (priors.special or priors.topic_mass <= 0):
        raise ValueError("a fixed background needs a topic_mass above 0, and is not for SW or SWB")
    if priors.background_mass and np.shape(background) != (terms,):
        raise ValueError("a background_mass needs a background, with a chance for each term")
    if seeds is not None and (seeds.shape != (topics, terms) or seeds.min() < 0):
        raise ValueError("seeds must be [topics, terms], and not negative")
    sizes = topics, topics + bool(priors.background_mass)
    shapes = [[(documents, size), (size, terms)] for size in sizes]
    if start is not None and [factor.shape for factor in start] not in shapes:
        raise ValueError("start must be factors [documents, routes] and [routes, terms]")


@kernel
def _start(
    routes: Shorts,
    documents: Documents,
    of_documents: Floats32,
    of_terms: Floats32,
    topics: int,
    stream: Stream,
) -> None:
    """Draw routes from factors [M, R] and [D, R]. A token to which they give no weight stays."""
    size = of_terms.shape[1]
    weights = padded(size)
    for m in range(len(of_documents)):
        for i in range(documents.starts[m], documents.starts[m + 1]):
            total = np.float32(0)
            for r in range(size):
                weights[r] = of_documents[m, r] * of_terms[documents.terms[i], r]
                total += weights[r]
            if total > 0:
                route = pick(weights, size, uniform(stream, i, 0) * total)
                routes[i] = route + (route == topics)


def _blocks(
    counts: sparse.csr_array, starts: Ints, frequencies: Ints, parts: int
) -> list[list[Ints]]:
    """For each of a sweep's phases, each part's spans of tokens."""
    cuts = np.searchsorted(np.cumsum(frequencies), np.arange(1, parts) * frequencies.sum() / parts)
    inner = [starts[:-1] + counts[:, :cut].sum(axis=1) for cut in cuts]
    edges, documents = [starts[:-1], *inner, starts[1:]], np.arange(counts.shape[0])
    owner = documents // _TURN % parts

    def spans(part: int, terms: int) -> Ints:
        rows = np.column_stack([documents, edges[terms], edges[terms + 1]])
        return np.ascontiguousarray(rows[(owner == part) & (rows[:, 1] < rows[:, 2])], np.int64)

    return [
        [spans(part, (part + phase) % parts) for part in range(parts)] for phase in range(parts)
    ]


@kernel
def _fill(uniforms: Floats32, stream: Stream, parts: int, part: int) -> None:
    for batch in range(len(uniforms) * part // parts, len(uniforms) * (part + 1) // parts):
        fill_uniforms(uniforms[batch], stream, batch * _SITES, _SITES)

"""The text models' collapsed Gibbs sampler: LDA, the λ mixture, SW and SWB.

Virtanen and Girolami, "Precision-Recall Balanced Topic Modelling" (NeurIPS 2019), section 3.2.

One thread is exact. P threads cut documents and terms into P parts each, and work on P blocks at a
time that share neither. Only the routes' totals are then out of date, until the blocks end.
"""

import numpy as np
from scipy import sparse
from scipy.special import xlogy

from crimetopics.arrays import Floats, Floats32, Ints, Shorts
from crimetopics.sampling.core.chains import Workers
from crimetopics.sampling.core.jit import kernel
from crimetopics.sampling.core.random import RandomSource, Step, Stream, uniform
from crimetopics.sampling.core.simd import padded, pick
from crimetopics.sampling.text import term_lists
from crimetopics.sampling.text.collapsed import resample
from crimetopics.sampling.text.documents import Documents, Routes
from crimetopics.sampling.text.term_lists import TermLists

# Dense lists are quicker for few topics, and sparse ones for many. In between, it is dense ones if
# the mean term has a token for each topic, since sparse ones are then long.
FEW_TOPICS, MANY_TOPICS = 64, 256
# Each part takes documents in this many turns, since corpora are often sorted by subject.
_TURNS = 64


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
        background: Floats | Floats32 | None = None,
        start: tuple[Floats | Floats32, Floats | Floats32] | None = None,
        seeds: sparse.csr_array | None = None,
    ) -> None:
        _check(counts.shape, priors, background, start, seeds)
        self.documents, self._priors = Documents.from_counts(counts, lam), priors
        self._gamma, self._gamma_sum = gamma.astype(np.float32), float(gamma.sum())
        self._random, self._phases = [RandomSource(seed, part) for part in range(parts)], 0
        terms, topics = self.documents.terms, priors.topics
        frequencies = np.asarray(counts.sum(axis=0), np.int64)
        shares = np.arange(1, parts) * frequencies.sum() / parts
        self._cuts = [0, *np.searchsorted(np.cumsum(frequencies), shares).tolist(), len(gamma)]
        self._blocks = _blocks(counts, self.documents.starts, self._cuts[1:-1])

        # Each token's topic, or K for the document's own part, or K + 1 for the background.
        random = self._random[0]
        self.routes = random.generator(Step.SCALARS).integers(0, topics, len(terms), np.uint16)
        if start is not None:
            left, right = (np.ascontiguousarray(one, np.float32) for one in (start[0], start[1].T))
            _start(self.routes, self.documents, left, right, topics, random.stream(Step.ASSIGN, 0))
        self.totals: Floats = np.bincount(self.routes, minlength=topics + 2).astype(float)

        pairs = sparse.coo_array((topics, len(gamma)) if seeds is None else seeds, copy=True)
        pairs.sum_duplicates()
        self._seeded = np.bincount(pairs.row, pairs.data, minlength=topics + 2).astype(float)
        dense = bool(topics <= np.clip(frequencies.mean(), FEW_TOPICS, MANY_TOPICS))
        fixed = 0 * gamma if background is None else background
        # A token joins its new topic before its old one leaves the list.
        longest = frequencies + np.bincount(pairs.col, minlength=len(gamma)) + 1
        self._lists = lists = TermLists.empty(topics, gamma, fixed, None if dense else longest)
        seeded, slots = pairs.col.astype(np.uint32), np.empty(pairs.nnz, np.uint16)
        term_lists.fill(lists, seeded, pairs.row.astype(np.uint16), slots, topics, dense)
        lists.counts[lists.starts[seeded] + slots] = pairs.data
        slots = np.empty_like(self.routes)
        term_lists.fill(lists, terms, self.routes, slots, topics, dense)
        self._slots = None if dense else slots

    def scales(self) -> Floats:
        """One over each route's tokens and prior mass, [K + 2], which turns counts into η."""
        return np.asarray(1 / (self.totals + self._seeded + self._gamma_sum))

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
        for blocks in self._blocks:
            changes = workers.map(self._resample, list(enumerate(blocks)))
            self.totals = self.totals + np.rint(sum(changes))
            self._phases += 1

    def _resample(self, block: tuple[int, Ints]) -> Floats:
        """Redraw one part's spans, and return the change in the routes' totals."""
        (part, spans), before = block, self.totals + self._seeded
        state, totals = (self.routes, self._slots, self._lists), before.copy()
        if self._slots is not None and self._phases % len(self._blocks) == 0:
            term_lists.tidy(self._lists, *self._cuts[part : part + 2])
        stream = self._random[part].stream(Step.ASSIGN, 1 + self._phases)
        resample(spans, self.documents, *state, totals, self._priors, self._gamma_sum, stream)
        return np.asarray(totals - before)


def _check(
    shape: tuple[int, int],
    priors: Routes,
    background: Floats | Floats32 | None,
    start: tuple[Floats | Floats32, Floats | Floats32] | None,
    seeds: sparse.csr_array | None,
) -> None:
    """Kernels trust these shapes."""
    (documents, terms), topics = shape, priors.topics
    if not 0 <= priors.background_weight < 1 or (priors.background_weight and priors.special):
        raise ValueError("a background_weight must be in [0, 1), and is not for SW or SWB")
    if priors.background_weight and (background is None or background.shape != (terms,)):
        raise ValueError("a background_weight needs a background, with a chance for each term")
    if seeds is not None and (seeds.shape != (topics, terms) or seeds.min() < 0):
        raise ValueError("seeds must be [topics, terms], and not negative")
    sizes = topics, topics + bool(priors.background_weight)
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
                route = pick(weights, size, float(uniform(stream, i, 0) * total))
                routes[i] = route + (route == topics)


def _blocks(counts: sparse.csr_array, starts: Ints, cuts: list[int]) -> list[list[Ints]]:
    """For each of a sweep's phases, the spans of tokens of each part of the terms."""
    parts = len(cuts) + 1
    inner = [starts[:-1] + counts[:, :cut].sum(axis=1) for cut in cuts]
    edges, documents = [starts[:-1], *inner, starts[1:]], np.arange(counts.shape[0])
    owner = starts[:-1] * parts * _TURNS // max(starts[-1], 1) % parts

    def spans(part: int, terms: int) -> Ints:
        rows = np.column_stack([documents, edges[terms], edges[terms + 1]])
        return np.ascontiguousarray(rows[(owner == part) & (rows[:, 1] < rows[:, 2])], np.int64)

    return [
        [spans((part + phase) % parts, part) for part in range(parts)] for phase in range(parts)
    ]

"""Fitted topics: the fit that gives them, and what they say of documents."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from crimetopics.arrays import Floats, Floats32, Ints, Ints32
from crimetopics.errors import InputError, Notice
from crimetopics.progress import track
from crimetopics.sampling.core.chains import Schedule, Workers, run_chains
from crimetopics.sampling.core.stopping import diagnose
from crimetopics.sampling.text.documents import Documents, Routes, random_keys
from crimetopics.sampling.text.fold_in import Folded, fold_in
from crimetopics.sampling.text.sampler import TextSampler
from crimetopics.settings.text import DEFAULT_TEXT_MODEL, TextModelSettings
from crimetopics.text.background import Background, factorise
from crimetopics.text.seeds import Seeds
from crimetopics.threads import runtime
from crimetopics.warning_codes import Code

# Single precision counts exactly up to here.
_MOST_OF_ONE = 2**24
_MOST_TOKENS = MOST_NUMBERS = 1_000_000_000
_MOST_MEAN_COUNT = 1000
# In nats, between the two halves of the samples.
_SETTLED = 0.02
_MOSTLY_OWN, _MANY_WITHOUT_TOPICS = 0.9, 0.15

_BURN_IN, _SAMPLES = 25, 75


@dataclass(frozen=True, eq=False)
class FittedTextModel:
    """Posterior means, with any seeded topics first and the rest by falling size.

    Routes K and K + 1 are the documents' own parts and the background.
    η[k, d] = spread[d, k] + gamma[d] · floors[k], which is sparse but for one outer product.
    """

    settings: TextModelSettings
    spread: sparse.csr_array  # [D, K + 2] each route's mean of G / (G_k + Σγ)
    floors: Floats  # [K + 2] the mean of 1 / (G_k + Σγ)
    gamma: Floats  # [D]
    tokens: Floats  # [K + 2]
    frequencies: Floats  # [D] in training
    about: dict[str, Any]
    fixed: Background | None = None  # Only the default model has one.
    seeds: Seeds | None = None
    documents: Floats | None = None  # [K] how many each topic fills, in the default model

    @property
    def shares(self) -> Floats:
        """Each topic's size: by documents in the default model, and otherwise by tokens."""
        sizes = self.tokens[:-2] if self.documents is None else self.documents
        return np.asarray(sizes / (sizes.sum() or 1))

    @property
    def lam(self) -> float:
        """The weight of the empirical part, as given or as the corpus set it."""
        return self.fixed.lam if self.fixed else self.settings.lam

    @cached_property
    def eta(self) -> Floats32:
        """η[D, K]."""
        return self._distributions(slice(0, self.settings.topics))

    @cached_property
    def background(self) -> Floats32:
        """The distribution[D] that all documents share, in the default model and in SWB."""
        return self.fixed.terms if self.fixed else self._distributions(slice(-1, None)).ravel()

    def with_background(self, q: Floats, terms: Ints | Ints32) -> Floats:
        """Mix any fixed background into the topics' chances `q` of these terms."""
        weight = self.fixed.weight if self.fixed else 0
        return np.asarray((1 - weight) * q + weight * self.background[terms])

    @property
    def own_tokens(self) -> Floats:
        """How many tokens[D] of each term the documents' own parts explain."""
        shares = self.spread[:, [-2]].toarray().ravel().astype(float)
        return np.asarray(shares * self.tokens[-2] / (shares.sum() or 1))

    def _distributions(self, routes: slice) -> Floats32:
        table: Floats32 = self.spread[:, routes].toarray()
        for column, floor in zip(table.T, self.floors[routes], strict=True):
            column += floor * self.gamma
        return table


def fit_topics(
    counts: sparse.csr_array,
    settings: TextModelSettings,
    seeds: Seeds | None = None,
    *,
    progress: str | None = None,
    observe: Callable[[TextSampler], None] | None = None,
) -> FittedTextModel:
    """Sample, showing progress under the name `progress`. `observe` sees each sample."""
    frequencies, topics = np.asarray(counts.sum(axis=0), float), settings.topics
    check_size(counts, topics)
    if not frequencies.any():
        raise InputError("every document is empty, so there are no topics to find.")
    gamma = np.full(len(frequencies), settings.gamma)
    if settings.term_prior == "frequency":  # As strong in all as the symmetric one.
        gamma *= (frequencies + 0.5) / (frequencies + 0.5).mean()
    sampler, fixed = _start(counts, settings, gamma, seeds)
    schedule = Schedule(settings.burn_in, settings.samples, 1)
    table, length = np.zeros((len(gamma), topics + 2), np.float32), len(schedule.observed)
    (totals, scales), trace = np.empty((2, length, topics + 2)), np.empty(length)

    def keep(_: int, sweep: int) -> None:
        observation = schedule.observed.index(sweep)
        scales[observation] = sampler.scales()
        sampler.add_counts(table, scales[observation] / length)
        totals[observation], trace[observation] = sampler.totals, sampler.entropy()
        if observe:
            observe(sampler)

    with track(progress or "", schedule.length, show=bool(progress)) as advance:
        run_chains([sampler], schedule, keep, settings.threads, advance)

    tokens, floors = totals.mean(axis=0), scales.mean(axis=0)
    order, free = np.arange(topics + 2), slice(len(seeds.words) if seeds else 0, topics)
    # By tokens, a few huge documents such as encoded pictures would make the largest topic.
    sizes = _documents_filled(sampler) if fixed else tokens
    order[free] = order[free][np.argsort(-sizes[free], kind="stable")]
    spread = sparse.csr_array(sparse.csr_array(table)[:, order])
    spread.sort_indices()
    halves = trace[: length // 2], trace[length // 2 :]
    about = {
        "empirical_share": float(tokens[-2] / tokens.sum()),
        "background_share": float(tokens[-1] / tokens.sum()),
        "documents_without_topics": _without_topics(sampler, topics),
        "entropy": asdict(diagnose(trace[None])),
        "entropy_drift": float(halves[1].mean() - halves[0].mean()) if length > 1 else None,
    }
    if fixed:
        about["weights"] = {"background": fixed.weight, "empirical": fixed.lam}
    parts = spread, floors[order], gamma, tokens[order], frequencies, about
    return FittedTextModel(settings, *parts, fixed, seeds, sizes[order[:-2]] if fixed else None)


def _documents_filled(sampler: TextSampler) -> Floats:
    """The sum of each topic's shares of the documents, in the last sample."""
    counts = sampler.document_counts()
    return np.asarray(counts.T @ (1 / np.maximum(counts.sum(axis=1), 1)))


def _start(
    counts: sparse.csr_array, settings: TextModelSettings, gamma: Floats, seeds: Seeds | None
) -> tuple[TextSampler, Background | None]:
    """The published models start at random, unless they have seeds."""
    fixed = start = None
    default, seeded = settings.model == DEFAULT_TEXT_MODEL, seeds.columns if seeds else []
    if default or seeded:
        factors = factorise(counts, settings.topics, settings.seed, seeded)
        fixed = Background.from_factors(counts, factors, seeded) if default else None
        start = factors.start(fixed)
    sampler = TextSampler(
        counts,
        _routes(settings, len(gamma), fixed),
        gamma,
        fixed.lam if fixed else settings.lam,
        seed=settings.seed,
        parts=settings.threads,
        background=fixed.terms if fixed else None,
        start=start,
        seeds=seeds.prior(counts, settings.topics) if seeds else None,
    )
    return sampler, fixed


def notices_of(fitted: FittedTextModel) -> Iterator[Notice]:
    """Warnings that the topics were still taking shape, or had little left to learn from."""
    drift = fitted.about["entropy_drift"]
    # A small corpus wanders by chance, which is no sign of too short a run.
    if drift is not None and drift <= -max(_SETTLED, 5 / np.sqrt(fitted.tokens[:-2].sum() + 1)):
        yield Notice(
            Code.NOT_CONVERGED,
            f"the topics had not settled: their entropy fell by {-drift:.2f} nats while they were "
            "sampled. Raise --burn-in.",
            "the topics had not settled while they were sampled.",
        )
    share, without = fitted.about["empirical_share"], fitted.about["documents_without_topics"]
    if fitted.settings.lam and (share >= _MOSTLY_OWN or without >= _MANY_WITHOUT_TOPICS):
        found = (
            f"the empirical part explains {share:.0%} of the tokens, and {without:.0%} of the "
            "documents have none in a topic."
        )
        yield Notice(Code.STARVED_TOPICS, f"{found} Short documents need a lower --lambda.", found)


def check_size(counts: sparse.csr_array, topics: int) -> None:
    """Refuse counts beyond the samplers' limits, before a token is laid out."""
    by_term, by_document = (counts.sum(axis=axis, dtype=float) for axis in (0, 1))
    if by_term.sum() > _MOST_TOKENS or max(by_term.max(), by_document.max()) > _MOST_OF_ONE:
        raise InputError(
            f"the corpus has {by_term.sum():,.0f} tokens. The limits are {_MOST_TOKENS:,} in all, "
            f"and {_MOST_OF_ONE:,} of one term or in one document. Give a sample of it."
        )
    # A count takes a few bytes to write, and memory for each of its tokens.
    if by_term.sum() > (most := _MOST_OF_ONE + _MOST_MEAN_COUNT * counts.nnz):
        raise InputError(
            f"the corpus has {by_term.sum():,.0f} tokens in only {counts.nnz:,} counts, and the "
            f"limit for so few is {most:,}. Give how often each term occurs, not scaled weights."
        )
    if topics * max(counts.shape) > MOST_NUMBERS:
        raise InputError(
            f"{topics:,} topics of {counts.shape[1]:,} terms in {counts.shape[0]:,} documents are "
            f"too many: topics times either may be {MOST_NUMBERS:,}. Give fewer --topics."
        )


def _routes(settings: TextModelSettings, terms: int, fixed: Background | None) -> Routes:
    """The priors as kernels take them."""
    special, background = settings.model in ("sw", "swb"), settings.model == "swb"
    priors = settings.route_prior, settings.special_prior
    weight = fixed.weight if fixed else 0.0
    return Routes(settings.topics, terms, settings.alpha, special, background, *priors, weight)


def _without_topics(sampler: TextSampler, topics: int) -> float:
    """The share of non-empty documents that have no token in any topic, in the last sample."""
    starts = np.unique(sampler.documents.starts)[:-1]
    return float((np.minimum.reduceat(sampler.routes, starts) >= topics).mean())


def infer(fitted: FittedTextModel, counts: sparse.csr_array) -> Folded:
    """Sample each document's routes with η fixed. Threads do not change the result."""
    check_size(counts, fitted.settings.topics)
    settings, size = fitted.settings, counts.shape[0]
    documents = Documents.from_counts(counts, fitted.lam)
    keys = random_keys(counts, settings.seed)
    own = np.zeros(len(documents.terms), np.float32)
    folded = Folded(np.zeros((size, settings.topics)), np.zeros((size, 3)), own)
    routes = _routes(settings, counts.shape[1], fitted.fixed)
    model = fitted.eta, fitted.background, routes, (_BURN_IN, _SAMPLES)
    with Workers(runtime().threads) as workers:
        workers.in_batches(lambda which: fold_in(which, documents, keys, *model, folded), size)
    return folded

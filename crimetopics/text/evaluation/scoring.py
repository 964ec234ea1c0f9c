"""Fit one model to the training documents, and take every measure of it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.metrics import adjusted_rand_score

from crimetopics.arrays import Floats, Floats32, Ints
from crimetopics.errors import InputError, Notice
from crimetopics.sampling.core.mixture import mix
from crimetopics.sampling.core.random import RandomSource, Step
from crimetopics.sampling.text.fold_in import Folded
from crimetopics.sampling.text.sampler import TextSampler
from crimetopics.settings.text import TextModelSettings
from crimetopics.text.baselines import fit_baseline
from crimetopics.text.fitted import FittedTextModel, fit_topics, infer, notices_of
from crimetopics.text.measures.clustering import alignment, clustering_scores
from crimetopics.text.measures.features import topic_feature_scores, word_feature_scores
from crimetopics.text.measures.topics import (
    Coherence,
    diversity,
    entropy,
    log_likelihoods,
    npmi,
    retrieval_scores,
    top_term_ids,
)

_HELD_OUT, _LEAST_DOCUMENTS = 0.2, 5
_BLOCK = 20_000

_MOST_SAMPLES_SCORED = 40
_MOST_CLUSTERS = 200
# The top terms of each measure, as is usual.
_MIMNO_TERMS, _NPMI_TERMS, _DIVERSITY_TERMS = 20, 10, 25


@dataclass(frozen=True)
class Split:
    """A random fifth of the non-empty documents is `test`. Its tokens are `seen` or `hidden`."""

    train_rows: Ints
    test_rows: Ints
    train: sparse.csr_array
    test: sparse.csr_array
    seen: sparse.csr_array
    hidden: sparse.csr_array

    @classmethod
    def from_counts(cls, counts: sparse.csr_array, seed: int) -> Self:
        """Split counts[document, term]. A document of odd length shows the larger half."""
        rng = RandomSource(seed).generator(Step.SPLIT)
        rows = rng.permutation(np.flatnonzero(counts.sum(axis=1)))
        if len(rows) < _LEAST_DOCUMENTS:
            raise InputError(
                f"only {len(rows)} documents have any terms, and an evaluation holds a fifth back. "
                f"Give {_LEAST_DOCUMENTS} or more."
            )
        test_rows, train_rows = map(np.sort, np.split(rows, [round(_HELD_OUT * len(rows))]))
        split = cls.from_rows(counts, train_rows, test_rows, rng)
        if not split.hidden.nnz:
            raise InputError("the held-out documents have one term each, so none can be completed.")
        return split

    @classmethod
    def from_rows(
        cls, counts: sparse.csr_array, train_rows: Ints, test_rows: Ints, rng: np.random.Generator
    ) -> Self:
        """Hide half of each test document."""
        test = counts[test_rows]
        hidden = test.copy()
        for row in np.split(hidden.data, hidden.indptr[1:-1]):
            row[:] = rng.multivariate_hypergeometric(row, row.sum() // 2)
        hidden.eliminate_zeros()
        return cls(train_rows, test_rows, counts[train_rows], test, test - hidden, hidden)

    def unseen(self) -> dict[str, int]:
        """The held-out terms that no training document has. Only the prior predicts them."""
        held = self.test.sum(axis=0)[self.train.sum(axis=0) == 0]
        return {"unseen_terms": int(np.count_nonzero(held)), "unseen_tokens": int(held.sum())}

    def completed(self, proportions: Floats, topics: Floats | Floats32) -> Floats:
        """q at each entry of `hidden`, given θ[M, K] from `seen` and η[K, D]."""
        rows, terms = self.hidden.tocoo().coords
        cuts = range(_BLOCK, len(rows), _BLOCK)
        return np.concatenate(
            [
                np.einsum("nk,kn->n", proportions[some], topics[:, theirs])
                for some, theirs in zip(np.split(rows, cuts), np.split(terms, cuts), strict=True)
            ]
        )

    def mixed(self, q: Floats, fitted: FittedTextModel, folded: Folded) -> Floats:
        """The whole model's chance of each entry of `hidden`, with the own part from `seen`."""
        settings, seen = fitted.settings, self.seen
        rows, terms = self.hidden.tocoo().coords
        if settings.model not in ("sw", "swb"):
            return mix(q, seen[rows, terms] / seen.sum(axis=1)[rows], fitted.lam)

        entry = np.repeat(np.arange(seen.nnz), seen.data)
        own = sparse.csr_array(
            (np.bincount(entry, folded.own), seen.indices, seen.indptr), seen.shape
        )
        sigma = settings.special_prior
        special = (own[rows, terms] + sigma) / (folded.routed[rows, 1] + sigma * seen.shape[1])
        routes = folded.routed + settings.route_prior * np.array([1, 1, settings.model == "swb"])
        chances = np.column_stack([q, special, fitted.background[terms]])
        return np.asarray(np.average(chances, axis=1, weights=routes[rows]))

    def by_document(self, chances: Floats) -> Floats:
        """Each test document's log probability of its hidden tokens."""
        hidden = self.hidden.tocoo()
        logs = hidden.data * np.log(chances)
        return np.asarray(np.bincount(hidden.coords[0], logs, hidden.shape[0]), float)


def completion_gain(fitted: FittedTextModel, counts: sparse.csr_array) -> float:
    """The nats a document by which topics predict its hidden half better than frequencies do."""
    rows = np.flatnonzero(counts.sum(axis=1) > 1)
    if not len(rows):
        return 0.0
    # Every model is shown the same halves, whatever its seed.
    split = Split.from_rows(counts, rows[:0], rows, RandomSource(0).generator(Step.SPLIT))
    q = split.completed(infer(fitted, split.seen).proportions, fitted.eta.T)
    chances = fitted.with_background(q, split.hidden.indices)
    usual = (fitted.frequencies + 0.5) / (fitted.frequencies + 0.5).sum()
    return float(split.by_document(chances / usual[split.hidden.indices]).sum() / counts.shape[0])


@dataclass(frozen=True)
class ModelScores:
    """A model's `scores`, and the rows behind them: for each test document, and each sample."""

    scores: dict[str, float]
    documents: pd.DataFrame
    samples: pd.DataFrame = field(default_factory=pd.DataFrame)
    alignment: pd.DataFrame = field(default_factory=pd.DataFrame)
    notices: list[Notice] = field(default_factory=list)


class Scorer:
    """Scores all models on one split. Labels are used for non-empty documents that have one."""

    def __init__(
        self, counts: sparse.csr_array, labels: "pd.Series[str] | None", seed: int
    ) -> None:
        self.split, self._counts, self._seed = Split.from_counts(counts, seed), counts, seed
        self._coherence = Coherence(self.split.train)
        given = pd.Series(None, range(counts.shape[0]), object) if labels is None else labels
        self._labels = given.reset_index(drop=True)[counts.sum(axis=1) > 0].dropna()

    @cached_property
    def tfidf(self) -> dict[str, float] | InputError | None:
        """The scores of plain words, or why the labels allow none, or None without labels."""
        if self._labels.empty:
            return None
        try:
            scores = word_feature_scores(self._labelled, self._labels, seed=self._seed)
        except InputError as error:
            return error
        # Unlike the models, k-means is told how many classes there are.
        classes = min(self._labels.nunique(), _MOST_CLUSTERS)
        clusters = fit_baseline("kmeans", self._labelled, classes, gamma=1, seed=self._seed)
        return clustering_scores(clusters.transform(self._labelled), self._labels) | scores

    def sampled(self, settings: TextModelSettings, progress: str | None) -> ModelScores:
        """Fit and score one of the Gibbs samplers."""
        split, samples, seen = self.split, list[dict[str, float]](), 0
        every = -(-min(settings.samples, 500) // _MOST_SAMPLES_SCORED)

        def observe(sampler: TextSampler) -> None:
            nonlocal seen
            if (seen := seen + 1) % every == 0 or not samples:
                samples.append(self._score_sample(sampler))

        fitted = fit_topics(split.train, settings, progress=progress, observe=observe)
        half, topics = infer(fitted, split.seen), fitted.eta.T
        q = fitted.with_background(split.completed(half.proportions, topics), split.hidden.indices)
        scored = self._score(topics, lambda counts: infer(fitted, counts).proportions, q, settings)
        scored.documents["completion_mixture"] = split.by_document(split.mixed(q, fitted, half))
        scored.scores["completion_perplexity_mixture"] = self._perplexity(
            scored.documents["completion_mixture"]
        )
        for name in "empirical_share", "background_share", "documents_without_topics":
            scored.scores[name] = fitted.about[name]
        scored.scores["sweeps"] = settings.burn_in + settings.samples
        return replace(scored, samples=pd.DataFrame(samples), notices=[*notices_of(fitted)])

    def baseline(self, name: str, settings: TextModelSettings) -> ModelScores:
        """Fit and score a baseline with as many topics."""
        split = self.split
        fitted = fit_baseline(
            name, split.train, settings.topics, gamma=settings.gamma, seed=self._seed
        )
        q = split.completed(fitted.transform(split.seen), fitted.topics)
        return self._score(fitted.topics, fitted.transform, q, settings)

    @cached_property
    def _labelled(self) -> sparse.csr_array:
        return self._counts[self._labels.index.to_numpy()]

    def _score(
        self,
        topics: Floats | Floats32,
        transform: Callable[[sparse.csr_array], Floats],
        completed: Floats,
        settings: TextModelSettings,
    ) -> ModelScores:
        test = self.split.test
        documents = retrieval_scores(transform(test), np.asarray(topics, float), test)
        means = {str(name): float(mean) for name, mean in documents.mean().items()}
        documents["completion"] = self.split.by_document(completed)
        documents["log_likelihood"] = log_likelihoods(
            topics, test, settings.alpha, seed=self._seed, threads=settings.threads
        )
        perplexity = self._perplexity(documents["completion"])
        coherent = float(npmi(top_term_ids(topics, _NPMI_TERMS), self._counts).mean())
        diverse = diversity(top_term_ids(topics, _DIVERSITY_TERMS))
        scores = {
            # Repeating themselves must not raise the score of incoherent topics.
            "quality": min(coherent, coherent * diverse),
            "npmi": coherent,
            "diversity": diverse,
            "completion_perplexity": perplexity,
            # A baseline has no other part than its topics.
            "completion_perplexity_mixture": perplexity,
            "log_likelihood": float(documents["log_likelihood"].sum() / test.sum()),
            **means,
            **self._score_topics(topics),
        }
        if self._labels.empty:
            return ModelScores(scores, documents)
        proportions = transform(self._labelled)
        scores |= clustering_scores(proportions, self._labels)
        if isinstance(self.tfidf, dict):
            scores |= topic_feature_scores(proportions, self._labels, seed=self._seed)
        return ModelScores(scores, documents, alignment=alignment(proportions, self._labels))

    def _perplexity(self, log_chances: "pd.Series[float]") -> float:
        return float(np.exp(-log_chances.sum() / self.split.hidden.sum()))

    def _score_topics(self, topics: Floats | Floats32) -> dict[str, float]:
        rows = np.ascontiguousarray(topics, float)
        coherences = self._coherence(top_term_ids(rows, _MIMNO_TERMS))
        scores = {f"coherence_{length}": values for length, values in coherences.items()}
        scores["entropy"] = entropy(rows)
        return {name: float(values.mean()) for name, values in scores.items()}

    def _score_sample(self, sampler: TextSampler) -> dict[str, float]:
        scores = self._score_topics(sampler.topics())
        labels = self._labels.reindex(self.split.train_rows).reset_index(drop=True).dropna()
        if len(labels):
            # Ties fall at random, or the documents with no topic's token would all be one cluster.
            tokens = sampler.document_counts()[labels.index.to_numpy()].toarray()
            jitter = np.random.default_rng(self._seed).random(tokens.shape)
            clusters = (tokens + jitter).argmax(axis=1)
            scores["ari"] = float(adjusted_rand_score(labels, clusters))
        return scores

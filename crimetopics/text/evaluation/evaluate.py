"""Fit every combination of settings to one split of a corpus."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from importlib.metadata import version
from itertools import product
from typing import Any, TypeVar

from crimetopics.errors import InputError, warn
from crimetopics.progress import track
from crimetopics.text.baselines import BASELINES
from crimetopics.text.corpora import Corpus
from crimetopics.text.evaluation.result import Evaluation, Run
from crimetopics.text.evaluation.scoring import Bench, Scored
from crimetopics.text.fitted import check_size
from crimetopics.text.settings import MODELS, Settings
from crimetopics.text.topic_model import TopicModel, checked_settings

Value = TypeVar("Value", int, float, str)

_USUAL_MODELS = ("balanced", "sw", *BASELINES)


def evaluate_topics(
    corpus: Corpus,
    n_components: int | Sequence[int] = 20,
    *,
    lam: float | Sequence[float] = (0, 0.1),
    alpha: float | Sequence[float] = 0.1,
    gamma: float | Sequence[float] = 0.01,
    model: str | Sequence[str] = _USUAL_MODELS,
    progress: bool = False,
    **settings: Any,
) -> Evaluation:
    """Score each combination of these lists on a random fifth of the documents.

    `model` may name "balanced", "sw", "swb" and the baselines "nmf", "kmeans", "embeddings" and
    "random". The other `settings` are those of `TopicModel`.
    """
    common = checked_settings(TopicModel(**settings))
    lists = _listed("topics", n_components), _listed("alpha", alpha), _listed("gamma", gamma)
    runs = dict(_runs(common, _listed("model", model), _listed("lambda", lam), product(*lists)))
    if not isinstance(corpus, Corpus):
        raise InputError("corpus must be a Corpus. Read the documents with read_corpus first.")

    check_size(corpus.counts, max(run.topics for run in runs))
    bench, record = (
        Bench(corpus.counts, corpus.labels, common.seed),
        list(corpus.summary["warnings"]),
    )
    results: dict[Run, Scored] = {}
    for number, (run, chosen) in enumerate(runs.items(), 1):
        doing = f"Model {number} of {len(runs)} ({run})"
        if run.model in BASELINES:
            try:
                with track(doing, show=progress):
                    results[run] = bench.baseline(run.model, chosen)
            except InputError as error:
                if not results and number == len(runs):
                    raise
                warn(f"{run} is left out: {error}", record)
        else:
            results[run] = bench.sampled(chosen, doing if progress else None)
            for message in results[run].warnings:
                warn(f"{run}: {message}", record)
    if isinstance(bench.tfidf, InputError):
        warn(f"no classification scores: {bench.tfidf}", record)

    shared = ("term_prior", "route_prior", "special_prior", "burn_in", "samples", "threads")
    about = {
        "kind": "text evaluation",
        "version": version("crimetopics"),
        "seed": common.seed,
        "settings": {name: getattr(common, name) for name in shared},
        "corpus": corpus.summary,
        "held_out": {"documents": len(bench.split.test_rows), **bench.split.unseen()},
        "warnings": record,
    }
    return Evaluation(results, bench.tfidf if isinstance(bench.tfidf, dict) else None, about)


def _listed(name: str, given: Value | Sequence[Value]) -> list[Value]:
    values: Any = [given] if isinstance(given, str) or not hasattr(given, "__iter__") else given
    if not (distinct := list(dict.fromkeys(values))):
        raise InputError(f"the list for {name} is empty. Give one value or more.")
    return distinct


def _runs(
    common: Settings,
    models: list[str],
    lambdas: list[float],
    grid: Iterator[tuple[int, float, float]],
) -> Iterator[tuple[Run, Settings]]:
    if unknown := [name for name in models if name not in (*MODELS, *BASELINES)]:
        choices = ", ".join((*MODELS, *BASELINES))
        raise InputError(f'there is no model "{unknown[0]}". Choose from {choices}.')
    for (topics, alpha, gamma), name in product(grid, models):
        for lam in lambdas if name == "balanced" else [0]:
            sampler = name if name in MODELS else "balanced"
            chosen = replace(
                common, model=sampler, topics=topics, lam=lam, alpha=alpha, gamma=gamma
            )
            shown = chosen.lam if name == "balanced" else None
            yield Run(name, chosen.topics, shown, chosen.alpha, chosen.gamma), chosen

"""Fit every combination of settings to one split of a corpus, and compare them."""

import json
from collections.abc import Iterator, Sequence
from importlib.metadata import version
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar, cast

import pandas as pd

from crimetopics.errors import InputError, Notice, read_notices, warn, warning_lists
from crimetopics.io.sources import PathLike
from crimetopics.progress import track
from crimetopics.settings.text import AUTO, DEFAULT_TEXT_MODEL, TEXT_MODELS, TextModelSettings
from crimetopics.summaries.text import TextEvaluationSummary
from crimetopics.text.baselines import BASELINES
from crimetopics.text.corpus.corpus import Corpus
from crimetopics.text.evaluation.scoring import ModelScores, Scorer
from crimetopics.text.fitted import check_size
from crimetopics.text.measures.significance import compare
from crimetopics.text.topic_model import TopicModel, checked_settings
from crimetopics.threads import running
from crimetopics.warning_codes import Code

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

SELF_CONDITIONED = ("recall", "precision", "r_at_j", "p_at_j", "l1")
_NOTE = (
    "recall, precision, r_at_j, p_at_j and l1 score each document with proportions inferred from "
    "that same document, and log_likelihood is the model's own probability only at lambda 0. "
    "Mimno's coherence favours common words, and perplexity ever more topics."
)

_LOWER_IS_BETTER = ("l1", "entropy")

Value = TypeVar("Value", int, float, str)

_USUAL_MODELS = (DEFAULT_TEXT_MODEL, "balanced", "sw", *BASELINES)


class Candidate(NamedTuple):
    """One model's settings. Only the balanced model has a `lam`."""

    model: str
    topics: int
    lam: float | None
    alpha: float
    gamma: float

    def __str__(self) -> str:
        lam = "" if self.lam is None else f", lambda {self.lam:g}"
        return f"{self.model}, {self.topics} topics{lam}"

    def columns(self) -> dict[str, Any]:
        """The settings as the first columns of a table."""
        return dict(zip(("model", "topics", "lambda", "alpha", "gamma"), self, strict=True))


class Evaluation:
    """What `evaluate_topics` returns. A measure that a model does not have is blank.

    Attributes:
        scores: A row for each model, and with labels one for plain words.
        samples: Coherence, entropy and ARI in single posterior samples.
        tests: One-sided Wilcoxon tests that each λ > 0 beats each other sampler of equal settings.
        alignment: With labels, how each topic's documents agree with each class.
        summary: The settings, corpus and scores, ready for JSON.
    """

    def __init__(
        self,
        results: dict[Candidate, ModelScores],
        tfidf: dict[str, float] | None,
        about: dict[str, Any],
    ) -> None:
        rows = [run.columns() | scored.scores for run, scored in results.items()]
        self.scores = pd.DataFrame(rows + ([{"model": "tfidf", **tfidf}] if tfidf else []))
        self.scores = self.scores.astype({"topics": "Int64", "lambda": float})
        self.samples = _stacked({run: scored.samples for run, scored in results.items()})
        self.alignment = _stacked({run: scored.alignment for run, scored in results.items()})
        settings = [*next(iter(results)).columns()]
        columns = [*settings, "against", "measure", "difference", "p_value", "over"]
        self.tests = pd.DataFrame(_tests(results), columns=columns)
        scores = json.loads(self.scores.to_json(orient="records"))
        found = {"note": _NOTE, "scores": scores, "recommended": _recommended(results)}
        self.summary = cast(TextEvaluationSummary, about | found)

    def __repr__(self) -> str:
        return f"<Evaluation of {len(self.scores)} models>"

    def _repr_html_(self) -> str:
        from crimetopics.report.html.text_evaluation import evaluation_card

        return evaluation_card(self)

    def plot(self, figure: "Figure | None" = None) -> "list[Axes]":
        """Draw the measures against λ, or against whichever setting has most values."""
        from crimetopics.report.plots.text import plot_curves

        return plot_curves(self, figure)

    def save(self, folder: PathLike) -> None:
        """Write the report, the tables as CSV, curves.png and summary.json: all, or none."""
        from crimetopics.report.text_folders import write_evaluation

        write_evaluation(self, Path(folder).expanduser())


def _recommended(results: dict[Candidate, ModelScores]) -> int | None:
    """The row of the model with the best topics, among those that `fit` offers."""
    ranks = {
        # Topics that leave many documents out are no use, however well they read.
        row: (
            all(notice.code is not Code.STARVED_TOPICS for notice in scored.notices),
            scored.scores["quality"],
        )
        for row, (run, scored) in enumerate(results.items())
        if run.model not in BASELINES
    }
    return max(ranks, key=ranks.__getitem__, default=None)


def _stacked(tables: dict[Candidate, pd.DataFrame]) -> pd.DataFrame:
    return pd.DataFrame(
        run.columns() | row for run, table in tables.items() for row in table.to_dict("records")
    )


def _tests(results: dict[Candidate, ModelScores]) -> Iterator[dict[str, Any]]:
    for run, ours in results.items():
        for rival, theirs in results.items():
            alike = rival._replace(model=run.model, lam=run.lam) == run
            if not run.lam or rival.lam or not alike or theirs.samples.empty:
                continue
            pairs = {"documents": (ours.documents, theirs.documents)}
            for over, (first, second) in (
                pairs | {"samples": (ours.samples, theirs.samples)}
            ).items():
                for measure in first:
                    sign = -1 if measure in _LOWER_IS_BETTER else 1
                    both = (sign * table[measure].to_numpy() for table in (first, second))
                    yield run.columns() | {
                        "against": "lda" if rival.model == "balanced" else rival.model,
                        "measure": measure,
                        "difference": first[measure].mean() - second[measure].mean(),
                        "p_value": compare(*both, paired=over == "documents"),
                        "over": over,
                    }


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

    `model` may name "background", "balanced", "sw", "swb" and the baselines "nmf", "kmeans",
    "embeddings", "agglomerative" and "random". The other `settings` are those of `TopicModel`.
    """
    common = checked_settings(TopicModel(**settings, model="balanced"))
    if common.seed_words is not None:
        raise InputError("an evaluation compares models without seeds. Leave out seed_words.")
    lists = _listed("topics", n_components), _listed("alpha", alpha), _listed("gamma", gamma)
    # Where they were not given, each model has its own.
    sweeps = {name: settings.get(name) for name in ("burn_in", "samples")}
    runs = dict(
        _runs(
            dict(common) | sweeps, _listed("model", model), _listed("lambda", lam), product(*lists)
        )
    )
    if not isinstance(corpus, Corpus):
        raise InputError("corpus must be a Corpus. Read the documents with read_corpus first.")

    check_size(corpus.counts, max(run.topics for run in runs))
    scorer = Scorer(corpus.counts, corpus.labels, common.seed)
    record = read_notices(corpus.summary)
    results: dict[Candidate, ModelScores] = {}
    for number, (run, chosen) in enumerate(runs.items(), 1):
        doing = f"Model {number} of {len(runs)} ({run})"
        if run.model in BASELINES:
            try:
                with track(doing, show=progress):
                    results[run] = scorer.baseline(run.model, chosen)
            except InputError as error:
                if not results and number == len(runs):
                    raise
                message = f"{run} is left out: {error}"
                warn(Notice(Code.MODEL_LEFT_OUT, message), record)
        else:
            with running(threads=settings.get("threads")):
                results[run] = scorer.sampled(chosen, doing if progress else None)
            for notice in results[run].notices:
                warn(Notice(notice.code, f"{run}: {notice.message}"), record)
    if isinstance(scorer.tfidf, InputError):
        message = f"no classification scores: {scorer.tfidf}"
        warn(Notice(Code.NO_CLASSIFICATION, message), record)

    shared = ("term_prior", "route_prior", "special_prior", "burn_in", "samples", "threads")
    about = {
        "kind": "text evaluation",
        "version": version("crimetopics"),
        "seed": common.seed,
        # Sweeps that were not given are the published models'. The scores have each model's own.
        "settings": {name: getattr(common, name) for name in shared},
        "corpus": corpus.summary,
        "held_out": {"documents": len(scorer.split.test_rows), **scorer.split.unseen()},
        **warning_lists(record),
    }
    return Evaluation(results, scorer.tfidf if isinstance(scorer.tfidf, dict) else None, about)


def _listed(name: str, given: Value | Sequence[Value]) -> list[Value]:
    values: Any = [given] if isinstance(given, str) or not hasattr(given, "__iter__") else given
    if not (distinct := list(dict.fromkeys(values))):
        raise InputError(f"the list for {name} is empty. Give one value or more.")
    return distinct


def _runs(
    common: dict[str, Any],
    models: list[str],
    lambdas: list[float],
    grid: Iterator[tuple[int, float, float]],
) -> Iterator[tuple[Candidate, TextModelSettings]]:
    if unknown := [name for name in models if name not in (*TEXT_MODELS, *BASELINES)]:
        choices = ", ".join((*TEXT_MODELS, *BASELINES))
        raise InputError(f'there is no model "{unknown[0]}". Choose from {choices}.')
    for (topics, alpha, gamma), name in product(grid, models):
        for lam in lambdas if name == "balanced" else [0]:
            sampler = name if name in TEXT_MODELS else "balanced"
            own = {"model": sampler, "topics": topics, "lam": lam, "alpha": alpha, "gamma": gamma}
            chosen = TextModelSettings(**{**common, **own})
            if chosen.topics == AUTO:
                raise InputError("an evaluation compares numbers of topics. Give them, as 10,20.")
            shown = chosen.lam if name == "balanced" else None
            yield Candidate(name, chosen.topics, shown, chosen.alpha, chosen.gamma), chosen

"""A finished evaluation: every model's scores, and the paper's tests between them."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd

from crimetopics.incidents.sources import PathLike
from crimetopics.text.evaluation.scoring import Scored
from crimetopics.text.measures import compare

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

SELF_CONDITIONED = ("recall", "precision", "r_at_j", "p_at_j", "l1")
NOTE = (
    "recall, precision, r_at_j, p_at_j and l1 score each document with proportions inferred from "
    "that same document, and log_likelihood is the model's own probability only at lambda 0. "
    "Only completion perplexity compares fairly across lambda."
)

_LOWER_IS_BETTER = ("l1", "entropy")


class Run(NamedTuple):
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
        scores: A row for each model, and with labels one for a classifier on TF-IDF.
        samples: Coherence, entropy and ARI in single posterior samples.
        tests: One-sided Wilcoxon tests that each λ > 0 beats each other sampler of equal settings.
        alignment: With labels, each class's share of the documents that each topic leads.
        summary: The settings, corpus and scores, ready for JSON.
    """

    def __init__(
        self, results: dict[Run, Scored], tfidf: dict[str, float] | None, about: dict[str, Any]
    ) -> None:
        rows = [run.columns() | scored.scores for run, scored in results.items()]
        self.scores = pd.DataFrame(rows + ([{"model": "tfidf", **tfidf}] if tfidf else []))
        self.scores = self.scores.astype({"topics": "Int64", "lambda": float})
        self.samples = _stacked({run: scored.samples for run, scored in results.items()})
        self.alignment = _stacked(
            {
                run: scored.alignment.melt(
                    var_name="label", value_name="share", ignore_index=False
                ).reset_index()
                for run, scored in results.items()
                if scored.alignment is not None
            }
        )
        settings = [*next(iter(results)).columns()]
        columns = [*settings, "against", "measure", "difference", "p_value", "over"]
        self.tests = pd.DataFrame(_tests(results), columns=columns)
        scores = json.loads(self.scores.to_json(orient="records"))
        self.summary: dict[str, Any] = {**about, "note": NOTE, "scores": scores}

    def __repr__(self) -> str:
        return f"<Evaluation of {len(self.scores)} models>"

    def _repr_html_(self) -> str:
        from crimetopics.report.pages.evaluation import evaluation_card

        return evaluation_card(self)

    def plot(self, figure: "Figure | None" = None) -> "list[Axes]":
        """Draw the measures against λ, or against whichever setting has most values."""
        from crimetopics.report.text_plots import plot_curves

        return plot_curves(self, figure)

    def save(self, folder: PathLike) -> None:
        """Write the report, the tables as CSV, curves.png and summary.json: all, or none."""
        from crimetopics.report.text_folder import write_evaluation

        write_evaluation(self, Path(folder).expanduser())


def _stacked(tables: dict[Run, pd.DataFrame]) -> pd.DataFrame:
    return pd.DataFrame(
        run.columns() | row for run, table in tables.items() for row in table.to_dict("records")
    )


def _tests(results: dict[Run, Scored]) -> Iterator[dict[str, Any]]:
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

"""The report of an evaluation of topic models, and its card."""

from functools import partial

import pandas as pd

from crimetopics.report.pages.charts import chart
from crimetopics.report.pages.document import Record, fragment, page, records
from crimetopics.report.text_plots import SETTINGS, panels, plot_curve
from crimetopics.text.evaluation.result import Evaluation

# Each column's title, and the format of its numbers.
_COLUMNS = {
    "completion_perplexity": ("Perplexity ↓", ",.1f"),
    "completion_perplexity_mixture": ("Whole model ↓", ",.1f"),
    "recall": ("Recall ↑ *", ".2f"),
    "precision": ("Precision ↑ *", ".1f"),
    "coherence_10": ("Coherence ↑", ".1f"),
    "entropy": ("Entropy", ".2f"),
    "ari": ("Adjusted Rand ↑", ".3f"),
    "accuracy": ("Accuracy ↑", ".1%"),
}


def evaluation_page(evaluation: Evaluation) -> str:
    """Every model's scores, the samplers' curves and the tests between them."""
    table, charts = _table(evaluation), {}
    if len(evaluation.samples):
        for measure, title in panels(evaluation).items():
            draw = partial(plot_curve, evaluation, measure, legend=True)
            charts[title] = chart(draw, (3.8, 3.2))
    scored = [row for row in table["rows"] if row["completion_perplexity"] is not None]
    best = min(scored, key=lambda row: row["completion_perplexity"])
    tests = _named(evaluation.tests, evaluation)
    return page("evaluation.html", **table, best=best, charts=charts, tests=tests)


def evaluation_card(evaluation: Evaluation) -> str:
    """The main scores, for a notebook."""
    return fragment("evaluation_card.html", **_table(evaluation))


def _table(evaluation: Evaluation) -> Record:
    scores, columns = evaluation.scores, []
    for name, (title, form) in _COLUMNS.items():
        if name in scores:
            values = scores[name]
            best = values.max() if "↑" in title else values.min() if "↓" in title else None
            columns.append({"name": name, "title": title, "form": form, "best": best})
    return {"summary": evaluation.summary, "rows": _named(scores, evaluation), "columns": columns}


def _named(table: pd.DataFrame, evaluation: Evaluation) -> list[Record]:
    """The rows, each named by its model and the settings that tell it from the others."""
    varied = {
        name: sign
        for name, sign in SETTINGS.items()
        if name in ("lambda", "topics") or evaluation.scores[name].nunique() > 1
    }
    rows = records(table)
    for row in rows:
        given = [
            f"{sign} = {row[name]:g}" for name, sign in varied.items() if row[name] is not None
        ]
        row["name"] = ", ".join([row["model"], *given])
    return rows

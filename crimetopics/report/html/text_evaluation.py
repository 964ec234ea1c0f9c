"""The report of an evaluation of topic models, and its card."""

from functools import partial

from crimetopics.report.html.charts import chart
from crimetopics.report.html.document import Record, fragment, page
from crimetopics.report.plots.text import panels, plot_curve
from crimetopics.report.text_scores import SECTIONS, Column, advice, model_name
from crimetopics.summaries.shared import records
from crimetopics.text.evaluation.evaluate import Evaluation


def evaluation_page(evaluation: Evaluation) -> str:
    """Which model to fit, every model's scores, the samplers' curves and the tests between them."""
    summary, charts = evaluation.summary, {}
    if len(evaluation.samples):
        for measure, title in panels(evaluation).items():
            draw = partial(plot_curve, evaluation, measure, legend=True)
            charts[title] = chart(draw, (3.8, 3.2))
    tests = [
        row | {"name": model_name(row, summary["scores"])} for row in records(evaluation.tests)
    ]
    tables = {name: _table(evaluation, columns) for name, columns in SECTIONS.items()}
    values: Record = {"summary": summary, "advice": advice(summary), **tables}
    return page("evaluation.html", **values, charts=charts, tests=tests)


def evaluation_card(evaluation: Evaluation) -> str:
    """The main scores, for a notebook."""
    summary, table = evaluation.summary, _table(evaluation, SECTIONS["main"])
    return fragment("evaluation_card.html", summary=summary, advice=advice(summary), **table)


def _table(evaluation: Evaluation, wanted: list[Column]) -> Record:
    """The models that have any of these scores, and each column's best."""
    rows, columns = evaluation.summary["scores"], list[Record]()
    for name, title, form in wanted:
        if values := [row[name] for row in rows if row.get(name) is not None]:
            best = max(values) if "↑" in title else min(values) if "↓" in title else None
            columns.append({"name": name, "title": title, "form": form, "best": best})
    named = [
        row | {"name": model_name(row, rows)}
        for row in rows
        if any(row[column["name"]] is not None for column in columns)
    ]
    return {"rows": named, "columns": columns}

"""Write the folder of crime topics, and that of rows which a stored model labelled."""

from pathlib import Path

import pandas as pd

from crimetopics.incidents.layers import LayerLike
from crimetopics.io.archive import MODEL_FILE
from crimetopics.io.csv import write_csv
from crimetopics.report.folders import ResultFolder
from crimetopics.report.gis.geopackage import write_layers
from crimetopics.report.gis.topics import GEOPACKAGE, topic_layers
from crimetopics.report.html.descriptions import topic_cards
from crimetopics.report.html.document import page
from crimetopics.report.plots.basemap import Basemap
from crimetopics.summaries.topics import LabelsSummary
from crimetopics.topics.report import TopicReport

_REPORT, _ROWS = "report.html", "incidents.csv"
_TABLES = ("topics", "categories", "hours", "terms", "periods")
TOPICS = ResultFolder(
    "topics", [_REPORT, GEOPACKAGE, *(f"{name}.csv" for name in _TABLES)], [_ROWS, MODEL_FILE]
)
LABELS = ResultFolder("topic labels", [_ROWS])


def write_topics(
    report: TopicReport, folder: Path, backdrop: LayerLike | None, title: str | None
) -> None:
    """Write the files that apply. Unless it is shareable, the page quotes incidents too."""
    summary, mesh = report.summary, report.descriptions.cells
    read, shareable = [file["name"] for file in summary["input_files"]], summary["shareable"]
    layers, private = (summary["study_area"]["boundary"], backdrop), [_ROWS, _REPORT]
    with TOPICS.writing(
        folder, summary, read, *layers, private=() if shareable else private
    ) as scratch:
        base = Basemap.from_cells(mesh, backdrop, shareable=shareable)
        text = page(
            "crime_topics.html",
            styles=["still.css", "places.css", "descriptions.css"],
            title=title,
            summary=summary,
            cards=topic_cards(report.descriptions, base),
        )
        (scratch / _REPORT).write_text(text, "utf-8")
        write_layers(topic_layers(report.cells, mesh, summary), summary, scratch / GEOPACKAGE)
        for name in _TABLES:
            write_csv(getattr(report, name), scratch / f"{name}.csv")
        if report.incidents is not None:
            write_csv(report.incidents, scratch / _ROWS)
        if report.model is not None:
            report.model.write(scratch / MODEL_FILE)


def write_labels(rows: pd.DataFrame, summary: LabelsSummary, folder: Path, inputs: object) -> None:
    """Write the rows, for their owner alone."""
    with LABELS.writing(folder, summary, inputs, private=[_ROWS]) as scratch:
        write_csv(rows, scratch / _ROWS)

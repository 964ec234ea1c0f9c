"""Write the folder of crime topics, and that of rows which a stored model labelled."""

from functools import partial
from pathlib import Path

import pandas as pd

from crimetopics.incidents.layers import LayerLike
from crimetopics.io.archive import MODEL_FILE
from crimetopics.io.csv import write_csv
from crimetopics.report.folders import REPORT, ResultFolder
from crimetopics.report.forking import write_both
from crimetopics.report.gis.geopackage import write_layers
from crimetopics.report.gis.topics import GEOPACKAGE, topic_layers
from crimetopics.report.html.descriptions import crime_topics_page
from crimetopics.report.plots.basemap import Basemap
from crimetopics.summaries.topics import LabelsSummary
from crimetopics.topics.report import TopicReport

_ROWS = "incidents.csv"
_TABLES = ("topics", "categories", "hours", "terms", "periods")
TOPICS = ResultFolder(
    "topics", [REPORT, GEOPACKAGE, *(f"{name}.csv" for name in _TABLES)], [_ROWS, MODEL_FILE]
)
LABELS = ResultFolder("topic labels", [_ROWS])


def write_topics(
    report: TopicReport, folder: Path, backdrop: LayerLike | None, title: str | None
) -> None:
    """Write the files that apply. Unless it is shareable, the page quotes incidents too."""
    summary, mesh = report.summary, report.descriptions.cells
    read, shareable = [file["name"] for file in summary["input_files"]], summary["shareable"]
    layers, private = (summary["study_area"]["boundary"], backdrop), [_ROWS, REPORT]
    with TOPICS.writing(
        folder, summary, read, *layers, private=() if shareable else private
    ) as scratch:
        base = Basemap.from_cells(mesh, backdrop, shareable=shareable)
        write_both(
            lambda: (scratch / REPORT).write_text(crime_topics_page(report, base, title), "utf-8"),
            partial(_write_data, report, scratch),
            cells=len(mesh),
        )


def _write_data(report: TopicReport, folder: Path) -> None:
    layers = topic_layers(report.cells, report.descriptions.cells, report.summary)
    write_layers(layers, report.summary, folder / GEOPACKAGE)
    for name in _TABLES:
        write_csv(getattr(report, name), folder / f"{name}.csv")
    if report.incidents is not None:
        write_csv(report.incidents, folder / _ROWS)
    if report.model is not None:
        report.model.write(folder / MODEL_FILE)


def write_labels(rows: pd.DataFrame, summary: LabelsSummary, folder: Path, inputs: object) -> None:
    """Write the rows, for their owner alone."""
    with LABELS.writing(folder, summary, inputs, private=[_ROWS]) as scratch:
        write_csv(rows, scratch / _ROWS)

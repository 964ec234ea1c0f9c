"""The table of a batch, with a row for each job."""

import re
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from crimetopics.batch.jobs_file import Entry
from crimetopics.batch.tasks import Attempt
from crimetopics.io.csv import write_csv
from crimetopics.io.output import Output
from crimetopics.runs.commands import JOBS, Row

TABLE_FILE = "batch.csv"

_KIND = "batch"
_COLUMNS: dict[str, Any] = {
    **dict.fromkeys(("job", "status", "error", "kind", "area", "category", "model"), "string"),
    **{"incidents": "Int64", "start": "string", "end": "string", "coverage": float},
    **{name: kind for job in JOBS.values() for name, kind in job.columns.items()},
    **{"seconds": float, "warnings": "string"},
}


def row_of(name: str, entry: Entry, status: str, outcome: Attempt) -> Row:
    """`outcome` has the job's summary as its value, if it has finished."""
    row = {
        "job": name,
        "status": status,
        "error": outcome.error,
        "kind": entry.job.kind,
        "area": entry.area or None,
        "category": ", ".join(entry.job.settings.get("category", ())) or None,
        "seconds": outcome.seconds and round(outcome.seconds, 1),
        "warnings": "\n".join(outcome.warnings) or None,
    }
    if (summary := outcome.value) is None:
        return row
    row |= {"model": summary["settings"].get("model"), "incidents": summary["incidents"]}
    return row | JOBS[entry.job.kind].row(summary)


def check_table(out: Path, inputs: list[Path]) -> None:
    """Refuse a folder in which the table would replace someone's file."""
    Output(out, _KIND, partial(_unlisted, out), inputs).check([TABLE_FILE])


def write_table(rows: Iterable[Row], out: Path) -> pd.DataFrame:
    """Replace the folder's table, and give it."""
    table = pd.DataFrame(list(rows), columns=list(_COLUMNS)).astype(_COLUMNS)
    with Output(out, _KIND, partial(_unlisted, out)).replacing([TABLE_FILE]) as scratch:
        write_csv(table, scratch / TABLE_FILE)
    return table


def _unlisted(out: Path) -> dict[str, bool]:
    with suppress(OSError), (out / TABLE_FILE).open("rb") as file:
        if re.fullmatch(rb"job,status,error,kind,[\w,]*,warnings\s*", file.readline(1000)):
            return {TABLE_FILE: True}
    return {}

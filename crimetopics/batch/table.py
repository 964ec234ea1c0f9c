"""The table with which a batch ends: a row for each job."""

import re
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from crimetopics.batch.entries import Entry
from crimetopics.batch.tasks import Attempt
from crimetopics.report.spreadsheets import write_csv
from crimetopics.report.wording import Summary
from crimetopics.storage.output import Output

TABLE_FILE = "batch.csv"

Row = dict[str, Any]

_KIND = "batch"
_COLUMNS: dict[str, Any] = {
    **dict.fromkeys(("job", "status", "error", "kind", "area", "category", "model"), "string"),
    **{"incidents": "Int64", "start": "string", "end": "string", "coverage": float},
    **{"expected": float, "lower_90": "Int64", "upper_90": "Int64", "hotspots": "Int64"},
    **{"expected_in_hotspots": float, "converged": "boolean"},
    **{"hit_rate": float, "baseline": "string", "baseline_hit_rate": float},
    **{"difference_lower_95": float, "difference_upper_95": float, "result": "string"},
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
    row |= {"model": summary["settings"]["model"], "incidents": summary["incidents"]}
    return row | (_forecast(summary) if entry.job.kind == "forecast" else _backtest(summary))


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


def _forecast(summary: Summary) -> Row:
    hotspots = summary["hotspots"]
    return {
        **{name: summary[name] for name in ("start", "end")},
        **{name: summary["total"][name] for name in ("expected", "lower_90", "upper_90")},
        "coverage": hotspots["coverage"],
        "hotspots": hotspots["count"],
        "expected_in_hotspots": hotspots["expected"],
        "converged": (summary["diagnostics"] or {}).get("converged"),
    }


def _backtest(summary: Summary) -> Row:
    coverage = summary["settings"]["coverage"]
    (headline,) = (row for row in summary["comparison"] if row["coverage"] == coverage)
    return {
        "start": summary["test_periods"][0],
        "end": summary["test_periods"][-1],
        **{name: headline[name] for name in ("coverage", "baseline", "result")},
        "hit_rate": headline["score"],
        "baseline_hit_rate": headline["baseline_score"],
        **{f"difference_{end}": headline[end] for end in ("lower_95", "upper_95")},
    }

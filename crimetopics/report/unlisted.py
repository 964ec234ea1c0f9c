"""Recognise a result's files in a folder that has no manifest, such as a copy or an old run.

A file is the result's if it bears the marks of one that crimetopics writes under its name. It has
been changed if it was saved after the result's record, which is written last.
"""

import csv
import mmap
import re
import sqlite3
import zipfile
from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path

from crimetopics.storage.output import is_model

# Some file systems keep times only to this many seconds.
_SECONDS_OF_SLACK = 2
_MINUTES_TO_WRITE_LAYERS = 5
_LAYERS = {
    *("cells", "hotspots", "changes", "districts", "proportions", "neighbours"),
    *("areas", "incidents", "layer_styles"),
}
_MARKS = {
    ".html": rb"Made with crimetopics",
    ".png": rb"Software\0Matplotlib",
    ".nc": rb"crimetopics",
}
# How each table's header starts.
_HEADERS = {
    "scores.csv": "model,period,|model,topics,|map,layout,",
    "pooled.csv": "model,coverage,",
    "comparison.csv": "measure,coverage,",
    "intervals.csv": "model,period,",
    "calibration.csv": "cells,expected,",
    "layouts.csv": "model,layout,",
    "hotspots.csv": "map,",
    "topics.csv": "topic,rank,",
    "documents.csv": r"id,.*topic_\d+$",
    "empirical_terms.csv": "rank,term,",
    **dict.fromkeys(("tests.csv", "samples.csv", "alignment.csv"), "model,topics,"),
    **{f"word_intrusion{part}.csv": "question,option_1," for part in ("", "_key")},
    "topic_intrusion.csv": "question,excerpt,",
    "topic_intrusion_key.csv": "question,option_1,",
}
_UNREADABLE = (OSError, ValueError, LookupError, csv.Error, zipfile.BadZipFile, RuntimeError)


def recognised(record: Path, names: Iterable[str]) -> dict[str, bool]:
    """Those of these files beside a summary that are its run's, and whether each is unchanged."""
    found = {record.name: True}
    for path in (record.with_name(name) for name in names):
        with suppress(*_UNREADABLE):
            if path.is_file() and _bears_marks(path):
                found[path.name] = is_unchanged(path, record)
    return found


def is_unchanged(path: Path, record: Path) -> bool:
    """Whether nothing shows that a file was edited after the run that wrote it and `record`."""
    if path.suffix == ".gpkg":
        # Its own time says nothing, since a GIS that only opens it can change that.
        return _has_own_layers_only(path)
    if path.stat().st_mtime > record.stat().st_mtime + _SECONDS_OF_SLACK:
        return False
    if path.name.endswith("_intrusion.csv"):
        with path.open(encoding="utf-8-sig", newline="") as sheet:
            return not any(row["answer"] for row in csv.DictReader(sheet))
    return path.suffix != ".html" or _holds(path, rb"</html>\s*\Z")


def _bears_marks(path: Path) -> bool:
    if path.suffix in _MARKS:
        return _holds(path, _MARKS[path.suffix])
    if path.suffix == ".xlsx":
        # A spreadsheet program that saves it again signs it with its own name or version.
        with zipfile.ZipFile(path) as book, book.open("docProps/app.xml") as about:
            return bool(re.search(rb">Hotspots<.*>About<.*<AppVersion>12\.0000", about.read(2**16)))
    if path.suffix == ".csv":
        with path.open(encoding="utf-8-sig") as table:
            return bool(re.match(_HEADERS[path.name], table.readline(2**20)))
    return path.suffix == ".gpkg" or is_model(path)


def _holds(path: Path, pattern: bytes) -> bool:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return bool(re.search(pattern, content))


def _has_own_layers_only(path: Path) -> bool:
    """And whether they were last changed in one go, which the styles ended."""
    query = "SELECT table_name, julianday(last_change) * 24 * 60 FROM gpkg_contents"
    with suppress(sqlite3.Error, TypeError, ValueError), closing(sqlite3.connect(path)) as database:
        changed = dict(database.execute(query))
        first, last = min(changed.values()), max(changed.values())
        return bool(
            {"cells", "hotspots"} <= changed.keys() <= _LAYERS
            and changed.get("layer_styles", last) == last < first + _MINUTES_TO_WRITE_LAYERS
        )
    return False

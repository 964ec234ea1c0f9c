"""What the folders of all results share.

A file is the result's if it bears the marks of one that crimetopics writes under its name. It has
been changed if it was saved after the result's record, which is written last.
"""

import csv
import json
import mmap
import re
import sqlite3
import zipfile
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from crimetopics.errors import InputError
from crimetopics.io.archive import MODEL_FILE
from crimetopics.io.atomic import SUMMARY, holding, read_manifest
from crimetopics.io.output import Output, is_model, paths_in
from crimetopics.io.text import LimitError, read_json
from crimetopics.summaries.kinds import RunSummary

REPORT = "report.html"

# Some file systems keep times only to this many seconds.
_SECONDS_OF_SLACK = 2
_MINUTES_TO_WRITE_LAYERS = 5
_LAYERS = {
    *("cells", "hotspots", "changes", "districts", "proportions", "neighbours"),
    *("areas", "incidents", "layer_styles", "schedule"),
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
    "incidents.csv": "alert,|.*,topic_fit,topic_name$",
    "near_repeats.csv": "category,from_m,",
    "districts.csv": "district,category,span,",
    "repeat_places.csv": "rank,address,",
    "concentration.csv": "incidents,places,",
    "schedule.csv": "hotspot_id,day,",
    "schedule_scores.csv": "(period|map),plan,",
    "places.csv": "name,start",
    "checks.csv": "method,zone,",
    "periods.csv": "topic,|start,end,",
    "topics.csv": "topic,rank,|topic,name,",
    **dict.fromkeys(("categories.csv", "hours.csv", "terms.csv"), "topic,"),
    "documents.csv": r"id,.*topic_\d+$",
    "stability.csv": "topic,name,",
    "prevalence.csv": "by,group,",
    "empirical_terms.csv": "rank,term,",
    **dict.fromkeys(("tests.csv", "samples.csv", "alignment.csv"), "model,topics,"),
    **{f"word_intrusion{part}.csv": "question,option_1," for part in ("", "_key")},
    "topic_intrusion.csv": "question,excerpt,",
    "topic_intrusion_key.csv": "question,option_1,",
}
_UNREADABLE = (OSError, ValueError, LookupError, csv.Error, zipfile.BadZipFile, RuntimeError)

# The one holds incidents' places or every term of a corpus, and the other quotes documents.
_PRIVATE = (MODEL_FILE, "topic_intrusion.csv")


class ResultFolder(NamedTuple):
    """The files of one `kind` of result, besides summary.json. Some runs lack the `optional`."""

    kind: str
    files: Sequence[str]
    optional: Sequence[str] = ()

    @property
    def names(self) -> list[str]:
        """Every file. The summary is last, so its presence vouches for the rest."""
        return [*self.files, *self.optional, SUMMARY]

    def check(
        self,
        folder: Path,
        data: object,
        *other_inputs: object,
        without: Collection[str] = (),
        shareable: bool = False,
    ) -> None:
        """Refuse a folder in which a run could not be saved. Hold it first, and until the end.

        `data` names the incidents or documents, and `other_inputs` are any settings that may name
        files. The run is sure to be `without` some of the optional files.
        """
        output = self._output(folder, paths_in(data, *other_inputs), shareable)
        unwritten = {*without, *_PRIVATE} if shareable else without
        leaving = output.check(name for name in self.names if name not in unwritten)
        if shareable:
            output.check_shareable(leaving, paths_in(data))

    @contextmanager
    def writing(
        self,
        folder: Path,
        summary: RunSummary,
        data: object = None,
        *other_inputs: object,
        private: Collection[str] = (),
    ) -> Iterator[Path]:
        """Yield a scratch folder for the files. They then replace any earlier set whole.

        The inputs are as for `check`. A model is always its owner's alone, and so are any further
        files that are `private`.
        """
        with holding(folder):
            shareable = bool(summary.get("shareable"))
            self.check(folder, data, *other_inputs, without=self.optional, shareable=shareable)
            output = self._output(folder, paths_in(data, *other_inputs), shareable)
            with output.replacing(
                self.names, optional=self.optional, private={*private, *_PRIVATE}
            ) as scratch:
                yield scratch
                text = json.dumps(summary, indent=2, allow_nan=False)
                (scratch / SUMMARY).write_text(text + "\n", "utf-8")

    def written(self, folder: Path) -> list[str]:
        """The files that the last run wrote."""
        listed = read_manifest(folder)
        return [name for name in self.names if name in listed and listed[name].kind == self.kind]

    def _output(self, folder: Path, inputs: list[Path], shareable: bool) -> Output:
        earlier = _summary_in(folder)
        if earlier and earlier["kind"] != self.kind:
            raise InputError(
                f"{folder} holds a {earlier['kind']}, whose {SUMMARY} would be lost. "
                "Choose another folder with --out."
            )
        unlisted = partial(self._unlisted, folder, earlier)
        return Output(folder, self.kind, unlisted, inputs, shareable)

    def _unlisted(self, folder: Path, summary: RunSummary | None) -> dict[str, bool]:
        if not summary:
            return {}
        # Users can make these two themselves, from Python, with the same marks.
        unwritten = {MODEL_FILE: summary.get("shareable"), "topics.png": not summary.get("topics")}
        names = [name for name in (*self.files, *self.optional) if not unwritten.get(name)]
        return _recognised(folder / SUMMARY, names)


def _summary_in(folder: Path) -> RunSummary | None:
    """The folder's summary, if it has one that a run wrote."""
    try:
        found: RunSummary = read_json(folder / SUMMARY)
    except LimitError as error:
        raise InputError(
            f"{folder / SUMMARY} is not a run's summary: {error}. Move it, or choose another "
            "folder with --out."
        ) from error
    except (OSError, ValueError):
        return None
    is_ours = isinstance(found, dict) and {"kind", "version", "warnings"} <= set(found)
    return found if is_ours else None


def _recognised(record: Path, names: Iterable[str]) -> dict[str, bool]:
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

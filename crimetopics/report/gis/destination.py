"""The folder of an export, in which only an earlier export's files are ever replaced."""

import json
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from pyproj import CRS

from crimetopics.errors import Notice, warning_lists
from crimetopics.io.atomic import EXPORT_RECORD, holding, writing_to
from crimetopics.io.output import Output, paths_in
from crimetopics.io.text import read_json
from crimetopics.report.folders import is_unchanged
from crimetopics.summaries.forecast import ExportSummary

_ROWS = "incidents"


class ExportFile(NamedTuple):
    """How to write a file, unless another's writer makes it too, and the CRS of any shapes."""

    name: str
    write: Callable[[Path], None] | None
    crs: CRS | None = None


def check_destination(
    folder: Path, inputs: Collection[object], *, shareable: bool, with_rows: bool
) -> None:
    """In a held folder, refuse what is known to be in the way before the layers are made."""
    with writing_to(folder):
        output = _output(folder, inputs, shareable)
        earlier = output.earlier()
        names = [EXPORT_RECORD, *[f"{_ROWS}.csv"] * with_rows]
        output.check(names, staying=earlier.keys() - names)
        if shareable:
            output.check_shareable(earlier)


def write_files(
    folder: Path,
    files: Sequence[ExportFile],
    record: ExportSummary,
    notices: Sequence[Notice],
    inputs: Collection[object],
) -> list[Path]:
    """Write all the files or none, and the `record` with a list of them.

    The record also gets the `notices`, to which the files' writers may still add.

    An earlier export of the same forecast is added to. One of another forecast leaves whole, so
    that last month's files, or unshareable ones, never pass for part of this one. Files that the
    settings `inputs` name stay, whatever wrote them.
    """
    writers = {file.name: file.write for file in files}
    systems = {file.name: file.crs.to_string() if file.crs else None for file in files}
    private = [name for name in writers if Path(name).stem == _ROWS]
    private += [name for name in writers if private and name.endswith(".gpkg")]
    with holding(folder), writing_to(folder):
        output, earlier = _output(folder, inputs, record["shareable"]), _earlier(folder)
        others = [name for name in output.earlier() if name not in (*writers, EXPORT_RECORD)]
        staying = [name for name in others if output.is_input(name)]
        if earlier and all(earlier.get(key) == record.get(key) for key in ("digest", "shareable")):
            staying = others
            record = earlier | record
            systems = {name: earlier["files"].get(name) for name in staying} | systems
        names = [*writers, EXPORT_RECORD]
        with output.replacing(names, private=private, staying=staying) as scratch:
            for name, write in writers.items():
                if write:
                    write(scratch / name)
            record = {**record, **warning_lists(notices), "files": systems}
            text = json.dumps(record, indent=2, allow_nan=False)
            (scratch / EXPORT_RECORD).write_text(text + "\n", "utf-8")
    return [folder / name for name in names]


def _output(folder: Path, inputs: Collection[object], shareable: bool) -> Output:
    paths = paths_in(*inputs)
    # A folder that is read may be a layer of shapefiles, and a shapefile is all its parts.
    paths += [
        file
        for path in paths
        for file in folder.iterdir()
        if path.resolve() == folder.resolve()
        or path.resolve() == file.with_suffix(".shp").resolve()
    ]
    return Output(folder, "export", partial(_unlisted, folder), paths, shareable)


def _earlier(folder: Path) -> ExportSummary | None:
    """The record of the export that the folder holds, if it holds one."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        found: ExportSummary = read_json(folder / EXPORT_RECORD)
        if found["kind"] == "export" and isinstance(found["files"], dict):
            return found
    return None


def _unlisted(folder: Path) -> dict[str, bool]:
    if not (earlier := _earlier(folder)):
        return {}
    return {
        name: is_unchanged(folder / name, folder / EXPORT_RECORD)
        for name in (*earlier["files"], EXPORT_RECORD)
        if Path(name).name == name and (folder / name).is_file()
    }

"""The folder of an export, in which only an earlier export's files are ever replaced."""

import json
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from pyproj import CRS

from crimetopics.errors import InputError
from crimetopics.report.gis.shapefile import INDEXES
from crimetopics.storage.atomic import replacing

RECORD = "export.json"


class File(NamedTuple):
    """How to write a file, unless another's writer makes it too, and the CRS of any shapes."""

    name: str
    write: Callable[[Path], None] | None
    crs: CRS | None = None


def write_files(
    folder: Path,
    files: Sequence[File],
    record: dict[str, Any],
    inputs: Collection[Path],
) -> list[Path]:
    """Write all the files or none, and the `record` with a list of them.

    An earlier export of the same forecast is added to. One of another forecast leaves whole, so
    that last month's files, or unshareable ones, never pass for part of this one. The `inputs`,
    which are resolved paths, stay whatever wrote them.
    """
    writers = {file.name: file.write for file in files}
    systems = {file.name: file.crs and file.crs.to_string() for file in files}
    earlier = _earlier(folder)
    ours = {
        name: crs
        for name, crs in earlier["files"].items()
        if Path(name).name == name
        and (folder / name).is_file()
        and (folder / name).resolve() not in inputs
    }
    for name in writers:
        if name not in ours and (folder / name).exists():
            raise _in_the_way(folder / name)
    if all(earlier.get(key) == record[key] for key in ("digest", "shareable")):
        record, systems = earlier | record, ours | systems
    leaving = [name for name in ours if name not in systems]
    stems = [name.removesuffix(".shp") for name in (*writers, *leaving) if name.endswith(".shp")]
    leaving += [stem + index for stem in stems for index in INDEXES]

    with replacing(folder, [*leaving, *writers, RECORD], leaving) as scratch:
        for name, write in writers.items():
            if write:
                write(scratch / name)
        text = json.dumps(record | {"files": systems}, indent=2, allow_nan=False)
        (scratch / RECORD).write_text(text + "\n", "utf-8")
    return [folder / name for name in (*writers, RECORD)]


def _earlier(folder: Path) -> dict[str, Any]:
    """The record of the export that the folder holds."""
    if not (folder / RECORD).exists():
        return {"files": {}}
    with suppress(OSError, ValueError, KeyError, TypeError):
        found: dict[str, Any] = json.loads((folder / RECORD).read_text("utf-8"))
        if found["kind"] == "export" and isinstance(found["files"], dict):
            return found
    raise _in_the_way(folder / RECORD)


def _in_the_way(path: Path) -> InputError:
    return InputError(
        f"the export would replace {path}, which is an input or is not from an earlier export. "
        "Move it, or choose another folder with --out."
    )

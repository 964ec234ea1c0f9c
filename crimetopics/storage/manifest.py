"""The hidden list, in an output folder, of the files that runs wrote there."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path

from crimetopics.storage.documents import read_json

MANIFEST = ".crimetopics-files"
SUMMARY, EXPORT_RECORD = "summary.json", "export.json"
SIMULATION = "simulation"
# Each is the last of its set to arrive and the first to leave, so it vouches for the rest.
RECORDS = (SUMMARY, EXPORT_RECORD)

_SQLITE, _SQLITE_HEADER = b"SQLite format 3\0", 100
_WAL, _WAL_HEADER = b"\x37\x7f\x06", 32


@dataclass(frozen=True)
class Written:
    """The `kind` of result that a file is part of, and its `digest` when it was written."""

    kind: str
    digest: str
    shareable: bool


def read_manifest(folder: Path) -> dict[str, Written]:
    """The listed files that are still there, by name. A damaged list vouches for nothing."""
    try:
        return {
            name: Written(one["kind"], one["digest"], one["shareable"])
            for name, one in read_json(folder / MANIFEST)["files"].items()
            if Path(name).name == name and (folder / name).is_file()
        }
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return {}


def is_result(path: Path) -> bool:
    """Whether a run wrote this file as a result, so that it is no data for the folder's reader."""
    listed = read_manifest(path.parent).get(path.name)
    return listed is not None and listed.kind != SIMULATION


def write_manifest(folder: Path, files: Mapping[str, Written]) -> None:
    """List these files."""
    listed = {name: asdict(one) for name, one in files.items()}
    (folder / MANIFEST).write_text(json.dumps({"files": listed}, indent=2) + "\n", "utf-8")


def digest_of(path: Path) -> str:
    """The SHA-256 of what a file holds. Merely opening a GeoPackage in a GIS does not change it."""
    with path.open("rb") as file:
        # QGIS switches the journal's mode on opening and closing, which rewrites the header alone.
        database = file.read(len(_SQLITE)) == _SQLITE
        file.seek(_SQLITE_HEADER if database else 0)
        digest = hashlib.file_digest(file, "sha256")
    if database:
        digest.update(_pending_edits(path))
    return digest.hexdigest()


def _pending_edits(database: Path) -> bytes:
    """The start of any edits that were saved to a database's log, and are not yet in its file."""
    log = database.with_name(database.name + "-wal")
    if not log.is_file():
        return b""
    with log.open("rb") as file:
        return file.read(_WAL_HEADER) if file.read(_WAL_HEADER).startswith(_WAL) else b""

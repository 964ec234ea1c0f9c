"""Open a GIS file so that GDAL reads all of it, and what it was meant to say.

GDAL parses every path as a URL, so that `!wards/w.gpkg` means `wards/w.gpkg`, and it has no way to
quote one. A file with such a mark in its path is read or written as a temporary copy.
"""

import re
import shutil
import struct
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from crimetopics.io import limits
from crimetopics.io.paging import is_cut_short
from crimetopics.io.text import encoding_of

# Surrogates stand for the bytes of a name that is not UTF-8.
_MARKS = re.compile("[!;?{}\t\r\n\ud800-\udfff]")
# Formats whose attributes or coordinate system lie in other files of the same stem.
_IN_PARTS = (".shp", ".tab", ".mif", ".gml")

_COORDINATES = re.compile(rb'"coordinates"\s*:\s*\[[-+\d\s.,eE"\[\]]*')
_HAS_QUOTED = re.compile(rb'"coordinates"\s*:\s*\[[-+\d\s.,eE\[]*+"')
_QUOTED_NUMBER = re.compile(rb'"\s*([-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?)\s*"')
# A dBase header's length and language driver. Many programs write these two drivers for any text.
_DBASE_HEAD, _NO_CODE_PAGE = struct.Struct("<8xH19xB2x"), (0, 0x57)
_BEYOND_ASCII = re.compile(rb"[\x80-\xff]+")
_ENOUGH_LETTERS = 10_000


@dataclass(frozen=True)
class Dataset:
    """What to give pyogrio, and the options for reading it."""

    data: Path | bytes
    options: dict[str, str] = field(default_factory=dict)
    is_json: bool = False
    # Whether it is an ArcGIS reply that more rows follow.
    cut_short: bool = False


@contextmanager
def open_dataset(path: Path, label: str) -> Iterator[Dataset]:
    """A file in any format that GDAL reads, or the folder of a file geodatabase."""
    if path.is_file() and _is_json(path):
        mended, cut_short = _examine_json(path, label)
        with gdal_source(path) as plain:
            yield Dataset(mended or plain, is_json=True, cut_short=cut_short)
    else:
        encoding = _unstated_encoding(path) if path.suffix.lower() == ".shp" else None
        with gdal_source(path) as plain:
            yield Dataset(plain, {"encoding": encoding} if encoding else {})


@contextmanager
def gdal_source(path: Path) -> Iterator[Path]:
    """The path at which pyogrio or geopandas is to read this file."""
    with _stand_in(path) as plain:
        if plain != path.absolute():
            _copy(path, plain)
        yield plain


@contextmanager
def gdal_target(path: Path) -> Iterator[Path]:
    """The path at which pyogrio or geopandas is to write this file, or add a layer to it."""
    with gdal_source(path) as plain:
        yield plain
        if plain != path.absolute():
            _copy(plain, path)


@contextmanager
def _stand_in(path: Path) -> Iterator[Path]:
    # A relative path could start like a URL, as in "s3:wards.gpkg".
    if not _MARKS.search(str(path.absolute())):
        yield path.absolute()
        return
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        if _MARKS.search(folder):
            raise OSError(f"GIS files cannot be opened in {folder}. Set TMPDIR to a plainer path")
        yield Path(folder, _MARKS.sub("_", path.name))


def _copy(source: Path, target: Path) -> None:
    """Copy as much of a dataset as exists."""
    if source.is_dir():
        shutil.copytree(source, target, copy_function=shutil.copyfile)
        return
    if source.suffix.lower() in _IN_PARTS:
        parts = [part for part in source.parent.iterdir() if part.stem == source.stem]
    else:
        # A GeoPackage that is open in a GIS keeps its latest edits in a log.
        parts = [source, source.with_name(f"{source.name}-wal")]
    for part in filter(Path.is_file, parts):
        shutil.copyfile(part, target.with_name(target.stem + part.name[len(source.stem) :]))


def _examine_json(path: Path, label: str) -> tuple[bytes | None, bool]:
    """The text if it needed mending, and whether it is cut short."""
    limits.check_loadable(label, path.stat().st_size)
    text = path.read_bytes()
    limits.check_json(label, text)
    # GDAL takes a point whose numbers are in quotation marks for no point.
    mended = _COORDINATES.sub(_unquoted, text) if _HAS_QUOTED.search(text) else None
    return mended, is_cut_short(text)


def _is_json(path: Path) -> bool:
    with path.open("rb") as stream:
        return stream.read(256).decode("utf-8-sig", "replace").lstrip().startswith(("{", "["))


def _unquoted(coordinates: re.Match[bytes]) -> bytes:
    return _QUOTED_NUMBER.sub(lambda number: b"%r" % float(number[1]), coordinates[0])


def _unstated_encoding(shapefile: Path) -> str | None:
    """The encoding of a table that names none, which GDAL would take for Latin-1."""
    parts = {
        ending: part
        for ending in (".cpg", ".dbf")
        for part in map(shapefile.with_suffix, (ending.upper(), ending))
        if part.is_file() and part.stat().st_size
    }
    if ".cpg" in parts or ".dbf" not in parts:
        return None
    with parts[".dbf"].open("rb") as table:
        length, driver = _DBASE_HEAD.unpack(table.read(32).ljust(32, b"\0"))
        fields = table.read(max(length - 32, 0))
        names = (fields[at : at + 11].partition(b"\0")[0] for at in range(0, len(fields) - 31, 32))
        letters = _BEYOND_ASCII.findall(b" ".join(names))
        # Ending each piece at a byte of ASCII cuts no letter in two.
        while len(letters) < _ENOUGH_LETTERS and (piece := table.read(2**20)):
            while piece[-1] > 0x7F and len(piece) < 2**20 + 256 and (more := table.read(1)):
                piece += more
            letters += [] if piece.isascii() else _BEYOND_ASCII.findall(piece)
    found = encoding_of(b" ".join(letters), prose=False) if letters else None
    # Valid UTF-8 is seldom an accident, whatever the driver says.
    if found == "utf_8":
        return "UTF-8"
    return "CP1252" if found == "cp1252" and driver in _NO_CODE_PAGE else None

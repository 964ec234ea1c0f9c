"""Give pyogrio a path that it cannot take for an address.

It parses every path as a URL, so that `!wards/w.gpkg` means `wards/w.gpkg`, and it has no way to
quote one. A file with such a mark in its path is read or written as a temporary copy.
"""

import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

# Surrogates stand for the bytes of a name that is not UTF-8.
_MARKS = re.compile("[!;?{}\t\r\n\ud800-\udfff]")
# Formats whose attributes or coordinate system lie in other files of the same stem.
_IN_PARTS = (".shp", ".tab", ".mif", ".gml")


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

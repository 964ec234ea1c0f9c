"""Find the files behind the user's paths, within limits: wildcards, folders, zips and gzips."""

import glob
import gzip
import hashlib
import lzma
import os
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Literal, Self, cast

from crimetopics.errors import InputError
from crimetopics.io.atomic import is_result
from crimetopics.io.limits import ReadLimits, check_compression, check_loadable, check_nesting
from crimetopics.io.paging import Page, check_pages

PathLike = str | os.PathLike[str]
Opener = Callable[[], AbstractContextManager[IO[bytes]]]

_ENDINGS = (
    *(".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".xls", ".ods", ".parquet", ".geoparquet"),
    *(".gpkg", ".geojson", ".shp", ".json", ".jsonl", ".ndjson", ".zip"),
)
_SHAPEFILE_PARTS = (".shx", ".dbf", ".prj", ".cpg")
_WORKBOOK_MEMBERS = {"[Content_Types].xml", "META-INF/manifest.xml"}
_PIECE = 2**20

Format = Literal["workbook", "parquet", "gis", "other binary", "text"]
_GZIP = b"\x1f\x8b"
_SIGNATURES: dict[Format, tuple[bytes, ...]] = {
    "workbook": (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"),
    "parquet": (b"PAR1",),
    "gis": (b"SQLite format 3\x00", b"\x00\x00\x27\x0a", b"fgb\x03"),
    "other binary": (b"%PDF-", b"\xfd7zXZ", b"BZh91AY"),
}


@dataclass(frozen=True)
class Source:
    """One file, which may lie inside archives. It can be read until the next one is asked for."""

    label: str
    open: Opener
    limits: ReadLimits
    # Whether the user asked for it by its own name, and whether it is the only input.
    named: bool = False
    alone: bool = False
    # Its own path, unless it is packed.
    path: Path | None = None
    # The size of the gzip that it comes from, whose contents have no declared size.
    packed: int | None = None
    # A shapefile's other files, by their endings.
    parts: dict[str, Opener] = field(default_factory=dict)
    # The JSON tables of the whole reading so far, which may be pages of one query.
    pages: list[Page] = field(default_factory=list)

    @property
    def name(self) -> str:
        """The file's name without folders or `.gz`, in lower case."""
        return _plain_name(self.label)

    def format(self) -> Format:
        """What the first bytes say that it is. Any zip that is not unpacked is a workbook."""
        head = self.head(16)
        return next((name for name, marks in _SIGNATURES.items() if head.startswith(marks)), "text")

    def head(self, size: int) -> bytes:
        """The first bytes."""
        with explained(self.label), self.open() as stream:
            return stream.read(size)

    def pieces(self, size: int = _PIECE) -> Iterator[bytes]:
        """All the bytes, within the limits."""
        total = 0
        with explained(self.label), self.open() as stream:
            while piece := stream.read(size):
                total += len(piece)
                self.limits.spend(self.label, size=len(piece))
                if self.packed is not None:
                    check_compression(self.label, self.packed, total)
                yield piece

    @contextmanager
    def on_disk(self) -> Iterator[Path]:
        """A path to the unpacked file, for the libraries that need one."""
        if self.path is not None:
            yield self.path
            return
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            ending = PurePosixPath(self.name).suffix
            path = Path(folder, "unpacked" + (ending if ending[1:].isalnum() else ""))
            with explained(self.label):
                with path.open("wb") as copy:
                    copy.writelines(self.pieces())
                for ending, part in self.parts.items():
                    with part() as stream, path.with_suffix(ending).open("wb") as copy:
                        shutil.copyfileobj(stream, copy)
            yield path

    def sha256(self) -> str:
        """The digest of the unpacked bytes, followed by those of a shapefile's other files."""
        digest = hashlib.sha256()
        for opener in (self.open, *self.parts.values()):
            with explained(self.label), opener() as stream:
                while piece := stream.read(_PIECE):
                    digest.update(piece)
        return digest.hexdigest()

    def unzipped(self, packed: int) -> Self:
        """The contents of this gzip, which has `packed` bytes."""

        @contextmanager
        def contents() -> Iterator[IO[bytes]]:
            with self.open() as stream, gzip.GzipFile(fileobj=stream) as unpacked:
                yield cast("IO[bytes]", unpacked)

        return replace(self, open=contents, path=None, packed=packed)


def open_source(path: Path, label: str) -> Source:
    """One file that the user named, which may be gzipped."""
    source = Source(label, partial(_open, path), ReadLimits(), named=True, path=path)
    return source.unzipped(path.stat().st_size) if source.head(2) == _GZIP else source


def open_sources(
    inputs: Iterable[PathLike], limits: ReadLimits, *, alone: bool, ignored: tuple[str, ...]
) -> Iterator[Source]:
    """Each file in turn, but for those whose names end in something `ignored`.

    A file that two of the inputs lead to is read once.
    """
    paths: dict[Path, tuple[Path, bool]] = {}
    for given in inputs:
        with explained(str(given)):
            for path, named in _expand(Path(given).expanduser(), ignored):
                paths.setdefault(path.resolve(), (path, named))
    pages: list[Page] = []
    for path, named in paths.values():
        if path.suffix.lower() in _SHAPEFILE_PARTS and _beside(path, ".shp") in paths:
            continue
        parts: dict[str, Opener] = {
            ending: partial(_open, part)
            for ending in (_SHAPEFILE_PARTS if path.suffix.lower() == ".shp" else ())
            if (part := _beside(path, ending))
        }
        only = alone and len(paths) == 1
        source = Source(str(path), partial(_open, path), limits, named, only, path, pages=pages)
        limits.spend(source.label, files=1)
        with explained(source.label):
            yield from _unpack(replace(source, parts=parts), path.stat().st_size, 0, ignored)
    check_pages(pages)


def _open(path: Path) -> IO[bytes]:
    return path.open("rb")


def _beside(path: Path, ending: str) -> Path | None:
    others = (path.with_suffix(case) for case in (ending, ending.upper()))
    return next((other.resolve() for other in others if other.exists()), None)


def _expand(given: Path, ignored: tuple[str, ...]) -> list[tuple[Path, bool]]:
    if given.is_dir():
        inside = [
            path
            for path in sorted(given.rglob("*"))
            if _wanted(path.relative_to(given).as_posix(), ignored)
            and path.is_file()
            and not is_result(path)
        ]
        if not inside:
            raise InputError(f"{given} holds no .csv, .zip, workbook or GIS file. Check the path.")
        return [(path, False) for path in inside]
    if given.exists():
        return [(given, True)]
    # Windows shells pass wildcards on as typed. pathlib cannot take an absolute pattern.
    matches = [Path(match) for match in sorted(glob.glob(str(given), recursive=True))]  # noqa: PTH207
    if not matches:
        raise InputError(f"{given} does not exist. Check the path, and put it in quotes.")
    return [found for match in matches if match.exists() for found in _expand(match, ignored)]


def _unpack(source: Source, size: int, depth: int, ignored: tuple[str, ...]) -> Iterator[Source]:
    """`size` is what the source takes up in the outermost file, so that ratios multiply."""
    check_nesting(source.label, depth)
    magic = source.head(4)
    if magic.startswith(_GZIP):
        yield from _unpack(source.unzipped(size), size, depth + 1, ignored)
    elif magic in (b"PK\x03\x04", b"PK\x05\x06"):
        with source.on_disk() as path, zipfile.ZipFile(path) as archive:
            if _WORKBOOK_MEMBERS.isdisjoint(archive.namelist()):
                yield from _members(source, archive, size / path.stat().st_size, depth + 1, ignored)
                return
            unpacked = sum(member.file_size for member in archive.infolist())
            check_compression(source.label, size, unpacked)
            check_loadable(source.label, unpacked)
            yield replace(source, path=path)
    elif not source.name.endswith(ignored):
        yield source


def _members(
    outer: Source, archive: zipfile.ZipFile, shrunk: float, depth: int, ignored: tuple[str, ...]
) -> Iterator[Source]:
    members = {member.filename.lower(): member for member in archive.infolist()}
    wanted = sorted(
        (member for member in archive.infolist() if _wanted(member.filename, ignored)),
        key=lambda member: member.filename,
    )
    # Padding makes up nearly all of a shapefile's table, which can shrink hundreds of times.
    tables = sum(member.file_size for name, member in members.items() if name.endswith(".dbf"))
    # zipfile never gives more than a member declares.
    declared = sum(member.file_size for member in wanted)
    outer.limits.check(outer.label, size=declared + tables)
    outer.limits.spend(outer.label, files=len(wanted))
    packed = min(sum(member.compress_size for member in wanted), archive.start_dir)
    check_compression(outer.label, int(packed * shrunk), declared)
    for member in wanted:
        stem = member.filename.lower().removesuffix(".shp")
        parts: dict[str, Opener] = {
            ending: partial(archive.open, members[stem + ending])
            for ending in _SHAPEFILE_PARTS
            if stem + ending in members
        }
        label = f"{outer.label}/{member.filename}"
        opener = partial(archive.open, member)
        source = Source(label, opener, outer.limits, parts=parts, pages=outer.pages)
        with explained(label):
            yield from _unpack(source, int(member.compress_size * shrunk), depth, ignored)


def _plain_name(label: str) -> str:
    return PurePosixPath(label.replace("\\", "/")).name.lower().removesuffix(".gz")


def _wanted(relative: str, ignored: tuple[str, ...]) -> bool:
    name = _plain_name(relative)
    # macOS and Office leave hidden companions, which share a real file's ending.
    hidden = any(part.startswith((".", "~$")) for part in PurePosixPath(relative).parts)
    folder = relative.endswith("/")
    return name.endswith(_ENDINGS) and not (hidden or folder or name.endswith(ignored))


@contextmanager
def explained(label: str) -> Iterator[None]:
    """Turn a failure to open or unpack a file into advice."""
    try:
        yield
    except (EOFError, gzip.BadGzipFile, zipfile.BadZipFile, zlib.error, lzma.LZMAError) as error:
        raise InputError(
            f"{label} is damaged or cut short ({error}). Download it again."
        ) from error
    except (RuntimeError, NotImplementedError) as error:  # zipfile: a password, or a rare method.
        raise InputError(
            f"cannot unpack {label} ({error}). Unzip it, and give the folder."
        ) from error
    except FileNotFoundError as error:
        raise InputError(f"cannot read {label} ({error.strerror}). Check the path.") from error
    except OSError as error:
        raise InputError(
            f"cannot read {label} ({error.strerror or error}). Close any program that has it open, "
            "and check that you may read it."
        ) from error

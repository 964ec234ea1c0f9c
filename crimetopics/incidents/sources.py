"""Find the CSV files behind the user's paths: wildcards, folders, zips and gzips."""

import glob
import gzip
import io
import os
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from crimetopics.errors import InputError

PathLike = str | os.PathLike[str]

_ENDINGS = (".csv", ".csv.gz", ".zip")
# The publisher's downloads hold these beside the street files. Their rows are not incidents.
_NOT_INCIDENTS = ("-outcomes.csv", "-stop-and-search.csv")


@dataclass(frozen=True)
class Source:
    """One file's unpacked bytes. `named` is whether the user asked for it by its own name."""

    label: str
    data: bytes
    named: bool

    @property
    def name(self) -> str:
        """The file's name without folders or `.gz`, in lower case."""
        return _plain_name(self.label)


def open_sources(inputs: Iterable[PathLike]) -> Iterator[Source]:
    """Each CSV file in turn. A file that two of the inputs lead to is read once."""
    paths: dict[Path, tuple[Path, bool]] = {}
    for given in inputs:
        for path, named in _expand(Path(given).expanduser()):
            paths.setdefault(path.resolve(), (path, named))
    for path, named in paths.values():
        with _explained(str(path)):
            if zipfile.is_zipfile(path):
                yield from _members(str(path), path)
            else:
                yield from _unpack(str(path), path.read_bytes(), named)


def _expand(given: Path) -> list[tuple[Path, bool]]:
    if given.is_dir():
        inside = [
            path for path in sorted(given.rglob("*")) if _wanted(path.name) and path.is_file()
        ]
        if not inside:
            raise InputError(
                f"{given} holds no .csv, .csv.gz or .zip of incidents. Check the path."
            )
        return [(path, False) for path in inside]
    if given.exists():
        return [(given, True)]
    # Windows shells pass wildcards on as typed. pathlib cannot take an absolute pattern.
    matches = [Path(match) for match in sorted(glob.glob(str(given), recursive=True))]  # noqa: PTH207
    if not matches:
        raise InputError(f"{given} does not exist. Check the path, and put it in quotes.")
    return [found for match in matches if match.exists() for found in _expand(match)]


def _unpack(label: str, data: bytes, named: bool) -> Iterator[Source]:
    if data.startswith(b"\x1f\x8b"):
        data = gzip.decompress(data)
    if data.startswith(b"PK\x03\x04"):
        yield from _members(label, io.BytesIO(data))
    elif not _plain_name(label).endswith(_NOT_INCIDENTS):
        yield Source(label, data, named)


def _members(label: str, file: Path | io.BytesIO) -> Iterator[Source]:
    with zipfile.ZipFile(file) as archive:
        if "[Content_Types].xml" in archive.namelist():
            raise InputError(f"{label} is an Office file. Save its sheet as CSV, and give that.")
        for member in sorted(archive.infolist(), key=lambda member: member.filename):
            if _wanted(member.filename):
                yield from _unpack(f"{label}/{member.filename}", archive.read(member), named=False)


def _plain_name(label: str) -> str:
    return PurePosixPath(label.replace("\\", "/")).name.lower().removesuffix(".gz")


def _wanted(label: str) -> bool:
    name = _plain_name(label)
    # macOS and Office leave hidden companions, which share a real file's ending.
    return label.lower().endswith(_ENDINGS) and not (
        name.startswith((".", "~$")) or name.endswith(_NOT_INCIDENTS)
    )


@contextmanager
def _explained(label: str) -> Iterator[None]:
    try:
        yield
    except (EOFError, gzip.BadGzipFile, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(
            f"{label} is damaged or cut short ({error}). Download it again."
        ) from error
    except (RuntimeError, NotImplementedError) as error:  # zipfile: a password, or a rare method.
        raise InputError(
            f"cannot unpack {label} ({error}). Unzip it, and give the folder."
        ) from error
    except OSError as error:
        raise InputError(
            f"cannot read {label} ({error.strerror or error}). Close any program that has it open, "
            "and check that you may read it."
        ) from error

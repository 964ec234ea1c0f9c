"""Open and recognise a corpus's files, and say clearly why one cannot be read."""

import codecs
import gzip
import hashlib
import io
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self, TextIO, TypeAlias

from crimetopics.errors import InputError
from crimetopics.io import sources

PathLike: TypeAlias = str | os.PathLike[str]

_HEAD = 1 << 18
_MOST_TEXT, _MOST_LINES, _FEW_LINES = 4 * 2**30, 100_000_000, 2_000_000
# The little-endian mark of UTF-32 starts with that of UTF-16, so it comes first.
_MARKS = {
    codecs.BOM_UTF8: "utf-8-sig",
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_NOT_TEXT = (b"PK\x03\x04", b"%PDF-", b"PAR1\x15", b"\xd0\xcf\x11\xe0", b"\xfd7zXZ", b"BZh91AY")

COUNT_FORMATS = ("uci", "ldac", "mm")
FORMATS = ("folder", "lines", "csv", "tsv", "jsonl", *COUNT_FORMATS)

_OTHER_NAMES = {"ndjson": "jsonl", "json": "jsonl", "lda-c": "ldac", "mtx": "mm", "tab": "tsv"}
_STARTS = {
    "mm": r"%%MatrixMarket",
    "uci": r"(?:-?\d+\s+){2}-?\d+[ \t]*\n\s*\d+[ \t]+\d+[ \t]+\S+[ \t]*\n|(?:\d+[ \t]*\n){3}\s*\Z",
    "ldac": r"(?:0\s+)*\d+(?:[ \t]+-?\d+:[-\d.e+]*)+[ \t]*\n",
    "jsonl": r'\{\s*"[^\n]*"\s*:',
    "csv": r'(?:[\w ."-]{0,40}[,;\t|])+"?text"?(?:[,;\t|][\w ."-]{0,40})*\n'
    r'|"?text"?(?:[,;\t|][\w ."-]{0,40})+\n',
}


class Extent(NamedTuple):
    """The bytes of one or more files, on disk and unpacked, and their line breaks."""

    packed: int
    size: int
    breaks: int

    def check_text(self, label: str) -> None:
        """Refuse what is too much to hold in memory as text."""
        sources.check_compression(label, self.packed, self.size)
        # A line takes memory though it be blank, and blank lines pack into next to nothing.
        most_lines = min(_MOST_LINES, _FEW_LINES + self.packed * 2)
        if self.size > _MOST_TEXT or self.breaks > most_lines:
            raise InputError(
                f"{label} holds {self.size:,} bytes in {self.breaks:,} lines. The limits are "
                f"{_MOST_TEXT:,} bytes and, for its size on disk, {most_lines:,} lines. "
                "Use part of it."
            )


@dataclass(frozen=True)
class TextFile:
    """A file that is read as a stream. `encoding` applies unless it has a byte-order mark."""

    path: Path
    encoding: str | None

    @classmethod
    def at(cls, path: PathLike, encoding: str | None, role: str = "the corpus") -> Self:
        """The file that a user named as `role`."""
        found = Path(path).expanduser()
        if not os.path.isfile(found):  # noqa: PTH113 (Path.is_file raises on a very long name.)
            fault = "is not a regular file" if os.path.lexists(found) else "does not exist"
            raise InputError(f"{str(found)[:300]} {fault}. Check the path given for {role}.")
        return cls(found, encoding)

    @property
    def name(self) -> str:
        """The file's name without `.gz`."""
        return self.path.stem if self.path.suffix.lower() == ".gz" else self.path.name

    @property
    def suffix(self) -> str:
        return Path(self.name).suffix.lower()

    def error(self, message: str, line: int | None = None) -> InputError:
        return InputError(f"{self.path}{f', line {line:,}' if line else ''}: {message}")

    def sha256(self) -> str:
        with self.path.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()

    def head(self) -> str:
        with self.open() as stream:
            return stream.read(_HEAD)

    def lines(self) -> list[str]:
        self.extent.check_text(str(self.path))
        with self.open() as stream:
            return [line.rstrip("\r\n") for line in stream]

    @contextmanager
    def open(self) -> Iterator[TextIO]:
        """The text, with its line endings as written."""
        self.extent  # noqa: B018 (Measuring enforces the limits.)
        with self._bytes() as raw:
            encoding = self._encoding(raw.read(_HEAD))
            raw.seek(0)
            with io.TextIOWrapper(raw, encoding, newline="") as stream:
                try:
                    yield stream
                except UnicodeError as error:
                    raw.seek(0)
                    raise self._undecodable(raw.read(), encoding) from error

    @cached_property
    def extent(self) -> Extent:
        """Measure the file a piece at a time, and refuse it as soon as it passes a limit."""
        size, breaks, line = 0, 0, 0
        with self._bytes() as raw:
            packed = self.path.stat().st_size
            while piece := raw.read(_HEAD):
                size += len(piece)
                sources.check_compression(str(self.path), packed, size)
                sources.ReadLimits().check(str(self.path), size=size)
                breaks += max(piece.count(b"\n"), piece.count(b"\r"))
                end = max(piece.rfind(b"\n"), piece.rfind(b"\r"))
                line = line + len(piece) if end < 0 else len(piece) - end - 1
                if line > sources.LONGEST_ROW:
                    raise self.error(
                        f"it has a line longer than the limit of {sources.LONGEST_ROW:,} bytes. "
                        "Put each document on a line of its own."
                    )
        return Extent(packed, size, breaks)

    @contextmanager
    def _bytes(self) -> Iterator[gzip.GzipFile | io.BufferedReader]:
        try:
            with self.path.open("rb") as stream:
                packed = stream.read(2) == b"\x1f\x8b"
            with gzip.GzipFile(self.path) if packed else self.path.open("rb") as raw:
                yield raw
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise self.error(
                "the gzip file is truncated or damaged. Download or copy it again."
            ) from error
        except OSError as error:
            raise self.error(f"{error.strerror}. Check that the file can be read.") from error

    def _encoding(self, head: bytes) -> str:
        for mark, marked in _MARKS.items():
            if head.startswith(mark):
                return marked
        encoding = check_encoding(self.encoding)
        if head.startswith(_NOT_TEXT):
            raise self.error(
                "this is an archive, a workbook, a PDF or another binary file. "
                "Unpack it, or save it as CSV or plain text."
            )
        if encoding.startswith(("utf-16", "utf-32")):
            return encoding
        # UTF-16 without a mark is valid UTF-8, in which every other character is NUL.
        if head.count(0) > len(head) / 100:
            raise self.error(
                "this is binary, or UTF-16 without a byte-order mark. "
                "Save it as text in UTF-8, or give --encoding utf-16-le or utf-16-be."
            )
        # Other encodings are seldom valid UTF-8 by accident, and one folder can hold both.
        wide = head.decode("utf-8", "replace")[: -1 if len(head) == _HEAD else None]
        return "utf-8" if not wide.isascii() and "\ufffd" not in wide else encoding

    def _undecodable(self, data: bytes, encoding: str) -> InputError:
        line = None
        try:
            data.decode(encoding)
        except UnicodeDecodeError as error:
            line = data[: error.start].decode(encoding, "replace").count("\n") + 1
            if error.reason in ("unexpected end of data", "truncated data"):
                return self.error(
                    "the file ends within a character, so it is truncated or in another "
                    "encoding. Copy it again, or give --encoding.",
                    line,
                )
        return self.error(
            f"the text is not valid {encoding.removesuffix('-sig').upper()}. Save it as UTF-8, or "
            "name its encoding, as in --encoding cp1252 for Western European Windows.",
            line,
        )


def check_encoding(encoding: str | None) -> str:
    """Python's name for an encoding, which is UTF-8 by default."""
    try:
        "a".encode(encoding or "utf-8")
    except (LookupError, ValueError) as error:
        raise InputError(
            f"--encoding is {encoding!r}. Give a name such as utf-8, cp1252 or shift_jis."
        ) from error
    return codecs.lookup(encoding or "utf-8").name


def check_format(name: str) -> str:
    """The member of `FORMATS` that a user means."""
    known = _OTHER_NAMES.get(name.lower(), name.lower())
    if known not in FORMATS:
        raise InputError(f"--format is {name!r}. Give one of {', '.join(FORMATS)}.")
    return known


def recognise(file: TextFile, has_columns: bool) -> str:
    """The file's format. `has_columns` says that the user named a column of it."""
    suffix = file.suffix.removeprefix(".")
    if (named := _OTHER_NAMES.get(suffix, suffix)) in FORMATS[1:]:
        return named
    head = re.sub(r"\r\n?", "\n", file.head()).lstrip() + "\n"
    for name, start in _STARTS.items():
        if re.match(start, head, re.IGNORECASE):
            return name
    if file.name.lower().startswith("docword."):
        return "uci"
    return "csv" if has_columns else "lines"

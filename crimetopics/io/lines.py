"""Read a text file by whole lines, within limits."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import NamedTuple, Self

from crimetopics.errors import InputError
from crimetopics.io import limits
from crimetopics.io.limits import ReadLimits
from crimetopics.io.sources import Format, PathLike, Source, open_source
from crimetopics.io.text import Decoder

_PIECE = 2**19
_MOST_TEXT, _MOST_LINES, _FEW_LINES = 4 * 2**30, 100_000_000, 2_000_000


class TextSize(NamedTuple):
    """The bytes of one or more files, on disk and unpacked, and their line breaks."""

    packed: int
    unpacked: int
    breaks: int

    def check(self, label: str) -> None:
        """Refuse what is too much to hold in memory as text."""
        limits.check_compression(label, self.packed, self.unpacked)
        # A line takes memory though it be blank, and blank lines pack into next to nothing.
        most_lines = min(_MOST_LINES, _FEW_LINES + self.packed * 2)
        if self.unpacked > _MOST_TEXT or self.breaks > most_lines:
            raise InputError(
                f"{label} holds {self.unpacked:,} bytes in {self.breaks:,} lines. The limits are "
                f"{_MOST_TEXT:,} bytes and, for its size on disk, {most_lines:,} lines. "
                "Use part of it."
            )


@dataclass(frozen=True)
class InputFile:
    """One file, perhaps gzipped, that can be read many times. `label` names it in messages."""

    path: Path
    label: str
    decoder: Decoder = field(default_factory=Decoder)

    @classmethod
    def from_path(cls, path: PathLike, decoder: Decoder, role: str) -> Self:
        """The file that a user named as `role`."""
        found = Path(path).expanduser()
        if not os.path.isfile(found):  # noqa: PTH113 (Path.is_file raises on a very long name.)
            fault = "is not a regular file" if os.path.lexists(found) else "does not exist"
            raise InputError(f"{str(found)[:300]} {fault}. Check the path given for {role}.")
        return cls(found, str(found), decoder)

    @property
    def name(self) -> str:
        """The file's name without `.gz`."""
        return self.path.stem if self.path.suffix.lower() == ".gz" else self.path.name

    @property
    def suffix(self) -> str:
        """The ending of `name`, in lower case."""
        return Path(self.name).suffix.lower()

    @cached_property
    def source(self) -> Source:
        """The unpacked bytes."""
        return open_source(self.path, self.label)

    @cached_property
    def format(self) -> Format:
        """What its first bytes say that it is."""
        found = self.source.format()
        return "other binary" if found == "workbook" and self.suffix == ".zip" else found

    @cached_property
    def size(self) -> TextSize:
        """Measure the file a piece at a time, and refuse it as soon as it passes a limit."""
        size, breaks, line = 0, 0, 0
        for piece in self._pieces():
            size += len(piece)
            breaks += max(piece.count(b"\n"), piece.count(b"\r"))
            end = max(piece.rfind(b"\n"), piece.rfind(b"\r"))
            line = line + len(piece) if end < 0 else len(piece) - end - 1
            if line > limits.LONGEST_ROW:
                raise self.error(
                    f"it has a line longer than the limit of {limits.LONGEST_ROW:,} bytes. "
                    "Put each record on a line of its own."
                )
        return TextSize(self.path.stat().st_size, size, breaks)

    def error(self, message: str, line: int | None = None) -> InputError:
        """A fault of this file, or of one of its lines."""
        return InputError(f"{self.label}{f', line {line:,}' if line else ''}: {message}")

    def sha256(self) -> str:
        """The digest of the file as it lies on disk."""
        with self.path.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()

    def head(self) -> bytes:
        """The first whole lines, in UTF-8."""
        return peek(self._blocks(), _PIECE // 2)[0]

    def text(self) -> str:
        """All of the text, with its line endings as written."""
        self.size.check(self.label)
        return b"".join(self._blocks()).decode()

    def lines(self) -> list[str]:
        """All of the lines, without their endings."""
        self.size.check(self.label)
        return [line.decode() for block in self._blocks() for line in block.splitlines()]

    def stream(self) -> Iterator[str]:
        """Each line in turn, with its ending as written."""
        lines = (block.splitlines(keepends=True) for block in self._blocks())
        return map(bytes.decode, chain.from_iterable(lines))

    def _blocks(self) -> Iterator[bytes]:
        self.size  # noqa: B018 (Measuring enforces the limits.)
        if self.format != "text":
            raise self.error(
                "this is an archive, a workbook, a PDF or another binary file. "
                "Unpack it, or save it as CSV or plain text."
            )
        return whole_lines(self.decoder.as_utf8(self._pieces(), self.label), self.label)

    def _pieces(self) -> Iterator[bytes]:
        return replace(self.source, limits=ReadLimits()).pieces(_PIECE)


def whole_lines(text: Iterable[bytes], label: str) -> Iterator[bytes]:
    """The same UTF-8 in blocks that end where a line does. Refuse a line that never ends."""
    rest = b""
    for piece in text:
        # A carriage return at the very end may be half of a line break.
        end = piece.rfind(b"\n") + 1 or piece.rfind(b"\r", 0, -1) + 1
        if end:
            yield b"".join((rest, memoryview(piece)[:end]))
            rest = piece[end:]
        elif len(rest := rest + piece) > limits.LONGEST_ROW:
            raise InputError(
                f"{label} has a row longer than the limit of {limits.LONGEST_ROW:,} bytes. "
                "Check that it is a table, and export it again."
            )
    if rest:
        yield rest


def peek(blocks: Iterator[bytes], least: int) -> tuple[bytes, Iterator[bytes]]:
    """As many of the first blocks as make up `least` bytes, joined, and those that follow."""
    head = b""
    while len(head) < least and (block := next(blocks, None)) is not None:
        head += block
    return head, blocks

"""Read CSV files in blocks of whole rows, and write ones that a spreadsheet opens safely."""

import codecs
import csv
import io
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any

import pandas as pd

from crimetopics.errors import InputError
from crimetopics.incidents.layout import LayoutError
from crimetopics.io import sources
from crimetopics.io.text import encoding_of, escape_formula

_WIDE_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


class OpenQuoteError(Exception):
    """A quotation mark is never closed. Its one argument is its place in the bytes."""


def whole_lines(pieces: Iterable[bytes], label: str) -> Iterator[bytes]:
    """The text in UTF-8 without a byte-order mark, in blocks that end with a line."""
    encoding, rest = None, b""
    try:
        for piece in _narrowed(pieces):
            end = max(piece.rfind(b"\n"), piece.rfind(b"\r", max(0, piece.rfind(b"\n")))) + 1
            if not end:
                rest += piece
                _check_length(rest, label)
                continue
            block, rest = b"".join((rest, memoryview(piece)[:end])), piece[end:]
            if not block.isascii():
                encoding = encoding or _encoding(block, label)
                block = block.decode(encoding).replace("\ufeff", "").encode()
            yield block
    except UnicodeError as error:
        raise InputError(
            f"{label} mixes two encodings of text, or is damaged. Save it again as CSV in UTF-8."
        ) from error


def _narrowed(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """The bytes with a line break after them, in UTF-8 if they were in UTF-16."""
    wide = None
    for number, piece in enumerate(pieces):
        if not number and piece.startswith(_WIDE_MARKS):
            wide = codecs.getincrementaldecoder("utf-16")()
        yield piece if wide is None else wide.decode(piece).encode()
    yield b"\n"


def _encoding(block: bytes, label: str) -> str:
    if (encoding := encoding_of(block)) is None:
        raise not_text(label)
    return encoding


def not_text(label: str) -> LayoutError:
    """The error for a file that cannot be decoded."""
    return LayoutError(f"{label} is not a text file in a known encoding. Save it as CSV in UTF-8.")


def _check_length(row: bytes, label: str) -> None:
    """Refuse a row that never ends."""
    if len(row) > sources.LONGEST_ROW:
        raise InputError(
            f"{label} has a row longer than the limit of {sources.LONGEST_ROW:,} bytes. "
            "Check that it is a table, and export it again."
        )


def whole_rows(blocks: Iterable[bytes], delimiter: str, fields: int) -> Iterator[bytes]:
    """The blocks, cut so that no quoted value is split between two.

    A quotation mark that is never closed would swallow the rows after it, so it is refused.
    """
    mark = delimiter.encode()
    within = b"[^\r\n" + re.escape(mark) + b"]"
    # Everything up to the first quoted value that does not end on its own line.
    harmless = re.compile(rb'(?:[^"]++|(?<=%b)"|"(?:[^"\r\n]++|"")*+")*+' % within)
    quoted = re.compile(rb'"(?:[^"]++|"")*+"')
    rest, done, opening = b"", 0, 0
    for block in blocks:
        block = rest + block
        position, row, end = 0, 0, len(block)
        while (start := _next_long_value(block, position, harmless)) < len(block):
            breaks = (block.rfind(ending, position, start) for ending in (b"\n", b"\r"))
            row = max(row, max(breaks) + 1)
            if (value := quoted.match(block, start)) is None:
                end, opening = row, done + start
                break
            position = value.end()
            closed = block[position : position + 1] in mark + b"\r\n"
            if _has_swallowed_rows(value[0], closed, mark, fields):
                raise OpenQuoteError(done + start)
        rest, done = block[end:], done + end
        if len(rest) > sources.LONGEST_ROW:
            break
        if end:
            yield block[:end]
    if rest:
        raise OpenQuoteError(opening)


def _has_swallowed_rows(value: bytes, closed: bool, mark: bytes, fields: int) -> bool:
    """`closed` says that the second quotation mark ends its field, as it should."""
    if not closed:
        return value.count(mark) >= fields - 1
    inner = value.splitlines()[1:-1]
    return bool(inner) and all(
        line.count(mark) == fields - 1 and re.search(rb"\d{4}", line) for line in inner
    )


def _next_long_value(block: bytes, position: int, harmless: re.Pattern[bytes]) -> int:
    first = block.find(b'"', position)
    found = harmless.match(block, first) if first >= 0 else None
    return found.end() if found else len(block)


def whole_text(data: bytes, label: str) -> str:
    """A small file's text."""
    encoding = "ascii" if data.isascii() else _encoding(data, label)
    return data.decode(encoding, errors="replace").removeprefix("\ufeff")


def small_table(path: Path, label: str) -> Iterator[list[list[str]]]:
    """A small file's rows that are not empty, by each delimiter in turn, and commas last."""
    sources.check_loadable(label, path.stat().st_size)
    text = whole_text(path.read_bytes(), label)
    for mark in "\t;|,":
        reader = csv.reader(io.StringIO(text, newline=None), delimiter=mark, skipinitialspace=True)
        try:
            rows = [row for row in reader if any(row)]
        except csv.Error as error:
            if mark != ",":
                continue
            raise InputError(f"{label} is not valid CSV ({error}). Export it again.") from error
        sources.check_columns(label, max(map(len, rows), default=0))
        yield rows


def write_csv(table: pd.DataFrame, target: Path | IO[str], **options: Any) -> None:
    """Write a table without its index, so that no cell or heading is a formula.

    `options` go to `DataFrame.to_csv`.
    """
    if options.pop("index", False):
        table = table.reset_index(allow_duplicates=True)
    safe = pd.DataFrame(table).copy(deep=False)
    for place, dtype in enumerate(table.dtypes):
        if dtype.kind not in "biufM":
            safe.isetitem(place, table.iloc[:, place].astype(object).map(_cell, "ignore").array)
    safe.rename(columns=_cell).to_csv(target, index=False, **options)


def _cell(value: object) -> str:
    return escape_formula(str(value))

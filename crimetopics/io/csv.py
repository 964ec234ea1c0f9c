"""Read CSV files in blocks of whole rows, and write ones that a spreadsheet opens safely."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from crimetopics.errors import InputError
from crimetopics.io import limits

# A spreadsheet that expects another delimiter starts a cell after each semicolon, tab or line
# break, whatever the quotation marks say. Some take the full-width signs for the usual ones.
_START = re.compile(r'^(?=[\t\r])|(?:^|(?<=[;\t\r\n]))(?=[ "]*[=+\-@\uff1d\uff0b\uff0d\uff20])')
_HARMLESS = re.compile(r"-+|[+-]([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][+-]?[0-9]+)?")


@dataclass(frozen=True)
class Dialect:
    """A delimiter, and the fields in the header, in a usual row, and that a row must have."""

    delimiter: str
    headings: int
    usual: int
    needed: int


class OpenQuoteError(Exception):
    """A quotation mark is never closed. Its one argument is its place in the bytes."""


def whole_rows(blocks: Iterable[bytes], dialect: Dialect) -> Iterator[bytes]:
    """The blocks, cut so that no quoted value is split between two.

    A quotation mark that is never closed would swallow the rows after it, so it is refused.
    """
    mark = dialect.delimiter.encode()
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
            if _has_swallowed_rows(value[0], closed, mark, dialect.headings):
                raise OpenQuoteError(done + start)
        rest, done = block[end:], done + end
        if len(rest) > limits.LONGEST_ROW:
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


def split_columns(
    text: bytes, dialect: Dialect, wanted: Sequence[int], label: str
) -> tuple[dict[int, pa.Array], int]:
    """The wanted columns of some whole rows, and how many rows were too broken to split."""
    uneven: dict[int, str] = {}

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        uneven[row.number - 1] = row.text
        return "skip"

    names = [str(index) for index in range(dialect.usual)]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(text),
            pyarrow.csv.ReadOptions(
                column_names=names, use_threads=False, block_size=len(text) + 1
            ),
            pyarrow.csv.ParseOptions(
                delimiter=dialect.delimiter, newlines_in_values=True, invalid_row_handler=set_aside
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                include_columns=[names[index] for index in wanted],
                check_utf8=False,
            ),
        )
    except pa.ArrowInvalid as error:
        raise InputError(f"{label} is not valid CSV ({error}). Export it again.") from error
    mended, malformed = _mend(uneven, dialect)
    if mended:
        added = {str(index): [cells[index] for cells in mended.values()] for index in wanted}
        even = np.delete(np.arange(len(table) + len(uneven)), list(uneven))
        order = np.argsort(np.concatenate([even, list(mended)]))
        table = pa.concat_tables([table, pa.table(added)]).take(order)
    return {index: table[str(index)].combine_chunks() for index in wanted}, malformed


def _mend(uneven: dict[int, str], dialect: Dialect) -> tuple[dict[int, list[str]], int]:
    """The rows that only lack fields at their end, made to fit, and the number of the others."""
    mended, malformed = {}, 0
    for number, line in uneven.items():
        if not line.strip(f'{dialect.delimiter}" \t\x1a'):
            continue
        readable = len(line) < csv.field_size_limit()
        cells = next(csv.reader([line], delimiter=dialect.delimiter)) if readable else []
        if dialect.needed <= len(cells) <= dialect.usual:
            mended[number] = cells + [""] * (dialect.usual - len(cells))
        else:
            malformed += 1
    return mended, malformed


def write_csv(table: pd.DataFrame, target: Path | IO[str], **options: Any) -> None:
    """Write a table without its index, so that no cell or heading is a formula.

    `options` go to `DataFrame.to_csv`.
    """
    if options.pop("index", False):
        table = table.reset_index(allow_duplicates=True)
    safe = pd.DataFrame(table).copy(deep=False)
    for place, dtype in enumerate(table.dtypes):
        if dtype.kind not in "biufM":
            # As categories, each distinct text is checked once.
            column = table.iloc[:, place].astype("category" if dtype == "str" else dtype)
            column = column if column.dtype == "category" else column.astype(object)
            safe.isetitem(place, column.map(_cell, "ignore").array)
    safe.rename(columns=_cell).to_csv(target, index=False, **options)


def escape_formula(text: str) -> str:
    """The text with an apostrophe before whatever could be a formula. A signed number is none."""
    return text if _HARMLESS.fullmatch(text) else _START.sub("'", text)


def _cell(value: object) -> str:
    return escape_formula(str(value))

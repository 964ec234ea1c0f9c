"""Split one CSV file into columns of text."""

import csv
import io
import re
from collections import Counter
from dataclasses import dataclass
from itertools import islice

import charset_normalizer
import numpy as np
import pyarrow as pa
import pyarrow.csv

from crimetopics.errors import InputError
from crimetopics.incidents.layout import COLUMNS, COUNT, Layout, LayoutError
from crimetopics.incidents.sources import Source
from crimetopics.incidents.values import is_blank

_DELIMITERS = ",;\t|"
_MOST_TITLE_LINES = 30


@dataclass(frozen=True)
class TextTable:
    """A file's rows, and how many more were too broken to split.

    Those of `COLUMNS` that it has go by those names, and `headings` holds the file's own for them.
    """

    rows: pa.Table
    headings: dict[str, str]
    malformed: int


@dataclass(frozen=True)
class _Header:
    delimiter: str
    names: list[str]
    headings: dict[str, str]
    end: int  # The first character after it.


def split_csv(source: Source, layout: Layout) -> TextTable:
    """Find the file's encoding, delimiter and header, and split the rows below it."""
    text = _decode(source)
    header = _find_header(source.label, text, layout)
    _check_quotes(source.label, text, header)

    table, uneven = _read(source.label, text, header)
    mended = _mend(uneven, header, len(table))
    if mended:
        columns = dict(zip(header.names, zip(*mended, strict=True), strict=True))
        table = pa.concat_tables([table, pa.table(columns)])
    return TextTable(_without_empty_rows(table), header.headings, len(uneven) - len(mended))


def _decode(source: Source) -> str:
    readings = charset_normalizer.from_bytes(
        source.data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1
    )
    # Valid UTF-8 is seldom an accident, yet its misreading as cp1252 can score better.
    best = min(readings, key=lambda reading: reading.encoding == "cp1252", default=None)
    if best is None or "\0" in (text := str(best))[:100]:
        raise LayoutError(
            f"{source.label} is not a text file in a known encoding. Save it as CSV in UTF-8."
        )
    return text


def _find_header(label: str, text: str, layout: Layout) -> _Header:
    """The first line that names the columns needed, whatever its delimiter."""
    candidates = []
    for line in islice(re.finditer(r"[^\r\n]{1,100000}", text), _MOST_TITLE_LINES):
        for delimiter in _DELIMITERS:
            cells = [cell.strip() for cell in next(csv.reader([line[0]], delimiter=delimiter))]
            found = layout.match(cells)
            if not layout.lacking(found):
                layout.check(label, cells, found)
                headings = {name: cells[index] for name, index in found.items()}
                return _Header(delimiter, _column_names(cells, found), headings, line.end())
            candidates.append((cells, found))
    if not text.strip():
        raise LayoutError(f"{label} is empty. Download or export it again.")
    cells, found = max(candidates, key=lambda line: (len(line[1]), len(line[0])))
    raise layout.refusal(label, cells, found)


def _column_names(cells: list[str], found: dict[str, int]) -> list[str]:
    """Our names for our columns, and a distinct name for each of the others."""
    ours = {index: name for name, index in found.items()}
    names: list[str] = []
    for index, cell in enumerate(cells):
        name = ours.get(index) or cell or f"column_{index + 1}"
        while index not in ours and name in (*COLUMNS, COUNT, *names):
            name += "_"
        names.append(name)
    return names


def _check_quotes(label: str, text: str, header: _Header) -> None:
    """Refuse a quotation mark that is never closed, since it would swallow the rows after it."""
    delimiter = re.escape(header.delimiter)
    quoted = re.compile(rf'"(?<![^\r\n{delimiter}]")(?:[^"]++|"")*+("?)')
    for value in quoted.finditer(text, header.end):
        lines = value[0].count("\n")
        swallowed = lines and value[0].count(header.delimiter) >= len(header.names) - 1
        after = text[value.end() : value.end() + 1]
        if not value[1] or (swallowed and after not in f"{header.delimiter}\r\n"):
            line = text.count("\n", 0, value.start()) + 1
            raise InputError(
                f"{label}, line {line:,}: a quotation mark opens a value and is never closed. "
                "Mend that line, or export the file again."
            )


def _read(label: str, text: str, header: _Header) -> tuple[pa.Table, list[str]]:
    """The rows with as many fields as the header, and the text of the others."""
    uneven: list[str] = []

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        if row.text.replace(header.delimiter, "").strip():
            uneven.append(row.text)
        return "skip"

    try:
        table = pyarrow.csv.read_csv(
            io.BytesIO((text[header.end :] + "\n").encode()),
            # On one thread, rows are set aside in the file's order.
            pyarrow.csv.ReadOptions(column_names=header.names, use_threads=False),
            pyarrow.csv.ParseOptions(
                delimiter=header.delimiter, newlines_in_values=True, invalid_row_handler=set_aside
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(header.names, pa.string())),
        )
    except pa.ArrowInvalid as error:
        raise InputError(f"{label} is not valid CSV ({error}). Export it again.") from error
    return table, uneven


def _mend(lines: list[str], header: _Header, even: int) -> list[list[str]]:
    """The rows that differ from the header only by empty fields at their end, made to fit."""
    size, needed = len(header.names), max(map(header.names.index, header.headings)) + 1
    rows = [
        next(csv.reader([line], delimiter=header.delimiter))
        for line in lines
        if len(line) < csv.field_size_limit()
    ]
    # A row longer than the usual one may have a stray delimiter, which shifts its values.
    lengths = Counter({size: even}) + Counter(map(len, rows))
    longest = max(size, max(lengths, key=lengths.__getitem__, default=size))
    return [
        (cells + [""] * size)[:size]
        for cells in rows
        if needed <= len(cells) <= longest and not "".join(cells[size:]).strip()
    ]


def _without_empty_rows(table: pa.Table) -> pa.Table:
    """A spreadsheet's empty rows are lines of bare delimiters."""
    empty = np.ones(len(table), bool)
    for column in table.columns:
        empty &= is_blank(column)
        if not empty.any():
            return table
    return table.filter(~empty)

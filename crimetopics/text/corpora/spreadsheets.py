"""Split a CSV or TSV file of documents into columns of text."""

import csv
import io
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice

from crimetopics.errors import warn
from crimetopics.incidents.limits import MOST_SPARSE_CELLS, check_columns, is_too_sparse
from crimetopics.text.corpora.files import TextFile

_SAMPLE_ROWS = 100
_MOST_TITLE_ROWS = 30


@dataclass(frozen=True)
class _Header:
    delimiter: str
    row: int
    named: bool  # Whether it holds the heading of the text column.
    fit: tuple[bool, bool, float, int]  # Greater for a likelier delimiter.


def read_spreadsheet(
    file: TextFile, kind: str, text_column: str | None, record: list[str]
) -> dict[str, list[str]]:
    """The columns below the header, by heading."""
    head, wanted = file.head(), (text_column or "text").strip().casefold()
    delimiters = "\t,;|" if kind == "tsv" else ",;\t|"
    with _long_fields():
        headers = (_find_header(head, delimiter, wanted) for delimiter in delimiters)
        header = max(headers, key=lambda header: header.fit)
        rows = _split(file, header.delimiter)
    if len(rows) <= header.row:
        return {}
    first, headings = rows[header.row]
    check_columns(str(file.path), len(headings))
    if not header.named and any(_filled(cells) for _, cells in rows[: header.row]):
        warn(f"{file.path}: line {first} is taken as the header, and those above skipped.", record)

    body = rows[header.row + 1 :]
    while body and not body[-1][1]:
        body.pop()
    # In a single column a blank line is an empty document. Elsewhere it is a spacer.
    if len(headings) > 1:
        body = [(line, cells) for line, cells in body if _filled(cells) and cells != headings]
    if is_too_sparse(len(headings) * len(body), sum(len(cells) for _, cells in body)):
        raise file.error(
            f"its {len(body):,} rows have far fewer values than its {len(headings):,} headings, "
            f"past the limit of {MOST_SPARSE_CELLS:,} cells for a table that is nearly empty. "
            "Export fewer columns."
        )
    _check_widths(file, headings, body, record)

    columns: dict[str, list[str]] = {}
    for index, heading in enumerate(headings):
        name = distinct(heading.strip() or f"column_{index + 1}", columns)
        columns[name] = [cells[index] if index < len(cells) else "" for _, cells in body]
    return columns


def distinct(name: str, taken: dict[str, list[str]]) -> str:
    """The name, with underscores added until it is free."""
    while name in taken:
        name += "_"
    return name


@contextmanager
def _long_fields() -> Iterator[None]:
    """The csv module's limit is global, and lower than the length of many documents."""
    before = csv.field_size_limit(2**31 - 1)
    try:
        yield
    finally:
        csv.field_size_limit(before)


def _filled(cells: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _find_header(head: str, delimiter: str, wanted: str) -> _Header:
    """The first row that is no title, supposing that this is the delimiter."""
    reader = csv.reader(io.StringIO(head, newline=""), delimiter=delimiter, skipinitialspace=True)
    rows = {at: cells for at, cells in enumerate(islice(reader, _SAMPLE_ROWS)) if _filled(cells)}
    if not rows:
        return _Header(delimiter, _SAMPLE_ROWS, False, (False, False, 0, 0))
    top = list(rows)[:_MOST_TITLE_ROWS]
    named = [at for at in top if wanted in (cell.strip().casefold() for cell in rows[at])]
    usual = Counter(map(_filled, rows.values())).most_common(1)[0][0]
    # pandas leaves the heading of its index blank.
    row = next((at for at in top if _filled(rows[at]) + (not rows[at][0]) >= usual), top[0])
    # Directly below a row of the same width, the name may be a value.
    if named and (named[0] <= row or len(rows.get(named[0] - 1, ())) != len(rows[named[0]])):
        row = named[0]
    width = len(rows[row])
    below = [len(cells) == width for at, cells in rows.items() if at >= row]
    even = sum(below) / len(below)
    return _Header(
        delimiter, row, row in named, (row in named, width > 1 and even > 0.5, even, width)
    )


def _split(file: TextFile, delimiter: str, quoted: bool = True) -> list[tuple[int, list[str]]]:
    """Each row, with the line on which it starts."""
    rows, line = [], 1
    quote = '"' if quoted else None
    with file.open() as stream:
        reader = csv.reader(stream, delimiter=delimiter, quotechar=quote, strict=True)
        try:
            for cells in reader:
                rows.append((line, cells))
                line = reader.line_num + 1
        except csv.Error as error:
            # Many programs write TSV with no quoting, so a quotation mark is only text.
            if delimiter == "\t" and quoted:
                return _split(file, delimiter, quoted=False)
            raise file.error(
                "a quoted value is not closed properly, so the file is truncated or has a stray "
                "quotation mark. Mend that row, or export the file again.",
                line,
            ) from error
    return rows


def _check_widths(
    file: TextFile, headings: list[str], body: list[tuple[int, list[str]]], record: list[str]
) -> None:
    for line, cells in body:
        if _filled(cells[len(headings) :]):
            raise file.error(
                f"the row has {len(cells)} values and the header {len(headings)}. Put quotation "
                "marks round text that holds the delimiter, or give --format lines.",
                line,
            )
    needed = max(index for index, heading in enumerate(headings) if heading.strip()) + 1
    if short := [line for line, cells in body if 0 < len(cells) < needed]:
        warn(
            f"{file.path}: rows with fewer values than the header: {len(short):,}, the first on "
            f"line {short[0]:,}. The missing values are taken as blank. Check that the file is "
            "whole, and that text with line breaks is quoted.",
            record,
        )

"""Read CSV and its relatives as a stream."""

import csv
import hashlib
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from crimetopics.arrays import Bools
from crimetopics.errors import InputError
from crimetopics.incidents.columns.mapping import MOST_TITLE_LINES, find_header
from crimetopics.incidents.columns.sample import SAMPLE_ROWS, Sample
from crimetopics.incidents.formats.tables import Block, Blocks, Table
from crimetopics.incidents.layout import Layout, LayoutError
from crimetopics.incidents.values import is_blank
from crimetopics.io import csv as lines
from crimetopics.io.sources import ReadLimits, Source, check_columns

BLOCK_BYTES = 2**22
_HEAD_BYTES = 2**19
_DELIMITERS = ",;\t|"


@dataclass(frozen=True)
class _Dialect:
    delimiter: str
    # The bytes up to the end of the header.
    start: int
    # The fields in the header, in a usual row, and up to the last column that is needed.
    headings: int
    usual: int
    needed: int = 0


def open_delimited(source: Source, layout: Layout) -> Table:
    """Find the file's encoding, delimiter and header."""
    digest = hashlib.sha256()

    def pieces() -> Iterator[bytes]:
        for piece in source.pieces(BLOCK_BYTES):
            digest.update(piece)
            yield piece

    text, head = lines.whole_lines(pieces(), source.label), b""
    while len(head) < _HEAD_BYTES and (more := next(text, None)) is not None:
        head += more
    if b"\0" in head[:10]:
        raise lines.not_text(source.label)
    found = find_header(_possible_headers(source.label, head), layout)
    if found is None:
        raise LayoutError(f"{source.label} is empty. Download or export it again.")
    choice, dialect = found
    dialect = replace(dialect, needed=max(map(max, choice.used().values())) + 1)

    def blocks(wanted: Sequence[int]) -> Blocks:
        body = chain([head[dialect.start :]], text)
        try:
            for rows in lines.whole_rows(body, dialect.delimiter, dialect.headings):
                yield partial(_split, rows, dialect, wanted, source.label)
        except lines.OpenQuoteError as error:
            line = _line_number(source, dialect.start + error.args[0])
            raise InputError(
                f"{source.label}, line {line:,}: a quotation mark opens a value and is never "
                "closed. Mend that line, or export the file again."
            ) from None

    return Table(choice, blocks, digest.hexdigest)


def _possible_headers(label: str, head: bytes) -> Iterator[tuple[Sample, _Dialect]]:
    found = islice(re.finditer(rb"[^\r\n]+[\r\n]*", head[:_HEAD_BYTES]), SAMPLE_ROWS)
    texts, ends = [], []
    for line in found:
        texts.append(line[0].decode(errors="ignore"))
        ends.append(line.end())
    written = (n for n, text in enumerate(texts) if text.strip(f'{_DELIMITERS}" \r\n'))
    for first in islice(written, MOST_TITLE_LINES):
        present = sorted(filter(texts[first].count, _DELIMITERS), key=texts[first].count)
        for delimiter in present[::-1] or ",":
            reader = csv.reader(texts[first:], delimiter=delimiter)
            rows: list[list[str]] = []
            try:
                headings = [" ".join(cell.split()) for cell in next(reader)]
                start = ends[first + reader.line_num - 1]
                rows.extend(reader)
            except csv.Error as error:
                if "field limit" in str(error) and len(texts) == 1:
                    raise _one_line(label) from error
                if not rows:
                    continue
            # A row longer than the usual one may have a stray delimiter, which shifts its values.
            lengths = Counter(len(row) for row in rows if any(row))
            size = len(headings)
            usual = max(size, max(lengths, key=lambda n: (lengths[n], n == size), default=size))
            check_columns(label, usual)
            yield Sample(label, headings, rows), _Dialect(delimiter, start, size, usual)


def _one_line(label: str) -> LayoutError:
    return LayoutError(
        f"{label} starts with one long line, past the limit of {csv.field_size_limit():,} "
        "characters for a heading. Check that it is a table, and export it again."
    )


def _line_number(source: Source, position: int) -> int:
    number = 1
    for block in lines.whole_lines(replace(source, allowance=ReadLimits()).pieces(), source.label):
        number += block.count(b"\n", 0, position)
        if (position := position - len(block)) <= 0:
            break
    return number


def _split(text: bytes, dialect: _Dialect, wanted: Sequence[int], label: str) -> Block:
    """The wanted columns of the rows that are not empty, in the file's order."""
    surplus = range(dialect.headings, dialect.usual)
    columns, malformed = _parse(text, dialect, [*wanted, *surplus], label)
    unwanted = _empty(columns)
    if unwanted.any() and len(columns) < dialect.usual:
        unwanted = _empty(_parse(text, dialect, range(dialect.usual), label)[0])
    for index in surplus:
        shifted = ~is_blank(columns.pop(index)) & ~unwanted
        malformed, unwanted = malformed + int(shifted.sum()), unwanted | shifted
    if unwanted.any():
        columns = {index: column.filter(~unwanted) for index, column in columns.items()}
    return Block(columns, malformed)


def _empty(columns: dict[int, pa.Array]) -> Bools:
    """A spreadsheet's empty rows are lines of bare delimiters."""
    first, *others = columns.values()
    # No word for empty is as long as a date, so few rows need a closer look.
    empty = np.asarray(pc.binary_length(pc.utf8_trim_whitespace(first))) < 7
    for column in (first, *others):
        if empty.any():
            empty[empty] = is_blank(column.filter(empty))
    return empty


def _parse(text: bytes, dialect: _Dialect, wanted: Sequence[int], label: str) -> Block:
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
    return Block({index: table[str(index)].combine_chunks() for index in wanted}, malformed)


def _mend(uneven: dict[int, str], dialect: _Dialect) -> tuple[dict[int, list[str]], int]:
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

"""Read the incidents of CSV and its relatives as a stream."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from crimetopics.arrays import Bools
from crimetopics.errors import InputError
from crimetopics.incidents.columns.mapping import find_header
from crimetopics.incidents.formats.tables import Block, Blocks, Table, samples_of
from crimetopics.incidents.layout import Layout, LayoutError
from crimetopics.incidents.values import is_blank
from crimetopics.io.csv import Dialect, OpenQuoteError, split_columns, whole_rows
from crimetopics.io.limits import ReadLimits
from crimetopics.io.lines import peek, whole_lines
from crimetopics.io.sources import Source
from crimetopics.io.tables import possible_headers
from crimetopics.io.text import Decoder

BLOCK_BYTES = 2**22
_HEAD_BYTES = 2**19
_JSON = re.compile(rb'\s*(\{\s*["}]|\[\s*[{\[\]"\d])')


def open_delimited(source: Source, layout: Layout) -> Table | None:
    """Find the file's encoding, delimiter and header. None if its text is JSON."""
    digest = hashlib.sha256()

    def pieces() -> Iterator[bytes]:
        for piece in source.pieces(BLOCK_BYTES):
            digest.update(piece)
            yield piece

    start, text = peek(Decoder().as_utf8(pieces(), source.label), _HEAD_BYTES)
    if _JSON.match(start):
        return None
    head, text = peek(whole_lines(chain([start], text), source.label), _HEAD_BYTES)
    headers = possible_headers(head[:_HEAD_BYTES], source.label)
    found = find_header(samples_of(headers, source.label), layout)
    if found is None:
        raise LayoutError(f"{source.label} is empty. Download or export it again.")
    choice, header = found
    needed = max(map(max, choice.used().values())) + 1
    dialect = Dialect(header.delimiter, len(header.cells), header.usual_width, needed)

    def blocks(wanted: Sequence[int]) -> Blocks:
        try:
            for rows in whole_rows(chain([head[header.end :]], text), dialect):
                yield partial(_split, rows, dialect, wanted, source.label)
        except OpenQuoteError as error:
            line = _line_number(source, header.end + error.args[0])
            raise InputError(
                f"{source.label}, line {line:,}: a quotation mark opens a value and is never "
                "closed. Mend that line, or export the file again."
            ) from None

    return Table(choice, blocks, digest.hexdigest)


def _line_number(source: Source, position: int) -> int:
    number = 1
    for block in Decoder().as_utf8(replace(source, limits=ReadLimits()).pieces(), source.label):
        number += block.count(b"\n", 0, position)
        if (position := position - len(block)) <= 0:
            break
    return number


def _split(text: bytes, dialect: Dialect, wanted: Sequence[int], label: str) -> Block:
    """The wanted columns of the rows that are not empty, in the file's order."""
    surplus = range(dialect.headings, dialect.usual)
    columns, malformed = split_columns(text, dialect, [*wanted, *surplus], label)
    unwanted = _empty(columns)
    if unwanted.any() and len(columns) < dialect.usual:
        unwanted = _empty(split_columns(text, dialect, range(dialect.usual), label)[0])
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

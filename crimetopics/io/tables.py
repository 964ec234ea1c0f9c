"""Find where a table starts and how it is delimited, and read a file's tables whole.

Nothing in a file says which line is its header. So the same possible headers are offered for text
and for sheets, and the caller takes the one whose headings it recognises.
"""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple, Self

import pandas as pd
import pyarrow as pa

from crimetopics.errors import InputError
from crimetopics.io import limits
from crimetopics.io.lines import InputFile
from crimetopics.io.sheets import read_sheets
from crimetopics.io.text import UnusableFileError

_DELIMITERS = ",;\t|"
# A table of one column is split at the unit separator, which no one types.
_UNDIVIDED = "\x1f"
_MOST_TITLES, _SAMPLE_ROWS = 30, 500
_LINE = re.compile(rb"[^\r\n]+[\r\n]*")


class Row(NamedTuple):
    """A row's cells, and the line on which it starts, from 1."""

    line: int
    cells: list[str]


@dataclass(frozen=True)
class Header:
    """A line that may be a table's header, with a `sample` of the rows below it."""

    cells: list[str]
    sample: Sequence[list[str]]
    line: int
    # How many lines with something on them lie above it.
    titles: int
    delimiter: str = _UNDIVIDED
    # In text, the bytes up to the first row below it.
    end: int = 0

    @property
    def headings(self) -> list[str]:
        """The cells, each on one line."""
        return [" ".join(cell.split()) for cell in self.cells]

    @property
    def usual_width(self) -> int:
        """The fields in most rows, or the header's if it has more."""
        widths, own = Counter(len(row) for row in self.sample if any(row)), len(self.cells)
        return max(own, max(widths, key=lambda width: (widths[width], width == own), default=own))


@dataclass(frozen=True)
class Sheet:
    """A text file's table, or one of a workbook's. It has a `name` if the file has several."""

    name: str
    headers: Callable[[], Iterator[Header]]
    # Gives a header's own row, and all those below it.
    rows: Callable[[Header], list[Row]]

    @classmethod
    def from_rows(cls, rows: Sequence[list[str]], name: str = "") -> Self:
        """A table that is split into cells already."""

        def headers() -> Iterator[Header]:
            for at, cells in enumerate(islice(rows, _MOST_TITLES)):
                yield Header(cells, rows[at + 1 : at + 1 + _SAMPLE_ROWS], at + 1, at)

        def from_header(header: Header) -> list[Row]:
            return [Row(*row) for row in enumerate(rows[header.line - 1 :], header.line)]

        return cls(name, headers, from_header)


def open_sheets(file: InputFile, *, typed: bool) -> Iterator[Sheet]:
    """A workbook's visible sheets, or the one table of a text file.

    A file that someone may have `typed` can have spaces after its delimiters, and text after a
    closing quotation mark.
    """
    if file.format == "workbook":
        with file.source.on_disk() as path:
            for name, rows in read_sheets(path, file.label):
                yield Sheet.from_rows(rows, name)
    else:
        file.size.check(file.label)
        headers = partial(possible_headers, file.head(), file.label, typed=typed)
        yield Sheet("", headers, partial(_read_rows, file, typed=typed))


def possible_headers(head: bytes, label: str, *, typed: bool = False) -> Iterator[Header]:
    """Each of the first lines of some UTF-8, split by each of its delimiters, commonest first."""
    lines = list(islice(_LINE.finditer(head), _SAMPLE_ROWS))
    texts = [line[0].decode(errors="ignore") for line in lines]
    written = (at for at, text in enumerate(texts) if text.strip(f'{_DELIMITERS}" \r\n'))
    for titles, at in enumerate(islice(written, _MOST_TITLES)):
        number = len(head[: lines[at].start()].splitlines()) + 1
        # Commas lose a tie, since they may be decimal marks.
        present = sorted(filter(texts[at].count, _DELIMITERS), key=texts[at].count)[::-1]
        for delimiter in present or _UNDIVIDED:
            reader = csv.reader(texts[at:], delimiter=delimiter, skipinitialspace=typed)
            rows: list[list[str]] = []
            try:
                rows.append(next(reader))
                end = lines[at + reader.line_num - 1].end()
                rows.extend(reader)
            except csv.Error as error:
                # A value past the csv module's limit only ends the sample.
                if len(texts) == 1:
                    raise _one_long_line(label) from error
            if rows:
                header = Header(rows[0], rows[1:], number, titles, delimiter, end)
                limits.check_columns(label, header.usual_width)
                yield header


def _one_long_line(label: str) -> UnusableFileError:
    return UnusableFileError(
        f"{label} starts with one long line, past the limit of {csv.field_size_limit():,} "
        "characters for a heading. Check that it is a table, and export it again."
    )


def _read_rows(file: InputFile, header: Header, *, typed: bool, quoted: bool = True) -> list[Row]:
    # The blank line at the end is a row of its own, unless a quotation mark is still open.
    lines = chain(islice(file.stream(), header.line - 1, None), ["\n"])
    reader = csv.reader(
        lines,
        delimiter=header.delimiter,
        quotechar='"' if quoted else None,
        skipinitialspace=typed,
        strict=not typed,
    )
    rows, line = [], header.line
    try:
        with _long_fields():
            for cells in reader:
                rows.append(Row(line, cells))
                line = header.line + reader.line_num
    except csv.Error as error:
        # Many programs write TSV with no quoting, so a quotation mark is only text.
        if quoted and (header.delimiter == "\t" or file.suffix in (".tsv", ".tab")):
            return _read_rows(file, header, typed=typed, quoted=False)
        raise file.error(
            "a quoted value is not closed properly, so the file is truncated or has a stray "
            "quotation mark. Mend that row, or export the file again.",
            line,
        ) from error
    if (last := rows.pop()).cells:
        raise InputError(
            f"{file.label}, row {last.line:,} opens a quotation mark and never closes it. "
            "Remove it."
        )
    limits.check_columns(file.label, max(len(row.cells) for row in rows))
    return rows


@contextmanager
def _long_fields() -> Iterator[None]:
    """The csv module's limit is global, and lower than the length of many documents."""
    before = csv.field_size_limit(2**31 - 1)
    try:
        yield
    finally:
        csv.field_size_limit(before)


def read_parquet(file: InputFile) -> pd.DataFrame:
    """A Parquet file whole, unless it unpacks to more than real data can."""
    with (
        file.source.on_disk() as path,
        reading_parquet(file.label),
        parquet_file(path, file.label) as parquet,
    ):
        file.source.limits.check(file.label, rows=parquet.metadata.num_rows)
        limits.check_columns(file.label, parquet.metadata.num_columns)
        batches, size = [], 0
        for batch in parquet.iter_batches(_SAMPLE_ROWS):
            size += batch.nbytes
            limits.check_compression(file.label, path.stat().st_size, size)
            batches.append(batch)
        table = pa.Table.from_batches(batches, parquet.schema_arrow)
    frame: pd.DataFrame = table.to_pandas(integer_object_nulls=True, ignore_metadata=True)
    return frame


def parquet_file(path: Path, label: str) -> Any:
    """An open `ParquetFile`."""
    from pyarrow.parquet import ParquetFile  # It loads Arrow's file systems, which CSV is spared.

    with reading_parquet(label):
        return ParquetFile(path)


@contextmanager
def reading_parquet(label: str, *faults: type[Exception]) -> Iterator[None]:
    """Turn Arrow's failures, and these other `faults`, into advice."""
    try:
        yield
    except (pa.ArrowException, OSError, *faults) as error:
        raise InputError(f"{label} is damaged or cut short ({error}). Export it again.") from error

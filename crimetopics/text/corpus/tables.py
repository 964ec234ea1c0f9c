"""Raw documents from any source, as named columns of text."""

import csv
import hashlib
import io
import json
import os
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import islice
from operator import add
from pathlib import Path
from statistics import fmean

import pandas as pd

from crimetopics.errors import InputError, warn
from crimetopics.io.sources import MOST_SPARSE_CELLS, check_columns, check_records, is_too_sparse
from crimetopics.io.text import TOO_DEEP, is_too_deep
from crimetopics.text.corpus.files import Extent, TextFile

_SAMPLE_ROWS = 100
_MOST_TITLE_ROWS = 30

# Mail and news archives number their files, or give them no ending.
_TEXT_SUFFIX = re.compile(r"(\.(txt|text|md|rst|eml|\d*))?")
_SURROGATE = re.compile("[\ud800-\udfff]")
_AS_WRITTEN = json.JSONDecoder(parse_int=str, parse_float=str, strict=False)

_CLEARLY_LONGER = 2
_LEAST_LETTERS = 10  # Below this a column holds names or codes, however short the others are.
_MOST_HEADING_WORDS = 4
_OUTPUT_NAME = re.compile(r"id|topic_\d+")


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


@dataclass(frozen=True)
class DocumentTable:
    """Columns of equal length. `label` names the source in messages."""

    label: str
    format: str
    sha256: str
    columns: dict[str, list[str]]


def from_file(
    file: TextFile, kind: str, text_column: str | None, record: list[str]
) -> DocumentTable:
    file.extent.check_text(str(file.path))
    if kind == "lines":
        columns = {"text": file.lines()}
    elif kind == "jsonl":
        columns = _read_json_lines(file)
    else:
        columns = read_spreadsheet(file, kind, text_column, record)
    return DocumentTable(str(file.path), kind, file.sha256(), columns)


def from_folder(
    folder: Path, encoding: str | None, leave_out: Collection[Path], record: list[str]
) -> DocumentTable:
    """A document a file, with its relative path as `id` and the directory of that as `folder`."""
    files, skipped = {}, []
    for path in _visible_files(folder):
        file, name = TextFile(path, encoding), path.relative_to(folder).as_posix()
        if not (_TEXT_SUFFIX.fullmatch(file.suffix) and path.is_file()):
            skipped.append(name)
        elif path.resolve() not in leave_out:
            files[name] = file
    if not files:
        raise InputError(
            f"{folder} holds no text files. Give a folder of .txt files, or name one corpus file."
        )
    if skipped:
        warn(
            f"{folder}: files skipped because they are not named as text: {len(skipped):,}, "
            f"such as {min(skipped)}. End a name with .txt to have it read.",
            record,
        )
    total = Extent(0, 0, 0)
    for file in files.values():
        total = Extent(*map(add, total, file.extent))
        total.check_text(str(folder))
    ids, texts = sorted(files), []
    for name in ids:
        with files[name].open() as stream:
            texts.append(stream.read())
    ids = [_as_text(name) for name in ids]
    columns = {"id": ids, "folder": [name.rpartition("/")[0] for name in ids], "text": texts}
    return DocumentTable(str(folder), "folder", _digest(columns), columns)


def from_frame(frame: pd.DataFrame) -> DocumentTable:
    columns: dict[str, list[str]] = {}
    for name, values in frame.items():
        columns[distinct(str(name), columns)] = [_as_text(value) for value in values]
    return DocumentTable("the DataFrame", "dataframe", _digest(columns), columns)


def from_strings(texts: Iterable[object]) -> DocumentTable:
    column = []
    for number, text in enumerate(texts, 1):
        column.append(_as_text(text))
        if column[-1] and not isinstance(text, str):
            raise InputError(
                f"document {number:,} is of type {type(text).__name__}. Give each as one string."
            )
    return DocumentTable("the list", "list", _digest({"text": column}), {"text": column})


def _visible_files(folder: Path) -> Iterable[Path]:
    def refuse(error: OSError) -> None:
        raise InputError(f"{error.filename}: {error.strerror}. Check that it can be read.")

    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders[:] = [name for name in folders if not name.startswith((".", "__MACOSX"))]
        yield from (Path(parent, name) for name in names if not name.startswith("."))


def _read_json_lines(file: TextFile) -> dict[str, list[str]]:
    rows = []
    with file.open() as stream:
        for number, line in enumerate(stream, 1):
            # Files that were joined end to end keep their byte-order marks.
            if line := line.lstrip("\ufeff").strip():
                rows.append(_parse_row(file, number, line))
    check_records(str(file.path), rows)
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: [row.get(name, "") for row in rows] for name in names}


def _parse_row(file: TextFile, number: int, line: str) -> dict[str, str]:
    remedy = 'Give one whole object a line, as in {"text": "..."}.'
    if is_too_deep(line.encode(errors="replace")):
        raise file.error(f"{TOO_DEEP}. {remedy}", number)
    try:
        row = _AS_WRITTEN.decode(line)
    except ValueError as error:
        cause = "the line is truncated or is not valid JSON"
        if line.startswith("[") or line == "{":
            cause = "this is one JSON value over many lines, not JSON Lines"
        raise file.error(f"{cause}. {remedy}", number) from error
    if line.startswith('"'):
        row = {"text": row}
    if not isinstance(row, dict):
        raise file.error(f"the line is not a JSON object. {remedy}", number)
    if nested := [name for name, value in row.items() if isinstance(value, list | dict | bool)]:
        typed = json.loads(line, strict=False)
        row |= {name: json.dumps(typed[name], ensure_ascii=False) for name in nested}
    return {name: _as_text(value) for name, value in row.items()}


def _as_text(value: object) -> str:
    """Blank if missing, and without half characters, which no output file could hold."""
    if value is None or value is pd.NA or value is pd.NaT:
        return ""
    if not isinstance(value, str):
        return "" if str(value) == "nan" else str(value)
    return value if value.isascii() else _SURROGATE.sub("\ufffd", value)


def _digest(columns: dict[str, list[str]]) -> str:
    digest = hashlib.sha256()
    for name, values in columns.items():
        for value in (name, *values):
            digest.update(f"{len(value)}:{value}".encode())
    return digest.hexdigest()


def find_column(table: DocumentTable, name: str, flag: str) -> str:
    """The heading that a user means, in any letter case."""
    if found := _matching(table, name):
        return found
    close = get_close_matches(name, table.columns, 1)
    advice = f'Did you mean "{close[0]}"?' if close else f"Give {flag} one of them."
    raise InputError(f'{table.label} has no column "{name}" for {flag}. {_listing(table)} {advice}')


def find_text_column(table: DocumentTable, given: str | None, used: Iterable[str | None]) -> str:
    """The column given, else one named text, else the one with clearly the longest text."""
    if given is not None:
        return find_column(table, given, "--text-column")
    if named := _matching(table, "text"):
        return named
    letters = {
        name: fmean(sum(map(str.isalpha, value[:1000])) for value in values[:: _step(values)])
        for name, values in table.columns.items()
        if name not in set(used)
    }
    ranked = sorted(letters, key=letters.__getitem__, reverse=True)
    if not ranked or any(
        letters[ranked[0]] <= max(_CLEARLY_LONGER * letters[second], _LEAST_LETTERS)
        for second in ranked[1:2]
    ):
        raise InputError(
            f"{table.label}: no column clearly holds the text. {_listing(table)} "
            "Name it with --text-column."
        )
    if table.format in ("csv", "tsv") and len(ranked[0].split()) > _MOST_HEADING_WORDS:
        raise InputError(
            f'{table.label} seems to have no header: its text column starts "{ranked[0][:60]}". '
            "Add a header, or give --format lines. If that is a heading, give it to --text-column."
        )
    return ranked[0]


def describe_documents(
    table: DocumentTable, id_column: str | None, keep: Iterable[str], record: list[str]
) -> pd.DataFrame:
    """`id` and the kept columns, renamed where they would clash with a column of the results."""
    if id_column is None:
        columns = {"id": numbers(len(next(iter(table.columns.values()))))}
    else:
        columns = {"id": table.columns[id_column]}
        if repeats := len(columns["id"]) - len(set(columns["id"])):
            warn(
                f'{table.label}: ids in "{id_column}" that repeat an earlier one: {repeats:,}. '
                "Every document keeps its row, so match results by position, not by id.",
                record,
            )
    kept = {
        name: table.columns[name]
        for name in (find_column(table, name, "--keep-columns") for name in keep)
        if not name == id_column == "id"
    }
    for name, values in kept.items():
        heading = distinct(name, kept) if _OUTPUT_NAME.fullmatch(name) else name
        if heading != name:
            warn(f'column "{name}" is kept as "{heading}", since results use its name.', record)
        columns[heading] = values
    return pd.DataFrame(columns)


def numbers(size: int) -> list[str]:
    """Names for documents or terms that have none."""
    return [str(number) for number in range(1, size + 1)]


def _step(values: list[str]) -> int:
    return max(1, len(values) // 500)


def _matching(table: DocumentTable, name: str) -> str | None:
    if name in table.columns:
        return name
    wanted = name.strip().casefold()
    return next((other for other in table.columns if other.strip().casefold() == wanted), None)


def _listing(table: DocumentTable) -> str:
    names = [name[:40] for name in table.columns]
    return f"It has: {', '.join(names[:30])}{', ...' * (len(names) > 30)}."

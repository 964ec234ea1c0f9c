"""Raw documents from any source, as named columns of text."""

import hashlib
import json
import os
import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from operator import add
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from crimetopics.errors import InputError, Notice, warn
from crimetopics.io.limits import MOST_SPARSE_CELLS, check_records, is_too_sparse
from crimetopics.io.lines import InputFile, TextSize
from crimetopics.io.tables import Header, Row, open_sheets, read_parquet
from crimetopics.io.text import TOO_DEEP, Decoder, is_too_deep
from crimetopics.warning_codes import Code

# Mail and news archives number their files, or give them no ending.
_TEXT_SUFFIX = re.compile(r"(\.(txt|text|md|rst|eml|\d*))?")
_SURROGATE = re.compile("[\ud800-\udfff]")
_AS_WRITTEN = json.JSONDecoder(parse_int=str, parse_float=str, strict=False)

Columns: TypeAlias = dict[str, list[str]]


@dataclass(frozen=True)
class DocumentTable:
    """Columns of equal length. `label` names the source in messages."""

    label: str
    format: str
    sha256: str
    columns: Columns


def from_file(
    file: InputFile, kind: str, text_column: str | None, record: list[Notice]
) -> DocumentTable:
    """A file in any format but those of counts."""
    if kind == "lines":
        columns = {"text": file.lines()}
    elif kind == "jsonl":
        columns = _read_json_lines(file)
    elif kind == "parquet":
        columns = _frame_columns(read_parquet(file))
    else:
        columns = _read_table(file, text_column, record)
    return DocumentTable(file.label, kind, file.sha256(), columns)


def from_folder(
    folder: Path, decoder: Decoder, leave_out: Collection[Path], record: list[Notice]
) -> DocumentTable:
    """A document a file, with its relative path as `id` and the directory of that as `folder`."""
    files, skipped = {}, []
    for path in _visible_files(folder):
        file, name = InputFile(path, str(path), decoder), path.relative_to(folder).as_posix()
        if not (_TEXT_SUFFIX.fullmatch(file.suffix) and path.is_file()):
            skipped.append(name)
        elif path.resolve() not in leave_out:
            files[name] = file
    if not files:
        raise InputError(
            f"{folder} holds no text files. Give a folder of .txt files, or name one corpus file."
        )
    if skipped:
        message = (
            f"{folder}: files skipped because they are not named as text: {len(skipped):,}, "
            f"such as {min(skipped)}. End a name with .txt to have it read."
        )
        warn(Notice(Code.SKIPPED_INPUT, message), record)
    total = TextSize(0, 0, 0)
    for file in files.values():
        total = TextSize(*map(add, total, file.size))
        total.check(str(folder))
    ids = [_as_text(name) for name in sorted(files)]
    texts = [files[name].text() for name in sorted(files)]
    columns = {"id": ids, "folder": [name.rpartition("/")[0] for name in ids], "text": texts}
    return DocumentTable(str(folder), "folder", _digest(columns), columns)


def from_frame(frame: pd.DataFrame) -> DocumentTable:
    """A document a row."""
    columns = _frame_columns(frame)
    return DocumentTable("the DataFrame", "dataframe", _digest(columns), columns)


def from_strings(texts: Iterable[object]) -> DocumentTable:
    """A document a string."""
    column = []
    for number, text in enumerate(texts, 1):
        column.append(_as_text(text))
        if column[-1] and not isinstance(text, str):
            raise InputError(
                f"document {number:,} is of type {type(text).__name__}. Give each as one string."
            )
    return DocumentTable("the list", "list", _digest({"text": column}), {"text": column})


def _read_table(file: InputFile, text_column: str | None, record: list[Notice]) -> Columns:
    """The table of a text file, or the sheet with the column of text, or else with most rows."""
    wanted = (text_column or "text").strip().casefold()
    tables = [
        (sheet.name, header, sheet.rows(header))
        for sheet in open_sheets(file, typed=False)
        if (header := _find_header(list(sheet.headers()), wanted))
    ]
    if not tables:
        return {}
    name, header, rows = max(tables, key=lambda table: (_has(table[1], wanted), len(table[2])))
    if len(tables) > 1:
        message = f'{file.label} has {len(tables)} sheets, and only "{name}" is read.'
        warn(Notice(Code.SKIPPED_INPUT, message), record)
    if header.titles and not _has(header, wanted):
        message = (
            f"{file.label}: line {header.line} is taken as the header, and those above skipped."
        )
        warn(Notice(Code.MALFORMED_FILE, message), record)
    return _columns(file, rows[0].cells, rows[1:], record)


def _find_header(headers: Sequence[Header], wanted: str) -> Header | None:
    """The line with the wanted heading, or else the first that is no title."""
    if not headers:
        return None
    likely = next(filter(_heads_columns, headers), headers[0])
    named = next((header for header in headers if _has(header, wanted)), likely)
    if named.line <= likely.line:
        return named
    # Below a wider row, or directly below one of the same width, the name may be a value.
    alike = (header for header in headers if header.delimiter == named.delimiter)
    above = [len(header.cells) for header in alike if header.line == named.line - 1]
    narrower = _heads_columns(likely) and len(named.cells) < len(likely.cells)
    return likely if narrower or len(named.cells) in above else named


def _heads_columns(header: Header) -> bool:
    """Whether most rows are as wide as this line, and fill no more cells than it does."""
    rows = [row for row in (header.cells, *header.sample) if _filled(row)] or [header.cells]
    even = sum(len(row) == len(header.cells) for row in rows) / (header.titles + len(rows))
    usual = Counter(map(_filled, rows)).most_common(1)[0][0]
    # pandas leaves the heading of its index blank.
    filled = _filled(header.cells) + (not header.cells[0])
    return len(header.cells) > 1 and even > 0.5 and filled >= usual


def _has(header: Header, heading: str) -> bool:
    return heading in (cell.strip().casefold() for cell in header.cells)


def _filled(cells: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _columns(
    file: InputFile, headings: list[str], body: list[Row], record: list[Notice]
) -> Columns:
    while body and not body[-1].cells:
        body.pop()
    # In a single column a blank line is an empty document. Elsewhere it is a spacer.
    if len(headings) > 1:
        body = [row for row in body if _filled(row.cells) and row.cells != headings]
    if is_too_sparse(len(headings) * len(body), sum(len(cells) for _, cells in body)):
        raise file.error(
            f"its {len(body):,} rows have far fewer values than its {len(headings):,} headings, "
            f"past the limit of {MOST_SPARSE_CELLS:,} cells for a table that is nearly empty. "
            "Export fewer columns."
        )
    _check_widths(file, headings, body, record)

    columns: Columns = {}
    for index, heading in enumerate(headings):
        name = distinct(heading.strip() or f"column_{index + 1}", columns)
        columns[name] = [cells[index] if index < len(cells) else "" for _, cells in body]
    return columns


def _check_widths(
    file: InputFile, headings: list[str], body: list[Row], record: list[Notice]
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
        message = (
            f"{file.label}: rows with fewer values than the header: {len(short):,}, the first on "
            f"line {short[0]:,}. The missing values are taken as blank. Check that the file is "
            "whole, and that text with line breaks is quoted."
        )
        warn(Notice(Code.MALFORMED_FILE, message), record)


def _visible_files(folder: Path) -> Iterable[Path]:
    def refuse(error: OSError) -> None:
        raise InputError(f"{error.filename}: {error.strerror}. Check that it can be read.")

    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders[:] = [name for name in folders if not name.startswith((".", "__MACOSX"))]
        yield from (Path(parent, name) for name in names if not name.startswith("."))


def _read_json_lines(file: InputFile) -> Columns:
    file.size.check(file.label)
    lines = enumerate(map(str.strip, file.stream()), 1)
    rows = [_parse_row(file, number, line) for number, line in lines if line]
    check_records(file.label, rows)
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: [row.get(name, "") for row in rows] for name in names}


def _parse_row(file: InputFile, number: int, line: str) -> dict[str, str]:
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


def _frame_columns(frame: pd.DataFrame) -> Columns:
    columns: Columns = {}
    for name, values in frame.items():
        columns[distinct(str(name), columns)] = [_as_text(value) for value in values]
    return columns


def _as_text(value: object) -> str:
    """Blank if missing, and without half characters, which no output file could hold."""
    if value is None or value is pd.NA or value is pd.NaT:
        return ""
    if not isinstance(value, str):
        return "" if str(value) == "nan" else str(value)
    return value if value.isascii() else _SURROGATE.sub("\ufffd", value)


def _digest(columns: Columns) -> str:
    digest = hashlib.sha256()
    for name, values in columns.items():
        for value in (name, *values):
            digest.update(f"{len(value)}:{value}".encode())
    return digest.hexdigest()


def distinct(name: str, taken: Columns) -> str:
    """The name, with underscores added until it is free."""
    while name in taken:
        name += "_"
    return name


def numbers(size: int) -> list[str]:
    """Names for documents or terms that have none."""
    return [str(number) for number in range(1, size + 1)]

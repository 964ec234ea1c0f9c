"""Raw documents from any source, as named columns of text."""

import hashlib
import json
import os
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from operator import add
from pathlib import Path

import pandas as pd

from crimetopics.decoding import TOO_DEEP, is_too_deep
from crimetopics.errors import InputError, warn
from crimetopics.incidents.limits import check_records
from crimetopics.text.corpora.files import Extent, TextFile
from crimetopics.text.corpora.spreadsheets import distinct, read_spreadsheet

# Mail and news archives number their files, or give them no ending.
_TEXT_SUFFIX = re.compile(r"(\.(txt|text|md|rst|eml|\d*))?")
_SURROGATE = re.compile("[\ud800-\udfff]")
_AS_WRITTEN = json.JSONDecoder(parse_int=str, parse_float=str, strict=False)


@dataclass(frozen=True)
class Table:
    """Columns of equal length. `label` names the source in messages."""

    label: str
    format: str
    sha256: str
    columns: dict[str, list[str]]


def from_file(file: TextFile, kind: str, text_column: str | None, record: list[str]) -> Table:
    file.extent.check_text(str(file.path))
    if kind == "lines":
        columns = {"text": file.lines()}
    elif kind == "jsonl":
        columns = _read_json_lines(file)
    else:
        columns = read_spreadsheet(file, kind, text_column, record)
    return Table(str(file.path), kind, file.sha256(), columns)


def from_folder(
    folder: Path, encoding: str | None, leave_out: Collection[Path], record: list[str]
) -> Table:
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
    return Table(str(folder), "folder", _digest(columns), columns)


def from_frame(frame: pd.DataFrame) -> Table:
    columns: dict[str, list[str]] = {}
    for name, values in frame.items():
        columns[distinct(str(name), columns)] = [_as_text(value) for value in values]
    return Table("the DataFrame", "dataframe", _digest(columns), columns)


def from_strings(texts: Iterable[object]) -> Table:
    column = []
    for number, text in enumerate(texts, 1):
        column.append(_as_text(text))
        if column[-1] and not isinstance(text, str):
            raise InputError(
                f"document {number:,} is of type {type(text).__name__}. Give each as one string."
            )
    return Table("the list", "list", _digest({"text": column}), {"text": column})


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

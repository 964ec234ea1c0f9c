"""Cells that are safe to open in a spreadsheet, and tables that have been through one."""

import csv
import io
import os
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from crimetopics.decoding import encoding_of
from crimetopics.errors import InputError
from crimetopics.formulas import inert
from crimetopics.incidents.limits import check_columns

Table = pd.DataFrame | str | os.PathLike[str]

_DELIMITERS = ",;\t|"


@dataclass(frozen=True)
class Row:
    """A row's cells by heading, and its place in words, numbered as a spreadsheet shows it."""

    place: str
    cells: dict[str, str]


def one_line(text: str) -> str:
    """Text for a cell: on one line, and no formula."""
    return inert(re.sub(r"[\s\x00-\x1f\x7f]+", " ", text).strip())


def plain(cell: str) -> str:
    """A cell without the differences that typing makes: case, spacing and a leading apostrophe."""
    return " ".join(unicodedata.normalize("NFKC", cell).casefold().split()).lstrip("'")


def read_rows(table: Table, name: str, needed: Sequence[str]) -> list[Row]:
    """The rows below the first that has the `needed` headings. `name` stands for a DataFrame."""
    readings: Iterable[list[list[str]]]
    if isinstance(table, pd.DataFrame):
        values = table.astype(object).where(table.notna(), "").to_numpy().tolist()
        readings = [[[str(cell) for cell in line] for line in (table.columns, *values)]]
    else:
        name = os.fspath(table)
        text = _decode(name)
        readings = (_split(text, delimiter) for delimiter in _DELIMITERS)

    for lines in readings:
        for start, line in enumerate(lines):
            headings = [plain(cell).replace(" ", "_") for cell in line]
            if all(heading in headings for heading in needed):
                return _rows(name, headings, lines[start + 1 :], start + 2, needed)
    raise InputError(
        f"{name} has no row with the headings {' and '.join(needed)}. "
        "Check that it is the right file, and keep its headings as they were written."
    )


def _decode(path: str) -> str:
    try:
        data = Path(path).expanduser().read_bytes()
    except OSError as error:
        raise InputError(f"{path} cannot be read ({error.strerror}). Check the path.") from error
    encoding = encoding_of(data)
    if not encoding or data.startswith(b"PK\x03\x04") or "\0" in (text := data.decode(encoding)):
        raise InputError(f"{path} is not a CSV file in a known encoding. Save it as CSV in UTF-8.")
    return text.removeprefix("\ufeff")


def _split(text: str, delimiter: str) -> list[list[str]]:
    try:
        return list(
            csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
        )
    except csv.Error:
        # The wrong delimiter can make one field of the rest of the file.
        return []


def _rows(
    name: str, headings: list[str], lines: list[list[str]], first: int, needed: Sequence[str]
) -> list[Row]:
    check_columns(name, len(headings))
    for heading in needed:
        if headings.count(heading) > 1:
            raise InputError(f"{name} has more than one {heading} column. Keep one to a file.")
    rows = []
    for number, line in enumerate(lines, first):
        place, cells = f"{name}, row {number:,}", [cell.strip() for cell in line]
        if any(cells[len(headings) :]):
            raise InputError(
                f"{place} has more cells than there are headings. Remove the extra ones, "
                "or put quotation marks round a cell that holds the delimiter."
            )
        if any(cells):
            rows.append(Row(place, dict(zip(headings, cells + [""] * len(headings), strict=False))))
    return rows

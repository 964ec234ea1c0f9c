"""Parse one CSV file in data.police.uk's street layout into columns of text."""

import csv
import io
import re
from dataclasses import dataclass
from itertools import islice

import charset_normalizer
import pyarrow as pa
import pyarrow.csv

from crimetopics.errors import InputError
from crimetopics.incidents.sources import Source

# Our name for each column, and its headings by preference. The service's API says "category".
_HEADINGS = {
    "time": ("Month",),
    "longitude": ("Longitude",),
    "latitude": ("Latitude",),
    "category": ("Crime type", "category"),
}
COLUMNS = tuple(_HEADINGS)

_DELIMITERS = ",;\t|"
_MOST_TITLE_LINES = 30


class LayoutError(InputError):
    """The file is not in the street layout."""


@dataclass(frozen=True)
class _Header:
    delimiter: str
    names: list[str]
    end: int  # The first character after it.


def parse_street_csv(source: Source, keep_columns: bool) -> tuple[pa.Table, int]:
    """The rows as text, under the names in `COLUMNS`, and how many were too broken to split."""
    decoded = charset_normalizer.from_bytes(
        source.data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1
    ).best()
    if decoded is None:
        raise LayoutError(f"{source.label} is not a text file. Save it as CSV in UTF-8.")
    text = str(decoded)
    header = _find_header(source.label, text)
    _check_quotes(source.label, text, header)

    wanted = header.names if keep_columns else list(COLUMNS)
    table, uneven = _read(source.label, text, header, wanted)
    mended = [row for line in uneven if (row := _mend(line, header)) is not None]
    if mended:
        columns = dict(zip(header.names, zip(*mended, strict=True), strict=True))
        table = pa.concat_tables([table, pa.table({name: columns[name] for name in wanted})])
    return table, len(uneven) - len(mended)


def _key(heading: str) -> str:
    return re.sub(r"[\W_]+", "", heading).casefold()


def _find_header(label: str, text: str) -> _Header:
    """The first line that names the street layout's columns, whatever its delimiter."""
    best: tuple[list[str], dict[str, int]] | None = None
    for line in islice(re.finditer(r"[^\r\n]{1,100000}", text), _MOST_TITLE_LINES):
        for delimiter in _DELIMITERS:
            cells = [cell.strip() for cell in next(csv.reader([line[0]], delimiter=delimiter))]
            keys = [_key(cell) for cell in cells]
            found = {
                name: keys.index(key)
                for name, headings in _HEADINGS.items()
                for key in map(_key, reversed(headings))
                if key in keys
            }
            if len(found) == len(COLUMNS):
                for index in found.values():
                    if keys.count(keys[index]) > 1:
                        raise InputError(f'{label} has two "{cells[index]}" columns. Remove one.')
                return _Header(delimiter, _column_names(cells, found), line.end())
            if best is None or (len(found), len(cells)) > (len(best[1]), len(best[0])):
                best = cells, found
    if best is None:
        raise LayoutError(f"{label} is empty. Download or export it again.")
    raise LayoutError(_describe_layout(label, *best))


def _describe_layout(label: str, cells: list[str], found: dict[str, int]) -> str:
    absent = [headings[0] for name, headings in _HEADINGS.items() if name not in found]
    seen = ", ".join(cell[:30] for cell in cells[:20] if cell.isprintable())
    cause = "has no coordinates: it lacks" if {"Longitude", "Latitude"} & set(absent) else "lacks"
    return (
        f"{label} {cause} the column{'s' * (len(absent) > 1)} {', '.join(absent)}. "
        f"It has: {seen or 'no readable heading'}. Give a data.police.uk street file, or a CSV "
        "with Month (such as 2024-03), Longitude and Latitude (in degrees) and Crime type."
    )


def _column_names(cells: list[str], found: dict[str, int]) -> list[str]:
    """Our names for our columns, and a distinct name for each of the others."""
    ours = {index: name for name, index in found.items()}
    names: list[str] = []
    for index, cell in enumerate(cells):
        name = ours.get(index) or cell or f"column_{index + 1}"
        while index not in ours and name in (*COLUMNS, *names):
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


def _read(label: str, text: str, header: _Header, wanted: list[str]) -> tuple[pa.Table, list[str]]:
    """The rows with as many fields as the header, and the text of the others."""
    uneven: list[str] = []

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        if row.text.strip():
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
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(wanted, pa.string()), include_columns=wanted
            ),
        )
    except pa.ArrowInvalid as error:
        raise InputError(f"{label} is not valid CSV ({error}). Export it again.") from error
    return table, uneven


def _mend(line: str, header: _Header) -> list[str] | None:
    """A row that differs from the header only by empty fields at its end, made to fit."""
    cells, size = next(csv.reader([line], delimiter=header.delimiter)), len(header.names)
    if len(cells) <= max(map(header.names.index, COLUMNS)) or "".join(cells[size:]).strip():
        return None
    return (cells + [""] * size)[:size]

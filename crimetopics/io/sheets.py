"""Read a workbook's cells as text, having first measured each sheet.

calamine lays out the whole rectangle around a sheet's values, so one stray value in a far corner
would take gigabytes. A sheet's own statement of its size counts cells that are only formatted.
"""

import io
import math
import posixpath
import re
import struct
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, datetime, timedelta
from functools import reduce
from pathlib import Path
from string import ascii_uppercase
from typing import IO, NamedTuple, TypeAlias
from xml.etree import ElementTree
from xml.parsers import expat

import numpy as np
import olefile
from numpy.lib.stride_tricks import sliding_window_view
from python_calamine import (
    CalamineError,
    CalamineWorkbook,
    MergedCellsNotSupported,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from crimetopics.errors import InputError
from crimetopics.io import limits

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")

_PIECE = 2**19
_REFERENCE = re.compile(r"([A-Za-z]{1,7})(\d{1,10})")
# How Excel opens a cell, and the most bytes of the reference that follows, as in XFD1048576".
_USUAL_CELL, _LONGEST_REFERENCE = b'<c r="', 11
# The kinds of record that hold a cell's value, in Excel's two binary formats.
_XLSB_VALUES, _XLSB_ROW = range(2, 12), 0
_XLS_VALUES, _XLS_NUMBERS = (0x06, 0xD6, 0xFD, 0x203, 0x204, 0x205, 0x27E), 0xBD
_XLS_SHEET, _XLS_ENCRYPTED = 0x809, 0x2F


class _Run(NamedTuple):
    """Cells that have values, and the row and column, counted from 1, of the last of them."""

    row: int
    column: int
    cells: int = 1


# None comes between two sheets.
_Runs: TypeAlias = Iterator[_Run | None]


def read_sheets(path: Path, label: str) -> Iterator[tuple[str, list[list[str]]]]:
    """The rows that are not empty of each visible sheet, with its name if there are several."""
    limits.check_loadable(label, path.stat().st_size)
    try:
        parts = _measure(path, label)
        # Given a stream, calamine goes by the contents, so a wrong ending does no harm.
        with path.open("rb") as stream, CalamineWorkbook.from_filelike(stream) as book:
            names = [
                sheet.name
                for sheet in book.sheets_metadata
                if sheet.typ == SheetTypeEnum.WorkSheet
                and sheet.visible == SheetVisibleEnum.Visible
            ]
            for name in names:
                where = f"{label}, sheet {name}" if len(names) > 1 else label
                if name in parts:
                    _check_xlsx(path, parts[name], where)
                yield name if len(names) > 1 else "", _narrowed(list(_rows(book, name)), where)
    except (CalamineError, zipfile.BadZipFile, SyntaxError, expat.ExpatError) as error:
        raise InputError(
            f"cannot read {label} as a workbook ({error}). Remove any password, or save its "
            "sheet as CSV."
        ) from error


def _rows(book: CalamineWorkbook, name: str) -> Iterator[list[str]]:
    """A cell that is merged down several rows belongs to each of them that is not empty."""
    try:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
        ranges = sheet.merged_cell_ranges
    except MergedCellsNotSupported:
        sheet, ranges = book.get_sheet_by_name(name, load_merged_cells=False), []
    left, merges = (sheet.start or (0, 0))[1], defaultdict(list)
    for (top, column), (bottom, _) in ranges:
        merges[top].append((column - left, bottom))
    above: dict[int, tuple[int, str]] = {}
    for number, cells in enumerate(sheet.iter_rows()):
        if cells.count("") == len(cells) or not any(row := [*map(_text, cells)]):
            continue
        above = {column: one for column, one in above.items() if number <= one[0]}
        for column, (_, text) in above.items():
            row[column] = row[column] or text
        for column, bottom in merges.get(number, ()):
            if 0 <= column < len(row):
                above[column] = bottom, row[column]
        yield row


def _text(cell: object) -> str:
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    if isinstance(cell, datetime):
        # A fraction of a day seldom falls exactly on its second.
        return (cell + timedelta(milliseconds=500)).isoformat(" ", "seconds")
    if isinstance(cell, date):
        return cell.isoformat()
    return cell if isinstance(cell, str) and cell.strip() else str(cell).strip()


def _narrowed(rows: list[list[str]], label: str) -> list[list[str]]:
    """A sheet that is too wide only for a stray value loses its empty columns."""
    if not rows or len(rows[0]) <= limits.MOST_COLUMNS:
        return rows
    columns = [column for column in zip(*rows, strict=True) if any(column)]
    limits.check_columns(label, len(columns))
    return [list(row) for row in zip(*columns, strict=True)]


def _measure(path: Path, label: str) -> dict[str, str]:
    """Check the formats that are loaded whole. For xlsx, give the member that holds each sheet."""
    for book in _xls_books(path):
        _check_sheets(_xls_runs(book), label)
    if not zipfile.is_zipfile(path):
        return {}
    with zipfile.ZipFile(path) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
        limits.check_compression(label, path.stat().st_size, unpacked)
        limits.check_loadable(label, unpacked)
        for name in archive.namelist():
            if name == "content.xml":
                with archive.open(name) as stream:
                    _check_sheets(_ods_runs(stream), label)
            elif re.fullmatch(r".*worksheets/[^/]*\.bin", name) and "binaryIndex" not in name:
                _check_sheets(_xlsb_runs(archive.read(name)), label)
        return _xlsx_parts(archive)


def _check_sheets(runs: _Runs, label: str) -> None:
    """Refuse sheets whose rectangles are nearly empty."""
    sheets, filled = [(0, 0)], 0
    for run in runs:
        if run is None:
            sheets.append((0, 0))
        else:
            rows, columns = sheets[-1]
            sheets[-1], filled = (max(rows, run.row), max(columns, run.column)), filled + run.cells
    if limits.is_too_sparse(sum(map(math.prod, sheets)), filled):
        raise _sprawling(label, *max(sheets, key=math.prod))


def _sprawling(label: str, rows: int, columns: int) -> InputError:
    letters = ""
    while columns:
        columns, letter = divmod(columns - 1, 26)
        letters = ascii_uppercase[letter] + letters
    return InputError(
        f"{label} has values as far out as row {rows:,} and column {letters}, past the limit of "
        f"{limits.MOST_SPARSE_CELLS:,} cells for a sheet that is nearly empty. Delete the stray "
        "values (Ctrl+End finds the last), or save the table as CSV."
    )


def _xlsx_parts(archive: zipfile.ZipFile) -> dict[str, str]:
    members = {name.lower().replace("\\", "/"): name for name in archive.namelist()}
    book = next((name for name in members if name.endswith("workbook.xml")), "")
    folder = book.removesuffix("workbook.xml")
    if (links := f"{folder}_rels/workbook.xml.rels") not in members:
        return {}
    targets = {
        link.get("Id"): posixpath.normpath(posixpath.join("/", folder, link.get("Target", "")))[1:]
        for link in ElementTree.fromstring(archive.read(members[links]))
    }
    return {
        sheet.get("name", ""): members[target]
        for sheet in ElementTree.fromstring(archive.read(members[book])).iterfind(".//{*}sheet")
        for key, link in sheet.items()
        if key.endswith("}id") and (target := targets.get(link, "").lower()) in members
    }


def _check_xlsx(path: Path, member: str, label: str) -> None:
    with zipfile.ZipFile(path) as archive:
        with archive.open(member) as stream:
            if _is_plainly_compact(stream):
                return
        with archive.open(member) as stream:
            _check_sheets(_xlsx_runs(stream), label)


def _is_plainly_compact(sheet: IO[bytes]) -> bool:
    """A quick answer for a sheet written as Excel writes it, which counts formatted cells too."""
    rows, columns, values, rest = 0, 0, 0, b""
    while piece := sheet.read(_PIECE):
        text, end, rest = (rest + piece).rpartition(b">")
        if len(rest) > _PIECE or (corner := _far_corner(text + end)) is None:
            return False
        rows, columns = max(rows, corner.row), max(columns, corner.column)
        values += corner.cells
    return not limits.is_too_sparse(rows * columns, values)


def _far_corner(text: bytes) -> _Run | None:
    """The last row and column of these cells, unless one does not open in the usual way."""
    width = len(_USUAL_CELL) + _LONGEST_REFERENCE
    data = np.frombuffer(b" " + text + bytes(width), np.uint8)
    # Every tag that is named "c", with or without a prefix, and whether it opens or closes.
    at = np.flatnonzero(data == ord("c"))
    at = at[np.isin(data[at - 1], list(b"<:/")) & np.isin(data[at + 1], list(b" >\t\r\n"))]
    closing = data[at - 1] == ord("/")
    tags = sliding_window_view(data, width)[at[~closing] - 1].T
    if (list(_USUAL_CELL) != tags[: len(_USUAL_CELL)].T).any():
        return None
    row, column, within = *np.zeros((2, tags.shape[1]), np.int64), np.ones(tags.shape[1], bool)
    for byte in tags[len(_USUAL_CELL) :].astype(np.int64):
        within &= byte != ord('"')
        row = np.where(within & (byte <= ord("9")), 10 * row + byte - ord("0"), row)
        column = np.where(within & (byte > ord("9")), 26 * column + byte % 32, column)
    if within.any():
        return None
    return _Run(int(row.max(initial=0)), int(column.max(initial=0)), int(closing.sum()))


def _column(letters: str) -> int:
    return reduce(lambda number, letter: 26 * number + ord(letter) - 64, letters.upper(), 0)


def _tags(stream: IO[bytes]) -> Iterator[tuple[str, dict[str, str]]]:
    """Each opening tag's name, without its prefix, and its attributes."""
    found: list[tuple[str, dict[str, str]]] = []
    parser = expat.ParserCreate()
    parser.StartElementHandler = lambda name, about: found.append((name.split(":")[-1], about))
    while piece := stream.read(_PIECE):
        parser.Parse(piece)
        yield from found
        found.clear()


def _whole(text: str | None, usual: int) -> int:
    return int(text[:20]) if text and text.isdecimal() else usual


def _xlsx_runs(sheet: IO[bytes]) -> _Runs:
    """A row or a cell that states no place follows the one before."""
    row, column = 0, 0
    for tag, about in _tags(sheet):
        if tag == "row":
            row, column = _whole(about.get("r"), row + 1), 0
        elif tag == "c":
            place = _REFERENCE.fullmatch(about.get("r", ""))
            row, column = (int(place[2]), _column(place[1])) if place else (row, column + 1)
        elif tag in ("v", "is"):
            yield _Run(row, column)


def _ods_runs(content: IO[bytes]) -> _Runs:
    """A row or a cell may stand for any number like it. It counts as one value all the same."""
    row, column = 0, 0
    for tag, about in _tags(content):
        if tag == "table":
            row = 0
            yield None
        elif tag == "table-row":
            row, column = row + _whole(about.get("table:number-rows-repeated"), 1), 0
        elif tag.endswith("table-cell"):
            column += _whole(about.get("table:number-columns-repeated"), 1)
            if any(key.startswith(("office:", "table:formula")) for key in about):
                yield _Run(row, column)


def _xlsb_runs(sheet: bytes) -> _Runs:
    stream, row = io.BytesIO(sheet), 0

    def number() -> int:
        """Seven bits a byte, for as long as the eighth is set."""
        total = 0
        for shift in range(0, 28, 7):
            byte = int.from_bytes(stream.read(1))
            total |= (byte & 0x7F) << shift
            if byte < 0x80:
                break
        return total

    while stream.tell() < len(sheet):
        kind = number()
        place = int.from_bytes(stream.read(number())[:4], "little") + 1
        if kind == _XLSB_ROW:
            row = place
        elif kind in _XLSB_VALUES:
            yield _Run(row, place)


def _xls_books(path: Path) -> list[bytes]:
    """Nothing if the file is of another format, or has damage that is for calamine to name."""
    damage = suppress(OSError, ValueError, OverflowError, struct.error)
    with damage, path.open("rb") as stream, olefile.OleFileIO(stream) as file:
        return [file.openstream(name).read() for name in ("Workbook", "Book") if file.exists(name)]
    return []


def _xls_runs(book: bytes) -> _Runs:
    at = 0
    while at + 8 <= len(book):
        kind, size, row, column = struct.unpack_from("<4H", book, at)
        at += 4 + size
        if kind == _XLS_ENCRYPTED:
            return
        if kind == _XLS_SHEET:
            yield None
        elif kind == _XLS_NUMBERS:
            yield _Run(row + 1, column + (size - 6) // 6, (size - 6) // 6)
        elif kind in _XLS_VALUES:
            yield _Run(row + 1, column + 1)

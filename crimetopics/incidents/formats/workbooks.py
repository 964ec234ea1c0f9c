"""Read the sheets of Excel and OpenDocument workbooks."""

from collections.abc import Iterator, Sequence
from datetime import date, datetime, timedelta
from functools import partial
from itertools import islice
from pathlib import Path

import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from crimetopics.errors import InputError
from crimetopics.incidents import limits
from crimetopics.incidents.columns.choice import MOST_TITLE_LINES, find_header
from crimetopics.incidents.columns.sample import SAMPLE_ROWS, Sample
from crimetopics.incidents.formats.table import Block, Blocks, Table
from crimetopics.incidents.layout import Layout, LayoutError, NoTableError
from crimetopics.incidents.sources import Source

_SHORT = 100


def open_workbook(source: Source, path: Path, layout: Layout) -> Iterator[Table | LayoutError]:
    """Each visible sheet of incidents, or the reason that a sheet holds none."""
    limits.check_loadable(source.label, path.stat().st_size)
    try:
        # Given a stream, calamine goes by the contents, so a wrong ending does no harm.
        with path.open("rb") as stream, CalamineWorkbook.from_filelike(stream) as book:
            names = [
                sheet.name
                for sheet in book.sheets_metadata
                if sheet.typ == SheetTypeEnum.WorkSheet
                and sheet.visible == SheetVisibleEnum.Visible
            ]
            for name in names:
                part = name if len(names) > 1 else ""
                cells = book.get_sheet_by_name(name).iter_rows()
                rows = [texts for row in cells if any(texts := [*map(_text, row)])]
                try:
                    yield _open_sheet(source, part, rows, layout)
                except LayoutError as error:
                    # Notes and summaries are usual, but a long sheet may be incidents.
                    yield error if len(rows) > _SHORT or not part else NoTableError(str(error))
    except CalamineError as error:
        raise InputError(
            f"cannot read {source.label} as a workbook ({error}). Remove any password, or save its "
            "sheet as CSV."
        ) from error


def _open_sheet(source: Source, part: str, rows: list[list[str]], layout: Layout) -> Table:
    label = f"{source.label}, sheet {part}" if part else source.label
    samples = (
        (Sample(label, [" ".join(cell.split()) for cell in row], rows[n : n + SAMPLE_ROWS]), n)
        for n, row in enumerate(islice(rows, MOST_TITLE_LINES), 1)
    )
    if (found := find_header(samples, layout)) is None:
        raise NoTableError(f"{label} is empty. Export it again.")
    choice, start = found

    def blocks(wanted: Sequence[int]) -> Blocks:
        columns = {i: pa.array([row[i] for row in rows[start:]], pa.string()) for i in wanted}
        yield partial(Block, columns)

    return Table(choice, blocks, source.sha256, part)


def _text(cell: object) -> str:
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    if isinstance(cell, datetime):
        # A fraction of a day seldom falls exactly on its second.
        return (cell + timedelta(milliseconds=500)).isoformat(" ", "seconds")
    if isinstance(cell, date):
        return cell.isoformat()
    return cell if isinstance(cell, str) and cell.strip() else str(cell).strip()

"""Tell a file's format from its contents, and open its tables."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from crimetopics.incidents.columns.mapping import find_header
from crimetopics.incidents.formats.delimited import open_delimited
from crimetopics.incidents.formats.tables import Block, Blocks, Table, open_parquet, samples_of
from crimetopics.incidents.layout import Layout, LayoutError, MisfitError, NoTableError
from crimetopics.io.sheets import read_sheets
from crimetopics.io.sources import Source
from crimetopics.io.tables import Sheet
from crimetopics.io.text import UnusableFileError

_SHORT = 100
_BARE_DATE = r"^\d{4}-\d\d-\d\d$"


def open_tables(source: Source, layout: Layout, skipped: list[LayoutError]) -> Iterator[Table]:
    """The file's tables of incidents. Raise `LayoutError` if it has none.

    The reasons for leaving out its other sheets or layers are added to `skipped`.
    """
    found, reasons = False, []
    try:
        for table in _open(source, layout):
            if isinstance(table, LayoutError):
                reasons.append(table)
            else:
                found = True
                yield table
    except (LayoutError, UnusableFileError) as error:
        # Downloads come with notes and licences.
        if source.name.endswith(".txt") and not isinstance(error, MisfitError):
            raise NoTableError(str(error)) from None
        raise (error if isinstance(error, LayoutError) else LayoutError(str(error))) from None
    if not found and not _ends_a_query(source):
        nothing = NoTableError(f"{source.label} holds no table. Export it again.")
        raise min(
            reasons,
            key=lambda reason: (
                isinstance(reason, NoTableError),
                not isinstance(reason, MisfitError),
            ),
            default=nothing,
        )
    skipped.extend(reasons)


def _ends_a_query(source: Source) -> bool:
    """Whether it is the empty reply that comes after an ArcGIS query's last full page."""
    empty = any(page.label == source.label and not page.rows for page in source.pages[-1:])
    return empty and any(page.cut_short for page in source.pages)


def _open(source: Source, layout: Layout) -> Iterator[Table | LayoutError]:
    form = "gis" if source.name.endswith(".kml") else source.format()
    if reader := {"workbook": _open_workbook, "parquet": open_parquet}.get(form):
        with source.on_disk() as path:
            yield from reader(source, path, layout)
    elif form != "gis" and (table := open_delimited(source, layout)):
        yield table
    else:
        from crimetopics.incidents.formats import features  # Plain tables need no GDAL.

        if form == "gis":
            with source.on_disk() as path:
                yield from features.open_features(source, path, layout)
        else:
            yield from features.open_json(source, layout)


def _open_workbook(source: Source, path: Path, layout: Layout) -> Iterator[Table | LayoutError]:
    """Each visible sheet of incidents, or the reason that a sheet holds none."""
    for part, rows in read_sheets(path, source.label):
        try:
            yield _open_sheet(source, part, rows, layout)
        except LayoutError as error:
            # Notes and summaries are usual, but a long sheet may be incidents.
            likely = len(rows) > _SHORT or not part or isinstance(error, MisfitError)
            yield error if likely else NoTableError(str(error))


def _open_sheet(source: Source, part: str, rows: list[list[str]], layout: Layout) -> Table:
    label = f"{source.label}, sheet {part}" if part else source.label
    samples = samples_of(Sheet.from_rows(rows).headers(), label)
    if (found := find_header(samples, layout)) is None:
        raise NoTableError(f"{label} is empty. Export it again.")
    choice, start = found[0], found[1].line

    def blocks(wanted: Sequence[int]) -> Blocks:
        columns = {i: pa.array([row[i] for row in rows[start:]], pa.string()) for i in wanted}
        # A workbook holds a midnight and a bare date alike, so a bare date is no unknown hour.
        for index in set(choice.time.needed()) & set(wanted):
            columns[index] = pc.replace_substring_regex(columns[index], _BARE_DATE, r"\0 00:00:00")
        yield partial(Block, columns)

    return Table(choice, blocks, source.sha256, part)

"""Tell a file's format from its contents, and open its tables."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from crimetopics.incidents.columns.mapping import MOST_TITLE_LINES, find_header
from crimetopics.incidents.columns.sample import SAMPLE_ROWS, Sample
from crimetopics.incidents.formats.delimited import open_delimited
from crimetopics.incidents.formats.features import open_features, open_json
from crimetopics.incidents.formats.tables import Block, Blocks, Table, open_parquet
from crimetopics.incidents.layout import Layout, LayoutError, MisfitError, NoTableError
from crimetopics.io.sheets import read_sheets
from crimetopics.io.sources import Source

_SHORT = 100
_BARE_DATE = r"^\d{4}-\d\d-\d\d$"


def open_workbook(source: Source, path: Path, layout: Layout) -> Iterator[Table | LayoutError]:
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
    samples = (
        (Sample(label, [" ".join(cell.split()) for cell in row], rows[n : n + SAMPLE_ROWS]), n)
        for n, row in enumerate(islice(rows, MOST_TITLE_LINES), 1)
    )
    if (found := find_header(samples, layout)) is None:
        raise NoTableError(f"{label} is empty. Export it again.")
    choice, start = found

    def blocks(wanted: Sequence[int]) -> Blocks:
        columns = {i: pa.array([row[i] for row in rows[start:]], pa.string()) for i in wanted}
        # A workbook holds a midnight and a bare date alike, so a bare date is no unknown hour.
        for index in set(choice.time.needed()) & set(wanted):
            columns[index] = pc.replace_substring_regex(columns[index], _BARE_DATE, r"\0 00:00:00")
        yield partial(Block, columns)

    return Table(choice, blocks, source.sha256, part)


_BINARY: dict[bytes, Callable[[Source, Path, Layout], Iterator[Table | LayoutError]]] = {
    # Zips that are not workbooks have been unpacked by now.
    b"PK\x03\x04": open_workbook,
    b"\xd0\xcf\x11\xe0": open_workbook,
    b"PAR1": open_parquet,
    b"SQLi": open_features,
    b"\x00\x00\x27\x0a": open_features,
    b"fgb\x03": open_features,
}
_JSON = re.compile(rb'\s*(\{\s*["}]|\[\s*[{\[\]"\d])')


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
    except LayoutError as error:
        # Downloads come with notes and licences.
        notes = source.name.endswith(".txt") and not isinstance(error, MisfitError)
        raise (NoTableError(str(error)) if notes else error) from None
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
    head = source.head(256)
    if reader := _BINARY.get(head[:4]):
        with source.on_disk() as path:
            yield from reader(source, path, layout)
    elif source.name.endswith(".kml"):
        with source.on_disk() as path:
            yield from open_features(source, path, layout)
    # Without a byte-order mark and UTF-16's zeros, JSON starts alike in every encoding.
    elif _JSON.match(head.translate(None, b"\0\xef\xbb\xbf\xfe\xff")):
        yield from open_json(source, layout)
    else:
        yield open_delimited(source, layout)

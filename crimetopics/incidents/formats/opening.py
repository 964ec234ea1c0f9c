"""Tell a file's format from its contents, and open its tables."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

from crimetopics.incidents.formats.delimited import open_delimited
from crimetopics.incidents.formats.features import open_features
from crimetopics.incidents.formats.frames import open_parquet
from crimetopics.incidents.formats.records import open_json
from crimetopics.incidents.formats.table import Table
from crimetopics.incidents.formats.workbooks import open_workbook
from crimetopics.incidents.layout import Layout, LayoutError, MisfitError, NoTableError
from crimetopics.incidents.sources import Source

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

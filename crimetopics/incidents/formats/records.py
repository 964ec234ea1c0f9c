"""Read JSON: a list of records, as data.police.uk's API gives, or GeoJSON."""

import json
from collections.abc import Iterator

import pandas as pd

from crimetopics.errors import InputError
from crimetopics.incidents import limits
from crimetopics.incidents.formats.features import open_features
from crimetopics.incidents.formats.frames import open_frame
from crimetopics.incidents.formats.lines import whole_text
from crimetopics.incidents.formats.table import Table
from crimetopics.incidents.layout import Layout, LayoutError, NoTableError
from crimetopics.incidents.sources import Source

_GIS_MARKS = (b'"FeatureCollection"', b'"Feature"', b'"features"')


def open_json(source: Source, layout: Layout) -> Iterator[Table | LayoutError]:
    """The records, with nested values under headings such as location.latitude."""
    with source.on_disk() as path:
        limits.check_loadable(source.label, path.stat().st_size)
        if any(mark in source.head(2**12) for mark in _GIS_MARKS):
            yield from open_features(source, path, layout)
            return
        contents = _parse(whole_text(path.read_bytes(), source.label), source.label)
    wrapped = isinstance(contents, dict)
    if isinstance(contents, dict):
        lists = [value for value in contents.values() if _are_records(value)]
        contents = max(lists, key=len, default=[contents])
    if not isinstance(contents, list) or not _are_records(contents):
        raise NoTableError(f"{source.label} holds no list of incidents. Export it again.")
    source.allowance.check(source.label, rows=len(contents))
    frame = pd.DataFrame([dict(_flattened(record)) for record in contents], dtype=object)
    try:
        yield open_frame(frame, source.label, layout, source.sha256)
    except LayoutError as error:
        # Settings and summaries are objects.
        raise (NoTableError(str(error)) if wrapped else error) from None


def _parse(text: str, label: str) -> object:
    try:
        try:
            return json.loads(text)
        except json.JSONDecodeError as error:
            if error.msg != "Extra data":
                raise
            return [json.loads(line) for line in text.split("\n") if line.strip()]
    except (ValueError, RecursionError) as error:
        raise InputError(f"{label} is not valid JSON ({error}). Download it again.") from error


def _are_records(value: object) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(v, dict) for v in value)


def _flattened(record: dict[str, object], prefix: str = "") -> Iterator[tuple[str, object]]:
    for key, value in record.items():
        if isinstance(value, dict) and "coordinates" not in value:
            yield from _flattened(value, f"{prefix}{key}.")
        elif value is not None:
            yield prefix + key, value

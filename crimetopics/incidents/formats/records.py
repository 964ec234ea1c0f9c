"""Read JSON: a list of records, as data.police.uk's API gives, or GeoJSON."""

import json
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from crimetopics.errors import InputError
from crimetopics.incidents import limits
from crimetopics.incidents.formats.features import open_features
from crimetopics.incidents.formats.frames import open_frame
from crimetopics.incidents.formats.lines import whole_text
from crimetopics.incidents.formats.paging import Page, is_cut_short
from crimetopics.incidents.formats.table import Table
from crimetopics.incidents.layout import Layout, LayoutError, MisfitError, NoTableError
from crimetopics.incidents.sources import Source

_GIS_MARKS = (b'"FeatureCollection"', b'"Feature"', b'"features"', b'"esriGeometry')


def open_json(source: Source, layout: Layout) -> Iterator[Table | LayoutError]:
    """The records, with nested values under headings such as location.latitude."""
    with source.on_disk() as path:
        limits.check_loadable(source.label, path.stat().st_size)
        if any(mark in source.head(2**12) for mark in _GIS_MARKS):
            yield from open_features(source, path, layout)
            return
        contents, cut_short = _parse(path, source.label)
    wrapped = isinstance(contents, dict)
    if isinstance(contents, dict):
        if contents.get("features") == []:
            source.pages.append(Page(source.label, cut_short))
            return
        lists = [value for value in contents.values() if _are_records(value)]
        # An ArcGIS reply can have more fields than features.
        features = contents.get("features")
        contents = features if features in lists else max(lists, key=len, default=[contents])
    if not isinstance(contents, list) or not _are_records(contents):
        raise NoTableError(f"{source.label} holds no list of incidents. Export it again.")
    source.allowance.check(source.label, rows=len(contents))
    records = [dict(_flattened(record)) for record in contents]
    try:
        limits.check_records(source.label, records)
        frame = pd.DataFrame(records, dtype=object)
        del records
        table = open_frame(frame, source.label, layout, source.sha256)
        source.pages.append(Page.of(source.label, cut_short, frame))
        yield table
    except LayoutError as error:
        # Settings and summaries are objects.
        other = wrapped and not isinstance(error, MisfitError)
        raise (NoTableError(str(error)) if other else error) from None


def _parse(path: Path, label: str) -> tuple[object, bool]:
    """The file's contents, and whether it is an ArcGIS reply that more rows follow."""
    text = whole_text(path.read_bytes(), label).encode(errors="replace")
    limits.check_json(label, text)
    return _load(text, label), is_cut_short(text)


def _load(text: bytes, label: str) -> object:
    try:
        try:
            return json.loads(text)
        except json.JSONDecodeError as error:
            if error.msg != "Extra data":
                raise
            return [json.loads(line) for line in text.split(b"\n") if line.strip()]
    except ValueError as error:
        raise InputError(f"{label} is not valid JSON ({error}). Download it again.") from error


def _are_records(value: object) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(v, dict) for v in value)


def _flattened(record: dict[str, object], prefix: str = "") -> Iterator[tuple[str, object]]:
    for key, value in record.items():
        if isinstance(value, dict) and "coordinates" not in value:
            yield from _flattened(value, f"{prefix}{key}.")
        elif value is not None:
            yield prefix + key, value

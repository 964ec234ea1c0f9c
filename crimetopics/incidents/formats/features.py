"""Read the point layers of GIS files, and JSON records."""

import json
import re
import warnings
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
import pyogrio
from pyogrio.errors import DataLayerError, DataSourceError

from crimetopics.errors import InputError
from crimetopics.incidents.formats.tables import Table, not_points, open_frame
from crimetopics.incidents.layout import Layout, LayoutError, MisfitError, NoTableError
from crimetopics.io import limits
from crimetopics.io.paging import Page, is_cut_short
from crimetopics.io.sources import Source
from crimetopics.io.text import Decoder, UnusableFileError
from crimetopics.io.vector import Dataset, open_dataset

_GIS_MARKS = (b'"FeatureCollection"', b'"Feature"', b'"features"', b'"esriGeometry')


def open_features(source: Source, path: Path, layout: Layout) -> Iterator[Table | LayoutError]:
    """Each layer of incidents, or the reason that a layer holds none."""
    if source.name.endswith(".shp") and not {".shx", ".dbf"} <= source.parts.keys():
        raise InputError(
            f"{source.label} lacks its .shx or .dbf file. Keep a shapefile's files together."
        )
    try:
        with open_dataset(path, source.label) as dataset:
            yield from _open_layers(source, dataset, layout)
    except (DataSourceError, DataLayerError, UnicodeError) as error:
        raise InputError(
            f"cannot read {source.label}: it is damaged or incomplete "
            f"({str(error).split(';')[0]}). Export it again."
        ) from error


def _open_layers(source: Source, dataset: Dataset, layout: Layout) -> Iterator[Table | LayoutError]:
    with warnings.catch_warnings(action="ignore"):
        layers = pyogrio.list_layers(dataset.data)
    for name, shape in layers:
        part = name if len(layers) > 1 else ""
        label = f"{source.label}, layer {part}" if part else source.label
        try:
            frame = _read(source, dataset, name if part else None, str(shape), label)
            if frame.empty:
                source.pages.extend([Page(label, dataset.cut_short)] * dataset.is_json)
                raise NoTableError(f"{label} has no features. Export it again.")
            table = open_frame(frame, label, layout, source.sha256, part)
            if dataset.is_json:
                source.pages.append(Page.from_table(label, dataset.cut_short, frame))
            yield table
        except LayoutError as error:
            yield error


def _read(
    source: Source, dataset: Dataset, layer: str | None, shape: str, label: str
) -> pd.DataFrame:
    if "Polygon" in shape or "Line" in shape:
        raise not_points(label)
    # GDAL's notes on a file's conformance are for programmers.
    with warnings.catch_warnings(action="ignore"):
        about = pyogrio.read_info(dataset.data, layer, **dataset.options)
        source.limits.check(label, rows=about["features"])
        # GDAL would guess at dates, and move times with different offsets to UTC.
        options = {"DATE_AS_STRING": "YES"} if about["driver"] == "GeoJSON" else {}
        frame: pd.DataFrame = pyogrio.read_dataframe(
            dataset.data,
            layer,
            datetime_as_string=True,
            on_invalid="ignore",
            **dataset.options,
            **options,
        )
    # A shapefile's count includes deleted features.
    stated = {"ESRI Shapefile": 0}.get(about["driver"], about["features"])
    if len(frame) < (stated := _features_written(dataset.data) if options else stated):
        raise DataLayerError(f"only {len(frame):,} of its {stated:,} features can be read")
    return frame


def _features_written(data: Path | bytes) -> int:
    """GDAL passes silently over a GeoJSON feature that it cannot read."""
    text = data if isinstance(data, bytes) else data.read_bytes()
    keys = Counter(re.findall(rb'"(geometry|properties|crs)"\s*:', text))
    return min(keys[b"geometry"], max(keys[b"properties"] - keys[b"crs"], 0))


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
    source.limits.check(source.label, rows=len(contents))
    records = [dict(_flattened(record)) for record in contents]
    try:
        limits.check_records(source.label, records)
        frame = pd.DataFrame(records, dtype=object)
        del records
        table = open_frame(frame, source.label, layout, source.sha256)
        source.pages.append(Page.from_table(source.label, cut_short, frame))
        yield table
    except (LayoutError, UnusableFileError) as error:
        # Settings and summaries are objects.
        other = wrapped and not isinstance(error, MisfitError)
        raise (NoTableError(str(error)) if other else error) from None


def _parse(path: Path, label: str) -> tuple[object, bool]:
    """The file's contents, and whether it is an ArcGIS reply that more rows follow."""
    text = b"".join(Decoder().as_utf8([path.read_bytes()], label))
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

"""Read the point layers of GIS files."""

import re
import warnings
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
import pyogrio
from pyogrio.errors import DataLayerError, DataSourceError

from crimetopics.errors import InputError
from crimetopics.incidents.formats.datasets import Dataset, open_dataset
from crimetopics.incidents.formats.frames import not_points, open_frame
from crimetopics.incidents.formats.paging import Page
from crimetopics.incidents.formats.table import Table
from crimetopics.incidents.layout import Layout, LayoutError, NoTableError
from crimetopics.incidents.sources import Source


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
                source.pages.append(Page.of(label, dataset.cut_short, frame))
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
        source.allowance.check(label, rows=about["features"])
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

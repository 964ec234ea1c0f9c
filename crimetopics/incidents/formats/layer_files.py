"""Find and read the layers in a GIS file, a zip or a folder."""

import re
import tempfile
import warnings
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import TypeAlias

import geopandas as gpd
import pyarrow.parquet as pq
import pyogrio

from crimetopics.gdal_paths import gdal_source
from crimetopics.incidents import limits
from crimetopics.incidents.formats.datasets import Dataset, open_dataset
from crimetopics.incidents.formats.paging import cut_short
from crimetopics.incidents.formats.points import (
    TEXT_TABLES,
    as_points,
    read_point_tables,
)
from crimetopics.incidents.formats.sheets import WORKBOOKS
from crimetopics.incidents.sources import explained

# Each layer's name, and a function that reads it.
Readers: TypeAlias = Mapping[str, Callable[[], gpd.GeoDataFrame]]

# Files of a later group, which are often notes, are looked at only if there are none of an earlier.
_ENDINGS = (
    (".shp", ".gpkg", ".geojson", ".kml", ".kmz", ".tab", ".mif", ".fgb", ".gdb"),
    (".gml", ".json", ".parquet", ".geoparquet"),
    (".csv", ".tsv"),
)
_WKT_SHAPE = re.compile(rb"(?:POLYGON|LINESTRING)[ ZM]*\(", re.IGNORECASE)
_WKT_OPTIONS = {"GEOM_POSSIBLE_NAMES": "WKT,*geom,geometry,shape", "KEEP_GEOM_COLUMNS": "NO"}


@contextmanager
def open_layers(path: Path, label: str) -> Iterator[Readers]:
    """The layers that have a column of shapes. In a zip or a folder they go by their files."""
    with ExitStack() as stack, warnings.catch_warnings():
        # GDAL's advice about open rings is for programmers, and `on_invalid` closes them.
        warnings.filterwarnings("ignore", "Non closed ring", RuntimeWarning)
        if path.suffix.lower() == ".zip":
            path = stack.enter_context(_unzipped(path, label))
        if not path.is_dir() or path.suffix.lower() == ".gdb":
            yield _readers(path, label, stack)
            return
        files = _gis_files(path)
        stems = Counter(file.stem for file in files)
        readers: dict[str, Callable[[], gpd.GeoDataFrame]] = {}
        for file in files:
            name = file.stem if stems[file.stem] == 1 else "-".join(file.relative_to(path).parts)
            own = _readers(file, label, stack)
            prefix = f"{name}-" * (len(files) > 1)
            readers |= {name if len(own) == 1 else prefix + key: read for key, read in own.items()}
        yield readers


def _gis_files(folder: Path) -> list[Path]:
    visible = [
        path
        for path in sorted(folder.rglob("*"))
        if not any(part.startswith(".") for part in path.relative_to(folder).parts)
    ]
    groups = ([path for path in visible if path.suffix.lower() in group] for group in _ENDINGS)
    return next(filter(None, groups), [])


@contextmanager
def _unzipped(path: Path, label: str) -> Iterator[Path]:
    _check_zip(path, label)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        with zipfile.ZipFile(path) as archive, explained(label):
            archive.extractall(folder)
        yield Path(folder)


def _check_zip(path: Path, label: str) -> None:
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
    limits.Allowance().check(label, size=sum(m.file_size for m in members), files=len(members))
    # Padding makes up nearly all of a shapefile's table, which can shrink hundreds of times.
    others = sum(m.file_size for m in members if not m.filename.lower().endswith(".dbf"))
    limits.check_compression(label, path.stat().st_size, others)


def _readers(path: Path, label: str, stack: ExitStack) -> Readers:
    ending = path.suffix.lower()
    if ending in TEXT_TABLES and _has_wkt_shapes(path):
        table = Dataset(stack.enter_context(gdal_source(path)), _WKT_OPTIONS)
        return {path.stem: partial(_read, table, None)}
    if ending in (*TEXT_TABLES, *WORKBOOKS):
        return {name: layer.copy for name, layer in read_point_tables(path, label).items()}
    if ending in (".parquet", ".geoparquet"):
        return {path.stem: partial(_read_parquet, path, label)}
    if ending in (".feather", ".arrow"):
        return {path.stem: partial(gpd.read_feather, path)}
    if ending == ".kmz":
        _check_zip(path, label)
    dataset = stack.enter_context(open_dataset(path, label))
    if dataset.cut_short:
        raise cut_short(label, "merge all the pages into one layer in your GIS")
    names = gpd.list_layers(dataset.data).dropna()["name"]
    if len(names) == 1 and isinstance(dataset.data, bytes):
        return {path.stem: partial(_read, dataset, None)}
    return {name: partial(_read, dataset, name) for name in names}


def _has_wkt_shapes(path: Path) -> bool:
    with path.open("rb") as stream:
        return bool(_WKT_SHAPE.search(stream.read(2**16)))


def _read(dataset: Dataset, layer: str | None) -> gpd.GeoDataFrame:
    return pyogrio.read_dataframe(dataset.data, layer, on_invalid="fix", **dataset.options)


def _read_parquet(path: Path, label: str) -> gpd.GeoDataFrame:
    about = pq.read_metadata(path)
    limits.Allowance().check(label, rows=about.num_rows)
    if b"geo" in (about.metadata or {}):
        return gpd.read_parquet(path)
    return as_points(pq.read_table(path).to_pandas(), label)

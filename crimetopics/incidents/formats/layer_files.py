"""Find and read the layers in a GIS file, a zip, a folder or a table of coordinates."""

import re
import tempfile
import warnings
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import TypeAlias

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyogrio
import shapely
from pyproj import CRS
from pyproj.exceptions import CRSError

from crimetopics.errors import InputError
from crimetopics.geometry import DEGREES
from crimetopics.incidents.columns.location import choose_place
from crimetopics.incidents.columns.sample import SAMPLE_ROWS, Sample
from crimetopics.incidents.layout import Layout
from crimetopics.incidents.parsing.coordinates import PlaceColumns, read_places
from crimetopics.incidents.values import BLANKS, parse_numbers
from crimetopics.io import limits
from crimetopics.io.lines import InputFile
from crimetopics.io.paging import cut_short
from crimetopics.io.sheets import WORKBOOKS
from crimetopics.io.sources import explained
from crimetopics.io.tables import Sheet, open_sheets
from crimetopics.io.vector import Dataset, gdal_source, open_dataset

_TEXT_TABLES = (".csv", ".tsv", ".txt")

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
        warnings.filterwarnings("ignore", ".*open option DATE_AS_STRING", RuntimeWarning)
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
    limits.ReadLimits().check(label, size=sum(m.file_size for m in members), files=len(members))
    # Padding makes up nearly all of a shapefile's table, which can shrink hundreds of times.
    others = sum(m.file_size for m in members if not m.filename.lower().endswith(".dbf"))
    limits.check_compression(label, path.stat().st_size, others)


def _readers(path: Path, label: str, stack: ExitStack) -> Readers:
    ending = path.suffix.lower()
    if ending in _TEXT_TABLES and _has_wkt_shapes(path):
        table = Dataset(stack.enter_context(gdal_source(path)), _WKT_OPTIONS)
        return {path.stem: partial(_read, table, None)}
    if ending in (*_TEXT_TABLES, *WORKBOOKS):
        return {name: layer.copy for name, layer in _read_point_tables(path, label).items()}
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
    # GDAL would take 15/02/17 in GeoJSON for a day of 2015.
    options = {"DATE_AS_STRING": "YES"} if dataset.is_json else dataset.options
    return pyogrio.read_dataframe(dataset.data, layer, on_invalid="fix", **options)


def _read_parquet(path: Path, label: str) -> gpd.GeoDataFrame:
    about = pq.read_metadata(path)
    limits.ReadLimits().check(label, rows=about.num_rows)
    if b"geo" in (about.metadata or {}):
        return gpd.read_parquet(path)
    return as_points(pq.read_table(path).to_pandas(), label)


def _read_point_tables(path: Path, label: str) -> dict[str, gpd.GeoDataFrame]:
    """The points of a text file, or of each sheet that has some.

    They are in the system of a .prj file beside it, or else in WGS 84 if they can be degrees.
    Otherwise they have no CRS.
    """
    sheets = list(open_sheets(InputFile(path, label), typed=True))
    crs = _stated_crs(path.with_suffix(".prj"))
    found = {sheet.name: _below_a_header(sheet, label, crs) for sheet in sheets}
    if not (layers := {name: layer for name, layer in found.items() if layer is not None}):
        headings = (header.cells for sheet in sheets for header in sheet.headers())
        raise _no_coordinates(label, next(headings, []))
    return layers


def as_points(table: pd.DataFrame, label: str) -> gpd.GeoDataFrame:
    """The points of a DataFrame, in WGS 84 if they can be degrees and otherwise with no CRS."""
    headings = [str(name) for name in table.columns]
    rows = table.astype("string").fillna("").to_numpy().tolist()
    if (place := _find_place(Sample(label, headings, rows[:SAMPLE_ROWS]), None)) is None:
        raise _no_coordinates(label, headings)
    return _points(headings, rows, place, None)


def _stated_crs(path: Path) -> CRS | None:
    try:
        return CRS.from_user_input(InputFile(path, str(path)).text()) if path.is_file() else None
    except (CRSError, InputError) as error:
        raise InputError(f"{path} names no known coordinate system. Mend or remove it.") from error


def _below_a_header(sheet: Sheet, label: str, crs: CRS | None) -> gpd.GeoDataFrame | None:
    for header in sheet.headers():
        sample = [row for row in header.sample if any(row)]
        if (place := _find_place(Sample(label, header.headings, sample), crs)) is not None:
            rows = [row.cells for row in sheet.rows(header)[1:] if any(row.cells)]
            return _points(header.headings, rows, place, crs)
    return None


def _find_place(sample: Sample, crs: CRS | None) -> PlaceColumns | None:
    try:
        return choose_place(sample, Layout(crs=crs), set())
    except InputError as error:
        cause = str(error).partition(" Say which with")[0]
        raise InputError(f"{cause} Keep one pair of columns of coordinates.") from error


def _points(
    headings: list[str], rows: list[list[str]], place: PlaceColumns, crs: CRS | None
) -> gpd.GeoDataFrame:
    columns = [
        pa.array([row[index].strip() if index < len(row) else "" for row in rows], pa.string())
        for index in range(len(headings))
    ]
    points = read_places(columns[place.x], columns[place.y], place).points.T
    placed = np.isfinite(points).all(axis=1) & points.any(axis=1)
    degrees = (np.abs(points) <= (180, 90)).all(axis=1)
    if crs is None and 2 * np.count_nonzero(placed & degrees) > np.count_nonzero(placed):
        crs, placed = DEGREES, placed & degrees
    written = "".join(columns[place.x][:SAMPLE_ROWS].to_pylist())
    mark = "." if "." in written else "," * ("," in written)
    values = {
        heading: _typed(column, mark)
        for heading, column in zip(headings, columns, strict=True)
        if heading and heading != "geometry"
    }
    shapes = np.full(len(points), None)
    shapes[placed] = shapely.points(points[placed])
    return gpd.GeoDataFrame(values, geometry=shapes, crs=crs)


def _typed(column: pa.Array, decimal_mark: str) -> pd.Series:
    """Numbers if every value is one, and otherwise text. `decimal_mark` is the coordinates'."""
    text: pd.Series = column.to_pandas()
    bare = text
    for mark in ".,":
        grouped = text.str.fullmatch(rf"[1-9]\d{{0,2}}([{mark} \xa0]\d{{3}})+")
        if grouped.any() and not decimal_mark and mark == ",":
            return text  # 1,200 could be just over one.
        if decimal_mark and mark != decimal_mark:
            bare = bare.mask(grouped, text.str.replace(r"\D", "", regex=True))
    numbers = parse_numbers(pa.array(bare, pa.string()))
    blank = text.str.lower().isin(BLANKS).to_numpy()
    return pd.Series(numbers) if (blank | ~np.isnan(numbers)).all() else text


def _no_coordinates(label: str, headings: Sequence[str]) -> InputError:
    return InputError(
        f"{label} has no coordinates. {Sample(label, headings, []).listed()} Head two columns "
        "Longitude and Latitude, or Easting and Northing, or give a GIS file."
    )

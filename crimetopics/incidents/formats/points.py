"""Read a table of coordinates, such as a CSV file of pubs, as a layer of points."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow as pa
import shapely
from pyproj import CRS
from pyproj.exceptions import CRSError

from crimetopics.errors import InputError
from crimetopics.geometry import DEGREES
from crimetopics.incidents.columns.choice import MOST_TITLE_LINES
from crimetopics.incidents.columns.sample import SAMPLE_ROWS, Sample
from crimetopics.incidents.columns.where import choose_place
from crimetopics.incidents.formats.lines import small_table
from crimetopics.incidents.formats.sheets import WORKBOOKS, read_sheets
from crimetopics.incidents.layout import Layout
from crimetopics.incidents.parsing.coordinates import read_places
from crimetopics.incidents.values import BLANKS, parse_numbers

TEXT_TABLES = (".csv", ".tsv", ".txt")


def read_point_tables(path: Path, label: str) -> dict[str, gpd.GeoDataFrame]:
    """The points of a text file, or of each sheet that has some.

    They are in the system of a .prj file beside it, or else in WGS 84 if they can be degrees.
    Otherwise they have no CRS.
    """
    if path.suffix.lower() in WORKBOOKS:
        tables = dict(read_sheets(path, label))
    else:
        tables = {"": max(small_table(path, label), key=_evenness)}
    crs = _stated_crs(path.with_suffix(".prj"))
    found = {name: _below_a_header(rows, label, crs) for name, rows in tables.items()}
    if not (layers := {name: layer for name, layer in found.items() if layer is not None}):
        raise _no_coordinates(label, next(filter(None, tables.values()), [[]])[0])
    return layers


def as_points(table: pd.DataFrame, label: str) -> gpd.GeoDataFrame:
    """The same of a DataFrame."""
    headings = [str(name) for name in table.columns]
    rows = table.astype("string").fillna("").to_numpy().tolist()
    if (layer := _points(headings, rows, label, None)) is None:
        raise _no_coordinates(label, headings)
    return layer


def _evenness(rows: list[list[str]]) -> tuple[float, int]:
    """Greater for the right delimiter, which gives most rows the same number of fields."""
    widths, counts = np.unique([len(row) for row in rows[:SAMPLE_ROWS]] or [0], return_counts=True)
    usual = int(widths[counts.argmax()])
    headed = any(
        len(row) == usual and not any(char.isdigit() for char in row[-1][:1])
        for row in rows[:MOST_TITLE_LINES]
    )
    return (usual > 1) * (counts.max() / counts.sum() + headed), usual


def _stated_crs(path: Path) -> CRS | None:
    try:
        return CRS.from_user_input(path.read_text("utf-8-sig")) if path.is_file() else None
    except (CRSError, UnicodeError) as error:
        raise InputError(f"{path} names no known coordinate system. Mend or remove it.") from error


def _below_a_header(rows: list[list[str]], label: str, crs: CRS | None) -> gpd.GeoDataFrame | None:
    tries = (
        _points([" ".join(cell.split()) for cell in row], rows[number:], label, crs)
        for number, row in enumerate(islice(rows, MOST_TITLE_LINES), 1)
    )
    return next((layer for layer in tries if layer is not None), None)


def _points(
    headings: list[str], rows: list[list[str]], label: str, crs: CRS | None
) -> gpd.GeoDataFrame | None:
    try:
        place = choose_place(Sample(label, headings, rows[:SAMPLE_ROWS]), Layout(crs=crs), set())
    except InputError as error:
        cause = str(error).partition(" Say which with")[0]
        raise InputError(f"{cause} Keep one pair of columns of coordinates.") from error
    if place is None:
        return None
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

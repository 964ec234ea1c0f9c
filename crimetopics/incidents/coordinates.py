"""Turn two columns of text into longitude and latitude."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike
from pyproj import CRS
from pyproj.exceptions import CRSError

from crimetopics.arrays import Bools, Floats
from crimetopics.errors import InputError
from crimetopics.geometry import DEGREES, project
from crimetopics.incidents.values import is_blank, parse_numbers

_THOUSANDS_MARK = r"[,'\p{Zs}]"
_GROUPED = rf"^\s*-?\d{{1,3}}({_THOUSANDS_MARK}\d{{3}})+(\.\d+)?\s*$"
# No town lies wholly within this many metres or feet of a grid's origin.
_LEAST_ON_A_GRID = 1000
# Grids are often used somewhat beyond the area that they were made for.
_DEGREES_OF_GRACE = 5


def as_crs(given: object) -> CRS:
    """The coordinate system of a setting such as "EPSG:27700"."""
    try:
        crs = CRS.from_user_input(given)
    except CRSError:
        crs = None
    if crs is None or not (crs.is_projected or crs.is_geographic):
        raise InputError(
            f'--crs is "{given}", which is not a known system of map coordinates. '
            "Give an EPSG code, such as EPSG:27700 for the British National Grid."
        )
    return crs


def parse_degrees(x: pa.ChunkedArray, y: pa.ChunkedArray, crs: CRS | None, where: str) -> Floats:
    """points[n, 2] in WGS 84: NaN for an absent location, and infinite for an unreadable one.

    `where` names the two columns in messages.
    """
    projected = crs is not None and crs.is_projected
    points = np.column_stack([_numbers(column, projected) for column in (x, y)])
    placed = np.isfinite(points).all(axis=1) & points.any(axis=1)
    if not placed.any():
        if len(garbled := np.flatnonzero(np.isinf(points).any(axis=1))) > 1:
            row = int(garbled[0])
            raise InputError(
                f'{where} are not numbers; the first are "{x[row]}" and "{y[row]}". Write them as '
                "plain decimals, or name other columns with --x-column and --y-column."
            )
        return points

    row = int(placed.argmax())
    stated = f'{where}, such as "{x[row]}" and "{y[row]}",'
    if not projected:
        _check_degrees(points[placed], stated)
    elif _most((np.abs(points[placed]) < _LEAST_ON_A_GRID).all(axis=1)):
        raise InputError(
            f"{stated} are too small for the grid given with --crs. If they are degrees, leave "
            "--crs out; otherwise name the grid's columns with --x-column and --y-column."
        )
    if crs is not None:
        points[placed] = project(points[placed], crs, DEGREES)
        if not _most(_within_area_of_use(points[placed], crs)):
            raise InputError(
                f"{stated} lie far outside the area that {crs.name} is for. Check --crs, and that "
                "--x-column is the easting and --y-column the northing."
            )
    return points


def _numbers(column: pa.ChunkedArray, projected: bool) -> Floats:
    blank = is_blank(column)
    numbers = parse_numbers(column)
    # On a grid "360,667" is a whole number. In degrees, "51,518" has a decimal comma.
    if projected:
        grouped = np.asarray(pc.match_substring_regex(column, _GROUPED))
        joined = pc.replace_substring_regex(column, _THOUSANDS_MARK, "")
        # Among ungrouped values, "683,983" is a place near the grid's axis.
        thousands = np.isnan(numbers) | _most(grouped[~blank & (numbers != 0)])
        numbers = np.where(grouped & thousands, parse_numbers(joined), numbers)
    return np.where(np.isnan(numbers) & ~blank, np.inf, numbers)


def _most(rows: ArrayLike) -> bool:
    return bool(2 * np.count_nonzero(rows) > np.size(rows))


def _check_degrees(points: Floats, stated: str) -> None:
    if not _most((np.abs(points) > (180, 90)).any(axis=1)):
        return
    if _most((np.abs(points) <= (90, 180)).all(axis=1)):
        raise InputError(
            f"{stated} seem swapped, since no latitude exceeds 90. Name the longitude with "
            "--x-column and the latitude with --y-column."
        )
    raise InputError(
        f"{stated} are not degrees. Name their coordinate system with --crs, such as "
        "--crs EPSG:27700 for the British National Grid."
    )


def _within_area_of_use(degrees: Floats, crs: CRS) -> Bools:
    west, south, east, north = crs.area_of_use.bounds if crs.area_of_use else (-180, -90, 180, 90)
    width = east - west + 360 * (east < west)
    longitude, latitude = np.nan_to_num(degrees, nan=1000, posinf=1000, neginf=1000).T
    across = (longitude - west + _DEGREES_OF_GRACE) % 360 <= width + 2 * _DEGREES_OF_GRACE
    up = (south - _DEGREES_OF_GRACE <= latitude) & (latitude <= north + _DEGREES_OF_GRACE)
    return np.asarray(across & up)

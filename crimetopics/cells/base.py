"""Checks of the arguments that every kind of cell takes."""

import numpy as np
import shapely
from numpy.typing import ArrayLike
from pyproj import CRS
from pyproj.exceptions import CRSError

from crimetopics.arrays import Floats, Ints
from crimetopics.errors import InputError
from crimetopics.geometry import repaired

CRSLike = CRS | str | int


def as_points(points: ArrayLike) -> Floats:
    """The points as an array [n, 2], which may be empty."""
    remedy = "Give an (x, y) row of numbers for each point."
    try:
        array = np.asarray(points, float)
    except (TypeError, ValueError) as error:
        raise InputError(f"the points are not a table of numbers. {remedy}") from error
    if array.size and (array.ndim != 2 or array.shape[1] != 2):
        raise InputError(f"the points have the shape {array.shape}. {remedy}")
    return array.reshape(-1, 2)


def as_counts(counts: ArrayLike | None, points: int) -> Ints:
    """The incidents at each of so many points: one, unless they are given."""
    array = np.ones(points, np.int64) if counts is None else np.asarray(counts)
    numbers = array.shape == (points,) and array.dtype.kind in "iuf" and np.isfinite(array).all()
    if not numbers or not ((array >= 0) & (array == array.round())).all():
        raise InputError(f"the counts must be {points:,} whole numbers from 0, one for each point.")
    return array.astype(np.int64, copy=False)


def as_study_area(outline: shapely.Geometry) -> shapely.Geometry:
    """A repaired copy of the outline, prepared for many tests against it."""
    if not isinstance(outline, shapely.Geometry):
        raise InputError(
            f"the study area is a {type(outline).__name__}. Give a shapely polygon in metres, "
            "such as a projected GeoDataFrame's union_all()."
        )
    area = repaired(outline)
    if area.is_empty:
        raise InputError("the study area encloses no ground. Give a polygon.")
    shapely.prepare(area)
    return area


def metric_crs(crs: CRSLike | None) -> CRS | None:
    """The coordinate system, which must be projected and in metres."""
    if crs is None:
        return None
    remedy = "Give a projected one in metres, such as a UTM zone or EPSG:27700."
    try:
        system = CRS.from_user_input(crs)
    except CRSError as error:
        raise InputError(f"{crs!r} is not a known CRS. {remedy}") from error
    if not system.is_projected or system.axis_info[0].unit_conversion_factor != 1:
        raise InputError(f"cells cannot be measured in the CRS {system.name}. {remedy}")
    return system

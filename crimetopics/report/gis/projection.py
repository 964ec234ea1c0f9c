"""Move layers to the coordinate system that a user or a format asks for."""

import math

import geopandas as gpd
import numpy as np
import shapely
from pyproj import CRS
from pyproj.exceptions import ProjError
from shapely.affinity import translate

from crimetopics.arrays import Floats, Geometries
from crimetopics.errors import InputError, Notice, warn
from crimetopics.geometry import DEGREES, all_repaired, inner_points, project, repaired
from crimetopics.warning_codes import Code

# About a millimetre.
_DECIMALS = 8
# In metres. A longer edge would bend by more than a centimetre or so.
_LONGEST_EDGE = 500
# No projection stretches one of a city's shapes this much more than another, unless it tears it.
_TORN = 10


def check_crs(cells: gpd.GeoDataFrame, crs: CRS, notices: list[Notice]) -> None:
    """Refuse a system that cannot hold the study area, and warn of one meant for elsewhere."""
    place = shapely.get_coordinates(cells.geometry.iloc[len(cells) // 2])[:1]
    try:
        held = bool(np.isfinite(project(place, cells.crs, crs)).all())
    except ProjError:
        held = False
    if not held:
        raise _unfit(crs)
    if use := crs.area_of_use:
        longitude, latitude = project(place, cells.crs, DEGREES)[0]
        width = (use.east - use.west) % 360 or 360
        if (longitude - use.west + 1) % 360 > width + 2 or not (
            use.south - 1 <= latitude <= use.north + 1
        ):
            finding = f"{crs.name} is meant for another part of the world."
            warn(Notice(Code.DISTANT_CRS, f"{finding} Check --crs.", finding), notices)


def reprojected(table: gpd.GeoDataFrame, crs: CRS) -> gpd.GeoDataFrame:
    """A layer that is in metres, moved to `crs`. In degrees, shapes are cut at the antimeridian."""
    if not isinstance(table, gpd.GeoDataFrame) or table.crs == crs:
        return table
    given = table.geometry.to_numpy()
    shapes = shapely.transform(
        shapely.segmentize(given, _LONGEST_EDGE), lambda points: project(points, table.crs, crs)
    )
    if not np.isfinite(shapely.get_coordinates(shapes)).all():
        raise _unfit(crs)
    if (drawn := shapely.length(given) > 0).any():
        if crs.is_geographic:
            half_turn = round(math.pi / crs.axis_info[0].unit_conversion_factor)
            west, _, east, _ = shapely.bounds(shapes).T
            crossing = east - west > half_turn
            shapes[crossing] = [_cut(shape, half_turn) for shape in shapes[crossing]]
        else:
            stretch = shapely.length(shapes[drawn]) / shapely.length(given[drawn])
            if stretch.max() > _TORN * stretch.min():
                raise _unfit(crs)
        shapes = all_repaired(shapes) if shapely.area(given).any() else shapes
    return table.set_geometry(gpd.GeoSeries(shapes, table.index, crs))


def in_degrees(table: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    """A layer as GeoJSON and KML want it: WGS 84, rounded, with outlines anticlockwise."""
    table = reprojected(table, DEGREES)
    shapes = shapely.orient_polygons(_rounded(table.geometry.to_numpy()))
    return table.set_geometry(gpd.GeoSeries(shapes, table.index, DEGREES))


def places(table: gpd.GeoDataFrame, crs: CRS) -> Floats:
    """A point [n, 2] on each shape, with no more digits than a centimetre needs."""
    points = inner_points(table.geometry.to_numpy())
    return project(points, table.crs, crs).round(_DECIMALS - 1 if crs.is_geographic else 2)


def _cut(shape: shapely.Geometry, half_turn: int) -> shapely.Geometry:
    def unwrap(points: Floats) -> Floats:
        return np.column_stack([points[:, 0] % (2 * half_turn), points[:, 1]])

    whole = shapely.transform(shape, unwrap)
    whole = repaired(whole) if shapely.get_dimensions(shape) == 2 else whole
    east = shapely.box(0, -half_turn, half_turn, half_turn)
    return shapely.union(whole & east, translate(whole - east, -2 * half_turn))


def _rounded(shapes: Geometries) -> Geometries:
    rounded: Geometries = shapely.transform(shapes, lambda points: points.round(_DECIMALS))
    # Rounding can make close edges cross. Those few shapes keep all their digits.
    return np.where(shapely.is_valid(rounded), rounded, shapes)


def _unfit(crs: CRS) -> InputError:
    return InputError(
        f"{crs.name} cannot hold the study area. Give --crs a system that is meant for it."
    )

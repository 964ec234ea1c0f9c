"""Small geometric tools that reading, cells and exports share."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd
import shapely
from pyproj import CRS, Transformer

from crimetopics.arrays import Floats, Geometries, Ints

DEGREES = CRS.from_epsg(4326)


def utm_zone(longitude: float, latitude: float) -> CRS:
    """The UTM zone of a place. It shares GPS's datum, so no grid file can change a result."""
    return CRS.from_epsg((32601 if latitude >= 0 else 32701) + int((longitude + 180) // 6) % 60)


def project(points: Floats, source: CRS, target: CRS) -> Floats:
    """Transform points[n, 2], east first. A point that the target cannot hold becomes infinite."""
    return np.column_stack(_transformer(source, target).transform(*points.T))


@lru_cache
def _transformer(source: CRS, target: CRS) -> Transformer:
    """Finding one takes longer than using it on a city."""
    return Transformer.from_crs(source, target, always_xy=True)


def project_shapes(shapes: Geometries, source: CRS, target: CRS) -> Geometries:
    """Transform valid polygons. One that the target cannot hold becomes empty."""
    # A straight edge bends, so long ones are first cut short.
    dense = shapely.segmentize(shapes, 0.005 if source.is_geographic else 500)
    moved = shapely.transform(dense, lambda points: project(points, source, target))
    corners, owners = shapely.get_coordinates(moved, return_index=True)
    moved[owners[~np.isfinite(corners).all(axis=1)]] = shapely.Polygon()
    return all_repaired(moved)


def project_shape(shape: shapely.Geometry, source: CRS, target: CRS) -> shapely.Geometry:
    """Repair and transform one polygon or multipolygon."""
    return project_shapes(np.array([repaired(shape)]), source, target)[0]


def repaired(shape: shapely.Geometry | None) -> shapely.Geometry:
    """The area that a shape encloses, as a valid, flat polygon or multipolygon. May be empty."""
    if shape is None:
        return shapely.Polygon()
    if shape.geom_type in ("Polygon", "MultiPolygon") and shape.is_valid:
        return shapely.force_2d(shape)
    valid = shapely.make_valid(shapely.force_2d(shape), method="structure", keep_collapsed=False)
    parts = shapely.get_parts(valid)
    polygons = [repaired(part) for part in parts[shapely.area(parts) > 0]]
    return shapely.union_all(polygons) if polygons else shapely.Polygon()


def all_repaired(shapes: Geometries) -> Geometries:
    """Each of the shapes, repaired."""
    flat: Geometries = shapely.force_2d(shapes)
    polygonal = shapely.GeometryType.POLYGON, shapely.GeometryType.MULTIPOLYGON
    faulty = ~(np.isin(shapely.get_type_id(flat), polygonal) & shapely.is_valid(flat))
    flat[faulty] = [repaired(shape) for shape in flat[faulty]]
    return flat


def inner_points(shapes: Geometries) -> Floats:
    """A point in each polygon, or midway along a central segment: routes may share a junction."""
    points, lines = shapely.point_on_surface(shapes), shapely.get_dimensions(shapes) == 1
    parts, owners = shapely.get_parts(shapes[lines], return_index=True)
    halves = shapely.line_interpolate_point(parts, 0.5, normalized=True)
    order = np.lexsort((shapely.distance(halves, shapely.centroid(shapes[lines])[owners]), owners))
    points[lines] = halves[order[np.diff(owners, prepend=-1) > 0]]
    return np.asarray(shapely.get_coordinates(points))


def distinct_rows(points: Floats) -> tuple[Floats, Ints]:
    """The distinct rows of finite points[n, 2], sorted, and the place of each row among them."""
    # Adding 0.0 turns -0.0 into 0.0, which has other bits. Hashing is quicker than np.unique,
    # and more so with a table that starts small, since most places recur.
    pairs = np.add(points, 0.0, order="C").view(complex).ravel()
    codes, places = pd.factorize(pairs, sort=True, size_hint=1)
    return np.column_stack([places.real, places.imag]), codes.astype(np.int64, copy=False)


class Lines(NamedTuple):
    """Rings and lines end to end: their points[n, 2], and each one's size and shape."""

    points: Floats
    sizes: Ints
    owners: Ints

    @property
    def starts(self) -> Ints:
        """Where each begins among the points."""
        return np.asarray(self.sizes.cumsum() - self.sizes)


def lines_of(shapes: Geometries) -> Lines:
    """Each shape's closed rings, lines and points. Outlines run anticlockwise, and holes do not."""
    kinds, polygon = shapely.get_type_id(shapes), shapely.GeometryType.POLYGON
    plain = (kinds <= polygon) & (shapely.get_num_interior_rings(shapes) == 0)
    lines, owners, turns = shapes[plain], np.flatnonzero(plain), 1 * (kinds[plain] == polygon)
    # Taking a shape apart copies it, which most are spared.
    if len(compound := np.flatnonzero(~plain)):
        parts, whole = shapely.get_parts(shapes[compound], return_index=True)
        rings, part = shapely.get_rings(parts, return_index=True)
        thin = np.flatnonzero(shapely.get_dimensions(parts) < 2)
        lines = np.concatenate([lines, rings, parts[thin]])
        owners = np.concatenate([owners, compound[whole[part]], compound[whole[thin]]])
        turns = np.concatenate([turns, np.where(np.diff(part, prepend=-1), 1, -1), 0 * thin])
    sizes = shapely.get_num_coordinates(lines).astype(np.int64)
    order = owners.argsort(kind="stable")
    order = order[sizes[order] > 0]
    found = Lines(shapely.get_coordinates(lines[order]), sizes[order], owners[order])
    if not turns[order].any():
        return found

    (x, y), starts, sizes = found.points.T, found.starts, found.sizes
    strips = np.append((x[:-1] - x[1:]) * (y[:-1] + y[1:]), 0)
    strips[starts - 1] = 0
    backwards = np.add.reduceat(strips, starts) * turns[order] < 0
    moved = np.flatnonzero(backwards.repeat(sizes))
    mirrors = (2 * starts + sizes - 1)[backwards].repeat(sizes[backwards]) - moved
    x[moved], y[moved] = x[mirrors], y[mirrors]
    return found

"""Shapes as small whole numbers, which both the live map and the printed maps draw."""

from collections.abc import Callable

import geopandas as gpd
import numpy as np
import shapely

from crimetopics.arrays import Floats, Geometries
from crimetopics.errors import InputError
from crimetopics.forecast.sharing.reused import check_not_reused
from crimetopics.incidents.layers import LayerLike, layer_label, read_layer
from crimetopics.mesh import Mesh

# A ring or a line: its first x and y, and then each step to the next.
Line = list[int]

_ROLE = "the backdrop"
_MARGIN = 0.1
# In metres. Finer detail would be hidden by the width of a line.
DETAIL = 2.0


def trace(shapes: Geometries, to_pixels: Callable[[Floats], Floats]) -> list[list[Line]]:
    """Each shape's lines. Holes run against their outlines, which leaves them unfilled."""
    parts, owners = shapely.get_parts(shapely.orient_polygons(shapes), return_index=True)
    rings, ringed = shapely.get_rings(parts, return_index=True)
    plain = shapely.get_dimensions(parts) < 2
    lines, owners = np.append(rings, parts[plain]), np.append(owners[ringed], owners[plain])
    points, line = shapely.get_coordinates(lines, return_index=True)
    pixels = np.rint(to_pixels(points)).astype(np.int64)

    first = np.diff(line, prepend=-1) > 0
    steps = np.where(first[:, None], pixels, pixels - np.roll(pixels, 1, axis=0))
    kept = first | steps.any(axis=1)
    numbers, starts = steps[kept].ravel().tolist(), 2 * np.flatnonzero(first[kept])
    traced: list[list[Line]] = [[] for _ in shapes]
    ends = [*starts[1:], len(numbers)]
    for owner, start, end in zip(owners[line[first]], starts, ends, strict=False):
        traced[owner].append(numbers[start:end])
    return traced


def read_backdrop(backdrop: LayerLike | None, mesh: Mesh, *, shareable: bool = False) -> Geometries:
    """The user's streets or boundaries in and around the study area, as lines in its CRS."""
    if backdrop is None:
        return np.empty(0, object)
    table = read_layer(backdrop, _ROLE)
    if shareable:
        check_not_reused(table.columns, layer_label(backdrop, _ROLE))
    layer: gpd.GeoSeries = table.geometry.to_crs(mesh.crs)
    # Twice, because a collection may hold multi-part shapes.
    parts = shapely.get_parts(shapely.get_parts(shapely.force_2d(layer.to_numpy())))
    lines = np.append(shapely.get_rings(parts), parts[shapely.get_dimensions(parts) < 2])
    lines = lines[np.isfinite(shapely.bounds(lines)).all(axis=1)]
    west, south, east, north = mesh.outline.bounds
    margin = _MARGIN * max(east - west, north - south)
    near = shapely.clip_by_rect(lines, west - margin, south - margin, east + margin, north + margin)
    near = near[~shapely.is_empty(near)]
    if not len(near):
        raise InputError(
            f"{layer_label(backdrop, _ROLE)} has no line or edge near the study area. Check that "
            "it is the right file, and that its coordinate system is set."
        )
    return np.asarray(shapely.simplify(near, DETAIL))

"""Read a study area from a GIS file."""

from typing import TypeAlias

import geopandas as gpd
import numpy as np
import shapely

from crimetopics.errors import InputError
from crimetopics.geometry import DEGREES, project_shape, repaired, utm_zone
from crimetopics.incidents.layers import LayerLike, layer_label, read_layer

BoundaryLike: TypeAlias = LayerLike

# Neighbouring districts seldom touch exactly. Gaps of up to twice this, in metres, are closed.
_HAIRLINE = 0.5


def read_boundary(boundary: BoundaryLike) -> shapely.Geometry:
    """All of the boundary's polygons as one valid shape, in degrees."""
    label = layer_label(boundary, "the boundary")
    layer = read_layer(boundary, "the boundary")
    shapes = [shape for shape in layer.geometry if shape is not None and not shape.is_empty]
    # KML and CAD files often draw an outline as a closed line.
    polygons = _polygons(shapes) or _polygons([shapely.build_area(shapely.union_all(shapes))])
    if not polygons:
        raise InputError(f"{label} holds no polygon. Give a file with the study area's outline.")
    degrees = gpd.GeoSeries(polygons, crs=layer.crs).to_crs(DEGREES)
    if not np.isfinite(degrees.total_bounds).all():
        raise InputError(
            f"{label} has coordinates that its coordinate system, {layer.crs.name}, cannot hold. "
            "Set the right CRS in your GIS and save it again."
        )
    whole = shapely.union_all([repaired(polygon) for polygon in degrees])
    if shapely.get_num_geometries(polygons).sum() == 1:
        return whole
    metres = utm_zone(whole.centroid.x, whole.centroid.y)
    grown = project_shape(whole, DEGREES, metres).buffer(_HAIRLINE, join_style="mitre")
    return project_shape(grown.buffer(-_HAIRLINE, join_style="mitre"), metres, DEGREES)


def _polygons(shapes: list[shapely.Geometry]) -> list[shapely.Geometry]:
    return [polygon for shape in shapes if not (polygon := repaired(shape)).is_empty]

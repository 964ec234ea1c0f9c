"""Read a study area from a GIS file."""

import warnings
from typing import TypeAlias

import geopandas as gpd
import numpy as np
import shapely

from crimetopics.errors import CrimetopicsWarning, InputError
from crimetopics.geometry import DEGREES, project_shape, repaired, utm_zone
from crimetopics.incidents.layers import LayerLike, layer_label, read_layer

BoundaryLike: TypeAlias = LayerLike

# Neighbouring districts seldom touch exactly. Gaps of up to twice this, in metres, are closed.
_HAIRLINE = 0.5
# In degrees. A longer edge would bend away from its neighbour's when projected.
_LONGEST_EDGE = 0.005


def read_boundary(boundary: BoundaryLike) -> shapely.Geometry:
    """All of the boundary's polygons as one valid shape, in degrees."""
    label = layer_label(boundary, "the boundary")
    layer = read_layer(boundary, "the boundary")
    shapes = [shape for shape in layer.geometry if shape is not None and not shape.is_empty]
    # KML and CAD files often draw an outline as a closed line.
    polygons = _polygons(shapes) or _polygons([shapely.build_area(shapely.union_all(shapes))])
    if not polygons:
        raise InputError(f"{label} holds no polygon. Give a file with the study area's outline.")
    if shapeless := len(layer) - len(shapes):
        message = (
            f"{label} has no readable shape for {shapeless:,} of its {len(layer):,} features. "
            "Check that the study area is whole."
        )
        warnings.warn(message, CrimetopicsWarning, stacklevel=3)
    degrees = gpd.GeoSeries(polygons, crs=layer.crs).to_crs(DEGREES)
    if not np.isfinite(degrees.total_bounds).all():
        raise InputError(
            f"{label} has coordinates that its coordinate system, {layer.crs.name}, cannot hold. "
            "Set the right CRS in your GIS and save it again."
        )
    parts = shapely.get_parts(_polygons(list(degrees)))
    if len(parts) == 1:
        return parts[0]
    centre = shapely.GeometryCollection(list(parts)).centroid
    metres = utm_zone(centre.x, centre.y)
    dense = gpd.GeoSeries(shapely.segmentize(parts, _LONGEST_EDGE), crs=DEGREES)
    parts = _polygons(list(dense.to_crs(metres)))
    # Growing each part first spares the union a sliver between every two districts.
    grown = shapely.union_all(shapely.buffer(parts, _HAIRLINE, join_style="mitre"))
    return project_shape(grown.buffer(-_HAIRLINE, join_style="mitre"), metres, DEGREES)


def _polygons(shapes: list[shapely.Geometry]) -> list[shapely.Geometry]:
    return [polygon for shape in shapes if not (polygon := repaired(shape)).is_empty]

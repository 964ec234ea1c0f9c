"""Small geometric tools that reading and meshing share."""

import numpy as np
import shapely
from pyproj import CRS, Transformer

from crimetopics.arrays import Floats

DEGREES = CRS.from_epsg(4326)


def utm_zone(longitude: float, latitude: float) -> CRS:
    """The UTM zone of a place. It shares GPS's datum, so no grid file can change a result."""
    return CRS.from_epsg((32601 if latitude >= 0 else 32701) + int((longitude + 180) // 6) % 60)


def project(points: Floats, source: CRS, target: CRS) -> Floats:
    """Transform points[n, 2], east first. A point that the target cannot hold becomes infinite."""
    return np.column_stack(
        Transformer.from_crs(source, target, always_xy=True).transform(*points.T)
    )


def project_shape(shape: shapely.Geometry, source: CRS, target: CRS) -> shapely.Geometry:
    """Transform polygons. Long edges are first cut short, since a straight one bends."""
    longest = 0.005 if source.is_geographic else 500
    dense = shapely.segmentize(shape, longest)
    return repaired(shapely.transform(dense, lambda points: project(points, source, target)))


def repaired(shape: shapely.Geometry) -> shapely.Geometry:
    """The ground that a shape encloses, as a valid, flat polygon or multipolygon. May be empty."""
    if shape.geom_type in ("Polygon", "MultiPolygon") and shape.is_valid:
        return shapely.force_2d(shape)
    valid = shapely.make_valid(shapely.force_2d(shape), method="structure", keep_collapsed=False)
    parts = shapely.get_parts(valid)
    return shapely.union_all(parts[shapely.area(parts) > 0])

"""Find which of some shapes, which need not tile anything, holds each point."""

import numpy as np
import shapely

from crimetopics.arrays import Floats, Geometries, Ints
from crimetopics.mesh.locator import Locator


def holding(shapes: Geometries, points: Floats, gap: float = 0.0) -> Ints:
    """The first shape that holds each of points[n, 2], or else the nearest within `gap`, or −1."""
    found = Locator(shapes, shapely.Polygon()).locate(points)
    if gap and len(missed := np.flatnonzero((found < 0) & np.isfinite(points).all(axis=1))):
        tree = shapely.STRtree(shapes)
        point, shape = tree.query_nearest(shapely.points(points[missed]), gap, all_matches=False)
        found[missed[point]] = shape
    return found

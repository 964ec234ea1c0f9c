"""Find the cell of every point of a lattice at once, which is far quicker than one by one."""

import numpy as np
import shapely

from crimetopics.arrays import Floats, Geometries, Ints


def rasterise(polygons: Geometries, origin: Floats, spacing: float, shape: Ints) -> Ints:
    """The polygon at each origin + spacing · (i, j), or -1 where there is none or more than one.

    Each edge marks where it crosses a line of the lattice, on the way in or out of its polygon.
    Running sums along the lines then say which polygon a point is in.
    """
    parts, polygon = shapely.get_parts(shapely.orient_polygons(polygons), return_index=True)
    rings, part = shapely.get_rings(parts, return_index=True)
    points, ring = shapely.get_coordinates(rings, return_index=True)
    x, y = ((points - origin) / spacing).T
    lines = np.ceil(y).astype(np.int64).clip(0, shape[1])
    crossings = np.abs(np.diff(lines)) * (np.diff(ring) == 0)

    edge = np.repeat(np.arange(len(crossings)), crossings)
    nth = np.arange(len(edge)) - (np.cumsum(crossings) - crossings)[edge]
    line = np.minimum(lines[edge], lines[edge + 1]) + nth
    rise = y[edge + 1] - y[edge]
    at = x[edge] + (line - y[edge]) / rise * (x[edge + 1] - x[edge])
    marks = np.ceil(at).astype(np.int64).clip(0, shape[0]), line

    depth, sums = np.zeros((2, shape[0] + 1, shape[1]), np.int32)
    # Outlines run anticlockwise, so a falling edge is a way in.
    entering = np.where(rise < 0, 1, -1)
    np.add.at(depth, marks, entering)
    np.add.at(sums, marks, entering * polygon[part[ring[edge]]])
    return np.where(depth.cumsum(axis=0) == 1, sums.cumsum(axis=0), -1)[:-1]

"""Points sorted into a grid of buckets, and the kernels that search it."""

import math
from typing import NamedTuple, Self

import numpy as np

from crimetopics.arrays import Bools, Floats, Ints
from crimetopics.geometry import Lines
from crimetopics.sampling.core.jit import kernel

# A point is on an edge if rounding could have put it on either side.
_ROUNDING = 1e-15


class Buckets(NamedTuple):
    """Finite points, bucket by bucket. Rows and columns are narrow where the points crowd.

    Attributes:
        columns, rows: The borders between them, along x and along y.
        order: Each of the sorted points' place among those that were given.
        starts: Where each bucket begins among the sorted points, row by row, and the last ends.
    """

    columns: Floats
    rows: Floats
    order: Ints
    starts: Ints
    points: Floats

    @classmethod
    def from_points(cls, points: Floats) -> Self:
        """About as many buckets as points[n, 2]."""
        step = math.isqrt(len(points)) + 1
        columns, rows = (np.sort(axis)[::step].copy() for axis in points.T)
        bucket = rows.searchsorted(points[:, 1]) * (len(columns) + 1)
        bucket += columns.searchsorted(points[:, 0])
        sizes = np.bincount(bucket, minlength=(len(rows) + 1) * (len(columns) + 1))
        order = bucket.argsort()
        return cls(columns, rows, order, np.append(0, sizes.cumsum()), points.take(order, axis=0))


def spaced_out(points: Floats, cutoff: float) -> Bools:
    """Keep each of points[n, 2] in turn, unless a kept one lies within the cut-off (inclusive)."""
    points, kept = np.ascontiguousarray(points), np.ones(len(points), bool)
    _thin(*Buckets.from_points(points), points, float(cutoff), kept)
    return kept


def first_holding(rings: Lines, points: Floats) -> Ints:
    """The first polygon that holds each of some finite points[n, 2], or has it on its border.

    It is −1 if none does. `rings` are the polygons' `lines_of`.
    """
    found, ends = np.full(len(points), -1, np.int64), rings.sizes.cumsum()
    # Each polygon's first ring, and the end of the last.
    firsts = np.flatnonzero(np.diff(rings.owners, prepend=-1, append=-1))
    odd = np.zeros(len(points), bool)
    _hold(*Buckets.from_points(points), rings.points, np.append(0, ends), firsts, odd, found)
    return np.append(rings.owners, -1)[found]


@kernel
def _rank(borders: Floats, value: float) -> int:
    """How many of the sorted borders lie below a value, which is its column or row."""
    low, high = 0, len(borders)
    while low < high:
        middle = (low + high) // 2
        if borders[middle] < value:
            low = middle + 1
        else:
            high = middle
    return low


@kernel
def _thin(
    columns: Floats,
    rows: Floats,
    order: Ints,
    starts: Ints,
    points: Floats,
    given: Floats,
    cutoff: float,
    kept: Bools,
) -> None:
    width = len(columns) + 1
    for point in range(len(given)):
        if not kept[point]:
            continue
        x, y = given[point, 0], given[point, 1]
        left, right = _rank(columns, x - cutoff), _rank(columns, x + cutoff) + 1
        for row in range(_rank(rows, y - cutoff), _rank(rows, y + cutoff) + 1):
            for i in range(starts[row * width + left], starts[row * width + right]):
                dx, dy = points[i, 0] - x, points[i, 1] - y
                if dx * dx + dy * dy <= cutoff * cutoff and order[i] > point:
                    kept[order[i]] = False


@kernel
def _hold(
    columns: Floats,
    rows: Floats,
    order: Ints,
    starts: Ints,
    points: Floats,
    corners: Floats,
    ring_starts: Ints,
    firsts: Ints,
    odd: Bools,
    found: Ints,
) -> None:
    """Give each point the first ring of its polygon, which has an odd number of edges to its east.

    The last polygon goes first, so that an earlier one overwrites it.
    """
    width = len(columns) + 1
    for polygon in range(len(firsts) - 2, -1, -1):
        first, last = firsts[polygon], firsts[polygon + 1]
        west, south, east, north = np.inf, np.inf, -np.inf, -np.inf
        for corner in range(ring_starts[first], ring_starts[last]):
            west, east = min(west, corners[corner, 0]), max(east, corners[corner, 0])
            south, north = min(south, corners[corner, 1]), max(north, corners[corner, 1])
        left, right = _rank(columns, west), _rank(columns, east) + 1

        for ring in range(first, last):
            for corner in range(ring_starts[ring], ring_starts[ring + 1] - 1):
                # Upwards, so that two polygons judge the edge between them alike.
                rises = corners[corner, 1] <= corners[corner + 1, 1]
                foot, head = (corner, corner + 1) if rises else (corner + 1, corner)
                x0, y0, x1, y1 = (
                    corners[foot, 0],
                    corners[foot, 1],
                    corners[head, 0],
                    corners[head, 1],
                )
                for row in range(_rank(rows, y0), _rank(rows, y1) + 1):
                    for i in range(starts[row * width + left], starts[row * width + right]):
                        x, y = points[i, 0], points[i, 1]
                        if y < y0 or y > y1:
                            continue
                        edge, own = (x1 - x0) * (y - y0), (y1 - y0) * (x - x0)
                        if abs(edge - own) <= _ROUNDING * abs(edge) and (x - x0) * (x - x1) <= 0:
                            found[order[i]] = first
                        elif y < y1 and own < edge:
                            odd[i] = not odd[i]

        for row in range(_rank(rows, south), _rank(rows, north) + 1):
            for i in range(starts[row * width + left], starts[row * width + right]):
                if odd[i]:
                    found[order[i]], odd[i] = first, False

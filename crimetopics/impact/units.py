"""Divide the study area into units: treated places, the rings around them, and untreated tiles.

The tiles are squares about as large as a treated place, so that their histories can be compared.
Rings and large places are cut along the same squares. An incident counts in its own shape.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
import shapely
from scipy import ndimage, sparse

from crimetopics.arrays import Bools, Floats, Geometries, Ints
from crimetopics.cells.overlay import holding
from crimetopics.geometry import all_repaired
from crimetopics.impact.record import Record

TREATED, NEARBY, UNTREATED = range(3)

# In metres. Tiles are wider if there would be too many, and narrower if there would be too few.
_LEAST_SIDE, _FEWEST_TILES, _MOST_TILES, _MOST_IN_BOUNDS = 100, 300, 25_000, 500_000
# A place with more area than so many tiles is cut.
_LARGE = 2
# What a ring leaves of a tile is a unit if it has this share of it.
_OFFCUT = 0.25


@dataclass(frozen=True)
class Tiling:
    """Squares of one `side`, numbered row by row from a `corner`."""

    corner: Floats
    side: float
    shape: tuple[int, int]

    @classmethod
    def over(cls, outline: shapely.Geometry, side: float) -> Self:
        """Enough of them to hold an outline, with a square to spare on every side."""
        low, high = np.reshape(outline.bounds, (2, 2)) // side + [[-1], [2]]
        rows, columns = (high - low).astype(int)
        return cls(low * side, side, (rows, columns))

    @cached_property
    def centres(self) -> Floats:
        """The middle of each square."""
        return np.asarray(self.corner + self.side * (np.indices(self.shape).reshape(2, -1).T + 0.5))

    def locate(self, points: Floats) -> Ints:
        """The square of each of points[n, 2], or the nearest."""
        cell = ((points - self.corner) // self.side).astype(np.int64)
        return np.asarray(np.ravel_multi_index(tuple(cell.T), self.shape, mode="clip"), np.int64)

    def boxes(self, tiles: Ints) -> Geometries:
        """Some squares as shapes."""
        centres, half = self.centres[tiles], self.side / 2
        return np.asarray(shapely.box(*(centres - half).T, *(centres + half).T))

    def near(self, shapes: Geometries) -> Ints:
        """The squares that meet the bounds of any of these shapes."""
        marked = np.zeros(self.shape, bool)
        bounds = shapely.bounds(shapes[~shapely.is_empty(shapes)])
        corners = ((bounds - np.tile(self.corner, 2)) // self.side).astype(int).clip(min=0)
        for west, south, east, north in corners:
            marked[west : east + 1, south : north + 1] = True
        return np.flatnonzero(marked)


@dataclass(frozen=True)
class Units:
    """Each unit's `zone`, its `area` in tiles and its `centre`.

    Attributes:
        owner: The treated place that it is part of or lies beside, or −1.
        members: The 0/1 matrix [place of the record, unit].
        shapes: [zone, treated place]: each place and its ring, less what an earlier one has.
    """

    tiling: Tiling
    zone: Ints
    owner: Ints
    area: Floats
    centre: Floats
    members: sparse.csr_array
    shapes: Geometries

    def __len__(self) -> int:
        return len(self.zone)

    @cached_property
    def tile(self) -> Ints:
        """The square that holds each unit's centre."""
        return self.tiling.locate(self.centre)

    def smoothed(self, values: Floats, tiles: float) -> Floats:
        """Each unit's part of the values around it, under a Gaussian kernel so many tiles wide."""
        raster = np.bincount(self.tile, values, math.prod(self.tiling.shape))
        spread = ndimage.gaussian_filter(raster.reshape(self.tiling.shape), tiles, truncate=3)
        return np.asarray(spread.ravel()[self.tile] * self.area)

    def per_tile(self, values: Floats) -> Floats:
        """Each unit's value on the area of a tile. A smaller one is filled up from around it."""
        rest = (1 / self.area - 1).clip(min=0) * self.smoothed(values, 1)
        return np.asarray(values / self.area.clip(min=1) + rest)


def build_units(record: Record, places: Geometries, ring: float) -> Units:
    """The units for some polygons within the record's outline. Where two meet, the first counts."""
    tiling = Tiling.over(record.outline, _side(places, record.outline))
    shapes = zones(places, ring, record.outline)
    flat, tile_area, near = shapes.ravel(), tiling.side**2, tiling.near(shapes.ravel())
    boxes = tiling.boxes(near)
    shape, box = shapely.STRtree(boxes).query(flat, "intersects")
    pieces = shapely.intersection(flat[shape], boxes[box])
    real = shapely.area(pieces) > 0
    shape, tile, pieces = shape[real], near[box[real]], all_repaired(pieces[real])
    areas = shapely.area(pieces) / tile_area

    whole = (shape < len(places)) & (shapely.area(flat)[shape] <= _LARGE * tile_area)
    keys = np.column_stack([shape, np.where(whole, -1, tile)])
    keys, unit_of_piece = np.unique(keys, axis=0, return_inverse=True)
    area = np.bincount(unit_of_piece := unit_of_piece.ravel(), areas)
    middles = shapely.get_coordinates(shapely.centroid(pieces))
    centre = np.column_stack([np.bincount(unit_of_piece, areas * one) / area for one in middles.T])

    home = tiling.locate(record.places)
    left = 1 - np.bincount(tile, areas, len(tiling.centres))
    tiles = np.flatnonzero(_in_use(record, tiling, home) & (left >= _OFFCUT))
    unit_of_tile = np.full(len(left), -1)
    unit_of_tile[tiles] = len(keys) + np.arange(len(tiles))
    unit, close = unit_of_tile[home], np.flatnonzero(np.isin(home, tile))
    piece = holding(pieces, record.places[close])
    unit[close[piece >= 0]] = unit_of_piece[piece[piece >= 0]]

    counted = np.flatnonzero(unit >= 0)
    entries = np.ones(len(counted)), (counted, unit[counted])
    return Units(
        tiling,
        np.append(keys[:, 0] // len(places), np.full(len(tiles), UNTREATED)),
        np.append(keys[:, 0] % len(places), np.full(len(tiles), -1)),
        np.append(area, left[tiles]),
        np.vstack([centre, tiling.centres[tiles]]),
        sparse.csr_array(entries, shape=(len(unit), len(keys) + len(tiles))),
        shapes,
    )


def zones(places: Geometries, ring: float, outline: shapely.Geometry) -> Geometries:
    """[zone, place]: the places and then their rings, each less those before it."""
    shapes = np.append(places, shapely.buffer(places, ring, quad_segs=4))
    shapely.prepare(outline)
    crossing = ~shapely.contains_properly(outline, shapes)
    shapes[crossing] = all_repaired(shapely.intersection(shapes[crossing], outline))
    pairs = shapely.STRtree(shapes).query(shapes, "intersects")
    own, (later, earlier) = shapes.copy(), pairs[:, pairs[1] < pairs[0]]
    for at in pd.Series(later).groupby(later).indices.values():
        own[later[at[0]]] -= shapely.union_all(shapes[earlier[at]])
    return all_repaired(own).reshape(2, -1)


def _side(places: Geometries, outline: shapely.Geometry) -> float:
    areas = shapely.area(places)
    area = min(np.median(areas[areas > 0]), outline.area / _FEWEST_TILES)
    area = max(area, outline.area / _MOST_TILES, outline.envelope.area / _MOST_IN_BOUNDS)
    return max(round(math.sqrt(area), -1), _LEAST_SIDE)


def _in_use(record: Record, tiling: Tiling, home: Ints) -> Bools:
    """The squares whose middle is in the study area, or that had an incident before the start."""
    used = shapely.intersects_xy(record.outline, *tiling.centres.T)
    used[home[record.target[: record.origin].indices]] = True
    return np.asarray(used)

"""Regular tilings of the plane, tied to the origin of the CRS."""

import math
from dataclasses import dataclass

import numpy as np
import shapely

from crimetopics.arrays import Floats, Ints
from crimetopics.errors import InputError

MOST_CELLS = 1_000_000


@dataclass(frozen=True)
class Lattice:
    """A tiling whose corners lie on whole numbers, so that neighbours share them to the last bit.

    A site is a tile's centre in those numbers.

    Attributes:
        unit: The length of 1 along x and along y, as a share of the distance between centres.
        pitch: The steps between columns and between rows.
        first: The site in column 0 of row 0.
        stagger: How far east odd rows are shifted.
        corners: Anticlockwise from a tile's centre. Its first sides face east and north.
    """

    unit: tuple[float, float]
    pitch: tuple[int, int]
    first: tuple[int, int]
    stagger: int
    corners: tuple[tuple[int, int], ...]

    def tile_area(self, size: float) -> float:
        """The area of a whole tile when centres are `size` apart."""
        return math.prod(self.unit) * math.prod(self.pitch) * size * size

    def centres(self, sites: Ints, size: float) -> Floats:
        """The coordinates of sites[..., 2], or of corners."""
        return np.asarray(sites * (np.array(self.unit) * size))

    def sites(self, area: shapely.Geometry, size: float, setting: str) -> Ints:
        """The sites [n, 2] whose tiles may meet a prepared area, row by row from the south-west.

        Blocks of tiles are quartered along the area's edge, so the space between distant islands
        takes no memory. If there are too many, the error names `setting` as the one to raise.
        """
        _check_count(area.area / size / size / self.tile_area(1), area, setting)
        corners = np.array(self.corners)
        low, high = corners.min(axis=0), corners.max(axis=0) + np.array([self.stagger, 0])
        bounds = np.reshape(area.bounds, (2, 2)) / self.centres(np.array(self.pitch), size)
        blocks = np.floor(bounds[:1]).astype(np.int64) - 1
        side = 1 << int(np.ptp(bounds, axis=0).max() + 4).bit_length()
        found = []
        while len(blocks):
            start = blocks * self.pitch + self.first
            end = start + (side - 1) * np.array(self.pitch)
            boxes = shapely.box(
                *self.centres(start + low, size).T, *self.centres(end + high, size).T
            )
            meets = shapely.intersects(area, boxes)
            whole = meets if side == 1 else shapely.contains_properly(area, boxes)
            if whole.any():
                found.append(_divide(blocks[whole], side, 1))
            edge = blocks[meets & ~whole]
            _check_count(sum(map(len, found)) + len(edge), area, setting)
            side //= 2
            blocks = _divide(edge, 2, side)
        places = np.concatenate(found)
        sites: Ints = places * self.pitch + self.first
        sites[:, 0] += places[:, 1] % 2 * self.stagger
        return sites[np.lexsort(sites.T)]


def _divide(blocks: Ints, parts: int, side: int) -> Ints:
    """The first column and row of the parts × parts smaller blocks, of that side, in each block."""
    offsets = np.indices((parts, parts)).reshape(2, -1).T * side
    return (blocks[:, None] + offsets).reshape(-1, 2)


def _check_count(count: float, area: shapely.Geometry, setting: str) -> None:
    if count > MOST_CELLS:
        raise InputError(
            f"the study area of {area.area / 1e6:,.1f} km² would take {count:,.0f} cells or more, "
            f"and the limit is {MOST_CELLS:,}. Give a smaller --boundary or a longer --{setting}."
        )


SQUARES = Lattice(
    unit=(0.5, 0.5),
    pitch=(2, 2),
    first=(1, 1),
    stagger=0,
    corners=((1, -1), (1, 1), (-1, 1), (-1, -1)),
)
HEXAGONS = Lattice(
    unit=(0.5, 0.5 / math.sqrt(3)),
    pitch=(2, 3),
    first=(0, 0),
    stagger=1,
    corners=((1, -1), (1, 1), (0, 2), (-1, 1), (-1, -1), (0, -2)),
)

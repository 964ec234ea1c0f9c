"""Discs of set widths all over the map: the windows of the space-time scan."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
import shapely
from scipy import sparse

from crimetopics.arrays import Bools, Floats, Geometries, Ints, Ints32
from crimetopics.cells.base import AREA, Cells, Measure
from crimetopics.geometry import distinct_rows
from crimetopics.sampling.core.jit import kernel

# Each radius, and how far apart the middles of such discs lie, in metres. Small discs overlap
# most, so that one of them fits a tight series closely.
_SPACINGS = {
    **{100: 100, 150: 75, 200: 70, 250: 90, 310: 110, 385: 150},
    **{550: 275, 750: 375, 1000: 500, 1500: 750, 2200: 1100},
}
# Cells of a grid lie at equal distances, and rounding must not choose between them.
_SLACK_METRES = 1e-3


@dataclass(frozen=True)
class Squares:
    """A grid that is never built, since only the squares with incidents or alerts are needed."""

    size: float
    measure: ClassVar[Measure] = AREA

    def centres_of(self, points: Floats) -> Floats:
        """The centre of each point's square."""
        return np.asarray((points // self.size + 0.5) * self.size)

    def around(self, centres: Floats) -> Geometries:
        """The square around each centre."""
        corners = np.rint(centres / self.size - 0.5)
        return np.asarray(shapely.box(*(corners * self.size).T, *((corners + 1) * self.size).T))

    def within(self, middle: Floats, radius: float) -> shapely.Geometry:
        """The squares whose centres lie in a disc, as one shape."""
        steps = self.size * np.arange(-(reach := int(radius // self.size) + 1), reach + 1)
        near = self.centres_of(middle) + np.stack(np.meshgrid(steps, steps), -1).reshape(-1, 2)
        inside = self.around(near[_inside(near - middle, radius)])
        return shapely.simplify(shapely.coverage_union_all(inside), 0)

    def of_area(self, area: shapely.Geometry) -> shapely.Geometry:
        """What stands for a whole district on a map."""
        return area


@dataclass(frozen=True)
class BuiltCells:
    """Any other cells, such as streets, with the methods of `Squares`."""

    cells: Cells

    @property
    def measure(self) -> Measure:
        """Whether they are areas or lengths."""
        return self.cells.measure

    def centres_of(self, points: Floats) -> Floats:
        """The centre of each point's cell. Every point must have one."""
        return self.cells.centres[self.cells.locate(points)]

    def within(self, middle: Floats, radius: float) -> shapely.Geometry:
        """The cells whose centres lie in a disc, as one shape."""
        return self.cells.join(np.flatnonzero(_inside(self.cells.centres - middle, radius)))

    def of_area(self, area: shapely.Geometry) -> shapely.Geometry:
        """A district's streets, so that a layer holds one kind of shape, or else the district."""
        if self.measure is AREA:
            return area
        inside = np.flatnonzero(shapely.intersects_xy(area, *self.cells.centres.T))
        return self.cells.join(inside) if len(inside) else area.boundary


ScanCells = Squares | BuiltCells


@dataclass(frozen=True)
class Discs:
    """members[cell, disc] says which discs hold each cell's centre. Discs are in order of radius.

    The first have no radius, and are the cells themselves.
    """

    members: sparse.csr_array
    middles: Floats
    radii: Floats

    @classmethod
    def over(cls, centres: Floats) -> Self:
        """Every disc that holds any of these cells. Where discs lie owes nothing to the cells."""
        own = np.arange(len(centres), dtype=np.int32)
        cells, discs, middles, radii = [own], [own], [centres], [np.zeros(len(own))]
        for radius, spacing in _SPACINGS.items():
            steps = np.arange(-(reach := int(radius / spacing + 0.5)), reach + 1)
            nearest = np.rint(centres / spacing)
            east, north = (
                ((nearest[:, [axis]] + steps) * spacing - centres[:, [axis]]) ** 2
                for axis in (0, 1)
            )
            cell, i, j = np.nonzero(east[:, :, None] + north[:, None] <= _squared(radius))
            sites, disc = distinct_rows(nearest[cell] + np.column_stack([steps[i], steps[j]]))
            cells.append(cell.astype(np.int32))
            discs.append((disc + sum(map(len, radii))).astype(np.int32))
            middles.append(sites * spacing)
            radii.append(np.full(len(sites), float(radius)))
        where = np.concatenate(cells), np.concatenate(discs)
        members = sparse.csr_array((np.ones(len(where[0]), bool), where))
        return cls(members, np.concatenate(middles), np.concatenate(radii))

    def __len__(self) -> int:
        return len(self.radii)

    @property
    def rows(self) -> tuple[Ints32, Ints32]:
        """For a kernel: cell c is in the discs [1][[0][c] : [0][c + 1]]."""
        return self.members.indptr, self.members.indices

    def by_radius(self) -> Iterator[tuple[float, slice]]:
        """Each radius, from the least, and the discs that have it."""
        for radius in (0, *_SPACINGS):
            yield radius, slice(*np.searchsorted(self.radii, [radius, radius + 1]))

    def holds(self, disc: int, centres: Floats) -> Bools:
        """Which of these cells lie in a disc."""
        return _inside(centres - self.middles[disc], self.radii[disc])

    def count(self, cells: Ints) -> Ints32:
        """How many of the incidents in these cells lie in each disc."""
        return _count(*self.rows, len(self), cells)

    def count_pairs(self, cells: Ints, blocks: Ints) -> tuple[Ints32, Floats]:
        """Each disc's incidents, and the pairs of them that share a block. Blocks are in order."""
        return _count_pairs(*self.rows, len(self), cells, blocks)


def _squared(radius: float) -> float:
    return (radius + _SLACK_METRES) ** 2


def _inside(offsets: Floats, radius: float) -> Bools:
    return np.asarray((offsets**2).sum(axis=1) <= _squared(radius))


@kernel
def _count(starts: Ints32, discs: Ints32, size: int, cells: Ints) -> Ints32:
    totals = np.zeros(size, np.int32)
    for cell in cells:
        for disc in discs[starts[cell] : starts[cell + 1]]:
            totals[disc] += 1
    return totals


@kernel
def _count_pairs(
    starts: Ints32, discs: Ints32, size: int, cells: Ints, blocks: Ints
) -> tuple[Ints32, Floats]:
    totals, pairs = np.zeros(size, np.int32), np.zeros(size)
    latest, in_block = np.full(size, -1, np.int32), np.zeros(size, np.int32)
    for incident, cell in enumerate(cells):
        block = blocks[incident]
        for disc in discs[starts[cell] : starts[cell + 1]]:
            before = in_block[disc] * (latest[disc] == block)
            pairs[disc] += before
            totals[disc] += 1
            latest[disc], in_block[disc] = block, before + 1
    return totals, pairs

"""What the interactive map and the still ones share: classes of colour, and shapes as numbers."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
import shapely
from matplotlib import colormaps
from matplotlib.colors import to_hex

from crimetopics.arrays import Floats, Geometries, Ints
from crimetopics.cells.base import LENGTH, Cells
from crimetopics.report.plots.style import QUIET_STREET

# A ring or a line: its first x and y, and then each step to the next.
Line = list[int]

_MOST_BREAKS = 6


@dataclass(frozen=True)
class Classification:
    """A value for each cell, in classes that start at the `breaks`, on a ramp of matplotlib's."""

    cells: Cells
    name: str
    unit: str
    values: Floats
    breaks: list[float]
    ramp: str

    @classmethod
    def from_amounts(cls, name: str, amounts: Floats, cells: Cells) -> Self:
        """Each cell's amount per km², or per km of the length that it is charged."""
        values = amounts / cells.measure.charged(cells.size) * cells.measure.scale
        mean = np.average(values, weights=cells.size) or 1.0
        breaks = _round_breaks(mean, values.max(), cells)
        return cls(cells, name, f"per {cells.measure.unit}", values, breaks, "YlOrBr")

    @classmethod
    def from_shares(cls, name: str, shares: Floats, cells: Cells) -> Self:
        """Each cell's share of a whole, against that of an even spread."""
        times = shares / cells.measure.charged(cells.size) * cells.size.sum()
        return cls(
            cells,
            name,
            "× its average density",
            times,
            _round_breaks(1.0, times.max(), cells),
            "Purples",
        )

    @property
    def classes(self) -> Ints:
        """Each cell's class, from 0."""
        return np.searchsorted(self.breaks, self.values, "right")

    @property
    def widths(self) -> list[float]:
        """How many pixels wide each class of street is, which tells them apart in grey too."""
        return [0.5, *np.linspace(1.2, 2.8, len(self.breaks)).round(1).tolist()]

    @property
    def labels(self) -> list[str]:
        """Each class's range in words."""
        edges = [f"{edge:,.12g}" for edge in self.breaks]
        return [f"Under {edges[0]}", *map(" to ".join, pairwise(edges)), f"{edges[-1]} or more"]

    def colours(self, darkest: float = 0.88) -> list[str]:
        """Each class's colour. The darkest leaves room for an outline, and no line is too pale."""
        on_streets, size = self.cells.measure is LENGTH, len(self.breaks) + 1
        steps = np.linspace(0.36 if on_streets else 0.04, darkest, size)
        lightest, *others = (to_hex(colormaps[self.ramp](step)) for step in steps)
        return [QUIET_STREET if on_streets else lightest, *others]


def trace(shapes: Geometries, to_pixels: Callable[[Floats], Floats]) -> list[list[Line]]:
    """Each shape's lines. Holes run against their outlines, which leaves them unfilled."""
    # Taking a shape apart copies it, which a city's single lines are spared.
    single = shapely.get_type_id(shapes) == shapely.GeometryType.LINESTRING
    parts, owners = shapely.get_parts(shapely.orient_polygons(shapes[~single]), return_index=True)
    rings, ringed = shapely.get_rings(parts, return_index=True)
    plain, owners = shapely.get_dimensions(parts) < 2, np.flatnonzero(~single)[owners]
    lines = np.concatenate([rings, parts[plain], shapes[single]])
    owners = np.concatenate([owners[ringed], owners[plain], np.flatnonzero(single)])
    points, line = shapely.get_coordinates(lines, return_index=True)
    pixels = np.rint(to_pixels(points)).astype(np.int64)

    first = np.diff(line, prepend=-1) > 0
    steps = np.where(first[:, None], pixels, pixels - np.roll(pixels, 1, axis=0))
    kept = first | steps.any(axis=1)
    numbers, starts = steps[kept].ravel().tolist(), 2 * np.flatnonzero(first[kept])
    traced: list[list[Line]] = [[] for _ in shapes]
    spans = pairwise([*starts.tolist(), len(numbers)])
    for owner, (start, end) in zip(owners[line[first]].tolist(), spans, strict=True):
        traced[owner].append(numbers[start:end])
    return traced


def _round_breaks(mean: float, top: float, cells: Cells) -> list[float]:
    """Numbers such as 1, 2, 5 and 10, from about the mean towards the top."""
    # Ordinary streets stay grey, or their lines would crowd out the busy ones.
    least = mean * (1 if cells.measure is LENGTH else 0.38)
    lowest = math.floor(math.log10(mean)) - 1
    ladder = [float(f"{step}e{power}") for power in range(lowest, lowest + 5) for step in (1, 2, 5)]
    breaks = [edge for edge in ladder if edge > least][:_MOST_BREAKS]
    return [breaks[0], *(edge for edge in breaks[1:] if edge <= top)]

"""The classes of colour that the interactive map and the still ones share."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_hex

from crimetopics.arrays import Floats, Ints
from crimetopics.cells.base import LENGTH, Cells
from crimetopics.report.plots.style import DENSITY_RAMP, QUIET_STREET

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
        return cls(cells, name, f"per {cells.measure.unit}", values, breaks, DENSITY_RAMP)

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


def _round_breaks(mean: float, top: float, cells: Cells) -> list[float]:
    """Numbers such as 1, 2, 5 and 10, from about the mean towards the top."""
    # Ordinary streets stay grey, or their lines would crowd out the busy ones.
    least = mean * (1 if cells.measure is LENGTH else 0.38)
    lowest = math.floor(math.log10(mean)) - 1
    ladder = [float(f"{step}e{power}") for power in range(lowest, lowest + 5) for step in (1, 2, 5)]
    breaks = [edge for edge in ladder if edge > least][:_MOST_BREAKS]
    return [breaks[0], *(edge for edge in breaks[1:] if edge <= top)]

"""The ways to colour a forecast's cells. Every ramp darkens steadily, so hue is never needed."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_hex

from crimetopics.arrays import Floats, Ints
from crimetopics.forecast.result import Forecast
from crimetopics.report.map_marks import measure

_MOST_BREAKS = 6
_CHANCES = [5.0, 20.0, 50.0, 80.0, 95.0]


@dataclass(frozen=True)
class Shading:
    """A value for each cell, in classes that start at the `breaks`."""

    name: str
    unit: str
    values: Floats
    breaks: list[float]
    ramp: str

    @property
    def classes(self) -> Ints:
        """Each cell's class, from 0."""
        return np.searchsorted(self.breaks, self.values, "right")

    @property
    def colours(self) -> list[str]:
        """Each class's colour. The darkest leaves room for a dark outline."""
        return palette(self.ramp, len(self.breaks) + 1)

    @property
    def labels(self) -> list[str]:
        """Each class's range in words."""
        edges = [f"{edge:,.12g}" for edge in self.breaks]
        return [f"Under {edges[0]}", *map(" to ".join, pairwise(edges)), f"{edges[-1]} or more"]


def palette(ramp: str, size: int, darkest: float = 0.88) -> list[str]:
    """Even steps along one of matplotlib's ramps."""
    return [to_hex(colormaps[ramp](step)) for step in np.linspace(0.04, darkest, size)]


def worth(forecast: Forecast) -> Floats:
    """What ranks each cell, before dividing by its area: its harm, or else its incidents."""
    return np.asarray(forecast.cells[measure(forecast.summary)[0]], float)


def density(forecast: Forecast) -> Shading:
    """The map by which hotspots are chosen."""
    name = f"Expected {measure(forecast.summary)[1]}"
    return _per_area(name, worth(forecast), forecast.mesh.areas)


def shadings(forecast: Forecast) -> list[Shading]:
    """The density, the chance of being a hotspot, and each topic."""
    cells, areas, found = forecast.cells, forecast.mesh.areas, [density(forecast)]
    if forecast.summary["harm"]:
        found.append(_per_area("Expected incidents", cells["expected"].to_numpy(), areas))
    chances = 100 * cells["hotspot_probability"].to_numpy()
    found.append(Shading("Chance of being a hotspot", "%", chances, _CHANCES, "RdPu"))
    for number, column in enumerate(forecast.proportions, 1):
        times = cells[column].to_numpy() / areas * areas.sum()
        breaks = _round_breaks(1.0, times.max())
        found.append(Shading(f"Topic {number}", "× its average density", times, breaks, "Purples"))
    return found


def _per_area(name: str, amounts: Floats, areas: Floats) -> Shading:
    values = amounts / areas * 1e6
    breaks = _round_breaks(np.average(values, weights=areas) or 1.0, values.max())
    return Shading(name, "per km²", values, breaks, "YlOrBr")


def _round_breaks(mean: float, top: float) -> list[float]:
    """Numbers such as 1, 2, 5 and 10, from somewhat under the mean towards the top."""
    lowest = math.floor(math.log10(mean)) - 1
    ladder = [float(f"{step}e{power}") for power in range(lowest, lowest + 5) for step in (1, 2, 5)]
    breaks = [edge for edge in ladder if edge > 0.38 * mean][:_MOST_BREAKS]
    return [breaks[0], *(edge for edge in breaks[1:] if edge <= top)]

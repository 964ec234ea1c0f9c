"""What every map of a forecast works out alike: its measure, its labels' places and its scale."""

import math

import numpy as np

from crimetopics.arrays import Floats
from crimetopics.report.wording import Summary


def measure(summary: Summary) -> tuple[str, str]:
    """The column that ranks a forecast's hotspots and cells, and what it counts."""
    return ("harm", "harm") if summary["harm"] else ("expected", "incidents")


def label_places(places: Floats, reach: float) -> Floats:
    """A spot beside each place: the nearest that is clear of the others and of their labels."""
    angles = np.radians(np.arange(45, 405, 45))
    around = np.column_stack([np.cos(angles), np.sin(angles)])
    taken = places
    for place in places:
        for distance in reach * np.arange(1, 5):
            options = place + distance * around
            room = (np.linalg.norm(options[:, None] - taken, axis=2).min(axis=1) / reach).round(3)
            if room.max() >= 0.95:
                break
        taken = np.vstack([taken, options[room.argmax()]])
    return taken[len(places) :]


def scale_bar(width: float) -> tuple[float, str]:
    """A round length of up to a fifth of a map's width, in metres and in words."""
    power = 10.0 ** math.floor(math.log10(width / 5))
    metres = max(step * power for step in (1, 2, 5) if step == 1 or step * power <= width / 5)
    return metres, f"{metres / 1000:g} km" if metres >= 1000 else f"{metres:g} m"

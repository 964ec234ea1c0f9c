"""Find room on a map for its badges and its streets' names.

Everything is in pixels of the map as it is read, with y downwards.
"""

import unicodedata
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
import shapely
from scipy.spatial import KDTree

from crimetopics.arrays import Floats, Geometries, Ints

FONT, BADGE = 11.5, 9.5
# What it costs a label to lie on something, against 1 for lying `_FAR` from what the map is about.
BARRED, _FAR, _BESIDE, _OVERHANG = 1e3, 60, 0.6, 4

_GRAIN, _SAMPLES, _STEP = 2, np.linspace(-0.5, 0.5, 24), 10
# A label may cut a bend by so much, and stands so far off a street that it cannot lie on.
_BEND, _OFFSET = 4, 13
# A street that turns further than this is labelled again, as is another street of the same name.
_TURN = np.cos(np.radians(55))
_AROUND = np.exp(1j * np.radians(np.arange(-45, 315, 30)))


class Label(NamedTuple):
    """A name, with its middle and its angle in degrees clockwise."""

    text: str
    x: float
    y: float
    angle: float


class Lettering:
    """The room that is left on a map. Whatever is placed takes its own room."""

    def __init__(self, width: float, height: float) -> None:
        # What it costs for the middle line of a label to pass through each square.
        self._costs = np.full((int(width / _GRAIN) + 1, int(height / _GRAIN) + 1), BARRED)
        edge = int(FONT / 2 / _GRAIN) + 1
        self._costs[edge:-edge, edge:-edge] = 0

    def avoid(self, points: Floats, radius: float, cost: float = BARRED) -> None:
        """Keep labels off the discs around some points."""
        squares = self._squares((points @ [1, 1j])[:, None] + _disc(round(radius + FONT / 2)))
        self._costs[squares] = np.maximum(self._costs[squares], cost)

    def badges(self, places: Floats) -> Floats:
        """A spot near each place for its badge."""
        reaches, spots = BADGE * np.array([2, 2.8, 3.8, 5, 7])[:, None], np.empty_like(places)
        for spot, place in zip(spots, places @ [1, 1j], strict=True):
            options = (place + reaches * _AROUND).ravel()
            rims = options[:, None] + (BADGE - FONT / 2) * _AROUND
            costs = self._costs[self._squares(rims)].mean(axis=1) + abs(options - place) / _FAR
            best = options[costs.argmin()]
            spot[:] = best.real, best.imag
            self.avoid(spot[None], BADGE)
            self.avoid(np.linspace((place.real, place.imag), spot, 6), 0, 2)
        return spots

    def names(
        self, shapes: Geometries, names: Geometries, *, most: int, near: Floats | None = None
    ) -> list[Label]:
        """Label the named lines and points that have room, in their order, up to `most` names.

        Labels lie along their lines, and as close as they can to the points `near`.
        """
        codes, texts = pd.factorize(names)
        widths = np.array([text_width(text) for text in texts])
        middles, directions, street, costs = _candidates(shapes, codes, widths)
        if near is not None:
            costs += KDTree(near).query(np.column_stack([middles.real, middles.imag]))[0] / _FAR
        labels, placed = [], 0
        for code, own in pd.Series(street).groupby(street).indices.items():
            lines = middles[own, None] + widths[code] * directions[own, None] * _SAMPLES
            totals = costs[own] + self._costs[self._squares(lines)].max(axis=1)
            before = len(labels)
            while totals[best := totals.argmin()] < BARRED:
                middle, direction = middles[own[best]], directions[own[best]]
                angle = float(np.angle(direction, deg=True))
                labels.append(Label(texts[code], middle.real, middle.imag, angle))
                self.avoid(np.column_stack([lines[best].real, lines[best].imag]), FONT / 2)
                totals = costs[own] + self._costs[self._squares(lines)].max(axis=1)
                for label in labels[before:]:
                    turns = directions[own] * np.exp(-1j * np.radians(label.angle))
                    totals[(abs(turns.real) > _TURN) | (costs[own] > _OVERHANG / 2)] = BARRED
            if (placed := placed + (len(labels) > before)) == most:
                break
        return labels

    def _squares(self, points: np.ndarray) -> tuple[Ints, Ints]:
        """Points off the map are taken to its edge, which is barred."""
        across, down = self._costs.shape
        x, y = (points.real / _GRAIN).astype(np.int64), (points.imag / _GRAIN).astype(np.int64)
        return x.clip(0, across - 1), y.clip(0, down - 1)


@cache
def text_width(text: str) -> float:
    """In pixels, in the widest of the usual sans-serif fonts."""
    return FONT * sum(
        1.0
        if unicodedata.east_asian_width(letter) in "WF" or letter in "MWmw"
        else 0.33
        if letter in " iljtfrI.,'-"
        else 0.7
        if letter.isupper()
        else 0.62
        for letter in text
    )


def straight_runs(shapes: Geometries, bend: float) -> tuple[Floats, Floats, Ints]:
    """The start, end and shape of each stretch that strays by under `bend`. A point is one."""
    simple = shapely.simplify(shapes, bend, preserve_topology=False)
    points, owners = shapely.get_coordinates(simple, return_index=True)
    lone = shapely.get_dimensions(shapes)[owners] == 0
    starts = np.flatnonzero((np.diff(owners, append=-1) == 0) | lone)
    return points[starts], points[starts + ~lone[starts]], owners[starts]


def _candidates(
    shapes: Geometries, codes: Ints, widths: Floats
) -> tuple[np.ndarray, np.ndarray, Ints, Floats]:
    """Where a label could go: its middle and direction as complex numbers, its name and cost."""
    starts, ends, owners = straight_runs(shapes, _BEND)
    spans, street = (ends - starts) @ [1, 1j], codes[owners]
    lengths, middles = abs(spans), (starts + ends) @ [0.5, 0.5j]
    directions = np.where(lengths > 0, spans / lengths.clip(1e-9), 1)
    # Text reads from the left, or upwards.
    directions *= np.where(directions.real < 0.1 * directions.imag, -1, 1)
    overhang = np.where(lengths > 0, (1 - lengths / widths[street]).clip(0), 0)

    # A label slides along its run, and may stick out at either end by a quarter of itself.
    slack = (lengths - widths[street] / 2).clip(0)
    stops = np.where(overhang < 0.7, 1 + slack // _STEP, 0).astype(np.int64)
    run = np.repeat(np.arange(len(stops)), stops)
    along = _STEP * (np.arange(len(run)) - (stops.cumsum() - stops)[run] - (stops[run] - 1) / 2)
    beyond = (abs(along) + (widths[street] - lengths)[run] / 2).clip(0) / widths[street[run]]
    costs = _OVERHANG * np.maximum(overhang[run], beyond * (lengths[run] > 0))
    sides = np.array([0, -1, 1])
    places = middles[run, None] + directions[run, None] * (along[:, None] + 1j * _OFFSET * sides)
    costs = costs[:, None] + _BESIDE * abs(sides)
    return places.ravel(), directions[run].repeat(3), street[run].repeat(3), costs.ravel()


@cache
def _disc(radius: int) -> np.ndarray:
    steps = np.arange(-(radius // _GRAIN), radius // _GRAIN + 1) * _GRAIN
    square = (steps[:, None] + 1j * steps).ravel()
    return square[abs(square) <= radius]

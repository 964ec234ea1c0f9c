"""Find room on a map for its badges and its streets' names.

Everything is in pixels of the map as it is read, with y downwards.
"""

import unicodedata
from collections.abc import Container
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray
from scipy.spatial import KDTree

from crimetopics.arrays import Floats, Geometries, Ints

# Points and directions, as x + iy.
Complex = NDArray[np.complex128]

FONT, BADGE = 11.5, 9.5
# What it costs a label to lie on something, against 1 for lying `_FAR` from what the map is about.
# Only one that is needed may cross what it would be `HIDING`, and none may run along that.
BARRED, HIDING, _FAR = 1000, 20, 60
_BESIDE, _OVERHANG, _MOST_IF_NEEDED = 1.2, 4, 1.6 * HIDING

_GRAIN, _SAMPLES, _STEP = 2, np.linspace(-0.5, 0.5, 24), 8
# A label may cut a bend by so much, and stands so far off a street that it cannot lie on.
_BEND, _OFFSET = 4, 11.5
# A street that turns further than this is labelled again, as is another street of the same name.
_TURN = np.cos(np.radians(55))
_SIDES = np.array([0, -1, 1])
_AROUND = np.exp(1j * np.radians(np.arange(-45, 315, 30)))


class Label(NamedTuple):
    """A name, with its middle and its angle in degrees clockwise.

    One that `crosses` a route has a faint halo, or the route would seem broken.
    """

    text: str
    x: float
    y: float
    angle: float
    crosses: bool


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
        self,
        shapes: Geometries,
        names: Geometries,
        *,
        most: int,
        near: Floats | None = None,
        needed: Container[str] = (),
    ) -> list[Label]:
        """Label the named lines and points that have room, in their order, up to `most` names.

        Labels lie along their lines, and as close as they can to the points `near`.
        """
        codes, texts = pd.factorize(names)
        widths = np.array([text_width(text) for text in texts])
        middles, directions, street, costs = _candidates(shapes, codes, widths)
        if near is not None:
            costs += KDTree(near).query(_as_rows(middles))[0] / _FAR
        labels: list[list[Label]] = []
        for code in np.unique(street):
            text, own = texts[code], np.flatnonzero(street == code)
            lines = directions[own, None] * widths[code] * _SAMPLES
            limit = _MOST_IF_NEEDED if text in needed else HIDING / 2
            if placed := self._place(text, middles[own, None] + lines, costs[own], limit):
                labels.append(placed)
            if len(labels) == most:
                break
        return [label for placed in labels for label in placed]

    def _place(self, text: str, lines: Complex, costs: Floats, limit: float) -> list[Label]:
        """Write a name on the best of lines[option, point], and again on any that turns away."""
        spans = lines[:, -1] - lines[:, 0]
        placed: list[Label] = []
        while True:
            under = self._costs[self._squares(lines)]
            totals = costs + under.max(axis=1) + under.mean(axis=1)
            if totals[best := totals.argmin()] >= limit:
                return placed
            middle, angle = lines[best].mean(), np.angle(spans[best], deg=True)
            placed.append(Label(text, middle.real, middle.imag, angle, under[best].max() >= HIDING))
            self.avoid(_as_rows(lines[best]), FONT / 2)
            alike = abs(np.cos(np.angle(spans / spans[best]))) > _TURN
            costs, limit = np.where(alike, BARRED, costs), _OVERHANG / 2

    def _squares(self, points: Complex) -> tuple[Ints, Ints]:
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
) -> tuple[Complex, Complex, Ints, Floats]:
    """Where a label could go, on a run or to either side: its middle, direction, name and cost."""
    starts, ends, owners = straight_runs(shapes, _BEND)
    spans, street = (ends - starts) @ [1, 1j], codes[owners]
    lengths, middles = abs(spans), (starts + ends) @ [0.5, 0.5j]
    directions = np.where(lengths > 0, spans / lengths.clip(1e-9), 1)
    # Text reads from the left, or upwards.
    directions *= np.where(directions.real < 0.1 * directions.imag, -1, 1)

    stops = (1 + lengths // _STEP).astype(np.int64)
    run = np.repeat(np.arange(len(stops)), stops)
    along = _STEP * (np.arange(len(run)) - (stops.cumsum() - stops)[run] - (stops[run] - 1) / 2)
    lengths, directions, street = lengths[run], directions[run], street[run]
    places = middles[run, None] + directions[:, None] * (along[:, None] + 1j * _OFFSET * _SIDES)
    covered = np.minimum(lengths, (lengths + widths[street]) / 2 - abs(along)) / widths[street]
    overhang = np.where(lengths > 0, 1 - covered.clip(max=1), 0)
    # A label that is mostly off its street is a last resort.
    costs = _OVERHANG * overhang + HIDING / 2 * (overhang > 0.6)
    costs = costs[:, None] + _BESIDE * abs(_SIDES)

    # One beside its street must not lie nearer to another that runs the same way.
    bearings = _as_rows(_OFFSET * directions**2)
    spots = np.column_stack([_as_rows(places.ravel()), bearings.repeat(len(_SIDES), axis=0)])
    nearest = KDTree(spots[:: len(_SIDES)]).query(spots)[1]
    street, own = street.repeat(len(_SIDES)), street
    costs = np.where(own[nearest] == street, costs.ravel(), BARRED)
    return places.ravel(), directions.repeat(len(_SIDES)), street, costs


def _as_rows(points: Complex) -> Floats:
    return np.column_stack([points.real, points.imag])


@cache
def _disc(radius: int) -> Complex:
    steps = np.arange(-(radius // _GRAIN), radius // _GRAIN + 1) * _GRAIN
    square = (steps[:, None] + 1j * steps).ravel()
    return square[abs(square) <= radius]

"""Maps that need no script, for paper and phones: of a whole area, or a close-up of one place.

`still_map` and `close_up` give what the macro `still` in still.html draws, with still.css.
"""

import io
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise, repeat
from typing import Literal, NamedTuple

import numpy as np
import shapely
from PIL import Image

from crimetopics.arrays import Floats, Geometries, Ints
from crimetopics.cells.base import LENGTH, measure_of
from crimetopics.cells.overlay import rasterise
from crimetopics.geometry import inner_points, lines_of
from crimetopics.report.html.classification import Classification
from crimetopics.report.html.document import Record, image_source
from crimetopics.report.plots.basemap import Basemap
from crimetopics.report.plots.lettering import BADGE, HIDING, Lettering, text_width
from crimetopics.report.plots.style import scale_bar

# In pixels. The first is the width of a phone and of half a printed page, and the second of a page.
NARROW, WIDE = 340, 700
CLOSE_UP = (NARROW, 220)
# Paths are in whole numbers, of so many to a pixel.
_FINE = 4
# The margins around a whole area, and around the subject of a close-up, whose streets need room.
_MARGIN, _SURROUNDINGS = 14, 24
# In metres: the least that a close-up shows from side to side, which is a few blocks.
_LEAST_SPAN = 620
# A map has one name for so many square pixels. Those along a close-up's streets can lie closer.
_ROOM_FOR_A_NAME, _ROOM_ALONG_STREETS = 7000, 3200
# Only the longest lines can be those of main streets.
_MOST_MAIN_LINES = 300
# Outlines narrower than this would be buried under a bold line.
_SPECK = 9
# More polygons than this are shaded as a picture, which is so many times finer than a pixel.
_MOST_POLYGONS, _RESOLUTION = 3000, 2
# So many are put in it at a time, to bound the memory that it takes.
_BLOCK = 20_000
_DOT, _LARGEST_DOT = 2.5, 6.5
_FOOT = 0.3048


class Outlines(NamedTuple):
    """Polygons or lines in the basemap's CRS, with their `key` in the legend.

    The first of them get the `labels`, which are a few characters each. The looks differ in grey.
    """

    shapes: Geometries
    key: str = ""
    labels: Sequence[object] = ()
    look: Literal["solid", "warm", "dashed", "faint", "border"] = "solid"


class Dots(NamedTuple):
    """Incidents at points[n, 2]: so many `counts`, or one each. More at one spot make it larger."""

    points: Floats
    key: str = ""
    counts: Floats | None = None
    hollow: bool = False


def still_map(
    base: Basemap,
    *,
    area: shapely.Geometry | None = None,
    shading: Classification | None = None,
    outlines: Sequence[Outlines] = (),
    dots: Sequence[Dots] = (),
    size: tuple[int, int] = (WIDE, 660),
) -> Record:
    """The study area, or a part of it, with its main streets named. Later outlines lie on top.

    On paper it takes as much of `size`, in pixels, as its shape needs.
    """
    area = base.outline if area is None else area
    frame = _Frame.around(base, area.bounds, size, _MARGIN)
    needed = np.ptp(np.reshape(area.bounds, (2, 2)), axis=0) * frame.scale + 2 * _MARGIN
    width, height = needed.round().clip(CLOSE_UP, size).astype(int).tolist()
    frame = replace(frame, size=(width, height))
    parts, owners = frame.streets
    inside = shapely.length(parts) * shapely.intersects(area, base.shapes[owners])
    order = np.argsort(-inside * base.lengths[owners], kind="stable")
    order = order[(inside > 0)[order] & (base.names[owners[order]] != "")][:_MOST_MAIN_LINES]
    outline = shapely.simplify(np.array([area]), 0.3 / frame.scale)
    cut = shapely.intersection(parts[order], shapely.make_valid(frame.moved(outline)))
    lines, line = shapely.get_parts(cut, return_index=True)
    names = base.names[owners[order[line]]]
    # A wide map is lettered again for a phone, on which its own lettering would be too small.
    zooms = [1, width / NARROW] if width > NARROW else [1]
    # Names hide what lies under them, so a shaded map has fewer.
    room = _ROOM_FOR_A_NAME * (1 if shading is None else 2)
    letterings = [frame.letter(outlines, dots, lines, names, room, zoom) for zoom in zooms]
    main = np.isin(base.names[owners], [label.text for label in letterings[0]["names"]])
    return frame.draw(shading, outlines, dots, letterings) | {
        "area": frame.path(outline),
        "main": _path(parts[main]),
    }


def close_up(
    base: Basemap,
    subject: Outlines,
    *,
    description: str = "",
    shading: Classification | None = None,
    outlines: Sequence[Outlines] = (),
    dots: Sequence[Dots] = (),
    size: tuple[int, int] = CLOSE_UP,
) -> Record:
    """One place, over any other `outlines`, with the streets in and around it named.

    Those that its `description` mentions are named first, and then the nearest.
    """
    frame = _Frame.around(base, shapely.total_bounds(subject.shapes), size, _SURROUNDINGS)
    (parts, owners), drawn = frame.streets, frame.moved(subject.shapes)
    distances = shapely.distance(parts[:, None], drawn).min(axis=1).round()
    mentioned = np.array([name in description for name in base.names[owners]], bool)
    order = np.lexsort((-shapely.length(parts), distances, ~mentioned))
    outlines = [*outlines, subject]
    order = order[base.names[owners[order]] != ""]
    names = base.names[owners[order]]
    room = _ROOM_ALONG_STREETS if shapely.length(parts[order]).any() else _ROOM_FOR_A_NAME
    lettering = frame.letter(outlines, dots, parts[order], names, room, 1, drawn, description)
    return frame.draw(shading, outlines, dots, [lettering]) | {"area": None, "main": None}


@dataclass(frozen=True)
class _Frame:
    """The area that a map shows, at so many pixels to the metre."""

    base: Basemap
    size: tuple[int, int]
    middle: Floats
    scale: float

    @classmethod
    def around(
        cls, base: Basemap, bounds: Iterable[float], size: tuple[int, int], margin: int
    ) -> "_Frame":
        low, high = np.reshape([*bounds], (2, 2))
        scales = np.subtract(size, 2 * margin) / (high - low).clip(1)
        return cls(base, size, (low + high) / 2, min(*scales, size[0] / _LEAST_SPAN))

    @cached_property
    def bounds(self) -> tuple[float, ...]:
        reach = np.divide(self.size, 2 * self.scale)
        return (*self.middle - reach, *self.middle + reach)

    @cached_property
    def streets(self) -> tuple[Geometries, Ints]:
        """The basemap's lines and points in pixels, and the number that each has there."""
        if not len(self.base.shapes):
            return self.base.shapes, np.empty(0, np.int64)
        parts, owners = self.base.within(self.bounds)
        return shapely.simplify(self.moved(parts), 0.3, preserve_topology=False), owners

    def pixels(self, points: Floats) -> Floats:
        return np.asarray(
            (points - self.middle) * (self.scale, -self.scale) + np.divide(self.size, 2)
        )

    def moved(self, shapes: Geometries) -> Geometries:
        return np.asarray(shapely.transform(shapes, self.pixels))

    def shown(self, shapes: Geometries) -> Ints:
        """Which of the shapes may reach into the frame."""
        boxes = shapely.bounds(shapes)
        return np.flatnonzero(
            ((boxes[:, :2] <= self.bounds[2:]) & (boxes[:, 2:] >= self.bounds[:2])).all(axis=1)
        )

    def path(self, shapes: Geometries) -> str:
        return _path(shapes, self.pixels)

    def draw(
        self,
        shading: Classification | None,
        outlines: Sequence[Outlines],
        dots: Sequence[Dots],
        letterings: list[Record],
    ) -> Record:
        parts, owners = self.streets
        named, lines = self.base.names[owners] != "", shapely.get_dimensions(parts) == 1
        return {
            "size": self.size,
            "fine": _FINE,
            "shading": shading,
            **({"on_streets": False} if shading is None else self._shaded(shading)),
            "streets": _path(parts[named & lines] if self.base.is_named else parts),
            "unnamed": _path(parts[~named]) if self.base.is_named else "",
            "outlines": [self._outlined(one) for one in outlines if len(one.shapes)],
            "dots": dots,
            "north": round(self.base.north),
            "letterings": letterings,
        }

    def letter(
        self,
        outlines: Sequence[Outlines],
        dots: Sequence[Dots],
        lines: Geometries,
        names: Geometries,
        room_for_a_name: float,
        zoom: float,
        near: Geometries | None = None,
        description: str = "",
    ) -> Record:
        """All that keeps its size when the map is read `zoom` times smaller than on paper.

        The `lines`, in pixels, get their `names` in order: on a close-up, `near` its subject.
        """
        width, height = np.divide(self.size, zoom)
        metres, length = scale_bar(1.25 * self.size[0] / self.scale)
        bar, length = metres * self.scale / zoom, f"{length} ({_imperial(metres)})"
        circles = [self._circles(one, zoom) for one in dots]
        fixed = {
            "zoom": round(zoom, 4),
            "size": (round(width), round(height)),
            "circles": [found.round(1).tolist() for found in circles],
            "badge": BADGE,
            "bar": round(bar, 1),
            "length": length,
        }
        if not len(names) and not any(one.labels for one in outlines):
            return fixed | {"badges": [], "names": []}

        room = Lettering(width, height)
        room.avoid(np.linspace((8, height - 9), (14 + bar + text_width(length), height - 9), 30), 7)
        room.avoid(np.linspace((width - 12, 8), (width - 12, 34), 4), 7)
        for one in outlines:
            if one.look not in ("faint", "border"):
                drawn = self.moved(one.shapes[self.shown(one.shapes)])
                # On a close-up a name may cross an edge, but it would hide a part of a route.
                hides = near is None or measure_of(drawn) is LENGTH
                room.avoid(_along(drawn) / zoom, 3, HIDING if hides else 2)
        for found in circles:
            room.avoid(found[:, :2], _DOT, 1.5)
        badges: list[tuple[object, ...]] = []
        for one in outlines:
            places = self.pixels(inner_points(one.shapes[: len(one.labels)])) / zoom
            ends = places.round(1).tolist(), room.badges(places).round(1).tolist()
            badges += zip(one.labels, repeat(one.look), *ends, strict=False)

        lines = shapely.transform(lines, lambda points: points / zoom)
        most = round(width * height / room_for_a_name)
        points = None if near is None else _along(near)
        labels = room.names(lines, names, most=most, near=points, needed=description)
        return fixed | {"badges": badges, "names": labels}

    def _shaded(self, shading: Classification) -> Record:
        """Each class's colour, width and path. A `picture` may stand in for the paths."""
        on_streets, colours = shading.cells.measure is LENGTH, shading.colours()
        shapes, classes = shading.cells.geometry, shading.classes
        drawn = self.shown(shapes)
        # The quietest streets, which are most of them, are grey on the basemap already.
        drawn = drawn[classes[drawn] >= on_streets]
        shapes, classes, picture = shapes[drawn], classes[drawn], None
        if on_streets or len(drawn) <= _MOST_POLYGONS:
            paths = [self.path(shapes[classes == number]) for number in range(len(colours))]
        else:
            paths, picture = [""] * len(colours), self._picture(shapes, classes, colours)
        fills = [*zip(colours, shading.widths, paths, strict=True)]
        return {"on_streets": on_streets, "fills": fills, "picture": picture}

    def _picture(self, polygons: Geometries, classes: Ints, colours: list[str]) -> str:
        """The source of an image that fills the frame, and is clear where there is no polygon."""
        spacing, clear = 1 / (_RESOLUTION * self.scale), len(colours)
        corner = np.add(self.bounds[:2], spacing / 2)
        shades = np.full(shape := np.multiply(self.size, _RESOLUTION), clear, np.uint8)
        for first in range(0, len(polygons), _BLOCK):
            found = rasterise(polygons[first : first + _BLOCK], corner, spacing, shape)
            np.copyto(shades, classes[first:].astype(np.uint8)[found], where=found >= 0)
        image = Image.fromarray(shades.T[::-1])
        image.putpalette(bytes.fromhex("".join([*colours, "ffffff"]).replace("#", "")))
        image.save(content := io.BytesIO(), "png", transparency=clear)
        return image_source(content.getvalue())

    def _outlined(self, outlines: Outlines) -> Record:
        shapes = outlines.shapes[self.shown(outlines.shapes)]
        lines = shapely.get_dimensions(shapes) < 2
        widths = np.sqrt(shapely.area(shapes)) + shapely.length(shapes) * lines
        return {
            "key": outlines.key,
            "look": outlines.look,
            "areas": self.path(shapes[~lines]),
            "lines": self.path(shapes[lines]),
            "are_lines": shapely.get_dimensions(outlines.shapes).max() < 2,
            "specks": 2 * (widths * self.scale < _SPECK).sum() > len(shapes),
        }

    def _circles(self, dots: Dots, zoom: float) -> Floats:
        """[circle, (x, y, radius)], the largest first. Dots that all but coincide are one."""
        (west, south, east, north), (x, y) = self.bounds, dots.points.T
        seen = np.flatnonzero((x >= west) & (x <= east))
        seen = seen[(y[seen] >= south) & (y[seen] <= north)]
        squares = (self.pixels(dots.points[seen]) / zoom / _DOT).round()
        spots, spot = np.unique(squares @ [1, 1j], return_inverse=True)
        counts = np.bincount(spot, None if dots.counts is None else dots.counts[seen])
        radii = np.minimum(_DOT * np.sqrt(counts), _LARGEST_DOT)
        order = np.argsort(-radii, kind="stable")[: np.count_nonzero(radii)]
        return np.column_stack([spots.real * _DOT, spots.imag * _DOT, radii])[order]


def _along(shapes: Geometries) -> Floats:
    """Points a few pixels apart on the lines or edges."""
    return np.asarray(shapely.get_coordinates(shapely.segmentize(shapes, 4)))


def _imperial(metres: float) -> str:
    feet = metres / _FOOT
    return (
        f"{float(f'{feet:.2g}'):,.0f} ft"
        if metres < 1000
        else f"{float(f'{feet / 5280:.2g}'):g} mi"
    )


def _path(shapes: Geometries, to_pixels: Callable[[Floats], Floats] = np.asarray) -> str:
    """The data of an SVG path: each line's first point, and then each step that moves."""
    if not len(shapes):
        return ""
    lines = lines_of(shapes)
    points, first = np.rint(_FINE * to_pixels(lines.points)).astype(np.int64), lines.starts
    steps = points.copy()
    steps[1:] -= points[:-1]
    steps[first] = points[first]
    kept = np.asarray(steps.any(axis=1))
    kept[first] = True
    numbers = [*map(str, steps[kept].ravel().tolist())]
    spans = pairwise([*(2 * kept.cumsum()[first] - 2).tolist(), len(numbers)])
    return "".join(
        f"M{numbers[start]} {numbers[start + 1]}l{' '.join(numbers[start + 2 : end]) or '0 0'}"
        for start, end in spans
    ).replace(" -", "-")

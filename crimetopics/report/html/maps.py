"""A forecast's shapes and colours, for the interactive map and for maps on paper."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import pairwise

import geopandas as gpd
import numpy as np
import shapely
from matplotlib import colormaps
from matplotlib.colors import to_hex

from crimetopics.arrays import Floats, Geometries, Ints
from crimetopics.cells.base import Cells
from crimetopics.errors import InputError
from crimetopics.forecast.result import Forecast
from crimetopics.forecast.sharing.reused import check_not_reused
from crimetopics.geometry import DEGREES, project
from crimetopics.incidents.layers import LayerLike, layer_label, read_layer
from crimetopics.metrics import flag
from crimetopics.report import formatting
from crimetopics.report.html.document import Record
from crimetopics.report.plots.style import label_places, ranked_by, scale_bar

# A ring or a line: its first x and y, and then each step to the next.
Line = list[int]

_ROLE = "the backdrop"
_FRAME_MARGIN = 0.1
# In metres. Finer detail would be hidden by the width of a line.
_DETAIL = 2.0

_MOST_BREAKS = 6
_CHANCES = [5.0, 20.0, 50.0, 80.0, 95.0]

# Coordinates are whole pixels of the web's maps at this zoom: 0.3 m at the equator.
_ZOOM = 19
_COVERAGES = (0.001, 0.0025, 0.005, 0.0075, 0.01, 0.015, 0.02, 0.03, 0.05, 0.075, 0.1, 0.15, 0.2)
_CELL_COLUMNS = ("expected", "lower_90", "upper_90", "incident_probability")

# The picture's own units, which are about a tenth of a millimetre on paper.
_WIDTH, _MARGIN, _LABEL_REACH = 2000, 90, 70
# Hotspots narrower than this would be buried under a bold outline.
_SPECK = 25


@dataclass(frozen=True)
class Classification:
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
        return _palette(self.ramp, len(self.breaks) + 1)

    @property
    def labels(self) -> list[str]:
        """Each class's range in words."""
        edges = [f"{edge:,.12g}" for edge in self.breaks]
        return [f"Under {edges[0]}", *map(" to ".join, pairwise(edges)), f"{edges[-1]} or more"]


def live_map(forecast: Forecast, hotspots: gpd.GeoDataFrame, backdrop: Geometries) -> Record:
    """Plain JSON, with the cells by `cell_id` and the hotspots in the order given."""
    mesh, changes, districts = forecast.mesh, forecast.changes, forecast.districts
    crs = mesh.crs
    assert crs is not None
    middle = project(mesh.centres[:1], crs, DEGREES)
    origin = np.rint(_web_pixels(middle, middle[0, 0]))[0]

    def to_pixels(points: Floats) -> Floats:
        return np.asarray(_web_pixels(project(points, crs, DEGREES), middle[0, 0]) - origin)

    def traced(shapes: Geometries) -> list[list[Line]]:
        return trace(shapes, to_pixels)

    def places(table: gpd.GeoDataFrame, column: str) -> Record:
        inside = shapely.get_coordinates(table.representative_point().to_numpy())
        return {
            "shapes": traced(table.geometry.to_numpy()),
            "points": np.rint(to_pixels(inside)).astype(int).tolist(),
            "labels": table[column].astype(str).tolist(),
        }

    layers = [_layer(shading) for shading in _classifications(forecast)]
    if len(changes):
        greys = _palette("Greys", len(layers[0]["colours"]), 0.45)
        layers.append(layers[0] | {"colours": greys, "values": None, "changes": True})
    return {
        "zoom": _ZOOM,
        "origin": origin.tolist(),
        "cells": traced(mesh.geometry),
        "columns": {name: _rounded(forecast.cells[name].to_numpy()) for name in _CELL_COLUMNS},
        "pooled": np.flatnonzero(
            forecast.cells["pooled"] if forecast.summary["shareable"] else []
        ).tolist(),
        "layers": layers,
        **_slider(forecast, hotspots),
        "outline": traced(shapely.simplify(np.array([mesh.outline]), _DETAIL)),
        "backdrop": traced(backdrop),
        "hotspots": places(hotspots, "rank"),
        "changes": places(changes, "trend"),
        "districts": None if districts is None else places(districts, "district"),
    }


def still_map(
    mesh: Cells,
    shading: Classification,
    area: shapely.Geometry,
    hotspots: gpd.GeoDataFrame,
    *,
    numbered: int,
    lines: Geometries,
    height: int,
) -> Record:
    """The cells in an `area`, with the hotspots outlined and the first of them `numbered`."""
    west, south, east, north = area.bounds
    scale = min((_WIDTH - 2 * _MARGIN) / (east - west), (height - 2 * _MARGIN) / (north - south))
    middle, centre = np.array([west + east, south + north]) / 2, np.array([_WIDTH, height]) / 2

    def to_pixels(points: Floats) -> Floats:
        return np.asarray((points - middle) * (scale, -scale) + centre)

    def path(shapes: Geometries) -> str:
        return _path(trace(shapes, to_pixels))

    frame = shapely.box(*middle - centre / scale, *middle + centre / scale)
    shown = shapely.intersects(shapely.envelope(area), mesh.geometry)
    cells, classes = mesh.geometry[shown], shading.classes[shown]
    labelled = hotspots[:numbered]
    places = to_pixels(shapely.get_coordinates(labelled.representative_point().to_numpy()))
    spots = label_places(places, _LABEL_REACH).clip(30, 2 * centre - 30)
    metres, length = scale_bar(_WIDTH / scale)
    return {
        "width": _WIDTH,
        "height": height,
        "ground": path(shapely.simplify(np.array([area]), 0.5 / scale)),
        "fills": [(colour, path(cells[classes == n])) for n, colour in enumerate(shading.colours)],
        "lines": path(shapely.simplify(lines[shapely.intersects(frame, lines)], 1 / scale)),
        "hotspots": path(hotspots.geometry.to_numpy()),
        "labels": [*zip(labelled["rank"], places.round(), spots.round(), strict=True)],
        "fine": bool(hotspots.area.median() * scale**2 < _SPECK**2),
        "bar": round(metres * scale),
        "bar_label": length,
        "shading": shading,
    }


def density(forecast: Forecast) -> Classification:
    """The map by which hotspots are chosen."""
    name = f"Expected {ranked_by(forecast.summary)[1]}"
    return _per_unit(name, _ranked(forecast), forecast.mesh)


def trace(shapes: Geometries, to_pixels: Callable[[Floats], Floats]) -> list[list[Line]]:
    """Each shape's lines. Holes run against their outlines, which leaves them unfilled."""
    parts, owners = shapely.get_parts(shapely.orient_polygons(shapes), return_index=True)
    rings, ringed = shapely.get_rings(parts, return_index=True)
    plain = shapely.get_dimensions(parts) < 2
    lines, owners = np.append(rings, parts[plain]), np.append(owners[ringed], owners[plain])
    points, line = shapely.get_coordinates(lines, return_index=True)
    pixels = np.rint(to_pixels(points)).astype(np.int64)

    first = np.diff(line, prepend=-1) > 0
    steps = np.where(first[:, None], pixels, pixels - np.roll(pixels, 1, axis=0))
    kept = first | steps.any(axis=1)
    numbers, starts = steps[kept].ravel().tolist(), 2 * np.flatnonzero(first[kept])
    traced: list[list[Line]] = [[] for _ in shapes]
    ends = [*starts[1:], len(numbers)]
    for owner, start, end in zip(owners[line[first]], starts, ends, strict=False):
        traced[owner].append(numbers[start:end])
    return traced


def read_backdrop(
    backdrop: LayerLike | None, mesh: Cells, *, shareable: bool = False
) -> Geometries:
    """The user's streets or boundaries in and around the study area, as lines in its CRS."""
    if backdrop is None:
        return np.empty(0, object)
    table = read_layer(backdrop, _ROLE)
    if shareable:
        check_not_reused(table.columns, layer_label(backdrop, _ROLE))
    layer: gpd.GeoSeries = table.geometry.to_crs(mesh.crs)
    # Twice, because a collection may hold multi-part shapes.
    parts = shapely.get_parts(shapely.get_parts(shapely.force_2d(layer.to_numpy())))
    lines = np.append(shapely.get_rings(parts), parts[shapely.get_dimensions(parts) < 2])
    lines = lines[np.isfinite(shapely.bounds(lines)).all(axis=1)]
    west, south, east, north = mesh.outline.bounds
    margin = _FRAME_MARGIN * max(east - west, north - south)
    near = shapely.clip_by_rect(lines, west - margin, south - margin, east + margin, north + margin)
    near = near[~shapely.is_empty(near)]
    if not len(near):
        raise InputError(
            f"{layer_label(backdrop, _ROLE)} has no line or edge near the study area. Check that "
            "it is the right file, and that its coordinate system is set."
        )
    return np.asarray(shapely.simplify(near, _DETAIL))


def _palette(ramp: str, size: int, darkest: float = 0.88) -> list[str]:
    """Even steps along one of matplotlib's ramps."""
    return [to_hex(colormaps[ramp](step)) for step in np.linspace(0.04, darkest, size)]


def _ranked(forecast: Forecast) -> Floats:
    """What ranks each cell, before dividing by its size: its harm, or else its incidents."""
    return np.asarray(forecast.cells[ranked_by(forecast.summary)[0]], float)


def _classifications(forecast: Forecast) -> list[Classification]:
    """The density, the chance of being a hotspot, and each topic."""
    cells, sizes, found = forecast.cells, forecast.mesh.size, [density(forecast)]
    if forecast.summary["harm"]:
        found.append(_per_unit("Expected incidents", cells["expected"].to_numpy(), forecast.mesh))
    chances = 100 * cells["hotspot_probability"].to_numpy()
    found.append(Classification("Chance of being a hotspot", "%", chances, _CHANCES, "RdPu"))
    for number, column in enumerate(forecast.proportions, 1):
        times = cells[column].to_numpy() / sizes * sizes.sum()
        breaks = _round_breaks(1.0, times.max())
        found.append(
            Classification(f"Topic {number}", "× its average density", times, breaks, "Purples")
        )
    return found


def _per_unit(name: str, amounts: Floats, cells: Cells) -> Classification:
    values = amounts / cells.size * cells.measure.scale
    breaks = _round_breaks(np.average(values, weights=cells.size) or 1.0, values.max())
    return Classification(name, f"per {cells.measure.unit}", values, breaks, "YlOrBr")


def _round_breaks(mean: float, top: float) -> list[float]:
    """Numbers such as 1, 2, 5 and 10, from somewhat under the mean towards the top."""
    lowest = math.floor(math.log10(mean)) - 1
    ladder = [float(f"{step}e{power}") for power in range(lowest, lowest + 5) for step in (1, 2, 5)]
    breaks = [edge for edge in ladder if edge > 0.38 * mean][:_MOST_BREAKS]
    return [breaks[0], *(edge for edge in breaks[1:] if edge <= top)]


def _layer(shading: Classification) -> Record:
    return {
        "name": shading.name,
        "unit": shading.unit,
        "colours": shading.colours,
        "labels": shading.labels,
        "classes": "".join(map(str, shading.classes.tolist())),
        "values": _rounded(shading.values),
        "changes": False,
    }


def _slider(forecast: Forecast, hotspots: gpd.GeoDataFrame) -> Record:
    """The slider's stops, and the first stop at which each cell is flagged.

    Whole cells seldom add up to the share asked for, so a stop's label is the share that they take.
    """
    summary, values, sizes = forecast.summary, _ranked(forecast), forecast.mesh.size
    settings, (column, noun) = summary["settings"], ranked_by(summary)
    own = summary["hotspots"]["coverage"] if settings["top"] else settings["coverage"]
    coverages = sorted({*_COVERAGES, own})
    flagged = np.array([flag(values, sizes, share) for share in coverages])

    def held(area: float, value: float) -> Record:
        share = formatting.percent(value / (values.sum() or 1))
        return {
            "label": formatting.coverage(area / sizes.sum()),
            "text": f"{formatting.area(area)}, with {share} of the expected {noun}",
        }

    return {
        "stops": [held(sizes @ cells, values @ cells) for cells in flagged],
        "firstStop": (~flagged).sum(axis=0).tolist(),
        "issued": {
            "stop": coverages.index(own),
            **held(hotspots[forecast.mesh.measure.size_column].sum(), hotspots[column].sum()),
            "densest": not settings["top"] and forecast.districts is None,
        },
    }


def _web_pixels(degrees: Floats, meridian: float) -> Floats:
    """Spherical Mercator. Longitudes stay near `meridian`, so the date line splits no cell."""
    east = meridian + (degrees[:, 0] - meridian + 180) % 360 - 180
    north = np.degrees(np.arcsinh(np.tan(np.radians(degrees[:, 1]))))
    return np.asarray((np.column_stack([east, -north]) / 360 + 0.5) * 256 * 2**_ZOOM)


def _rounded(values: Floats) -> list[float]:
    """Three digits, or a whole number, which is all that the page shows."""
    return [
        round(value) if abs(value) >= 100 or value % 1 == 0 else float(f"{value:.3g}")
        for value in values.tolist()
    ]


def _path(shapes: Iterable[list[Line]]) -> str:
    return "".join(
        f"M{x} {y}l{' '.join(map(str, steps)) or '0 0'}"
        for lines in shapes
        for x, y, *steps in lines
    ).replace(" -", "-")

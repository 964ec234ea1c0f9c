"""A map for paper, as the parts of an SVG picture. It needs no script."""

from collections.abc import Iterable

import geopandas as gpd
import numpy as np
import shapely

from crimetopics.arrays import Floats, Geometries
from crimetopics.mesh import Mesh
from crimetopics.report.map_marks import label_places, scale_bar
from crimetopics.report.pages.document import Record
from crimetopics.report.pages.shading import Shading
from crimetopics.report.pages.shapes import Line, trace

# The picture's own units, which are about a tenth of a millimetre on paper.
_WIDTH, _MARGIN, _LABEL_REACH = 2000, 90, 70
# Hotspots narrower than this would be buried under a bold outline.
_SPECK = 25


def still_map(
    mesh: Mesh,
    shading: Shading,
    ground: shapely.Geometry,
    hotspots: gpd.GeoDataFrame,
    *,
    numbered: int,
    lines: Geometries,
    height: int,
) -> Record:
    """The cells on `ground`, with the hotspots outlined and the first of them `numbered`."""
    west, south, east, north = ground.bounds
    scale = min((_WIDTH - 2 * _MARGIN) / (east - west), (height - 2 * _MARGIN) / (north - south))
    middle, centre = np.array([west + east, south + north]) / 2, np.array([_WIDTH, height]) / 2

    def to_pixels(points: Floats) -> Floats:
        return np.asarray((points - middle) * (scale, -scale) + centre)

    def path(shapes: Geometries) -> str:
        return _path(trace(shapes, to_pixels))

    frame = shapely.box(*middle - centre / scale, *middle + centre / scale)
    shown = shapely.intersects(shapely.envelope(ground), mesh.polygons)
    cells, classes = mesh.polygons[shown], shading.classes[shown]
    labelled = hotspots[:numbered]
    places = to_pixels(shapely.get_coordinates(labelled.representative_point().to_numpy()))
    spots = label_places(places, _LABEL_REACH).clip(30, 2 * centre - 30)
    metres, length = scale_bar(_WIDTH / scale)
    return {
        "width": _WIDTH,
        "height": height,
        "ground": path(shapely.simplify(np.array([ground]), 0.5 / scale)),
        "fills": [(colour, path(cells[classes == n])) for n, colour in enumerate(shading.colours)],
        "lines": path(shapely.simplify(lines[shapely.intersects(frame, lines)], 1 / scale)),
        "hotspots": path(hotspots.geometry.to_numpy()),
        "labels": [*zip(labelled["rank"], places.round(), spots.round(), strict=True)],
        "fine": bool(hotspots.area.median() * scale**2 < _SPECK**2),
        "bar": round(metres * scale),
        "bar_label": length,
        "shading": shading,
    }


def _path(shapes: Iterable[list[Line]]) -> str:
    return "".join(
        f"M{x} {y}l{' '.join(map(str, steps)) or '0 0'}"
        for lines in shapes
        for x, y, *steps in lines
    ).replace(" -", "-")

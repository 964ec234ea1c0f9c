"""What the interactive map is given. The script only draws: all ranking is done here."""

import geopandas as gpd
import numpy as np
import shapely

from crimetopics.arrays import Floats, Geometries
from crimetopics.forecast.hotspots import flag
from crimetopics.forecast.result import Forecast
from crimetopics.geometry import DEGREES, project
from crimetopics.report import formats
from crimetopics.report.map_marks import measure
from crimetopics.report.pages.document import Record
from crimetopics.report.pages.shading import Shading, palette, shadings, worth
from crimetopics.report.pages.shapes import DETAIL, Line, trace

# Coordinates are whole pixels of the web's maps at this zoom: 0.3 m at the equator.
_ZOOM = 19
_COVERAGES = (0.001, 0.0025, 0.005, 0.0075, 0.01, 0.015, 0.02, 0.03, 0.05, 0.075, 0.1, 0.15, 0.2)
_CELL_COLUMNS = ("expected", "lower_90", "upper_90", "incident_probability")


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

    layers = [_layer(shading) for shading in shadings(forecast)]
    if len(changes):
        greys = palette("Greys", len(layers[0]["colours"]), 0.45)
        layers.append(layers[0] | {"colours": greys, "values": None, "changes": True})
    return {
        "zoom": _ZOOM,
        "origin": origin.tolist(),
        "cells": traced(mesh.polygons),
        "columns": {name: _rounded(forecast.cells[name].to_numpy()) for name in _CELL_COLUMNS},
        "pooled": np.flatnonzero(
            forecast.cells["pooled"] if forecast.summary["shareable"] else []
        ).tolist(),
        "layers": layers,
        **_slider(forecast, hotspots),
        "outline": traced(shapely.simplify(np.array([mesh.outline]), DETAIL)),
        "backdrop": traced(backdrop),
        "hotspots": places(hotspots, "rank"),
        "changes": places(changes, "trend"),
        "districts": None if districts is None else places(districts, "district"),
    }


def _layer(shading: Shading) -> Record:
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
    summary, values, areas = forecast.summary, worth(forecast), forecast.mesh.areas
    settings, (column, noun) = summary["settings"], measure(summary)
    own = summary["hotspots"]["coverage"] if settings["top"] else settings["coverage"]
    coverages = sorted({*_COVERAGES, own})
    flagged = np.array([flag(values, areas, share) for share in coverages])

    def held(area: float, value: float) -> Record:
        share = formats.percent(value / (values.sum() or 1))
        return {
            "label": formats.coverage(area / areas.sum()),
            "text": f"{formats.area(area)}, with {share} of the expected {noun}",
        }

    return {
        "stops": [held(areas @ cells, values @ cells) for cells in flagged],
        "firstStop": (~flagged).sum(axis=0).tolist(),
        "issued": {
            "stop": coverages.index(own),
            **held(hotspots["area_m2"].sum(), hotspots[column].sum()),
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

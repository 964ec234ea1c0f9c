"""A forecast's shapes, colours and figures, for the interactive map."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from crimetopics.arrays import Floats
from crimetopics.cells.base import LENGTH
from crimetopics.cells.streets import STREET
from crimetopics.forecast.result import Forecast
from crimetopics.geometry import DEGREES, inner_points, project
from crimetopics.metrics import flag
from crimetopics.report import formatting
from crimetopics.report.html.classification import Classification
from crimetopics.report.html.document import Record
from crimetopics.report.html.packing import pack, pack_columns, pack_shapes
from crimetopics.report.plots.basemap import DETAIL, Basemap
from crimetopics.report.plots.lettering import straight_runs
from crimetopics.report.plots.style import ranked_by

_CHANCES = [5.0, 20.0, 50.0, 80.0, 95.0]
# Coordinates are whole pixels of the web's maps at this zoom: 0.3 m at the equator.
_ZOOM = 19
_COVERAGES = (0.001, 0.0025, 0.005, 0.0075, 0.01, 0.015, 0.02, 0.03, 0.05, 0.075, 0.1, 0.15, 0.2)
# In metres: how far a name may stray from its street, and the shortest stretch that it may lie on.
_RUNS = {"far": (60, 600), "near": (8, 40)}


def live_map(forecast: Forecast, hotspots: gpd.GeoDataFrame, base: Basemap) -> Record:
    """Plain JSON, with the cells by `cell_id` and the hotspots in the order given."""
    mesh, changes, districts = forecast.mesh, forecast.changes, forecast.districts
    cells, crs = forecast.cells, mesh.crs
    assert crs is not None
    middle = project(mesh.centres[:1], crs, DEGREES)
    origin = np.rint(_web_pixels(middle, middle[0, 0]))[0]

    def to_pixels(points: Floats) -> Floats:
        return np.asarray(_web_pixels(project(points, crs, DEGREES), middle[0, 0]) - origin)

    def places(
        table: gpd.GeoDataFrame, column: str, label: Callable[[str], object] = str
    ) -> Record:
        inside = inner_points(table.geometry.to_numpy())
        return {
            "shapes": pack_shapes(table.geometry.to_numpy(), to_pixels),
            "points": np.rint(to_pixels(inside)).astype(int).tolist(),
            "labels": table[column].astype(str).map(label).tolist(),
        }

    def runs(bend: float, least: float) -> Sequence[list[int]]:
        """Each straight stretch's name and ends, with the main streets first."""
        starts, ends, owners = straight_runs(base.shapes, bend)
        lengths = np.linalg.norm(ends - starts, axis=1) * (base.names[owners] != "")
        order = np.lexsort((-lengths, -base.lengths[owners]))
        order = order[lengths[order] >= least]
        columns = codes[owners[order]], to_pixels(starts[order]), to_pixels(ends[order])
        return [*np.rint(np.column_stack(columns)).astype(int).tolist()]

    codes, names = pd.factorize(base.names)
    own = cells.get(STREET, []) if mesh.measure is LENGTH else []
    shadings = _classifications(forecast)
    layers = [_layer(shading) for shading in shadings]
    if len(changes):
        greys = replace(shadings[0], ramp="Greys").colours(0.45)
        layers.append(layers[0] | {"colours": greys, "shades": None, "changes": True})
    return {
        "zoom": _ZOOM,
        "origin": origin.tolist(),
        "onStreets": mesh.measure is LENGTH,
        "cells": pack_shapes(mesh.geometry, to_pixels),
        "cellStreets": pack(pd.Index(names).get_indexer(pd.Index(own))),
        "columns": {
            "expected": pack_columns(values=_as_shown(cells["expected"].to_numpy())),
            "lower": pack_columns(values=cells["lower_90"].to_numpy()),
            "upper": pack_columns(values=cells["upper_90"].to_numpy()),
            "chance": pack_columns(
                values=_as_shown(100 * cells["incident_probability"].to_numpy(), "%")
            ),
        },
        "pooled": pack(cells["pooled"] if forecast.summary["shareable"] else []),
        "layers": layers,
        **_slider(forecast, hotspots),
        "outline": pack_shapes(shapely.simplify(np.array([mesh.outline]), DETAIL), to_pixels),
        "backdrop": pack_shapes(base.shapes, to_pixels) if base.has_backdrop else None,
        "streets": {"names": names.tolist()} | {name: runs(*one) for name, one in _RUNS.items()},
        "hotspots": places(hotspots, "rank"),
        "changes": places(changes, "trend"),
        "districts": None
        if districts is None
        else places(districts, "district", formatting.district_name),
    }


def density(forecast: Forecast) -> Classification:
    """The map by which hotspots are chosen."""
    name = f"Expected {ranked_by(forecast.summary)[1]}"
    return Classification.from_amounts(name, _ranked(forecast), forecast.mesh)


def _ranked(forecast: Forecast) -> Floats:
    """What ranks each cell, before dividing by its size: its harm, or else its incidents."""
    return np.asarray(forecast.cells[ranked_by(forecast.summary)[0]], float)


def _classifications(forecast: Forecast) -> list[Classification]:
    """The density, the chance of being a hotspot, and each topic."""
    cells, mesh, found = forecast.cells, forecast.mesh, [density(forecast)]
    if forecast.summary["harm"]:
        expected = cells["expected"].to_numpy()
        found.append(Classification.from_amounts("Expected incidents", expected, mesh))
    chances = 100 * cells["hotspot_probability"].to_numpy()
    found.append(Classification(mesh, "Chance of being a hotspot", "%", chances, _CHANCES, "RdPu"))
    for number, column in enumerate(forecast.proportions, 1):
        found.append(Classification.from_shares(f"Topic {number}", cells[column].to_numpy(), mesh))
    return found


def _layer(shading: Classification) -> Record:
    return {
        "name": shading.name,
        "unit": shading.unit,
        "colours": shading.colours(),
        "widths": shading.widths,
        "labels": shading.labels,
        "shades": pack_columns(
            values=_as_shown(shading.values, shading.unit), classes=shading.classes
        ),
        "changes": False,
    }


def _slider(forecast: Forecast, hotspots: gpd.GeoDataFrame) -> Record:
    """The slider's stops, and the first stop at which each cell is flagged.

    Whole cells seldom add up to the share asked for, so a stop's label is the share that they take.
    """
    summary, values, sizes = forecast.summary, _ranked(forecast), forecast.mesh.size
    settings, (column, noun) = summary["settings"], ranked_by(summary)
    own = summary["hotspots"]["coverage"] if settings["top"] else settings["coverage"]
    coverages, measure = sorted({*_COVERAGES, own}), forecast.mesh.measure
    ranking = measure.discounted(values, sizes)
    # Sorted once, rather than for each stop.
    order = np.argsort(-ranking / sizes, stable=True)
    ranking, sizes, values = ranking[order], sizes[order], values[order]
    flagged = np.array([flag(ranking, sizes, share) for share in coverages])
    first_stop = np.empty_like(order)
    first_stop[order] = (~flagged).sum(axis=0)

    def held(size: float, value: float) -> Record:
        share = formatting.percent(value / (values.sum() or 1))
        extent = formatting.size({measure.size_column: size})
        return {
            "label": formatting.coverage(size / sizes.sum()),
            "text": f"{extent}, with {share} of the expected {noun}",
        }

    return {
        "stops": [held(sizes[cells].sum(), values[cells].sum()) for cells in flagged],
        "firstStop": pack(first_stop),
        "issued": {
            "stop": coverages.index(own),
            **held(hotspots[measure.size_column].sum(), hotspots[column].sum()),
            "densest": not settings["top"] and forecast.districts is None,
        },
    }


def _web_pixels(degrees: Floats, meridian: float) -> Floats:
    """Spherical Mercator. Longitudes stay near `meridian`, so the date line splits no cell."""
    east = meridian + (degrees[:, 0] - meridian + 180) % 360 - 180
    north = np.degrees(np.arcsinh(np.tan(np.radians(degrees[:, 1]))))
    return np.asarray((np.column_stack([east, -north]) / 360 + 0.5) * 256 * 2**_ZOOM)


def _as_shown(values: Floats, unit: str = "") -> Floats:
    """Two digits, or a whole number. A chance that is within 1% of a certainty says only that."""
    if unit == "%":
        return np.where(values < 1, 0, np.where(values > 99, 100, np.rint(values)))
    powers = 10.0 ** (1 - np.floor(np.log10(abs(values).clip(1e-12)))).clip(0)
    return np.asarray(np.rint(values * powers) / powers)

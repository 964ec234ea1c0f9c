"""How each layer is coloured, in QGIS and in KML alike. All suit colour-blind readers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import ROUND_CEILING, Context
from itertools import pairwise

import geopandas as gpd
import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_hex

from crimetopics.arrays import Floats, Ints
from crimetopics.report.gis.layers import topic_columns
from crimetopics.report.style import COLOURS, MUTED
from crimetopics.report.wording import Summary

_HOTSPOT, _RISING, _COOLING = "#0033A0", COLOURS[5], COLOURS[4]
# Classes by share of the ground keep the darkest for the top 1%, whatever the city.
_AREA_SHARES = (0.5, 0.75, 0.9, 0.95, 0.99)
_FIFTHS = (0.2, 0.4, 0.6, 0.8)
_ROUNDED_UP = Context(prec=2, rounding=ROUND_CEILING)
_PROBABILITIES = (0.05, 0.25, 0.5, 0.75, 0.95)
_MULTIPLES = (0.5, 1, 2, 5, 10)


@dataclass(frozen=True)
class Paint:
    """One entry of a legend. The outline has a `width` in points, and may have its own colour."""

    label: str
    colour: str
    opacity: float
    width: float = 0.0
    edge: str = ""


@dataclass(frozen=True)
class Look:
    """A way to draw a layer: `classes` gives each row's place in `paints`.

    QGIS finds the class from `expression`: by `breaks`, each the top of its class, or else by
    matching the paints' labels. `label` is the column to write on each shape.
    """

    name: str
    paints: Sequence[Paint]
    classes: Ints
    expression: str = ""
    breaks: Sequence[float] = ()
    label: str = ""


def looks(name: str, table: gpd.GeoDataFrame, summary: Summary) -> list[Look]:
    """The looks of the layer of this name. The first is its default."""
    alike = np.zeros(len(table), np.int64)
    match name:
        case "cells":
            probability = table["hotspot_probability"].to_numpy(float)
            return [
                *_densities(table, summary, "area_m2", _AREA_SHARES),
                _graded(
                    "Hotspot probability", probability, '"hotspot_probability"', _PROBABILITIES
                ),
                *topic_looks(table, summary).values(),
            ]
        case "areas":
            return [
                replace(
                    look, paints=[replace(paint, edge=MUTED, width=0.3) for paint in look.paints]
                )
                for look in _densities(table, summary, "covered_m2", _FIFTHS)
            ]
        case "hotspots":
            return [Look("Hotspots", [Paint("Hotspot", _HOTSPOT, 0.1, 1.4)], alike, label="rank")]
        case "changes":
            paints = [Paint("rising", _RISING, 0.5, 1.4), Paint("cooling", _COOLING, 0.5, 1.4)]
            cooling = (table["trend"] == "cooling").to_numpy(np.int64)
            return [Look("Rising and cooling places", paints, cooling, "trend")]
        case "districts":
            return [Look("Districts", [Paint("District", MUTED, 0, 1)], alike, label="district")]
    return [Look("Incidents", [Paint("Incident", COLOURS[-1], 0.6)], alike)]


def topic_looks(cells: gpd.GeoDataFrame, summary: Summary) -> dict[str, Look]:
    """Each topic's map by its column, all on one scale."""
    areas = cells["area_m2"].to_numpy()
    return {
        column: _graded(
            f"Topic {number}, as a multiple of its average density",
            cells[column].to_numpy() / areas * areas.sum(),
            f'"{column}" / "area_m2" * {areas.sum()}',
            _MULTIPLES,
        )
        for number, column in enumerate(topic_columns(summary), 1)
    }


def _densities(
    table: gpd.GeoDataFrame, summary: Summary, area: str, shares: Sequence[float]
) -> list[Look]:
    measures = {"harm": "harm"} if summary["harm"] else {}
    areas, found = table[area].to_numpy(), []
    for column, noun in (measures | {"expected": "incidents"}).items():
        density = (table[column] / table[area] * 1e6).to_numpy(float, na_value=np.nan)
        known = np.isfinite(density)
        tops = np.quantile(density[known], shares, weights=areas[known], method="inverted_cdf")
        breaks = sorted({float(_ROUNDED_UP.create_decimal(str(top))) for top in tops})
        expression = f'"{column}" / "{area}" * 1000000'
        found.append(_graded(f"Expected {noun} per km²", density, expression, breaks, "YlOrBr"))
    return found


def _graded(
    name: str, values: Floats, expression: str, breaks: Sequence[float], ramp: str = "Purples"
) -> Look:
    marks = [f"{top:,.0f}" if top >= 1000 else f"{top:g}" for top in breaks]
    labels = [f"up to {marks[0]}", *map(" to ".join, pairwise(marks)), f"over {marks[-1]}"]
    colours = colormaps[ramp](np.linspace(0.04, 0.96, len(labels)))
    paints = [Paint(label, to_hex(one), 0.75) for label, one in zip(labels, colours, strict=True)]
    return Look(name, paints, np.searchsorted(breaks, np.nan_to_num(values)), expression, breaks)

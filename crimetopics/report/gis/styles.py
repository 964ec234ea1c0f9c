"""How each layer is coloured, in QGIS and in KML alike. All suit colour-blind readers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import ROUND_CEILING, Context
from itertools import pairwise
from xml.etree.ElementTree import Element, SubElement, tostring

import geopandas as gpd
import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.colors import to_hex, to_rgb

from crimetopics.arrays import Floats, Ints
from crimetopics.cells.base import AREA, LENGTH, Measure, measure_of
from crimetopics.report.gis.layers import POINT_LAYERS, Layers, topic_columns
from crimetopics.report.plots.style import COLOURS, DENSITY_RAMP, HOTSPOT, MUTED
from crimetopics.summaries.kinds import MapSummary

_RISING, _COOLING = COLOURS[5], COLOURS[4]
# Classes by share of the area keep the darkest for the top 1%, whatever the city.
_AREA_SHARES = (0.5, 0.75, 0.9, 0.95, 0.99)
_FIFTHS = (0.2, 0.4, 0.6, 0.8)
_ROUNDED_UP = Context(prec=2, rounding=ROUND_CEILING)
_PROBABILITIES = (0.05, 0.25, 0.5, 0.75, 0.95)
_MULTIPLES, _EXCESSES = (0.5, 1, 2, 5, 10), (1, 2, 3, 5)

# Of lines: the least and most width in points, and the colour of the quietest.
_THINNEST, _WIDEST, _QUIET = 0.5, 4.0, "#CCCCCC"

# QGIS wants a number at the top of the last class.
_NO_LIMIT = 1e15
_KINDS = {AREA: "fill", LENGTH: "line"}


@dataclass(frozen=True)
class Symbol:
    """One entry of a legend. The outline has a `width` in points, and may have its own colour."""

    label: str
    colour: str
    opacity: float
    width: float = 0.0
    edge: str = ""


@dataclass(frozen=True)
class LayerStyle:
    """A way to draw a layer: `classes` gives each row's place in `symbols`.

    QGIS finds the class from `expression`: by `breaks`, each the top of its class, or else by
    matching the symbols' labels. `label` is the column to write on each shape.
    """

    name: str
    symbols: Sequence[Symbol]
    classes: Ints
    expression: str = ""
    breaks: Sequence[float] = ()
    label: str = ""


def styles_of(name: str, table: gpd.GeoDataFrame, summary: MapSummary) -> list[LayerStyle]:
    """The styles of the layer of this name. The first is its default."""
    topics = topic_styles(table, summary).values() if name == "cells" else ()
    return [*(_fitted(style, table) for style in _styles(name, table, summary)), *topics]


def _fitted(style: LayerStyle, table: gpd.GeoDataFrame) -> LayerStyle:
    """Lines have no fill. A graded one is wider as it is darker, and the palest class is grey."""
    if _measure(table) is AREA:
        return style
    if not style.breaks:
        wide = [replace(symbol, opacity=1, width=_WIDEST) for symbol in style.symbols]
        return replace(style, symbols=wide)
    first, *rest = style.symbols
    widths = np.geomspace(_THINNEST, _WIDEST - 1, len(style.symbols)).round(1).tolist()
    pairs = zip([replace(first, colour=_QUIET), *rest], widths, strict=True)
    return replace(style, symbols=[replace(one, opacity=1, width=width) for one, width in pairs])


def _styles(name: str, table: gpd.GeoDataFrame, summary: MapSummary) -> list[LayerStyle]:
    alike = np.zeros(len(table), np.int64)
    if summary["kind"] == "topics":
        symbols = [Symbol("A topic's main place", HOTSPOT, 0.8)]
        return [LayerStyle("Main places", symbols, alike, label="topic")] * (name == "places")
    match name:
        case "cells":
            probability = table["hotspot_probability"].to_numpy(float)
            return [
                *_densities(table, summary, _measure(table).size_column, _AREA_SHARES),
                _graded(
                    "Hotspot probability", probability, '"hotspot_probability"', _PROBABILITIES
                ),
            ]
        case "areas":
            size = "length_m" if "length_km" in summary["study_area"] else "covered_m2"
            return [
                replace(
                    style,
                    symbols=[replace(symbol, edge=MUTED, width=0.3) for symbol in style.symbols],
                )
                for style in _densities(table, summary, size, _FIFTHS)
            ]
        case "hotspots":
            return [
                LayerStyle("Hotspots", [Symbol("Hotspot", HOTSPOT, 0.1, 1.4)], alike, label="rank")
            ]
        case "changes":
            symbols = [Symbol("rising", _RISING, 0.5, 1.4), Symbol("cooling", _COOLING, 0.5, 1.4)]
            cooling = (table["trend"] == "cooling").to_numpy(np.int64)
            return [LayerStyle("Rising and cooling places", symbols, cooling, "trend")]
        case "districts":
            return [
                LayerStyle("Districts", [Symbol("District", MUTED, 0, 1)], alike, label="district")
            ]
    return [LayerStyle("Incidents", [Symbol("Incident", COLOURS[-1], 0.6)], alike)]


def topic_styles(cells: gpd.GeoDataFrame, summary: MapSummary) -> dict[str, LayerStyle]:
    """Each topic's map by its column, all on one scale."""
    size = _measure(cells).size_column
    sizes = cells[size].to_numpy()
    titles = [
        ": ".join(filter(None, [f"Topic {row['topic']}", row.get("name")]))
        for row in summary["topics"]
    ]
    styles = {
        column: _graded(
            f"{title}, as a multiple of its average density",
            cells[column].to_numpy() / sizes * sizes.sum(),
            f'"{column}" / "{size}" * {sizes.sum()}',
            _MULTIPLES,
        )
        for title, column in zip(titles, topic_columns(summary), strict=True)
    }
    for number, title in enumerate(titles, 1):
        if summary["kind"] == "topics" and cells[column := f"excess_{number}"].notna().any():
            name, values = f"{title}, where it exceeds crime as a whole", cells[column].to_numpy()
            styles[column] = _graded(name, values, f'coalesce("{column}", 0)', _EXCESSES, "Oranges")
    return {column: _fitted(style, cells) for column, style in styles.items()}


def _measure(table: gpd.GeoDataFrame) -> Measure:
    return measure_of(table.geometry.to_numpy())


def _densities(
    table: gpd.GeoDataFrame, summary: MapSummary, size: str, shares: Sequence[float]
) -> list[LayerStyle]:
    measures = {"harm": "harm"} if summary.get("harm") else {}
    measure = LENGTH if size == LENGTH.size_column else AREA
    scale, unit = measure.scale, measure.unit
    sizes, found = table[size].to_numpy(), []
    for column, noun in (measures | {"expected": "incidents"}).items():
        density = (table[column] / table[size] * scale).to_numpy(float, na_value=np.nan)
        known = np.isfinite(density)
        tops = np.quantile(density[known], shares, weights=sizes[known], method="inverted_cdf")
        breaks = sorted({float(_ROUNDED_UP.create_decimal(str(top))) for top in tops})
        expression = f'"{column}" / "{size}" * {scale:.0f}'
        found.append(
            _graded(f"Expected {noun} per {unit}", density, expression, breaks, DENSITY_RAMP)
        )
    return found


def _graded(
    name: str, values: Floats, expression: str, breaks: Sequence[float], ramp: str = "Purples"
) -> LayerStyle:
    marks = [f"{top:,.0f}" if top >= 1000 else f"{top:g}" for top in breaks]
    labels = [f"up to {marks[0]}", *map(" to ".join, pairwise(marks)), f"over {marks[-1]}"]
    colours = colormaps[ramp](np.linspace(0.04, 0.96, len(labels)))
    symbols = [Symbol(label, to_hex(one), 0.75) for label, one in zip(labels, colours, strict=True)]
    return LayerStyle(
        name, symbols, np.searchsorted(breaks, np.nan_to_num(values)), expression, breaks
    )


def layer_styles(layers: Layers, summary: MapSummary) -> pd.DataFrame:
    """A row for each style of each layer."""
    return pd.DataFrame(
        {
            "f_table_catalog": "",
            "f_table_schema": "",
            "f_table_name": name,
            "f_geometry_column": "geom",
            "styleName": style.name,
            "styleQML": _qml(style, "marker" if name in POINT_LAYERS else _KINDS[_measure(table)]),
            "styleSLD": "",
            "useAsDefault": place == 0,
            "description": style.name,
            "owner": "",
            "ui": "",
            "update_time": pd.Timestamp(summary["data_end"], tz="UTC"),
        }
        for name, table in layers.items()
        if isinstance(table, gpd.GeoDataFrame)
        for place, style in enumerate(styles_of(name, table, summary))
    )


def _qml(style: LayerStyle, kind: str) -> str:
    root = Element("qgis", version="3.22.0", styleCategories="Symbology|Labeling")
    renderer = SubElement(root, "renderer-v2", type="singleSymbol")
    entries = [{"symbol": str(n), "label": symbol.label} for n, symbol in enumerate(style.symbols)]
    if style.breaks:
        renderer.attrib.update(type="graduatedSymbol", attr=style.expression)
        ranges = SubElement(renderer, "ranges")
        for entry, (low, top) in zip(entries, pairwise([0, *style.breaks, _NO_LIMIT]), strict=True):
            SubElement(ranges, "range", entry, lower=str(low), upper=str(top), render="true")
    elif style.expression:
        renderer.attrib.update(type="categorizedSymbol", attr=style.expression)
        categories = SubElement(renderer, "categories")
        for entry in entries:
            SubElement(categories, "category", entry, value=entry["label"], render="true")
    symbols = SubElement(renderer, "symbols")
    symbols.extend(_symbol(symbol, kind, str(n)) for n, symbol in enumerate(style.symbols))
    if style.label:
        root.set("labelsEnabled", "1")
        settings = SubElement(SubElement(root, "labeling", type="simple"), "settings")
        colour = _rgba(style.symbols[0].colour, 1)
        text = SubElement(
            settings,
            "text-style",
            fieldName=style.label,
            fontSize="10",
            fontWeight="75",
            textColor=colour,
        )
        if kind == "line":  # Along the line, which QGIS numbers 2.
            SubElement(settings, "placement", placement="2")
        halo = _rgba("white", 1)
        SubElement(text, "text-buffer", bufferDraw="1", bufferSize="0.8", bufferColor=halo)
    return tostring(root, "unicode")


def _symbol(symbol: Symbol, kind: str, name: str) -> Element:
    element = Element("symbol", type=kind, name=name, alpha="1")
    layer = SubElement(element, "layer", {"class": f"Simple{kind.title()}"}, enabled="1")
    options = SubElement(layer, "Option", type="Map")
    settings = {
        "color": _rgba(symbol.colour, symbol.opacity),
        "outline_color": _rgba(symbol.edge or symbol.colour, 1),
        "outline_style": "solid" if symbol.width else "no",
        "outline_width": str(symbol.width),
        "outline_width_unit": "Point",
    }
    if kind == "line":
        settings = {
            "line_color": _rgba(symbol.colour, symbol.opacity),
            "line_width": str(symbol.width),
            "line_width_unit": "Point",
            "capstyle": "round",
        }
    for setting, value in settings.items():
        SubElement(options, "Option", name=setting, value=value, type="QString")
    return element


def _rgba(colour: str, opacity: float) -> str:
    return ",".join(str(round(255 * part)) for part in (*to_rgb(colour), opacity))

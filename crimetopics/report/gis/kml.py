"""Styled KML, for Google Earth and the map on a phone."""

import html
import re
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ElementTree, SubElement

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from crimetopics.report import formatting
from crimetopics.report.gis.layers import field, in_degrees, values_of
from crimetopics.report.gis.styles import LayerStyle, Symbol
from crimetopics.summaries.kinds import MapSummary

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
# Some viewers take a name for HTML and some do not, so no escape would suit both.
NO_TAGS = str.maketrans("<>$", "\u2039\u203a\uff04")
_TYPES = {"b": "bool", "i": "int", "u": "int", "f": "double"}
_IN_THE_TITLE = ["data_end", "start", "end"]
# There are many cells, so their balloons are brief.
_OF_A_CELL = ("expected", "lower_90", "upper_90", "harm", "hotspot_probability")


def write_kml(table: gpd.GeoDataFrame, style: LayerStyle, summary: MapSummary, path: Path) -> None:
    """Write a layer, named by the file: a placemark for each row, with a balloon and its values."""
    root, layer = Element("kml", xmlns="http://www.opengis.net/kml/2.2"), path.stem
    document = SubElement(root, "Document")
    add_text(document, "name", f"{style.name}: {formatting.subject(summary)}".translate(NO_TAGS))
    add_text(
        document, "description", _html(f"{formatting.dates(summary)} {formatting.RESPONSIBLE_USE}")
    )
    document.extend(_style(symbol, number) for number, symbol in enumerate(style.symbols))
    values = values_of(table)
    schema = SubElement(document, "Schema", name=layer, id=layer)
    for name in values.columns:
        SubElement(schema, "SimpleField", type=_type(values[name]), name=_NOT_XML.sub("", name))

    shown = _OF_A_CELL if layer == "cells" else values.columns.difference(_IN_THE_TITLE, False)
    for row, shape, symbol in zip(
        values.to_dict("records"), in_degrees(table).geometry, style.classes, strict=True
    ):
        known = {str(name): value for name, value in row.items() if not pd.isna(value)}
        placemark = SubElement(document, "Placemark")
        add_text(placemark, "name", _title(layer, known).translate(NO_TAGS))
        lines = (_html(_line(name, known[name])) for name in shown if name in known)
        add_text(placemark, "description", "<br/>".join(lines))
        add_text(placemark, "styleUrl", f"#s{symbol}")
        data = SubElement(
            SubElement(placemark, "ExtendedData"), "SchemaData", schemaUrl=f"#{layer}"
        )
        for name, value in known.items():
            text = str(int(value) if isinstance(value, bool) else value)
            add_text(data, "SimpleData", text).set("name", _NOT_XML.sub("", name))
        _add_shape(placemark, shape)
    ElementTree(root).write(path, "UTF-8", xml_declaration=True)


def write_bands(
    cells: gpd.GeoDataFrame, style: LayerStyle, summary: MapSummary, path: Path
) -> None:
    """Write a topic's map with one shape for each class, since KML has one style to a file."""
    used, shares = np.unique(style.classes), np.bincount(style.classes, cells[path.stem])
    bands = gpd.GeoDataFrame(
        {
            "band": [style.symbols[symbol].label for symbol in used],
            **({path.stem: shares[used]} if path.stem.startswith("topic") else {}),
        },
        geometry=[cells.geometry[style.classes == symbol].union_all() for symbol in used],
        crs=cells.crs,
    )
    write_kml(bands, LayerStyle(style.name, style.symbols, used), summary, path)


def _title(layer: str, row: dict[str, Any]) -> str:
    parts: list[Any]
    # A route's first run names it, and its balloon has the rest.
    where = str(row.get("streets", "")).split(";")[0] if "length_m" in row else ""
    where = where or row.get("name") or row.get("streets", "")
    match layer:
        case "hotspots":
            parts = [row.get("district"), f"Hotspot {row['rank']}", where]
        case "changes":
            parts = [row["trend"].title(), where]
        case "cells":
            parts = [f"Cell {row['cell_id']}", "length_m" in row and row.get("street")]
        case "incidents":
            parts = [row["category"], f"{row['time']:%Y-%m-%d}"]
        case "districts":
            parts = [row["district"]]
        case _:
            # The first text, such as an area's name, says more than a number.
            parts = [value for value in row.values() if isinstance(value, str)][:1]
    return ", ".join(str(part) for part in parts if part)


def _line(name: str, value: object) -> str:
    if isinstance(value, bool):
        value = "yes" if value else "no"
    if name in ("incident_probability", "hotspot_probability") and isinstance(value, float):
        value = formatting.chance(value)
    form = field(name).form if isinstance(value, int | float) else ""
    return f"{field(name).heading}: {value:{form}}"


def _html(text: str) -> str:
    """Text for a balloon, which is HTML, and in which $[name] would stand for a value."""
    return html.escape(text, quote=False).replace("$", "&#36;")


def _type(column: pd.Series) -> str:
    kind = _TYPES.get(column.dtype.kind, "string")
    return "double" if kind == "int" and (column.abs() >= 2**31).any() else kind


def _style(symbol: Symbol, number: int) -> Element:
    def colour(rgb: str, opacity: float) -> str:
        return (bytes.fromhex(rgb[1:]) + bytes([round(255 * opacity)]))[::-1].hex()

    style = Element("Style", id=f"s{number}")
    line, fill = SubElement(style, "LineStyle"), SubElement(style, "PolyStyle")
    add_text(line, "color", colour(symbol.edge or symbol.colour, 1))
    add_text(line, "width", f"{2 * symbol.width:g}")
    add_text(fill, "color", colour(symbol.colour, symbol.opacity))
    add_text(fill, "outline", "1" if symbol.width else "0")
    # The default balloon would show the raw values as HTML.
    add_text(SubElement(style, "BalloonStyle"), "text", "<b>$[name]</b><br/>$[description]")
    return style


def _add_shape(parent: Element, shape: shapely.Geometry) -> None:
    if isinstance(shape, shapely.Point):
        _add_coordinates(SubElement(parent, "Point"), shape)
        return
    parts = shapely.get_parts(shape)
    parent = SubElement(parent, "MultiGeometry") if len(parts) > 1 else parent
    for part in parts:
        if isinstance(part, shapely.LineString):
            add_text(line := SubElement(parent, "LineString"), "tessellate", "1")
            _add_coordinates(line, part)
            continue
        polygon = SubElement(parent, "Polygon")
        for number, ring in enumerate(shapely.get_rings(part)):
            side = SubElement(polygon, "innerBoundaryIs" if number else "outerBoundaryIs")
            _add_coordinates(SubElement(side, "LinearRing"), ring)


def _add_coordinates(parent: Element, shape: shapely.Geometry) -> None:
    pairs = (f"{x},{y}" for x, y in shapely.get_coordinates(shape).tolist())
    SubElement(parent, "coordinates").text = " ".join(pairs)


def add_text(parent: Element, tag: str, text: str) -> Element:
    """Add an element with this text, less any characters that XML cannot hold."""
    child = SubElement(parent, tag)
    child.text = _NOT_XML.sub("", text)
    return child

"""Styled KML, for Google Earth and the map on a phone."""

import html
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, SubElement, tostring
from xml.sax.saxutils import escape, quoteattr

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from crimetopics.arrays import Geometries
from crimetopics.geometry import lines_of
from crimetopics.report import formatting, wording
from crimetopics.report.gis.fields import field
from crimetopics.report.gis.layers import values_of
from crimetopics.report.gis.projection import in_degrees
from crimetopics.report.gis.styles import LayerStyle, Symbol
from crimetopics.summaries.kinds import MapSummary

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
# Some viewers take a name for HTML and some do not, so no escape would suit both.
NO_TAGS = str.maketrans("<>$", "\u2039\u203a\uff04")
_TYPES = {"b": "bool", "i": "int", "u": "int", "f": "double"}
_IN_THE_TITLE = ["data_end", "start", "end"]
# There are many cells, so their balloons are brief.
_OF_A_CELL = ("expected", "lower_90", "upper_90", "harm", "hotspot_probability")
_NAME_OF_A_CELL = ("cell_id", "length_m", "street")

_HEAD = (
    "<?xml version='1.0' encoding='UTF-8'?>\n"
    '<kml xmlns="http://www.opengis.net/kml/2.2"><Document>'
)
_BREAK = escape("<br/>")
_BY_DIMENSION = (
    "<Point>{}</Point>",
    "<LineString><tessellate>1</tessellate>{}</LineString>",
    "<Polygon><outerBoundaryIs><LinearRing>{}</LinearRing></outerBoundaryIs>{}</Polygon>",
)
_HOLE = "<innerBoundaryIs><LinearRing>{}</LinearRing></innerBoundaryIs>"


def write_kml(table: gpd.GeoDataFrame, style: LayerStyle, summary: MapSummary, path: Path) -> None:
    """Write a layer, named by the file: a placemark for each row, with a balloon and its values."""
    layer, values, document = path.stem, values_of(table), Element("Document")
    add_text(document, "name", f"{style.name}: {wording.subject(summary)}".translate(NO_TAGS))
    add_text(document, "description", _html(f"{wording.dates(summary)} {wording.RESPONSIBLE_USE}"))
    document.extend(_style(symbol, number) for number, symbol in enumerate(style.symbols))
    schema = SubElement(document, "Schema", name=layer, id=layer)
    for name in values.columns:
        SubElement(schema, "SimpleField", type=_type(values[name]), name=_NOT_XML.sub("", name))

    # The placemarks are written as text, since a city's would take three times as long as a tree.
    shown = _OF_A_CELL if layer == "cells" else values.columns.difference(_IN_THE_TITLE, False)
    named = values.filter(_NAME_OF_A_CELL) if layer == "cells" else values
    placemarks = zip(
        named.to_dict("records"),
        _rows(values.filter(shown), _line),
        style.classes.tolist(),
        _rows(values, _datum),
        _shapes(in_degrees(table).geometry.to_numpy()),
        strict=True,
    )
    with path.open("w", encoding="utf-8", errors="xmlcharrefreplace") as file:
        file.write(_HEAD + "".join(tostring(part, "unicode") for part in document))
        for row, lines, symbol, data, shape in placemarks:
            known = {str(name): value for name, value in row.items() if not pd.isna(value)}
            file.write(
                f"<Placemark><name>{_xml(_title(layer, known).translate(NO_TAGS))}</name>"
                f"<description>{_BREAK.join(filter(None, lines))}</description>"
                f"<styleUrl>#s{symbol}</styleUrl><ExtendedData>"
                f'<SchemaData schemaUrl="#{layer}">{"".join(data)}</SchemaData></ExtendedData>'
                f"{shape}</Placemark>"
            )
        file.write("</Document></kml>")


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


def _rows(
    values: pd.DataFrame, writer: Callable[[str], Callable[[object], str]]
) -> list[list[str]]:
    """Each value as its column's `writer` gives it, or "" if it is missing."""
    texts = np.empty(values.shape, object)
    for place, (name, column) in enumerate(values.items()):
        codes, distinct = pd.factorize(column)
        texts[:, place] = np.array([*map(writer(str(name)), distinct.tolist()), ""], object)[codes]
    return [*texts.tolist()]


def _line(name: str) -> Callable[[object], str]:
    """What writes a column's line in a balloon."""
    heading, _, form = field(name)

    def write(value: object) -> str:
        if isinstance(value, bool):
            value = "yes" if value else "no"
        if name in ("incident_probability", "hotspot_probability") and isinstance(value, float):
            value = formatting.chance(value)
        return _xml(_html(f"{heading}: {value:{form * isinstance(value, int | float)}}"))

    return write


def _datum(name: str) -> Callable[[object], str]:
    """What writes a column's value for a program to read."""
    tag = f"<SimpleData name={quoteattr(_NOT_XML.sub('', name))}>"

    def write(value: object) -> str:
        return f"{tag}{_xml(str(int(value) if isinstance(value, bool) else value))}</SimpleData>"

    return write


def _xml(text: str) -> str:
    return escape(_NOT_XML.sub("", text))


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


def _shapes(shapes: Geometries) -> list[str]:
    """Each shape's element."""
    parts, whole = shapely.get_parts(shapes, return_index=True)
    lines = lines_of(parts)
    of_parts: list[list[str]] = [[] for _ in parts]
    pairs = [*map("{},{}".format, *lines.points.T.tolist())]
    for part, start, size in np.column_stack([lines.owners, lines.starts, lines.sizes]).tolist():
        of_parts[part].append(f"<coordinates>{' '.join(pairs[start : start + size])}</coordinates>")
    found: list[list[str]] = [[] for _ in shapes]
    for shape, dimension, own in zip(whole, shapely.get_dimensions(parts), of_parts, strict=True):
        if own:
            holes = "".join(map(_HOLE.format, own[1:]))
            found[shape].append(_BY_DIMENSION[dimension].format(own[0], holes))
    return [
        f"<MultiGeometry>{''.join(own)}</MultiGeometry>" if len(own) > 1 else "".join(own)
        for own in found
    ]


def add_text(parent: Element, tag: str, text: str) -> Element:
    """Add an element with this text, less any characters that XML cannot hold."""
    child = SubElement(parent, tag)
    child.text = _NOT_XML.sub("", text)
    return child

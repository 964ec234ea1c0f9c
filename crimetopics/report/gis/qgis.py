"""The table of styles that QGIS looks for in a GeoPackage."""

from itertools import pairwise
from xml.etree.ElementTree import Element, SubElement, tostring

import geopandas as gpd
import pandas as pd
from matplotlib.colors import to_rgb

from crimetopics.report.gis.layers import Layers
from crimetopics.report.gis.looks import Look, Paint, looks
from crimetopics.report.wording import Summary

# QGIS wants a number at the top of the last class.
_NO_LIMIT = 1e15


def layer_styles(layers: Layers, summary: Summary) -> pd.DataFrame:
    """A row for each look of each layer."""
    return pd.DataFrame(
        {
            "f_table_catalog": "",
            "f_table_schema": "",
            "f_table_name": name,
            "f_geometry_column": "geom",
            "styleName": look.name,
            "styleQML": _qml(look, "marker" if name == "incidents" else "fill"),
            "styleSLD": "",
            "useAsDefault": place == 0,
            "description": look.name,
            "owner": "",
            "ui": "",
            "update_time": pd.Timestamp(summary["data_end"], tz="UTC"),
        }
        for name, table in layers.items()
        if isinstance(table, gpd.GeoDataFrame)
        for place, look in enumerate(looks(name, table, summary))
    )


def _qml(look: Look, kind: str) -> str:
    root = Element("qgis", version="3.22.0", styleCategories="Symbology|Labeling")
    renderer = SubElement(root, "renderer-v2", type="singleSymbol")
    entries = [{"symbol": str(n), "label": paint.label} for n, paint in enumerate(look.paints)]
    if look.breaks:
        renderer.attrib.update(type="graduatedSymbol", attr=look.expression)
        ranges = SubElement(renderer, "ranges")
        for entry, (low, top) in zip(entries, pairwise([0, *look.breaks, _NO_LIMIT]), strict=True):
            SubElement(ranges, "range", entry, lower=str(low), upper=str(top), render="true")
    elif look.expression:
        renderer.attrib.update(type="categorizedSymbol", attr=look.expression)
        categories = SubElement(renderer, "categories")
        for entry in entries:
            SubElement(categories, "category", entry, value=entry["label"], render="true")
    symbols = SubElement(renderer, "symbols")
    symbols.extend(_symbol(paint, kind, str(n)) for n, paint in enumerate(look.paints))
    if look.label:
        root.set("labelsEnabled", "1")
        settings = SubElement(SubElement(root, "labeling", type="simple"), "settings")
        colour = _rgba(look.paints[0].colour, 1)
        text = SubElement(
            settings,
            "text-style",
            fieldName=look.label,
            fontSize="10",
            fontWeight="75",
            textColor=colour,
        )
        halo = _rgba("white", 1)
        SubElement(text, "text-buffer", bufferDraw="1", bufferSize="0.8", bufferColor=halo)
    return tostring(root, "unicode")


def _symbol(paint: Paint, kind: str, name: str) -> Element:
    symbol = Element("symbol", type=kind, name=name, alpha="1")
    layer = SubElement(symbol, "layer", {"class": f"Simple{kind.title()}"}, enabled="1")
    options = SubElement(layer, "Option", type="Map")
    settings = {
        "color": _rgba(paint.colour, paint.opacity),
        "outline_color": _rgba(paint.edge or paint.colour, 1),
        "outline_style": "solid" if paint.width else "no",
        "outline_width": str(paint.width),
        "outline_width_unit": "Point",
    }
    for setting, value in settings.items():
        SubElement(options, "Option", name=setting, value=value, type="QString")
    return symbol


def _rgba(colour: str, opacity: float) -> str:
    return ",".join(str(round(255 * part)) for part in (*to_rgb(colour), opacity))

"""The hotspots as GPX 1.1, for the navigation apps of phones and for handheld GPS units."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ElementTree, SubElement

import geopandas as gpd
import shapely

from crimetopics.geometry import DEGREES
from crimetopics.report import formatting, wording
from crimetopics.report.gis.kml import NO_TAGS, add_text
from crimetopics.report.gis.projection import in_degrees, places
from crimetopics.summaries.kinds import MapSummary
from crimetopics.summaries.shared import records

_Point = tuple[float, float]


def write_gpx(hotspots: gpd.GeoDataFrame, summary: MapSummary, path: Path) -> None:
    """Write a waypoint for each hotspot, and a track along its streets or round its edge."""
    root = Element(
        "gpx", xmlns="http://www.topografix.com/GPX/1/1", version="1.1", creator="crimetopics"
    )
    about = f"{wording.dates(summary)} {wording.RESPONSIBLE_USE}"
    _label(SubElement(root, "metadata"), f"{path.stem.title()}: {wording.subject(summary)}", about)
    labels = [_words(row) for row in records(hotspots)]
    # The format wants all the waypoints before any track.
    for label, point in zip(labels, places(hotspots, DEGREES).tolist(), strict=True):
        _label(_add_point(root, "wpt", point), *label)
    for label, shape in zip(labels, in_degrees(hotspots).geometry, strict=True):
        if not shape.length:  # A topic's place is a point.
            continue
        _label(track := SubElement(root, "trk"), *label)
        for walk in _walks(shape.boundary if shape.area else shape):
            segment = SubElement(track, "trkseg")
            for point in walk:
                _add_point(segment, "trkpt", point)
    ElementTree(root).write(path, "UTF-8", xml_declaration=True)


def _words(row: dict[str, Any]) -> tuple[str, str]:
    """A hotspot's name and description, or those of a topic's place."""
    if "topic" in row:
        return f"Topic {row['topic']}, place {row['rank']}", row["topic_name"]
    name = formatting.district_name(row.get("district")), f"Hotspot {row['rank']}"
    where = row.get("streets") or row.get("name")
    expected = f"{formatting.amount(row['expected'])} incidents expected."
    return ", ".join(filter(None, name)), ". ".join(filter(None, [where, expected]))


def _label(element: Element, name: str, description: str) -> None:
    add_text(element, "name", name.translate(NO_TAGS))
    add_text(element, "desc", description.translate(NO_TAGS))


def _add_point(parent: Element, tag: str, point: _Point) -> Element:
    return SubElement(parent, tag, lat=f"{point[1]:.7f}", lon=f"{point[0]:.7f}")


def _walks(lines: shapely.Geometry) -> Iterator[list[_Point]]:
    """One unbroken walk along each set of connected lines. It turns back at the end of a branch.

    Many apps would join the separate parts of a track with straight lines.
    """
    leaving = defaultdict[_Point, list[list[_Point]]](list)
    for part in shapely.get_parts(shapely.line_merge(lines)):
        for points in list(part.coords), list(part.coords)[::-1]:
            leaving[points[0]].append(points)
    for start in sorted(leaving, key=lambda point: len(leaving[point]) != 1):
        walk, way_back, last_new = [start], list[list[_Point]](), 0
        while leaving[walk[-1]] or way_back:
            if leaving[walk[-1]]:
                points = leaving[walk[-1]].pop()
                leaving[points[-1]].remove(points[::-1])
                way_back.append(points[::-1])
                last_new = len(walk) + len(points) - 1
            else:
                points = way_back.pop()
            walk += points[1:]
        if last_new:
            yield walk[:last_new]

"""A force's outline, and boxes over an area that are small enough for the service."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import geopandas as gpd
import shapely

from crimetopics.errors import InputError
from crimetopics.geometry import DEGREES, repaired
from crimetopics.incidents.layers import read_boundary
from crimetopics.incidents.police_uk.folder import Cache, write_whole
from crimetopics.incidents.police_uk.service import Box, Crime, CrowdedError, RefusedError, Service
from crimetopics.progress import track

# In degrees. A hole with no point this far (20 to 30 m) from its edge is a gap between two
# neighbourhoods. A wider one may be another force, as the City is within the Metropolitan.
_SLIVER = 0.0003

# In degrees. The service doubles some points on a shared edge and loses others, so each box
# reaches 30 m or more beyond its part of the area.
_OVERLAP = 0.0005
_WIDEST, _NARROWEST, _PROBE = 0.25, 0.001, 0.00001


def write_outline(service: Service, force: str, path: Path, cache: Cache, progress: bool) -> None:
    """Join the force's neighbourhoods, and write them as KML."""
    neighbourhoods = service.neighbourhoods(force)
    shapes = []
    with track("Fetching the force's outline", len(neighbourhoods), show=progress) as advance:
        for code, name in neighbourhoods.items():
            try:
                corners = cache.get(code) or service.corners(force, code)
            except RefusedError as error:
                raise _incomplete(force, name, f" {error}") from error
            if (shape := _enclosed(corners)).is_empty:
                raise _incomplete(force, name)
            cache.put(code, corners)
            shapes.append(shape)
            advance(1)
    outline = _without_slivers(read_boundary(gpd.GeoSeries(shapes, crs=DEGREES)))
    kml = io.BytesIO()
    layer = gpd.GeoDataFrame({"Name": [force]}, geometry=[outline], crs=DEGREES)
    layer.to_file(kml, driver="KML", layer="outline")
    write_whole(path, kml.getvalue())


def _incomplete(force: str, name: str, cause: str = "") -> InputError:
    return InputError(
        f'the service has no boundary for the neighbourhood "{name}", so the crimes there would '
        f"be lost.{cause} Take {force}.kml from https://data.police.uk/data/boundaries/, and give "
        "it as --boundary in place of --force."
    )


def _enclosed(corners: Sequence[Sequence[float]]) -> shapely.Geometry:
    """What a list of corners encloses. It may hold several closed rings, one after another."""
    rings: list[list[Sequence[float]]] = [[]]
    for corner in corners:
        rings[-1].append(corner)
        if len(rings[-1]) > 3 and corner == rings[-1][0]:
            rings.append([])
    shape = shapely.Polygon()
    for ring in rings:
        if len(ring) > 2:
            shape = shape.symmetric_difference(repaired(shapely.Polygon(ring)))
    return repaired(shape)


def _without_slivers(outline: shapely.Geometry) -> shapely.Geometry:
    parts = []
    for part in shapely.get_parts(outline):
        holes = [ring for ring in part.interiors if shapely.Polygon(ring).buffer(-_SLIVER).area]
        parts.append(shapely.Polygon(part.exterior, holes))
    return shapely.union_all(parts)


@dataclass(frozen=True)
class Tiler:
    """Gathers an area's crimes. The cache must be that of this area and this release alone."""

    service: Service
    area: shapely.Geometry
    cache: Cache

    def gather(self, month: str, categories: Sequence[str]) -> list[Crime]:
        """Every crime of the month in the area or on its edge, once, in order of id."""
        found = {
            crime.id: crime
            for category in categories
            for crime in self._cover(self.area, month, category)
        }
        crimes = sorted(found.values())
        inside = shapely.intersects_xy(
            self.area,
            [float(crime.longitude) for crime in crimes],
            [float(crime.latitude) for crime in crimes],
        )
        return [crime for crime, kept in zip(crimes, inside, strict=True) if kept]

    def forget(self, month: str) -> None:
        """Drop a month's tiles from the cache."""
        self.cache.within(month).clear()

    def _cover(self, piece: shapely.Geometry, month: str, category: str) -> Iterator[Crime]:
        crimes = self._answer(piece.bounds, month, category)
        if crimes is None:
            for half in _halves(piece):
                yield from self._cover(half, month, category)
        else:
            yield from crimes

    def _answer(self, bounds: Box, month: str, category: str) -> list[Crime] | None:
        """The crimes in and just around these bounds, or None if they must be divided."""
        west, south, east, north = bounds
        width, key = max(east - west, north - south), (category, bounds)
        answers, crowded = self.cache.within(month), self.cache.within("crowded")
        if (rows := answers.get(key)) is not None:
            return [Crime(*row) for row in rows]
        # A box that was too full in one month most likely is in the next.
        if width > _WIDEST or crowded.get(key):
            return None
        box = west - _OVERLAP, south - _OVERLAP, east + _OVERLAP, north + _OVERLAP
        try:
            crimes = self.service.crimes(category, month, box, divisible=width > _NARROWEST)
        except CrowdedError:
            # A square metre cannot be too full. If that fails too, the service is down.
            probe = box[0], box[1], box[0] + _PROBE, box[1] + _PROBE
            self.service.crimes(category, month, probe, divisible=False)
            crowded.put(key, True)
            return None
        answers.put(key, crimes)
        return crimes


def _halves(piece: shapely.Geometry) -> list[shapely.Geometry]:
    west, south, east, north = piece.bounds
    if east - west > north - south:
        middle = (west + east) / 2
        boxes = (west, south, middle, north), (middle, south, east, north)
    else:
        middle = (south + north) / 2
        boxes = (west, south, east, middle), (west, middle, east, north)
    halves = (repaired(piece.intersection(shapely.box(*box))) for box in boxes)
    return [half for half in halves if not half.is_empty]

"""Cover an area with overlapping boxes, each small enough for the service to answer."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import shapely

from crimetopics.geometry import repaired
from crimetopics.incidents.fetching.connection import CrowdedError
from crimetopics.incidents.fetching.disk import Cache
from crimetopics.incidents.fetching.service import Box, Crime, Service

# In degrees. The service doubles some points on a shared edge and loses others, so each box
# reaches 30 m or more beyond its part of the area.
_OVERLAP = 0.0005
_WIDEST, _NARROWEST, _PROBE = 0.25, 0.001, 0.00001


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

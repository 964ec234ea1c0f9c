"""A user's file of streets, and the network that it gives in a study area."""

import re
from dataclasses import dataclass
from typing import ClassVar, Self

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from pyproj import CRS

from crimetopics.arrays import Bools, Floats, Geometries, Ints
from crimetopics.cells.base import LENGTH, Measure
from crimetopics.cells.blocks import BLOCK, Spots, in_blocks
from crimetopics.cells.noding import segments_of
from crimetopics.cells.outline import outline_of
from crimetopics.cells.street_tags import StreetTags
from crimetopics.cells.streets import STREET, StreetNetwork
from crimetopics.errors import InputError
from crimetopics.geometry import project

_ROUTE = re.compile(r"(?i)\b(?:hwy|highway|route|rte|us|sr)\b\W*\d")
# A file is cut down to the incidents' area if less than this share of it lies there.
_MOSTLY = 2 / 3
# A street along the border belongs to an area, if it was drawn up to so many metres outside it.
_ALONG_BORDER = 20.0
_MOST_KM = 100_000


@dataclass(frozen=True, eq=False)
class StreetLines:
    """A user's lines as they were drawn. They become cells once the study area is known.

    `names` are empty where there are none, and `levels` are 0 on the ground. `label` is what
    messages call the file.
    """

    measure: ClassVar[Measure] = LENGTH

    lines: Geometries
    names: "pd.Series[str]"
    levels: Ints
    walkable: Bools
    crs: CRS
    label: str = "the file of streets"

    @classmethod
    def from_layer(cls, layer: gpd.GeoDataFrame) -> Self:
        """Take the roads in a layer that has a CRS. Points among them are passed over."""
        parts, row = shapely.get_parts(layer.geometry.to_numpy(), return_index=True)
        parts, part = shapely.get_parts(parts, return_index=True)  # Collections can nest.
        row, dimension = row[part], shapely.get_dimensions(parts)
        drawn = (dimension == LENGTH.dimension) & (shapely.length(parts) > 0)
        if polygons := len(np.unique(row[dimension > LENGTH.dimension])):
            raise InputError(
                f"lines are mixed with polygons, in {polygons:,} of the {len(layer):,} rows. "
                "Keep only the streets' lines, or only the polygons."
            )
        if shapely.is_closed(parts[drawn]).all():
            raise InputError(
                "no line runs from one place to another. Give the centre lines of streets, or "
                "turn outlines into polygons in your GIS."
            )
        tags = StreetTags(layer)
        drawn &= tags.roads[row]
        row = row[drawn]
        names, levels, walkable = tags.names.iloc[row], tags.levels[row], tags.walkable[row]
        if not walkable.any():
            raise InputError(
                "the lines are all motorways, paths or not roads at all. Give a file of streets."
            )
        return cls(shapely.force_2d(parts[drawn]), names, levels, walkable, layer.crs)

    def to_frame(self, crs: CRS) -> gpd.GeoDataFrame:
        """Every road in this CRS, with its `street` and whether it is `walkable`."""
        columns = {STREET: self.names.to_numpy(object), "walkable": self.walkable}
        return gpd.GeoDataFrame(columns, geometry=self._lines_in(crs), crs=crs).dropna()

    def area_around(self, places: Floats, counts: Ints, crs: CRS) -> shapely.Geometry | None:
        """The area of some incidents, if the file covers much more, as a county's does."""
        lines = self._lines_in(crs)[self.walkable]
        points, line = shapely.get_coordinates(lines, return_index=True)
        lengths = np.hypot(*np.diff(points, axis=0).T) * (np.diff(line) == 0)
        middles, enough = (points[1:] + points[:-1]) / 2, _MOSTLY * lengths.sum()
        near = np.isfinite(places).all(axis=1)
        # Most files fit their incidents, which their squares show without the work of an outline.
        own, busy = (one // BLOCK @ [1, 1j] for one in (middles, places[near]))
        if lengths[np.isin(own, busy)].sum() >= enough:
            return None
        # Shareable output shows the segments, so their edge must mark no incident.
        spots = Spots(places[near], counts[near].astype(float))
        area = in_blocks(outline_of(places, counts), spots, BLOCK).buffer(BLOCK, join_style="mitre")
        return area if lengths[shapely.intersects_xy(area, *middles.T)].sum() < enough else None

    def network(self, crs: CRS, area: shapely.Geometry | None = None) -> StreetNetwork | None:
        """The segments of the walkable streets in an area, or None if there are none."""
        lines = self._lines_in(crs)
        kept = self.walkable & ~shapely.is_missing(lines)
        if area is not None:
            shapely.prepare(area := area.buffer(_ALONG_BORDER))
            kept &= shapely.intersects(area, lines)
        if not kept.any():
            return None
        lines, levels = lines[kept], self.levels[kept]
        if (km := shapely.length(lines).sum() / 1000) > _MOST_KM:
            raise InputError(
                f"{self.label} has {km:,.0f} km of streets, and a forecast may have {_MOST_KM:,}. "
                "Give --boundary for a smaller area, and check the file for misplaced points."
            )
        codes, names = pd.factorize(self.names[kept].replace("", None), sort=True)
        # Where lines overlap, a street's own name comes before a route's number.
        rank = np.array([*(bool(_ROUTE.search(name)) for name in names), 2])[codes]
        order = np.lexsort((*shapely.bounds(lines).T, codes, -shapely.length(lines), rank))
        segments, codes = segments_of(lines[order], codes[order], levels[order])
        centres = shapely.get_coordinates(shapely.centroid(segments))
        order = np.lexsort(centres.T)
        if area is not None:
            order = order[shapely.intersects_xy(area, *centres[order].T)]
        if not len(order):
            return None
        return StreetNetwork(segments[order], np.array([*names, ""], object)[codes[order]], crs)

    def _lines_in(self, crs: CRS) -> Geometries:
        """A line that the CRS cannot hold is None."""
        moved: Geometries = shapely.transform(self.lines, lambda xy: project(xy, self.crs, crs))
        points, line = shapely.get_coordinates(moved, return_index=True)
        moved[line[~np.isfinite(points).all(axis=1)]] = None
        return moved

"""What a layer of lines says of its streets: their names, their levels, and which can be walked."""

import re
from dataclasses import dataclass
from typing import ClassVar, Self

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from pyproj import CRS

from crimetopics.arrays import Bools, Geometries, Ints
from crimetopics.cells.base import LENGTH, Measure
from crimetopics.cells.noding import segments_of
from crimetopics.cells.streets import STREET, StreetNetwork
from crimetopics.errors import InputError
from crimetopics.geometry import project

# Headings are compared in lower case, with letters and digits alone. Shapefiles cut them short.
_STREET = "(?:st|str|street|rd|road)"
_WHOLE_NAMES = (
    rf"(?:linearname|{_STREET}(?:name?)?)full|(?:full|complete){_STREET}?(?:n|na|nam|name|nm)?",
    rf"{_STREET}(?:name?)?(?:lab|label|all)|stre?e?tlabel",
)
_NAMES = (
    rf"{_STREET}(?:na|nam|name|nm|nme)1?",
    r"name1?(?:text)?|street|road|onstreet|label|nom|nombre|nome|naam|navn|namn",
    r"(?:nom|nombre|nome)(?:de)?(?:voie|rue|vial?|calle|rua)\w*|stra(?:ss|ß)e(?:nname)?|straat\w*",
    r"(?!.*(?:city|county|town|muni|state|owner|user|file|layer|left|right|from)).*name",
)
# What stands before and after a bare name, as in "N", "Grand", "Blvd", "SW".
_BEFORE = (rf"{_STREET}?pre(?:fix)?(?:dir\w*)?",)
_AFTER = (
    rf"{_STREET}(?:post?)?type?|(?:suf|suffix|post?|f)type?|{_STREET}?suffix",
    rf"{_STREET}?(?:suf|suffix|post?)dir\w*",
)
_NUMBERS = r"ref|roadclassificationnumber|roadnumber"
_NO_NAME = r"(?i)none|null|nan|n/a|unnamed(?: \w+)?|unknown|no ?name"
_ROUTE = re.compile(r"(?i)\b(?:hwy|highway|route|rte|interstate|i|us|sr)\b\W*\d")

# OpenStreetMap's classes of road, also under Geofabrik's heading, and those that are streets.
_OSM_CLASS = "highway|fclass"
_OSM_STREETS = r"trunk|primary|secondary|tertiary|unclassified|residential|living_street|pedestrian"
# These are mostly driveways and aisles of car parks, unless they have a name.
_OSM_IF_NAMED = r"\b(?:service|road|busway)\b"
# Motorways, ramps, paths, private drives and car parks in TIGER/Line, and Ordnance Survey's.
_NOT_STREETS = {
    "mtfcc": r"(?!s)|s(?:1100|1500|1630|1710|1720|1740|1750|1780|18)",
    "roadclassification|class|roadfunction|function": "motorway",
}
_NO = "", "no", "n", "f", "false", "0", "0.0", "building_passage"
# A file is cut down to the incidents' area if less than this share of its length lies there.
_MOSTLY = 2 / 3
# That area is made of whole squares of this side in metres, so that its edge marks no incident.
_SQUARE = 500.0


@dataclass(frozen=True, eq=False)
class StreetLines:
    """A user's lines as they were drawn. They become cells once the study area is known.

    `names` are empty where there are none, and `levels` are 0 on the ground.
    """

    measure: ClassVar[Measure] = LENGTH

    lines: Geometries
    names: "pd.Series[str]"
    levels: Ints
    walkable: Bools
    crs: CRS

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
        tags = _Tags(layer)
        drawn &= _is_road(tags)[row]
        row, names = row[drawn], _names(tags)
        walkable, levels = _walkable(tags, names)[row], _levels(tags)[row]
        if not walkable.any():
            raise InputError(
                "the lines are all motorways, paths or not roads at all. Give a file of streets."
            )
        return cls(shapely.force_2d(parts[drawn]), names.iloc[row], levels, walkable, layer.crs)

    def to_frame(self, crs: CRS) -> gpd.GeoDataFrame:
        """Every road in this CRS, with its `street` and whether it is `walkable`."""
        columns = {STREET: self.names.to_numpy(object), "walkable": self.walkable}
        return gpd.GeoDataFrame(columns, geometry=self._lines_in(crs), crs=crs).dropna()

    def network(
        self, crs: CRS, area: shapely.Geometry | None = None, *, exact: bool = True
    ) -> StreetNetwork | None:
        """The segments of the walkable streets in an area, or None if there are none.

        An area that is not `exact` only says where the incidents are, so it cuts down a file that
        covers much more, and leaves any other whole.
        """
        lines = self._lines_in(crs)
        kept = self.walkable & ~shapely.is_missing(lines)
        if area is not None:
            # A street along the boundary belongs to the area, on whichever side it was drawn.
            area = area.buffer(20) if exact else _in_squares(area)
            shapely.prepare(area)
            near, lengths = kept & shapely.intersects(area, lines), shapely.length(lines)
            if exact or lengths[near].sum() < _MOSTLY * lengths[kept].sum():
                kept = near
            else:
                area = None
        if not kept.any():
            return None
        lines, levels = lines[kept], self.levels[kept]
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


def _in_squares(area: shapely.Geometry) -> shapely.Geometry:
    low, high = np.reshape(area.bounds, (2, 2)) // _SQUARE
    x, y = (_SQUARE * axis.ravel() for axis in np.meshgrid(*map(np.arange, low, high + 1)))
    squares = shapely.box(x, y, x + _SQUARE, y + _SQUARE)
    return shapely.union_all(squares[shapely.STRtree(squares).query(area, "intersects")])


class _Tags:
    """A layer's columns as text, and the tags that GDAL gathers in OpenStreetMap's `other_tags`."""

    def __init__(self, layer: gpd.GeoDataFrame) -> None:
        table = pd.DataFrame(layer.select_dtypes(exclude="geometry")).reset_index(drop=True)
        self._columns = {
            re.sub(r"[\W_]", "", str(name).lower()): one for name, one in table.items()
        }
        self.blank = pd.Series("", table.index, dtype="string")

    def get(self, heading: str, *, words: bool = False) -> "pd.Series[str]":
        """The fullest column whose heading matches, or blanks. With `words`, not one of numbers."""
        found = [
            column.astype("string").fillna("").str.split().str.join(" ").astype("string")
            for name, column in self._columns.items()
            if re.fullmatch(heading, name)
        ]
        found = [one for one in found if not words or one.str.contains(r"[^\d.\s-]").any()]
        return max(found, key=lambda one: (one != "").sum(), default=self.blank)

    def tag(self, key: str) -> "pd.Series[str]":
        """An OpenStreetMap tag in lower case, from a column of its own or from among the others."""
        own = self.get(key)
        if "othertags" in self._columns and not _any(own):
            own = self._columns["othertags"].astype("string").str.extract(f'"{key}"=>"([^"]*)"')[0]
        return own.fillna("").str.lower()


def _any(texts: "pd.Series[str]") -> bool:
    return bool((texts != "").any())


def street_names(layer: gpd.GeoDataFrame) -> "pd.Series[str]":
    """The name of each row's street, which may be empty, from the likeliest columns."""
    return _names(_Tags(layer))


def _names(tags: _Tags) -> "pd.Series[str]":
    for heading in (*_WHOLE_NAMES, *_NAMES):
        names = tags.get(heading, words=True)
        if _any(names := names.mask(names.str.fullmatch(_NO_NAME), "")):
            break
    if heading not in _WHOLE_NAMES:
        for affix in (*_BEFORE, *_AFTER):
            part = tags.get(affix, words=True)
            # A long word is a class of road, such as "Residential", and no part of its name.
            if not _any(part) or part[part != ""].str.len().median() > 6:
                continue
            has = [
                f" {word} ".lower() in f" {name} ".lower()
                for word, name in zip(part, names, strict=True)
            ]
            joined = part + " " + names if affix in _BEFORE else names + " " + part
            names = names.mask((names != "") & ~np.array(has), joined.str.strip())
    return names.mask(names == "", tags.get(_NUMBERS, words=True))


def _is_road(tags: _Tags) -> Bools:
    """An extract of OpenStreetMap has rivers, railways, fences and pavements too."""
    kind = tags.get(_OSM_CLASS).str.lower()
    if not kind.str.contains(f"{_OSM_STREETS}|motorway|footway|waterway").any():
        return np.full(len(kind), not _any(tags.get("waterway|railway")))
    return kind.str.contains(f"{_OSM_STREETS}|{_OSM_IF_NAMED}|motorway").to_numpy(bool)


def _walkable(tags: _Tags, names: "pd.Series[str]") -> Bools:
    kind = tags.get(_OSM_CLASS).str.lower()
    barred = kind.str.contains("motorway") | (tags.tag("motorroad") == "yes")
    barred |= kind.str.contains(_OSM_IF_NAMED) & (names == "") & (tags.tag("service") != "alley")
    for heading, classes in _NOT_STREETS.items():
        stated = tags.get(heading).str.lower()
        barred |= (stated != "") & stated.str.match(classes)
    return _is_road(tags) & ~barred.to_numpy(bool)


def _levels(tags: _Tags) -> Ints:
    """From a number of the layer or level, or else 1 on a bridge and −1 in a tunnel."""
    bridge, tunnel = (~tags.tag(key).isin(_NO).to_numpy() for key in ("bridge", "tunnel"))
    stated = pd.to_numeric(tags.tag("layer"), errors="coerce").to_numpy(float, na_value=0)
    # In a drawing from CAD, a layer is no height.
    stated = np.where((np.abs(stated) <= 5) & (bridge | tunnel), stated, 0)
    return np.where(stated != 0, stated, 1 * bridge - 1 * tunnel).astype(np.int64)

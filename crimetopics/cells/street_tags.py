"""What a layer's columns say of its lines: their names, their levels, and which can be walked.

Headings are compared in lower case, with letters and digits alone. Shapefiles cut them short.
"""

import re
from functools import cached_property

import geopandas as gpd
import numpy as np
import pandas as pd

from crimetopics.arrays import Bools, Ints

_STREET = "(?:st|str|street|rd|road)"
# Such a column names something other than the line's own street.
_OTHERS = (
    "city|county|town|muni|state|district|ward|zone|neighb|owner|user|file|layer|left|right|from|"
    f"^to{_STREET}"
)
# The likeliest first. A bare name may have parts around it, as in "N", "Grand", "Blvd", "SW".
_WHOLE_NAMES = (
    rf"(?:linearname|{_STREET}(?:name?)?)full|(?:full|complete){_STREET}?(?:n|na|nam|name|nm)?",
    rf"{_STREET}(?:name?)?(?:lab|label|all)",
)
_BARE_NAMES = (
    rf"{_STREET}(?:na|nam|name|nm|nme)1?",
    r"name1?(?:text)?|street|road|onstreet|label|nom|nombre|nome|naam|navn|namn",
    r"(?:nom|nombre|nome)(?:de)?(?:voie|rue|vial?|calle|rua)\w*|stra(?:ss|ß)e(?:nname)?|straat\w*",
    rf"(?!.*(?:{_OTHERS})).*name",
)
# Under any other heading, names are told from classes by being many.
_MOST_CLASSES = 12
_BEFORE = rf"{_STREET}?pre(?:fix)?(?:dir\w*)?"
_AFTER = (
    rf"{_STREET}(?:post?)?type?|(?:suf|suffix|post?|f)type?|{_STREET}?suffix",
    rf"{_STREET}?(?:suf|suffix|post?)dir\w*",
)
_NUMBERS = r"ref|roadclassificationnumber|roadnumber"
_NO_NAME = r"(?i)none|null|nan|n/a|unnamed(?: \w+)?|unknown|no ?name"

# Classes of road in OpenStreetMap, also under the headings of Geofabrik and Overture, and in
# Ordnance Survey's files. Where osmnx has joined ways, one line has several.
_CLASS = "highway|fclass|class|roadclassification|roadfunction|function"
_STREETS = "trunk|primary|secondary|tertiary|unclassified|residential|living_street|pedestrian"
_NO_ROADS = (
    r"\b(?:footway|path|cycleway|bridleway|steps|track|corridor|elevator|platform|raceway|"
    r"proposed|construction|abandoned|razed|services|rest_area)(?:\b|_)"
)
_MOTORWAYS = "motorway|freeway|interstate"
# Without a name, these are mostly driveways and the aisles of car parks.
_SERVICE = r"\b(?:service|busway)\b"
# In TIGER/Line: motorways, tracks, ramps, walkways, stairs, private drives, car parks and trails.
_TIGER_BARRED = r"s(?:1100|1500|1630|1710|1720|1740|1750|1780|18)"
_INTERSTATE = r"(?i)(?:interstate|i)[- ]+\d+[a-z]?"
_NO = "", "no", "n", "f", "false", "0", "0.0", "building_passage"


class StreetTags:
    """A layer's columns, read as facts about each row."""

    def __init__(self, layer: gpd.GeoDataFrame) -> None:
        table = pd.DataFrame(layer.select_dtypes(exclude="geometry")).reset_index(drop=True)
        self._columns = {re.sub(r"[\W_]", "", str(key).lower()): one for key, one in table.items()}
        self._blank = pd.Series("", table.index, dtype="string")

    @cached_property
    def names(self) -> "pd.Series[str]":
        """The name of the street, or else the road's number, or else nothing."""
        for heading in (*_WHOLE_NAMES, *_BARE_NAMES):
            names = self._text(heading, words=True)
            if _any(names := names.mask(names.str.fullmatch(_NO_NAME), "")):
                names = names if heading in _WHOLE_NAMES else self._with_parts(names)
                break
        else:
            names = self._names_by_values()
        return names.mask(names == "", self._text(_NUMBERS, words=True))

    @cached_property
    def roads(self) -> Bools:
        """Which are roads. OpenStreetMap and TIGER/Line have rivers, railways and paths too."""
        other = self._class.str.contains(_NO_ROADS) & ~self._class.str.contains(_STREETS)
        if "highway" in self._columns and self._columns.keys() & {"osmid", "waterway", "railway"}:
            other = ~self._tag("highway").str.contains(f"{_STREETS}|motorway|{_SERVICE}|^road$")
        other |= self._tag("mtfcc").str.match(r"[^s]\d{4}")
        return ~other.to_numpy(bool)

    @property
    def walkable(self) -> Bools:
        """Which are streets that an officer can patrol on foot."""
        barred = self._class.str.contains(_MOTORWAYS) | (self._tag("motorroad") == "yes")
        barred |= self._tag("mtfcc").str.match(_TIGER_BARRED)
        barred |= self.names.str.fullmatch(_INTERSTATE)
        driveway = self._class.str.contains(_SERVICE) & ~self._class.str.contains(_STREETS)
        barred |= driveway & (self.names == "") & (self._tag("service") != "alley")
        return self.roads & ~barred.to_numpy(bool)

    @property
    def levels(self) -> Ints:
        """The number of the level if one is given, or else 1 on a bridge and −1 in a tunnel."""
        bridge, tunnel = (~self._tag(key).isin(_NO).to_numpy() for key in ("bridge", "tunnel"))
        # In a drawing from CAD a layer is no height, so it counts only on bridges and in tunnels.
        layer = _whole(self._tag("layer")) * (bridge | tunnel)
        start, end = (
            _whole(self._text(rf"(?:{side})(?:zlev\w*|gradeseparation)"))
            for side in ("f|from|start", "t|to|end")
        )
        stated = np.where(layer != 0, layer, np.where(np.abs(start) > np.abs(end), start, end))
        return np.where(stated != 0, stated, 1 * bridge - 1 * tunnel)

    @cached_property
    def _class(self) -> "pd.Series[str]":
        return self._text(_CLASS, words=True).str.lower()

    def _names_by_values(self) -> "pd.Series[str]":
        """The most varied column of words, if it has as many as a grid of this size has streets."""
        best, most = self._blank, max(_MOST_CLASSES, len(self._blank) ** 0.5)
        for key, column in self._columns.items():
            if pd.api.types.infer_dtype(column) == "string" and not re.search(_OTHERS, key):
                texts = self._text(re.escape(key))
                if (names := sum(map(_may_be_name, texts.unique()))) > most:
                    best, most = texts, names
        return best.mask(best.str.fullmatch(_NO_NAME), "")

    def _with_parts(self, names: "pd.Series[str]") -> "pd.Series[str]":
        for heading in (_BEFORE, *_AFTER):
            parts = self._text(heading, words=True)
            # A long word is a class of road, such as "Residential", and no part of its name.
            if _any(parts) and parts[parts != ""].str.len().median() <= len("Street"):
                pairs = zip(parts.str.lower(), names.str.lower().str.split(), strict=True)
                lacking = [bool(words) and part not in words for part, words in pairs]
                joined = parts + " " + names if heading == _BEFORE else names + " " + parts
                names = names.mask(np.array(lacking), joined.str.strip())
        return names

    def _text(self, heading: str, *, words: bool = False) -> "pd.Series[str]":
        """The fullest column whose heading matches, or blanks. With `words`, none of numbers."""
        found = [
            column.astype("string").fillna("").str.replace(r"\s+", " ", regex=True).str.strip()
            for key, column in self._columns.items()
            if re.fullmatch(heading, key)
        ]
        found = [one for one in found if not words or one.str.contains(r"[^\d.\s-]").any()]
        return max(found, key=lambda one: (one != "").sum(), default=self._blank)

    def _tag(self, key: str) -> "pd.Series[str]":
        """In lower case. GDAL gathers most of OpenStreetMap's tags in one column."""
        own = self._text(key)
        if "othertags" in self._columns and not _any(own):
            own = self._columns["othertags"].astype("string").str.extract(f'"{key}"=>"([^"]*)"')[0]
        return own.fillna("").str.lower()


def _any(texts: "pd.Series[str]") -> bool:
    return bool((texts != "").any())


def _may_be_name(text: str) -> bool:
    """It is words, unlike an id, a date, a list of tags or a link."""
    letters, digits = (sum(map(kind, text)) for kind in (str.isalpha, str.isdigit))
    return letters > max(digits, 1) and (" " in text or not digits) and not re.search("[=<:]", text)


def _whole(texts: "pd.Series[str]") -> Ints:
    numbers = pd.to_numeric(texts, errors="coerce").to_numpy(float, na_value=0)
    return numbers.clip(-20, 20).astype(np.int64)

"""Say where a place is by its streets, from the cells' own network or from a backdrop.

Neither rests on an incident, so a shareable forecast keeps both.
"""

from contextlib import suppress
from statistics import mode
from warnings import catch_warnings

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from pyproj import CRS
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from crimetopics.arrays import Floats, Ints
from crimetopics.cells.base import LENGTH
from crimetopics.cells.overlay import intersections
from crimetopics.cells.street_lines import StreetLines
from crimetopics.cells.streets import STREET, StreetNetwork
from crimetopics.errors import InputError
from crimetopics.incidents.layers import LayerLike, read_layer

STREETS = "streets"
MOST_STREETS = 3

_MOST_RUNS, _DEAD_END = 10, "its end"
# In metres: a shorter run only crosses a junction, and a street this near a polygon borders it.
_SHORTEST_RUN, _BESIDE = 30, 15
# In metres. No street farther than this serves to say where a place is.
_NEAR = 300
# So many named segments are looked at, to place an unnamed one.
_NEAREST = 12


def describe_runs(network: StreetNetwork, groups: list[Ints]) -> list[str]:
    """Each group of segments as its runs, the longest first. It is empty if nothing has a name."""
    if not (network.names != "").any():
        return [""] * len(groups)
    return [*map(_Directions(network).describe, groups)]


class _Directions:
    """Finds the words for runs: the segments of a group that share a name and are connected."""

    def __init__(self, network: StreetNetwork) -> None:
        self._network, self._arms = network, network.arms
        self._named = np.flatnonzero(network.names != "")
        self._tree = KDTree(network.centres[self._named])

    def describe(self, group: Ints) -> str:
        network, group = self._network, np.sort(group)
        meeting, names = network.adjacency[group][:, group].tocoo(), network.names[group]
        meeting.data = names[meeting.row] == names[meeting.col]
        meeting.eliminate_zeros()
        run = connected_components(meeting, directed=False)[1]
        lengths = np.bincount(run, network.size[group]).round()
        first, *rest = np.argsort(-lengths, kind="stable")
        rest = [one for one in rest if lengths[one] >= _SHORTEST_RUN]
        told = rest if len(rest) <= _MOST_RUNS else rest[: _MOST_RUNS - 1]
        words = [self._in_words(group[run == one]) for one in (first, *told)]
        words += [f"and {len(rest) - len(told)} shorter stretches"] * (len(told) < len(rest))
        # The two carriageways of one road have the same words.
        return "; ".join(dict.fromkeys(words))

    def _in_words(self, run: Ints) -> str:
        """Such as "Grand Blvd, from Arsenal St to Wyoming St", going east or north."""
        points = self._network.ends[run].reshape(-1, 2)
        junctions = self._network.junctions[run].ravel()
        # A run may fork or loop. Its ends are the farthest apart of its loose ones, if it has two.
        tips = np.flatnonzero((junctions[:, None] == junctions).sum(axis=1) == 1)
        tips = tips if len(tips) > 1 else np.arange(len(junctions))
        ends = tips[[*divmod(int(cdist(points[tips], points[tips]).argmax()), len(tips))]]
        ends = ends[points[ends, np.ptp(points[ends], axis=0).argmax()].argsort()]
        first, last = (self._landmark(junctions[end], run[end // 2]) for end in ends)
        crossing = [one.removeprefix("near ") for one in (first, last)]
        street = self._network.names[run[0]] or self._unnamed(points[ends].mean(axis=0), crossing)
        if first and last and crossing[0] != crossing[1]:
            return f"{street}, from {first} to {last}"
        named = [name for name in crossing if name not in ("", _DEAD_END)]
        return f"{street}, near {named[0]}" if named else street

    def _unnamed(self, middle: Floats, crossing: list[str]) -> str:
        """A back alley or the like, by the nearest street that is not at one of its ends."""
        found = np.asarray(self._tree.query(middle, _NEAREST, distance_upper_bound=_NEAR)[1])
        names = self._network.names[self._named[found[found < self._tree.n]]]
        beside = [f" by {name}" for name in names if name not in crossing]
        return "".join(["Unnamed street", *beside[:1]])

    def _landmark(self, junction: int, segment: int) -> str:
        """The street that crosses at this end of a segment, or else the next that does."""
        names, passed, gone = self._network.names, {segment}, 0.0
        while gone <= _NEAR:
            near = "near " * (gone >= _SHORTEST_RUN)
            meeting = self._arms.indices[slice(*self._arms.indptr[junction : junction + 2])]
            if len(meeting) == 1:
                return near + _DEAD_END
            if others := sorted(
                name for name in names[meeting] if name not in ("", names[segment])
            ):
                return near + str(mode(others))
            onward = [one for one in meeting if one not in passed and names[one] == names[segment]]
            if not onward:
                break
            passed.add(onward[0])
            gone += float(self._network.size[onward[0]])
            junction = self._network.junctions[onward[0]].sum() - junction
        return ""


def named_streets(backdrop: LayerLike, crs: CRS) -> gpd.GeoDataFrame | None:
    """The roads of a backdrop that have names. One of boundaries has none."""
    with catch_warnings(action="ignore"):  # The maps read it too, and warn.
        layer = read_layer(backdrop, "the backdrop")
    lines = layer[shapely.get_dimensions(layer.geometry.to_numpy()) == LENGTH.dimension]
    with suppress(InputError):
        roads = StreetLines.from_layer(lines).to_frame(crs)
        return roads[roads[STREET] != ""]
    return None


def with_streets(table: gpd.GeoDataFrame, roads: gpd.GeoDataFrame | None) -> gpd.GeoDataFrame:
    """Hotspots or changed places, with the longest of the `roads` in each, or else the nearest.

    Lines keep the description that their own network gave them.
    """
    if roads is None or roads.empty or table.empty:
        return table
    shapes, lines, names = table.geometry.to_numpy(), roads.geometry.to_numpy(), roads[STREET].array
    found = pd.Series("", range(len(table)), dtype=str)
    shape, road = shapely.STRtree(lines).query_nearest(shapes, _NEAR, all_matches=False)
    found.update(pd.Series([f"Near {name}" for name in names[road]], shape, str))
    shape, road, lengths = intersections(shapely.buffer(shapes, _BESIDE), lines)
    sums = pd.DataFrame({"shape": shape, STREET: names[road], "length": lengths.round()})
    sums = sums.groupby(["shape", STREET], as_index=False).sum()
    longest = sums.sort_values("length", ascending=False, kind="stable")
    longest = longest.groupby("shape").head(MOST_STREETS)
    found.update(longest.groupby("shape")[STREET].agg(", ".join))

    named, found = table.copy(), found.set_axis(table.index)
    if STREETS not in table:
        named.insert(table.columns.get_loc("cells"), STREETS, found)
    elif LENGTH.size_column in table:
        named[STREETS] = table[STREETS].mask(table[STREETS] == "", found)
    else:
        named[STREETS] = found.mask(found == "", table[STREETS])
    return named

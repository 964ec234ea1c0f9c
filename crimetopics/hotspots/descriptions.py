"""Say where a place is by its streets, from the cells' own network or from a backdrop.

Neither rests on an incident, so a shareable forecast keeps both.
"""

from collections.abc import Iterator
from contextlib import suppress
from warnings import catch_warnings

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from pyproj import CRS
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist

from crimetopics.arrays import Ints
from crimetopics.cells.base import LENGTH
from crimetopics.cells.overlay import intersections
from crimetopics.cells.street_lines import StreetLines
from crimetopics.cells.streets import STREET, StreetNetwork
from crimetopics.errors import InputError
from crimetopics.incidents.layers import LayerLike, read_layer

STREETS = "streets"
MOST_STREETS = 3

_MOST_RUNS, _DEAD_END = 6, "its end"
# In metres: a shorter run only crosses a junction, and a street this near a polygon borders it.
_SHORTEST_RUN, _BESIDE = 30, 15
# In metres. A place without a street of its own is named by the nearest within this distance.
_NEAR = 300
# A run that stops between junctions is followed for so many segments, to find a cross street.
_MOST_FOLLOWED = 4


def describe_runs(network: StreetNetwork, groups: list[Ints]) -> list[str]:
    """Each group of segments as its runs, the longest first. It is empty if nothing has a name."""
    arms = sparse.csr_array(
        (np.ones(2 * len(network)), (network.junctions.ravel(), np.arange(len(network)).repeat(2)))
    )
    return [_describe(network, arms, group) for group in groups]


def _describe(network: StreetNetwork, arms: sparse.csr_array, group: Ints) -> str:
    runs = sorted(_runs(network, np.sort(group)), key=lambda run: -network.size[run].sum())
    runs = runs[:1] + [run for run in runs[1:] if network.size[run].sum() >= _SHORTEST_RUN]
    # The two carriageways of one road have the same words.
    words = [*filter(None, dict.fromkeys(_in_words(network, arms, run) for run in runs))]
    if (more := len(words) - _MOST_RUNS) > 1:
        words = [*words[:_MOST_RUNS], f"and {more} shorter stretches"]
    return "; ".join(words)


def _runs(network: StreetNetwork, group: Ints) -> Iterator[Ints]:
    """The segments that share a name and are connected."""
    names = pd.factorize(network.names[group])[0]
    meeting = network.adjacency[group][:, group].multiply(names[:, None] == names).tocsr()
    meeting.eliminate_zeros()
    count, run = connected_components(meeting, directed=False)
    return (group[run == number] for number in range(count))


def _in_words(network: StreetNetwork, arms: sparse.csr_array, run: Ints) -> str:
    """Such as "Grand Blvd, from Arsenal St to Wyoming St", going east or north."""
    points, name = network.ends[run].reshape(-1, 2), network.names[run[0]]
    junctions = network.junctions[run].ravel()
    # A run may fork or loop. Its ends are the farthest apart of its loose ones, if it has two.
    tips = np.flatnonzero((junctions[:, None] == junctions).sum(axis=1) == 1)
    tips = tips if len(tips) > 1 else np.arange(len(junctions))
    ends = tips[[*divmod(int(cdist(points[tips], points[tips]).argmax()), len(tips))]]
    along = points[ends, np.ptp(points[ends], axis=0).argmax()]
    first, last = (
        _landmark(network, arms, junctions[end], run[end // 2]) for end in ends[along.argsort()]
    )
    crossing = [one for one in (first, last) if one and not one.endswith(_DEAD_END)]
    if not crossing:
        return str(name)
    street = name or "An unnamed street"
    if first and last and first.removeprefix("near ") != last.removeprefix("near "):
        return f"{street}, from {first} to {last}"
    return f"{street}, near {crossing[0].removeprefix('near ')}"


def _landmark(network: StreetNetwork, arms: sparse.csr_array, junction: int, segment: int) -> str:
    """The street that crosses at this end of a segment, or else the next that does."""
    own, passed = network.names[segment], {segment}
    for followed in range(_MOST_FOLLOWED + 1):
        meeting = arms.indices[arms.indptr[junction] : arms.indptr[junction + 1]]
        if len(meeting) == 1:
            return ("near " if followed else "") + _DEAD_END
        names = pd.Series(network.names[meeting])
        if len(others := names[~names.isin(["", own])].mode()):
            return ("near " if followed else "") + str(others[0])
        onward = [one for one in meeting if one not in passed and network.names[one] == own]
        if not onward:
            break
        passed.add(onward[0])
        junction = network.junctions[onward[0]].sum() - junction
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
    found.iloc[shape] = [f"Near {name}" for name in names[road]]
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

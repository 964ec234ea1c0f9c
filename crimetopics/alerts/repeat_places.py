"""The locations with most incidents in the last year, and how much crime lies in how few places."""

import numpy as np
import pandas as pd
import shapely
from pyproj import CRS

from crimetopics.analysis.discs import ScanCells, Squares
from crimetopics.analysis.significance import discoveries, last_window_p_values
from crimetopics.analysis.watched import WatchedIncidents
from crimetopics.arrays import Floats, Ints
from crimetopics.geometry import DEGREES, distinct_rows, project

_MOST_LISTED, _MOST_CATEGORIES = 1000, 3
# The year is cut into quarters of three parts, as rising places cut their windows.
_QUARTERS, _PARTS = 4, 3
# A trend is tested at a place with so many incidents, in a record with so many whole quarters.
_LEAST_TESTED, _LEAST_QUARTERS = 10, 3
_FALSE_DISCOVERY_RATE = 0.1


def repeat_places(watched: WatchedIncidents, crs: CRS) -> pd.DataFrame:
    """The places that had incidents in two periods or more, those with most incidents first."""
    rows = np.flatnonzero(watched.age < watched.lengths.year)
    incidents = watched.table.iloc[rows].assign(place=watched.place[rows], age=watched.age[rows])
    groups = incidents.assign(row=rows).groupby("place")
    table = groups.agg(incidents=("age", "size"), periods=("age", "nunique"), row=("row", "first"))
    table = table[table["periods"] > 1].nlargest(_MOST_LISTED, ["incidents", "periods"])
    incidents = incidents[incidents["place"].isin(table.index)]
    longitude, latitude = project(watched.points[table["row"]], crs, DEGREES).round(6).T
    columns = {
        "rank": np.arange(len(table)) + 1,
        "address": _commonest(incidents, "street", 1, "{}"),
        "longitude": longitude,
        "latitude": latitude,
        "incidents": table["incidents"],
        f"{watched.unit.name}s": table["periods"],
        "share": table["incidents"] / max(len(rows), 1),
        "last": np.array(watched.periods[watched.age[table["row"]]].end_time.strftime("%Y-%m-%d")),
        "categories": _commonest(incidents, "category", _MOST_CATEGORIES, "{} ({:,})"),
    }
    listed = pd.DataFrame(columns, table.index).join(_trends(watched, table.index))
    return listed.reset_index(drop=True)


def concentration(
    watched: WatchedIncidents, scan_cells: ScanCells, outline: shapely.Geometry
) -> pd.DataFrame:
    """For each percent of the last year's incidents, the fewest places and least area with them.

    A few incidents lie in few cells even if they fall anywhere, so `coverage_by_chance` has the
    share of the area that would hold as many if they did.
    """
    rows, shares = np.flatnonzero(watched.age < watched.lengths.year), np.arange(1, 101) / 100
    if isinstance(scan_cells, Squares):
        counts = np.bincount(distinct_rows(scan_cells.centres_of(watched.points[rows]))[1])
        cells = max(round(outline.area / scan_cells.size**2), len(counts))
        counts, sizes = np.pad(counts, (0, cells - len(counts))), np.ones(cells)
    else:
        sizes = scan_cells.cells.size
        counts = np.bincount(scan_cells.cells.locate(watched.points[rows]), minlength=len(sizes))
    scattered = np.random.default_rng(0).multinomial(len(rows), sizes / sizes.sum())
    at_places = np.bincount(watched.place[rows], minlength=1)
    return pd.DataFrame(
        {
            "incidents": shares,
            "places": _least(at_places, np.ones(len(at_places)), shares).astype(int),
            "coverage": _least(counts, sizes, shares) / sizes.sum(),
            "coverage_by_chance": _least(scattered, sizes, shares) / sizes.sum(),
        }
    )


def _least(counts: Ints, sizes: Floats, shares: Floats) -> Floats:
    """The size of the densest cells that hold each of these shares of the counts."""
    order = np.argsort(-counts / sizes, kind="stable")
    reached = np.searchsorted(np.cumsum(counts[order]), shares * counts.sum() - 1e-6)
    return np.asarray(np.cumsum(sizes[order])[reached])


def _commonest(incidents: pd.DataFrame, column: str, most: int, form: str) -> "pd.Series[str]":
    """Each place's most frequent values, each written with its count in this `form`."""
    if column not in incidents:
        return pd.Series(dtype="string")
    counts = incidents.groupby(["place", column], observed=True).size().rename("size")
    first = counts.sort_values(ascending=False, kind="stable").groupby("place").head(most)
    texts = [form.format(name, size) for (_, name), size in first.items()]  # type: ignore[misc, has-type]
    return pd.Series(texts, dtype="string").groupby(first.index.get_level_values(0)).agg(", ".join)


def _trends(watched: WatchedIncidents, places: "pd.Index[int]") -> pd.DataFrame:
    """Each place's last quarter, what its share of the earlier ones would give, and the verdict."""
    year, parts = watched.lengths.year, _QUARTERS * _PARTS
    rows = np.flatnonzero(watched.comparable & (watched.age < year))
    part = parts - 1 - watched.age[rows] * parts // year
    # The last row takes the places that are not listed.
    counts: Ints = np.zeros((len(places) + 1, _QUARTERS, _PARTS), np.int64)
    place = places.get_indexer(pd.Index(watched.place[rows]))
    np.add.at(counts, (place, part // _PARTS, part % _PARTS), 1)
    force = counts.sum(axis=0)
    if not force[-1].any() or (quarters := force.any(axis=1)).sum() < _LEAST_QUARTERS:
        return pd.DataFrame(
            {"recent": counts[:-1, -1].sum(axis=1), "usual": np.nan, "trend": ""}, places
        )

    counts, force = counts[:-1, quarters], force[quarters] / force.sum()
    recent, totals = counts[:, -1].sum(axis=1), counts.sum(axis=(1, 2))
    usual = (totals - recent) * force[-1].sum() / force[:-1].sum()
    trend, tested = np.full(len(places), "", object), totals >= _LEAST_TESTED
    if tested.any():
        rising = (recent > usual)[tested]
        p_values = 2 * last_window_p_values(counts[tested], force, rising, np.ones_like(rising))
        sure = discoveries(p_values, _FALSE_DISCOVERY_RATE)
        trend[tested] = np.where(sure, np.where(rising, "rising", "cooling"), "steady")
    return pd.DataFrame({"recent": recent, "usual": usual, "trend": trend}, places)

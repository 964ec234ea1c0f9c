"""Let hotspots keep their ids from one run to the next."""

from typing import NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from crimetopics.arrays import Geometries
from crimetopics.cells.base import AREA, measure_of, shapes_in
from crimetopics.errors import InputError, Notice, warn
from crimetopics.summaries.forecast import ForecastSummary
from crimetopics.warning_codes import Code

# Two hotspots are the same one if they share this much of the smaller.
_SAME = 1 / 3
# In metres.
_HALF_WIDTH = 2


class EarlierRun(NamedTuple):
    """The run whose hotspots' ids carry on. `name` is what messages call it."""

    name: str
    summary: ForecastSummary
    hotspots: gpd.GeoDataFrame


def track_hotspots(
    hotspots: gpd.GeoDataFrame, start: str, previous: EarlierRun | None
) -> gpd.GeoDataFrame:
    """The table, with each hotspot's id, when its run of flags began, and how many runs that is.

    If one splits or several merge, the id follows the largest overlap. No id is used twice.
    """
    columns = {"hotspot_id": 0, "flagged_since": start, "runs_flagged": 1}
    tracks = pd.DataFrame(columns, hotspots.index)
    if previous is not None:
        earlier = previous.hotspots
        successors = _successors(shapes_in(earlier, hotspots.crs), hotspots.geometry.to_numpy())
        inherited = earlier.iloc[list(successors)].set_axis(
            hotspots.index[list(successors.values())]
        )
        tracks.loc[inherited.index] = inherited[tracks.columns]
        # A run made again for the same dates is not one more run.
        tracks.loc[inherited.index, "runs_flagged"] += int(previous.summary["start"] < start)
    fresh = tracks["hotspot_id"] == 0
    tracks.loc[fresh, "hotspot_id"] = last_id(previous) + 1 + np.arange(fresh.sum())

    table = hotspots.copy()
    table.insert(1, "hotspot_id", tracks.pop("hotspot_id"))
    for name, column in tracks.items():
        table.insert(len(table.columns) - 1, name, column)
    return table


def check_previous(
    previous: EarlierRun, start: pd.Timestamp, categories: list[str], record: list[Notice]
) -> None:
    """Refuse a run that is not earlier, and warn of one on another subject."""
    summary = previous.summary
    if pd.Timestamp(summary["start"]) > start:
        raise InputError(
            f"{previous.name} forecasts from {summary['start']}, which is after this forecast's "
            f"{start:%Y-%m-%d}. Give --previous an earlier run."
        )
    if not set(summary["categories"]) & set(categories):
        theirs = ", ".join(summary["categories"])
        text = "the previous run forecast other categories"
        warn(Notice(Code.OTHER_CATEGORIES, f"{text}: {theirs}.", f"{text}."), record)


def last_id(previous: EarlierRun | None) -> int:
    """The highest id that has been given out."""
    return 0 if previous is None else int(previous.summary["hotspots"]["last_id"])


def _successors(before: Geometries, now: Geometries) -> dict[int, int]:
    """For each earlier hotspot that goes on, the one that carries its id."""
    # Lines that were drawn or projected apart never quite coincide, so they are given a width.
    before, now = (
        shapes
        if measure_of(shapes) is AREA
        else shapely.buffer(shapes, _HALF_WIDTH, cap_style="flat")
        for shapes in (before, now)
    )
    new, old = shapely.STRtree(before).query(now, "intersects")
    shared = shapely.area(shapely.intersection(now[new], before[old]))
    enough = shared >= _SAME * np.minimum(shapely.area(now[new]), shapely.area(before[old]))
    successors: dict[int, int] = {}
    for pair in np.flatnonzero(enough)[np.argsort(-shared[enough], kind="stable")]:
        if old[pair] not in successors and new[pair] not in successors.values():
            successors[old[pair]] = new[pair]
    return successors

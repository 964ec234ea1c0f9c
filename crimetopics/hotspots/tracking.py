"""Let hotspots keep their ids from one run to the next."""

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from crimetopics.errors import Caution, InputError, warn
from crimetopics.forecast.issued import Issued
from crimetopics.geometry import project_shapes

# Two hotspots are the same one if they share this much of the smaller.
_SAME = 1 / 3


def check_previous(
    previous: Issued, start: pd.Timestamp, categories: list[str], record: list[str]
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
        text = f"the previous run, {previous.name}, forecast other categories: {theirs}."
        warn(Caution(text, "the previous run forecast other categories."), record)


def lineage(shapes: gpd.GeoSeries, start: str, previous: Issued | None) -> pd.DataFrame:
    """Each hotspot's id, when its run of flags began, and how many runs that has lasted.

    If one splits or several merge, the id follows the largest overlap. No id is used twice.
    """
    table = pd.DataFrame({"hotspot_id": 0, "flagged_since": start, "runs_flagged": 1}, shapes.index)
    if previous is not None:
        earlier = previous.hotspots
        now, before = (
            shapes.to_numpy(),
            project_shapes(earlier.geometry.to_numpy(), earlier.crs, shapes.crs),
        )
        new, old = shapely.STRtree(before).query(now, "intersects")
        shared = shapely.area(shapely.intersection(now[new], before[old]))
        enough = shared >= _SAME * np.minimum(shapely.area(now[new]), shapely.area(before[old]))
        # A run made again for the same dates is not one more run.
        step = int(previous.summary["start"] < start)
        heirs: dict[int, int] = {}
        for pair in np.flatnonzero(enough)[np.argsort(-shared[enough], kind="stable")]:
            if old[pair] not in heirs and new[pair] not in heirs.values():
                heirs[old[pair]] = new[pair]
        inherited = earlier.iloc[list(heirs)].set_axis(shapes.index[list(heirs.values())])
        table.loc[inherited.index] = inherited[table.columns]
        table.loc[inherited.index, "runs_flagged"] += step
    fresh = table["hotspot_id"] == 0
    table.loc[fresh, "hotspot_id"] = last_id(previous) + 1 + np.arange(fresh.sum())
    return table


def last_id(previous: Issued | None) -> int:
    """The highest id that has been given out."""
    return 0 if previous is None else int(previous.summary["hotspots"]["last_id"])

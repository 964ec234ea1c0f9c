"""Each hotspot's figures and small pictures, ready for a template."""

import geopandas as gpd
import numpy as np
import pandas as pd

from crimetopics.arrays import Floats
from crimetopics.forecast.result import Forecast
from crimetopics.geometry import DEGREES
from crimetopics.report.pages.document import Record, records

_DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_WEEK = pd.MultiIndex.from_product([range(7), range(24)])
_SHADES, _PEAK_HOURS = 4, 4
# With fewer incidents, the busiest day and hours are mostly chance.
_PATTERN = 30
# The height of a sparkline, in its own units.
_HEIGHT = 20


def places(table: gpd.GeoDataFrame) -> list[Record]:
    """The rows of a table of places. Each has a `district`, a `name` and a `position`, or None."""
    points = table.representative_point().to_crs(DEGREES)
    return [
        {"district": None, "name": None, "position": f"{point.y:.4f}, {point.x:.4f}"} | row
        for row, point in zip(records(table), points, strict=True)
    ]


def why_here(forecast: Forecast, hotspots: gpd.GeoDataFrame) -> list[Record]:
    """The hotspots' rows, each with its `sparkline` and its `week`, which may be None."""
    profiles, rows = forecast.profiles, places(hotspots)
    history = profiles.history.reindex(hotspots["hotspot_id"])
    for row, counts in zip(rows, history.to_numpy(float, na_value=np.nan), strict=True):
        row |= {"sparkline": _sparkline(counts, history.columns), "week": None}
    if profiles.hours is not None:
        hours = profiles.hours.reindex(index=hotspots["hotspot_id"], columns=_WEEK)
        for row, counts in zip(rows, hours.to_numpy(float, na_value=0), strict=True):
            row["week"] = _week(counts.reshape(7, 24))
    return rows


def _sparkline(counts: Floats, periods: "pd.Index[str]") -> Record | None:
    """A bar for each period, on a base that breaks where a count is missing or hidden."""
    known = np.flatnonzero(~np.isnan(counts))
    if not len(known):
        return None
    most = counts[known].max()
    heights = 0.6 + (_HEIGHT - 0.6) * counts / (most or 1)
    return {
        "bars": "".join(f"M{x}.5 {_HEIGHT}v-{heights[x]:.3g}" for x in known),
        "width": len(counts),
        "height": _HEIGHT,
        "most": most,
        "first": periods[0],
        "last": periods[-1],
    }


def _week(counts: Floats) -> Record | None:
    """The squares of each shade in a grid of counts[day, hour], and its busiest day and hours."""
    if not counts.any():
        return None
    shades = np.ceil(_SHADES * counts / counts.max())
    by_hour = counts.sum(axis=0)
    spells = (np.arange(24)[:, None] + np.arange(_PEAK_HOURS)) % 24
    peak = spells[by_hour[spells].sum(axis=1).argmax()]
    # Empty hours at its ends may lie outside the shift that was forecast.
    first, last = peak[by_hour[peak] > 0][[0, -1]]
    return {
        "shades": [
            "".join(f"M{hour} {day}.5h1" for day, hour in np.argwhere(shades == shade))
            for shade in range(1, _SHADES + 1)
        ],
        "incidents": int(counts.sum()),
        "day": _DAYS[counts.sum(axis=1).argmax()] if counts.sum() >= _PATTERN else None,
        "hours": f"{first:02}:00 to {last + 1:02}:00",
    }

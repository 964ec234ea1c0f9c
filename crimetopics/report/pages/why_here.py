"""Each hotspot's figures and small pictures, ready for a template."""

import geopandas as gpd
import numpy as np
import pandas as pd

from crimetopics.arrays import Floats
from crimetopics.forecast.result import Forecast
from crimetopics.forecast.shift import Shift
from crimetopics.forecast.tasking.peaks import Peak, find_peaks
from crimetopics.geometry import DEGREES
from crimetopics.report.pages.document import Record, records
from crimetopics.report.wording import Summary

_DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_WEEK = pd.MultiIndex.from_product([range(7), range(24)])
_SHADES = 4
# The height of a sparkline, in its own units.
_HEIGHT = 20


def places(table: gpd.GeoDataFrame) -> list[Record]:
    """The rows of a table of places. Each has a `district`, a `name` and a `position`, or None."""
    points = table.representative_point().to_crs(DEGREES)
    # Three decimals are about 100 m. A fourth would point to a house.
    return [
        {"district": None, "name": None, "position": f"{point.y:.3f}, {point.x:.3f}"} | row
        for row, point in zip(records(table), points, strict=True)
    ]


def why_here(forecast: Forecast, hotspots: gpd.GeoDataFrame) -> list[Record]:
    """The hotspots' rows, each with its `sparkline` and its `week`, which may be None."""
    profiles, rows = forecast.profiles, places(hotspots)
    history = profiles.history.reindex(hotspots["hotspot_id"])
    for row, counts in zip(rows, history.to_numpy(float, na_value=np.nan), strict=True):
        row |= {"sparkline": _sparkline(counts, history.columns), "week": None}
    if profiles.hours is not None and rows:
        hours = profiles.hours.reindex(index=hotspots["hotspot_id"], columns=_WEEK)
        grids = hours.to_numpy(float, na_value=0).reshape(-1, 7, 24)
        for row, grid, peak in zip(rows, grids, _peaks(grids, forecast.summary), strict=True):
            row["week"] = _week(grid, peak)
    return rows


def _peaks(grids: Floats, summary: Summary) -> list[Peak]:
    shift = Shift.of(summary["settings"]["hours"], summary["settings"]["days"])
    span = pd.Timestamp(summary["data_end"]) - pd.Timestamp(next(iter(summary["periods"])))
    return find_peaks(grids, shift, (span.days + 1) // 7)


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


def _week(counts: Floats, peak: Peak) -> Record | None:
    """The squares of each shade in a grid of counts[day, hour], and its busy days and hours."""
    if not counts.any():
        return None
    # A sliver of an incident, shared out from a long interval, earns no shade.
    shades = np.where(
        counts < min(counts.max(), 1) / 10, 0, np.ceil(_SHADES * counts / counts.max())
    )
    return {
        "shades": [
            "".join(f"M{hour} {day}.5h1" for day, hour in np.argwhere(shades == shade))
            for shade in range(1, _SHADES + 1)
        ],
        "incidents": round(counts.sum()),
        "days": [_DAYS[day] for day in peak.days],
        "hours": peak.hours and "{:02}:00 to {:02}:00".format(*peak.hours),
    }

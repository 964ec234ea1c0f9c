"""Hotspots and other places as rows for a page: their names, small charts and close-ups."""

import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from crimetopics.analysis.trends import recent_periods
from crimetopics.arrays import Floats, Geometries
from crimetopics.counts.space_time import SpaceTimeCounts
from crimetopics.forecast.result import Forecast, fitted_counts
from crimetopics.forecast.sharing.disclosure import HIDDEN
from crimetopics.geometry import DEGREES, inner_points, project
from crimetopics.hotspots.peaks import Peak, find_peaks
from crimetopics.incidents.layers import LayerLike
from crimetopics.incidents.periods import DAY_NAMES, WEEKDAYS, TimeOfWeekFilter
from crimetopics.incidents.street_names import street_of
from crimetopics.report import formatting
from crimetopics.report.html.document import Record
from crimetopics.report.html.still import Dots, Outlines, close_up
from crimetopics.report.plots.basemap import Basemap
from crimetopics.report.plots.style import ranked_by
from crimetopics.summaries.forecast import ForecastSummary
from crimetopics.summaries.shared import records

_WEEK = pd.MultiIndex.from_product([range(7), range(24)])
_SHADES = 4
# The height of a sparkline, in its own units, and of a bar without incidents.
_HEIGHT, _BASE = 99, 3
# Of the recent periods, so many are the latest, whose incidents stand out.
_LATEST = {"month": 1, "week": 4, "day": 7}
# Each close-up adds some kilobytes to a file that should be small enough to email.
_MOST_CLOSE_UPS = 500
# In metres: how far from a hotspot the data's own names of streets are shown.
_NEARBY = 400
_DASH = "\N{EN DASH}"


@dataclass(frozen=True)
class Briefing:
    """What a forecast's pages show of its hotspots, which is worked out once for all of them."""

    forecast: Forecast
    base: Basemap

    @classmethod
    def from_forecast(cls, forecast: Forecast, backdrop: LayerLike | None = None) -> Self:
        """Read the user's streets or boundaries, if there are any."""
        shareable = forecast.summary["shareable"]
        return cls(forecast, Basemap.from_cells(forecast.mesh, backdrop, shareable=shareable))

    @cached_property
    def hotspots(self) -> gpd.GeoDataFrame:
        """Those of all districts together, the greatest first."""
        return ranked(self.forecast)

    @cached_property
    def rows(self) -> list[Record]:
        """The hotspots' rows, each with a `sparkline`, a `week` and a `close_up`, or None."""
        forecast, hotspots = self.forecast, self.hotspots
        rows, profiles = places(hotspots), forecast.profiles
        history = profiles.history.reindex(hotspots["hotspot_id"])
        hours_of = _patrols(forecast.schedule)
        for row, counts in zip(rows, history.to_numpy(float, na_value=np.nan), strict=True):
            row |= {
                "sparkline": _sparkline(counts, history.columns),
                "week": None,
                "close_up": None,
                "patrols": hours_of.get(row["hotspot_id"]),
            }
        if profiles.hours is not None and rows:
            hours = profiles.hours.reindex(index=hotspots["hotspot_id"], columns=_WEEK)
            grids = hours.to_numpy(float, na_value=0).reshape(-1, 7, 24)
            for row, grid, peak in zip(rows, grids, _peaks(grids, forecast.summary), strict=True):
                row["week"] = _week(grid, peak)
        self._add_close_ups(rows)
        return rows

    def _add_close_ups(self, rows: list[Record]) -> None:
        base, shapes, dots = self.base, self.hotspots.geometry.to_numpy(), []
        if not self.forecast.summary["shareable"]:
            data = fitted_counts(self.forecast)
            dots = _recent_incidents(data)
            if not base.is_named and "street" in data.details.names:
                base = base.with_shapes(*_named_places(data, shapes))
        for index in self.hotspots["rank"].to_numpy().argsort(kind="stable")[:_MOST_CLOSE_UPS]:
            rows[index]["close_up"] = close_up(
                base,
                Outlines(shapes[[index]], "This hotspot"),
                description=rows[index]["streets"] or "",
                outlines=[Outlines(np.delete(shapes, index), "Others", look="faint")],
                dots=dots,
            )


def ranked(forecast: Forecast) -> gpd.GeoDataFrame:
    """The hotspots of all districts together, the greatest first."""
    hotspots = forecast.hotspots()
    return hotspots.sort_values(ranked_by(forecast.summary)[0], ascending=False, kind="stable")


def places(table: gpd.GeoDataFrame) -> list[Record]:
    """The rows of a table of places, with a `position`, and words for each count that is hidden.

    Each has a `district`, `streets` and a `name`, which may be None. A count that is None is not
    known.
    """
    rows, points = records(table), inner_points(table.geometry.to_numpy())
    for row, (longitude, latitude) in zip(rows, project(points, table.crs, DEGREES), strict=True):
        # Three decimals are about 100 m. A fourth would point to a house, unless it is on a route.
        digits = 3 if row.get("length_m") is None else 4
        row["position"] = f"{latitude:.{digits}f}, {longitude:.{digits}f}"
        # A name ends with its area in brackets, which a description by streets lacks.
        row["area"] = "".join(re.findall(r" \((.*)\)$", row.get("name") or ""))
        row |= dict.fromkeys(filter(None, row.get(HIDDEN, "").split(", ")), formatting.HIDDEN)
    return [dict.fromkeys(("district", "streets", "name")) | row for row in rows]


def _patrols(schedule: pd.DataFrame | None) -> dict[object, Record]:
    """By `hotspot_id`: the blocks of each of the `days`, and all of them in a line of `words`."""
    found: dict[object, Record] = {}
    for hotspot, own in () if schedule is None else schedule.groupby("hotspot_id"):
        days: dict[str, list[str]] = {day: [] for day in WEEKDAYS}
        for day, start, end in own[["day", "from_hour", "to_hour"]].to_numpy():
            days[day].append(f"{start:02}{_DASH}{end:02}")
        alike = defaultdict[str, list[str]](list)
        for day, blocks in days.items():
            alike[", ".join(blocks)].append(day.title())
        found[hotspot] = {
            "days": days,
            "words": "; ".join(f"{', '.join(on)} {hours}" for hours, on in alike.items() if hours),
            "hours": int((own["to_hour"] - own["from_hour"]).sum()),
            "expected": own["expected"].sum(),
        }
    return found


def _named_places(data: SpaceTimeCounts, shapes: Geometries) -> tuple[Geometries, Geometries]:
    """The places near some shapes for which the data gives a street, and those streets."""
    points = shapely.points(data.places)
    near = np.unique(shapely.STRtree(points).query(shapes, "dwithin", _NEARBY)[1])
    addresses = data.details.names["street"].iloc[near].cat.remove_unused_categories()
    streets = addresses.map(street_of, na_action="ignore").astype(object).fillna("").to_numpy()
    return points[near[streets != ""]], streets[streets != ""]


def _recent_incidents(data: SpaceTimeCounts) -> list[Dots]:
    """Rings for the recent incidents, and on them dots for the latest."""
    unit, recent = data.calendar.unit.name, recent_periods(data.calendar)
    latest = recent[-_LATEST[unit] :]
    earlier = data.target[recent.start : latest.start].sum(axis=0)
    counts = data.target[latest.start :].sum(axis=0)
    rings, dots = np.flatnonzero(earlier), np.flatnonzero(counts)
    last = formatting.count(len(latest), unit).removeprefix("1 ")
    periods = len(recent) - len(latest)
    before = f"In the {formatting.count(periods, unit)} before" if periods else ""
    return [
        Dots(data.places[rings], before, (earlier + counts)[rings], hollow=True),
        Dots(data.places[dots], f"Incidents in the data's last {last}", counts[dots]),
    ]


def _peaks(grids: Floats, summary: ForecastSummary) -> list[Peak]:
    shift = TimeOfWeekFilter.from_settings(
        summary["settings"]["hours"], summary["settings"]["days"]
    )
    span = pd.Timestamp(summary["data_end"]) - pd.Timestamp(next(iter(summary["periods"])))
    return find_peaks(grids, shift, (span.days + 1) // 7)


def _sparkline(counts: Floats, periods: "pd.Index[str]") -> Record | None:
    """A bar for each period, on a base that breaks where a count is missing or hidden."""
    known = np.flatnonzero(~np.isnan(counts))
    if not len(known):
        return None
    most = counts[known].max()
    heights = (_BASE + (_HEIGHT - _BASE) * counts / (most or 1)).tolist()
    return {
        "bars": "".join(f"M{x} 0v-{heights[x]:.0f}" for x in known.tolist()),
        "width": len(counts),
        "height": _HEIGHT,
        "most": most,
        "first": periods[0],
        "last": periods[-1],
    }


def week_shades(counts: Floats) -> list[str]:
    """The path of the squares of each shade, in a grid of counts[day, hour]."""
    # A sliver of an incident, shared out from a long interval, earns no shade.
    shades = np.where(
        counts < min(counts.max(), 1) / 10, 0, np.ceil(_SHADES * counts / counts.max())
    )
    return [
        "".join(f"M{hour} {day}.5h1" for day, hour in np.argwhere(shades == shade))
        for shade in range(1, _SHADES + 1)
    ]


def _week(counts: Floats, peak: Peak) -> Record | None:
    """The squares of each shade in a grid of counts[day, hour], and its busy days and hours."""
    if not counts.any():
        return None
    return {
        "shades": week_shades(counts),
        "incidents": round(counts.sum()),
        "days": [DAY_NAMES[day] for day in peak.days],
        "hours": peak.hours and "{:02}:00 to {:02}:00".format(*peak.hours),
    }

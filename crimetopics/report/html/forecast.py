"""The pages of a forecast: its report, its districts' briefing and its card."""

from functools import partial

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from crimetopics.arrays import Floats
from crimetopics.errors import InputError
from crimetopics.forecast.result import Forecast
from crimetopics.forecast.sharing.disclosure import HIDDEN
from crimetopics.geometry import DEGREES
from crimetopics.hotspots.profiles import Peak, find_peaks
from crimetopics.incidents.layers import LayerLike
from crimetopics.incidents.periods import TimeOfWeekFilter
from crimetopics.report import formatting
from crimetopics.report.html.document import Record, chart, check_tiles, fragment, page
from crimetopics.report.html.maps import density, live_map, read_backdrop, still_map
from crimetopics.report.plots import forecast as plots
from crimetopics.report.plots.style import ranked_by
from crimetopics.summaries import ForecastSummary, records

_DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_WEEK = pd.MultiIndex.from_product([range(7), range(24)])
_SHADES = 4
# The height of a sparkline, in its own units.
_HEIGHT = 20

# How many hotspots fit on a printed page: of the report, and of a district.
_PRINTED, _BRIEFED = 15, 10


def forecast_page(
    forecast: Forecast, *, tiles: str | None = None, backdrop: LayerLike | None = None
) -> str:
    """The report, which works offline unless `tiles` gives a tile server's URL template.

    `backdrop` is the user's own streets or boundaries, which are drawn over the cells.
    """
    server = None if tiles is None else check_tiles(tiles)
    mesh, districts, hotspots = forecast.mesh, forecast.districts, _ranked(forecast)
    streets = read_backdrop(backdrop, mesh, shareable=forecast.summary["shareable"])
    borders = [] if districts is None else shapely.boundary(districts.geometry.to_numpy())
    still = still_map(
        mesh,
        density(forecast),
        mesh.outline,
        hotspots,
        # Ranks start again in each district, so they would say nothing on a map of all.
        numbered=_PRINTED if districts is None else 0,
        lines=np.append(streets, borders),
        height=1850,
    )
    charts = {"totals": chart(partial(plots.plot_totals, forecast))}
    if forecast.proportions.shape[1] > 1:
        charts["topics"] = chart(partial(plots.plot_proportions, forecast))
    return page(
        "forecast.html",
        styles=["leaflet/leaflet.css", "places.css", "map.css"],
        scripts=["leaflet/leaflet.js", "shapes.js", "map.js", "words.js", "lists.js"],
        image_hosts=server.origins if server else (),
        **_headline(forecast, hotspots),
        hotspots=_with_hidden(_explained(forecast, hotspots)),
        changes=_with_hidden(places(forecast.changes)),
        districts=[] if districts is None else _districts(districts),
        live=live_map(forecast, hotspots, streets) | {"tiles": server and server._asdict()},
        still=still,
        charts=charts,
        printed=_PRINTED,
    )


def districts_page(forecast: Forecast, *, backdrop: LayerLike | None = None) -> str:
    """A briefing with one printed page for each district."""
    if (districts := forecast.districts) is None:
        raise InputError("this forecast has no districts to brief. Give them with --areas.")
    mesh, hotspots, shading = forecast.mesh, _ranked(forecast), density(forecast)
    streets = read_backdrop(backdrop, mesh, shareable=forecast.summary["shareable"])
    rows, changes, sheets = (
        _with_hidden(_explained(forecast, hotspots)),
        _with_hidden(places(forecast.changes)),
        [],
    )
    for district, shape in zip(_districts(districts), districts.geometry, strict=True):
        name, area = district["district"], shapely.intersection(shape, mesh.outline, grid_size=0.1)
        own = hotspots[hotspots["district"] == name]
        # A longer list leaves less of the page for the map.
        height = 1700 if len(own) <= _BRIEFED // 2 else 1200
        drawn = partial(still_map, numbered=_BRIEFED, lines=streets, height=height)
        sheets.append(
            district
            | {
                "map": drawn(mesh, shading, area, own) if area.area else None,
                "rows": [row for row in rows if row["district"] == name],
                "changes": [row for row in changes if row["district"] == name],
            }
        )
    values: Record = {"summary": forecast.summary, "sheets": sheets, "printed": _BRIEFED}
    return page("districts.html", styles=["places.css", "districts.css"], **values)


def forecast_card(forecast: Forecast) -> str:
    """The headline and the first hotspots, for a notebook."""
    hotspots = _ranked(forecast)
    values = _headline(forecast, hotspots)
    return fragment("forecast_card.html", **values, hotspots=places(hotspots))


def places(table: gpd.GeoDataFrame) -> list[Record]:
    """The rows of a table of places. Each has a `district`, a `name` and a `position`, or None."""
    points = table.representative_point().to_crs(DEGREES)
    # Three decimals are about 100 m. A fourth would point to a house.
    return [
        {"district": None, "name": None, "position": f"{point.y:.3f}, {point.x:.3f}"} | row
        for row, point in zip(records(table), points, strict=True)
    ]


def _explained(forecast: Forecast, hotspots: gpd.GeoDataFrame) -> list[Record]:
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


def _districts(table: gpd.GeoDataFrame) -> list[Record]:
    """The districts' rows. The first release did not record why one has no hotspots."""
    rows = records(table)
    for row in rows:
        lack = "no incidents" if row["incidents"] == 0 else "no patrol area fits"
        row.setdefault("why_none", "" if row["hotspots"] else lack)
    return rows


def _with_hidden(rows: list[Record]) -> list[Record]:
    """The rows, with words for each count that is hidden. One that is still None is not known."""
    return [
        row | dict.fromkeys(filter(None, row.get(HIDDEN, "").split(", ")), formatting.HIDDEN)
        for row in rows
    ]


def _ranked(forecast: Forecast) -> gpd.GeoDataFrame:
    """The hotspots of all districts together, the greatest first."""
    hotspots = forecast.hotspots()
    return hotspots.sort_values(ranked_by(forecast.summary)[0], ascending=False, kind="stable")


def _headline(forecast: Forecast, hotspots: gpd.GeoDataFrame) -> Record:
    cells, (column, noun) = forecast.cells, ranked_by(forecast.summary)
    flagged = forecast.mesh.size * cells["hotspot"]
    return {
        "summary": forecast.summary,
        "noun": noun,
        "share": hotspots[column].sum() / (cells[column].sum() or 1),
        "firm": flagged @ cells["hotspot_probability"] / (flagged.sum() or 1),
    }

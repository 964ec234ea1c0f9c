"""The pages of a forecast: its report, its districts' briefing and its card."""

from functools import partial

import geopandas as gpd
import numpy as np
import shapely

from crimetopics.errors import InputError
from crimetopics.forecast.result import Forecast
from crimetopics.forecast.sharing.disclosure import HIDDEN
from crimetopics.incidents.layers import LayerLike
from crimetopics.report import plots, wording
from crimetopics.report.map_marks import measure
from crimetopics.report.pages.charts import chart
from crimetopics.report.pages.document import Record, fragment, page, records
from crimetopics.report.pages.live_map import live_map
from crimetopics.report.pages.shading import density
from crimetopics.report.pages.shapes import read_backdrop
from crimetopics.report.pages.still_map import still_map
from crimetopics.report.pages.tiles import check_tiles
from crimetopics.report.pages.why_here import places, why_here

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
        hotspots=_told(why_here(forecast, hotspots)),
        changes=_told(places(forecast.changes)),
        districts=[] if districts is None else records(districts),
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
    rows, changes, sheets = _told(why_here(forecast, hotspots)), _told(places(forecast.changes)), []
    for district, shape in zip(records(districts), districts.geometry, strict=True):
        name, ground = (
            district["district"],
            shapely.intersection(shape, mesh.outline, grid_size=0.1),
        )
        own = hotspots[hotspots["district"] == name]
        # A longer list leaves less of the page for the map.
        height = 1700 if len(own) <= _BRIEFED // 2 else 1200
        drawn = partial(still_map, numbered=_BRIEFED, lines=streets, height=height)
        sheets.append(
            district
            | {
                "map": drawn(mesh, shading, ground, own) if ground.area else None,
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


def _told(rows: list[Record]) -> list[Record]:
    """The rows, with words for each count that is hidden. One that is still None is not known."""
    return [
        row | dict.fromkeys(filter(None, row.get(HIDDEN, "").split(", ")), wording.HIDDEN)
        for row in rows
    ]


def _ranked(forecast: Forecast) -> gpd.GeoDataFrame:
    """The hotspots of all districts together, the greatest first."""
    hotspots = forecast.hotspots()
    return hotspots.sort_values(measure(forecast.summary)[0], ascending=False, kind="stable")


def _headline(forecast: Forecast, hotspots: gpd.GeoDataFrame) -> Record:
    cells, (column, noun) = forecast.cells, measure(forecast.summary)
    flagged = forecast.mesh.areas * cells["hotspot"]
    return {
        "summary": forecast.summary,
        "noun": noun,
        "share": hotspots[column].sum() / (cells[column].sum() or 1),
        "firm": flagged @ cells["hotspot_probability"] / (flagged.sum() or 1),
    }

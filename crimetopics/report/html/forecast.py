"""The pages of a forecast: its report, its districts' briefing and its card."""

from functools import partial

import geopandas as gpd
import shapely

from crimetopics.forecast.result import Forecast, described_topics
from crimetopics.report.html.charts import chart
from crimetopics.report.html.descriptions import topic_cards
from crimetopics.report.html.document import Record, fragment, page
from crimetopics.report.html.live import density, live_map
from crimetopics.report.html.places import Briefing, places, ranked
from crimetopics.report.html.still import NARROW, WIDE, Outlines, still_map
from crimetopics.report.html.tiles import check_tiles
from crimetopics.report.plots import forecast as plots
from crimetopics.report.plots.style import ranked_by
from crimetopics.summaries.shared import records

# How many hotspots are printed: in the report's list, and as close-ups. Every patrol area is.
_LISTED, _BRIEFED = 15, 10
# A district's printed page has so many boxes, in two columns, for its map and its close-ups.
_BOXES = 6
# The size of its map in pixels, by the columns and rows that it takes.
_LOCATORS = {(1, 1): (NARROW, 275), (2, 1): (WIDE, 275), (1, 2): (NARROW, 560), (2, 2): (WIDE, 560)}


def forecast_page(briefing: Briefing, *, tiles: str | None = None, title: str | None = None) -> str:
    """The report, which works offline unless `tiles` gives a tile server's URL template."""
    server = None if tiles is None else check_tiles(tiles)
    forecast, hotspots, base = briefing.forecast, briefing.hotspots, briefing.base
    districts, shapes = forecast.districts, hotspots.geometry.to_numpy()
    printed = max(_LISTED, len(hotspots) if forecast.summary["settings"]["top"] else 0)
    if districts is None:
        outlines = [Outlines(shapes, "Hotspot", hotspots["rank"][:printed].tolist())]
    else:
        # Ranks start again in each district, so they would say nothing on a map of all.
        borders, printed = districts.geometry.to_numpy(), _LISTED
        outlines = [Outlines(borders, "District", look="border"), Outlines(shapes, "Hotspot")]
    charts = {"totals": chart(partial(plots.plot_totals, forecast))}
    if forecast.proportions.shape[1] > 1:
        charts["topics"] = chart(partial(plots.plot_proportions, forecast))
    return page(
        "forecast.html",
        styles=["leaflet/leaflet.css", "still.css", "places.css", "descriptions.css", "map.css"],
        scripts=["leaflet/leaflet.js", "shapes.js", "names.js", "map.js", "words.js", "lists.js"],
        image_hosts=server.origins if server else (),
        title=title,
        **_headline(forecast, hotspots),
        hotspots=briefing.rows,
        changes=places(forecast.changes),
        districts=[] if districts is None else _districts(districts),
        live=live_map(forecast, hotspots, base) | {"tiles": server and server._asdict()},
        still=still_map(base, shading=density(forecast), outlines=outlines),
        charts=charts,
        topics=topic_cards(described, base) if (described := described_topics(forecast)) else [],
        printed=printed,
    )


def districts_page(briefing: Briefing, *, title: str | None = None) -> str:
    """A sheet to print for each district, with its map and its hotspots' close-ups."""
    forecast, districts = briefing.forecast, briefing.forecast.districts
    assert districts is not None
    changes, sheets = places(forecast.changes), []
    for district, shape in zip(_districts(districts), districts.geometry, strict=True):
        own = [row for row in changes if row["district"] == district["district"]]
        sheets.append(district | _sheet(briefing, district["district"], shape) | {"changes": own})
    return page(
        "districts.html",
        styles=["still.css", "places.css", "districts.css"],
        scripts=["print.js"],
        title=title,
        summary=forecast.summary,
        sheets=sheets,
    )


def forecast_card(forecast: Forecast) -> str:
    """The headline and the first hotspots, for a notebook."""
    hotspots = ranked(forecast)
    values = _headline(forecast, hotspots)
    return fragment("forecast_card.html", **values, hotspots=places(hotspots))


def _sheet(briefing: Briefing, name: str, shape: shapely.Geometry) -> Record:
    """A district's rows, and a map that takes the boxes which its close-ups leave on the paper."""
    forecast, base = briefing.forecast, briefing.base
    rows = [row for row in briefing.rows if row["district"] == name]
    printed = len(rows) if forecast.summary["settings"]["top"] else min(len(rows), _BRIEFED)
    area = shapely.intersection(shape, forecast.mesh.outline, grid_size=0.1)
    if not area.area:
        return {"rows": rows, "printed": printed, "map": None}
    span = _span(area, _BOXES - printed % _BOXES)
    own = briefing.hotspots[briefing.hotspots["district"] == name]
    changes = forecast.changes
    rising = changes[(changes["district"] == name) & (changes["trend"] == "rising")]
    locator = still_map(
        base,
        area=area,
        # Streets say more of where a hotspot is, and in grey the shading would hide them.
        shading=None if base.is_named else density(forecast),
        outlines=[
            Outlines(rising.geometry.to_numpy(), "Rising", ["▲"] * len(rising), "warm"),
            Outlines(own.geometry.to_numpy(), "Hotspot", own["rank"][:printed].tolist()),
        ],
        size=_LOCATORS[span],
    )
    return {"rows": rows, "printed": printed, "map": locator, "span": span}


def _span(area: shapely.Geometry, spare: int) -> tuple[int, int]:
    """The columns and rows of a district's map: no more boxes than make it clearly larger."""
    west, south, east, north = area.bounds
    scales = {
        span: min(width / (east - west), height / (north - south))
        for span, (width, height) in _LOCATORS.items()
        if span[0] * span[1] <= spare
    }
    return next(span for span, scale in scales.items() if scale > 0.8 * max(scales.values()))


def _districts(table: gpd.GeoDataFrame) -> list[Record]:
    """The districts' rows. The first release did not record why one has no hotspots."""
    rows = records(table)
    for row in rows:
        lack = "no incidents" if row["incidents"] == 0 else "no patrol area fits"
        row.setdefault("why_none", "" if row["hotspots"] else lack)
    return rows


def _headline(forecast: Forecast, hotspots: gpd.GeoDataFrame) -> Record:
    cells, (column, noun) = forecast.cells, ranked_by(forecast.summary)
    flagged = forecast.mesh.size * cells["hotspot"]
    return {
        "summary": forecast.summary,
        "noun": noun,
        "share": hotspots[column].sum() / (cells[column].sum() or 1),
        "firm": flagged @ cells["hotspot_probability"] / (flagged.sum() or 1),
    }

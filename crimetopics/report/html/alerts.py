"""The page for a tasking meeting: alerts, districts' counts, near repeats and repeat places."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from matplotlib import ticker
from matplotlib.axes import Axes

from crimetopics.alerts.district_counts import ALL, WHOLE_AREA
from crimetopics.alerts.result import Alerts
from crimetopics.alerts.tracking import ENDED
from crimetopics.analysis.alerts import DISTRICT, PLACE, AlertFinder
from crimetopics.analysis.discs import BuiltCells
from crimetopics.geometry import DEGREES, project
from crimetopics.incidents.aoristic import START
from crimetopics.incidents.events import has_times
from crimetopics.incidents.layers import LayerLike
from crimetopics.report.html.charts import chart
from crimetopics.report.html.document import Record, page
from crimetopics.report.html.still import NARROW, Dots, Outlines, close_up, still_map
from crimetopics.report.plots.basemap import Basemap
from crimetopics.report.plots.style import COLOURS, MUTED
from crimetopics.summaries.shared import records

_MOST_CLOSE_UPS, _MOST_INCIDENTS, _MOST_FAMILIES, _MOST_ZONE_MAPS, _MOST_PLACES = 24, 30, 15, 3, 100
_MOST_DOTS, _MAP = 10, (480, 520)


def alerts_page(
    found: Alerts, finder: AlertFinder, backdrop: LayerLike | None, title: str | None
) -> str:
    """The report, which is one offline file."""
    summary, table, outlines = found.summary, found.alerts, found.outlines
    outline, scan_cells, shareable = outlines.iloc[0], finder.scan_cells, summary["shareable"]
    if isinstance(scan_cells, BuiltCells) and not shareable:
        base = Basemap.from_cells(scan_cells.cells, backdrop)
    else:
        base = Basemap.from_outline(outline, outlines.crs, backdrop, shareable=shareable)

    live = table[table["status"] != ENDED]
    places, districts = (live[live["scope"] == scope] for scope in (PLACE, DISTRICT))
    borders = Outlines(outlines.to_numpy()[1:], "District", look="border")
    ended = table[(table["status"] == ENDED) & (table["scope"] == PLACE)]
    layers = [
        borders,
        Outlines(ended.geometry.to_numpy(), "Ended", look="dashed"),
        Outlines(districts.geometry.to_numpy(), "District alert", [*districts["rank"]], "warm"),
        Outlines(places.geometry.to_numpy(), "Alert", [*places["rank"]]),
    ]
    rows: list[Record] = [
        {"close_up": None, "incidents": [], **row} for row in summary["alerts"]["found"]
    ]
    for index in places.index[:_MOST_CLOSE_UPS]:
        rows[index] |= _details(found, finder, base, index)

    counts, curve = found.districts, found.concentration
    families = counts[(counts["district"] == WHOLE_AREA) & (counts["category"] != ALL)]
    largest = families.groupby("category")["observed"].sum().nlargest(_MOST_FAMILIES).index
    return page(
        "alerts.html",
        styles=["places.css", "still.css", "alerts.css"],
        scripts=["words.js", "lists.js"],
        # A list of all that has no places is no heading.
        title=title or ("What is flaring" if summary["unlocated_categories"] else None),
        summary=summary,
        alerts=[row for row in rows if row["status"] != ENDED],
        ended=[row for row in rows if row["status"] == ENDED],
        map=still_map(base, outlines=layers, dots=_busiest(found, base), size=_MAP),
        spans=records(counts.drop_duplicates("span")),
        districts=_by(counts[counts["category"] == ALL], "district"),
        families=_by(families.set_index("category").loc[largest].reset_index(), "category"),
        knox=_by(found.near_repeats.dropna(subset=["to_m", "to_days"]), "category"),
        zones=_zone_maps(found, base, borders),
        places=records(found.repeat_places[:_MOST_PLACES]),
        curve=chart(partial(_plot_curve, curve, scan_cells.measure.noun)) if len(curve) else None,
    )


def _busiest(found: Alerts, base: Basemap) -> list[Dots]:
    """The first repeat places, which tell a reader the map's busy parts."""
    degrees = found.repeat_places[["longitude", "latitude"]].to_numpy(float)[:_MOST_DOTS]
    key = "The busiest repeat places"
    return [Dots(project(degrees, DEGREES, base.crs), key, hollow=True)] if len(degrees) else []


def _by(table: pd.DataFrame, column: str) -> dict[str, list[Record]]:
    rows = records(table)
    return {name: [row for row in rows if row[column] == name] for name in table[column].unique()}


def _details(found: Alerts, finder: AlertFinder, base: Basemap, index: int) -> Record:
    """An alert's close-up and, unless it is to be shared, its latest incidents."""
    subject, watched = Outlines(found.alerts.geometry.to_numpy()[[index]], "Alert"), finder.watched
    if found.summary["shareable"]:
        return {"close_up": close_up(base, subject)}
    rows = finder.alerts[index].rows
    own = watched.table.iloc[rows].sort_values(START, kind="stable").tail(_MOST_INCIDENTS)
    form = "%a %d %b" + " %H:%M" * has_times(pd.DatetimeIndex(own[START]))
    when = own[START].dt.strftime(form if watched.unit.name == "day" else "%Y-%m-%d")
    return {
        "close_up": close_up(base, subject, dots=[Dots(watched.points[rows], "Its incidents")]),
        "incidents": records(own.reindex(columns=["category", "street"]).assign(when=when.array)),
    }


def _zone_maps(found: Alerts, base: Basemap, borders: Outlines) -> list[Record]:
    """Those of the families with most added risk today. Streets' names would bury the zones."""
    zones, maps = found.zones, []
    added = (zones["incidents"] * (zones["ratio"] - 1)).groupby(zones["category"]).sum()
    base = replace(base, names=np.full(len(base.names), "", object))
    for name in added.nlargest(_MOST_ZONE_MAPS).index:
        shapes = zones.geometry[zones["category"] == name].to_numpy()
        layers = [borders._replace(key=""), Outlines(shapes, "At raised risk today")]
        drawn = still_map(base, outlines=layers, size=(NARROW, 400))
        maps.append({"category": name, "map": drawn})
    return maps


def _plot_curve(curve: pd.DataFrame, noun: str, ax: Axes) -> None:
    shares = np.append(0, curve["incidents"])
    ax.plot(np.append(0, curve["coverage"]), shares, color=COLOURS[0], lw=2.2, label="Recorded")
    ax.plot(
        np.append(0, curve["coverage_by_chance"]),
        shares,
        "--",
        color=MUTED,
        label="If they fell anywhere",
    )
    ax.set(xlabel=f"Share of the {noun}, busiest first", ylabel="Share of the incidents")
    ax.set(xlim=(0, None), ylim=(0, 1))
    for axis in ax.xaxis, ax.yaxis:
        axis.set_major_formatter(ticker.PercentFormatter(1))
    ax.legend(frameon=False, loc="lower right")

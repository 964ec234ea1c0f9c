"""What users call: the table of alerts, and all that a tasking meeting is shown."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Self, cast

import geopandas as gpd
import numpy as np
import pandas as pd

from crimetopics.alerts import sharing
from crimetopics.alerts.district_counts import district_counts
from crimetopics.alerts.near_repeats import NearRepeats
from crimetopics.alerts.repeat_places import concentration, repeat_places
from crimetopics.alerts.search import AlertQuery, Search
from crimetopics.analysis.alerts import PLACE
from crimetopics.errors import Notice, warn, warning_lists
from crimetopics.incidents.layers import BoundaryLike, LayerLike
from crimetopics.incidents.layout import ID
from crimetopics.io.sources import PathLike
from crimetopics.options import with_keywords
from crimetopics.settings.analyses import RUNNING, AlertCellSettings, AlertSettings
from crimetopics.settings.forecast import ModelSettings
from crimetopics.settings.incidents import SCORED, Selection
from crimetopics.summaries.alerts import AlertsSummary
from crimetopics.summaries.shared import records
from crimetopics.warning_codes import Code


@with_keywords("category")
def find_alerts(
    incidents: pd.DataFrame,
    *,
    selection: Annotated[Selection, SCORED],
    cells: AlertCellSettings,
    settings: AlertSettings,
    running: Annotated[ModelSettings, RUNNING],
    boundary: BoundaryLike | None = None,
) -> gpd.GeoDataFrame:
    """The places, districts and categories that are flaring as the incidents end, surest first.

    Each row has its `category`, `start` and `end`, the incidents `observed` and `expected`, and as
    `p_value` the share of runs in which chance alone would raise so strong an alert. Given the
    `previous` run, its `status` is new, continuing or ended. `Alerts.from_incidents` takes the same
    arguments, and adds near repeats, repeat places and the report.
    """
    query = AlertQuery.from_settings(selection, cells, settings, running)
    return query.search(incidents, boundary).table


@dataclass(eq=False, repr=False, kw_only=True)
class Alerts:
    """All that `crimetopics alerts` writes.

    Attributes:
        summary: The settings, the data and the findings, ready for JSON.
        alerts: The GeoDataFrame of `find_alerts`.
        incidents: The rows of each alert at a place, after its `rank` as `alert`.
        near_repeats: Each family's Knox table.
        zones: A GeoDataFrame of the area near recent incidents, where near repeats are likely.
        repeat_places: The locations with most incidents in the last year.
        concentration: How few places, and how little area, hold each percent of that year's.
        districts: The incidents lately and this year against the usual, by district and family.
        outlines: A GeoSeries of the study area, and then of each district by name.

    A `shareable` copy has no rows in `incidents`, `zones`, `repeat_places` or `concentration`.
    """

    summary: AlertsSummary
    alerts: gpd.GeoDataFrame
    incidents: pd.DataFrame
    near_repeats: pd.DataFrame
    zones: gpd.GeoDataFrame
    repeat_places: pd.DataFrame
    concentration: pd.DataFrame
    districts: pd.DataFrame
    outlines: gpd.GeoSeries
    _search: Search

    @classmethod
    @with_keywords("category")
    def from_incidents(
        cls,
        incidents: pd.DataFrame,
        *,
        selection: Annotated[Selection, SCORED],
        cells: AlertCellSettings,
        settings: AlertSettings,
        running: Annotated[ModelSettings, RUNNING],
        boundary: BoundaryLike | None = None,
    ) -> Self:
        """Find the alerts, near repeats and repeat places in a table of `read_incidents`."""
        query = AlertQuery.from_settings(selection, cells, settings, running)
        return cls.from_search(query.search(incidents, boundary), incidents)

    @classmethod
    def from_search(cls, search: Search, incidents: pd.DataFrame) -> Self:
        """Add the rest to a search of this table."""
        finder, notices = search.finder, list(search.notices)
        watched = finder.watched
        names = [] if finder.districts is None else [*finder.districts.index]
        near = NearRepeats.from_watched(watched, finder.crs, finder.seed)
        if watched.unit.name != "day":
            warn(Notice.public(Code.NEEDS_DATES, f"{near.account['reason']}."), notices)
        curve = concentration(watched, finder.scan_cells, finder.outline)
        (half,) = records(curve[curve["incidents"] == 0.5].drop(columns="incidents"))
        summary = {
            "kind": "alerts",
            **search.describe(),
            "shareable": False,
            "withheld": [],
            "compared": search.query.previous is not None,
            "alerts": finder.describe(search.table),
            "near_repeats": near.account,
            "concentration": half | {"measure": finder.scan_cells.measure.noun},
            **warning_lists(notices),
        }
        return cls(
            summary=cast(AlertsSummary, summary),
            alerts=search.table,
            incidents=_incidents_of(search, incidents),
            near_repeats=near.table,
            zones=near.zones,
            repeat_places=repeat_places(watched, finder.crs),
            concentration=curve,
            districts=district_counts(watched, finder.district, names),
            outlines=gpd.GeoSeries([finder.outline, *finder.borders], ["", *names], crs=finder.crs),
            _search=search,
        )

    def __repr__(self) -> str:
        return f"<Alerts as of {self.summary['data_end']}: {self.alerts['rank'].count()} raised>"

    def shareable(self) -> Self:
        """A copy without incidents, repeat places, addresses or small counts."""
        if self.summary["shareable"]:
            return self
        outlines = sharing.outlines(self.outlines, self._search)
        alerts = sharing.alerts(self.alerts, outlines)
        return replace(
            self,
            summary=sharing.summary(self.summary, self._search, alerts),
            alerts=alerts,
            incidents=self.incidents.iloc[:0, :0],
            near_repeats=sharing.knox(self.near_repeats),
            zones=self.zones[:0],
            repeat_places=self.repeat_places[:0],
            concentration=self.concentration[:0],
            districts=sharing.districts(self.districts),
            outlines=outlines,
        )

    def save(
        self, folder: PathLike, *, backdrop: LayerLike | None = None, title: str | None = None
    ) -> None:
        """Write the report, the GeoPackage and the tables: all of them, or none.

        Your own streets can lie behind the maps as a `backdrop`. `title` is the report's heading.
        """
        from crimetopics.report.alerts_folder import write_alerts

        write_alerts(self, self._search, Path(folder).expanduser(), backdrop, title)


def _incidents_of(search: Search, incidents: pd.DataFrame) -> pd.DataFrame:
    """The user's own rows. One that is a total of several incidents is listed once."""
    index, alerts = search.finder.watched.table.index, search.finder.alerts
    rows = [index[one.rows[::-1]].unique()[: None if one.scope == PLACE else 0] for one in alerts]
    table = incidents.iloc[np.concatenate([np.zeros(0, int), *rows])].reset_index(drop=True)
    table = table.drop(columns=ID, errors="ignore").rename(columns={"alert": "alert_"})
    table.insert(0, "alert", np.repeat(np.arange(len(rows)) + 1, [*map(len, rows)]))
    table.attrs = {}
    return table

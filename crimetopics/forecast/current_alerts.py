"""The alerts that stand as a forecast's data ends."""

from dataclasses import replace

import geopandas as gpd
import pandas as pd

from crimetopics.analysis.alerts import AlertFinder
from crimetopics.analysis.discs import BuiltCells, Squares
from crimetopics.analysis.watched import WatchedIncidents, ends_in_months
from crimetopics.counts.space_time import SpaceTimeCounts
from crimetopics.forecast.pipeline import Pipeline
from crimetopics.geometry import DEGREES, project
from crimetopics.incidents.periods import DAY
from crimetopics.incidents.selection import Rows
from crimetopics.settings.analyses import ALERT_SQUARE, AlertSettings
from crimetopics.summaries.alerts import AlertSearch

# The scan goes back no further, and a period that has barely begun has no more days.
_PAST, _BARELY_BEGUN = pd.Timedelta(days=740), pd.Timedelta(days=6)


def current_alerts(
    pipeline: Pipeline, data: SpaceTimeCounts, districts: gpd.GeoSeries | None
) -> AlertSearch | None:
    """What `find_alerts` would find in the fitted incidents, or None if they have no dates."""
    record, cells, calendar = data.record, data.cells, data.calendar
    if record is None or not data.provenance.dated:
        return None
    assert cells.crs is not None
    shift, last = calendar.unit.shift, calendar.last_day
    first = max(calendar.periods[0].start_time, last - _PAST)
    lately = replace(record, table=record.table[record.table["time"] >= first])
    if lately.table.empty or ends_in_months(pd.DatetimeIndex(lately.table["time"])):
        return None
    rows = Rows.from_events(lately, data.categories, shift, pipeline.weights, data.default_points)
    # A forecast sets such days aside, but they are the ones that matter most here.
    if "barely_begun" in data.provenance.dropped:
        last = max(last, rows.times[rows.times < last + _BARELY_BEGUN].max().normalize())
    first = max(first, rows.times.min().normalize())
    points = project(rows.degrees[rows.chosen], DEGREES, cells.crs)
    inside = cells.locate(points) >= 0
    watched = WatchedIncidents.from_rows(
        rows.table[rows.chosen][inside],
        points[inside],
        replace(DAY, shift=shift),
        (first, last),
        data.gaps,
        data.places,
        pipeline.categories,
    )
    scan_cells = Squares(ALERT_SQUARE) if pipeline.cells.given is None else BuiltCells(cells)
    rate = AlertSettings().false_alert_rate
    finder = AlertFinder(
        watched, scan_cells, cells.outline, cells.crs, districts, rate, pipeline.seed
    )
    return finder.describe(finder.table)

"""The recorded incidents that lie in each hotspot."""

from collections.abc import Iterable

import geopandas as gpd
import pandas as pd
import shapely

from crimetopics.arrays import Bools
from crimetopics.errors import InputError
from crimetopics.forecast.issued import Issued
from crimetopics.forecast.placeholders import at_placeholders
from crimetopics.geometry import DEGREES, project
from crimetopics.incidents.gathering import Input
from crimetopics.incidents.layout import ID
from crimetopics.incidents.provenance import Provenance
from crimetopics.incidents.read import read_incidents
from crimetopics.mesh.holding import holding
from crimetopics.report import wording
from crimetopics.report.gis.layers import making_way, plain


def incidents_in_hotspots(run: Issued, inputs: Input | Iterable[Input]) -> gpd.GeoDataFrame:
    """Rows of the kind and the dates that the run learnt from, by hotspot and then by time."""
    selection, summary, hotspots = run.selection, run.summary, run.hotspots
    if not (isinstance(inputs, pd.DataFrame) and "crimetopics" in inputs.attrs):
        inputs = read_incidents(inputs, **selection.reading)
    rows, first = selection.rows_of(inputs), next(iter(summary["periods"]))
    times = pd.DatetimeIndex(rows["time"]).tz_localize(None)
    settings = summary["settings"]
    wanted = _between(times - selection.shift.offset, first, summary["data_end"])
    rows = rows[wanted & _between(times, settings["since"], settings["until"])]
    if placeholders := summary.get("default_points"):
        rows = rows[~at_placeholders(rows, placeholders)]

    points = project(rows[["longitude", "latitude"]].to_numpy(float), DEGREES, hotspots.crs)
    found = holding(hotspots.geometry.to_numpy(), points)
    if not (inside := found >= 0).any():
        raise InputError(
            f"no row of {Provenance.of(inputs).inputs} lies in a hotspot and fits the run "
            f"({wording.subject(summary)}, {first} to {summary['data_end']}). "
            "Give --incidents the files that the forecast was made from."
        )
    found_rows = pd.DataFrame(rows[inside]).drop(columns=ID, errors="ignore")
    table = making_way(found_rows, ["hotspot_id"]).set_axis(found[inside])
    table.attrs = {}
    table.insert(0, "hotspot_id", hotspots["hotspot_id"].to_numpy()[found[inside]])
    located = gpd.GeoDataFrame(table, geometry=shapely.points(points[inside]), crs=hotspots.crs)
    in_order = located.sort_values("time", kind="stable").sort_index(kind="stable")
    return plain(in_order.reset_index(drop=True))


def _between(times: pd.DatetimeIndex, first: str | None, last: str | None) -> Bools:
    since = pd.Period(first).start_time if first else times.min()
    until = pd.Period(last).end_time if last else times.max()
    return (times >= since) & (times <= until)

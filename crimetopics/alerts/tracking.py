"""Tell which alerts are new since the last run, which continue and which have ended."""

import os
from pathlib import Path
from typing import Any, NamedTuple

import geopandas as gpd
import pandas as pd
import pyogrio
from pyogrio.errors import DataLayerError, DataSourceError

from crimetopics.analysis.alerts import DISTRICT, PLACE
from crimetopics.analysis.watched import WatchedIncidents
from crimetopics.errors import InputError, Notice, some, warn
from crimetopics.io.atomic import SUMMARY, recover
from crimetopics.io.vector import gdal_source
from crimetopics.warning_codes import Code

GEOPACKAGE = "alerts.gpkg"
NEW, CONTINUING, ENDED = "new", "continuing", "ended"

_NEEDED = ("status", "scope", "category", "family", "district", "end", "raised", "geometry")


class PreviousAlerts(NamedTuple):
    """The alerts that stood at the last run. `name` is what messages call it."""

    name: str
    table: gpd.GeoDataFrame


def read_previous(given: Any) -> PreviousAlerts:
    """From a run's folder, its `Alerts`, or the table of `find_alerts`."""
    name, table = "the previous run", getattr(given, "alerts", given)
    remedy = "Give --previous the folder that `crimetopics alerts` wrote."
    if isinstance(given, str | os.PathLike):
        path = Path(given).expanduser()
        folder = path.parent if path.name in (GEOPACKAGE, SUMMARY) else path
        name = f"{name} {given}"
        recover(folder)
        try:
            with gdal_source(folder / GEOPACKAGE) as source:
                table = pyogrio.read_dataframe(source, layer="alerts")
        except (OSError, DataSourceError, DataLayerError) as error:
            raise InputError(f"{name} has no {GEOPACKAGE} that can be read. {remedy}") from error
    if not isinstance(table, gpd.GeoDataFrame) or not {*_NEEDED} <= {*table.columns}:
        raise InputError(f"{name} is not a table of alerts. {remedy}")
    return PreviousAlerts(name, table[table["status"] != ENDED].reset_index(drop=True))


def track_alerts(
    alerts: gpd.GeoDataFrame,
    previous: PreviousAlerts | None,
    watched: WatchedIncidents,
    record: list[Notice],
) -> gpd.GeoDataFrame:
    """The alerts with their `status` and the day first `raised`, and then those that ended.

    An alert continues one of its family that had the same district, or some of the same area.
    """
    table, today = alerts.copy(), watched.dates(1)[1]
    table.insert(1, "status", pd.Series(NEW, table.index, "string"))
    table.insert(len(table.columns) - 1, "raised", pd.Series(today, table.index, "string"))
    if previous is None or previous.table.empty:
        return table
    earlier = previous.table.to_crs(table.crs)
    if (last := earlier["end"].max()) > today:
        raise InputError(
            f"{previous.name} has alerts up to {last}, and this data ends on {today}. Give "
            "--previous an earlier run."
        )

    known_names = {one.name for one in (*watched.series, watched.everything)}
    known = earlier["category"].isin(known_names) | earlier["family"].isin(known_names)
    if not known.all():
        text = "the previous run has alerts in categories that this one does not watch"
        names = some([*earlier.loc[~known, "category"].unique()], 3)
        warn(Notice(Code.OTHER_CATEGORIES, f"{text}: {names}.", f"{text}."), record)

    ended = known.copy()
    for index, alert in table.iterrows():
        kin = earlier["family"].isna() | pd.isna(alert["family"])
        kin |= earlier["family"].isin([alert["family"]]) | (
            earlier["category"] == alert["category"]
        )
        same = known & kin & (earlier["scope"] == alert["scope"])
        if alert["scope"] == PLACE:
            same &= earlier.intersects(alert.geometry)
        elif alert["scope"] == DISTRICT:
            same &= earlier["district"].isin([alert["district"]])
        if same.any():
            table.loc[index, ["status", "raised"]] = CONTINUING, earlier.loc[same, "raised"].min()
            ended &= ~same
    past = earlier[ended].reindex(columns=table.columns).assign(status=ENDED, rank=None)
    types = table.dtypes.to_dict() | {"rank": "Int64", "places": "Int64"}
    return pd.concat([table.astype(types), past.astype(types)], ignore_index=True)

"""A forecast as named tables, in the types that GIS files hold."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import geopandas as gpd
import pandas as pd

from crimetopics.incidents.periods import Frequency
from crimetopics.summaries.kinds import MapSummary

if TYPE_CHECKING:
    from crimetopics.forecast.result import Forecast

# Each is a GeoDataFrame or, without shapes, a DataFrame.
Layers = dict[str, gpd.GeoDataFrame]

POINT_LAYERS = ("incidents", "places")


def layers_of(forecast: "Forecast") -> Layers:
    """The cells, the hotspots, and whichever other layers have rows."""
    layers = {
        "cells": forecast.cells,
        "hotspots": forecast.hotspots(),
        "changes": forecast.changes,
        "districts": forecast.districts,
        "schedule": forecast.schedule,
        "proportions": _proportions(forecast),
        "neighbours": forecast.neighbours,
    }
    return {
        name: plain(table)
        for name, table in layers.items()
        if table is not None and (len(table) or name == "hotspots")
    }


def plain(table: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    """The table with text in place of any type that GIS files lack, as users' columns may have."""
    unusual = [
        name
        for name, dtype in table.dtypes.items()
        if dtype.kind not in "biufM" and dtype.name != "geometry"
    ]
    return table.astype(dict.fromkeys(unusual, "string"))


def values_of(table: gpd.GeoDataFrame) -> pd.DataFrame:
    """The columns other than geometry."""
    return pd.DataFrame(table.select_dtypes(exclude="geometry"))


def making_way(theirs: pd.DataFrame, ours: Iterable[str]) -> pd.DataFrame:
    """The user's columns, with "_" after any name that a GIS, which ignores case, has met."""
    taken = {name.lower() for name in (*ours, "fid", "geom", "geometry")}
    names = []
    for name in map(str, theirs):
        while name.lower() in taken:
            name += "_"
        taken.add(name.lower())
        names.append(name)
    return theirs.set_axis(names, axis="columns")


def topic_columns(summary: MapSummary) -> list[str]:
    """The cells' columns that hold the topics' maps."""
    return [f"topic_{topic['topic']}" for topic in summary["topics"]]


def _proportions(forecast: "Forecast") -> pd.DataFrame | None:
    table, summary = forecast.proportions, forecast.summary
    if table.empty:
        return None
    labels = pd.Index(map(Frequency.from_summary(summary["settings"]).label, table.index))
    table = table.set_axis(labels.rename("period"))
    # A period without data has only the prior's proportions.
    return table.drop(summary["missing_periods"], errors="ignore").reset_index()

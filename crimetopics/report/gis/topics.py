"""Crime topics as layers, from a report or from its folder."""

import os
from contextlib import suppress
from pathlib import Path

import geopandas as gpd
import pandas as pd
import pyogrio
from pyogrio.errors import DataLayerError, DataSourceError

from crimetopics.cells.base import Cells
from crimetopics.errors import InputError
from crimetopics.forecast.folder import mesh_from_layers
from crimetopics.geometry import DEGREES
from crimetopics.incidents.topic_labels import NAME
from crimetopics.io.atomic import SUMMARY, recover
from crimetopics.io.text import read_json
from crimetopics.io.vector import gdal_source
from crimetopics.report.gis.layers import Layers, plain
from crimetopics.summaries.topics import TopicsSummary
from crimetopics.topics import sharing
from crimetopics.topics.report import TopicReport
from crimetopics.topics.tables import named_table

GEOPACKAGE = "topics.gpkg"


def topic_layers(cells: gpd.GeoDataFrame, mesh: Cells, summary: TopicsSummary) -> Layers:
    """The cells, the topics and their main places, and the cells' neighbours, if they have rows."""
    places = pd.DataFrame(
        {"topic": topic["topic"], NAME: topic["name"], "rank": rank, **place}
        for topic in summary["topics"]
        for rank, place in enumerate(topic["places"], 1)
    )
    if len(places):
        points = gpd.points_from_xy(places.pop("longitude"), places.pop("latitude"), crs=DEGREES)
        places = gpd.GeoDataFrame(places, geometry=points).to_crs(cells.crs)
    pairs = dict(zip(("cell_id", "neighbour_id"), mesh.adjacency.nonzero(), strict=True))
    layers = {
        "cells": cells,
        "places": places,
        "topics": named_table(summary["topics"]),
        "neighbours": pd.DataFrame(pairs).sort_values([*pairs]),
    }
    return {name: plain(table) for name, table in layers.items() if len(table)}


def holds_topics(run: object) -> bool:
    """Whether it is the folder of crime topics."""
    if isinstance(run, str | os.PathLike):
        recover(folder := _folder_of(run))
        with suppress(OSError, ValueError, LookupError, TypeError):
            return bool(read_json(folder / SUMMARY)["kind"] == "topics")
    return False


def layers_to_export(run: object, *, shareable: bool) -> tuple[Layers, TopicsSummary]:
    """Those of a report, or of a folder that `holds_topics`."""
    if isinstance(run, TopicReport):
        cells, mesh, summary = run.cells, run.descriptions.cells, run.summary
    else:
        cells, mesh, summary = _read(_folder_of(run))
    if shareable and not summary["shareable"]:
        mesh, cells = sharing.shareable_cells(mesh, cells, summary)
        summary = sharing.shareable_summary(summary, cells)
    return topic_layers(cells, mesh, summary), summary


def _folder_of(run: object) -> Path:
    path = Path(str(run)).expanduser()
    return path.parent if path.name in (GEOPACKAGE, SUMMARY) else path


def _read(folder: Path) -> tuple[gpd.GeoDataFrame, Cells, TopicsSummary]:
    try:
        with gdal_source(folder / GEOPACKAGE) as source:
            cells, pairs = (
                pyogrio.read_dataframe(source, layer="cells"),
                pd.DataFrame(columns=[0, 1]),
            )
            if "neighbours" in pyogrio.list_layers(source)[:, 0]:
                pairs = pyogrio.read_dataframe(source, layer="neighbours")
        ours = cells.columns.get_loc("incidents" if "incidents" in cells else "topic_1")
        own = cells[[*cells.columns[:ours], "geometry"]]
        return cells, mesh_from_layers(own, pairs), read_json(folder / SUMMARY)
    except (OSError, ValueError, KeyError, DataSourceError, DataLayerError) as error:
        raise InputError(
            f"the topics in {folder} are not whole ({error}). Give the folder that `crimetopics "
            f"topics` wrote, with its {GEOPACKAGE} and {SUMMARY}."
        ) from error

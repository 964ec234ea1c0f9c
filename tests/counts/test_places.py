"""Whole forecasts of data with a default point, an island or one point for each precinct."""

import warnings

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

import crimetopics as ct
from crimetopics.errors import CrimetopicsWarning, InputError

CORNER, SIDE = np.array([-87.7, 41.8]), 0.06
HALL = -87.6712, 41.8334


def town(size=1500):
    rng = np.random.default_rng(size)
    x, y = (CORNER + rng.uniform(0, SIDE, (size, 2))).T
    times = pd.Timestamp("2023-01-01") + pd.to_timedelta(np.linspace(0, 364, size).round(), "D")
    names = rng.choice(["Theft", "Assault", "Burglary"], size)
    return pd.DataFrame({"time": times, "longitude": x, "latitude": y, "category": names})


def forecast(table, reading=None, **settings):
    with warnings.catch_warnings(action="ignore", category=CrimetopicsWarning):
        incidents = ct.read_incidents(table, **reading or {})
        return ct.Forecaster(model="counts", **settings).fit(incidents).predict()


def busiest(result):
    """The cell with the most expected incidents for its size, in degrees."""
    cells = result.cells
    return cells.to_crs(4326).geometry[(cells["expected"] / cells["area_m2"]).idxmax()]


def test_a_default_point_is_no_hotspot_unless_it_is_kept():
    table = town()
    table.loc[::6, ["longitude", "latitude"]] = HALL
    result, kept = forecast(table), forecast(table, {"keep_points": [HALL]})
    assert result.summary["dropped"] == {"default_point": 250}
    assert busiest(kept).contains(shapely.Point(HALL))
    assert not busiest(result).contains(shapely.Point(HALL))
    assert kept.summary["dropped"] == {}


def test_an_island_is_forecast():
    table = town()
    table.loc[::200, "longitude"] = -87.58 + np.arange(8) / 2000
    table.loc[::200, "latitude"] = 41.83
    assert forecast(table).summary["used"] == len(table)


def test_one_point_for_each_precinct_needs_cells_as_coarse():
    table, axes, width = town(), ["longitude", "latitude"], SIDE / 3
    table[axes] = CORNER + ((table[axes] - CORNER) // width + 0.5) * width
    centres = table[axes].drop_duplicates().to_numpy()
    shapes = shapely.box(*(centres - width / 2).T, *(centres + width / 2).T)
    precincts = gpd.GeoDataFrame(geometry=shapes, crs=4326)
    blocks = ct.build_grid(precincts.to_crs(32616).union_all(), 200, crs=32616)
    for cells in "mesh", "hex", blocks:
        with pytest.raises(
            InputError, match=r"9 points .* --cells with a GIS file of the precincts"
        ):
            forecast(table, cells=cells)
    assert len(forecast(table, cells=precincts).cells) == 9
    assert forecast(table, cells="grid", cell_size=1700).summary["used"] == len(table)
    assert forecast(table, {"keep_points": centres[:1]}).summary["used"] == len(table)


def test_a_small_sparse_file_is_not_taken_for_precincts():
    assert forecast(town(30)).summary["used"] == 30

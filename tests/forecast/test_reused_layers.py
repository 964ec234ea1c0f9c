"""A full run's layers, given again as the user's own, give nothing away in shareable output."""

import numpy as np
import pandas as pd
import pytest
import shapely
import town

import crimetopics as ct
from crimetopics.forecast.sharing.saved import shareable_layers
from crimetopics.report.gis.export import export
from crimetopics.report.gis.geopackage import write_geopackage
from crimetopics.report.html.places import Briefing
from crimetopics.runs.job import RunConfig

pytestmark = pytest.mark.filterwarnings("ignore::crimetopics.CrimetopicsWarning")


@pytest.fixture(scope="module")
def rows():
    lone = town.table(["2022-03-01"], [(3700, 1500)])
    return pd.concat([town.incidents(daily=1.0), lone], ignore_index=True)


@pytest.fixture(scope="module")
def full(rows):
    return town.fit(rows, model="counts", boundary=None).predict(areas=town.quarters())


@pytest.fixture(scope="module")
def layers(full, tmp_path_factory):
    write_geopackage(full, path := tmp_path_factory.mktemp("run") / "forecast.gpkg")
    return path


def are_whole_squares(cells):
    off = (shapely.get_coordinates(cells.geometry) + 25) % 50 - 25
    return np.abs(off).max() < 0.01


@pytest.mark.parametrize("boundary", [None, town.shapes([shapely.box(-999, -999, 5000, 5000)])])
def test_its_cells_lose_their_edges_and_their_columns(rows, layers, boundary):
    again = town.fit(rows, model="counts", boundary=boundary, cells=layers).predict()
    assert "expected_" in again.cells
    for cells in again.shareable().cells, shareable_layers(again)[0]["cells"]:
        assert are_whole_squares(cells)
        assert not [name for name in cells if name.endswith("_")]


def test_its_outline_is_redrawn(rows, layers):
    again = town.fit(rows, model="counts", boundary=layers).predict()
    assert are_whole_squares(again.shareable().cells)


def test_a_shareable_run_s_cells_stay(rows, full):
    cells = full.shareable().cells
    again = town.fit(rows, model="counts", boundary=None, cells=cells).predict()
    assert "expected_" in again.shareable().cells


def test_it_is_no_backdrop_and_no_areas(full, layers, tmp_path):
    cause = "run that is not shareable"
    shared, hotspots = full.shareable(), f"{layers}#hotspots"
    with pytest.raises(ct.InputError, match=cause):
        RunConfig("forecast", [], {"shareable": True, "backdrop": hotspots}).check()
    with pytest.raises(ct.InputError, match=cause):
        Briefing.from_forecast(shared, hotspots)
    for areas in layers, hotspots:
        with pytest.raises(ct.InputError, match=cause):
            export(shared, tmp_path, "csv", areas=areas)
    assert export(shared, tmp_path, "csv", areas=shared.districts)

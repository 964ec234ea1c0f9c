"""A forecast that is read back from its folder."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
import shapely
import town
from pages import forecast_page

import crimetopics as ct

pytestmark = pytest.mark.filterwarnings("ignore::crimetopics.CrimetopicsWarning")


@pytest.fixture(scope="module")
def rows():
    return town.incidents(daily=1.0)


@pytest.fixture(scope="module")
def made(rows):
    quick = {"topics": 2, "burn_in": 5, "samples": 10, "chains": 2}
    return town.fit(rows, model="topics", **quick).predict(coverage=0.1, areas=town.quarters())


@pytest.fixture(scope="module")
def folder(made, tmp_path_factory):
    made.save(path := tmp_path_factory.mktemp("run"))
    return path


@pytest.fixture
def bare(folder, tmp_path):
    """The folder without its model."""
    return shutil.copytree(folder, tmp_path / "bare", ignore=shutil.ignore_patterns("model.*"))


def assert_same_table(found, wanted):
    """A GeoPackage has fewer types than pandas, and keeps the shapes last, as multipolygons."""
    if "geometry" in wanted:
        assert shapely.equals(found.geometry.to_numpy(), wanted.geometry.to_numpy()).all()
    found, wanted = (one.drop(columns="geometry", errors="ignore") for one in (found, wanted))
    pd.testing.assert_frame_equal(
        found.astype(wanted.dtypes), wanted, check_exact=True, check_column_type=False
    )


def assert_same(found, wanted):
    assert found.summary == wanted.summary
    assert_same_table(found.hotspots(), wanted.hotspots())
    for name in "cells", "districts", "changes", "proportions", "effects", "neighbours":
        assert_same_table(getattr(found, name), getattr(wanted, name))


def test_it_is_read_back_without_its_model(made, bare):
    loaded = ct.Forecast.load(bare / "summary.json")
    assert_same(loaded, made)
    assert not (loaded.mesh.adjacency != made.mesh.adjacency).nnz
    assert loaded.plot().get_title("left") == made.plot().get_title("left")
    needs = loaded.shareable, loaded.draws, lambda: loaded.hotspots(top=1), lambda: loaded.profiles
    for need in *needs, lambda: loaded.save(bare / "again"):
        with pytest.raises(ct.InputError, match=r"has no readable model\.crimetopics"):
            need()


def test_its_model_gives_the_rest(made, folder):
    loaded = ct.Forecast.load(folder)
    assert_same_table(loaded.hotspots(0.2), made.hotspots(0.2))
    for name in "history", "categories":
        assert_same_table(getattr(loaded.profiles, name), getattr(made.profiles, name))
    np.testing.assert_equal(loaded.draws(), made.draws())
    assert_same(loaded.shareable(), made.shareable())


def test_a_shareable_one_is_read_back_and_a_loaded_one_is_saved(made, folder, tmp_path):
    ct.Forecast.load(folder).shareable().save(tmp_path)
    loaded = ct.Forecast.load(tmp_path)
    assert_same(loaded, made.shareable())
    assert (loaded.shareable(), loaded.draws()) == (loaded, {})
    with pytest.raises(ct.InputError, match="is a shareable run"):
        loaded.hotspots(0.2)


@pytest.mark.parametrize("lasting", [0, 1])
def test_it_numbers_hotspots_on_from_the_run_before(folder, lasting):
    loaded = ct.Forecast.load(folder)
    issued = loaded.issued_hotspots
    issued["hotspot_id"] += 20
    issued.loc[issued.index[:lasting], ["hotspot_id", "runs_flagged"]] = 7, 2
    loaded.summary["hotspots"]["last_id"] += 20
    assert list(loaded.hotspots(0.1)["hotspot_id"]) == list(issued["hotspot_id"])


def test_districts_of_the_first_release_are_reported(folder):
    loaded = ct.Forecast.load(folder)
    loaded.districts = loaded.districts.drop(columns="why_none").assign(hotspots=0, incidents=0)
    assert "No hotspots: no incidents" in forecast_page(loaded)


def test_another_model_in_its_folder_is_refused(rows, folder, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "copy")
    loaded = ct.Forecast.load(copy)
    (copy / "model.crimetopics").unlink()
    town.fit(rows[::2], model="counts").save(copy / "model.crimetopics")
    with pytest.raises(ct.InputError, match="has changed since it was loaded"):
        loaded.shareable()
    with pytest.raises(ct.InputError, match="not the one that made its forecast"):
        ct.Forecast.load(copy).shareable()


def test_its_mesh_is_not_shared_as_the_users_own_cells(rows, bare):
    mesh = ct.Forecast.load(bare).mesh
    shared = town.forecast(rows, model="counts", cells=mesh).shareable()
    assert not set(shared.cells.geometry.to_wkb()) & set(shapely.to_wkb(mesh.polygons))
    assert shared.cells["area_m2"].round().nunique() < len(shared.cells) / 4


def test_warnings_without_codes_or_wordings_are_read_and_withheld(folder, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "copy")
    summary = json.loads((copy / "summary.json").read_text()) | {"warnings": ["at 12 Mill Lane."]}
    del summary["warning_codes"], summary["shared_warnings"]
    (copy / "summary.json").write_text(json.dumps(summary))
    shared = ct.Forecast.load(copy).shareable().summary
    assert shared["warning_codes"][0] == "withheld"
    assert "Mill Lane" not in json.dumps(shared)

import json
import re
from itertools import combinations

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
import town

import crimetopics as ct
from crimetopics.hotspots.trial import _assign
from crimetopics.io.sheets import read_sheets

START = "2022-07-01"
ROWS = town.with_times(town.incidents("2021-07-01", "2022-10-31", daily=25, dated=True))
ROWS = ROWS[ROWS["category"] == "Burglary"]
BEFORE = ROWS[ROWS["time"] < START]
BUDGET = {"top": 10, "patrol_size": (0.01, 0.05)}
MODEL = {"model": "counts", "cells": "grid", "cell_size": 100}


@pytest.fixture(scope="module")
def fitted():
    return town.fit(BEFORE, **MODEL, random_state=5)


@pytest.fixture(scope="module")
def trial(fitted):
    return fitted.predict(**BUDGET, control_share=0.5, patrol_hours=20)


@pytest.fixture(scope="module")
def folder(trial, tmp_path_factory):
    trial.save(folder := tmp_path_factory.mktemp("trial"))
    return folder


def arms(hotspots):
    return {
        row.hotspot_id: (row.arm, row.pair, row.geometry.normalize())
        for row in hotspots.itertuples()
    }


def test_hotspots_lie_apart_and_each_pair_of_like_ones_has_both_arms(trial):
    hotspots, account = trial.hotspots(), trial.summary["trial"]
    assert min(one.distance(other) for one, other in combinations(hotspots.geometry, 2)) >= 400
    assert [*hotspots.sort_values("expected", ascending=False)["pair"]] == [*np.arange(10) // 2 + 1]
    assert (hotspots.groupby("pair")["arm"].nunique() == 2).all()
    assert (account["seed"], account["start"], account["treated"]) == (5, START, 5)
    reductions = [row["reduction"] or 1 for row in account["detectable"]]
    assert reductions == sorted(reductions, reverse=True)
    assert 0.05 < reductions[-1] < reductions[0]


@pytest.mark.parametrize(("size", "share", "controls"), [(20, 0.5, 10), (9, 0.33, 3), (8, 0.75, 6)])
def test_the_seed_decides_and_each_hotspot_has_its_chance(size, share, controls):
    expected = np.arange(size) + 1.0
    draws = np.array([_assign(expected, share, np.random.default_rng(n))[1] for n in range(200)])
    assert ((~draws).sum(axis=1) == controls).all()
    assert np.abs((~draws).mean(axis=0) - controls / size).max() < 0.12


def test_what_officers_see_and_carry_has_only_the_treated(trial, folder, tmp_path):
    hotspots = trial.hotspots()
    treated = hotspots[hotspots["arm"] == "treated"]
    ids = set(treated["hotspot_id"])
    heading, *rows = dict(read_sheets(folder / "hotspots.xlsx", ""))["Hotspots"]
    assert {int(row[heading.index("Hotspot id")]) for row in rows} == ids
    assert set(pd.read_csv(folder / "schedule.csv")["hotspot_id"]) <= ids
    page = (folder / "report.html").read_text("utf-8")
    drawn = json.loads(re.search(r'id="map-data">(.*?)</script>', page)[1])
    assert sorted(drawn["hotspots"]["labels"]) == [*"12345"]
    flagged = trial.cells[trial.cells["hotspot"]]
    assert flagged.union_all().symmetric_difference(treated.union_all()).area < 1

    ct.export(folder, tmp_path, format=["kml", "gpx", "geojson"], incidents=BEFORE)
    assert set(gpd.read_file(tmp_path / "incidents.kml")["hotspot_id"].astype(int)) == ids
    assert len(gpd.read_file(tmp_path / "hotspots.kml")) == 5
    assert len(gpd.read_file(tmp_path / "hotspots.gpx", layer="waypoints")) == 5
    for path, layer in (
        (tmp_path / "hotspots.geojson", None),
        (folder / "forecast.gpkg", "hotspots"),
    ):
        assert [*gpd.read_file(path, layer=layer)["arm"]] == [*hotspots["arm"]]


def test_a_review_says_which_hotspots_were_controls(trial, tmp_path):
    (review := ct.score(trial, ROWS)).save(tmp_path)
    assert [*review.hotspots["arm"]] == [*trial.hotspots()["arm"]]
    assert (tmp_path / "report.html").read_text("utf-8").count('class="tag control"') == 5


def test_an_update_keeps_the_hotspots_and_their_arms(trial, folder, run, tmp_path):
    treated = trial.hotspots().query("arm == 'treated'").union_all()
    later = ROWS[ROWS["time"] >= START]
    later[~shapely.intersects(treated, town.points_of(later))].to_csv(calls := tmp_path / "new.csv")
    assert run("update", folder, calls, "--out", tmp_path / "next")[0] == 0
    updated = ct.Forecast.load(tmp_path / "next")
    assert arms(updated.hotspots()) == arms(ct.Forecast.load(folder).hotspots())
    assert updated.summary["trial"] == trial.summary["trial"]
    code, _, message = run("update", folder, calls, "--top", 4, "--out", tmp_path / "other")
    assert (code, "--control-share 0" in message) == (2, True)


def test_impact_takes_its_interval_from_the_assignment(trial, folder):
    hotspots, points = trial.hotspots(), np.asarray(town.points_of(ROWS))
    treated, controls = (
        shapely.intersects(hotspots[hotspots["arm"] == arm].union_all(), points)
        & (ROWS["time"] >= START)
        for arm in ("treated", "control")
    )
    struck = treated & (ROWS.index % 2 == 0)
    summary = ct.measure_impact(folder, ROWS[~struck], boundary=town.BOUNDARY).summary
    assert (summary["method"], summary["places"], summary["controls"]) == ("randomisation", 5, 5)
    assert summary["p_value"] == pytest.approx(2 / 32, abs=0.015)
    assert (
        summary["treated"]["change_lower_90"]
        < -struck.sum()
        < summary["treated"]["change_upper_90"]
        < 0
    )

    halved = ct.measure_impact(folder, ROWS[~(controls & (ROWS.index % 2 == 0))]).summary
    assert halved["treated"]["expected"] == pytest.approx(
        summary["treated"]["expected"] / 2, rel=0.2
    )


@pytest.mark.exhaustive
def test_a_trial_says_if_its_hotspots_do_not_fit_or_are_too_few(fitted):
    with pytest.warns(ct.CrimetopicsWarning) as caught:
        small = fitted.predict(top=20, patrol_size=(0.3, 0.5), control_share=0.1)
    assert {"few_patrol_areas", "small_trial"} <= {one.message.code for one in caught}
    with pytest.warns(ct.CrimetopicsWarning, match="assignment itself can show nothing"):
        summary = ct.measure_impact(small, ROWS, ring=20).summary
    assert (summary["method"], summary["p_value"]) == ("corrected forecast", None)


def test_a_trial_needs_patrols_cannot_be_shared_and_can_be_ended(fitted, trial):
    with pytest.raises(ct.InputError, match="--top"):
        fitted.predict(control_share=0.5)
    with pytest.raises(ct.InputError, match="trial cannot be made shareable"):
        trial.shareable()
    ended = fitted.predict(**BUDGET, control_share=0, previous=trial)
    assert "arm" not in ended.hotspots()
    assert "trial" not in ended.summary


@pytest.mark.exhaustive
@pytest.mark.filterwarnings("ignore::crimetopics.CrimetopicsWarning")
def test_a_trial_of_routes_in_districts_goes_on_and_is_measured():
    fitted = town.fit(BEFORE, boundary=None, model="counts", cells=town.streets())
    budget = {"top": 10, "patrol_size": (0.15, 0.3), "areas": town.quarters(), "by_need": True}
    trial = fitted.predict(**budget, control_share=0.5)
    again = fitted.update(ROWS[ROWS["time"] < "2022-08-01"]).predict(**budget, previous=trial)
    assert arms(again.hotspots()) == arms(trial.hotspots())
    summary = ct.measure_impact(again, ROWS).summary
    assert (summary["start"], summary["method"]) == (START, "randomisation")
    assert "seen_incidents" not in summary["warning_codes"]


def test_hotspots_that_were_chosen_after_the_start_are_refused():
    run = town.fit(ROWS, model="counts").predict(top=2)
    with pytest.raises(ct.InputError, match="chosen from incidents after the start"):
        ct.measure_impact(run, ROWS, start="2022-06-01")

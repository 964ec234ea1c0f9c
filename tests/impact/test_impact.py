import json
import re

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
import town

import crimetopics as ct
from crimetopics.batch.jobs_file import read_jobs
from crimetopics.batch.table import row_of
from crimetopics.batch.tasks import Attempt, run_quietly
from crimetopics.impact.places import TreatedPlaces
from crimetopics.settings.analyses import ImpactSettings

START = "2022-07-01"
CORNERS = np.array([[620, 1920], [2100, 2300], [500, 600], [2000, 700]])
PLACES = town.shapes(shapely.box(*CORNERS.T, *(CORNERS + 330).T), name=[*"ABCD"])
TREATED = PLACES.union_all()
RING = TREATED.buffer(200, quad_segs=4) - TREATED
ROWS = town.with_times(town.incidents("2021-07-01", "2022-10-31", daily=25, dated=True))
ROWS = ROWS[(ROWS["category"] == "Burglary") | (ROWS.index % 8 == 0)].reset_index(drop=True)
POINTS = np.asarray(town.points_of(ROWS))
AFTER = (ROWS["time"] >= START) & (ROWS["category"] == "Burglary")
INSIDE, NEAR = (shapely.intersects(shape, POINTS) for shape in (TREATED, RING))
STRUCK = AFTER & INSIDE & (ROWS.index % 2 == 0)


def measure(rows=ROWS, places=PLACES, **settings):
    usual = {"start": START, "category": "Burglary", "boundary": town.BOUNDARY}
    return ct.measure_impact(places, rows, **usual | settings)


def holds(effect, truth):
    return effect["change_lower_90"] <= truth <= effect["change_upper_90"]


@pytest.fixture(scope="module")
def nothing():
    return measure()


@pytest.fixture(scope="module")
def reduced():
    return measure(ROWS[~STRUCK])


def test_with_no_operation_nothing_is_found_and_incidents_count_in_their_own_shapes(nothing):
    summary = nothing.summary
    assert summary["treated"]["observed"] == (AFTER & INSIDE).sum()
    assert summary["nearby"]["observed"] == (AFTER & NEAR).sum()
    assert all(holds(summary[zone], 0) for zone in ("treated", "nearby", "net"))
    assert summary["verdict"].startswith("No clear change")
    after = nothing.periods[nothing.periods["after_start"]]
    for table in nothing.places, after:
        assert table["observed"].sum() == summary["treated"]["observed"]
        assert table["expected"].sum() == pytest.approx(summary["treated"]["expected"], rel=0.01)
    assert abs(summary["fit_before"]["relative_gap"]) < 0.1
    assert summary["placebos_in_place"]["as_large"] > 0.1


def test_a_reduction_is_found_by_every_estimate_and_by_no_placebo(reduced, nothing):
    summary, checks = reduced.summary, reduced.checks
    assert holds(summary["treated"], -STRUCK.sum())
    assert summary["treated"]["expected"] == nothing.summary["treated"]["expected"]
    assert (summary["treated"]["finding"], summary["spillover"]) == ("fall", "unclear")
    placebo = checks["method"] == "placebo in time"
    assert set(checks.loc[~placebo & (checks["zone"] == "treated"), "finding"]) == {"fall"}
    assert placebo.sum() >= 2
    assert "fall" not in set(checks.loc[placebo, "finding"])
    assert summary["placebos_in_place"]["as_large"] < 0.01


def test_the_same_incidents_moved_into_the_ring_are_displacement():
    moved, place = ROWS.copy(), ["longitude", "latitude"]
    moved.loc[STRUCK, place] = ROWS.loc[NEAR, place].to_numpy()[: STRUCK.sum()]
    summary = measure(moved).summary
    assert (summary["treated"]["finding"], summary["spillover"]) == ("fall", "displacement")
    assert holds(summary["net"], 0)
    assert "seems to have moved" in summary["verdict"]


@pytest.mark.filterwarnings("ignore::crimetopics.CrimetopicsWarning")
def test_rows_after_the_start_change_no_fitted_share():
    later = town.table(["2022-08-01"] * 400, np.random.default_rng(0).uniform(0, 4000, (400, 2)))
    changed = pd.concat([ROWS[(ROWS["time"] < "2022-09-10") & ~STRUCK], later], ignore_index=True)
    first, second = (measure(rows, boundary=None).summary for rows in (ROWS, changed))
    assert first["fitted_shares"] == second["fitted_shares"]
    assert first["treated"]["expected"] != second["treated"]["expected"]


def test_places_picked_for_a_chance_high_fall_only_by_the_usual_answer():
    rng, days = np.random.default_rng(0), pd.date_range("2021-01-01", "2022-09-30").repeat(4)
    points = rng.uniform(0, town.SIDE, (len(days), 2))
    lately = pd.DataFrame(points[(days >= "2022-04-01") & (days < START)] // 150 * 150)
    corners = np.array([*lately.value_counts().index[:20]])
    places = town.shapes(shapely.box(*corners.T, *(corners + 150).T))
    impact = measure(town.table(days, points), places, ring=50)
    assert impact.checks.set_index("method").loc["before and after", "relative_change"] < -0.5
    assert impact.summary["treated"]["expected"] == pytest.approx(92 * 4 * 20 / 400, rel=0.25)
    assert impact.verdict.startswith("Too few incidents to tell")


def test_a_shift_towards_busy_places_is_not_taken_for_an_effect():
    rng = np.random.default_rng(0)
    risk = rng.lognormal(0, 1, len(town.ADDRESSES))
    parts = ("2021-07-01", "2022-06-30", 1), (START, "2022-10-31", 1.4)
    rows = pd.concat(
        town.incidents(first, last, daily=25, dated=True, risk=risk**power, seed=1)
        for first, last, power in parts
    ).query("category == 'Burglary'")
    busiest = town.ADDRESSES[np.argsort(-risk)[2:30:3]]
    impact = measure(rows, town.shapes(shapely.points(busiest)), ring=20)
    summary, total = impact.summary, (rows["time"] >= START).sum()
    shares, zones = summary["fitted_shares"], summary["net"]
    alone = shares["treated"] * (total - zones["observed"]) / (1 - sum(shares.values()))
    assert summary["treated"]["observed"] > 1.3 * alone
    assert abs(summary["treated"]["relative_change"]) < 0.12


def test_each_place_is_measured_from_its_own_start():
    starts = ["01/07/2022", "15/09/2022", "01/07/2022", "01/03/2023"]
    with pytest.warns(ct.CrimetopicsWarning, match="1 of the 4 places begin after .*: D"):
        impact = measure(places=PLACES.assign(Start_Date=starts), start=None)
    table = impact.places.set_index("name")
    assert table["start"].to_dict() == {"A": START, "C": START, "B": "2022-09-15"}
    late = AFTER & (ROWS["time"] >= "2022-09-15") & shapely.intersects(PLACES.geometry[1], POINTS)
    assert table.loc["B", "observed"] == late.sum()
    assert holds(table.loc["B"], 0)
    assert impact.summary["treated"]["expected"] == pytest.approx(table["expected"].sum())


@pytest.mark.parametrize(
    ("name", "written"),
    [
        ("places.geojson", "15/07/22"),
        ("places.geojson", "2022-07-14T23:00:00Z"),
        ("places.geojson", "2022-07-15T00:00:00Z"),
        ("places.gpkg", pd.Timestamp("2022-07-15", tz="Europe/London").tz_convert("UTC")),
    ],
)
def test_a_start_is_the_day_that_its_author_meant(tmp_path, name, written):
    PLACES.assign(start=written).to_file(tmp_path / name)
    starts = TreatedPlaces.read(tmp_path / name, ImpactSettings()).table["start"]
    assert (starts == "2022-07-15").all()


def test_streets_hours_days_harm_and_given_controls():
    street = town.shapes([shapely.LineString([(500, 2100), (1100, 2100)])])
    control = town.shapes([shapely.LineString([(2000, 500), (2000, 2500)])])
    weights = {"Burglary": 10, "Theft": 1}
    impact = measure(
        places=street.to_crs(4326),
        category=None,
        weights=weights,
        hours="14-04",
        days="tue-sat",
        controls=control,
        buffer=80,
        until="2022-10-15",
    )
    night = ROWS["time"] - pd.Timedelta(hours=4)
    chosen = (night.dt.hour >= 10) & night.dt.day_of_week.between(1, 5)
    chosen &= night.between(START, "2022-10-16")
    on_street, on_control = (
        chosen & shapely.intersects(one.buffer(80, 4)[0], POINTS) for one in (street, control)
    )
    summary = impact.summary
    assert summary["treated"]["observed"] == on_street.sum()
    harm = ROWS.loc[on_street, "category"].map(weights).sum()
    assert summary["harm"]["treated"]["observed"] == pytest.approx(harm)
    assert holds(summary["harm"]["treated"], 0)
    mean_harm = summary["harm"]["treated"]["expected"] / summary["treated"]["expected"]
    assert mean_harm == pytest.approx(ROWS["category"].map(weights).mean(), rel=0.2)
    assert (summary["controls"], on_control.any()) == (1, True)


def test_a_district_that_stops_reporting_is_no_success(nothing):
    silent = (shapely.get_x(POINTS) - town.CORNER[0] < 1500) & (ROWS["time"] >= "2022-09-01")
    outage = ROWS["time"].between("2022-05-01", "2022-06-01")
    with pytest.warns(ct.CrimetopicsWarning) as caught:
        impact = measure(ROWS[~silent & ~outage])
    assert {one.message.code for one in caught} == {"outage", "unreported_area"}
    assert impact.summary["treated"]["observed"] < 0.8 * nothing.summary["treated"]["observed"]
    assert holds(impact.summary["treated"], 0)
    assert "fall" not in set(impact.checks["finding"])


def test_a_month_that_was_treated_in_part_is_left_out_and_patrols_finds_are_named():
    monthly = ROWS.assign(time=ROWS["time"].dt.to_period("M").dt.start_time)
    with pytest.warns(ct.CrimetopicsWarning) as caught:
        impact = measure(
            monthly.replace({"Burglary": "Drugs"}), category="Drugs", start="2022-06-15"
        )
    assert {one.message.code for one in caught} == {"partial_dates", "found_by_patrols"}
    assert impact.summary["start"] == START
    assert impact.summary["treated"]["observed"] == (AFTER & INSIDE).sum()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"start": "2021-09-01"}, "history is too short: the table has 62 days"),
        ({"start": "2020-01-01"}, "lies outside the data: the table runs from 2021-07-01"),
        ({"start": "2023-01-01"}, "lies outside the data"),
        ({"start": None}, "do not say when they began"),
        ({"start": None, "start_column": "name"}, '"A", which is no date'),
        ({"start": None, "places": PLACES.assign(start="01/07/2022")}, "day-first or month-first"),
        ({"places": town.BOUNDARY.buffer(-150)}, "cover nearly everything"),
        ({"places": PLACES.translate(9000, 0)}, "miss the data: they lie outside"),
        ({"places": town.shapes([shapely.box(1, 1, 20, 20)])}, "no incident of the table lies in"),
        ({"category": None, "weights": {"Burglary": 2}}, "have none for 'Theft'"),
        ({"rows": ROWS[AFTER | (ROWS["category"] == "Theft")]}, "has 0 days before the start"),
        ({"rows": ROWS[~AFTER]}, "nothing to compare with"),
    ],
)
def test_what_cannot_be_measured_is_refused(changes, message):
    with pytest.raises(ct.InputError, match=message):
        measure(**changes)


def test_a_shareable_copy_has_no_small_count_and_no_edge_drawn_around_incidents(reduced, tmp_path):
    drawn = town.shapes(
        [shapely.Point(town.ADDRESSES[7]).buffer(9)], expected=[0.3], name=["1 Elm St"]
    )
    few = measure(places=drawn, until="2022-07-28", boundary=None)
    assert 0 < few.summary["treated"]["observed"] < 5
    few.shareable().save(tmp_path)
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert {*summary["treated"].values()} <= {None, 0, "too few incidents to tell"}
    assert all("Elm" not in path.read_text("latin-1") for path in tmp_path.iterdir())
    assert not (
        shapely.get_coordinates(gpd.read_file(tmp_path / "impact.gpkg", layer="places").geometry)
        % 500
    ).any()
    for name in "periods.csv", "checks.csv":
        counts = pd.read_csv(tmp_path / name).filter(regex="observed|expected|^change")
        assert not (counts.fillna(0) % 5).any(axis=None)

    shared = reduced.shareable()
    treated = shared.summary["treated"]
    assert (treated["finding"], treated["change"] % 5) == ("fall", 0)
    assert [*shared.places] == ["name", "start", "geometry"]
    assert shared.places.geom_equals(reduced.places).all()


def test_the_command_writes_a_page_repeats_itself_and_runs_in_a_batch(run, reduced, tmp_path):
    ROWS[~STRUCK].to_csv(calls := tmp_path / "calls.csv", index=False)
    PLACES.assign(name=["<b>A", "=B", "C", "D"]).to_file(places := tmp_path / "places.gpkg")
    town.BOUNDARY.to_file(boundary := tmp_path / "town.gpkg")
    words = "--incidents", calls, "--category", "Burglary", "--start", START, "--boundary", boundary
    code, printed, _ = run("impact", places, *words, "--out", tmp_path / "first")
    assert code == 0
    assert reduced.verdict in " ".join(printed.split())
    page = (tmp_path / "first" / "report.html").read_text("utf-8")
    assert reduced.verdict in page
    assert "&lt;b&gt;A" in page
    assert not re.search(r"^=B", (tmp_path / "first" / "places.csv").read_text(), re.MULTILINE)

    code, printed, _ = run("impact", "--config", tmp_path / "first", "--out", tmp_path / "again")
    assert (code, "The incidents used are those of" in printed) == (0, True)

    (tmp_path / "jobs.toml").write_text(
        '[[job]]\nkind = "impact"\ninput = "calls.csv"\nplaces = "places.gpkg"\n'
        f'category = "Burglary"\nboundary = "town.gpkg"\nstart = {START}\n'
    )
    (entry,) = read_jobs(tmp_path / "jobs.toml")
    row = row_of("job", entry, "done", Attempt(run_quietly(entry.job, tmp_path / "job")))
    assert (row["result"], row["change"]) == (
        "fall",
        pytest.approx(reduced.summary["treated"]["change"]),
    )

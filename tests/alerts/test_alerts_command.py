"""The folder of alerts, its shareable copy, and running it again."""

import json
import os
import re

import flares
import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
import town
from flares import LAST, joined, quiet, series
from pages import forecast_page

import crimetopics as ct
from crimetopics.runs.commands import JOBS

pytestmark = pytest.mark.filterwarnings("ignore::crimetopics.CrimetopicsWarning")

SHOP = np.array([400, 500])


@pytest.fixture(scope="module")
def rows():
    """Two years, with a series, a shop that has grown busy, and one rare category."""
    days = LAST - pd.to_timedelta([*range(30, 90), *range(100, 360, 30)], "D")
    parts = (
        quiet("2021-01-01", daily=1).assign(address="1 High St"),
        town.table(days, [SHOP] * len(days), "Theft").assign(address="9 Market Pl"),
        town.table(days[:1], [SHOP], "Poisoning of Mr Green").assign(address="9 Market Pl"),
        series().assign(address="=14 <b>Elm St"),
    )
    return joined(*parts).assign(case=lambda table: "C" + table.index.astype(str))


@pytest.fixture(scope="module")
def found(rows):
    settings = {"areas": town.quarters(), "false_alert_rate": 0.01}
    return ct.Alerts.from_incidents(rows, boundary=town.BOUNDARY, **settings)


def test_an_alert_lists_the_users_own_rows(rows, found):
    (alert,) = found.alerts.itertuples()
    assert (alert.district, found.incidents["alert"].unique()) == ("South East", [1])
    assert {*rows["case"][-12:]} <= {*found.incidents["case"]}
    assert len(found.incidents) == alert.observed


def test_districts_are_counted_against_their_own_past(rows, found):
    counts = found.districts.set_index(["district", "category", "span"])
    inside = town.points_of(rows).within(town.quarters().geometry[1])
    times = rows.loc[inside & (rows["category"] == "Theft"), "time"]
    age = (LAST - times).dt.days
    wanted = {
        "last 7 days": [(age < 7).sum(), age.between(7, 97).sum() / 13],
        "last 28 days": [(age < 28).sum(), age.between(28, 118).sum() * 4 / 13],
        "year to date": [(times.dt.year == 2022).sum(), (times.dt.year == 2021).sum()],
    }
    for span, figures in wanted.items():
        own = counts.loc[("North West", "Theft", span), ["observed", "usual"]]
        assert own.tolist() == pytest.approx(figures)
    assert (
        counts.loc[("Whole area", "All", "last 7 days"), "observed"]
        == (rows["time"] >= "2022-12-25").sum()
    )


def test_repeat_places_are_ranked_with_their_trend(rows, found):
    first, table = found.repeat_places.iloc[0], found.repeat_places
    assert first[["address", "incidents", "days", "trend"]].tolist() == [
        "9 Market Pl",
        70,
        69,
        "rising",
    ]
    assert first["categories"] == "Theft (69), Poisoning of Mr Green (1)"
    assert table["incidents"].is_monotonic_decreasing
    assert {*table["trend"][1:]} == {"steady", ""}

    year = rows[rows["time"] > LAST - 364 * flares.DAY].value_counts(["longitude", "latitude"])
    half = found.summary["concentration"]
    assert half["places"] == (year.cumsum() < year.sum() / 2).sum() + 1
    assert half["coverage"] < half["coverage_by_chance"] < 0.5


def test_the_command_writes_a_folder_that_the_next_run_succeeds(rows, run, tmp_path):
    rows.to_csv(path := tmp_path / "export.csv", index=False)
    out, strict = tmp_path / "week", ["--false-alert-rate", 0.01]
    code, printed, _ = run("alerts", path, *strict, "--title", "<Tasking>", "--out", out)
    assert code == 0
    assert "1. Burglary (all kinds). " in printed
    page = (out / "report.html").read_text("utf-8")
    assert "&lt;Tasking&gt;" in page
    assert "=14 &lt;b&gt;Elm St" in page
    assert "'=14 <b>Elm St" in (out / "incidents.csv").read_text("utf-8")
    if os.name == "posix":
        assert not (out / "incidents.csv").stat().st_mode & 0o077

    code, printed, _ = run("alerts", "--config", out, "--previous", out, "--out", out)
    assert (code, "(0 new, 1 continuing; 0 ended)" in printed) == (0, True)
    assert gpd.read_file(out / "alerts.gpkg", layer="alerts")["status"].tolist() == ["continuing"]
    job = JOBS["alerts"]
    summary = json.loads((out / "summary.json").read_text("utf-8"))
    assert job.headline(job.row(summary)) == "1 alert as of 2022-12-31, 0 new"

    code, _, said = run("alerts", path, "--previous", tmp_path, "--out", out)
    assert (code, "has no alerts.gpkg" in said) == (2, True)


def test_anonymous_points_get_a_mesh_with_the_streets_behind_it(run, tmp_path):
    rows, streets, out = town.incidents(daily=1), tmp_path / "streets.gpkg", tmp_path / "out"
    rows = rows.assign(Month=rows["time"].dt.strftime("%Y-%m")).drop(columns="time")
    rows.to_csv(path := tmp_path / "street.csv", index=False)
    town.streets().to_file(streets)
    assert run("alerts", path, "--cells", streets, "--out", out)[0] == 0
    summary = json.loads((out / "summary.json").read_text("utf-8"))
    assert summary["settings"]["cells"] == "mesh"
    assert "streets_unused" in summary["warning_codes"]
    assert 'class="streets" d="M' in (out / "report.html").read_text("utf-8")


def test_a_shareable_folder_has_no_incident_address_or_small_count(found, tmp_path):
    found.shareable().save(tmp_path)
    names = {path.name for path in tmp_path.glob("[a-z]*")}
    assert names == {
        "report.html",
        "summary.json",
        "alerts.gpkg",
        "near_repeats.csv",
        "districts.csv",
    }
    for name in names:
        assert not re.search(rb"Elm St|Market Pl|High St|Mr Green", (tmp_path / name).read_bytes())
    (layer,) = gpd.list_layers(tmp_path / "alerts.gpkg")["name"]
    alerts = gpd.read_file(tmp_path / "alerts.gpkg", layer=layer)
    assert not (shapely.get_coordinates(alerts.geometry) % 250).any()
    assert alerts.covers(found.alerts.geometry[0]).all()
    for table in alerts, *(pd.read_csv(tmp_path / name) for name in names if name.endswith("csv")):
        assert not (table.filter(["observed", "expected", "usual"]).fillna(0) % 5).any(axis=None)


def test_a_forecasts_page_shows_alerts_or_says_that_it_did_not_look(rows):
    dated = forecast_page(town.forecast(rows, category="*burglary*", model="counts"))
    assert "1 alert now" in dated
    assert "Burglary (all kinds)" in dated
    assert "no place moved" not in dated
    monthly = forecast_page(town.forecast(town.incidents(daily=1), model="counts"))
    assert "Not looked for, since the data has no dates" in monthly


@pytest.mark.exhaustive
def test_a_batch_runs_alerts(rows, tmp_path):
    rows.to_csv(tmp_path / "export.csv", index=False)
    jobs = '[[job]]\nkind = "alerts"\ninput = "export.csv"\nfalse-alert-rate = 0.01\n'
    (tmp_path / "jobs.toml").write_text(jobs + 'each-category = ["Theft", "*burglary*"]\n')
    for status in "done", "skipped":
        table = ct.run_batch(tmp_path / "jobs.toml", tmp_path / "out", workers=1)
        assert table[["status", "alerts"]].to_numpy().tolist() == [[status, 0], [status, 1]]

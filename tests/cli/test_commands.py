import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import geopandas as gpd
import interface
import pandas as pd
import pytest
import shapely
import town

import crimetopics as ct
from crimetopics.cli import printout
from crimetopics.runs.commands import COMMANDS

QUICK = ["--burn-in", "40", "--samples", "60", "--chains", "2", "--coverage", "0.1"]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder, rows = tmp_path_factory.mktemp("inputs"), town.incidents()
    headings = {"longitude": "Longitude", "latitude": "Latitude", "category": "Crime type"}
    street = rows.rename(columns=headings).assign(Month=rows["time"].dt.strftime("%Y-%m"))
    street.drop(columns="time").to_csv(folder / "crimes.csv", index=False)
    street.drop(columns=["time", "Longitude"]).to_csv(folder / "unlocated.csv", index=False)
    town.BOUNDARY.to_file(folder / "town.gpkg")
    town.BOUNDARY.translate(50_000, 0).to_file(folder / "elsewhere.gpkg")
    town.shapes(shapely.points(town.ADDRESSES), risk=town.RISK).to_file(folder / "homes.gpkg")
    town.quarters().to_file(folder / "districts.gpkg")
    (folder / "weights.csv").write_text("Burglary,19\n")
    return folder


@pytest.mark.exhaustive
def test_the_demo_is_labelled_as_simulated(run, tmp_path):
    code, printed, _ = run("demo", "--out", tmp_path)
    assert code == 0
    assert "simulated" in printed
    assert "Burglary (simulated)" in (tmp_path / "summary.json").read_text()
    routes = gpd.read_file(tmp_path / "forecast.gpkg", layer="hotspots")
    assert len(routes) == 12
    assert routes["streets"].str.contains(" St| Rd| Ave| Ln| Quay").all()


def test_the_command_gives_what_python_gives(run, tmp_path):
    options = "--category", "burglary", "--boundary", "town.gpkg", "--covariate", "homes.gpkg:risk"
    code, printed, warned = run("forecast", "crim*.csv", *options, *QUICK, "--out", tmp_path)
    assert code == 0
    assert "Forecast for 1 January 2023 to 31 January 2023" in printed
    assert "homes: risk" in printed
    assert "warning: the chains have not converged" in warned
    assert "warning: the locations look anonymised" in warned
    with pytest.warns(ct.CrimetopicsWarning, match="anonymised"):
        expected = town.forecast(ct.read_incidents("crimes.csv"), covariates=("homes.gpkg", "risk"))
    written = gpd.read_file(tmp_path / "forecast.gpkg", layer="cells")
    assert written["expected"].equals(expected.cells["expected"])


def test_a_start_within_the_data_hides_the_later_rows(run, tmp_path):
    options = "--model", "kde", "--start", "2022-07", "--horizon", "2", "--out", tmp_path
    code, printed, _ = run("forecast", "crimes.csv", *options)
    assert code == 0
    assert "1 July 2022 to 31 August 2022. The data ends on 30 June 2022" in printed
    assert "after_until" in json.loads((tmp_path / "summary.json").read_text())["dropped"]


def test_a_month_of_briefing_review_and_update(run, tmp_path):
    first, review, second = (tmp_path / name for name in ("first", "review", "second"))
    chosen = "--where", "Crime type!=Theft", "--model", "kde", "--until", "2022-11"
    asked = "--areas", "districts.gpkg", "--area-column", "NAME", "--top", 2
    assert "in 8 patrol areas" in run("forecast", "crimes.csv", *chosen, *asked, "--out", first)[1]
    code, printed, _ = run(
        "score", first, "town.gpkg", "--incidents", "crimes.csv", "--out", review
    )
    assert code == 0
    assert "Review of 1 December 2022 to 31 December 2022" in printed
    came = len(town.incidents().query("time >= '2022-12' & category == 'Burglary'"))
    assert pd.read_csv(review / "hotspots.csv")["observed"].iloc[-1] == came

    code, printed, _ = run("update", first, "crimes.csv", "--out", second)
    assert code == 0
    assert "Forecast for 1 January 2023" in printed
    assert json.loads((second / "summary.json").read_text())["periods"]["2022-12"] == came
    hotspots = gpd.read_file(second / "forecast.gpkg", layer="hotspots")
    assert hotspots["district"].value_counts().tolist() == [2] * 4
    assert hotspots["runs_flagged"].max() == 2
    assert "is of an update" in run("forecast", "--config", second, "--out", second)[2]


def test_a_backtest_prints_its_verdict_and_writes_its_scores(run, tmp_path):
    code, printed, _ = run("backtest", "crimes.csv", "--test-periods", 2, *QUICK, "--out", tmp_path)
    assert code == 0
    assert "At 10% of the area, blend" in printed
    assert list(pd.read_csv(tmp_path / "scores.csv"))[:11] == [
        *("model", "period", "coverage", "incidents", "hit_rate", "pai", "pei", "log_score"),
        *("kl_recall", "kl_precision", "l1"),
    ]


@pytest.mark.parametrize("command", ["forecast", "backtest"])
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["crimes.csv", "--category", "Burglery"], 'Did you mean "Burglary"?'),
        (["unlocated.csv"], "unlocated.csv has no coordinates"),
        (["crimes.csv", "--boundary", "elsewhere.gpkg"], "leave --boundary out"),
        (["crimes.csv", "--since", "2022-11"], "3 months"),
        (["crimes.csv", "--lambda", "1"], "below 1"),
        (["crimes.csv", "--coverage", "5"], "0.01 is 1%"),
        (["crimes.csv", "--horizon", "0"], "horizon is 0"),
        (["crimes.csv", "--where", "Beat=3"], 'no column "Beat"'),
        (["crimes.csv", "--where", "Crime type=Arson"], "no row of crimes.csv meets"),
        (["crimes.csv", "--hours", "22-04"], "no time of day"),
        (["crimes.csv", "--weights", "weights.csv"], "none for 'Theft'"),
        (["crimes.csv", "--areas", "elsewhere.gpkg"], "no district of elsewhere.gpkg"),
        (["crimes.csv", "--period", "day"], "--period month"),
        (["crimes.csv", "--cells", "homes.gpkg"], "homes.gpkg"),
        (["crimes.csv", "--out", "crimes.csv/results"], "is a file, not a folder"),
        (["absent.csv"], "absent.csv does not exist"),
    ],
)
def test_bad_input_exits_2_before_the_long_work(run, tmp_path, command, arguments, message):
    code, printed, warned = run(command, "--out", tmp_path / "results", *arguments)
    assert (code, printed) == (2, "")
    assert message in warned
    assert not any(stage in warned for stage in ("Validating", "Sampling", "Backtesting"))
    assert not (tmp_path / "results").exists()


def python(code, cwd=None, **environment):
    environment = {**os.environ, **environment}
    return subprocess.check_output(
        [sys.executable, "-c", code], env=environment, cwd=cwd, text=True
    )


LOADING = """
import sys
from crimetopics.cli.commands import app
for arguments in ["forecast", "--help"], ["inspect", "crimes.csv"]:
    app(arguments, standalone_mode=False)
    print("LOADED", *sys.modules)
import crimetopics.runs.crime, crimetopics.models.ensemble
import crimetopics.report.forecast_files, crimetopics.report.evaluation_files
print("LOADED", *sys.modules)
"""


def test_help_inspect_and_forecasts_load_no_heavy_library_that_they_do_not_use(files):
    printed = python(LOADING, cwd=files)
    assert "--boundary" in printed
    assert "Categories" in printed
    lists = [set(line.split()) for line in printed.splitlines() if line.startswith("LOADED")]
    for_inspect = {"numpy", "pandas", "pyarrow", "pyproj", "shapely", "scipy"}
    for_forecasts = {"numba", "geopandas", "pyogrio", "matplotlib", "jinja2", "netCDF4"}
    unused = {"scipy.stats", "sklearn", "libpysal", "xarray", "httpx", "dask"}
    heavy = for_inspect | for_forecasts | unused
    assert [heavy & one for one in lists] == [set(), for_inspect, for_inspect | for_forecasts]


KERNEL = (
    "from crimetopics.sampling.spatial.random_walk import np, squared_steps as f\n"
    "print(f(np.array([[1.0], [4.0]])), len(f.stats.cache_hits))"
)


@pytest.mark.exhaustive
def test_compiled_code_is_cached(tmp_path):
    runs = [python(KERNEL, NUMBA_CACHE_DIR=str(tmp_path)) for _ in range(2)]
    assert runs == ["9.0 0\n", "9.0 1\n"]


@pytest.mark.exhaustive
def test_kernels_run_where_no_cache_can_be_written(tmp_path):
    package = tmp_path / "crimetopics"
    shutil.copytree(Path(ct.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    # A file in the place of each cache folder stops even an administrator.
    (blocker := package / "sampling" / "spatial" / "__pycache__").touch()
    homes = "NUMBA_CACHE_DIR", "XDG_CACHE_HOME", "HOME", "LOCALAPPDATA"
    assert python(KERNEL, tmp_path, **dict.fromkeys(homes, str(blocker / "cache"))) == "9.0 0\n"
    assert not list(tmp_path.rglob("*.nbi"))


def test_inspect_prints_for_people_and_as_json(run):
    x, y = town.incidents().loc[0, ["longitude", "latitude"]]
    code, printed, _ = run("inspect", "crimes.csv", f"--exclude-point={x},{y}")
    assert code == 0
    assert 'time "Month"' in printed
    assert "at an excluded point" in printed
    found = json.loads(run("inspect", "crimes.csv", "--json")[1])
    assert sum(found["periods"].values()) == sum(found["categories"].values()) == found["rows"]


def test_a_long_account_takes_few_lines_and_breaks_between_its_parts(run, tmp_path):
    assert run("forecast", "crimes.csv", "--model", "counts", "--out", tmp_path)[0] == 0
    summary = json.loads((tmp_path / "summary.json").read_text())
    summary["columns"] |= {"category": "Highest Offense Description", "id": "Report Number w/ Year"}
    summary["dropped"] = {"stray": 3, "withdrawn": 40, "no_location": 5000, "stray_date": 1}
    summary["effects"] = [{"covariate": "cell area", "effect": 1, "lower_90": 0, "upper_90": 2}]
    printed = printout.forecast(summary)
    assert "Dropped    5,000 without a location, 40 as withdrawn, 3 far from" in printed
    assert "1 with a date far from the rest" in printed
    assert all(f'{role} "{heading}"' in printed for role, heading in summary["columns"].items())
    assert "cell area" not in printed
    assert len(printed.splitlines()) <= 15


@pytest.mark.parametrize("command", [*interface.COMMANDS, "text", ""])
def test_help_fits_80_columns_with_every_flag_whole(run, monkeypatch, command):
    monkeypatch.setenv("COLUMNS", "80")
    code, printed, _ = run(*command.split(), "--help")
    assert code == 0
    assert max(map(len, printed.splitlines())) <= 80
    assert not re.search(r"<[a-z\[\]]+>|…|[a-z]\.\.\.\n", printed)
    for flag in COMMANDS[command].options if command in COMMANDS else ():
        assert re.search(rf"(?m)^  --{flag}\s", printed)

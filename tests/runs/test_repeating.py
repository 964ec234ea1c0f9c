import hashlib
import json
import re
import warnings

import pytest
import town

import crimetopics as ct
from crimetopics.runs.config import PreviousRun, record_of
from crimetopics.runs.job import RunConfig

QUICK = "--model", "counts", "--cells", "grid", "--cell-size", 500


def summary(folder):
    return json.loads((folder / "summary.json").read_text())


def saved(path, content):
    path.write_text(json.dumps(content))
    return path


def stamped(files, **settings):
    """The least summary of a forecast from the command line."""
    record = record_of(RunConfig("forecast", ["north.csv"], settings).anchored(files))
    return {"kind": "forecast", "job": record, "input_digest": ""}


def from_python(incidents, boundary=None, asked=(), **settings):
    with warnings.catch_warnings(action="ignore", category=ct.CrimetopicsWarning):
        forecaster = ct.Forecaster(**{"model": "counts", "cells": "grid"} | settings)
        return forecaster.fit(incidents, boundary=boundary).predict(**dict(asked))


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("forecast", ("--areas", "districts.shp", "--top", 1, "--start", "2022-11")),
        ("backtest", ("--own-map", "north.geojson", "--test-periods", 1)),
    ],
)
@pytest.mark.one_in(2)
def test_a_run_repeats_from_another_folder(run, files, monkeypatch, kind, options):
    monkeypatch.chdir(files)
    assert run(kind, "nor*.csv", *QUICK, *options, "--category", "theft", "--out", "old")[0] == 0
    monkeypatch.chdir(files.parent)
    code, printed, warned = run(kind, "--config", files / "old" / "summary.json", "--out", "new")
    assert code == 0
    assert "The incidents used are those of" in printed
    assert "summary.json" not in warned
    old, new = summary(files / "old"), summary(files.parent / "new")
    figures = ("total", "hotspots") if kind == "forecast" else ("comparison", "layouts")
    for key in "job", "job_digest", "input_digest", *figures:
        assert new[key] == old[key]


def test_what_is_typed_overrides_and_differences_are_told(run, files):
    old = stamped(files, model="counts", cells="hex", horizon=2, top=3, **{"cell-size": 500.0})
    old["job"]["versions"]["GEOS"] = "1.0"
    typed = "--horizon", 1, "--coverage", 0.01, files / "south.csv"
    config = saved(files / "old.json", old)
    code, printed, warned = run("forecast", "--config", config, *typed, "--out", files / "new")
    settings = summary(files / "new")["settings"]
    assert code == 0
    assert [settings[name] for name in ("cells", "horizon", "top")] == ["hex", 1, None]
    assert re.search(r"south\.csv is new, .*north\.csv is no longer read", warned)
    assert re.search(r"may differ: GEOS [\d.]+ \(then 1\.0\)\.", warned)
    assert "the incidents used are not those of" in warned
    assert "The incidents used" not in printed


def test_every_file_has_a_digest(files):
    (files / "last").mkdir()
    for name in "forecast.gpkg", "summary.json":
        (files / "last" / name).write_text(name)
    settings = {"boundary": "north.geojson", "cells": "south.geojson", "weights": "weights.csv"}
    settings |= {"covariate": ["homes.gpkg:risk"], "population": "homes.gpkg:risk"}
    settings |= {"areas": "districts.shp", "previous": "last", "backdrop": "south.geojson"}
    old = stamped(files, **settings)
    digests = old["job"]["files"]
    assert digests.keys() == {"input", *settings}
    homes = {
        str(files / "homes.gpkg"): hashlib.sha256((files / "homes.gpkg").read_bytes()).hexdigest()
    }
    assert digests["covariate"] == digests["population"] == homes

    earlier = PreviousRun.read(saved(files / "old.json", old), "forecast")
    (files / "districts.dbf").write_bytes(b"other names")
    moved = (files / "north.csv").rename(files / "moved.csv")
    with pytest.warns(ct.CrimetopicsWarning) as warned:
        earlier.compare(record_of(earlier.again([str(moved)], {})))
    (message,) = (str(one.message) for one in warned)
    assert re.fullmatch(r"--areas is not as it was in .*districts\.dbf has changed\.", message)


def test_a_summary_from_python_is_rebuilt(run, files, monkeypatch):
    monkeypatch.chdir(files)
    incidents = ct.read_incidents("north.csv", since="2022-02", where="category!=Theft")
    asked = {"horizon": 2, "top": 2, "patrol_size": (0.1, 0.3)}
    old = from_python(incidents, "north.geojson", asked, cell_size=300, random_state=None).summary
    monkeypatch.chdir(files.parent)
    code, printed, warned = run(
        "forecast", "--config", saved(files / "old.json", old), "--out", "new"
    )
    assert (code, "old.json" in warned) == (0, False)
    assert "The incidents used are those of" in printed
    new = summary(files.parent / "new")
    for key in "settings", "seed", "total", "hotspots":
        assert new[key] == old[key]


def test_what_python_held_in_memory_is_asked_for(files):
    rows = ct.read_incidents(files / "north.csv").iloc[5:]
    old = from_python(rows, town.BOUNDARY, weights={"Burglary": 3, "Theft": 1}).summary
    earlier = PreviousRun.read(saved(files / "old.json", old), "forecast")
    with pytest.raises(ct.InputError, match=r"--weights; .* --boundary; .* as INPUT\."):
        earlier.again([], {})
    given = {"weights": "weights.csv", "boundary": "north.geojson"}
    assert earlier.again(["north.csv"], given).settings.items() >= given.items()


def with_setting(name, value):
    return lambda old: old | {"job": old["job"] | {"settings": {name: value}}}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda old: old | {"kind": "backtest"}, "`crimetopics backtest --config`"),
        (lambda old: old | {"kind": "review"}, 'of the kind "review"'),
        (lambda old: old | {"kind": "text evaluation"}, "repeats only a forecast or a backtest"),
        (lambda old: old | {"updated": True}, "is of an update"),
        (lambda old: old | {"diagnostics": {"updates": 1}}, "is of an update"),
        (lambda old: [old], "is damaged"),
        (lambda old: {"kind": "forecast"}, "it has no 'settings'"),
        (lambda old: old | {"job": None}, "is damaged"),
        (with_setting("top", "many"), "old.json, top is 'many'"),
        (with_setting("glitter", 1), "this version lacks: glitter"),
        (with_setting("areas", "gone.shp"), "new place of gone.shp with --areas"),
        (lambda old: old | {"job": old["job"] | {"inputs": ["gone.csv"]}}, "gone.csv as INPUT"),
    ],
)
def test_a_summary_that_cannot_be_repeated(run, files, change, message):
    config = saved(files / "old.json", change(stamped(files)))
    code, printed, warned = run("forecast", "--config", config, "--out", files / "new")
    assert (code, printed) == (2, "")
    assert message in warned


def test_no_summary_or_no_input(run, files):
    out = "--out", files / "new"
    assert "is damaged" in run("forecast", "--config", files / "homes.gpkg", *out)[2]
    assert "cannot read" in run("forecast", "--config", files, *out)[2]
    assert "no INPUT was given" in run("backtest", *out)[2]

import os
import signal
import subprocess
import sys
import warnings
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import shapely
import town

import crimetopics as ct
from crimetopics.evaluation import rolling_origin

STORED = Path(__file__).parents[1] / "stored"
PUBS = town.shapes(shapely.points(town.ADDRESSES[:60]), seats=range(60))
BEATS = town.shapes(
    [shapely.box(x, y, x + 500, y + 500) for x in range(0, 3000, 500) for y in range(0, 3000, 500)],
    beat=[1, "two", None] * 12,
)


@pytest.mark.parametrize(
    "settings",
    [
        {"covariates": {"pubs": (PUBS, "seats")}},
        {"cells": BEATS, "period": "week"},
        {"model": "paper", "topics": 2, "lam": 0.2},
        {"model": "kde", "cells": "hex", "cell_size": 300},
    ],
    ids=["blend", "own cells", "paper", "baseline"],
)
@pytest.mark.one_in(2)
def test_a_loaded_model_predicts_and_fits_as_the_saved_one_did(settings, tmp_path):
    rows = town.incidents("2022-01-03", "2022-07-31", dated=True)
    rows = rows[rows["time"].dt.month != 3]
    with warnings.catch_warnings(action="ignore", category=ct.CrimetopicsWarning):
        fitted = town.fit(rows, **settings)
        fitted.save(tmp_path / "model")
        loaded = ct.Forecaster.load(tmp_path / "model")
        first, second = (one.predict(2, coverage=0.5) for one in (fitted, loaded))
        again = loaded.fit(rows, boundary=town.BOUNDARY).predict(2, coverage=0.5)
    assert first.summary == second.summary == again.summary
    assert second.summary["missing_periods"]
    assert first.cells.drop(columns="beat", errors="ignore").equals(
        second.cells.drop(columns="beat", errors="ignore")
    )
    assert list(first.cells) == list(second.cells)
    with zipfile.ZipFile(tmp_path / "model") as archive:
        assert {Path(name).suffix for name in archive.namelist()} == {".json", ".npy"}


@pytest.mark.parametrize("name", ["blend", "topics"])
def test_format_version_1_still_opens(name):
    loaded = ct.Forecaster.load(STORED / f"forecast-{name}-1.crimetopics")
    forecast = loaded.predict(coverage=0.5)
    assert (loaded.model, loaded.counts_.sum(), str(loaded.periods_[-1])) == (name, 400, "2022-12")
    assert forecast.summary["total"]["expected"] == pytest.approx(31, rel=0.25)
    assert forecast.hotspots().geometry[0].contains(shapely.Point(town.HOTSPOT + town.CORNER))


@pytest.mark.parametrize(
    ("name", "incidents", "expected", "in_profiles", "trace"),
    [
        ("blend", 400, 11.7, 153, "effect_category_Theft"),
        ("topics", 206, 6.5, 89, "steadiness"),
        ("harm", 1084, 33.8, 417, "smoothness_of_theft"),
    ],
)
@pytest.mark.filterwarnings("ignore:only 3 of the 36 cells")
def test_format_version_2_still_opens(name, incidents, expected, in_profiles, trace):
    loaded = ct.Forecaster.load(STORED / f"forecast-{name}-2.crimetopics")
    forecast = loaded.predict(coverage=0.1)
    first = forecast.hotspots().iloc[0]
    assert loaded.counts_.sum() == incidents
    assert (first["name"], first["expected"]) == ("Mill Lane", pytest.approx(expected, rel=0.05))
    assert ("harm" in first) == (name == "harm")
    assert forecast.profiles.hours.to_numpy().sum() == in_profiles
    assert forecast.draws()[trace].shape == (2, 12)


@pytest.mark.parametrize(("name", "expected"), [("blend", 11.3), ("topics", 13.4)])
@pytest.mark.filterwarnings("ignore:only . of the")
def test_format_version_3_still_opens(name, expected):
    loaded = ct.Forecaster.load(STORED / f"forecast-{name}-3.crimetopics")
    forecast = loaded.predict(coverage=0.1)
    first, (gap,) = forecast.hotspots().iloc[0], forecast.summary["data_coverage"]
    assert loaded.counts_.sum() == 322
    assert (first["name"], first["expected"]) == ("Mill Lane", pytest.approx(expected, rel=0.05))
    assert (gap["cause"], gap["first"], gap["last"]) == ("district", "2022-04-30", "2022-07-31")


@pytest.mark.parametrize("path", sorted(STORED.glob("forecast-*")), ids=lambda path: path.stem)
@pytest.mark.filterwarnings("ignore:the last month")  # Its last night runs into March.
@pytest.mark.filterwarnings("ignore:nothing is reported")
def test_a_model_in_any_format_can_be_updated_and_saved_again(path, tmp_path):
    loaded = ct.Forecaster.load(path)
    before = loaded.counts_.toarray()
    later = town.incidents("2023-01-01", "2023-02-28", daily=1, dated=True)
    # Evenings are within every stored model's hours.
    later["time"] += pd.to_timedelta(20 * 60 + later.index % 180, "min")
    with town.short_chains():
        loaded.update(later).save(tmp_path / "model")
    after = ct.Forecaster.load(tmp_path / "model")
    added = len(later) if loaded.weights else (later["category"] == "Burglary").sum()
    assert np.array_equal(after.counts_.toarray()[:-2], before)
    assert after.counts_.sum() == before.sum() + added
    assert str(after.periods_[-1]) == "2023-02"


def test_a_damaged_model_or_one_of_the_other_mode_is_refused(tmp_path):
    whole = (STORED / "forecast-blend-1.crimetopics").read_bytes()
    for content in whole[: len(whole) // 2], whole[:100] + b"x" + whole[101:], b"":
        (tmp_path / "model.crimetopics").write_bytes(content)
        with pytest.raises(ct.InputError, match=r"model\.crimetopics is damaged"):
            ct.Forecaster.load(tmp_path)
    with pytest.raises(ct.InputError, match="is a text model"):
        ct.Forecaster.load(STORED / "text-1.crimetopics")


@pytest.mark.exhaustive
def test_a_backtest_resumes_from_its_finished_periods_and_only_its_own(tmp_path, monkeypatch):
    rows, made, original = town.incidents(), [], rolling_origin._score_fold

    def run(table, stop_after=None, **design):
        def counted(*arguments):
            if len(made) == stop_after:
                raise KeyboardInterrupt
            made.append(outcome := original(*arguments))
            return outcome

        made.clear()
        monkeypatch.setattr(rolling_origin, "_score_fold", counted)
        return town.backtest(table, 3, settings={"model": "kde"}, **design)

    with pytest.raises(KeyboardInterrupt):
        run(rows, stop_after=2, checkpoints=tmp_path)
    (tmp_path / "period-2022-10.crimetopics").unlink()
    resumed = run(rows[::-1], checkpoints=tmp_path)
    assert [outcome.period for outcome in made] == ["2022-10", "2022-12"]
    plain = run(rows)
    for table in "scores", "intervals", "calibration":
        assert getattr(resumed, table).equals(getattr(plain, table))
    for table, design in (rows[:-1], {}), (rows[:-1], {"coverage": 0.2}):
        with pytest.raises(KeyboardInterrupt):
            run(table, stop_after=1, checkpoints=tmp_path, **design)
        assert made[0].period == "2022-10"


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals and limits")
@pytest.mark.exhaustive
def test_ctrl_c_and_a_full_disk_leave_the_earlier_results_whole(tmp_path):
    import resource

    rows, out = town.incidents(), tmp_path / "out"
    rows.to_csv(tmp_path / "crimes.csv", index=False)
    forecast = town.forecast(rows, model="counts")
    forecast.save(out)
    earlier = {path.name: path.read_bytes() for path in out.iterdir()}

    command = "forecast", tmp_path / "crimes.csv", "--samples", "100000", "--out", out
    with subprocess.Popen(
        [sys.executable, "-m", "crimetopics", *command],
        stderr=subprocess.PIPE,
        text=True,
        # A shell's background jobs ignore Ctrl-C, and their children would too.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            next(line for line in process.stderr if line.startswith("Sampling"))
            process.send_signal(signal.SIGINT)
            assert process.wait(timeout=60) == 130
            assert "Traceback" not in process.stderr.read()
        finally:
            process.kill()

    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, limits[1]))
    try:
        with pytest.raises(ct.InputError, match="disk has room"):
            forecast.save(out)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert {path.name: path.read_bytes() for path in out.iterdir()} == earlier

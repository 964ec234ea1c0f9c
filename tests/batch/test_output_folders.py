"""What each command does with the files that it finds in its folder."""

import json
import os
import shutil
import sqlite3
import stat
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import openpyxl
import pytest
import town

import crimetopics as ct
from crimetopics.evaluation.checkpoints import remove_checkpoints
from crimetopics.io.atomic import MANIFEST, holding
from crimetopics.report.crime_folders import FORECAST
from crimetopics.runs import crime, text

QUICK = "--model counts --cells grid --cell-size 1000 --coverage 0.2"
FIT = "--topics 4 --burn-in 2 --samples 2 --min-df 1"
WORDS = "pub glass fight street window door garden bicycle lock chain wheel station"
with_modes = pytest.mark.skipif(sys.platform == "win32", reason="Windows has no modes")


@pytest.fixture(scope="module")
def made(originals, tmp_path_factory):
    """The inputs, with a forecast in `run`."""
    folder = shutil.copytree(originals, tmp_path_factory.mktemp("made") / "work")
    texts = [" ".join((WORDS.split() * 4)[row : row + 5]) for row in range(40)]
    (folder / "notes.csv").write_text("\n".join(["text", *texts]))
    usual = os.umask(0o022)
    with warnings.catch_warnings(action="ignore"):
        forecaster = ct.Forecaster(model="counts", cells="grid", cell_size=1000)
        forecaster.fit(ct.read_incidents(folder / "north.csv", until="2022-11"))
        forecaster.predict(coverage=0.2).save(folder / "run")
    yield folder
    os.umask(usual)


@pytest.fixture
def here(made, tmp_path, monkeypatch):
    monkeypatch.chdir(folder := shutil.copytree(made, tmp_path / "work"))
    return folder


@pytest.fixture
def do(run, here):
    def do(command):
        code, printed, said = run(*command.split())
        assert code == 0, said
        return printed

    return do


@pytest.fixture
def refusal(run, here):
    """The message of a command that exits 2 before reading any data, and changes no file."""

    def refusal(command):
        before = contents(here)
        with pytest.MonkeyPatch.context() as patch:
            for owner, name in (crime, "read"), (text, "read_corpus"), (ct, "simulate_city"):
                patch.setattr(owner, name, None)
            code, _, said = run(*command.split())
        assert (code, contents(here)) == (2, before), said
        return said.replace(os.sep, "/")

    return refusal


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def check(folder):
    with holding(folder):
        FORECAST.check(folder, None)


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("forecast north.csv", "report.html"),
        ("forecast north.csv", "summary.json"),
        ("forecast north.csv", "model.crimetopics"),
        ("forecast north.csv --areas districts.shp", "briefing.html"),
        ("demo", "map.png"),
        ("update run north.csv", "hotspots.xlsx"),
        ("backtest north.csv", "scores.csv"),
        ("score run --incidents north.csv", "hotspots.csv"),
        ("text fit notes.csv", "topics.csv"),
        ("text fit notes.csv --intrusion", "word_intrusion.csv"),
        ("text infer run notes.csv", "documents.csv"),
        ("text evaluate notes.csv", "curves.png"),
        ("batch jobs.toml", "batch.csv"),
    ],
)
def test_a_users_file_with_one_of_our_names_is_refused(here, refusal, command, name):
    (here / "jobs.toml").write_text('[[job]]\ninput = "north.csv"')
    (here / "out").mkdir()
    (here / "out" / name).write_text('{"kind": "forecast"}')
    assert f"out/{name}, which no earlier" in refusal(f"{command} --out out")


def test_a_users_file_that_the_run_does_not_need_stays_and_is_not_claimed(here, do):
    (here / "run" / "briefing.html").write_text("mine")
    assert "briefing" not in do("update run north.csv --out run")
    assert (here / "run" / "briefing.html").read_text() == "mine"
    assert json.loads((here / "run" / "summary.json").read_bytes())["start"] == "2023-01-01"


@pytest.mark.parametrize(
    "command",
    [
        "forecast run/hotspots.xlsx",
        "forecast run/*.xlsx",
        "forecast north.csv --cells run/forecast.gpkg",
        "forecast north.csv --covariate run/forecast.gpkg#cells:expected",
        "forecast north.csv --backdrop link.gpkg",
        "update run north.csv --areas run/forecast.gpkg#cells",
        "update run north.csv --shareable",
    ],
)
def test_an_input_is_not_replaced_even_if_a_run_wrote_it(here, refusal, command):
    (here / "link.gpkg").hardlink_to(here / "run" / "forecast.gpkg")
    assert "which is one of its inputs" in refusal(f"{command} --out run")


def test_one_job_does_not_replace_anothers_input(here, refusal):
    jobs = '[[job]]\nname = "run"\n[[job]]\nbackdrop = "results/run/map.geojson"\n'
    shutil.copytree(here / "run", here / "results" / "run")
    shutil.copy(here / "north.geojson", here / "results" / "run" / "map.geojson")
    jobs += 'input = "results/run/hotspots.xlsx"'
    (here / "jobs.toml").write_text('[defaults]\ninput = "north.csv"\n' + jobs)
    assert "the job run would replace" in refusal("batch jobs.toml --out results")


def add_a_note(run):
    with warnings.catch_warnings(action="ignore"):
        book = openpyxl.load_workbook(run / "hotspots.xlsx")
    book.active["A20"] = "Ask the sergeant"
    book.save(run / "hotspots.xlsx")
    return "hotspots.xlsx"


def add_a_layer(run):
    town.quarters().to_file(run / "forecast.gpkg", layer="my beats")
    return "forecast.gpkg"


def redraw_the_hotspots(run):
    town.quarters().to_file(run / "forecast.gpkg", layer="hotspots")
    return "forecast.gpkg"


def replace_the_report(run):
    (run / "report.html").write_text("<html>Mine</html>")
    return "report.html"


def touch_up_the_map(run):
    with (run / "map.png").open("ab") as picture:
        picture.write(b"arrow")
    later = (run / "summary.json").stat().st_mtime + 60
    os.utime(run / "map.png", (later, later))
    return "map.png"


@pytest.mark.parametrize("listed", [True, False])
@pytest.mark.parametrize(
    "edit", [add_a_note, add_a_layer, redraw_the_hotspots, replace_the_report, touch_up_the_map]
)
def test_a_file_that_has_been_edited_is_the_users(here, edit, listed):
    if not listed:
        (here / "run" / MANIFEST).unlink()
    check(here / "run")
    name = edit(here / "run")
    with pytest.raises(ct.InputError, match=f"{name}, which"):
        check(here / "run")


def test_opening_a_geopackage_is_no_edit_but_saving_to_its_log_is(here):
    before = (path := here / "run" / "forecast.gpkg").read_bytes()
    with closing(sqlite3.connect(path)) as gis:
        gis.execute("PRAGMA journal_mode = WAL")
        gis.execute("SELECT * FROM cells").fetchall()
        check(here / "run")
        gis.execute("PRAGMA journal_mode = DELETE")
        assert path.read_bytes() != before
        check(here / "run")
        gis.execute("PRAGMA journal_mode = WAL")
        gis.execute("CREATE TABLE notes (text)")
        with pytest.raises(ct.InputError, match=r"forecast\.gpkg, which someone has changed"):
            check(here / "run")


def test_a_summary_that_was_cut_short_is_ours_and_an_annotated_one_is_not(here):
    text = (path := here / "run" / "summary.json").read_text()
    path.write_text(text[:50])
    check(here / "run")
    path.write_text(text.replace('"kind"', '"kind": 0, "note": "checked", "kind"'))
    with pytest.raises(ct.InputError, match="someone has changed"):
        check(here / "run")


@pytest.mark.parametrize("listed", [True, False])
def test_a_text_fit_keeps_its_corpus_and_peoples_answers(here, do, refusal, listed):
    do(f"text fit notes.csv {FIT} --intrusion --lambda 0.1 --keep-columns text --out fit")
    if not listed:
        (here / "fit" / MANIFEST).unlink()
    assert "one of its inputs" in refusal("text fit fit/documents.csv --out fit")
    blank = (sheet := here / "fit" / "word_intrusion.csv").read_bytes()
    sheet.write_bytes(blank.rstrip() + b"pub\n")
    assert "word_intrusion.csv, which someone has changed" in refusal(
        "text fit notes.csv --out fit"
    )
    if sys.platform != "win32":
        private = {path.name for path in (here / "fit").iterdir() if mode(path) == 0o600}
        assert private == {"model.crimetopics", "topic_intrusion.csv", "documents.csv"}
    sheet.unlink()
    do(f"text fit notes.csv {FIT} --out fit")
    assert not list((here / "fit").glob("*intrusion*"))


def test_a_folder_with_no_manifest_is_rerun_into_but_keeps_what_is_not_ours(here, do):
    ct.export("run", "run", ["csv", "gpkg"])
    (here / "run" / MANIFEST).unlink()
    (here / "run" / "briefing.html").write_text("mine")
    do(f"forecast north.csv {QUICK} --out run")
    ct.export("run", "run", "weights")
    left = {path.name for path in (here / "run").iterdir()}
    assert {"briefing.html", "cells.gal"} <= left
    assert not {"cells.csv", "export.gpkg"} & left


def test_saving_from_python_replaces_only_a_model(here):
    forecaster = ct.Forecaster.load("run")
    for _ in range(2):
        forecaster.save("kept.crimetopics")
    with pytest.raises(ct.InputError, match=r"north\.csv, which is not a crimetopics model"):
        forecaster.save("north.csv")
    with warnings.catch_warnings(action="ignore"):
        forecast = forecaster.predict(coverage=0.2)
        shareable = forecaster.fit(ct.read_incidents("south.csv")).predict().shareable()
    with pytest.raises(ct.InputError, match=r"holds south\.csv, which may be private"):
        shareable.save(".")
    with pytest.raises(ct.InputError, match="one of its inputs"):
        forecast.save("run", backdrop="run/forecast.gpkg")
    if sys.platform != "win32":
        assert mode(here / "kept.crimetopics") == 0o600


def test_the_simulation_does_not_replace_a_users_file(tmp_path):
    (tmp_path / "simulated-incidents.csv").write_text("mine")
    with pytest.raises(ct.InputError, match=r"simulated-incidents\.csv, which no earlier"):
        ct.simulate_city(tmp_path)


@with_modes
def test_rows_and_models_are_private_and_a_rerun_widens_nothing(here, do):
    ct.export("run", "gis", ["gpkg", "csv"], incidents="north.csv")
    private = {path.name for path in here.glob("*/*") if mode(path) == 0o600}
    assert private == {"model.crimetopics", "incidents.csv", "export.gpkg"}
    assert {mode(path) for path in here.glob("*/*")} == {0o600, 0o644}

    (here / "run" / "report.html").chmod(0o640)
    (here / "run" / "model.crimetopics").chmod(0o644)
    do(f"forecast north.csv {QUICK} --out run")
    names = "report.html", "model.crimetopics", "map.png"
    assert [mode(here / "run" / name) for name in names] == [0o640, 0o600, 0o644]


def test_a_shareable_run_refuses_a_folder_with_something_private(here, refusal):
    share = "forecast north.csv --shareable --out"
    ct.export("run", "run", "csv", incidents="north.csv")
    assert "run/incidents.csv" in refusal(f"{share} run")
    (here / "run" / MANIFEST).unlink()
    assert "run/incidents.csv" in refusal(f"{share} run")
    assert "holds north.csv, which may be private" in refusal(f"{share} .")
    (here / "out" / "old").mkdir(parents=True)
    shutil.copy(here / "run" / "model.crimetopics", here / "out" / "old" / "may.crimetopics")
    for command in share, "text fit notes.csv --shareable --out", "export run --shareable --out":
        assert "out/old/may.crimetopics" in refusal(f"{command} out")
    assert "run/model.crimetopics" in refusal("export run --shareable --out run")


def test_a_shareable_run_removes_the_model_and_what_killed_runs_left(here, do):
    shutil.copytree(here / "run", here / "run" / ".writing-dead")
    (here / "run" / "notes.txt").write_text("mine")
    do(f"forecast north.csv {QUICK} --shareable --out run")
    left = {path.name for path in (here / "run").rglob("*")}
    assert left == {*FORECAST.files, "summary.json", "notes.txt", MANIFEST}


def test_a_run_holds_its_folder_while_it_reads(here, run, monkeypatch):
    def read(*_, **__):
        with ThreadPoolExecutor(1) as other:
            other.submit(check, here / "run").result()

    monkeypatch.setattr(crime, "read", read)
    code, _, said = run("forecast", "north.csv", "--out", "run")
    assert (code, "another run is writing to" in said) == (2, True)


@with_modes
def test_checkpoints_are_private_and_only_they_are_removed(here):
    forecaster = ct.Forecaster(model="counts", cells="grid", cell_size=1000)
    rows, kept = ct.read_incidents("north.csv"), here / "kept"
    with warnings.catch_warnings(action="ignore"):
        forecaster.backtest(rows, test_periods=1, coverage=0.2, checkpoints=kept)
        (checkpoint,) = kept.iterdir()
        assert mode(checkpoint) == 0o600
        shutil.copy(here / "run" / "model.crimetopics", kept / "period-mine.crimetopics")
        remove_checkpoints(kept)
        assert [path.name for path in kept.iterdir()] == ["period-mine.crimetopics"]
        checkpoint.write_text("mine")
        with pytest.raises(ct.InputError, match=checkpoint.name):
            forecaster.backtest(rows, test_periods=1, coverage=0.2, checkpoints=kept)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a = " + "[" * 100_000, "nested more than"),
        ("[[job]]\nname = " + "[" * 100 + "]" * 100, "nested more than"),
        ("a" + ".a" * 200_000 + " = 1", "nested more than"),
        ("[a" + '."a"' * 200_000 + "]", "nested more than"),
        ("#" * 2**21, "larger than 1 MB"),
        (
            f'[[job]]\ninput = "{{area}}"\neach-area = {list(range(200))}\n'
            f"each-category = {list(range(200))}",
            "more than 10,000 jobs",
        ),
    ],
    ids=range(6),
)
def test_a_jobs_file_past_the_limits(here, refusal, text, cause):
    (here / "jobs.toml").write_text(text)
    assert cause in refusal("batch jobs.toml --out out")


@pytest.mark.parametrize(
    ("opening", "times", "closing", "cause"),
    [("[", 100_000, "", "nested"), ("[", 500, "]", "nested"), (" ", 2**25 + 1, "", "larger")],
)
def test_a_summary_past_the_limits(here, refusal, opening, times, closing, cause):
    (here / "run" / "summary.json").write_text(opening * times + closing * times)
    for command in (
        "forecast --config run --out out",
        "forecast north.csv --out run",
        "update run north.csv --out out",
    ):
        assert f"it is {cause}" in refusal(command)

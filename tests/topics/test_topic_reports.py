"""Topics' names, folders, exports and shareable copies, in a town with three planted problems."""

import json
import re
import sqlite3
import stat
import sys
from contextlib import closing

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
import town

import crimetopics as ct
from crimetopics.descriptions.phrases import category_phrase, ordinary_words

pytestmark = pytest.mark.filterwarnings("ignore::crimetopics.CrimetopicsWarning")

STRIP, RACKS = np.array([2450.0, 550.0]), np.array([550.0, 2450.0])
QUICK = {"topics": 3, "chains": 2, "burn_in": 20, "samples": 20, "threads": 1}
FLAGS = [f"--{name.replace('_', '-')}={value}" for name, value in QUICK.items()]


def incidents():
    """Fights at the strip on weekend nights, more and more bicycle theft by day, and burglary."""
    rng, days = np.random.default_rng(0), pd.date_range("2021-01-01", "2022-12-31")

    def some(category, days, daily, hours, centre, street, words):
        times = days.repeat(rng.poisson(daily, len(days)))
        times += pd.to_timedelta((3600 * rng.uniform(*hours, size := len(times))).round(), "s")
        points = rng.uniform(30, town.SIDE - 30, (size, 2))
        points = points if centre is None else centre + rng.normal(0, 90, (size, 2))
        return town.table(times, points, category).assign(
            Address=[f"{number} {street}" for number in rng.integers(1, 99, size)],
            Notes=[" ".join(["Caller saw", *rng.choice(words.split(), 4)]) for _ in times],
        )

    nights, growing = days[days.day_of_week.isin([4, 5])], np.linspace(0.2, 1.6, len(days))
    parts = [
        some("ASSAULT-SIMPLE", nights, 3, (22, 27), STRIP, "Dock St", "fight doorman pub Zebulon"),
        some("Theft", days, growing, (9, 17), RACKS, "College Rd", "bicycle rack lock"),
        some("Burglary", days, 1.2, (0, 24), None, "Elm Ave", "window forced jewellery"),
    ]
    rows = pd.concat(parts, ignore_index=True).query("time < '2023'").reset_index(drop=True)
    rows.loc[:2, "Notes"] += " quillfeather"
    rows.loc[3:17, ["longitude", "latitude"]] = rows.loc[3, ["longitude", "latitude"]].to_numpy(
        float
    )
    rows.loc[3:17, "Notes"] += " ottoline"
    rows.loc[0, "category"] = "Dispute at Mrs Pym's"
    return rows


ROWS = incidents()


def fit(rows, **settings):
    return ct.CrimeTopics(**QUICK | settings).fit(rows, boundary=town.BOUNDARY)


@pytest.fixture(scope="module")
def report():
    return fit(ROWS, text_column="Notes").report(ROWS)


@pytest.fixture(scope="module")
def folder(report, tmp_path_factory):
    report.save(folder := tmp_path_factory.mktemp("topics") / "run")
    return folder


def topic_of(report, start):
    (row,) = (row for row in report.summary["topics"] if row["name"].startswith(start))
    return row


def test_a_name_says_what_when_and_where(report):
    fights, bicycles, burglary = (topic_of(report, one) for one in ("Assault", "Theft", "Burglary"))
    assert fights["name"].endswith("), Friday and Saturday nights, around Dock St")
    assert set(re.findall(r"\w+", fights["what"])) == {
        "assault",
        "simple",
        "fight",
        "doorman",
        "pub",
    }
    assert burglary["when"] is None
    assert bicycles["name"].endswith("), daytime, around College Rd")
    assert (bicycles["trend"]["direction"], burglary["trend"]["direction"]) == ("rising", "falling")

    excess = report.cells[report.cells[f"excess_{fights['topic']}"].notna()]
    assert excess.contains(shapely.Point(STRIP + town.CORNER)).any()
    assert excess.distance(shapely.Point(STRIP + town.CORNER)).max() < 500
    typical = report.descriptions.typical.query(f"topic == {bicycles['topic']}")
    assert set(ROWS["category"][typical["row"]]) == {"Theft"}
    assert typical["text"].tolist() == ROWS["Notes"][typical["row"]].tolist()


def test_no_link_is_claimed_once_places_and_times_are_shuffled():
    rng, rows = np.random.default_rng(1), ROWS.copy()
    for columns in ["longitude", "latitude", "Address"], ["time"]:
        rows[columns] = rows[columns].iloc[rng.permutation(len(rows))].set_axis(rows.index)
    found = fit(rows, text_column="Notes", topics=6).report()
    for row in found.summary["topics"]:
        assert (row["when"], row["where"], row["places"]) == (None, None, [])
        assert row["trend"]["direction"] is None
    assert found.cells.filter(like="excess_").isna().all(axis=None)


@pytest.mark.exhaustive
def test_a_category_that_goes_unreported_makes_no_trend():
    found = fit(ROWS.query("category != 'Burglary' or time >= '2021-09'")).report()
    assert "unreported_category" in found.summary["warning_codes"]
    trend = topic_of(found, "Burglary")["trend"]
    assert (trend["change_lower_90"] > 0, trend["direction"]) == (True, None)


@pytest.mark.exhaustive
def test_hours_are_named_where_they_go_with_a_place_alone():
    names = fit(ROWS.assign(category="Crime")).names_
    assert "Crime, Friday and Saturday nights, around Dock St" in names


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["LARCENY-SHOPLIFT UNDER $500", "LARCENY-SHOPLIFT $500 - $24,999"], "larceny shoplift"),
        (["BURGLARY-RESIDENCE/DAY", "BURGLARY-BUSINESS/NIGHT"], "burglary"),
        (["Criminal damage", "Criminal trespass"], "criminal damage and criminal trespass"),
        (["Anti-social behaviour", "DUI"], "anti-social behaviour and DUI"),
    ],
)
def test_fine_categories_are_named_by_what_they_share(names, expected):
    shares, usual = np.array([0.45, 0.45, 0.1]), np.array([0.1, 0.1, 0.8])
    assert category_phrase([*names, "Other"], shares, usual, 0.5).text == expected


def test_german_nouns_are_told_from_names():
    texts = ["Ein Fahrrad wurde im Keller gestohlen, sagte der Meier."]
    texts += ["Das Fahrrad war weg. Er brach ein. Meier lief davon."] * 9
    ordinary = ordinary_words(["fahrrad", "keller", "gestohlen", "meier"], texts)
    assert ordinary.tolist() == [True, True, True, False]


def test_the_folder_has_the_tables_and_the_inputs_own_rows(report, folder):
    assert pd.read_csv(folder / "topics.csv")["name"].tolist() == report.model.names_
    for name in "categories", "hours", "terms":
        sums = pd.read_csv(folder / f"{name}.csv").groupby("topic")["probability"].sum()
        assert sums.to_numpy() == pytest.approx([1, 1, 1])
    assert len(pd.read_csv(folder / "periods.csv")) == 3 * 24
    rows = pd.read_csv(folder / "incidents.csv")
    assert rows["Notes"].equals(ROWS["Notes"])
    assert set(rows.query("category == 'Theft'")["topic_name"]) == {
        topic_of(report, "Theft")["name"]
    }
    assert ct.CrimeTopics.load(folder).names_ == report.model.names_
    page = (folder / "report.html").read_text("utf-8")
    assert all(name in page for name in report.model.names_)
    if sys.platform != "win32":
        for name in "incidents.csv", "report.html", "model.crimetopics":
            assert stat.S_IMODE((folder / name).stat().st_mode) == 0o600


def test_a_shareable_copy_names_nobody_and_no_address(report, folder, tmp_path):
    (shared := report.shareable()).save(tmp_path / "shared")
    ct.export(folder, tmp_path / "export", ["csv", "gpkg"], shareable=True)
    files = [path for path in tmp_path.rglob("*.*") if path.is_file()]
    assert not {"incidents.csv", "model.crimetopics"} & {path.name for path in files}
    content = b"".join(path.read_bytes() for path in files).lower()
    assert b"doorman" in content
    for secret in b"zebulon", b"quillfeather", b"ottoline", b"mrs pym", b"dock st", b"caller saw":
        assert secret not in content
    assert topic_of(shared, "Assault")["where"] == "in the south-east"

    exported = gpd.read_file(tmp_path / "export" / "export.gpkg", layer="cells")
    for cells in shared.cells, exported:
        assert cells["area_m2"].median() == pytest.approx(250**2)
        assert "incidents" not in cells
        # Far from the strip, no square of the fights' map stands out.
        far = cells[cells.distance(shapely.Point(STRIP + town.CORNER)) > 800]
        assert (far[f"topic_{topic_of(shared, 'Assault')['topic']}"] / far["area_m2"]).round(
            15
        ).nunique() <= 2
    sizes = shared.topics.set_index("topic")["share"] * shared.summary["incidents"]
    counts = shared.hours["probability"] * 3 * shared.hours["topic"].map(sizes)
    assert counts.to_numpy() == pytest.approx(5 * (counts / 5).round().to_numpy())

    with pytest.raises(ct.InputError, match="not shareable"):
        shared.save(tmp_path / "behind", backdrop=f"{folder / 'topics.gpkg'}#cells")


def test_topics_export_to_every_format_with_styles(report, folder, tmp_path):
    formats = "gpkg,geojson,shapefile,parquet,kml,csv,weights,gpx"
    names = {path.name for path in ct.export(folder, tmp_path, formats)}
    assert {"topic_3.kml", "cells.shp", "cells.parquet", "cells.gal", "places.gpx"} <= names
    assert gpd.read_file(tmp_path / "cells.geojson")["topic_1"].sum() == pytest.approx(1)
    with closing(sqlite3.connect(tmp_path / "export.gpkg")) as database:
        styles = [name for (name,) in database.execute("SELECT styleName FROM layer_styles")]
    assert all(any(name in style for style in styles) for name in report.model.names_)
    with pytest.raises(ct.InputError, match="are for a forecast"):
        ct.export(folder, tmp_path, areas=town.quarters())


def test_a_forecasts_topics_are_described_too(tmp_path):
    forecast = town.fit(ROWS, None, model="topics", topics=2, cells="grid").predict()
    rising = [row for row in forecast.summary["topics"] if row["trend"]["direction"] == "rising"]
    assert [row["name"] for row in rising] == ["Theft, daytime, in the north-west"]


def test_a_stored_model_labels_new_rows(report, folder, run, tmp_path):
    new = ROWS[::10].copy()
    new.loc[[0, 500], ["longitude", "latitude"]] = 0
    new.to_csv(tmp_path / "new.csv", index=False)
    code, printed, _ = run(
        "topics", tmp_path / "new.csv", "--model", folder, "--out", tmp_path / "l"
    )
    assert (code, report.model.names_[0] in printed) == (0, True)
    labelled = pd.read_csv(tmp_path / "l" / "incidents.csv")
    assert labelled["topic"].tolist() == report.incidents[::10]["topic"].tolist()
    assert np.flatnonzero(labelled["longitude"].isna()).tolist() == [0, 50]
    code, _, said = run("topics", "new.csv", "--model", folder, "--topics", 3, "--out", tmp_path)
    assert (code, "Leave out --topics" in said) == (2, True)


@pytest.mark.exhaustive
@pytest.mark.parametrize("more", [[], ["--shareable"], ["--cells", "streets.gpkg", "--shareable"]])
def test_the_command_repeats_and_runs_in_a_batch(run, tmp_path, monkeypatch, more):
    monkeypatch.chdir(tmp_path)
    ROWS.to_csv("rows.csv", index=False)
    town.streets(500).to_file("streets.gpkg")
    code, printed, _ = run("topics", "rows.csv", *FLAGS, *more, "--out", "first")
    assert (code, "Friday and Saturday nights" in printed) == (0, True)
    assert run("topics", "rows.csv", *more[:2], "--config", "first", "--out", "again")[0] == 0
    assert pd.read_csv("first/topics.csv").equals(pd.read_csv("again/topics.csv"))
    assert run("export", "first", "--format", "kml,gpkg", "--shareable", "--out", "gis")[0] == 0
    if not more:
        (tmp_path / "jobs.toml").write_text(
            '[[job]]\nkind = "topics"\ninput = "rows.csv"\ntopics = 3'
        )
        code, printed, _ = run("batch", "jobs.toml", "--workers", 1, "--out", "batch")
        assert (code, "3 topics, of which 3 stable" in printed) == (0, True)
        assert (
            json.loads(next(tmp_path.glob("batch/*/summary.json")).read_text())["kind"] == "topics"
        )

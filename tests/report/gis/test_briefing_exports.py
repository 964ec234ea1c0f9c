"""The workbook, the incidents and sharing, on a run that has every layer."""

import copy
import json
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
import shapely
import town
from gis_readers import READERS, lines
from gis_runs import FORMULA, SCRIPT, issue

import crimetopics as ct
from crimetopics.report.excel import write_workbook
from crimetopics.report.gis.export import export

RICH = "<r>East</r>"


@pytest.fixture(scope="module")
def crimes(tmp_path_factory):
    """Timed rows with a late rise in the south-east. They go on after the run's data ends."""
    rng = np.random.default_rng(3)
    late = pd.date_range("2022-11-01", "2022-12-30", periods=150).floor("D")
    parts = [town.incidents(last="2023-01-31", dated=True), town.table(late, [[2600, 400]] * 150)]
    rows = pd.concat(parts, ignore_index=True)
    rows["time"] += pd.to_timedelta(rng.integers(1, 24 * 60, len(rows)), "min")
    rows["street"] = np.where(rows["longitude"] > rows["longitude"].median(), SCRIPT, "=Mill Lane")
    rows["status"] = rng.choice(["open", "void"], len(rows), p=[0.9, 0.1])
    rows["Hotspot_ID"] = [f"{n:06}" for n in range(len(rows))]
    rows.to_csv(path := tmp_path_factory.mktemp("crimes") / "crimes.csv", index=False)
    return path


@pytest.fixture(scope="module")
def briefing(crimes):
    rows = ct.read_incidents(crimes, until="2022-12", where="status=open", address_column="street")
    fitted = town.fit(rows, model="counts", cells="grid", hours="08-23")
    halves = [shapely.box(0, 0, 1500, 3000), shapely.box(1500, 0, 3000, 3000)]
    areas = town.shapes(halves, NAME=[FORMULA, RICH])
    return fitted.predict(coverage=0.15, areas=areas, area_column="NAME")


@pytest.fixture(scope="module")
def run(briefing, tmp_path_factory):
    return issue(briefing, tmp_path_factory.mktemp("run"))


def sheet(book, title):
    headings, *rows = book[title].values
    return pd.DataFrame(rows, columns=headings)


def test_the_workbook_holds_the_list_and_no_formula(briefing, tmp_path):
    write_workbook(briefing, path := tmp_path / "hotspots.xlsx")
    book, hotspots = openpyxl.load_workbook(path, read_only=True), briefing.hotspots()
    # openpyxl warns that it would not keep sparklines if it saved the file.
    with pytest.warns(UserWarning, match="extension is not supported"):
        cells = [cell for page in book for row in page.iter_rows() for cell in row]
    assert not any(cell.data_type == "f" for cell in cells)
    with pytest.warns(UserWarning, match="extension is not supported"):
        listed = sheet(book, "Hotspots")
    assert listed["Place"].tolist() == hotspots["name"].tolist()
    assert listed["Incidents expected"].tolist() == pytest.approx(hotspots["expected"].tolist())
    history = briefing.profiles.history.loc[hotspots["hotspot_id"]]
    np.testing.assert_array_equal(listed[history.columns], history)
    assert set(sheet(book, "Districts")["District"].str.strip()) == {FORMULA, RICH}
    assert "rising" in sheet(book, "Rising and cooling")["Trend"].tolist()
    assert "never people" in dict(book["About"].values)["Responsible use"]
    book.close()

    with zipfile.ZipFile(path) as archive:
        xml = archive.read("xl/worksheets/sheet1.xml").decode()
    first, last = (listed.columns.get_loc(label) + 1 for label in history.columns[[0, -1]])
    letter = openpyxl.utils.get_column_letter
    assert f"<xm:f>Hotspots!{letter(first)}2:{letter(last)}2</xm:f>" in xml
    assert xml.count("<x14:sparkline>") == len(hotspots)


def test_the_incidents_are_those_that_the_run_counted(briefing, run, crimes, tmp_path):
    export(run, tmp_path, list(READERS), incidents=crimes)
    rows, given = pd.DataFrame(lines(tmp_path / "incidents.csv")), pd.read_csv(crimes, dtype=str)
    assert set(rows["street"]) == {SCRIPT, "'=Mill Lane"}
    source = given.set_index("Hotspot_ID").loc[rows["Hotspot_ID_"]]
    assert source["time"].tolist() == rows["time"].tolist()
    assert (set(rows["category"]), set(rows["status"])) == ({"Burglary"}, {"open"})
    assert rows["time"].max() < "2023"

    counts = pd.crosstab(rows["hotspot_id"].astype(int), rows["time"].str[:7])
    history = briefing.profiles.history
    np.testing.assert_array_equal(counts.loc[history.index, history.columns], history)
    for format, read in READERS.items():
        if format != "csv":
            found, points, crs = read(tmp_path, "incidents")
            ids = [int(row["hotspot_id"]) for row in found]
            shapes = briefing.hotspots().set_index("hotspot_id").to_crs(crs).geometry[ids]
            assert len(found) == len(rows)
            assert shapely.intersects(shapes.array, points).all()


def test_incidents_of_another_time_are_refused(run, tmp_path):
    rows = town.incidents("2019-01-01", "2019-03-31", dated=True).assign(status="open", street="")
    rows["time"] += pd.to_timedelta(np.arange(len(rows)) % 1440, "min")
    with pytest.raises(ct.InputError, match="files that the forecast was made from"):
        export(run, tmp_path, incidents=rows)


@pytest.mark.parametrize("format", READERS)
def test_districts_and_changes_are_exported(format, briefing, run, tmp_path):
    export(run, tmp_path, format)
    for layer, column in ("districts", "expected"), ("changes", "recent"):
        rows, shapes, _ = READERS[format](tmp_path, layer)
        right = getattr(briefing, layer)[column].tolist()
        assert [float(row[column]) for row in rows] == pytest.approx(right)
        assert shapely.is_valid(shapes).all()


def test_a_shareable_export_has_no_street_and_no_small_count(briefing, run, crimes, tmp_path):
    export(run, tmp_path, "csv", incidents=crimes)
    export(run, tmp_path, ["gpkg", "geojson", "shp", "kml", "csv"], shareable=True)
    assert not any(b"Mill Lane" in path.read_bytes() for path in tmp_path.iterdir())
    shared = briefing.shareable()
    assert any(row["pooled"] for row in READERS["geojson"](tmp_path, "cells")[0])
    assert json.loads((tmp_path / "export.json").read_bytes())["shareable"]
    for settings in {"run": run, "shareable": True}, {"run": shared}:
        with pytest.raises(ct.InputError, match="never shareable"):
            export(out=tmp_path, incidents=crimes, **settings)


@pytest.mark.parametrize("name", ["summary.json", "forecast.gpkg"])
def test_a_damaged_run_is_refused(name, awkward, tmp_path):
    (issue(awkward, tmp_path) / name).write_text("half")
    with pytest.raises(ct.InputError, match="not a whole forecast"):
        export(tmp_path, tmp_path / "out")


def test_a_run_without_hotspots_still_has_the_layer(awkward, tmp_path):
    empty = copy.copy(awkward)
    empty.hotspots = lambda: awkward.hotspots().iloc[:0]
    write_workbook(empty, tmp_path / "hotspots.xlsx")
    export(issue(empty, tmp_path), tmp_path, list(READERS))
    for format in "gpkg", "geojson", "shapefile", "parquet", "kml":
        assert READERS[format](tmp_path, "hotspots")[:2] == ([], [])
    assert (tmp_path / "hotspots.csv").read_text("utf-8-sig").startswith("rank,hotspot_id")

import json
import sys

import pytest
import shapely
import town
from gis_runs import issue

import crimetopics as ct
from crimetopics.cli import main
from crimetopics.report.gis import kml
from crimetopics.report.gis.export import export


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.glob("[!.]*")}


def test_the_runs_own_folder_keeps_its_files(awkward, tmp_path):
    before = contents(issue(awkward, tmp_path))
    for _ in range(2):
        written = export(tmp_path, tmp_path, ["gpkg", "csv"])
    after = contents(tmp_path)
    assert before.items() <= after.items()
    assert set(after) - set(before) == {path.name for path in written}


@pytest.mark.parametrize("name", ["hotspots.csv", "cells.dbf", "export.json"])
def test_a_file_that_no_export_wrote_is_never_replaced(name, awkward, tmp_path):
    (tmp_path / name).write_text("[]")
    with pytest.raises(ct.InputError, match=f"would replace .*{name}"):
        export(awkward, tmp_path, ["csv", "shp"])
    assert contents(tmp_path) == {name: b"[]"}


def test_nor_is_an_input(awkward, tmp_path):
    export(awkward, tmp_path, "parquet", areas=town.BOUNDARY)
    with pytest.raises(ct.InputError, match=r"would replace .*areas\.parquet"):
        export(awkward, tmp_path, "parquet", areas=tmp_path / "areas.parquet")


def test_the_same_forecast_is_added_to_and_another_replaces_it(forecast, awkward, tmp_path):
    export(awkward, tmp_path, "shp")
    for name in "cells.qix", "notes.txt":
        (tmp_path / name).touch()
    export(awkward, tmp_path, "weights")
    assert {"cells.shp", "cells.qix", "cells.gal"} < set(contents(tmp_path))
    export(forecast, tmp_path, "weights")
    assert set(contents(tmp_path)) == {"cells.gal", "export.json", "notes.txt"}


def test_a_failure_leaves_the_earlier_export_whole(forecast, awkward, tmp_path, monkeypatch):
    def fill_the_disk(*_):
        raise OSError(28, "No space left on device")

    export(awkward, tmp_path, "csv")
    before = contents(tmp_path)
    monkeypatch.setattr(kml, "write_kml", fill_the_disk)
    with pytest.raises(ct.InputError, match="No space left"):
        export(forecast, tmp_path, ["csv", "kml"])
    assert contents(tmp_path) == before


def test_the_command_says_what_lies_outside_the_areas(awkward, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(issue(awkward, tmp_path))
    town.shapes([shapely.box(0, 0, 1500, 3000)]).to_file("west.gpkg")
    command = "crimetopics export . --format shp --format csv --crs EPSG:27700 --areas west.gpkg"
    monkeypatch.setattr(sys, "argv", [*command.split(), "--out", "out"])
    with pytest.raises(SystemExit, match="0"):
        main()
    record = json.loads((tmp_path / "out" / "export.json").read_bytes())
    assert record["files"]["areas.shp"] == record["files"]["cells.csv"] == "EPSG:27700"
    assert f"{record['areas']['outside']:.1f} lie outside" in capsys.readouterr().out

"""A forecast on streets from the command line to its folder, its exports and a shareable copy."""

import json
import shutil
import sqlite3
from contextlib import closing
from xml.etree import ElementTree

import geopandas as gpd
import numpy as np
import openpyxl
import pandas as pd
import pytest
import shapely
import town

import crimetopics as ct
from crimetopics.cli import printout
from crimetopics.hotspots.streets import named_streets, with_streets

pytestmark = pytest.mark.filterwarnings("ignore::crimetopics.CrimetopicsWarning")

STREETS, DISTRICTS = town.streets(), town.quarters()
ROWS = town.incidents("2022-01-01", daily=2).query("category == 'Burglary'")
ROWS = ROWS.assign(street="12 Secret Lane")
PAST = ROWS[ROWS["time"] < "2022-12"]
# Their common border is a street.
HALVES = town.shapes([shapely.box(-9, -9, 1000, 3009), shapely.box(1000, -9, 3009, 3009)])


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    PAST.to_csv(path := tmp_path_factory.mktemp("input") / "past.csv", index=False)
    rows = ct.read_incidents(path, address_column="street")
    return town.fit(rows, boundary=None, cells=STREETS, model="counts")


@pytest.fixture(scope="module")
def forecast(fitted):
    residents = town.shapes([shapely.box(-500, -500, 3500, 3500)], population=[16_000])
    return fitted.predict(top=3, areas=DISTRICTS, by_need=True, population=residents)


@pytest.fixture(scope="module")
def folder(forecast, tmp_path_factory):
    forecast.save(path := tmp_path_factory.mktemp("run"))
    return path


@pytest.mark.filterwarnings("ignore:Sparkline")
def test_a_forecast_is_read_back_and_spends_its_budget_again(forecast, folder):
    loaded = ct.Forecast.load(folder)
    columns = ["hotspot_id", "district", "streets", "length_m", "expected"]
    for hotspots in loaded.hotspots(), loaded.hotspots(top=3):
        assert hotspots[columns].to_dict() == forecast.hotspots()[columns].to_dict()
    tables = (loaded.cells, loaded.hotspots(), loaded.districts, loaded.changes)
    assert not [name for table in tables for name in table if "m2" in name]
    sheet = openpyxl.load_workbook(folder / "hotspots.xlsx")["Hotspots"]
    assert [cell.value for cell in sheet["C"]] == ["Streets", *forecast.hotspots()["streets"]]
    printed = " ".join(printout.forecast(loaded.summary).split())
    assert "Streets 78.0 km; 936 segments" in printed
    assert "in 3 patrol routes that the districts share by need" in printed


@pytest.mark.exhaustive
def test_routes_keep_their_ids_in_another_crs(forecast, fitted):
    moved = ct.Forecast(**{name: getattr(forecast, name) for name in forecast.__dataclass_fields__})
    moved.issued_hotspots = forecast.hotspots().to_crs(27700)
    later = fitted.predict(start="2023-01", previous=moved, **forecast.hotspot_keywords())
    assert later.hotspots()["runs_flagged"].tolist() == [2] * 3


def test_the_residents_of_a_route_are_those_within_50_m(forecast):
    beside = forecast.hotspots().buffer(50).union_all().area / 1000
    assert forecast.summary["population"][0]["flagged_residents"] == pytest.approx(beside, rel=0.01)


def test_every_format_holds_the_routes_as_styled_lines(forecast, folder, tmp_path):
    ct.export(folder, tmp_path, ["gpkg", "geojson", "shapefile", "parquet", "kml", "csv"])
    routes = forecast.hotspots()
    table = pd.read_csv(tmp_path / "hotspots.csv")
    for layer in (
        *(gpd.read_file(tmp_path / f"hotspots.{end}") for end in ("geojson", "shp", "kml")),
        gpd.read_file(tmp_path / "export.gpkg", layer="hotspots"),
        gpd.read_parquet(tmp_path / "hotspots.parquet"),
        gpd.GeoSeries.from_wkt(table["wkt"], crs=4326),
    ):
        assert (layer.to_crs(routes.crs).hausdorff_distance(routes) < 0.01).all()
    assert (routes.distance(gpd.GeoSeries(town.points_of(table))) < 0.1).all()

    with closing(sqlite3.connect(tmp_path / "export.gpkg")) as database:
        styles = database.execute("select f_table_name, styleName, styleQML from layer_styles")
        found = {(layer, name): ElementTree.fromstring(qml) for layer, name, qml in styles}
    kinds = {
        (layer, one.get("type")) for (layer, _), qml in found.items() for one in qml.iter("symbol")
    }
    assert kinds == {("cells", "line"), ("hotspots", "line"), ("districts", "fill")}
    widths = found["cells", "Expected incidents per km"].findall(".//Option[@name='line_width']")
    assert (np.diff([0, *(float(one.get("value")) for one in widths)]) > 0).all()


@pytest.mark.parametrize("cells", ["streets", pytest.param("grid", marks=pytest.mark.exhaustive)])
def test_gpx_has_a_waypoint_and_one_unbroken_track_for_each_hotspot(cells, forecast, tmp_path):
    if cells == "grid":
        forecast = town.fit(PAST, cells="grid", model="counts").predict(top=3)
    ct.export(forecast, tmp_path, "gpx")
    hotspots = forecast.hotspots()
    tracks, waypoints = (
        gpd.read_file(tmp_path / "hotspots.gpx", layer=name).to_crs(hotspots.crs)
        for name in ("tracks", "waypoints")
    )
    lines = hotspots.geometry if cells == "streets" else hotspots.boundary
    assert tracks.count_geometries().tolist() == [1] * 3
    assert (tracks.hausdorff_distance(lines, densify=0.1) < 0.05).all()
    assert (tracks.length / lines.length).between(0.999, 2).all()
    assert (waypoints.distance(hotspots) < 0.05).all()
    assert waypoints["name"][0].endswith("Hotspot 1")
    assert cells == "grid" or tracks["desc"][0].startswith(hotspots["streets"][0])


def test_sums_to_areas_go_by_length_and_count_a_border_street_once(forecast, tmp_path):
    ct.export(forecast, tmp_path, "gpkg", areas=HALVES, incidents=PAST)
    areas, listed = (
        gpd.read_file(tmp_path / "export.gpkg", layer=n) for n in ("areas", "incidents")
    )
    assert areas["length_m"].tolist() == pytest.approx([13_000 + 13_500, 26_000 + 25_500])
    assert areas["expected"].sum() == pytest.approx(forecast.cells["expected"].sum())
    assert areas["hotspot_length_m"].sum() == pytest.approx(forecast.hotspots().length.sum())
    assert json.loads((tmp_path / "export.json").read_text())["warnings"] == []
    nearest = forecast.mesh.locate(shapely.get_coordinates(town.points_of(PAST)))
    assert len(listed) == forecast.cells["hotspot"].to_numpy()[nearest[nearest >= 0]].sum()


@pytest.mark.parametrize("has_model", [True, False])
def test_a_shareable_copy_pools_quiet_segments_and_names_no_address(has_model, folder, tmp_path):
    run = shutil.copytree(folder, tmp_path / "run")
    full = ct.Forecast.load(run)
    counts = ct.Forecaster.load(run).counts_.sum(axis=0)
    if not has_model:
        (run / "model.crimetopics").unlink()
    ct.export(run, tmp_path / "out", "geojson", shareable=True)
    cells, routes = (
        gpd.read_file(tmp_path / "out" / f"{n}.geojson") for n in ("cells", "hotspots")
    )

    def telling(layer):
        """How well the densities tell the quiet segments that had an incident from the rest."""
        quiet = counts < 5
        return np.corrcoef((layer["expected"] / layer["length_m"])[quiet], counts[quiet])[0, 1]

    assert telling(full.cells) > 0.99
    assert telling(cells) < 0.3
    assert cells["pooled"][counts < 5].all()
    assert len(ct.Forecast.load(run).mesh) == len(cells)
    assert routes["streets"].str.contains(", from ").all()
    assert routes["length_m"].between(500, 1000 + 1e-6).all()
    assert not routes["recent"].dropna().astype(int).mod(5).any()
    assert "Secret Lane" in full.hotspots()["name"][0]
    assert not [path for path in (tmp_path / "out").iterdir() if b"Secret" in path.read_bytes()]


def test_shareable_hotspots_do_not_pick_out_the_quiet_segments_that_had_an_incident(fitted):
    cells = fitted.predict(coverage=0.3).shareable().cells
    counts, densities = fitted.counts_.sum(axis=0), cells["expected"] / cells["length_m"]
    assert densities[cells["hotspot"]].min() >= densities[~cells["hotspot"]].max() * (1 - 1e-9)
    assert (cells["hotspot"] & (counts == 0)).any()


def test_polygons_take_their_streets_from_a_backdrop_or_else_from_the_data(tmp_path):
    PAST.to_csv(tmp_path / "past.csv", index=False)
    rows = ct.read_incidents(tmp_path / "past.csv", address_column="street")
    forecast = town.fit(rows, cells="grid", model="counts").predict(top=2)
    hotspots, crs = forecast.hotspots(), forecast.cells.crs
    assert hotspots["streets"].tolist() == ["Secret Lane"] * 2
    assert "streets" not in forecast.shareable().hotspots()
    assert with_streets(hotspots, named_streets(DISTRICTS, crs)).equals(hotspots)

    forecast.shareable().save(tmp_path / "run", backdrop=STREETS.to_crs(4326))
    for hotspot in ct.Forecast.load(tmp_path / "run").hotspots().itertuples():
        met = STREETS["name"][STREETS.intersects(hotspot.geometry.buffer(1))]
        assert len(set(hotspot.streets.split(", ")) & set(met)) == 3


@pytest.mark.exhaustive
def test_a_rising_place_is_described_by_its_streets(tmp_path):
    spot = np.array([2500, 540])
    surge = town.table(["2022-10-01", "2022-11-01", "2022-12-01"] * 15, [spot] * 45)
    rows = pd.concat([town.incidents(daily=2).query("category == 'Burglary'"), surge])
    forecast = town.fit(rows, boundary=None, cells=town.network(), model="counts").predict(top=1)
    first = forecast.changes.iloc[0]
    assert first["trend"] == "rising"
    assert first.geometry.distance(shapely.Point(town.CORNER + spot)) < 0.01
    assert first["length_m"] == pytest.approx(first.geometry.length)
    assert "K Ave, " in first["streets"]
    ct.export(forecast, tmp_path, "kml")
    assert "Rising, " in gpd.read_file(tmp_path / "changes.kml")["Name"][0]


@pytest.mark.exhaustive
def test_the_commands_run_on_streets(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    town.incidents().to_csv("rows.csv", index=False)
    STREETS.to_file("streets.gpkg")
    DISTRICTS.to_file("districts.gpkg")
    (tmp_path / "weights.csv").write_text("Burglary,19\nTheft,2\n")
    (tmp_path / "jobs.toml").write_text(
        '[[job]]\ninput = "rows.csv"\nkind = "backtest"\ncells = "streets.gpkg"\nmodel = "counts"\n'
        'against = "grid"\ntest-periods = 1\n'
    )
    fitting = "rows.csv --cells streets.gpkg --model kde --weights weights.csv"
    budget = "--top 3 --areas districts.gpkg --by-need"
    for command, words in {
        f"forecast {fitting} {budget} --until 2022-11 --out a": "3 patrol routes",
        "forecast --config a --shareable --out b": "This copy is for sharing",
        "update a rows.csv --out c": "3 patrol routes that the districts share by need",
        "score a b --incidents rows.csv --out d": "of the length",
        f"backtest {fitting} {budget} --against mesh --test-periods 2 --out e": "on polygons",
        "backtest --config e --out f": "3 patrol routes shared among the districts",
        "batch jobs.toml --out g": "1 done",
    }.items():
        code, printed, said = run(*command.split())
        assert (code, words in " ".join(printed.split())) == (0, True), said + printed
    assert set(pd.read_csv("e/against.csv")["baseline"]) == {"mesh"}

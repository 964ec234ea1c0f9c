"""Attacks that recover places and small counts from a full run, and fail on a shareable one."""

import json
import re
import zipfile

import geopandas as gpd
import numpy as np
import openpyxl
import pandas as pd
import pytest
import shapely
import town
from pages import districts_page, forecast_page
from scipy.spatial import KDTree

import crimetopics as ct
from crimetopics.cells.grid import build_grid
from crimetopics.errors import Notice, warning_lists
from crimetopics.forecast.sharing.pooling import pools
from crimetopics.forecast.sharing.saved import shareable_layers
from crimetopics.hotspots.tables import HotspotTables
from crimetopics.incidents.provenance import Provenance
from crimetopics.report import formatting, wording
from crimetopics.report.gis.export import export
from crimetopics.report.gis.geopackage import write_geopackage
from crimetopics.report.gis.joins import incidents_in_hotspots
from crimetopics.warning_codes import Code

pytestmark = pytest.mark.filterwarnings("ignore::crimetopics.CrimetopicsWarning")

LONE = (3700, 1500)
BEATS = town.shapes(
    [shapely.box(x, y, x + 300, y + 300) for x in range(0, 3000, 300) for y in range(0, 3000, 300)],
    beat=range(100),
)


@pytest.fixture(scope="module")
def rows():
    """About 700 burglaries and 1,400 thefts, and one burglary far from the rest."""
    lone = town.table(["2022-03-01"], [LONE])
    return pd.concat([town.incidents(daily=1.0), lone], ignore_index=True)


@pytest.fixture(scope="module")
def fitted(rows, tmp_path_factory):
    path = tmp_path_factory.mktemp("SECRET") / "SECRET.csv"
    table = rows.assign(street="12 Secret Lane", victim="known")
    table.loc[:2, "victim"] = "SECRET"
    table.to_csv(path, index=False)
    read = ct.read_incidents(path, where="victim!=SECRET", address_column="street")
    provenance = Provenance.from_table(read)
    provenance.warnings.append(Notice(Code.OUTAGE, "a SECRET finding.", "a marked finding."))
    provenance.attach(read)
    return town.fit(read, model="counts", boundary=None)


@pytest.fixture(scope="module")
def full(fitted):
    return fitted.predict(coverage=0.2, areas=town.quarters())


@pytest.fixture(scope="module")
def shared(full):
    return full.shareable()


@pytest.fixture(scope="module")
def folder(shared, tmp_path_factory):
    shared.save(path := tmp_path_factory.mktemp("partners"))
    return path


def counts_in(cells, rows):
    found = shapely.STRtree(cells.geometry.to_numpy()).query(town.points_of(rows), "within")
    return np.bincount(found[1], minlength=len(cells))


def sites_from_edges(cells):
    """By least squares, the points whose bisectors are the cells' shared edges."""
    shapes, equations, sides = shapely.transform(cells, lambda xy: xy - town.CORNER), [], []
    for one, other in shapely.STRtree(shapes).query(shapes, "intersects").T:
        ends = shapely.get_coordinates(shapes[one].intersection(shapes[other]))
        if one < other and len(ends) == 2 and (length := np.hypot(*(ends[1] - ends[0]))) > 1:
            along = (ends[1] - ends[0]) / length
            across = along[::-1] * (1, -1)
            for direction, sign, side in (along, -1, 0), (across, 1, 2 * ends[0] @ across):
                equation = np.zeros((len(shapes), 2))
                equation[one], equation[other] = direction, sign * direction
                equations.append(equation.ravel())
                sides.append(side)
    matrix = np.array(equations)
    normal = matrix.T @ matrix + 1e-10 * np.eye(matrix.shape[1])
    return np.linalg.solve(normal, matrix.T @ sides).reshape(-1, 2)


def counts_from(values, areas, truth):
    """The counts, to one who knows the line that best joins them to the values."""
    known = np.column_stack([values, areas])
    return np.rint(known @ np.linalg.lstsq(known, truth, rcond=None)[0])


def share_recovered(guess, truth):
    small = (truth >= 1) & (truth <= 4)
    assert small.sum() >= 20
    return (guess == truth)[small].mean()


def test_the_edges_give_the_places_of_a_full_run_and_none_of_a_shareable_one(full, folder):
    def found(cells):
        distances, _ = KDTree(town.ADDRESSES).query(sites_from_edges(cells.geometry.to_numpy()))
        return (distances < 0.1).sum()

    assert found(full.cells) > 0.9 * len(full.cells)
    assert found(gpd.read_file(folder / "forecast.gpkg", layer="cells").explode()) == 0


def test_every_corner_lies_on_a_fixed_grid(rows):
    late = town.table(["2022-11-01", "2022-12-01"] * 30, [[2610, 420]] * 60)
    fitted = town.fit(pd.concat([rows, late]), model="counts", boundary=None)
    shared = fitted.predict(coverage=0.05).shareable()
    layers = shared.cells, shared.hotspots(), shared.hotspots(top=2), shared.changes
    for shapes in shared.mesh.outline, *(layer.geometry for layer in layers):
        corners = shapely.get_coordinates(shapes)
        assert len(corners)
        assert not (corners % 250).any()
    assert "rising" in set(shared.changes["trend"])


def test_the_outline_does_not_follow_a_lone_incident(rows, full, shared):
    moved = pd.concat([rows[:-1], town.table(["2022-03-01"], [np.add(LONE, (100, 0))])])
    other = town.forecast(moved, model="counts", boundary=None)
    assert other.mesh.outline.bounds[2] - full.mesh.outline.bounds[2] == pytest.approx(100, abs=10)
    assert other.shareable().mesh.outline.equals(shared.mesh.outline)
    assert shared.cells["expected"].sum() == pytest.approx(full.cells["expected"].sum(), rel=0.02)


def test_a_mesh_given_as_ones_own_cells_is_still_summed_to_squares(rows, full):
    again = town.fit(rows, model="counts", cells=full.mesh, boundary=None).predict()
    assert not (shapely.get_coordinates(again.shareable().cells.geometry) % 250).any()


@pytest.mark.parametrize(
    ("cells", "model", "since"), [("hex", "counts", "2021"), (BEATS, "last_period", "2022-12")]
)
def test_expected_gives_back_the_small_counts_of_a_full_run_only(rows, cells, model, since):
    rows = rows[:-1] if model == "counts" else town.incidents("2022-08", daily=7)
    full = town.forecast(rows, model=model, cells=cells)
    shared, areas = full.shareable(), full.cells["area_m2"]
    assert shared.cells.geometry.equals(full.cells.geometry)
    assert ("beat" in shared.cells) == (cells is BEATS)
    truth = counts_in(full.cells, rows.query("category == 'Burglary' and time >= @since"))
    assert share_recovered(counts_from(full.cells["expected"], areas, truth), truth) == 1
    blind = max(share_recovered(guess, truth) for guess in (1, 2, 3, 4))
    guess = counts_from(shared.cells["expected"], areas, truth)
    assert share_recovered(guess, truth) < blind + 0.1
    bare = shareable_layers(full)[0]["cells"]
    assert share_recovered(counts_from(bare["expected"], areas, truth), truth) < blind + 0.1

    # Whatever the method, cells with one density cannot be told apart.
    alike = pd.Series(truth).groupby((shared.cells["expected"] / areas * 1e6).round(6))
    small = (truth >= 1) & (truth <= 4)
    assert (alike.transform("nunique")[small] > 1).all()
    assert (alike.transform("sum")[small] >= 10).all()
    assert (shared.cells["pooled"] & bare["pooled"])[small].all()
    assert np.corrcoef(shared.cells["expected"], full.cells["expected"])[0, 1] > 0.8


def test_harm_and_incidents_together_do_not_give_a_categorys_count(rows):
    weights = {"Burglary": 20, "Theft": 1}
    full = town.forecast(rows[:-1], category=None, model="counts", cells=BEATS, weights=weights)
    truth = counts_in(BEATS, rows.query("category == 'Burglary'"))

    def recovered(cells):
        burglary = (cells["harm"] - cells["expected"]) / 19
        return share_recovered(counts_from(burglary, cells["area_m2"], truth), truth)

    assert recovered(full.cells) == 1
    assert recovered(full.shareable().cells) < 0.5
    assert recovered(shareable_layers(full)[0]["cells"]) < 0.5


def test_a_category_of_a_few_incidents_has_one_total_whatever_their_number(rows):
    def expected(number):
        months = pd.date_range("2022-06", periods=number, freq="MS")
        table = pd.concat([rows[:-1], town.table(months, town.ADDRESSES[:number], "Arson")])
        weights = {"Burglary": 1, "Theft": 0, "Arson": 50}
        full = town.forecast(table, category=None, model="counts", cells=BEATS, weights=weights)
        return full.shareable().cells["expected_arson"]

    pd.testing.assert_series_equal(expected(2), expected(4))


@pytest.mark.parametrize("counts", [[40, 3, 50, 60], [4, 4, 4, 60], [1, 0, 1, 60]])
def test_quiet_cells_that_would_tell_on_each_other_join_a_busy_one(counts):
    pool = pools(np.array(counts, float), build_grid(shapely.box(0, 0, 200, 200), 100))
    assert pd.Series(counts).groupby(pool).max().min() >= 40


def test_no_count_is_small_and_no_difference_of_two_is(full, shared, folder):
    def counts(forecast):
        summary, hotspots = forecast.summary, forecast.hotspots()
        parts = [
            *(hotspots["recent"], hotspots["year_ago"], forecast.hotspots(0.5)["recent"]),
            *(forecast.districts["incidents"], forecast.changes["recent"]),
            *(forecast.profiles.history.stack(), forecast.profiles.categories.stack()),
            [*summary["periods"].values(), *summary["dropped"].values()],
            [summary["rows"], summary["used"], summary["incidents"]],
        ]
        return pd.concat([pd.Series(part).astype(float) for part in parts]).dropna()

    assert counts(full).between(1, 4).any()
    assert full.summary["dropped"]["not_matching"] == 3
    assert not (counts(shared) % 5).any()
    assert json.loads((folder / "summary.json").read_text()) == shared.summary
    assert "under 5 by a condition" in (folder / "report.html").read_text("utf-8")


@pytest.mark.filterwarnings("ignore:Sparkline")
def test_hidden_is_said_of_just_the_small_counts(rows, shared, folder):
    hotspots, recent = shared.hotspots(), rows.query("category == 'Burglary' and time >= '2022-10'")
    truth = pd.Series(counts_in(hotspots, recent))
    small = truth.between(1, 4)
    assert 0 < small.sum() < len(small)
    assert hotspots["recent"].isna().equals(small)
    assert hotspots["hidden"].str.contains("recent").tolist() == small.tolist()
    assert (hotspots["recent"] - truth).abs().max() <= 2
    heading, *lines = openpyxl.load_workbook(folder / "hotspots.xlsx")["Hotspots"].values
    shown = [line[heading.index("Recent incidents")] for line in lines]
    assert [value == "under 5" for value in shown] == small.tolist()

    short = town.forecast(town.incidents("2022-05", daily=20), model="counts", cells=BEATS)
    report = forecast_page(short.shareable())
    assert set(re.findall("A year earlier</dt><dd>(.*?)<", report)) == {"\N{EN DASH}"}


def test_a_busy_district_is_not_called_quiet_because_another_is(rows):
    areas = town.shapes([shapely.box(0, 0, 3000, 3000), shapely.box(3000, 0, 4500, 3000)])
    fitted = town.fit(rows, model="counts", cells="grid", boundary=areas)
    shared = fitted.predict(coverage=0.1, areas=areas.assign(NAME=["Town", "Moor"])).shareable()
    incidents = shared.districts.set_index("district")["incidents"]
    assert incidents["Town"] > 500
    assert incidents["Moor"] is pd.NA
    briefing = districts_page(shared)
    assert "very few" not in briefing
    assert "no incidents in this district" not in briefing


def test_no_file_has_a_name_a_value_or_a_digest_of_the_input(full, folder):
    secrets = full.summary["input_digest"], full.summary["input_files"][0]["sha256"], "secret"
    assert {path.name for path in folder.glob("[!.]*")} == {
        *("report.html", "briefing.html", "forecast.gpkg", "hotspots.xlsx"),
        *("map.png", "summary.json"),
    }
    for path in folder.iterdir():
        parts = [path.read_bytes()]
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                parts = [*map(archive.read, archive.namelist())]
        for secret in secrets:
            assert not any(secret.encode() in part.lower() for part in parts), path.name


def test_what_is_new_is_withheld_until_it_is_marked_safe(fitted, monkeypatch):
    def widened(make):
        return lambda *given: make(*given).assign(novel="NEW")

    for name in "hotspot_table", "district_table", "trend_table":
        monkeypatch.setattr(HotspotTables, name, widened(getattr(HotspotTables, name)))
    full = fitted.predict(coverage=0.2, areas=town.quarters())
    for part in full.summary, full.summary["settings"], full.summary["reading"]:
        part["novel"] = "NEW"
    full.summary["warnings"] += ["a NEW finding."]
    shared = full.shareable()
    assert "NEW" not in json.dumps(shared.summary)
    assert "a marked finding." in shared.summary["warnings"]
    assert any("withholds a warning" in text for text in shared.summary["warnings"])
    assert "novel" in full.hotspots()
    assert "novel" not in [*shared.hotspots(), *shared.districts, *shared.changes]


def test_topics_effects_and_draws_stay_behind(rows):
    full = town.forecast(rows[:-1], model="topics", topics=2, cells=BEATS)
    shared = full.shareable()
    assert full.draws()
    assert "topic_1" in full.cells
    assert not shared.draws()
    assert not shared.cells.filter(like="topic").size + shared.effects.size
    assert shared.proportions.empty
    with pytest.raises(ct.InputError, match="shareable forecast has no topics"):
        shared.plot_topics()


def test_a_shareable_run_is_scored_followed_and_exported(fitted, shared, folder, tmp_path):
    came = town.incidents("2023-01-01", "2023-01-31", seed=1).assign(victim="known")
    scores = ct.score(folder, came).scores
    assert scores["pai"].iloc[0] > 1.5
    assert np.isfinite(scores["log_score"]).all()
    later = fitted.predict(start="2023-02", coverage=0.2, areas=town.quarters(), previous=folder)
    assert (later.shareable().hotspots()["runs_flagged"] == 2).mean() > 0.8
    export(folder, tmp_path, "csv", areas=BEATS[:50])
    record = json.loads((tmp_path / "export.json").read_text())
    assert record["shareable"]
    assert "lie outside the areas" in record["warnings"][0]


def test_a_folder_is_exported_as_its_shareable_forecast(fitted, full, shared, tmp_path):
    (run := tmp_path / "run").mkdir()
    fitted.save(run / "model.crimetopics")
    write_geopackage(full, run / "forecast.gpkg")
    (run / "summary.json").write_text(json.dumps(full.summary))
    export(run, tmp_path / "out", "parquet", shareable=True)
    cells = gpd.read_parquet(tmp_path / "out" / "cells.parquet")
    assert cells["expected"].tolist() == pytest.approx(shared.cells["expected"].tolist())
    hotspots = gpd.read_parquet(tmp_path / "out" / "hotspots.parquet")
    assert hotspots["recent"].equals(shared.hotspots()["recent"])

    (run / "model.crimetopics").unlink()
    export(run, tmp_path / "bare", "parquet", shareable=True)
    cells, hotspots, districts = (
        gpd.read_parquet(tmp_path / "bare" / f"{name}.parquet")
        for name in ("cells", "hotspots", "districts")
    )
    assert not (shapely.get_coordinates(cells.geometry) % 250).any()
    assert cells["expected"].sum() == pytest.approx(shared.cells["expected"].sum())
    assert hotspots["expected"].sum() == pytest.approx(shared.hotspots()["expected"].sum(), rel=0.2)
    assert districts["hotspot_expected"].sum() == pytest.approx(hotspots["expected"].sum())
    assert districts["incidents"].equals(shared.districts["incidents"])
    assert set(cells["district"].dropna()) == set(districts["district"])
    record = json.loads((tmp_path / "bare" / "export.json").read_text())
    assert "a marked finding." in record["run_warnings"]


def test_a_default_point_is_still_warned_of_but_neither_placed_nor_exported(rows, tmp_path):
    heap = rows.sample(300, random_state=0).assign(
        **town.table(["2022"], [[900, 2000]]).iloc[0, 1:3]
    )
    table = pd.concat([rows.assign(street="Mill Lane"), heap.assign(street="UNKNOWN")])
    table.to_csv(path := tmp_path / "rows.csv", index=False)
    read = ct.read_incidents(path, address_column="street")
    full = town.forecast(read, model="counts", cells=BEATS)
    place = f"{heap['latitude'].iloc[0]:.6f}"[:6]
    assert place in " ".join(full.summary["warnings"])
    summary = full.shareable().summary
    assert "default point" in " ".join(summary["warnings"])
    assert place not in json.dumps(summary)
    assert full.hotspots().intersects(shapely.Point(np.add(town.CORNER, (900, 2000)))).any()
    assert set(incidents_in_hotspots(full, read)["street"]) == {"Mill Lane"}


def test_officers_read_no_flag(fitted):
    forecast = fitted.predict(areas=town.quarters())
    notices = [
        Notice(Code.STRAY_PLACES, "rows were set aside. --boundary can keep them. Ask why."),
        Notice(Code.VAGUE_TIMES, "any --hours are too high.", "some hours are too high."),
    ]
    forecast.summary |= warning_lists(notices)
    assert wording.cautions(forecast.summary)[-2:] == [
        "rows were set aside. Ask why.",
        "some hours are too high.",
    ]
    for page in forecast_page(forecast), districts_page(forecast):
        assert not re.search(
            r"--[a-z]|crimetopics \w+</code>", re.search("(?s)<body>.*</main>", page)[0]
        )


def test_a_category_without_places_is_named_and_all_are_not_claimed(rows):
    forecast = town.forecast(rows, category=None, model="counts", cells=BEATS)
    assert wording.subject(forecast.summary) == "All categories"
    pooled = forecast.summary | {"settings": forecast.summary["settings"] | {"category": ["*r*"]}}
    assert wording.subject(pooled) == "*r*"
    pooled["settings"] = pooled["settings"] | {"category": ["Theft - *"]}
    assert wording.subject(pooled) == "Theft (all kinds)"
    names = ["Rape", *(f"Offence {number}" for number in range(30))]
    forecast.summary["unlocated_categories"] = dict.fromkeys(names, 41)
    subject, report = wording.subject(forecast.summary), forecast_page(forecast)
    assert subject.startswith("2 categories (without Rape, Offence 0, Offence 1 and 28 more")
    assert "All categories" not in report
    assert "Offence 29 (41 rows)" in report


@pytest.mark.parametrize(("chance", "words"), [(1e-4, "under 1%"), (0.5, "50%"), (1, "over 99%")])
def test_a_chance_is_never_a_certainty(chance, words):
    assert formatting.chance(chance) == words


def test_an_export_without_a_model_does_not_count_the_cells_that_it_replaced(fitted):
    forecast = fitted.predict(coverage=0.01)
    counted = f"of the {len(forecast.cells)} cells"
    assert counted in " ".join(forecast.summary["warnings"])
    said = " ".join(shareable_layers(forecast)[1]["warnings"])
    assert "few cells are flagged" in said
    assert counted not in said

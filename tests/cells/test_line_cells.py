"""Forecasts, scores and backtests on the segments of a grid of streets."""

import numpy as np
import pytest
import shapely
import town
from matplotlib.figure import Figure

import crimetopics as ct

BLOCK = 250
TOY = town.network(BLOCK)
ROWS = town.incidents()
PAST, LATER = ROWS[ROWS["time"] < "2022-12"], ROWS[ROWS["time"] >= "2022-12"]
OWN_MAP = town.shapes([shapely.box(600, 1900, 1100, 2400)])
# Two streets cross the own map each way.
OWN_LENGTH = 4 * 500


@pytest.fixture(scope="module")
def kde():
    return town.fit(PAST, boundary=None, cells=TOY, model="kde")


def burglaries(rows):
    """The segment of each burglary that is near one."""
    points = town.points_of(rows[rows["category"] == "Burglary"])
    cell = TOY.locate(shapely.get_coordinates(points))
    return cell[cell >= 0]


def test_the_default_blend_flags_a_share_of_the_length_where_the_risk_is():
    bars = town.shapes([shapely.Point(town.HOTSPOT).buffer(300)])
    fitted = town.fit(PAST, boundary=None, cells=TOY, covariates={"bars": bars})
    forecast = fitted.predict(coverage=0.05)
    cells, hotspots, summary = forecast.cells, forecast.hotspots(), forecast.summary

    assert fitted.counts_.sum() == len(burglaries(PAST))
    assert list(forecast.effects.index[[0, -1]]) == ["category: Theft", "bars"]
    assert summary["settings"]["cells"] == "streets"
    assert summary["study_area"]["length_km"] == 78
    assert 3.9 - BLOCK / 1000 < summary["hotspots"]["length_km"] <= 3.9
    assert hotspots["length_m"].tolist() == pytest.approx(hotspots.length.tolist())
    densities = 1000 * hotspots["expected"] / hotspots["length_m"]
    assert hotspots["expected_per_km"].tolist() == pytest.approx(densities.tolist())
    assert not [name for name in (*cells, *hotspots, *forecast.changes) if "m2" in name]
    assert hotspots.geometry[0].distance(shapely.Point(town.CORNER + town.HOTSPOT)) < BLOCK
    truth = np.bincount(burglaries(town.incidents(seed=1)), None, len(TOY))
    assert truth[cells["hotspot"]].sum() > 0.2 * truth.sum()


def test_patrol_areas_are_connected_streets_of_so_many_km_in_each_district(kde):
    districts = town.quarters()
    forecast = kde.predict(top=2, patrol_size=(0.5, 1.5), areas=districts)
    hotspots, polygons = forecast.hotspots(), districts.set_index("NAME").geometry

    assert hotspots["district"].value_counts().tolist() == [2] * 4
    assert hotspots["length_m"].between(500, 1500).all()
    assert set(hotspots.buffer(0.01).geom_type) == {"Polygon"}
    assert hotspots.within(polygons[hotspots["district"]].buffer(BLOCK / 2), align=False).all()
    assert forecast.districts["hotspot_length_m"].sum() == pytest.approx(hotspots.length.sum())
    with pytest.raises(ct.InputError, match=r"the smallest cell has 0\.083 km, and"):
        kde.predict(top=1, patrol_size=0.05)


def test_hotspots_keep_their_ids_and_count_the_incidents_beside_them(kde):
    first = kde.predict(coverage=0.05)
    second = kde.predict(start="2023-01", coverage=0.05, previous=first)
    assert second.hotspots()["runs_flagged"][0] == 2
    recent = burglaries(PAST[PAST["time"] >= "2022-09"])
    assert first.hotspots()["recent"].sum() == first.cells["hotspot"][recent].sum()


def test_a_forecast_and_own_polygons_are_scored_by_length(kde):
    forecast = kde.predict(coverage=0.05)
    review = ct.score({"streets": forecast, "own": OWN_MAP}, LATER)
    issued = review.scores[review.scores["layout"] == "as issued"].set_index("map")
    observed = burglaries(LATER)

    assert issued["incidents"].tolist() == [(LATER["category"] == "Burglary").sum()] * 2
    assert issued.loc["streets", "hits"] == forecast.cells["hotspot"][observed].sum()
    assert issued.loc["own", "length_km"] == OWN_LENGTH / 1000
    assert issued.loc["own", "coverage"] == pytest.approx(OWN_LENGTH / 78_000)
    assert review.hotspots["length_m"].sum() == pytest.approx(1000 * issued["length_km"].sum())
    assert review.summary["study_length_km"] == 78
    assert "of the length" in review.verdict


def test_a_backtest_scores_every_model_by_length():
    settings = {"cells": TOY, "model": "kde"}
    patrols = {"top": 2, "patrol_size": (0.5, 1.5)}
    backtest = town.backtest(ROWS, 1, settings=settings, boundary=None, own_map=OWN_MAP, **patrols)
    scores = backtest.scores.set_index("model")

    assert set(scores["incidents"]) == {(LATER["category"] == "Burglary").sum()}
    assert scores.loc["own_map", "coverage"] == pytest.approx(OWN_LENGTH / 78_000)
    assert (scores.loc["kde", "pai"] > 2).all()
    assert backtest.layouts.set_index("model").loc["kde", "coverage"] <= 3 / 78
    assert "of the length" in backtest.verdict


def test_a_layer_of_lines_is_read_stored_and_drawn(kde, tmp_path):
    town.fit(PAST, boundary=None, cells=town.streets(), model="kde").save(
        tmp_path / "m.crimetopics"
    )
    forecast = ct.Forecaster.load(tmp_path / "m.crimetopics").predict(coverage=0.05)
    assert forecast.cells.equals(kde.predict(coverage=0.05).cells)
    shading = forecast.plot(Figure().add_subplot()).collections[0]
    assert len(shading.get_segments()) == len(TOY)
    assert shading.colorbar.ax.get_ylabel() == "Expected incidents per km"


def test_what_only_polygons_can_do_is_refused(kde):
    forecast = kde.predict(coverage=0.05)
    with pytest.raises(ct.InputError, match="shareable"):
        forecast.shareable()
    with pytest.raises(ct.InputError, match="nobody lives in hotspots that are lines"):
        kde.predict(coverage=0.05, population=town.quarters(population=[100] * 4))
    squares = town.forecast(PAST, cells="grid", model="counts")
    with pytest.raises(ct.InputError, match="a share of length and another's of area"):
        ct.score([forecast, squares], LATER)

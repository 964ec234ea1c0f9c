import json
from concurrent.futures import ThreadPoolExecutor

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
import town
from geopandas.testing import assert_geodataframe_equal

import crimetopics as ct


@pytest.fixture(scope="module")
def rows():
    return town.incidents()


@pytest.fixture(scope="module")
def fitted(rows):
    return town.fit(rows)


@pytest.fixture(scope="module")
def forecast(fitted):
    return fitted.predict(coverage=0.1)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"topics": 2, "lam": 0.2},
        {"model": "topics", "topics": 2},
        {"model": "topics", "topics": 2, "lam": 0.3},
        {"model": "paper", "topics": 2, "chains": 1},
        {"model": "counts"},
        {"model": "kde", "cells": "grid"},
        {"model": "self_exciting", "cells": "hex", "cell_size": 200},
    ],
    ids=str,
)
@pytest.mark.one_in(2)
def test_every_model_finds_the_true_rates_and_brackets_what_comes(rows, settings):
    forecast = town.forecast(rows, **settings)
    cells, truth = forecast.cells, town.true_counts(forecast.mesh, 5 * 31)
    assert cells["expected"].sum() == pytest.approx(5 * 31, rel=0.1)
    assert ct.l1_distance(cells["expected"], truth) < 0.35
    assert forecast.hotspots().geometry[0].contains(shapely.Point(town.HOTSPOT + town.CORNER))
    came = np.random.default_rng(0).poisson(truth, (200, len(truth)))
    bounds = cells[["lower_90", "upper_90"]].to_numpy().T
    assert ((bounds[0] <= came) & (came <= bounds[1])).mean() > 0.9
    assert cells["incident_probability"].mean() == pytest.approx((came > 0).mean(), rel=0.15)
    sure, ruled_out = (cells["hotspot_probability"][cells["hotspot"] == x] for x in (True, False))
    assert sure.mean() > 0.6 > 0.1 > ruled_out.mean()


def test_the_blend_is_closer_to_the_truth_than_its_own_counts(fitted, forecast):
    truth = town.true_counts(forecast.mesh, 1)
    own = ct.l1_distance(fitted.counts_.sum(axis=0), truth)
    assert ct.l1_distance(forecast.cells["expected"], truth) < 0.85 * own
    weights = pd.DataFrame(forecast.summary["weights"])
    assert weights[["weight", "in_sparse_cells", "in_busy_cells"]].sum().tolist() == pytest.approx(
        [1] * 3
    )


def test_the_blend_follows_a_hotspot_that_has_moved():
    moved = town.RISK[::-1]
    rows = pd.concat(
        [town.incidents(last="2022-03-31"), town.incidents("2022-04-01", risk=moved, seed=1)]
    )
    blend, counts = (town.forecast(rows, model=model) for model in ("blend", "counts"))
    truth = np.bincount(blend.mesh.locate(town.ADDRESSES + town.CORNER), moved, len(blend.mesh))
    errors = [ct.l1_distance(one.cells["expected"], truth) for one in (blend, counts)]
    assert errors[0] < 0.6 * errors[1]


def test_the_blend_follows_a_place_that_is_busy_each_summer():
    rows = town.incidents("2019-01-01", "2022-06-30")
    summers = pd.to_datetime([f"{year}-07-01" for year in (2019, 2020, 2021)]).repeat(60)
    rows = pd.concat([rows, town.table(summers, [[2500, 500]] * 180)])
    fitted = town.fit(rows)
    beach = fitted.mesh_.locate([town.CORNER + np.array([2500, 500])])[0]
    july, january = (fitted.predict(start=start, coverage=0.1) for start in ("2022-07", "2023-01"))
    assert july.cells["expected"][beach] > 3 * january.cells["expected"][beach]


def test_dates_and_hotspots_agree_across_outputs(forecast):
    summary, cells, hotspots = forecast.summary, forecast.cells, forecast.hotspots()
    dates = {"data_end": "2022-12-31", "start": "2023-01-01", "end": "2023-01-31"}
    for output in summary, cells.iloc[0], hotspots.iloc[0]:
        assert {key: output[key] for key in dates} == dates
    flagged = cells[cells["hotspot"]]
    assert hotspots.area.sum() == pytest.approx(flagged.area.sum())
    assert hotspots["expected"].sum() == pytest.approx(summary["hotspots"]["expected"], rel=1e-4)
    assert hotspots["expected"].is_monotonic_decreasing
    assert 0.09 < summary["hotspots"]["coverage"] <= 0.1
    assert forecast.hotspots(0.3).area.sum() == pytest.approx(0.3 * town.SIDE**2, rel=0.05)
    assert summary["used"] + sum(summary["dropped"].values()) == summary["rows"]


def test_a_later_and_longer_forecast_totals_its_months(fitted):
    spring = fitted.predict(3, start="2023-03", coverage=0.1).summary
    assert (spring["start"], spring["end"]) == ("2023-03-01", "2023-05-31")
    assert spring["total"]["expected"] == pytest.approx(5 * 92, rel=0.1)
    with pytest.raises(ct.InputError, match='until="2022-05"'):
        fitted.predict(start="2022-06")
    with pytest.warns(ct.CrimetopicsWarning, match="13 months after the data"):
        fitted.predict(start="2024-01", coverage=0.1)
    with pytest.warns(ct.CrimetopicsWarning, match="is flagged at a coverage of 0.5%"):
        fitted.predict(coverage=0.005)


def test_one_seed_gives_one_result_whatever_the_threads_the_row_order_or_other_fits(rows):
    def run(job):
        table, settings = job
        forecaster = ct.Forecaster("Burglary", topics=2, **town.QUICK, **settings)
        return forecaster.fit(table, boundary=town.BOUNDARY).predict(coverage=0.1)

    shuffled = rows.sample(frac=1, random_state=0)
    jobs = [(rows, {"threads": 1}), (shuffled, {"threads": 4}), (rows, {"random_state": 1})]
    with town.short_chains(), ThreadPoolExecutor(3) as pool:
        first, same, other = pool.map(run, jobs)
    assert first.cells.equals(same.cells)
    assert first.summary == same.summary
    assert not first.cells["expected"].equals(other.cells["expected"])


def test_short_chains_are_said_not_to_have_converged(rows):
    with pytest.warns(ct.ConvergenceWarning, match="Raise --burn-in and --samples"):
        fitted = ct.Forecaster("Burglary", burn_in=0, samples=20).fit(rows)
    summary = fitted.predict(coverage=0.1).summary
    assert not summary["diagnostics"]["converged"]
    assert "not converged" in summary["warnings"][0]


def test_topics_are_numbered_by_falling_size(rows):
    forecast = town.forecast(rows, model="topics", topics=2)
    shares = [topic["share"] for topic in forecast.summary["topics"]]
    totals = list(forecast.summary["periods"].values())
    assert shares == sorted(shares, reverse=True)
    assert np.average(forecast.proportions, 0, totals) == pytest.approx(shares)
    assert forecast.cells[["topic_1", "topic_2"]].sum().tolist() == pytest.approx([1, 1])


def test_saved_files_read_back_and_a_baseline_leaves_no_stale_topics(rows, forecast, tmp_path):
    forecast.save(tmp_path)
    cells = gpd.read_file(tmp_path / "forecast.gpkg", layer="cells")
    assert_geodataframe_equal(cells, forecast.cells, check_like=True, check_geom_type=False)
    assert json.loads((tmp_path / "summary.json").read_text()) == forecast.summary
    assert (tmp_path / "topics.png").exists()
    town.forecast(rows, model="counts").save(tmp_path)
    assert {path.name for path in tmp_path.glob("[!.]*")} == {
        "forecast.gpkg",
        "hotspots.xlsx",
        "map.png",
        "model.crimetopics",
        "report.html",
        "summary.json",
    }


def test_plots_name_the_dates(forecast):
    assert "1 January 2023 to 31 January 2023" in forecast.plot().get_title("left")
    assert "31 December 2022" in forecast.plot_topics()[0].figure.get_suptitle()


def test_own_polygons_keep_their_order_and_columns(rows, tmp_path):
    boxes = [
        shapely.box(x, y, x + 500, y + 500)
        for x in range(2000, -1, -500)
        for y in range(0, 3000, 500)
    ]
    beats = town.shapes(
        boxes, beat=[f"B{n}" for n in range(30)], Start="earlier", shift=pd.Timedelta(hours=8)
    )
    forecast = town.fit(rows, boundary=None, cells=beats.to_crs(4326)).predict(coverage=0.5)
    forecast.save(tmp_path)
    assert (
        gpd.read_file(tmp_path / "forecast.gpkg", layer="cells")["beat"].tolist()
        == beats["beat"].tolist()
    )
    assert (forecast.cells["Start_"] == "earlier").all()
    assert forecast.cells["beat"][forecast.cells["expected"].idxmax()] == "B22"
    east = gpd.GeoSeries.from_xy(rows["longitude"], rows["latitude"], crs=4326).to_crs(town.CRS).x
    assert forecast.summary["dropped"]["outside_cells"] == (east > town.CORNER[0] + 2500).sum()


def test_strays_are_set_aside_without_a_boundary(rows):
    strays = town.table(["2022-05-01"] * 2, [[300_000, 0], [0, -90_000]])
    summary = town.forecast(pd.concat([rows, strays]), boundary=None, model="counts").summary
    assert summary["dropped"]["stray"] == 2
    assert summary["study_area"]["area_km2"] < 12


@pytest.mark.parametrize("model", ["blend", "topics", "kde"])
def test_a_handful_of_incidents_at_one_place_gives_finite_numbers(model):
    rows = town.table(["2022-01-01", "2022-02-01", "2022-03-01"], [[100, 100]] * 3)
    with pytest.warns(ct.CrimetopicsWarning) as caught:
        forecast = town.forecast(rows, boundary=None, model=model, topics=2)
    assert "only 3 incidents in 3 months" in str(caught[0].message)
    assert np.isfinite(forecast.cells.select_dtypes("number")).all(axis=None)
    assert 0.3 < forecast.summary["total"]["expected"] < 3
    json.dumps(forecast.summary, allow_nan=False)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"lam": 1}, "lambda is 1"),
        ({"lam": -0.1}, "at least 0 and below 1"),
        ({"topics": 0}, "topics is 0"),
        ({"samples": 2.5}, "whole number"),
        ({"model": "best"}, "Choose from blend"),
        ({"period": "year"}, "month, week or day"),
        ({"cells": "hexagons"}, "mesh, grid, hex or a GIS file"),
        ({"cell_size": 100}, "only to --cells grid"),
        ({"max_edge": 50}, "longer than the cutoff"),
        ({"model": "paper", "covariates": town.BOUNDARY}, "takes no covariates"),
    ],
)
def test_bad_settings_are_refused_at_once(settings, message):
    with pytest.raises(ct.InputError, match=message):
        ct.Forecaster(**settings)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: rows.replace("Burglary", "Burglaries"), 'Did you mean "Burglaries"'),
        (lambda rows: rows.query("category == 'Theft' or time < '2022'"), "--until 2021-12"),
        (lambda rows: rows.query("time < '2021-03'"), "too few periods"),
        (lambda rows: rows.query("category == 'Theft' or time > '2022-11-15'"), "too short"),
        (lambda rows: rows.assign(longitude=np.nan), "no coordinates"),
        (lambda rows: rows.assign(longitude=rows["longitude"] + 1), "lies within the boundary"),
        (lambda rows: rows.drop(columns="time"), "lacks time"),
        (lambda rows: rows.iloc[:0], "no dated rows"),
    ],
)
@pytest.mark.filterwarnings("ignore:the categories change")
@pytest.mark.filterwarnings("ignore:nothing is reported", "ignore:the forecast rests on")
def test_bad_tables_are_refused(rows, change, message):
    with pytest.raises(ct.InputError, match=message):
        town.fit(change(rows))


def test_signs_tell_categories_apart_and_codes_can_name_them(rows):
    for names in ("Theft > $500", "Theft < $500"), (23, 24):
        renamed = rows.assign(category=np.where(rows["category"] == "Burglary", *names))
        assert (
            town.fit(renamed, names[0], model="counts").counts_.sum()
            == (rows["category"] == "Burglary").sum()
        )


def test_predicting_needs_a_fit():
    with pytest.raises(ct.InputError, match="Call fit"):
        ct.Forecaster().predict()

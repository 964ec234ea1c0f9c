import warnings

import netCDF4
import numpy as np
import pandas as pd
import pytest
import shapely
import town

import crimetopics as ct
from crimetopics.incidents.categories import read_weights

ROBBERS = np.array([2400, 600])
WEIGHTS = {"burglary": 1, "Theft": 0, "ROBBERY": 50}


@pytest.fixture(scope="module")
def rows():
    risk = np.exp(-((town.ADDRESSES - ROBBERS) ** 2).sum(axis=1) / 2 / 200**2)
    robbery = town.incidents(daily=0.5, risk=risk, seed=1).query("category == 'Burglary'")
    return pd.concat([town.incidents(), robbery.assign(category="Robbery")], ignore_index=True)


@pytest.fixture(scope="module")
def fitted(rows):
    return town.fit(rows, category=None, weights=WEIGHTS)


def test_cells_are_ranked_by_the_weighted_sum_of_each_categorys_forecast(fitted):
    forecast = fitted.predict(coverage=0.05)
    cells, first = forecast.cells, forecast.hotspots().iloc[0]
    burglary, robbery = cells["expected_burglary"], cells["expected_robbery"]
    assert [burglary.sum(), robbery.sum()] == pytest.approx([155, 15.5], rel=0.2)
    assert cells["harm"].to_numpy() == pytest.approx(burglary + 50 * robbery)
    assert cells["expected"].to_numpy() == pytest.approx(burglary + robbery)
    assert first.geometry.distance(shapely.Point(ROBBERS + town.CORNER)) < 100
    assert "Robbery" in first["categories"]
    assert forecast.summary["categories"] == ["Burglary", "Robbery"]

    hotspots = fitted.predict(top=6).hotspots()
    assert (hotspots["harm_lower_90"] >= hotspots["lower_90"] - 1).all()
    assert (hotspots["lower_90"] > 5).any()
    rng = np.random.default_rng(0)
    chance = rng.poisson(burglary.sum(), 9999) + 50 * rng.poisson(robbery.sum(), 9999)
    harm, (low, high) = forecast.summary["harm"], np.quantile(chance, [0.05, 0.95])
    assert 0.9 < (harm["upper_90"] - harm["lower_90"]) / (high - low) < 1.5
    assert harm["in_hotspots"] == pytest.approx(forecast.hotspots()["harm"].sum())


@pytest.mark.exhaustive
def test_categories_whose_chains_ran_for_different_times_are_saved_together(rows, tmp_path):
    weights = {"Burglary": 1, "Theft": 0, "Robbery/mugging": 50}
    with town.short_chains():
        fitted = ct.Forecaster(weights=weights, topics=1, cells="grid", cell_size=500)
        fitted.fit(rows.replace({"Robbery": "Robbery/mugging"}))
    (forecast := fitted.predict(top=2)).save(tmp_path)
    ran = forecast.summary["diagnostics"]["categories"].values()
    assert len({one["samples"] for one in ran}) == 2
    with netCDF4.Dataset(tmp_path / "draws.nc") as file:
        for name in "smoothness_of_burglary", "smoothness_of_robbery_mugging":
            assert np.array_equal(file["posterior"][name][:], forecast.draws()[name])


def test_weights_never_enter_a_fit(rows, fitted, tmp_path):
    town.fit(rows, category=None, weights=WEIGHTS | {"ROBBERY": 2}).save(tmp_path / "model")
    heavy, light = (
        one.predict(coverage=0.1).cells for one in (fitted, ct.Forecaster.load(tmp_path / "model"))
    )
    assert heavy.filter(like="expected").equals(light.filter(like="expected"))
    assert not heavy["hotspot"].equals(light["hotspot"])


def test_a_backtest_scores_the_weighted_sum(rows):
    result = ct.Forecaster(model="kde", weights=WEIGHTS).backtest(rows, 1, boundary=town.BOUNDARY)
    came = rows[(rows["time"] == "2022-12-01") & (rows["category"] != "Theft")]
    weights = came["category"].map({"Burglary": 1, "Robbery": 50})
    cell = result.mesh.locate(shapely.get_coordinates(town.points_of(came)))
    observed, areas = np.bincount(cell, weights, len(result.mesh)), result.mesh.areas
    row = result.scores.query("model == 'counts' & coverage == 0.05").iloc[0]
    assert (row["incidents"], row["harm"]) == (len(came), weights.sum())
    expected = result.expected["counts", "2022-12"]
    assert row["hit_rate"] == pytest.approx(ct.hit_rate(expected, observed, areas, 0.05))
    assert expected.sum() == pytest.approx(155 + 50 * 15.5, rel=0.2)
    assert "of the harm" in result.verdict


def test_a_category_with_one_incident_borrows_the_pooled_map(rows, tmp_path):
    rare = pd.concat([rows, town.table(["2021-05-01"], [[100, 100]], "Homicide")])
    with pytest.warns(ct.CrimetopicsWarning, match="incidents of Homicide for a map of their own"):
        fitted = town.fit(rare, category=None, model="counts", weights=WEIGHTS | {"Homicide": 999})
    fitted.save(tmp_path / "model")
    cells = ct.Forecaster.load(tmp_path / "model").predict(coverage=0.1).cells
    assert cells.equals(fitted.predict(coverage=0.1).cells)
    assert 0.005 < cells["expected_homicide"].sum() < 0.3


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ({"Burglary": 1, "Robbery": 2, "Thefts": 3}, "none for 'Theft'.*'Thefts', which the data"),
        (dict.fromkeys(WEIGHTS, 0), "every category has the weight 0"),
        ({"Burglary": -1}, 'the weight "-1"'),
        ({"Burglary": 1, "burglary": 2}, "two different weights"),
        ({}, "no category"),
        ("absent.csv", "cannot read the file of weights absent.csv"),
    ],
)
def test_bad_weights_are_refused(rows, weights, message):
    with pytest.raises(ct.InputError, match=message), warnings.catch_warnings(action="ignore"):
        town.fit(rows, category=None, weights=weights)


@pytest.mark.parametrize(
    "text",
    [
        'Burglary,19\n"Arson, damage",2.5\n',
        "\ufeffHarm index\r\n\r\nCrime type;Weight\r\nBurglary;19\r\nArson, damage;2,5\r\n;\r\n",
        "Code\tHarm score\tOffence\n28\t19\tBurglary\n56\t2.5\tArson, damage\n",
    ],
)
def test_files_of_weights_are_read_as_people_save_them(text, tmp_path):
    (tmp_path / "weights.csv").write_bytes(text.encode())
    assert read_weights(tmp_path / "weights.csv") == {"Burglary": 19, "Arson, damage": 2.5}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('a,b\nBurglary,19\nHomicide,"5,475"', "no separator of thousands"),
        ("a,b\nBurglary,19\nHomicide,5,475", "Homicide,5,475.* beyond the last column"),
        ("a;b\nBurglary;19,5\nHomicide;5.475", "no separator of thousands"),
        ("a,b\nBurglary,19\nHomicide,high", '"Homicide" has the weight "high"'),
    ],
)
def test_a_weight_is_never_guessed(text, message, tmp_path):
    (tmp_path / "weights.csv").write_text(text)
    with pytest.raises(ct.InputError, match=message):
        read_weights(tmp_path / "weights.csv")


def test_a_workbook_and_a_table_give_the_same_weights(tmp_path):
    table = pd.DataFrame({"code": [101, 205], "weight": [19, 2.5]})
    table.to_excel(tmp_path / "weights.xlsx", index=False)
    assert read_weights(tmp_path / "weights.xlsx") == read_weights(table) == {"101": 19, "205": 2.5}

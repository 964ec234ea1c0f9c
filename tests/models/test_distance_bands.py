import numpy as np
import pytest
import shapely
import town
from scipy.spatial import KDTree

from crimetopics.models.covariates import bands_of, read_covariates

STREETS = town.network()
MONTHS = [f"2022-{month:02}-01" for month in range(1, 13)]
BARS, SCHOOLS = np.random.default_rng(0).uniform(0, town.SIDE, (2, 20, 2))


def layer(points):
    return town.shapes(shapely.points(points))


def incidents(rates, seed=0):
    rng, centres = np.random.default_rng(seed), STREETS.centres - town.CORNER
    points = rng.choice(centres, 4000, p=rates / rates.sum()) + rng.uniform(-9, 9, (4000, 2))
    return town.table(rng.choice(MONTHS, 4000), points)


def within(points, band):
    return KDTree(points + town.CORNER).query(STREETS.centres)[0] <= band


def test_a_known_band_and_its_risk_are_found_and_only_a_clear_one_enters_the_model():
    rows = incidents(np.where(within(BARS, 200), 3.0, 1.0))
    layers = {"bars": layer(BARS), "schools": layer(SCHOOLS)}
    forecast = town.forecast(rows, boundary=None, cells=STREETS, covariates=layers, model="topics")
    bars, schools = (forecast.relative_risks.loc[name] for name in layers)

    assert bars["within_m"] == 200
    assert 2.5 < bars["lower_90"] < 3 < bars["upper_90"] < 3.5
    assert bars["coverage"] == pytest.approx(within(BARS, 200).mean(), abs=1e-3)
    assert schools["lower_90"] < 1 < schools["upper_90"]
    assert forecast.effects.index[-3:].tolist() == ["bars", "schools", "bars: within 200 m"]
    assert forecast.effects.loc["bars: within 200 m", "lower_90"] > 0.3


def test_layers_that_mean_nothing_seldom_seem_to_where_incidents_cluster():
    rng = np.random.default_rng(1)
    rates = rng.lognormal(0, 1, len(STREETS)) * (1 + 4 * within(BARS[:6], 300))
    data = town.fit(incidents(rates), boundary=None, cells=STREETS, model="counts")._state()[1].data
    noise = read_covariates([*map(layer, rng.uniform(0, town.SIDE, (10, 20, 2)))])
    assert sum(bands_of(data, [one])[0].is_clear for one in noise) <= 2


def test_a_street_has_the_lines_and_polygons_beside_it():
    route, park = shapely.LineString([(0, 8), (250, 8)]), shapely.box(20, 260, 230, 490)
    cell = STREETS.locate(np.array([(125, 0), (125, 250), (125, 750)]) + town.CORNER)
    lines, polygons = read_covariates([town.shapes([route]), town.shapes([park])])
    assert lines.on(STREETS)[cell] == pytest.approx(np.log([0.833 + 0.5, 0.5, 0.5]), abs=1e-3)
    assert polygons.on(STREETS)[cell] == pytest.approx([0, 15 / 50, 0])
    assert polygons.distances(STREETS)[cell] == pytest.approx([260, 10, 260])

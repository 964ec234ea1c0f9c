import numpy as np
import pytest
import shapely
import town
from shapely import box

import crimetopics as ct
from crimetopics.models.covariates import read_covariates

FOUR = ct.Mesh.from_polygons(town.shapes([box(x, 0, x + 100, 100) for x in range(0, 400, 100)]))
POINTS = town.shapes(shapely.points([[10, 10], [20, 20], [250, 50], [999, 0]]), seats=[1, 2, 7, 9])
ZONES = town.shapes([box(0, 0, 150, 100), box(150, 0, 250, 100)], income=[10, -20])


@pytest.mark.parametrize(
    ("layer", "values"),
    [
        (POINTS, np.log([2.5, 0.5, 1.5, 0.5])),
        ((POINTS, "seats"), np.log([3.5, 0.5, 7.5, 0.5])),
        (town.shapes([shapely.LineString([(50, 50), (220, 50)])]), np.log([1, 1.5, 0.7, 0.5])),
        (ZONES, [1, 1, 0.5, 0]),
        ((ZONES.to_crs(4326), "income"), [10, -5, -20, -2]),
    ],
    ids=["points", "weighted points", "lines", "cover", "mean value"],
)
def test_a_layers_value_in_each_cell(layer, values):
    assert read_covariates(layer)[0].on(FOUR) == pytest.approx(values, abs=1e-3)


def test_a_layer_is_measured_once_on_each_of_two_meshes():
    layer = read_covariates(ZONES)[0]
    halves = ct.Mesh.from_polygons(town.shapes([box(0, 0, 200, 100), box(200, 0, 400, 100)]))
    first = layer.on(FOUR)
    assert layer.on(halves) == pytest.approx([1, 0.25], abs=1e-3)
    assert layer.on(FOUR) is first


def test_a_tuple_of_two_layers_is_not_a_layer_and_a_column():
    assert [layer.name for layer in read_covariates((POINTS, ZONES))] == ["layer 1", "layer 2"]


def test_effects_recover_a_known_one_and_find_none_in_noise():
    rng = np.random.default_rng(0)
    corners = np.argwhere(np.ones((15, 15))) * 200
    real, noise = rng.normal(size=(2, 225))
    zones = town.shapes(shapely.box(*corners.T, *(corners + 200).T), real=real, noise=noise)
    chances = np.exp(0.6 * (real - real.mean()) / real.std())
    points = rng.choice(corners + 100, 3000, p=chances / chances.sum())
    rows = town.table(rng.choice([f"2022-{month:02}-01" for month in range(1, 13)], 3000), points)
    layers = {"real": (zones, "real"), "noise": (zones, "noise")}
    settings = {"model": "topics", "topics": 1, "burn_in": 300, "samples": 1000}
    effects = town.forecast(
        rows, cells="grid", cell_size=200, covariates=layers, **settings
    ).effects
    effects = effects.loc[["real", "noise"]]
    spread = (effects["upper_90"] - effects["lower_90"]) / 3.29
    assert (spread < 0.04).all()
    assert (np.abs(effects["effect"] - [0.6, 0]) < 4 * spread).all()


def test_cell_area_and_other_categories_are_covariates_unless_left_out():
    rows = town.incidents()
    effects = town.forecast(rows).effects
    assert effects.index.tolist() == ["cell area", "category: Theft"]
    assert effects.loc["category: Theft", "lower_90"] > 0.5
    assert town.forecast(rows, built_in_covariates=False).effects.empty
    assert town.forecast(rows, model="paper", topics=2).effects.empty


@pytest.mark.parametrize(
    ("layers", "message"),
    [
        ((POINTS, "tables"), 'no column "tables". Its columns: seats'),
        ((POINTS.assign(seats=["1", "many", "2", "3"]), "seats"), 'such as "many"'),
        ((POINTS.assign(seats=-1), "seats"), "of 0 or more"),
        (town.shapes([shapely.Point(0, 0), box(0, 0, 9, 9)]), "mixes points"),
        (town.shapes([shapely.Point(90_000, 0)]), "the same in every cell"),
        (town.BOUNDARY.buffer(100), "name a column"),
        ("nowhere.gpkg", "does not exist"),
    ],
)
def test_unusable_layers_are_refused(layers, message):
    with pytest.raises(ct.InputError, match=message):
        town.fit(town.incidents(), covariates=layers)

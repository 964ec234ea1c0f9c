from functools import cache

import numpy as np
import pytest
import shapely
import town

import crimetopics as ct
from crimetopics.cells.base import LENGTH
from crimetopics.cells.street_lines import StreetLines
from crimetopics.hotspots.patrol_areas import CellGraph, PatrolSize
from crimetopics.hotspots.patrol_routes import best_routes
from crimetopics.hotspots.streets import describe_runs
from geo.exact_routes import most_expected

DISTRICTS = town.quarters()


@cache
def fitted():
    return town.fit(town.incidents(), boundary=None, cells=town.network(), model="counts")


def network_of(*lines, **columns):
    layer = town.shapes([shapely.LineString(line) for line in lines], **columns)
    return StreetLines.from_layer(layer).network(layer.crs)


def uneven_grid(rng):
    xs, ys = np.cumsum(rng.uniform(50, 120, (2, 4)), axis=1)
    return network_of(*([(x, y) for y in ys] for x in xs), *([(x, y) for x in xs] for y in ys))


@pytest.mark.parametrize("top", [1, 2, 4])
@pytest.mark.parametrize(
    "seed", [1, *(pytest.param(seed, marks=pytest.mark.exhaustive) for seed in range(2, 12))]
)
def test_routes_come_within_5_percent_of_the_exact_optimum(seed, top):
    rng = np.random.default_rng(seed)
    streets = uneven_grid(rng)
    values = rng.lognormal(0, 1.2, len(streets)) * (rng.random(len(streets)) < 0.7)
    graph, every = CellGraph.from_cells(streets), np.arange(len(streets))
    limits = PatrolSize.from_units(0.2, 0.4, LENGTH)
    routes = best_routes(graph, values, np.ones(len(streets)), every, top, limits, quick=False)
    best = most_expected(streets.adjacency, streets.size, values, top, 200, 400)
    assert 0.95 * best <= values[np.concatenate(routes)].sum() <= best * (1 + 1e-6)


@pytest.mark.parametrize(
    ("size", "least", "most"),
    [(None, 500, 1000), pytest.param("1.6-2", 1600, 2000, marks=pytest.mark.exhaustive)],
)
def test_routes_are_connected_within_their_limits_and_apart(size, least, most):
    forecast = fitted().predict(top=2, patrol_size=size, areas=DISTRICTS)
    routes, polygons = forecast.hotspots(), DISTRICTS.set_index("NAME").geometry

    assert routes["rank"].tolist() == [1, 2] * 4
    assert routes["length_m"].between(least, most + 1e-6).all()
    assert routes.length.tolist() == pytest.approx(routes["length_m"].tolist())
    assert set(routes.buffer(0.01).geom_type) == {"Polygon"}
    assert routes.union_all().length == pytest.approx(routes.length.sum())
    # A segment that crosses a border is not cut.
    assert routes.within(polygons[routes["district"]].buffer(125), align=False).all()
    assert forecast.districts["hotspot_length_m"].sum() == pytest.approx(routes.length.sum())
    assert forecast.summary["settings"]["patrol_size"] == [least / 1000, most / 1000]
    assert routes["streets"].str.match(r"\w+ (St|Ave), from (near )?\w+ (St|Ave) to ").all()


def test_a_route_that_is_shorter_than_any_segment_is_refused():
    with pytest.raises(ct.InputError, match=r"0\.083 km, and a patrol route may have 0\.05"):
        fitted().predict(top=1, patrol_size=0.05)


def test_a_stub_does_not_take_the_top_for_being_short():
    streets = network_of([(0, 0), (100, 0), (200, 0)], [(100, 0), (100, 25)], [(0, 0), (0, 100)])
    times = np.repeat(np.array(["2022-01", "2022-02", "2022-03", "2022-04"], "datetime64[s]"), 4)
    # The stub has 4 incidents in 25 m, and a street of 100 m has 12.
    rows = town.table(times, np.array([(101, 20), (30, 1), (50, 1), (70, 1)] * 4))
    with pytest.warns(ct.CrimetopicsWarning):
        forecast = town.fit(rows, boundary=None, cells=streets, model="counts").predict()
    assert forecast.hotspots()["length_m"].tolist() == [100]


MAP = {
    "Grand Blvd": [(0, 0), (0, 100), (0, 200), (0, 600), (0, 700)],
    "Arsenal St": [(-100, 0), (0, 0), (100, 0), (200, 0)],
    "Juniata St": [(0, 100), (100, 100), (200, 100)],
    "Wyoming St": [(-100, 200), (0, 200)],
    "Utah St": [(-100, 600), (0, 600)],
    "": [(100, 0), (100, 100)],
}


@pytest.mark.parametrize(
    ("points", "words"),
    [
        ([(0, 150), (0, 50)], "Grand Blvd, from Arsenal St to Wyoming St"),
        (
            [(-50, 200), (0, 50), (0, 150)],
            "Grand Blvd, from Arsenal St to Wyoming St; Wyoming St, from its end to Grand Blvd",
        ),
        ([(0, 250)], "Grand Blvd, from Wyoming St to near Utah St"),
        ([(100, 50)], "Unnamed street by Grand Blvd, from Arsenal St to Juniata St"),
    ],
)
def test_segments_are_described_as_runs_between_cross_streets(points, words):
    streets = network_of(*MAP.values(), name=[*MAP])
    assert describe_runs(streets, [streets.locate(points + town.CORNER)]) == [words]


def test_streets_without_names_have_no_description():
    assert describe_runs(network_of(*MAP.values()), [np.arange(3)]) == [""]


def test_routes_do_not_turn_on_the_last_digits_of_the_values():
    rng, streets = np.random.default_rng(0), fitted().mesh_
    values, every = rng.lognormal(0, 1, len(streets)), np.arange(len(streets))
    graph, limits = CellGraph.from_cells(streets), PatrolSize.from_units(0.5, 1, LENGTH)
    found = set()
    for noise in rng.normal(1, 1e-9, (3, len(streets))):
        routes = best_routes(graph, values * noise, every + 1.0, every, 4, limits, quick=False)
        found.add(tuple(np.concatenate(routes)))
    assert len(found) == 1

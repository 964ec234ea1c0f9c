from functools import cache

import numpy as np
import pandas as pd
import pytest
import shapely
import town

import crimetopics as ct

DISTRICTS = town.quarters()
RIVER = shapely.LineString([(0, 2050), (3000, 2150)]).buffer(15)
BEATS = town.shapes(
    [
        shapely.box(x, y, x + 149.8, y + 150)
        for x in range(0, 3000, 150)
        for y in range(0, 3000, 150)
    ]
)


@cache
def fitted(cells="mesh"):
    """A river too narrow to part any cell's two banks runs through the hotspot."""
    land = town.shapes([shapely.box(0, 0, town.SIDE, town.SIDE) - RIVER])
    sizes = {"cell_size": 150} if cells in ("grid", "hex") else {}
    cells = BEATS if cells == "own" else cells
    return town.fit(town.incidents(), boundary=land, model="kde", cells=cells, **sizes)


def check_patrols(areas, least, most):
    assert (areas.geom_type == "Polygon").all()
    assert areas.is_valid.all()
    assert areas["area_m2"].between(least, most).all()
    assert areas.area.to_numpy() == pytest.approx(areas["area_m2"], rel=0.002)
    assert areas.union_all().area == pytest.approx(areas.area.sum(), rel=1e-6)
    # A disc has 1, and a strip four times as long as it is wide has 0.3.
    assert (areas.area / areas.minimum_bounding_circle().area).median() > 0.35


@pytest.mark.parametrize("cells", ["mesh", "grid", "hex", "own"])
def test_patrol_areas_are_contiguous_and_keep_to_their_sizes_and_districts(cells):
    forecast = fitted(cells).predict(top=3, patrol_size="0.04-0.15", areas=DISTRICTS)
    areas, polygons = forecast.hotspots(), DISTRICTS.set_index("NAME").geometry
    check_patrols(areas, 40_000, 150_000)
    assert areas["rank"].tolist() == [1, 2, 3] * 4
    assert areas["district"].tolist() == sorted([*polygons.index] * 3)
    assert areas.difference(polygons[areas["district"]], align=False).area.max() < 1
    assert (areas.groupby("district")["expected"].diff().dropna() <= 0).all()

    summary, districts = forecast.summary, forecast.districts
    assert districts["expected"].sum() == pytest.approx(summary["total"]["expected"], rel=1e-4)
    for total in areas["expected"].sum(), districts["hotspot_expected"].sum():
        assert total == pytest.approx(summary["hotspots"]["expected"], rel=1e-4)


def test_the_first_patrol_area_is_about_as_good_as_the_best_disc_of_its_size():
    forecast = town.fit(town.incidents(), model="kde", cells="hex", cell_size=80).predict(top=4)
    areas, cells = forecast.hotspots(), forecast.cells
    check_patrols(areas, 50_000, 250_000)
    centres = shapely.get_coordinates(cells.centroid)
    nearest = np.argsort(np.linalg.norm(centres[:, None] - centres, axis=2))[:, : areas["cells"][0]]
    assert areas["expected"][0] >= 0.98 * cells["expected"].to_numpy()[nearest].sum(axis=1).max()
    probable = cells.geometry[cells["hotspot_probability"].idxmax()]
    assert areas.geometry[0].contains(probable.centroid)
    assert 4 * 50_000 <= cells["hotspot_probability"] @ cells["area_m2"] <= 4 * 250_000
    assert forecast.hotspots(top=1).geometry[0].equals(areas.geometry[0])


def test_each_district_gets_the_coverage_which_one_budget_would_not_give_it():
    shared = fitted("grid").predict(coverage=0.05, areas=DISTRICTS, area_column="name")
    table = shared.districts
    assert (table["hotspot_area_m2"] / table["area_m2"]).between(0.035, 0.05).all()
    free = fitted("grid").predict(coverage=0.05)
    assert free.cells["expected"].equals(shared.cells["expected"])
    assert free.summary["hotspots"]["expected"] > shared.summary["hotspots"]["expected"]
    holder = shared.cells.set_geometry(shared.cells.centroid).sjoin(DISTRICTS)
    assert (holder["district"] == holder["NAME"]).mean() > 0.98


def test_rows_with_one_name_are_one_district_and_numbers_sort_as_numbers():
    table = fitted().predict(top=1, areas=town.quarters(code=[10, 2, 2, 10]), area_column="code")
    assert table.districts["district"].tolist() == ["2", "10"]


def test_islands_keep_their_districts_name_unasked():
    layer = town.quarters(OBJECTID=[1, 2, 3, 4]).assign(NAME=["Shore", "Town", "Shore", "Hill"])
    assert fitted().predict(top=1, areas=layer).districts["district"].tolist() == [
        "Hill",
        "Shore",
        "Town",
    ]


def test_a_busy_cell_that_is_too_large_to_patrol_is_pointed_out():
    market = shapely.box(450, 1800, 1200, 2400)
    beats = town.shapes([market])
    cells = pd.concat([BEATS[~BEATS.centroid.within(beats.geometry[0])], beats], ignore_index=True)
    with pytest.warns(ct.CrimetopicsWarning, match="1 of the cells .* passed over"):
        town.fit(town.incidents(), model="counts", cells=cells).predict(top=2)


def test_a_district_without_incidents_gets_no_hotspot_and_a_warning():
    rows = town.incidents()
    rows = rows[~town.points_of(rows).intersects(DISTRICTS.geometry[3])]
    abroad = town.shapes([shapely.box(9000, 0, 9900, 900)], NAME=["Abroad"])
    with pytest.warns(ct.CrimetopicsWarning, match="lies in Abroad, South East, so no hotspot"):
        forecast = town.fit(rows, model="counts").predict(
            top=2, areas=pd.concat([DISTRICTS, abroad])
        )
    assert forecast.districts["hotspots"].tolist() == [0, 2, 2, 0, 2]


def test_more_areas_than_fit_are_warned_of():
    with pytest.warns(ct.CrimetopicsWarning, match="fewer than 30 patrol areas of 0.4 to 0.6"):
        areas = fitted().predict(top=30, patrol_size=(0.4, 0.6)).hotspots()
    check_patrols(areas, 400_000, 600_000)
    assert len(areas) > 8


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"top": 0}, "top is 0"),
        ({"top": 2, "patrol_size": "0.5-0.1"}, "as 0.05-0.25"),
        ({"top": 2, "patrol_size": 0.0001}, "smaller cells"),
        ({"top": 2, "patrol_size": "50-60"}, "no patrol area of 50 to 60 km² fits"),
        ({"areas": town.shapes([shapely.box(0, 0, 20, 20)])}, "has had 10 incidents"),
        ({"patrol_size": 0.2}, "--top"),
        ({"area_column": "NAME"}, "--areas"),
        ({"areas": DISTRICTS, "area_column": "Ward"}, 'no column "Ward". It has: NAME'),
        ({"areas": town.quarters(x=["a", None, "b", " "]), "area_column": "x"}, "2 rows with no"),
        ({"areas": DISTRICTS.centroid}, "points or lines"),
        ({"areas": DISTRICTS.buffer(300)}, '"1" and "." overlap'),
        ({"areas": DISTRICTS.translate(50_000)}, "lies in the study area"),
    ],
)
def test_bad_budgets_are_refused(settings, message):
    with pytest.raises(ct.InputError, match=message):
        fitted("own").predict(**settings)


@pytest.mark.parametrize(
    ("columns", "names"),
    [
        ({"NAME": ["a", None, "c", "d"]}, {"a", "Unnamed 2", "c", "d"}),
        ({"NAME": ["a", "a", "c", "d"], "OLD_NAME": ["w", " ", "y", "z"]}, {"a", "c", "d"}),
        ({"NAME": [None, "", None, "d"]}, {"1", "2", "3", "4"}),
    ],
)
def test_a_district_without_a_name_does_not_cost_the_others_theirs(columns, names):
    forecast = fitted("own").predict(top=1, areas=DISTRICTS.assign(**columns))
    assert set(forecast.districts["district"]) == names


def with_few_in_the_south_east(count):
    rows = town.incidents().query("category == 'Burglary'")
    inside = town.points_of(rows).intersects(DISTRICTS.geometry[3])
    return pd.concat([rows[~inside], rows[inside][:count]])


@pytest.mark.parametrize("budget", [{"top": 2}, {"coverage": 0.1}])
@pytest.mark.parametrize("count", [1, 9])
def test_a_district_with_next_to_no_incidents_gets_no_hotspot(count, budget):
    model = town.fit(with_few_in_the_south_east(count), model="counts")
    with pytest.warns(ct.CrimetopicsWarning, match="fewer than 10 incidents lie in South East"):
        forecast = model.predict(areas=DISTRICTS, **budget)
    assert set(forecast.hotspots()["district"]) == {"North East", "North West", "South West"}
    assert forecast.districts["why_none"].tolist() == ["", "", "fewer than 10 incidents", ""]


def test_a_backtest_gives_such_a_district_no_patrol_area_either():
    settings = {"model": "counts", "cells": "grid", "cell_size": 250}
    rows, budget = with_few_in_the_south_east(1), {"top": 2, "areas": DISTRICTS}
    with pytest.warns(ct.CrimetopicsWarning, match="fewer than 10 incidents"):
        issued = town.fit(rows[rows["time"] < "2022-12"], **settings).predict(**budget)
    tested = town.backtest(rows, 1, settings=settings, **budget).summary["layouts"][0]
    assert tested["coverage"] == pytest.approx(issued.summary["hotspots"]["coverage"])

from functools import cache

import numpy as np
import pandas as pd
import pytest
import shapely
import town

import crimetopics as ct

STREETS = town.network()
ROWS = town.incidents("2021-10-01").query("category == 'Burglary'")
PAST, LATER = ROWS[ROWS["time"] < "2022-12"], ROWS[ROWS["time"] >= "2022-12"]
POINTS = shapely.points(shapely.get_coordinates(town.points_of(LATER)))
ON_NETWORK = shapely.distance(POINTS, shapely.union_all(STREETS.geometry)) <= 100
SHARES = STREETS.apportion(shapely.get_coordinates(POINTS))
# Two streets cross it each way.
OWN_POLYGON = town.shapes([shapely.box(600, 1900, 1100, 2400)])
# It was drawn 8 m beside two blocks of a street.
OWN_LINE = town.shapes([shapely.LineString([(500, 2008), (1000, 2008)])])
# Its borders run along no street.
SQUARES = town.shapes(
    [
        shapely.box(x, y, x + 300, y + 300)
        for x in range(-130, 3000, 300)
        for y in range(-130, 3000, 300)
    ]
)


def backtest_on(cells=STREETS, test_periods=1, **design):
    settings = {"cells": cells, "model": "counts"}
    return town.backtest(ROWS, test_periods, settings=settings, boundary=None, **design)


@cache
def forecast(cells):
    given = {"streets": STREETS, "squares": SQUARES}[cells]
    return town.fit(PAST, boundary=None, cells=given, model="counts").predict(coverage=0.1)


def caught_by_squares(length):
    """Square by square, each at the cost of the street in it."""
    squares, lines = forecast("squares").cells, shapely.union_all(STREETS.geometry)
    costs, hits = squares.intersection(lines).length.clip(lower=50), 0
    for square in (squares["expected"] / costs).sort_values(ascending=False).index:
        inside = shapely.intersects(squares.geometry[square], POINTS[ON_NETWORK]).sum()
        hits += inside * np.clip(length / costs[square], 0, 1)
        length -= costs[square]
    return hits


def test_streets_meet_polygons_on_equal_length_and_all_miss_what_is_off_the_network():
    assert not ON_NETWORK.all()
    backtest = backtest_on(against={"run": backtest_on(SQUARES), "layer": SQUARES}, coverage=0.05)
    rows = backtest.against.query("coverage == 0.05").set_index("baseline")
    ours = backtest.pooled.query("model == 'counts' and coverage == 0.05").squeeze()

    assert ours["incidents"] == len(LATER)
    assert backtest.summary["outside_cells"] == (~ON_NETWORK).sum()
    assert rows["score"].tolist() == pytest.approx([ours["hit_rate"]] * 2)
    theirs = caught_by_squares(0.05 * 78_000) / len(LATER)
    assert rows["baseline_score"].tolist() == pytest.approx([theirs] * 2)
    assert rows["difference"].tolist() == pytest.approx([ours["hit_rate"] - theirs] * 2)
    assert "the forecast on polygons (layer)" in backtest.verdict


def test_a_short_segment_is_charged_50_m():
    stubs = town.shapes([shapely.LineString([(x, 2000), (x, 2030)]) for x in range(540, 1000, 70)])
    backtest = backtest_on(pd.concat([town.streets(), stubs]), coverage=0.01)
    lengths, expected = backtest.mesh.size, backtest.expected["counts", "2022-12"].to_numpy()
    costs = lengths.clip(50)
    assert (costs > lengths).sum() >= 7
    share = 0.01 * lengths.sum() / costs.sum()
    outside = backtest.summary["outside_cells"]
    wanted = ct.hit_rate(expected, backtest.observed["2022-12"], costs, share, outside=outside)
    row = backtest.pooled.query("model == 'counts' and coverage == 0.01").squeeze()
    assert row["hit_rate"] == pytest.approx(wanted)


@pytest.mark.exhaustive
def test_what_cannot_be_compared_is_refused():
    with pytest.raises(ct.InputError, match="Give --cells a file of lines"):
        backtest_on("grid", against="mesh")
    with pytest.raises(ct.InputError, match="--against takes polygons"):
        backtest_on(against=town.streets())
    with pytest.raises(ct.InputError, match="differs from this one in its test periods"):
        backtest_on(test_periods=2, against=backtest_on(SQUARES))
    with pytest.raises(ct.InputError, match="lines, which have no area"):
        ct.score([forecast("squares"), OWN_LINE], LATER)
    with pytest.raises(ct.InputError, match="lies outside the streets"):
        ct.score([forecast("streets"), OWN_LINE.translate(0, 100)], LATER)


def test_every_kind_of_map_is_scored_by_its_length_of_street():
    streets, squares = forecast("streets"), forecast("squares")
    maps = {"squares": squares, "streets": streets, "polygon": OWN_POLYGON, "line": OWN_LINE}
    review = ct.score(maps, LATER)
    scores = review.scores.set_index(["layout", "area_of", "map"]).sort_index()
    issued = scores.loc["as issued"].droplevel("map")
    along = STREETS.locate(town.CORNER + np.array([(x, 2000) for x in range(540, 1000, 83)]))

    assert set(issued["incidents"]) == {len(LATER)}
    assert issued["length_km"][["polygon", "line"]].tolist() == pytest.approx([2, 0.5])
    assert issued["hits"]["streets"] == pytest.approx((SHARES @ streets.cells["hotspot"]).sum())
    assert issued["hits"]["line"] == pytest.approx(SHARES[:, along].sum())
    assert issued["hits"]["polygon"] == OWN_POLYGON.geometry[0].intersects(POINTS[ON_NETWORK]).sum()
    densest = scores["hits"]["densest cells", "polygon", "squares"]
    assert densest == pytest.approx(caught_by_squares(2000))
    assert review.summary["study_length_km"] == 78
    assert review.hotspots.query("map == 'streets'")["streets"].str.contains(", from ").all()


@pytest.mark.exhaustive
def test_a_backtest_scores_routes_and_own_lines_as_a_review_does():
    layouts = backtest_on(top=2, own_map=OWN_LINE).layouts.set_index("model")
    routes = town.fit(PAST, boundary=None, cells=STREETS, model="counts").predict(top=2)
    issued = ct.score([routes, OWN_LINE], LATER).scores.query("layout == 'as issued'")
    assert layouts["layout"]["counts"] == "2 patrol routes"
    for column in "hits", "coverage":
        wanted = issued[column].tolist()
        assert layouts[column][["counts", "own_map"]].tolist() == pytest.approx(wanted)

"""Budgets that are shared by need, and places that the record does not support."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
import shapely
import town

import crimetopics as ct

DISTRICTS = town.quarters()
CELLS = {"grid": {"cells": "grid"}, "streets": {"cells": town.network(), "boundary": None}}
ROWS = town.incidents("2019-01-01", daily=1.5).query("category == 'Burglary'")
SOUTH_EAST = town.points_of(ROWS).intersects(DISTRICTS.geometry[3].buffer(250))


@cache
def fitted(cells):
    return town.fit(ROWS, model="counts", **CELLS[cells])


@pytest.mark.parametrize("cells", ["grid", pytest.param("streets", marks=pytest.mark.exhaustive)])
@pytest.mark.parametrize(
    ("each", "total"), [({"top": 1}, {"top": 4}), ({"coverage": 0.1}, {"coverage": 0.1})]
)
def test_a_budget_that_is_shared_by_need_goes_where_most_is_expected(cells, each, total):
    even = fitted(cells).predict(areas=DISTRICTS, **each)
    shared = fitted(cells).predict(areas=DISTRICTS, by_need=True, **total)
    hotspots, districts = shared.summary["hotspots"], shared.districts.set_index("district")

    assert hotspots["count"] == 4 if "top" in total else 0.09 < hotspots["coverage"] <= 0.1
    assert hotspots["expected"] > 1.05 * even.summary["hotspots"]["expected"]
    assert districts["hotspot_expected"].idxmax() == "North West"
    assert set(districts["why_none"][districts["hotspots"] == 0]) <= {"greater need elsewhere"}
    assert len(shared.hotspots(top=3)) == 3


def test_a_saved_run_remembers_that_it_went_by_need():
    forecast = fitted("grid").predict(areas=DISTRICTS, by_need=True, top=2)
    assert len(fitted("grid").predict(**forecast.hotspot_keywords()).hotspots()) == 2
    assert "by_need" not in forecast.hotspot_keywords(areas=None)
    with pytest.raises(ct.InputError, match="--by-need shares a budget among the --areas"):
        fitted("grid").predict(by_need=True)


@pytest.mark.parametrize("cells", CELLS)
@pytest.mark.parametrize("budget", [{"top": 1}, {"coverage": 0.15}])
def test_a_place_without_an_incident_in_two_years_is_not_issued(cells, budget):
    # The south east fades, so that it is not taken for a district that stopped reporting.
    age = (pd.Timestamp("2021-01") - ROWS["time"]).dt.days
    faded = SOUTH_EAST & (np.random.default_rng(0).uniform(0, 1000, len(ROWS)) > age)
    model = town.fit(ROWS[~faded], model="counts", **CELLS[cells])
    with pytest.warns(ct.CrimetopicsWarning, match="less is flagged in South East than"):
        forecast = model.predict(areas=DISTRICTS, **budget)
    reasons = forecast.districts["why_none"].tolist()
    assert reasons == ["", "", "too few recent incidents in any one place", ""]
    # A cell on the border may be flagged for its part in another district.
    inside = forecast.cells.to_crs(DISTRICTS.crs).within(DISTRICTS.geometry[3].buffer(1))
    assert inside.sum() > 10
    assert not forecast.cells["hotspot_probability"][inside].any()


class Pier:
    """It expects most in the south-western square, whatever has happened."""

    name = "pier"

    def fit(self, data, *, seed):
        self.shares = data.counts.sum(axis=0) + 1.0
        self.shares[data.cells.locate(town.CORNER[None] + 10.0)] = self.shares.sum()
        return self

    def predict(self, window, rng):
        return ct.Prediction.from_shares(self.shares / self.shares.sum())


def test_the_coverage_of_an_empty_place_goes_to_the_next_best():
    pier = town.shapes([shapely.box(0, 0, 500, 500)]).geometry[0]
    rows = ROWS[~town.points_of(ROWS).intersects(pier)]
    forecast = town.fit(rows, model=Pier(), cells="grid").predict(coverage=12 / 144)
    assert forecast.cells["hotspot"].sum() == 12
    assert not forecast.cells["hotspot"][forecast.cells["expected"].idxmax()]


def test_a_backtest_does_not_credit_a_hotspot_with_incidents_in_no_district():
    half = town.shapes([shapely.box(0, 0, 750, town.SIDE)])
    settings, past = {"model": "counts", "cells": "grid"}, ROWS["time"] < "2022-12"
    issued = town.fit(ROWS[past], **settings).predict(top=2, areas=half).hotspots().union_all()
    tested = town.backtest(ROWS, 1, settings=settings, top=2, areas=half).summary["layouts"][0]
    assert tested["hits"] == town.points_of(ROWS[~past]).intersects(issued).sum()

"""Gaps are allowed for, real falls are not gaps, and what cannot be read is refused."""

import numpy as np
import pandas as pd
import pytest
import shapely
import spoiling
import town

import crimetopics as ct
from crimetopics.counts.coverage.unreported import silences

pytestmark = pytest.mark.filterwarnings("ignore::crimetopics.CrimetopicsWarning")

GRID = ct.build_grid(town.BOUNDARY.geometry[0], 250, crs=town.CRS)
WEST = GRID.centres[:, 0] < town.CORNER[0] + 1400
HALVES = town.shapes(
    [shapely.box(0, 0, 1400, town.SIDE), shapely.box(1400, 0, town.SIDE, town.SIDE)],
    NAME=["West", "East"],
)
RNG = np.random.default_rng


@pytest.fixture(scope="module")
def rows():
    return spoiling.clean(0)


def fit(rows, category=None, **settings):
    return ct.Forecaster(category, **{"model": "counts", "cells": GRID} | settings).fit(rows)


def summary(rows, category=None, **settings):
    return fit(rows, category, **settings).predict(coverage=0.1).summary


def gaps(rows, *category, **settings):
    found = ct.inspect_incidents(rows, *category, **settings)["data_coverage"]
    return [(gap["cause"], gap["first"], gap["last"]) for gap in found]


def thinned(rows, first, share, last="2030"):
    return rows[~rows["time"].between(first, last) | (RNG(1).random(len(rows)) < share)]


def test_a_months_export_with_late_reports_is_too_short_for_months_but_not_for_weeks(rows):
    december = rows[rows["time"] >= "2022-12"]
    late = pd.Timestamp("2022-12") - pd.to_timedelta([3, 9, 12, 20, 40, 75, 110, 300], "D")
    export = spoiling.strangers(december, late, RNG(0))
    with pytest.raises(ct.InputError, match=r"covers only 2022-12.*--period week"):
        fit(export)
    assert summary(export, period="week")["total"]["expected"] == pytest.approx(63, rel=0.15)


def test_an_outage_is_found_to_the_day_and_its_rows_are_kept(rows):
    assert gaps(spoiling.outage(rows, None)) == [("outage", "2022-11-06", "2022-12-23")]
    trickle = spoiling.outage_with_a_trickle(rows, RNG(0))
    assert ct.inspect_incidents(trickle)["used"] == len(trickle)


def test_a_category_is_not_discontinued_by_a_period_that_has_barely_begun(rows):
    spill = spoiling.strangers(rows, ["2023-01-01 00:30"], RNG(0))
    absent = ({"Burglary", "Theft"} - {spill["category"].iloc[-1]}).pop()
    assert summary(spill, absent)["start"] == "2023-01-01"


def test_a_rare_categorys_winter_or_lull_is_no_silence_but_an_empty_year_is():
    day, rng = np.arange(12 * 365), RNG(0)
    # Bicycles are stolen about once a week, and seldom from December to April.
    rates = 0.15 * np.exp(1.3 * np.cos(2 * np.pi * (day - 220) / 365)) / 1.47
    bicycles, others = rng.poisson(rates, (20, len(day))), rng.poisson(4, len(day))

    def silent(first, days, left=0):
        counts = bicycles.astype(float)
        counts[:, first : first + days] = 0
        counts[:, first + days // 2] = left
        return sum(bool(silences(one[None], others + one, 1)) for one in counts)

    assert silent(0, 0) == 0
    assert silent(8 * 365 - 50, 190) <= 1
    assert silent(8 * 365 - 50, 250, left=1) <= 3
    assert silent(8 * 365 - 60, 365 + 160) >= 18


@pytest.mark.parametrize("dated", [True, False])
def test_a_real_fall_is_no_gap(rows, dated):
    rows = rows if dated else spoiling.months_alone(rows, None)
    assert gaps(thinned(rows, "2022-04", 0.4, last="2022-06-30")) == []
    # Shops shut, so theft falls further than burglary.
    theft = rows["category"] == "Theft"
    assert gaps(pd.concat([thinned(rows[theft], "2022-12", 0.15), rows[~theft]])) == []
    assert gaps(ct.read_incidents(thinned(rows, "2022-10", 0.5), until="2022-10")) == []
    assert gaps(rows[rows["time"] < "2022-03"]) == []


def test_a_last_month_that_may_be_half_full_is_refused_until_the_user_says(rows):
    half = spoiling.months_alone(thinned(rows, "2022-12", 0.53), None)
    with pytest.raises(ct.InputError, match=r"--until 2022-12\. If not, .* --until 2022-11"):
        fit(half)
    assert summary(ct.read_incidents(half, until="2022-12"))["partial_periods"] == []


def test_a_resorts_winter_is_no_gap():
    rows = town.incidents("2019-06-01", "2022-08-31", dated=True)
    summer = rows["time"].dt.month.between(5, 9)
    assert gaps(rows[summer | (RNG(0).random(len(rows)) < 0.06)]) == []


def test_a_shop_that_shuts_is_no_district(rows):
    times = rows["time"][rows["time"] < "2022-07"][::4]
    shop = town.table(times, [[2500, 500]] * len(times), "Theft")
    assert gaps(pd.concat([rows[list(shop)], shop])) == []


@pytest.mark.parametrize(
    ("first", "last"), [("2022-10-01", "2022-12-31"), ("2021-07-01", "2022-06-30")]
)
def test_a_hotspot_that_flares_up_or_is_put_out_is_no_district(rows, first, last):
    times = pd.date_range(first, last).repeat(2)
    hotspot = town.table(times, RNG(0).normal((2000, 700), 40, (len(times), 2)))
    assert gaps(pd.concat([rows[list(hotspot)], hotspot])) == []


def test_scattered_totals_show_no_gap():
    rng, months = RNG(0), pd.date_range("2022-01", periods=18, freq="MS").repeat(35)
    rows = town.table(months, rng.choice(town.ADDRESSES[:60], len(months)))
    assert gaps(rows.assign(incident_count=rng.integers(1, 30, len(rows)))) == []


def test_a_long_stretch_without_places_is_refused_and_a_short_one_is_missing(rows):
    def unlocated_from(month):
        return rows.assign(longitude=rows["longitude"].mask(rows["time"] >= month))

    with pytest.raises(ct.InputError, match=r"a place from 2022-05 to 2022-12.*--until 2022-04"):
        fit(ct.read_incidents(unlocated_from("2022-05")))
    found = summary(ct.read_incidents(unlocated_from("2022-05"), until="2022-04"))
    assert found["start"] == "2022-05-01"
    found = summary(ct.read_incidents(unlocated_from("2022-12")))
    assert (found["start"], found["missing_periods"]) == ("2023-01-01", ["2022-12"])


def test_a_filter_in_python_takes_its_share_of_the_unlocated_rows(rows):
    table = ct.read_incidents(spoiling.awaiting_geocoding(rows, RNG(0)))
    assert gaps(table[table["time"] < "2022-09"]) == []
    for kept, wanted in (table["category"] == "Theft", 186), (spoiling.in_the_west(table), 186):
        assert summary(table[kept])["total"]["expected"] == pytest.approx(wanted, rel=0.12)


def test_a_category_without_places_is_named_and_cannot_be_chosen(rows):
    hidden = rows[::20].assign(category="Sexual assault", longitude=0, latitude=0)
    table = ct.read_incidents(pd.concat([rows, hidden.assign(**{"Case Number": ""})]))
    found = summary(table)
    assert (found["unlocated_categories"], found["data_coverage"]) == (
        {"Sexual assault": len(hidden)},
        [],
    )
    assert summary(table, "Theft")["unlocated_categories"] == {}
    with pytest.raises(ct.InputError, match=r'no incident of --category "sex\*" has a place'):
        fit(table, "sex*")


@pytest.mark.parametrize("model", ["blend", "topics"])
def test_a_district_that_stops_is_named_and_keeps_its_share_of_the_map(rows, model):
    fitted = fit(spoiling.district_stops(rows, None), model=model, **town.QUICK)
    forecast = fitted.predict(top=1, areas=HALVES)
    assert any("West is unreported since 2022-08" in text for text in forecast.summary["warnings"])
    expected = forecast.cells["expected"]
    assert expected[WEST].sum() == pytest.approx(town.true_counts(GRID, 279)[WEST].sum(), rel=0.1)
    assert forecast.changes.empty
    assert forecast.hotspots()["recent"].isna().tolist() == [False, True]


def test_a_backtest_compares_with_what_could_be_recorded_and_sees_no_later_gap(rows):
    spoilt = spoiling.awaiting_geocoding(spoiling.district_stops(rows, None), RNG(0))
    forecaster = ct.Forecaster(model="counts", cells=GRID)
    ours, clean = (forecaster.backtest(one, 5) for one in (spoilt, rows))
    totals = ours.intervals.query("quantity == 'total' & model == 'counts'")
    assert totals["expected"].sum() == pytest.approx(totals["observed"].sum(), rel=0.12)
    assert ours.expected["counts", "2022-08"].equals(clean.expected["counts", "2022-08"])


def test_a_review_compares_with_the_share_that_its_incidents_cover(rows):
    forecast = fit(rows[rows["time"] < "2022-12"]).predict(top=1, areas=HALVES)
    whole, issued = forecast.summary["total"], forecast.hotspots()["expected"].to_numpy()
    review = ct.score(forecast, rows[rows["time"] < "2022-12-09"])
    total = review.summary["forecast_total"]
    assert total["expected"] == pytest.approx(whole["expected"] * 8 / 31)
    assert total["lower_90"] < review.summary["incidents"] < total["upper_90"] < whole["lower_90"]
    assert review.hotspots["expected"].to_numpy() == pytest.approx(issued * 8 / 31)
    review = ct.score(forecast, spoiling.district_stops(rows, None))
    assert review.hotspots["expected"].to_numpy() == pytest.approx(issued * [1, 0])


def test_a_star_pools_categories_unless_a_name_has_it(rows):
    names = np.array(
        ["BURGLARY", "Burglary - home", "BURGLARY-SHOP", "Agg. burglary", "Theft*", "Theft 2"]
    )
    table = rows.assign(category=names[rows.index % len(names)])

    def chosen(pattern):
        return sorted(ct.inspect_incidents(table, pattern)["categories"])

    assert chosen("burglary*") == ["BURGLARY", "BURGLARY-SHOP", "Burglary - home"]
    assert (chosen("Burglary"), chosen("Theft*"), len(chosen("*burglary*"))) == (
        ["BURGLARY"],
        ["Theft*"],
        4,
    )
    with pytest.raises(ct.InputError, match=r'--category "burg\*"'):
        chosen("burg")
    fitted = fit(table[table["time"] < "2022-12"], "burglary*").update(table)
    assert fitted.counts_.sum() == (rows.index % len(names) < 3).sum()


@pytest.mark.parametrize("name", ["london_met_burglary.csv.gz", "city_of_london_raw_archive.zip"])
@pytest.mark.one_in(2)
def test_the_lockdown_of_april_2020_is_a_whole_month(data, name):
    table = ct.read_incidents(
        data / "crime" / name, since="2019", until="2020-04", keep_columns=False
    )
    found = ct.inspect_incidents(table)
    assert [*found["periods"]][-1] == "2020-04"
    assert (found["partial_periods"], found["data_coverage"]) == ([], [])

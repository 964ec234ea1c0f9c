import json

import pandas as pd
import pytest
import town

import crimetopics as ct


@pytest.fixture(scope="module")
def rows():
    return town.incidents()


def inspect(rows, message, *arguments):
    with pytest.warns(ct.CrimetopicsWarning, match=message):
        return ct.inspect_incidents(rows, *arguments)


def test_clean_data_draws_no_warning_and_matches_a_forecast(rows):
    found, summary = (
        ct.inspect_incidents(rows, "burglary"),
        town.forecast(rows, model="counts").summary,
    )
    for key in "rows", "used", "dropped", "dropped_by_period", "periods", "missing_periods":
        assert found[key] == summary[key]
    assert found["categories"] == {"Burglary": (rows["category"] == "Burglary").sum()}
    assert json.loads(json.dumps(found, allow_nan=False))["warnings"] == []


def test_one_month_is_enough_to_inspect(rows):
    january = rows[rows["time"] == "2021-01"]
    assert ct.inspect_incidents(january)["periods"] == {"2021-01": len(january)}


def test_strays_and_swapped_axes_are_dropped_by_month_and_left_out_of_the_bounds(rows):
    swapped = rows[:3].rename(columns={"longitude": "latitude", "latitude": "longitude"})
    stray, unlocated = (
        town.table(["2022-05-01"], [[300_000, 0]]),
        rows[-2:].assign(latitude=0, longitude=0),
    )
    found = inspect(
        pd.concat([rows, swapped, stray, unlocated]), "3 rows have longitude and latitude swapped"
    )
    assert found["dropped_by_period"] == {
        "2021-01": {"swapped_axes": 3},
        "2022-05": {"stray": 1},
        "2022-12": {"no_location": 2},
    }
    assert (found["rows"], found["used"]) == (len(rows) + 6, len(rows))
    assert found["bounds"] == [
        *rows[["longitude", "latitude"]].min(),
        *rows[["longitude", "latitude"]].max(),
    ]


def test_a_half_empty_month_is_named(rows):
    found = inspect(rows.drop(rows[rows["time"] == "2022-03"].index[::2]), "located in 2022-03")
    assert list(found["thin_periods"]) == ["2022-03"]


def test_a_default_point_is_set_aside_and_named_with_the_option_that_keeps_it(rows):
    some = rows[::5].reset_index()
    pile = town.table(some["time"], [[1500, 1500]] * len(some), some["category"])
    place = f"{pile['longitude'][0]:.6f},{pile['latitude'][0]:.6f}"
    found = inspect(pd.concat([rows, pile]), f"--keep-point={place}")
    assert [point["incidents"] for point in found["default_points"]] == [len(pile)]
    assert (found["used"], found["dropped"]) == (len(rows), {"default_point": len(pile)})


def test_a_renamed_category_is_named_and_can_be_pooled(rows):
    renamed = rows.copy()
    renamed.loc[(rows["time"] >= "2022-04") & (rows["category"] == "Burglary"), "category"] = (
        "Break-in"
    )
    found = inspect(renamed, "in 2022-04 'Burglary' ended and 'Break-in' began")
    assert found["category_changes"] == [
        {"month": "2022-04", "ended": ["Burglary"], "began": ["Break-in"]}
    ]
    pooled = town.forecast(renamed, category=["Burglary", "Break-in"], model="counts")
    assert pooled.cells["expected"].equals(town.forecast(rows, model="counts").cells["expected"])


def test_rows_that_are_totals_forecast_and_score_as_their_incidents_do(rows):
    totals = (
        rows.groupby(list(rows), as_index=False).size().rename(columns={"size": "incident_count"})
    )
    totals = pd.concat([totals, totals[:50].assign(incident_count=0)])
    first, second = (town.backtest(table, 1) for table in (rows, totals))
    assert first.scores.equals(second.scores)
    assert second.summary["incidents"] == first.summary["used"] > second.summary["used"]
    for count, message in (0.5, "whole numbers"), (10**7, "Check --count-column"):
        with pytest.raises(ct.InputError, match=message):
            town.fit(totals.assign(incident_count=count))


@pytest.mark.exhaustive
def test_the_city_archive(data):
    incidents = ct.read_incidents(data / "crime" / "city_of_london_raw_archive.zip")
    with pytest.warns(ct.CrimetopicsWarning):
        found = ct.inspect_incidents(incidents)
    assert (found["rows"], found["dropped"]["no_location"]) == (117_348, 6_851)
    assert found["used"] + sum(found["dropped"].values()) == found["rows"]
    assert found["study_area"]["area_km2"] < 30
    assert {"2011-09", "2013-05"} <= {change["month"] for change in found["category_changes"]}

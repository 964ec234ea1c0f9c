"""Patrol schedules, in a town with a day market and a night strip."""

import json

import numpy as np
import pandas as pd
import pytest
import shapely
import town

import crimetopics as ct
from crimetopics.hotspots.schedule import _best_hours, patrolled

MARKET, STRIP = np.array([850.0, 2250.0]), np.array([2350.0, 750.0])
DAYS = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
GRID = {"model": "counts", "cells": "grid", "cell_size": 300}


def incidents(last="2022-08-31"):
    """Theft at the market from 10 to 14, assault at the strip on weekend nights, and noise."""
    rng, days = np.random.default_rng(0), pd.date_range("2021-07-01", last)

    def some(days, daily, hours, places, category):
        times = days.repeat(rng.poisson(daily, len(days)))
        times += pd.to_timedelta((3600 * rng.uniform(*hours, len(times))).round(), "s")
        return town.table(times, places(len(times)), category)

    def near(centre):
        return lambda size: centre + rng.uniform(-60, 60, (size, 2))

    parts = [
        some(days, 3, (10, 14), near(MARKET), "Theft"),
        some(days[days.day_of_week.isin([4, 5])], 6, (22, 26), near(STRIP), "Assault"),
        some(days, 6, (0, 24), lambda size: rng.choice(town.ADDRESSES, size), "Theft"),
    ]
    return pd.concat(parts, ignore_index=True).query("time < '2022-09-01'")


ROWS = incidents()
PAST = ROWS[ROWS["time"] < "2022-08-01"]


@pytest.fixture(scope="module")
def fitted():
    return town.fit(PAST, None, **GRID)


@pytest.fixture(scope="module")
def forecast(fitted):
    return fitted.predict(top=3, patrol_hours=36)


def hours_at(forecast, place):
    hotspots = forecast.hotspots()
    (row,) = np.flatnonzero(hotspots.contains(shapely.Point(place + town.CORNER)))
    return set(np.flatnonzero(patrolled(forecast.schedule, hotspots["hotspot_id"])[row]))


def spent(schedule):
    return (schedule["to_hour"] - schedule["from_hour"]).sum()


def test_each_hotspot_is_patrolled_at_its_own_hours(forecast):
    assert list(forecast.schedule) == ["hotspot_id", "day", "from_hour", "to_hour", "expected"]
    assert hours_at(forecast, MARKET) == {24 * day + at for day in range(7) for at in range(10, 14)}
    assert hours_at(forecast, STRIP) == {24 * day + at for day in (4, 5) for at in range(22, 26)}


@pytest.mark.parametrize("hours", [1, 7, 3 * 168])
def test_all_the_hours_are_spent_in_blocks_that_a_shift_can_use(fitted, hours):
    found = fitted.predict(top=3, patrol_hours=hours)
    blocks, hotspots = found.schedule, found.hotspots()
    assert spent(blocks) == patrolled(blocks, hotspots["hotspot_id"]).sum() == hours
    assert (blocks["to_hour"] - blocks["from_hour"]).between(min(hours, 2), 8).all()
    assert blocks["to_hour"].max() <= 24
    if hours == 3 * 168:
        assert blocks["expected"].sum() == pytest.approx(hotspots["expected"].sum())


def test_a_slightly_quieter_hour_does_not_part_two_blocks():
    values = np.ones((1, 168))
    values[0, 9:14], values[0, 14:16] = [9, 9, 7, 9, 9], 8
    assert np.flatnonzero(_best_hours(values, np.ones(168, bool), 5)).tolist() == [*range(9, 14)]


def test_a_review_counts_the_incidents_within_the_blocks(forecast):
    later, shapes = ROWS[ROWS["time"] >= "2022-08-01"], forecast.hotspots().set_index("hotspot_id")
    points, clock, caught = town.points_of(later), later["time"].dt, 0
    for at, day, start, end, _ in forecast.schedule.to_numpy():
        timely = (clock.day_of_week == DAYS.index(day)) & clock.hour.between(start, end - 1)
        caught += (timely & points.within(shapes.geometry[at])).sum()
    review = ct.score(forecast, ROWS)
    hits = review.schedule_scores.set_index("plan")["hits"]
    assert hits["schedule"] == pytest.approx(caught)
    assert hits["even hours"] == pytest.approx(review.hotspots["observed"].sum() * 36 / 3 / 168)
    assert forecast.schedule["expected"].sum() == pytest.approx(caught, rel=0.3)

    # An incident that may have been at any hour of a week is caught by its share of the hours.
    vague = town.table(["2022-08-08 09:30"], [MARKET], "Theft")
    vague["time_end"] = vague["time"] + pd.Timedelta(days=7)
    more = ct.score(forecast, pd.concat([ROWS, vague])).schedule_scores["hits"][0]
    assert more - caught == pytest.approx(28 / 168)

    with pytest.warns(ct.CrimetopicsWarning, match="no patrol schedule is scored"):
        assert ct.score(
            forecast, ROWS.assign(time=ROWS["time"].dt.normalize())
        ).schedule_scores.empty


def test_a_backtest_scores_the_schedule_that_the_forecast_issued(forecast, tmp_path):
    forecaster = ct.Forecaster(**GRID)
    for _ in range(2):  # The second reads its periods back.
        tested = forecaster.backtest(
            ROWS, 1, top=3, patrol_hours=36, boundary=town.BOUNDARY, checkpoints=tmp_path
        )
        reviewed = ct.score(forecast, ROWS).schedule_scores["hits"]
        assert tested.schedule_scores["hits"].to_numpy() == pytest.approx(reviewed)
    assert all(plan["lower_95"] > 0 for plan in tested.summary["schedule"][1:])
    assert "patrol schedule caught" in tested.verdict


def test_a_shift_is_scheduled_within_its_hours_and_by_the_clock():
    nights = town.fit(PAST, None, **GRID, hours="23-02", days="fri")
    with pytest.warns(ct.CrimetopicsWarning, match="only 3 of the 10 patrol hours"):
        blocks = nights.predict(top=1, patrol_hours=10).schedule
    assert blocks[["day", "from_hour", "to_hour"]].to_numpy().tolist() == [
        ["fri", 23, 24],
        ["sat", 0, 2],
    ]


def test_harm_decides_where_categories_have_weights():
    weighted = town.fit(PAST, None, **GRID, weights={"Theft": 50, "Assault": 1})
    found = weighted.predict(top=6, patrol_hours=8)
    assert len(hours_at(found, MARKET)) == 8
    assert (found.schedule["harm"] / found.schedule["expected"]).between(49, 50.01).all()


def test_districts_get_equal_hours(fitted):
    found = fitted.predict(top=1, patrol_hours=16, areas=town.quarters())
    blocks = found.schedule.merge(found.hotspots()[["hotspot_id", "district"]])
    assert [spent(own) for _, own in blocks.groupby("district")] == [4] * 4


@pytest.mark.filterwarnings("ignore:a trial needs")
def test_a_trials_treated_hotspots_get_equal_hours_and_its_controls_none(fitted):
    trial = fitted.predict(top=4, patrol_hours=200, control_share=0.5)
    assert set(trial.schedule.merge(trial.issued_hotspots, on="hotspot_id")["arm"]) == {"treated"}
    assert [spent(own) for _, own in trial.schedule.groupby("hotspot_id")] == [100, 100]


def test_a_shareable_schedule_does_not_tell_the_hour_of_an_incident(forecast):
    moved = PAST.copy()
    moved.loc[moved["time"].dt.hour.eq(10).idxmax(), "time"] += pd.Timedelta(hours=1)
    other = town.fit(moved, None, **GRID).predict(top=3, patrol_hours=36)
    assert not other.schedule.equals(forecast.schedule)
    pd.testing.assert_frame_equal(
        shared := other.shareable().schedule, forecast.shareable().schedule
    )
    assert spent(shared) == 36


@pytest.mark.parametrize("timed", [0, 5])
def test_data_without_times_is_refused(timed):
    rows = PAST.assign(time=PAST["time"].dt.normalize().mask(PAST.index < timed, PAST["time"]))
    with pytest.raises(ct.InputError, match="gives no time of day"):
        town.fit(rows, None, **GRID).predict(top=3, patrol_hours=10)


def test_hours_without_room_are_refused(fitted):
    with pytest.raises(ct.InputError, match="patrol areas of --top"):
        fitted.predict(patrol_hours=10)
    with pytest.raises(ct.InputError, match="a week has only 336"):
        fitted.predict(top=2, patrol_hours=337)


@pytest.mark.filterwarnings("ignore:Sparkline Group")
def test_the_folder_shows_it(forecast, tmp_path):
    forecast.save(july := tmp_path / "july")
    for kept in pd.read_csv(july / "schedule.csv"), ct.Forecast.load(july).schedule:
        pd.testing.assert_frame_equal(kept, forecast.schedule, check_dtype=False)
    sheet = pd.read_excel(july / "hotspots.xlsx", "Schedule", engine="openpyxl")
    assert (sheet["To hour"] - sheet["From hour"]).sum() == 36


@pytest.mark.exhaustive
def test_an_update_keeps_the_hours(forecast, run, tmp_path):
    forecast.save(july := tmp_path / "july")
    ROWS.to_csv(tmp_path / "rows.csv", index=False)
    code, printed, _ = run("update", july, tmp_path / "rows.csv", "--out", july)
    assert (code, "36 hours a week" in printed) == (0, True)
    assert json.loads((july / "summary.json").read_text())["start"] == "2022-09-01"
    assert spent(pd.read_csv(july / "schedule.csv")) == 36

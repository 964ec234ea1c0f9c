import numpy as np
import pandas as pd
import pytest
import town

import crimetopics as ct
from crimetopics.incidents.periods import DAY, MONTH, Calendar
from crimetopics.models.intervals import interval_90
from crimetopics.models.totals import draw_rates


def summary(rows, horizon=1, **settings):
    return town.fit(rows, model="counts", **settings).predict(horizon, coverage=0.1).summary


@pytest.mark.parametrize(
    ("period", "horizon", "start", "end"),
    [("month", 1, "01-01", "01-31"), ("week", 2, "01-01", "01-14"), ("day", 3, "01-01", "01-03")],
)
@pytest.mark.one_in(2)
def test_each_length_of_period_forecasts_its_own_days(period, horizon, start, end):
    rows = town.incidents("2023-01-02", "2023-12-31", daily=20, dated=True)
    found = town.fit(rows, period=period).predict(horizon, coverage=0.1).summary
    assert (found["start"], found["end"]) == (f"2024-{start}", f"2024-{end}")
    assert found["total"]["expected"] == pytest.approx(20 * int(end[-2:]), rel=0.1)


@pytest.mark.parametrize(
    ("period", "days", "label"), [("month", 31, "2022-12"), ("week", 7, "2022-12-05")]
)
def test_an_unfinished_last_period_is_no_fall_in_crime(period, days, label):
    rows = town.incidents("2022-01-03", "2022-12-06", daily=30, dated=True)
    with pytest.warns(ct.CrimetopicsWarning, match=f"{label}, is unfinished"):
        found = summary(rows, period=period)
    assert found["total"]["expected"] == pytest.approx(30 * days, rel=0.07)
    assert found["data_end"] == "2022-12-06"
    assert found["partial_periods"][-1] == label


def test_an_unfinished_period_is_not_drawn_as_a_fall():
    with pytest.warns(ct.CrimetopicsWarning, match="is unfinished"):
        forecast = town.forecast(town.incidents(last="2022-12-06", dated=True))
    drawn = forecast.plot_topics()[-1].lines[0].get_ydata()
    assert np.isnan(drawn).tolist() == [False] * 23 + [True]


def test_a_day_that_ends_at_breakfast_is_unfinished():
    rows = town.incidents("2022-09-01", "2022-12-06", daily=60, dated=True)
    rows["time"] += pd.to_timedelta(np.random.default_rng(0).uniform(0, 24, len(rows)), "h")
    with pytest.warns(ct.CrimetopicsWarning, match="covers 0.3.* of 1 days"):
        found = summary(rows[rows["time"] < "2022-12-06 08:00"], period="day")
    assert found["total"]["expected"] == pytest.approx(60, rel=0.1)


@pytest.mark.parametrize("period", ["month", "week"])
@pytest.mark.one_in(2)
def test_a_month_without_any_rows_is_missing_and_not_zero(period):
    rows = town.incidents("2021-01-04", "2023-04-30", daily=20, dated=True)
    with pytest.warns(ct.CrimetopicsWarning, match="2023-03.*treated as missing"):
        found = summary(rows[rows["time"].dt.to_period("M") != "2023-03"], period=period)
    weeks = ["2023-03-06", "2023-03-13", "2023-03-20"]
    assert found["missing_periods"] == (["2023-03"] if period == "month" else weeks)
    assert found["total"]["expected"] == pytest.approx(20 * (31 if period == "month" else 7), 0.1)


@pytest.mark.parametrize(("daily", "missing"), [(0.1, []), (5, ["2021-06"])])
@pytest.mark.filterwarnings("ignore:nothing is reported of Burglary in 2021-06")
@pytest.mark.filterwarnings("ignore:the forecast rests on only")
def test_a_month_with_only_other_categories_is_zero_if_chance_allows(daily, missing):
    rows = town.incidents(daily=daily)
    found = summary(rows[(rows["time"] != "2021-06-01") | (rows["category"] == "Theft")])
    assert found["periods"].get("2021-06") == (None if missing else 0)
    assert found["missing_periods"] == missing


@pytest.mark.parametrize("shift", [pd.offsets.MonthEnd(), pd.Timedelta(days=14, hours=12)], ids=str)
@pytest.mark.one_in(2)
def test_any_one_day_can_name_a_month(shift):
    rows = town.incidents()
    assert summary(rows.assign(time=rows["time"] + shift))["total"] == summary(rows)["total"]


def test_weeks_named_by_one_day_are_whole_and_cannot_be_split():
    rows = town.incidents("2022-01-03", "2023-01-01", dated=True)
    weekly = rows.assign(time=rows["time"].dt.to_period("W").dt.start_time)
    assert summary(weekly, period="week")["total"] == summary(rows, period="week")["total"]
    with pytest.raises(ct.InputError, match="Use --period week"):
        summary(weekly)


def test_nights_and_weekends_without_records_do_not_leave_a_week_unfinished():
    rows = town.incidents("2022-07-04", "2023-01-01", daily=20, dated=True)
    rows["time"] += pd.to_timedelta(np.random.default_rng(0).uniform(8, 18, len(rows)), "h")
    assert summary(rows[rows["time"].dt.day_of_week < 5], period="week")["partial_periods"] == []


def test_stray_dates_are_set_aside_but_a_week_of_a_new_month_is_not():
    rows = town.incidents(dated=True)
    strays = town.table(["2016-03-09", "2020-12-02", "2023-01-28"], town.ADDRESSES[:3])
    with pytest.warns(ct.CrimetopicsWarning, match="3 rows are dated in nearly empty months"):
        assert summary(pd.concat([rows, strays]))["total"] == summary(rows)["total"]
    with pytest.warns(ct.CrimetopicsWarning, match="covers 7 of 31 days"):
        last = town.forecast(rows[rows["time"] <= "2022-12-07"], model="last_period")
    assert (last.cells["expected"] > 1.5 * last.cells["expected"].median()).sum() > 40


def test_a_month_with_rows_only_outside_ones_own_cells_is_missing():
    rows = town.incidents()
    neighbours = rows.assign(longitude=rows["longitude"] + 0.2)[::2]
    cells = ct.build_grid(town.BOUNDARY.geometry[0], 200, crs=town.CRS)
    with pytest.warns(ct.CrimetopicsWarning, match="no located rows in 2022-11"):
        summary(
            pd.concat([rows[rows["time"] != "2022-11"], neighbours]), cells=cells, boundary=None
        )


def test_a_century_is_the_limit():
    with pytest.raises(ct.InputError, match="from 1900 to 2022"):
        town.fit(
            pd.concat([town.incidents(), town.table(["1900-01-01"] * 200, town.ADDRESSES[:200])])
        )


def test_months_cannot_be_counted_by_week():
    with pytest.raises(ct.InputError, match="only the month of each incident"):
        town.fit(town.incidents(), period="week")


def rates_after(unit, periods, totals, ahead, rng):
    calendar = Calendar(unit, periods, unit.days_in(periods), periods[-1].end_time)
    return draw_rates(calendar, totals, pd.period_range(periods[-1] + 1, periods=ahead), 4000, rng)


def test_totals_follow_the_season_and_the_day_of_the_week():
    rng, months = np.random.default_rng(0), pd.period_range("2018-01", "2022-12", freq="M")
    truth = (
        MONTH.days_in(months) * 40 * np.exp(0.3 * np.cos(2 * np.pi * months.month.to_numpy() / 12))
    )
    found = rates_after(MONTH, months, rng.poisson(truth), 12, rng).mean(axis=0)
    assert found == pytest.approx(truth[-12:], rel=0.06)

    days = pd.period_range("2022-01-03", periods=98, freq="D")
    truth = np.where(days.day_of_week > 4, 90, 50)
    found = rates_after(DAY, days, rng.poisson(truth), 7, rng).mean(axis=0)
    assert found == pytest.approx(truth[:7], rel=0.12)


def test_intervals_are_the_quantiles_of_the_poisson_mixture():
    rng = np.random.default_rng(0)
    means = rng.gamma(4, np.array([0.001, 0.3, 5, 2000]), (200, 4))
    counts = rng.poisson(np.tile(means, (2000, 1)))
    assert np.array(interval_90(means)) == pytest.approx(np.quantile(counts, [0.05, 0.95], 0), 0.01)

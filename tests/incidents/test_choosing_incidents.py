import warnings

import numpy as np
import pandas as pd
import pytest
import town

import crimetopics as ct
from crimetopics.counts.quality import found_by_patrols, how_to_leave_out
from crimetopics.incidents.periods import TimeOfWeekFilter

NIGHTS = {"model": "counts", "period": "week", "hours": "22-04", "days": "fri,sat"}


@pytest.fixture(scope="module")
def timed():
    return town.with_times(town.incidents("2022-01-03", "2022-12-25", daily=30, dated=True))


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    rows = town.incidents("2022-01-01", "2022-06-30").rename(columns={"category": "Crime type"})
    cycle = np.arange(len(rows))
    rows["Beat No"] = np.array(["007", "12", "9"])[cycle % 3]
    rows["Outcome"] = np.array(["Charged", " charged", "", "Unfounded"])[cycle % 4]
    rows.to_csv(path := tmp_path_factory.mktemp("export") / "crimes.csv", index=False)
    return path, rows


@pytest.mark.parametrize(
    ("where", "query"),
    [
        ("beat_no=7", "`Beat No` == '007'"),
        (["Beat No=7", "Beat No = 9.0"], "`Beat No` != '12'"),
        (["Beat No!=7", "Beat No!=9"], "`Beat No` == '12'"),
        (
            ["Outcome=CHARGED", "Beat No!=12"],
            "Outcome in ['Charged', ' charged'] & `Beat No` != '12'",
        ),
        ("Outcome=", "Outcome == ''"),
        ("Crime type!=theft", "`Crime type` == 'Burglary'"),
    ],
)
def test_where_keeps_the_rows_that_a_filter_would(export, where, query):
    path, rows = export
    read, wanted = ct.read_incidents(path, where=where, keep_columns=False), rows.query(query)
    assert read["longitude"].to_numpy() == pytest.approx(wanted["longitude"].to_numpy(), abs=1e-9)
    assert read.attrs["crimetopics"]["dropped"] == {"not_matching": len(rows) - len(wanted)}


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("Ward=3", r'no column "Ward". It has: time, .*Beat No, Outcome\. Give --where'),
        ("Outcome=Jailed", r'meets Outcome=Jailed. "Outcome" has: .*Unfounded \(\d+\)'),
        (["Beat No=7", "Beat No!=7"], "no row of"),
        ("time=2022-01-01", "--since"),
        ("Outcome", "COLUMN=VALUE"),
        ("!=3", "COLUMN=VALUE"),
        ({"Outcome": "Charged"}, "COLUMN=VALUE"),
    ],
)
def test_a_bad_condition_says_what_would_do(export, where, message):
    with pytest.raises(ct.InputError, match=message):
        ct.read_incidents(export[0], where=where)


def test_a_star_among_other_text_stands_for_any(export):
    path, rows = export
    assert len(ct.read_incidents(path, where="Outcome!=unf*")) == sum(
        rows["Outcome"] != "Unfounded"
    )
    assert set(ct.read_incidents(path, where="category=*glar*")["category"]) == {"Burglary"}
    with pytest.raises(ct.InputError, match="no row of"):
        ct.read_incidents(path, where="Outcome=*")


@pytest.mark.parametrize(
    ("categories", "name"),
    [
        (["DRUGS-SALE", "DRUGS-POSSESSION", "THEFT"], "DRUGS*"),
        (["Possession of weapons", "Possession order breached"], "Possession of weapons"),
    ],
)
def test_a_warning_says_how_to_drop_what_patrols_find_and_nothing_else(categories, name):
    assert f'"category!={name}"' in how_to_leave_out(found_by_patrols(categories), categories)


def test_a_misspelt_value_is_pointed_out(export):
    with pytest.warns(ct.CrimetopicsWarning, match='no row has "Unfunded".*Unfounded'):
        assert len(ct.read_incidents(export[0], where="Outcome!=Unfunded")) == len(export[1])


@pytest.mark.parametrize(
    ("hours", "days", "inside", "outside"),
    [
        (
            "22-04",
            "fri",
            ["03-04 22:00", "03-05 03:59"],
            ["03-04 03:00", "03-04 21:59", "03-05 04:00"],
        ),
        ("24-04", "fri", ["03-05 00:00", "03-05 03:59"], ["03-04 01:00", "03-04 23:59"]),
        ("22-00", "fri", ["03-04 23:59"], ["03-04 00:00", "03-05 00:00"]),
        ("0730-15:30", None, ["03-01 07:30", "03-01 15:29"], ["03-01 07:29", "03-01 15:30"]),
        ("7-7", "Sunday", ["03-06 07:00", "03-07 06:59"], ["03-06 06:59", "03-07 07:00"]),
        (None, "sat-mon", ["03-05 00:00", "03-07 23:59"], ["03-04 23:59", "03-08 00:00"]),
    ],
)
def test_a_night_belongs_to_the_day_on_which_it_starts(hours, days, inside, outside):
    shift = TimeOfWeekFilter.from_settings(hours, days)  # 4 March 2022 was a Friday.
    times = pd.DatetimeIndex([f"2022-{text}" for text in (*inside, *outside)])
    assert shift.holds(times - shift.offset).tolist() == [1] * len(inside) + [0] * len(outside)
    assert TimeOfWeekFilter.from_settings(**shift.describe()) == shift


@pytest.mark.parametrize("week_start", ["mon", "sat"])
def test_weekend_nights_are_counted_in_their_own_week_and_forecast_at_their_rate(timed, week_start):
    with warnings.catch_warnings(action="ignore", category=ct.CrimetopicsWarning):
        summary = town.forecast(timed, **NIGHTS, week_start=week_start).summary
    time = timed.loc[timed["category"] == "Burglary", "time"]
    evening = time.dt.normalize() - pd.to_timedelta(1 * (time.dt.hour < 4), "D")
    evening = evening[~time.dt.hour.between(4, 21) & evening.dt.day_of_week.isin([4, 5])]
    back = (evening.dt.day_of_week - {"mon": 0, "sat": 5}[week_start]) % 7
    weeks = (evening - pd.to_timedelta(back, "D")).dt.strftime("%Y-%m-%d")
    assert summary["periods"] == weeks.value_counts().to_dict()
    assert summary["used"] + sum(summary["dropped"].values()) == len(timed)
    assert summary["total"]["expected"] == pytest.approx(2 * 30 * 6 / 24, rel=0.15)
    assert pd.Timestamp(summary["start"]).day_name().lower().startswith(week_start)


def test_a_week_whose_chosen_days_are_still_to_come_is_the_next(timed):
    summary = town.forecast(timed[timed["time"] < "2022-12-21"], **NIGHTS).summary
    assert (summary["start"], summary["partial_periods"]) == ("2022-12-19", [])


@pytest.mark.exhaustive
def test_a_month_with_five_weekends_expects_more_than_one_with_four():
    rows = town.incidents("2020-01-01", "2022-06-30", daily=30, dated=True)
    fitted = town.fit(rows, model="counts", days="fri-sun")
    july, august = (fitted.predict(start=month, coverage=0.2) for month in ("2022-07", "2022-08"))
    assert july.cells["expected"].sum() == pytest.approx(15 * 30, rel=0.07)
    assert august.cells["expected"].sum() == pytest.approx(12 * 30, rel=0.07)


def test_a_last_night_that_the_data_cuts_short_is_not_taken_for_a_quiet_one(timed):
    with pytest.warns(ct.CrimetopicsWarning, match="covers 6.33 of 7 days"):
        summary = town.forecast(timed, **NIGHTS | {"days": None}).summary
    assert (summary["data_end"], summary["partial_periods"]) == ("2022-12-25", ["2022-12-19"])
    assert summary["dropped"]["broken_night"] == (timed["time"] < "2022-01-03 04:00").sum()


def test_times_heaped_at_midnight_are_shared_out_but_rounded_ones_are_not(timed):
    timed = timed[timed["time"] < "2022-12"]
    assert not ct.inspect_incidents(timed.assign(time=timed["time"].dt.floor("h")))["warnings"]
    unknown = timed["time"].mask(timed.index % 10 == 0, timed["time"].dt.normalize())
    with pytest.warns(ct.CrimetopicsWarning, match="10% of the incidents have no known hour"):
        ct.inspect_incidents(timed.assign(time=unknown), hours="09-17")


@pytest.mark.parametrize(
    ("dated", "settings", "message"),
    [
        (True, {"hours": "22-04"}, "no time of day"),
        (False, {"days": "fri"}, "only the month"),
        (True, {"hours": "night"}, "as 22-04"),
        (True, {"hours": "22-25"}, "as 22-04"),
        (True, {"days": "fri,caturday"}, '"caturday", which is no day'),
        (True, {"days": "fri", "period": "day"}, "--period week"),
        (True, {"week_start": "sun"}, "only to --period week"),
    ],
)
def test_impossible_choices_are_refused(dated, settings, message):
    with pytest.raises(ct.InputError, match=message):
        town.fit(town.incidents("2022-06-01", dated=dated), **settings)


def test_hours_that_leave_nothing_are_refused(timed):
    with pytest.raises(ct.InputError, match="falls within --hours 02:00-03:00"):
        town.fit(timed[timed["time"].dt.hour > 5], hours="02-03")

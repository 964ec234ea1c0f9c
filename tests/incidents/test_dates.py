from datetime import date, datetime

import numpy as np
import pandas as pd
import pytest
from incident_files import assert_says, read_quietly, refusal, write

from crimetopics import read_incidents
from crimetopics.errors import CrimetopicsWarning
from crimetopics.incidents.values import as_span


def parsed(*texts, form=None, monthly=False, **options):
    """Each text's time, or "NaT" if its row was dropped."""
    rows = pd.DataFrame({"Month" if monthly else "Date": texts, "Lon": -0.12, "Lat": 51.51})
    table = read_quietly(rows.assign(row=range(len(rows))), date_format=form, **options)
    times = dict(zip(table["row"].astype(int), table["time"].to_numpy(), strict=True))
    return [str(times.get(row, "NaT")).removesuffix("T00:00:00") for row in range(len(rows))]


FORMS = {
    "2024-03-01": ["2024-03", "2024/3", "202403", "03/2024", "Mar-24", "March 2024", "45352"],
    "2024-03-15": [
        *("2024-03-15", " 20240315 ", "15/03/2024", "3/15/24", "15.03.2024", "15-MAR-24"),
        *("Friday, 15th March 2024", "March 15, 2024", "2024-03-15 12:00 AM", "14/3/2024 24:00"),
    ],
    "2024-03-15T18:00:00": [
        *("2024-03-15 18:00", "2024-03-15T18:00:00.250Z", "2024-03-15T18:00:00-05:00", "45366.75"),
        *("03/15/2024 06:00:00 PM", "15 Mar 2024, 6:00 p.m.", "2024/03/15 18:00:00+00"),
        "2024-03-15 18:00:00 BST",
        "1710525600",
        "15MAR2024:18:00:00",
        "15 de marzo de 2024 18:00",
    ],
    "2024-03-15T12:05:09": ["2024-03-15 12:05:09 pm"],
}


@pytest.mark.parametrize(("text", "time"), [(text, t) for t in FORMS for text in FORMS[t]])
def test_usual_forms_are_read(text, time):
    assert parsed(text) == [time]


def test_impossible_times_are_not_rolled_over():
    texts = ["2023-02-29", "2024-13", "2024-03-15 25:00", "2024-03-15 10:61", "1900-01-01"]
    texts += ["9999-12-31", "0001-01-01", "now", "", "2024", "two\nlines"]
    assert parsed("2024-03", *texts)[1:] == ["NaT"] * len(texts)


def test_one_value_settles_the_order_for_the_whole_column():
    assert parsed("01/02/2024", "13/02/2024")[0] == "2024-02-01"
    assert parsed("01/02/2024", "02/13/2024")[0] == "2024-01-02"
    assert parsed("02/02/2024", "2024-01-05") == ["2024-02-02", "2024-01-05"]


def test_an_unsettled_order_is_refused():
    assert_says(refusal(parsed, "01/02/2024", "01/03/2024"), '"01/02/2024"', "--date-format")
    assert_says(refusal(parsed, "02/03/2024", monthly=True), "day-first or month-first")
    assert_says(refusal(parsed, "13/02/2024", "14/02/2024", "02/15/2024"), "mixes", '"02/15/2024"')


@pytest.mark.parametrize("texts", [("01/02/2024", "01/03/2024"), ("2/1/2024", "3/1/2024")])
def test_only_a_month_column_is_settled_by_its_first_days(tmp_path, texts):
    rows = [f"{text},1,51" for text in texts]
    months = read_incidents(write(tmp_path / "a.csv", *rows, header="Month,Lon,Lat"))
    assert list(months["time"].astype(str)) == ["2024-02-01", "2024-03-01"]
    days = write(tmp_path / "b.csv", *rows, header="Date,Lon,Lat")
    assert_says(refusal(read_incidents, days), "b.csv", '"Date"', "--date-format")
    assert read_incidents(days, date_format="%d/%m/%Y")["time"][0].day == int(
        texts[0][:2].strip("/")
    )


@pytest.mark.parametrize(
    ("form", "texts"),
    [
        ("%m/%d/%Y", ["01/02/2024 18:30"]),
        ("%d/%m/%Y %I:%M %p", ["02/01/2024 06:30 PM"]),
        ("%y%m%d%H%M", ["2401021830"]),
        (
            "%Y-%m-%dT%H:%M%z",
            ["2024-01-02T18:30+01:00", "2024-01-02T18:30-0500", "2024-01-02T18:30Z"],
        ),
        ("%d/%m/%Y %H:%M %Z", ["02/01/2024 18:30 GMT", "02/01/2024 18:30 BST"]),
    ],
)
def test_a_given_format_is_followed(form, texts):
    assert parsed(*texts, "today", form=form) == ["2024-01-02T18:30:00"] * len(texts) + ["NaT"]


@pytest.mark.parametrize("form", ["dd/mm/yyyy", "%d/%M/%Y", "%d/%m", "%Y-%m-%Q", "%Y%m%m", "mixed"])
def test_an_unusable_format_is_refused_before_reading(form):
    assert_says(refusal(read_incidents, "absent.csv", date_format=form), form, "%d/%m/%Y")


def test_a_column_without_dates_is_explained():
    assert_says(refusal(parsed, "", "Spring"), '"Spring"', "--date-format", "--time-column")
    assert_says(refusal(parsed, "2024-03", form="%d/%m/%Y"), '"%d/%m/%Y"', '"2024-03"')
    assert_says(refusal(parsed, "", "NA"), "blank in every row", "--time-column")


@pytest.mark.parametrize("form", ["%Y-%m-%dT%H:%M:%S", "%m/%d/%Y %I:%M:%S %p", "%d %b %y %H:%M:%S"])
def test_distinct_times_survive_a_round_trip(form):
    seconds = np.random.default_rng(0).integers(10**9, 17 * 10**8, 5000)
    times = pd.to_datetime(seconds, unit="s")
    np.testing.assert_array_equal(np.array(parsed(*times.strftime(form)), "datetime64[s]"), times)


@pytest.mark.parametrize(
    ("value", "period"),
    [
        ("2024", pd.Period("2024", "Y")),
        (2024, pd.Period("2024", "Y")),
        (" 2024-3 ", pd.Period("2024-03", "M")),
        ("2024-03-15", pd.Period("2024-03-15", "D")),
        (date(2024, 3, 15), pd.Period("2024-03-15", "D")),
        (datetime(2024, 3, 15, 23), pd.Period("2024-03-15", "D")),
        (pd.Timestamp("2024-03-15 23:00-08:00"), pd.Period("2024-03-15", "D")),
        (pd.Period("2024-03"), pd.Period("2024-03", "M")),
    ],
)
def test_a_setting_becomes_its_own_span(value, period):
    assert as_span("since", value) == period


@pytest.mark.parametrize(
    "value", ["2024-13", "2023-02-29", "03/2024", "", None, pd.NaT, pd.Period("2024-03-15", "W")]
)
def test_other_settings_are_refused(value):
    assert_says(refusal(as_span, "since", value), f'since is "{value}"', "2024-03-15")


def test_placeholders_and_future_dates_are_impossible():
    soon = str(date.today() + pd.Timedelta(days=3))
    assert parsed(str(date.today()), soon, "1970-01-01", "1969-12-31 19:00")[1:] == ["NaT"] * 3
    assert parsed("13/02/2024", "12/31/9999", "12/30/1899") == ["2024-02-13", "NaT", "NaT"]


def test_files_with_the_same_heading_settle_each_others_order(tmp_path):
    for day in ("02", "13"):
        write(tmp_path / f"{day}.csv", f"{day}/03/2024,1,51", header="Date,Lon,Lat")
    assert list(read_incidents(tmp_path)["time"].astype(str)) == ["2024-03-02", "2024-03-13"]
    write(tmp_path / "other.csv", "03/14/2024,1,51", header="Occurred,Lon,Lat")
    assert read_incidents(tmp_path)["time"][0].month == 3
    write(tmp_path / "other.csv", "03/14/2024,1,51", header="Date,Lon,Lat")
    assert_says(refusal(read_incidents, tmp_path), "02.csv", "both orders", "--date-format")


def test_a_column_that_a_spreadsheet_half_converted_is_refused():
    texts = [f"2024-{day:02}-03" for day in range(1, 13)] + ["13/03/2024"]
    assert_says(refusal(parsed, *texts), '"13/03/2024"', "swapped", "original export")


@pytest.mark.parametrize(
    ("text", "zone", "time"),
    [
        ("2024-07-01T03:00:00Z", "America/Chicago", "2024-06-30T22:00:00"),
        ("2024-01-01 03:00 UTC", "America/Chicago", "2023-12-31T21:00:00"),
        ("2024-07-01T03:00+05:30", "Europe/London", "2024-06-30T22:30:00"),
        ("1719802800000", "America/Chicago", "2024-06-30T22:00:00"),
        ("2024-07-01 03:00", "America/Chicago", "2024-07-01T03:00:00"),
        ("2024-07-01 03:00", "UTC to America/Chicago", "2024-06-30T22:00:00"),
        ("2024-07-01", "UTC to America/Chicago", "2024-07-01"),
    ],
)
def test_a_time_zone_moves_only_times_whose_zone_is_known(text, zone, time):
    assert parsed(text, time_zone=zone) == [time]


def test_a_column_of_midnights_in_utc_holds_days_which_do_not_move():
    days = [f"2024-03-0{day}" for day in range(1, 8)]
    assert parsed(*(f"{day}T00:00:00Z" for day in days), time_zone="America/Chicago") == days


def test_a_two_digit_year_is_last_unless_the_values_suggest_otherwise():
    assert parsed("15/03/24", "17/03/24", "01/01/25")[0] == "2024-03-15"
    assert_says(refusal(parsed, "24/03/15", "24/03/16"), "first or last", "%y/%m/%d")
    assert parsed("24/03/15", "24/03/16", form="%y/%m/%d")[0] == "2024-03-15"


def test_doubts_about_the_zone_are_stated(tmp_path):
    path = write(tmp_path / "a.csv", "2024-07-01 03:00,1,51", header="Date (UTC),Lon,Lat")
    with pytest.warns(CrimetopicsWarning, match="from UTC to Europe/London"):
        assert read_incidents(path)["time"][0].hour == 4
    assert read_incidents(path, time_zone="Europe/Paris")["time"][0].hour == 5
    write(path, "2024-07-01 03:00,1,51", header="Date,Lon,Lat")
    with pytest.warns(CrimetopicsWarning, match="UTC to Europe/Paris"):
        read_incidents(path, time_zone="Europe/Paris")
    assert_says(refusal(read_incidents, path, time_zone="Paris"), '"Paris"', "Europe/London")

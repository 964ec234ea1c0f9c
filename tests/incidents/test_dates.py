from datetime import date, datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from incident_files import assert_says, refusal, write

from crimetopics import read_incidents
from crimetopics.incidents.dates import parse_times
from crimetopics.incidents.values import as_span


def parsed(*texts, form=None, monthly=False):
    times = parse_times(pa.chunked_array([texts], pa.string()), form, "the column", monthly)
    return [str(time).removesuffix("T00:00:00") for time in times]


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
    column = pa.chunked_array(np.array_split(times.strftime(form).to_numpy(str), 3))
    np.testing.assert_array_equal(parse_times(column, None, "", False), times)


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

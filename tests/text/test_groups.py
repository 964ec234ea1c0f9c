"""A column becomes groups: its values, ranges of its numbers, or periods."""

import numpy as np
import pandas as pd
import pytest

import crimetopics as ct
from crimetopics.settings.text import PrevalenceSettings
from crimetopics.text.groups import dated_columns, find_groups

DAYS = pd.date_range("2024-01-01", "2024-04-29").repeat(2)


def named(values, column="column", **settings):
    """Each document's group."""
    table = pd.DataFrame({column: [*map(str, values)]})
    (groups,) = find_groups(table, PrevalenceSettings(**settings), [])
    return [groups.names[one] if one >= 0 else None for one in groups.members]


def order(values):
    return find_groups(pd.DataFrame({"a": values}), PrevalenceSettings(), [])[0].names


def test_spellings_of_a_value_are_one_group_and_a_blank_is_none():
    values = ["North", " north ", "North\x1b", "", "None", "7.0", "7", "01/02/2024"]
    assert named(values) == ["North", "North", "North", None, "None", "7", "7", "01/02/2024"]


@pytest.mark.parametrize(
    "names",
    [
        ["-1", "2", "10", "1,204", "other"],
        ["Beat 2", "beat 10", "Campus"],
        ["Jan", "Feb", "Aug"],
        ["Monday", "Friday", "Sunday"],
    ],
)
def test_groups_come_in_their_own_order(names):
    assert order(names[::-1]) == names


@pytest.mark.parametrize(
    "written",
    [
        *map(DAYS.strftime, ("%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y 9:05 PM", "%d %b %Y", "%Y%m%d")),
        DAYS.strftime("%Y-%m-%dT23:30:00-06:00"),
        DAYS.strftime("%m/%d/%Y 1:00 AM to 5/1/2024 2:00 AM"),
        DAYS.strftime("01/%m/%Y"),
        (DAYS - pd.Timestamp("1899-12-30")).days,
    ],
    ids=lambda written: str(written[0]),
)
def test_dates_give_the_same_months_however_they_are_written(written):
    assert named(written, "month") == [*DAYS.strftime("%Y-%m")]


def test_the_period_suits_the_span_and_the_number_of_documents():
    assert named(DAYS[:20].repeat(15))[-1] == "2024-01-10"
    assert named(DAYS.repeat(5))[-15] == "2024-04-22"
    assert named(DAYS, period="quarter")[-1] == "2024-Q2"
    assert named(pd.date_range("1820-01-05", "1990-01-01", freq="200D"))[0] == "1820"
    assert named([1790, "2001.0", ""], "Year") == ["1790", "2001", None]


def test_an_order_of_day_and_month_is_never_guessed():
    with pytest.raises(ct.InputError, match=r'"01/02/2024", which could be .* --date-format'):
        named(["01/02/2024", "03/04/2024"])
    assert named(["01/02/2024", "03/04/2024"], date_format="%d/%m/%Y")[1] == "2024-Q2"
    with pytest.raises(ct.InputError, match="no column of --by could be read as dates"):
        named(DAYS, date_format="%d/%m/%Y")


def test_placeholders_and_words_among_dates_are_in_no_group():
    with pytest.warns(ct.CrimetopicsWarning, match='no group: 3, such as "unknown"'):
        found = named([*DAYS.date, "unknown", "1900-01-01", "9999-12-31", "n/a"])
    assert found == [*DAYS.strftime("%Y-%m"), None, None, None, None]


def test_a_slip_after_the_day_loses_no_document():
    slips = ["2/13/24 t0 2/21/24 1:30 PM", "3/14/24 25:99 PM", "4/15/24, late"]
    assert named([*DAYS.strftime("%m/%d/%y"), *slips])[-3:] == ["2024-02", "2024-03", "2024-04"]


def test_only_columns_of_dates_are_taken_unasked():
    kept = {
        "Date": ["2024-03-01", ""],
        "reported": ["01/02/2024", "03/04/2024"],
        "reported_by": ["Jo", "PC 4021"],
        "time": ["09:30", "17:45"],
        "weekday": ["Mon", "Tue"],
        "ref": ["20240301", "20240302"],
    }
    assert [*dated_columns(pd.DataFrame(kept), PrevalenceSettings())] == ["Date", "reported"]


def test_codes_stay_as_they_are_and_amounts_fall_in_ranges():
    postcodes = [*map(str, np.arange(43200, 43220).repeat(5))]
    assert named(postcodes, "zip") == postcodes
    losses = range(0, 5000, 50)
    ranges = ["under 1000", "1000 to under 2000", "2000 to under 3000", "3000 to under 4000"]
    for form in "{}", "£{:,}", "{:,.2f}":
        assert named(map(form.format, losses)) == [*np.repeat([*ranges, "4000 or more"], 20)]
    assert set(named([0] * 200 + [*np.arange(1, 20) + 0.5])) == {"under 1.5", "1.5 or more"}


@pytest.mark.parametrize(
    ("values", "message"),
    [([" ", ""], "is blank"), (map("A{}".format, range(5001)), "5,001 groups")],
)
def test_a_column_that_makes_no_groups_or_too_many_is_refused(values, message):
    with pytest.raises(ct.InputError, match=message):
        named(values)

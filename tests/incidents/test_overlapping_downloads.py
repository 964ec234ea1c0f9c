import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from incident_files import account, assert_same, made_up

from crimetopics import read_incidents
from crimetopics.errors import CrimetopicsWarning

DAILY = made_up(60, days=10).assign(time=lambda rows: rows["time"].dt.floor("D"))
# Every third incident has an identical twin.
TWINNED = pd.concat([DAILY, DAILY[::3]]).sort_index(ignore_index=True)


def dropped(*tables):
    return account(read_incidents(tables))["dropped"]


def in_order(table):
    return table.sort_values(["time", "longitude"])


@settings(max_examples=25)
@given(st.lists(st.tuples(st.integers(1, 10), st.integers(0, 9)), min_size=2, max_size=4))
def test_downloads_of_any_spans_give_each_incident_once(spans):
    chosen = [TWINNED["time"].dt.day.between(first, first + more) for first, more in spans]
    table = read_incidents([TWINNED[rows] for rows in chosen])
    assert_same(in_order(table), in_order(TWINNED[sum(chosen) > 0]))
    assert account(table)["rows"] == sum(rows.sum() for rows in chosen)


def test_files_that_share_only_a_few_rows_keep_them():
    neighbour = made_up(60, seed=1, days=10).assign(time=DAILY["time"])
    assert dropped(DAILY, pd.concat([neighbour, DAILY[::10]])) == {}
    with pytest.warns(CrimetopicsWarning, match="30 rows alike.*All were kept"):
        assert dropped(DAILY, pd.concat([neighbour, DAILY[::2]])) == {}


def test_downloads_of_overlapping_categories_or_areas_are_matched():
    rows = made_up(150)
    for one, other in (
        (rows["category"] != "Burglary", rows["category"] != "Robbery"),
        (rows["longitude"] < -0.07, rows["longitude"] > -0.13),
    ):
        assert dropped(rows[one], rows[other]) == {"repeated_row": (one & other).sum()}


@pytest.mark.parametrize("order", [1, -1])
def test_an_id_proves_a_repeat_and_the_later_edition_is_kept(order):
    old = DAILY[:30].assign(ID=[f"A{n // 2}" for n in range(30)], Outcome="Open")
    new = DAILY[20:].assign(ID=[f"A{n // 2}" for n in range(20, 60)], Outcome="Charged")
    table = read_incidents([old, new.assign(category="Reclassified")][::order])
    assert table["Outcome"].value_counts().to_dict() == {"Charged": 40, "Open": 20}


def test_rows_without_ids_are_matched_beside_those_with_them():
    rows = TWINNED.assign(ID=[f"A{n}" if n % 2 else "" for n in range(len(TWINNED))])
    later = rows["time"] >= "2024-03-05"
    assert dropped(rows, rows[later]) == {"repeated_row": later.sum()}


def test_different_ids_are_different_incidents():
    one, other = (DAILY.assign(ID=[f"{force}{n}" for n in range(60)]) for force in "AB")
    assert dropped(one, other[:-1]) == {}


def test_row_numbers_are_not_ids():
    other = made_up(59, seed=1, days=10).assign(time=DAILY["time"])
    assert dropped(DAILY.assign(ID=range(1, 61)), other.assign(ID=range(1, 60))) == {}
    assert dropped(DAILY.assign(ID=range(60)), DAILY[9:].assign(ID=range(51))) == {
        "repeated_row": 51
    }


def test_a_copy_without_times_of_day_yields_to_the_one_with_them():
    timed = made_up(60, days=10)
    assert_same(read_incidents([timed, DAILY]), timed)


def test_a_copy_whose_points_have_moved_is_pointed_out():
    with pytest.warns(CrimetopicsWarning, match="same number of rows on every date"):
        assert dropped(DAILY, DAILY.assign(latitude=DAILY["latitude"] + 1e-4)) == {}

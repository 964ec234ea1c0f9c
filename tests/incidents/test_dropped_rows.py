import tempfile
import warnings
from collections import Counter
from pathlib import Path

import pandas as pd
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from incident_files import (
    HEADER,
    ROW,
    SQUARE,
    account,
    assert_says,
    layer,
    read_quietly,
    refusal,
    write,
)

from crimetopics import read_incidents
from crimetopics.errors import CrimetopicsWarning
from crimetopics.incidents.provenance import Provenance

LIMITS = {"since": "2024-02", "until": "2024-04", "boundary": layer(SQUARE)}
FATES = {
    ROW: None,
    "2024-04-30 23:59:59,0.0,51.6,On the edge": None,
    "2024-03,-0.1": "malformed_row",
    "2024-03,-0.1,51.5,Theft,extra": "malformed_row",
    "soon,-0.1,51.5,Theft": "invalid_date",
    ",,,Theft": "invalid_date",
    "2024-01-31 23:59,-0.1,51.5,Theft": "before_since",
    "2024-05,,,Theft": "after_until",
    "2024-03,,,Theft": "no_location",
    "2024-03,-0.1,NULL,Theft": "no_location",
    "2024-03,0,0,Theft": "no_location",
    "2024-03,west,51.5,Theft": "invalid_location",
    "2024-03,-0.1,95,Theft": "invalid_location",
    "2024-03,-3,53,Theft": "outside_boundary",
}


def test_each_reason_is_counted_and_unreadable_rows_warn(tmp_path):
    with pytest.warns(CrimetopicsWarning, match="2 malformed row, 2 invalid date, 2 invalid loc"):
        table = read_incidents(write(tmp_path / "a.csv", *FATES), **LIMITS)
    assert account(table)["dropped"] == Counter(filter(None, FATES.values()))
    assert list(table["category"]) == ["Burglary", "On the edge"]


@settings(max_examples=40)
@given(st.lists(st.sampled_from(list(FATES)), max_size=20), st.booleans())
def test_every_row_is_kept_or_counted_once(rows, copied):
    rows = rows + [ROW] * (len(rows) + 1)
    expected = Counter(filter(None, map(FATES.get, rows)))
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.simplefilter("ignore", CrimetopicsWarning)
        write(Path(folder, "a.csv"), *rows)
        if copied:
            write(Path(folder, "b.csv"), *rows)
            expected["repeated_file"] = len(rows)
        found = account(read_incidents(folder, **LIMITS))
    assert (found["rows"], found["dropped"]) == (len(rows) * (1 + copied), expected)


@pytest.mark.parametrize(
    ("since", "until", "kept"),
    [
        ("2024", "2024", "bcde"),
        ("2024-03", "2024-03", "cd"),
        ("2024-03-15", "2024-03-15", "c"),
        ("2024-03-16", "2024", "de"),
        ("2024", "2024-03-15", "bc"),
    ],
)
def test_both_limits_are_inclusive(tmp_path, since, until, kept):
    times = ["2023-12-31 23:59", "2024-01-01", "2024-03-15 23:59", "2024-03-16", "2024-12-31 23:59"]
    rows = [f"{time},1,51,{name}" for time, name in zip(times, "abcde", strict=True)]
    table = read_incidents(write(tmp_path / "a.csv", *rows), since=since, until=until)
    assert "".join(table["category"]) == kept
    assert (account(table)["since"], account(table)["until"]) == (since, until)


def test_recorded_months_are_listed_once_even_without_a_location(tmp_path):
    rows = ["2024-03-02,1,51,a", "2024-03-09,1,51,a", "2024-01-05,,,a"]
    table = read_incidents(write(tmp_path / "a.csv", *rows))
    assert account(table)["months"] == ["2024-01", "2024-03"]


def test_limits_that_leave_nothing_are_explained(tmp_path):
    path = write(tmp_path / "a.csv", ROW)
    assert_says(refusal(read_incidents, path, since="2025"), "a.csv", "covers 2024-03", "--since")
    assert_says(refusal(read_incidents, path, since="2025", until="2024"), "after until", "Swap")


@pytest.mark.parametrize(
    ("area", "remedy"),
    [(shapely.box(2, 48, 3, 49), "leave --boundary out"), (shapely.box(51, -1, 52, 0), "swapped")],
)
def test_a_boundary_that_misses_the_points_is_explained(tmp_path, area, remedy):
    layer(area).to_file(tmp_path / "area.geojson")
    path = write(tmp_path / "a.csv", ROW)
    message = refusal(read_incidents, path, boundary=tmp_path / "area.geojson")
    assert_says(message, "a.csv", "area.geojson", "longitude -0.12, latitude 51.51", remedy)


def test_the_account_follows_a_filtered_copy_through_parquet(tmp_path):
    path = write(tmp_path / "a.csv", ROW, "2024-03,-0.1,51.5,Theft", "2024-03,,,Theft")
    table = read_incidents(path, boundary=layer(SQUARE))
    table[table["category"] == "Theft"].to_parquet(tmp_path / "a.parquet")
    provenance = Provenance.from_table(pd.read_parquet(tmp_path / "a.parquet"))
    assert provenance.dropped == {"no_location": 1, "filtered_out": 1}
    assert provenance.study_area().equals(SQUARE)


def test_drops_are_counted_by_month(tmp_path):
    rows = [ROW, "2024-04,,,a", "2024-03,51.5,-0.1,a", "2024-04,0,0,a", "never,-0.1,51.5,a"]
    table = read_quietly(write(tmp_path / "a.csv", *rows), boundary=layer(SQUARE))
    assert account(table)["dropped_by_period"] == {
        "2024-03": {"swapped_axes": 1},
        "2024-04": {"no_location": 2},
        "unknown": {"invalid_date": 1},
    }


def test_totals_must_be_whole_numbers(tmp_path):
    rows = [f"{ROW},{n}" for n in ("3", "0", "2.0", '"1,200"', "", "-1", "1.5", "many", "1e30")]
    path = write(tmp_path / "a.csv", *rows, header=f"{HEADER},incident_count")
    with pytest.warns(CrimetopicsWarning, match="5 invalid count"):
        table = read_incidents(path, count_column="incident_count")
    assert table["incident_count"].tolist() == [3, 0, 2, 1200]
    assert table["incident_count"].dtype == "int64"
    assert (account(table)["rows"], account(table)["columns"]["count"]) == (9, "incident_count")
    write(path, *rows[:2], header=f"{HEADER},incident_count")
    assert list(read_incidents(path, count_column="none").columns[4:]) == ["incident_count_"]
    assert_says(refusal(read_incidents, path, count_column="Crime type"), "no whole number")


def test_an_excluded_point_takes_rows_within_a_metre(tmp_path):
    rows = [ROW, "2024-03,-0.120012,51.51,0.8 m away", "2024-03,-0.12,51.51002,2 m away"]
    path = write(tmp_path / "a.csv", *rows)
    table = read_incidents(path, exclude_points=[(-0.12, 51.51)])
    assert list(table["category"]) == ["2 m away"]
    assert account(table)["dropped"] == {"excluded_point": 2}
    with pytest.warns(CrimetopicsWarning, match="longitude first"):
        read_incidents(path, exclude_points=[(51.51, -0.12)])
    assert_says(refusal(read_incidents, path, exclude_points=(-0.12, 51.51)), "--exclude-point")

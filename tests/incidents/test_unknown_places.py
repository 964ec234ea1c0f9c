"""Coordinates that stand for no place are rows without a location."""

import numpy as np
import pandas as pd
import pytest
from incident_files import account, assert_says, refusal

from crimetopics import read_incidents

CHICAGO, FEET = (-87.65, 41.85), (7_650_000, 680_000)


def export(tmp_path, centre, spread, odd, real=40, headings=("Longitude", "Latitude")):
    """A file of so many real rows, and then the odd pairs as they are written."""
    places = centre + np.random.default_rng(0).uniform(-spread, spread, (real, 2))
    table = pd.DataFrame([*places.round(5).astype(str), *odd], columns=list(headings))
    table.assign(Date="2024-03-15").to_csv(tmp_path / "a.csv", index=False)
    return tmp_path / "a.csv"


ANYWHERE = [
    *((text, text) for text in ("-1", "1.0", "0.000001", "999", "-9999", "99.999999", "99999999")),
    *((text, text) for text in ("REDACTED", "Not available", "<Null>", "***", "xxx", "unknown")),
    ("-1", "1"),
    ("0", ""),
]


@pytest.mark.parametrize("real", [200, 12], ids=["a few rows", "most rows"])
def test_placeholders_in_degrees(tmp_path, real):
    odd = [*ANYWHERE, ("0", "41.85"), ("-87.65", "0"), ("-1", "41.85"), ("-87.65", "999")]
    table = read_incidents(export(tmp_path, CHICAGO, 0.05, 2 * odd, real))
    assert account(table)["dropped"] == {"no_location": 2 * len(odd)}


@pytest.mark.parametrize("real", [200, 12], ids=["a few rows", "most rows"])
def test_placeholders_on_a_grid_are_never_projected(tmp_path, real):
    odd = [*ANYWHERE, ("0", "0"), ("0", "680000"), ("7650000", "-1"), ("7650000", "9999")]
    path = export(tmp_path, FEET, 9000, 2 * odd, real, ("X", "Y"))
    assert account(read_incidents(path, crs=2913))["dropped"] == {"no_location": 2 * len(odd)}


@pytest.mark.parametrize("text", ["REDACTED", "999", "-1"])
def test_a_column_that_is_mostly_one_placeholder_is_still_found(tmp_path, text):
    headings = "Victim lon", "Victim lat"
    assert (
        len(read_incidents(export(tmp_path, CHICAGO, 0.05, [(text, text)] * 300, 40, headings)))
        == 40
    )


@pytest.mark.parametrize(
    ("centre", "spread", "place", "crs"),
    [
        ((-0.05, 51.48), 0.04, ("0", "51.48"), None),
        ((-78.5, -0.1), 0.12, ("-78.5", "0.0"), None),
        ((-1.05, 50.8), 0.04, ("-1", "50.8"), None),
        ((-90.05, 29.95), 0.1, ("-90", "29.95"), None),
        ((1_000_000, 200_000), 9000, ("999999", "200000"), 2263),
        ((-3000, 6_706_000), 5000, ("0", "6706000"), 3857),
    ],
    ids=["Greenwich", "Quito", "Portsmouth", "New Orleans", "New York's grid", "Web Mercator"],
)
def test_a_round_coordinate_among_real_ones_stays(tmp_path, centre, spread, place, crs):
    path = export(tmp_path, centre, spread, [place], headings=("X", "Y"))
    assert len(read_incidents(path, crs=crs)) == 41


@pytest.mark.parametrize("odd", [("REDACTED", "REDACTED"), ("-1", "-1"), ("0", "41.85")])
def test_a_file_of_placeholders_is_refused(tmp_path, odd):
    path = export(tmp_path, CHICAGO, 0, [odd] * 20, real=0)
    assert_says(refusal(read_incidents, path), "has no coordinates", "placeholder")

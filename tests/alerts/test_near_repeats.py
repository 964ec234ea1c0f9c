"""The Knox test, and what is read from it."""

import zipfile

import flares
import numpy as np
import pandas as pd
import pytest
import shapely
import town
from scipy.spatial.distance import pdist

import crimetopics as ct


@pytest.mark.parametrize(
    ("name", "distances", "times", "published"),
    [
        (
            "chicago_be_month1",
            [0, 100, 200, 300],
            [6, 13, 20],
            "28 5 5 2  44 13 8 4  97 56 19 16  77 67 45 20  182194 146149 95237 45879",
        ),
        (
            "chicago_arson",
            [0, 200, 400, 600],
            [0, 1, 2],
            "0 2 0 8  9 1 1 45  4 0 0 140  6 0 0 234  393 710 770 133658",
        ),
    ],
)
def test_the_near_repeat_calculators_counts(data, name, distances, times, published):
    with zipfile.ZipFile(data / "known_answers/near_repeat_chicago.zip") as archive:
        rows = pd.read_csv(archive.open(f"{name}.csv"), header=None)
    # It counts as if in single precision, with each limit in the next band. Only one pair of
    # arsons, 399.96 m apart, depends on that.
    points, limits = rows[[0, 1]].astype("float32"), (np.array(distances) - 1e-6).clip(0)
    table = ct.knox_test(points, rows[2], distances=limits, times=times, manhattan=True)
    assert table["observed"].tolist() == [*map(int, published.split())]


def test_pointpats_example(data):
    rows = pd.read_csv(data / "known_answers/burkitt.csv")
    near = ct.knox_test(rows[["X", "Y"]], rows["T"], distances=[20], times=[5]).iloc[0]
    assert (near["observed"], round(near["expected"], 4)) == (13, 10.1438)


@pytest.mark.parametrize("manhattan", [False, True])
def test_pairs_are_those_of_a_count_by_brute_force(manhattan):
    rng = np.random.default_rng(0)
    points, days = 50.0 * rng.integers(-12, 12, (700, 2)), rng.integers(0, 100, 700)
    table = ct.knox_test(points, days, manhattan=manhattan, season=40, permutations=120)
    same = pdist((days.max() - days[:, None]) // 40) == 0
    metres = pdist(points, "cityblock" if manhattan else "euclidean")[same]
    apart = pdist(days[:, None])[same]
    bands = 6 * np.searchsorted([0, 100, 200, 300, 400], metres)
    bands += np.searchsorted([0, 7, 14, 21, 28], apart)
    assert table["observed"].tolist() == np.bincount(bands).tolist()
    assert table["expected"].sum() == pytest.approx(same.sum())
    assert 0.3 < table["p_value"].mean() < 0.7


def test_seasons_keep_a_moving_hotspot_from_looking_like_contagion():
    rng = np.random.default_rng(0)
    days = np.append(rng.integers(0, 364, 999), 363)
    points = rng.normal(0, 300, (1000, 2)) + 900 * (days[:, None] // 91)
    whole, seasonal = (
        ct.knox_test(points, days, distances=[200], times=[7], season=season).iloc[0]
        for season in (None, 91)
    )
    assert whole["ratio"] > 3
    assert whole["p_value"] == 1 / 200
    assert seasonal["ratio"] == pytest.approx(1, abs=0.06)


@pytest.mark.parametrize(
    ("days", "settings", "message"),
    [
        ([1, 2], {}, "each with a place and a day"),
        ([1, 2, np.nan], {}, "must all be dates"),
        (["1 May", "soon", ""], {}, "must all be dates"),
        ([1, 2, 3], {"distances": [200, 100]}, "rising limits"),
        ([1, 2, 3], {"times": [7.5]}, "whole"),
    ],
)
def test_bad_arguments_are_refused(days, settings, message):
    with pytest.raises(ct.InputError, match=message):
        ct.knox_test(np.eye(3, 2), days, **settings)


def test_contagion_is_read_plainly_and_gives_todays_zones():
    rng, rows = np.random.default_rng(0), town.incidents("2022-07-01", daily=2, dated=True)
    firsts = rows[rows["category"] == "Burglary"].sample(frac=0.6, random_state=0)
    points = shapely.get_coordinates(town.points_of(firsts)) - town.CORNER
    later = firsts["time"] + pd.to_timedelta(rng.integers(1, 8, len(firsts)), "D")
    rows = flares.joined(rows, town.table(later, points + rng.uniform(-60, 60, points.shape)))
    rows = rows[rows["time"] <= flares.LAST]
    found = ct.Alerts.from_incidents(rows, boundary=town.BOUNDARY)

    theft, burglary = found.summary["near_repeats"]["categories"]
    assert theft["reading"] == "No clear rise in risk follows an incident."
    assert burglary["reading"].startswith(
        f"For a week, risk within 100 m is {burglary['ratio']:.1f}"
    )
    week = rows[(rows["category"] == "Burglary") & (rows["time"] > flares.LAST - 7 * flares.DAY)]
    discs = town.points_of(week).buffer(100).union_all()
    assert found.zones.union_all().symmetric_difference(discs).area < 0.04 * discs.area
    assert found.zones["until"].max() == str((week["time"].max() + 7 * flares.DAY).date())

import numpy as np
import pandas as pd
import pytest

import crimetopics as ct
from crimetopics.hotspots.trial import randomise
from crimetopics.impact.randomisation import trial_effect

QUEENS = pd.DataFrame(
    {
        "unit": ["treated", "treated", "control", "control"],
        "period": ["before", "after"] * 2,
        "count": [718, 540, 695, 596],
    }
)
ARMS = {"treated": "treated", "controls": "control"}


def test_queens_has_wheelers_weighted_displacement_difference():
    found = ct.weighted_displacement_difference(QUEENS, start="after", **ARMS)
    assert (found.change, round(found.standard_error, 2)) == (-79, 50.49)
    assert found.change_lower_90 == pytest.approx(-79 - 1.645 * 50.49, abs=0.02)
    assert found.change_upper_90 == pytest.approx(-79 + 1.645 * 50.49, abs=0.02)


def test_rings_count_and_a_longer_time_before_is_scaled():
    counts = {"a": [40, 60, 30], "b": [50, 50, 45], "ring a": [20, 20, 35], "ring b": [20, 20, 20]}
    rows = pd.DataFrame(counts).melt(var_name="unit", value_name="count", ignore_index=False)
    found = ct.weighted_displacement_difference(
        rows.reset_index(names="period"),
        start=2,
        treated="a",
        controls="b",
        nearby="ring a",
        controls_nearby=["ring b"],
    )
    assert found.change == (30 - 50) - (45 - 50) + (35 - 20) - 0
    assert found.standard_error**2 == pytest.approx(130 + 280 / 4)


def test_buenos_aires_has_the_published_difference_in_differences(data):
    blocks = pd.read_csv(data / "known_answers" / "buenos_aires_police_1994.csv.gz")
    guarded = blocks.loc[blocks["institu1"] == 1, "observ"].unique()
    # A table of counts seldom lists its zeros.
    listed = blocks[(blocks["totrob"] > 0) | (blocks["mes"] == 4)]
    found = ct.difference_in_differences(
        listed, start=8, treated=guarded, unit="observ", period="mes", count="totrob"
    )
    assert round(found.change_per_unit_period, 4) == -0.0775
    assert found.change_upper_90 < 0


def test_seattles_synthetic_control_lies_in_the_published_interval(data):
    columns = {"unit": "ID", "period": "time", "count": "any_crime"}
    path = data / "known_answers" / "seattle_dmi.csv.gz"
    blocks = pd.read_csv(path, usecols=[*columns.values(), "Intervention"])
    treated = blocks.loc[blocks["Intervention"] == 1, "ID"].unique()
    found = ct.synthetic_control(blocks, start=13, treated=treated, **columns)
    assert found.observed == 788
    assert -0.329 < found.relative_change < -0.049
    assert found.weights.min() > 0
    assert not found.weights.index.isin(treated).any()


def test_a_synthetic_control_finds_the_units_that_move_with_the_treated_one():
    months = pd.period_range("2020-01", periods=30, freq="M").astype(str)
    wave, late = 60 * np.sin(np.arange(30)), np.arange(30) >= 24
    counts = {"twin": 400 + wave + 200 * late, "other": 400 - wave, "flat": np.full(30, 400)}
    counts["treated"] = counts["twin"] - 100 * late
    rows = pd.DataFrame(counts, months).stack().rename_axis(["period", "unit"])
    found = ct.synthetic_control(
        rows.reset_index(name="count"), start="2022-01-01", treated="treated"
    )
    assert found.weights.idxmax() == "twin"
    assert found.change == pytest.approx(-600, rel=0.1)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"count": "n"}, "has no column n"),
        ({"treated": "Queens"}, "has no unit 'Queens'"),
        ({"controls": "treated"}, "no unit twice"),
        ({"start": "later"}, "periods are text"),
        ({"counts": QUEENS.assign(count=[1, None, 2, 3])}, "1 rows lack"),
        ({"counts": QUEENS.assign(period=[1, 2] * 2), "start": 3}, "run from 1 to 2"),
        ({"counts": QUEENS.assign(period=[1, 2] * 2)}, "as numbers, or as dates"),
    ],
)
def test_a_table_that_cannot_be_compared_is_refused(changes, message):
    with pytest.raises(ct.InputError, match=message):
        ct.weighted_displacement_difference(**{"counts": QUEENS, "start": "after"} | ARMS | changes)


def test_a_trials_interval_holds_the_truth_nine_times_in_ten_however_the_hotspots_drift():
    rng, pair = np.random.default_rng(0), np.arange(24) // 2
    forecast, arms = np.geomspace(80, 15, 24), np.arange(24) % 2 == 0
    assignments, held = randomise(pair, arms, 300, rng), []
    for treated in randomise(pair, arms, 200, rng):
        untouched = rng.poisson(1.5 * forecast * rng.lognormal(0, 0.3, 24))
        observed = np.where(treated, rng.binomial(untouched, 0.7), untouched)
        found, _ = trial_effect(observed.astype(float), forecast, treated, assignments)
        truth = (observed - untouched).sum()
        held.append(found["change_lower_90"] <= truth <= found["change_upper_90"])
    assert 0.84 < np.mean(held) < 0.96


def test_the_p_value_is_that_of_counting_every_assignment():
    pair, treated = np.arange(10) // 2, np.arange(10) % 2 == 0
    assignments = randomise(pair, treated, 4000, np.random.default_rng(0))
    observed = np.where(treated, 10.0, 20.0 + pair)
    # Of the 32 assignments, only this one and its opposite put the lower count in one arm.
    assert trial_effect(observed, np.ones(10), treated, assignments)[1] == pytest.approx(
        2 / 32, abs=0.015
    )

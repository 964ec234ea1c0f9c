import json
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import shapely
import town
from scipy import stats

import crimetopics as ct
from crimetopics.cells.base import AREA
from crimetopics.evaluation.comparison import FoldResult, compare, pool, score_periods

BASELINES = ["last_period", "counts", "decayed_counts", "kde", "self_exciting"]
COUNTS = {"model": "counts"}


@pytest.fixture(scope="module")
def rows():
    return town.incidents()


@pytest.fixture(scope="module")
def result(rows):
    return town.backtest(rows, 6, coverage=0.1)


@pytest.mark.parametrize(
    ("period", "gap", "origin"),
    [("month", 0, "2022-11-01"), ("month", 1, "2022-10-01"), ("week", 0, "2022-12-19")],
)
@pytest.mark.filterwarnings("ignore:the categories change")
def test_no_forecast_sees_past_its_origin(period, gap, origin):
    rows = town.incidents(
        *{"week": ("2022-07-04", "2023-01-01"), "month": ("2021-10-01", "2022-12-31")}[period],
        dated=True,
    )
    later = rows["time"] >= origin
    changed = rows[later].sample(frac=0.9, random_state=0)
    changed["longitude"] += np.random.default_rng(0).normal(0, 0.01, len(changed))
    changed.iloc[::5, changed.columns.get_loc("category")] = "A new category"
    pubs = town.shapes(shapely.points(town.ADDRESSES[:40]))
    settings = {"period": period, "covariates": pubs}

    first, second = (
        town.backtest(table, 3, settings=settings, gap=gap, boundary=None)
        for table in (rows, pd.concat([rows[~later], changed]))
    )
    assert shapely.equals_exact(first.mesh.polygons, second.mesh.polygons).all()
    *blind, sighted = first.observed.columns
    for model in "blend", *BASELINES:
        assert first.expected[model][blind].equals(second.expected[model][blind])
        assert not first.expected[model, sighted].equals(second.expected[model, sighted])
    promised = ["expected", "lower_90", "upper_90"]
    assert first.intervals[promised][:8].equals(second.intervals[promised][:8])


def test_the_first_forecast_is_the_one_that_a_user_would_have_made(rows, result):
    for model in "blend", "kde":
        made = town.forecast(rows[rows["time"] < "2022-07"], model=model).cells["expected"]
        assert np.array_equal(result.expected[model, "2022-07"], made)


def test_scoring_beside_the_next_fit_changes_nothing(rows):
    one, three = (town.backtest(rows, 3, settings={"threads": threads}) for threads in (1, 3))
    for table in "expected", "intervals", "calibration":
        assert getattr(one, table).equals(getattr(three, table))


def test_scores_are_those_of_the_public_measures(rows, result):
    assert result.scores["model"].unique().tolist() == ["blend", *BASELINES]
    assert result.scores["coverage"].agg(["min", "max"]).tolist() == [0.001, 0.2]
    assert np.isfinite(result.scores.select_dtypes("number")).all(axis=None)
    row = result.scores.set_index(["model", "period", "coverage"]).loc["kde", "2022-09", 0.05]
    scored = result.expected["kde", "2022-09"], result.observed["2022-09"], result.mesh.areas
    assert (
        row["incidents"] == ((rows["time"] == "2022-09") & (rows["category"] == "Burglary")).sum()
    )
    for name in "hit_rate", "pai", "pei":
        assert row[name] == pytest.approx(getattr(ct, name)(*scored, 0.05))
    assert row["log_score"] == pytest.approx(ct.log_score(*scored))

    periods = result.scores.query("model == 'kde' and coverage == 0.05")
    pooled = result.pooled.query("model == 'kde' and coverage == 0.05").iloc[0]
    assert pooled["hit_rate"] == pytest.approx(
        np.average(periods["hit_rate"], 0, periods["incidents"])
    )


def test_intervals_hold_and_cells_are_calibrated(result):
    ours = result.intervals.query("model == 'blend'")
    assert ours["held"].mean() > 0.7
    assert (ours["upper_90"] - ours["lower_90"]).max() < 70
    bins = result.calibration
    sums = bins[["expected", "observed"]].mul(bins["cells"], axis=0)
    assert (np.abs(sums["observed"] - sums["expected"]) < 4 * np.sqrt(sums["expected"] + 1)).all()


def test_the_seasonal_naive_forecast_is_last_years_count(rows, result):
    monthly = rows[rows["category"] == "Burglary"].groupby("time").size()
    row = result.intervals.set_index(["model", "period", "quantity"]).loc[
        "seasonal_naive", "2022-12", "total"
    ]
    reach = 1.644854 * np.sqrt((monthly[:-1].diff(12) ** 2).mean())
    assert row["expected"] == monthly["2021-12-01"]
    assert row["upper_90"] == pytest.approx(row["expected"] + reach)
    miss = max(abs(row["observed"] - row["expected"]) - reach, 0)
    assert row["interval_score"] == pytest.approx(2 * reach + 20 * miss, rel=1e-5)


def test_the_verdict_says_when_a_model_lost(rows):
    result = town.backtest(rows, 6, settings={"model": "last_period"}, coverage=0.2)
    assert result.verdict.startswith("At 20% of the area, last_period lost to the best baseline")
    assert result.comparison["baseline_score"].iloc[-1] == result.pooled["log_score"].max()


def paired(first, second):
    """Compare two maps that each flag one of three cells, given those cells' counts by period."""
    maps = {"ours": np.array([9.0, 1, 1]), "theirs": np.array([1.0, 9, 1])}
    came = [np.array([a, b, 1000.0 - a - b]) for a, b in zip(first, second, strict=True)]
    outcomes = [FoldResult(str(n), 1000, maps, y, 0, y, *[None] * 4) for n, y in enumerate(came)]
    cells = SimpleNamespace(size=np.ones(3), measure=AREA)
    pooled = pool(score_periods(outcomes, cells, [1 / 3], None))
    return compare("ours", outcomes, cells, pooled).iloc[0]


def test_the_paired_interval_is_students_and_never_narrower_than_chance():
    ours, theirs = np.array([400, 330, 460, 350]), np.array([200, 300, 150, 290])
    row = paired(ours, theirs)
    interval = stats.ttest_rel(ours / 1000, theirs / 1000).confidence_interval()
    assert [row["lower_95"], row["upper_95"]] == pytest.approx(interval)
    assert row["result"] == "tied"
    assert paired([11] * 4, [10] * 4)["result"] == "tied"
    assert paired([400], [200])["result"] == "won"
    assert paired([200] * 2, [400] * 2)["result"] == "lost"


def test_incidents_beyond_the_first_outline_are_misses(rows):
    far = town.table(["2022-12-01"] * 30, [[20_000, 0]] * 30)
    plain, spread = (
        town.backtest(table, 1, settings=COUNTS, boundary=None).scores.iloc[7]
        for table in (rows, pd.concat([rows, far]))
    )
    assert spread["incidents"] == plain["incidents"] + 30
    assert spread["hit_rate"] == pytest.approx(plain["hits"] / spread["incidents"])


def test_empty_missing_and_unfinished_periods_are_left_out_aloud():
    rows = town.incidents(last="2022-12-10", dated=True)
    month = rows["time"].dt.to_period("M")
    rows = rows[(month != "2022-09") & ((month != "2022-10") | (rows["category"] == "Theft"))]
    with pytest.warns(ct.CrimetopicsWarning) as caught:
        result = town.backtest(rows, 4, settings=COUNTS)
    said = " ".join(str(warning.message) for warning in caught)
    assert "not tested, since data is missing: 2022-09" in said
    assert "they have no scores: 2022-10" in said
    assert result.scores["period"].unique().tolist() == ["2022-08", "2022-11"]
    assert result.summary["empty_periods"] == ["2022-10"]


def test_a_horizon_totals_its_periods(rows):
    result = town.backtest(rows, 6, settings=COUNTS, horizon=3)
    came = len(rows.query("time >= '2022-10' and category == 'Burglary'"))
    assert result.observed.sum().to_dict()["2022-10"] == came
    assert result.expected["counts", "2022-10"].sum() == pytest.approx(5 * 92, rel=0.1)


@pytest.mark.exhaustive
def test_tuning_finds_near_repeats():
    rng, rows = np.random.default_rng(0), town.incidents("2021-01-04", "2023-01-01", dated=True)
    weeks = pd.date_range("2021-01-04", periods=104, freq="7D")
    centres = rng.uniform(300, 2700, (26, 2)).repeat(4 * 30, axis=0)
    sprees = town.table(
        weeks.repeat(30), (centres + rng.normal(0, 80, centres.shape)).clip(1, 2999)
    )
    settings = {"model": "self_exciting", "period": "week", "cells": "grid", "cell_size": 150}
    tuning = town.forecast(pd.concat([rows, sprees]), **settings).summary["tuning"]
    assert tuning[1]["half_life_days"] == 7
    assert tuning[1]["weight"] > 0.3


@pytest.mark.parametrize(
    ("design", "message"),
    [
        ({"test_periods": 22}, "--test-periods 21 or fewer"),
        ({"test_periods": 21, "gap": 2}, "--test-periods 19 or fewer"),
        ({"test_periods": 0}, "test-periods is 0"),
        ({"test_periods": 4, "horizon": 3}, "multiple of the horizon"),
        ({"gap": -1}, "gap is -1"),
        ({"coverage": 1.5}, "coverage is 1.5"),
        (
            {"cells": town.shapes([shapely.box(0, 0, 900, 900), shapely.box(0, 0, 500, 500)])},
            "overlap",
        ),
    ],
)
def test_impossible_designs_are_refused(rows, design, message):
    with pytest.raises(ct.InputError, match=message):
        ct.backtest(rows, "Burglary", **design)


def test_the_longest_allowed_backtest_runs():
    with pytest.warns(ct.CrimetopicsWarning, match="rests on only"):
        result = town.backtest(town.incidents(last="2021-04-30"), 1)
    assert np.isfinite(result.intervals.select_dtypes("number")).all(axis=None)


@pytest.mark.exhaustive
def test_saved_files_read_back_and_spare_a_forecast(rows, result, tmp_path):
    result.save(tmp_path)
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "scores.csv"), result.scores)
    assert json.loads((tmp_path / "summary.json").read_text())["verdict"] == result.verdict
    with pytest.raises(ct.InputError, match="holds a backtest"):
        town.forecast(rows, **COUNTS).save(tmp_path)

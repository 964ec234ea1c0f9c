import numpy as np
import pandas as pd
import pytest
import town
from counted import counts_of, pipeline_of
from own_model import FreshAddresses
from scipy import sparse

import crimetopics as ct

ROWS = town.incidents("2021-10-01", dated=True)
GRID = {"cells": "grid", "cell_size": 300}


class Tally:
    """Past counts, in whatever form `answer` gives them. It can be saved."""

    def __init__(self, answer=ct.Prediction.from_shares):
        self.answer = answer

    def fit(self, data, *, seed):
        cells = data.events.query("target")["cell"]
        return self.from_dict({"n": np.bincount(cells, minlength=len(data.cells))}, data, seed=seed)

    def from_dict(self, stored, data, *, seed):
        self.counts = stored["n"]
        return self

    def to_dict(self):
        return {"n": self.counts}

    def predict(self, window, rng):
        return self.answer(self.counts)


def test_the_guides_model_forecasts_and_updates_but_cannot_be_saved(tmp_path):
    fitted = town.fit(ROWS[ROWS["time"] < "2022-12"], model=FreshAddresses(), **GRID)
    forecast = fitted.update(ROWS).predict(coverage=0.1)
    assert forecast.cells.equals(town.forecast(ROWS, model=FreshAddresses(), **GRID).cells)
    forecast.save(tmp_path)
    assert "fresh_addresses" in (tmp_path / "report.html").read_text("utf-8")
    for share in forecast.shareable, lambda: ct.export(tmp_path, tmp_path / "to", shareable=True):
        with pytest.raises(ct.InputError, match='"fresh_addresses" cannot be made shareable'):
            share()
    with pytest.raises(ct.InputError, match='"fresh_addresses" cannot be saved'):
        fitted.save(tmp_path / "model.crimetopics")
    assert not (tmp_path / "model.crimetopics").exists()


def test_a_backtest_scores_it_beside_the_baselines_and_shows_it_only_the_past(tmp_path):
    ends = []

    class Watched(FreshAddresses):
        def fit(self, data, *, seed):
            ends.append(data.events["time"].max().month)
            return super().fit(data, seed=seed)

    design = {"test_periods": 2, "gap": 1, "boundary": town.BOUNDARY, **GRID}
    scores = ct.backtest(ROWS, "Burglary", model=Watched(), **design)
    assert ends == [9, 10]
    assert list(scores["model"].unique()[:2]) == ["fresh_addresses", "last_period"]
    assert (scores.query("model == 'fresh_addresses'")["log_score"] > 0).all()
    with pytest.raises(ct.InputError, match="checkpoints cannot tell"):
        ct.backtest(ROWS, "Burglary", model=Watched(), checkpoints=tmp_path, **design)


def test_a_model_that_changes_itself_serves_each_category_and_is_read_back(tmp_path):
    rows = ROWS[(ROWS["category"] == "Theft") == (ROWS["longitude"] > ROWS["longitude"].median())]
    fitted = town.fit(rows, None, model=Tally(), weights={"Burglary": 5, "Theft": 1}, **GRID)
    cells = fitted.predict(coverage=0.1).cells
    assert (cells["expected_burglary"] * cells["expected_theft"] < 1e-6).mean() > 0.8
    assert cells.notna().all(axis=None)

    fitted.save(path := tmp_path / "model")
    assert ct.Forecaster.load(path, model=Tally()).predict(coverage=0.1).cells.equals(cells)
    with pytest.raises(ct.InputError, match='"Tally", which is not built in'):
        ct.Forecaster.load(path)
    with pytest.raises(ct.InputError, match='"Tally", and not "fresh_addresses"'):
        ct.Forecaster.load(path, model=FreshAddresses())


def test_numpy_scalars_are_saved_and_what_cannot_be_is_named(tmp_path):
    extra = {"total": np.int64(3), "rate": np.float32(0.5), "any": np.True_}

    class Wordy(Tally):
        def to_dict(self):
            return super().to_dict() | extra

    fitted = town.fit(ROWS, model=Wordy(), **GRID)
    fitted.save(tmp_path / "model")
    for extra["rate"] in np.nan, pd.Timestamp("2020"):
        with pytest.raises(ct.InputError, match=r'"Wordy" cannot be saved .* only JSON values'):
            fitted.save(tmp_path / "model")


def test_a_tally_by_cell_and_a_sparse_row_are_read_as_they_are_meant():
    for counts in pd.Series([2, 2, 2, 0, 1, 1]).value_counts(), sparse.coo_array([1, 2, 3]):
        assert list(ct.Prediction.from_counts(counts).expected) == [1, 2, 3]


def test_its_own_update_is_used_and_leaves_the_earlier_fit_as_it_was():
    class Reversing(Tally):
        def update(self, data):
            self.counts = self.counts[::-1]
            return self

    def answer(counts):
        return ct.Prediction.from_shares(counts, [counts, 3 * counts])

    data = counts_of(ROWS, **GRID)
    fitted = pipeline_of(model=Reversing(answer)).model.model.fit(data, seed=0)
    later, earlier = (one.predict(None, None) for one in (fitted.update(data), fitted))
    assert later.expected == pytest.approx(earlier.expected[::-1], abs=1e-9)
    assert np.allclose(earlier.draws, earlier.expected)


@pytest.mark.parametrize(("scales", "interval"), [([1], (948, 1052)), ([0.5, 1.5], (471, 1550))])
def test_counts_keep_their_total_and_their_draws_set_its_interval(scales, interval):
    def answer(counts):
        counts = 1000 * counts / counts.sum()
        return ct.Prediction.from_counts(counts, np.outer(scales, counts))

    total = town.forecast(ROWS, model=Tally(answer), **GRID).summary["total"]
    assert list(total.values()) == pytest.approx([1000, *interval], abs=2)


def test_counts_without_draws_keep_their_total_and_borrow_a_spread():
    forecast = town.forecast(ROWS, model=Tally(ct.Prediction.from_counts), **GRID)
    total, counted = forecast.summary["total"], forecast.summary["incidents"]
    assert total["expected"] == pytest.approx(counted)
    assert total["upper_90"] > counted + 2 * np.sqrt(counted)


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (lambda n: n, "gave ndarray from predict. Return Prediction.from_shares"),
        (lambda n: ct.Prediction.from_shares(n[1:]), r"shares of the shape \(\d+,\). Give one"),
        (lambda n: ct.Prediction.from_counts(-1 - 0 * n), "counts with .* such as -1 in cell 0"),
        (lambda n: ct.Prediction.from_shares(n * np.nan), "such as nan"),
        (lambda n: ct.Prediction.from_shares(0 * n), "shares that are all 0"),
        (lambda n: ct.Prediction.from_shares(n, n), "draws of the shape .* a row for each draw"),
        (lambda n: ct.Prediction.from_shares(n, 200), r"draws of the shape \(\)"),
        (lambda n: ct.Prediction.from_shares(n, [n + np.inf]), "draws with .* such as inf"),
    ],
)
def test_a_bad_prediction_is_refused(answer, message):
    fitted = pipeline_of(model=Tally(answer)).model.model.fit(counts_of(ROWS, **GRID), seed=0)
    with pytest.raises(ct.InputError, match=f'the model "Tally" .*{message}'):
        fitted.predict(None, None)


def test_what_is_no_model_is_refused():
    impostor = Tally()
    impostor.name = "kde"
    for model, message in (3, "no model"), (Tally, r"Give Tally\(...\)"), (impostor, "of its own"):
        with pytest.raises(ct.InputError, match=message):
            ct.Forecaster(model=model)

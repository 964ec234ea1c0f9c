from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import town
from counted import counts_of, pipeline_of

import crimetopics as ct
from crimetopics.models.prediction import ForecastWindow

STORED = Path(__file__).parents[1] / "stored"
ROWS = town.incidents("2020-01-01")
MONTHS = pd.period_range("2021-12", "2022-12", freq="M")
NEXT = ForecastWindow(MONTHS[-1:] + 1, 0, np.ones(1))


def until(month, mesh=None, rows=ROWS):
    return counts_of(rows[rows["time"] <= month.end_time], mesh)


def model_of(**settings):
    return pipeline_of(**settings).model.model


def shares(model):
    return model.predict(NEXT, np.random.default_rng(0)).expected


@pytest.fixture(scope="module")
def first():
    return until(MONTHS[0])


@pytest.mark.exhaustive
def test_a_dozen_updates_follow_a_change_as_a_fresh_fit_does(first):
    moved = town.incidents("2022-01-01", risk=town.RISK[::-1], seed=1)
    rows = pd.concat([ROWS[ROWS["time"] < "2022"], moved])
    unfitted = model_of(built_in_covariates=False)
    models = [unfitted.fit(first, seed=0)]
    for month in MONTHS[1:]:
        history = until(month, first.cells, rows)
        models.append(models[-1].update(history))
    updated, fresh = models[-1], unfitted.fit(history, seed=0)

    assert all(model.posterior.converged for model in models)
    assert updated.posterior.updates == 12
    assert ct.l1_distance(models[0].posterior.latest, fresh.posterior.latest) > 0.2
    assert ct.l1_distance(updated.posterior.latest, fresh.posterior.latest) < 0.02
    assert ct.l1_distance(shares(updated), shares(fresh)) < 0.05
    assert min(model.posterior.run.burn_in for model in models) < fresh.posterior.run.burn_in
    # The validation is renewed once it is more than half of its own length behind.
    assert [model.validation.cut for model in models] == [16] * 8 + [22] * 5
    assert models[7].validation.data.cells is models[0].validation.data.cells
    assert models[7].validation.split(NEXT).folds[-1].past.targets == range(30, 31)


@pytest.mark.parametrize(
    "settings",
    [{}, {"model": "topics", "topics": 2, "lam": 0.2}, {"model": "paper"}, {"model": "kde"}],
    ids=str,
)
def test_a_stored_model_is_updated_as_the_one_in_memory_is(first, settings):
    unfitted, later = model_of(**town.QUICK, **settings), until(MONTHS[2], first.cells)
    model = unfitted.fit(first, seed=0)
    restored = unfitted.from_dict(model.to_dict(), first, seed=0)
    updated, again = (one.update(later) for one in (model, restored))
    reread = unfitted.from_dict(updated.to_dict(), later, seed=0)
    assert np.array_equal(shares(updated), shares(again))
    assert np.array_equal(shares(updated), shares(reread))
    assert not np.array_equal(shares(updated), shares(model))
    assert ct.l1_distance(shares(updated), town.true_counts(first.cells, 1)) < 0.35


def test_an_update_goes_on_from_the_chains_with_new_random_numbers(first):
    def smoothness(model):
        return model.posterior.traces()["smoothness"]

    fitted = model_of(model="topics", burn_in=300, samples=10).fit(first, seed=0)
    brief = model_of(model="topics", burn_in=0, samples=10)
    once = brief.from_dict(fitted.to_dict(), first, seed=0).update(first)
    twice = once.update(first)
    assert np.median(smoothness(once)[:, 0]) > 3 * np.median(
        smoothness(brief.fit(first, seed=0))[:, 0]
    )
    steps = (np.diff(np.log(smoothness(model))).ravel() for model in (once, twice))
    assert np.corrcoef(*steps)[0, 1] < 0.6


def test_other_categories_may_come_and_go(first):
    unfitted = model_of(**town.QUICK)
    model = unfitted.fit(first, seed=0)
    for rows, covariates in [
        (ROWS.replace("Theft", "Arson"), ["cell area", "category: Arson"]),
        (ROWS[ROWS["category"] == "Burglary"], ["cell area"]),
    ]:
        model = model.update(until(MONTHS[1], first.cells, rows))
        assert list(model.posterior.effects) == covariates
        assert ct.l1_distance(shares(model), town.true_counts(first.cells, 1)) < 0.35


def test_a_recalibration_is_renewed_when_it_is_old(first):
    unfitted = model_of(**town.QUICK, model="topics", lam=0.2)
    model = unfitted.fit(first, seed=0)
    soon, late = (model.update(until(MONTHS[n], first.cells)) for n in (6, 7))
    assert soon.recalibration is model.recalibration is not late.recalibration


@pytest.mark.parametrize("name", ["blend", "topics"])
def test_a_model_of_format_1_is_updated_from_a_cold_start(name):
    forecaster = ct.Forecaster.load(STORED / f"forecast-{name}-1.crimetopics")
    before = forecaster.predict(coverage=0.5)
    with town.short_chains():
        forecaster.update(town.incidents("2023-01-01", "2023-01-31", daily=1))
    after = forecaster.predict(coverage=0.5)
    assert [one.summary["diagnostics"]["updates"] for one in (before, after)] == [0, 1]
    assert ct.l1_distance(before.cells["expected"], after.cells["expected"]) < 0.3

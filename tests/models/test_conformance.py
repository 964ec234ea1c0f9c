"""What every model must do, whether it is built in or the guide's own."""

import numpy as np
import pandas as pd
import pytest
import town
from counted import counts_of, pipeline_of
from own_model import FreshAddresses

import crimetopics as ct
from crimetopics.io.archive import reading_archive, write_archive
from crimetopics.models.prediction import ForecastWindow
from crimetopics.models.registry import MODELS

ROWS = town.incidents("2022-01-01", daily=3, dated=True)
GRID = {"cells": "grid", "cell_size": 300}
ORIGIN = 10
AHEAD = ForecastWindow(pd.period_range("2023-01", periods=1, freq="M"), 0, np.ones(1))


@pytest.fixture(scope="module")
def data():
    return counts_of(ROWS, **GRID)


@pytest.fixture(scope="module")
def other_future():
    later = town.incidents("2022-11-01", daily=3, dated=True, risk=town.RISK[::-1], seed=1)
    return counts_of(pd.concat([ROWS[ROWS["time"] < "2022-11"], later]), **GRID)


def predicted(fitted):
    prediction = fitted.predict(AHEAD, np.random.default_rng(0))
    return np.vstack([prediction.expected, *prediction.draws])


@pytest.mark.parametrize("choice", [*MODELS, FreshAddresses()], ids=lambda m: getattr(m, "name", m))
def test_a_model_conforms(choice, data, other_future, tmp_path):
    model = pipeline_of(model=choice, burn_in=10, samples=10, chains=2).model.model
    fitted = model.fit(earlier := data.before(ORIGIN), seed=1)
    shares = predicted(fitted)
    assert shares.shape[1] == len(data.cells)
    assert (shares >= 0).all()
    assert shares.sum(axis=1) == pytest.approx(1, rel=1e-4)
    truth = town.true_counts(data.cells, 1)
    assert ct.l1_distance(shares[0], truth) < 0.9 * ct.l1_distance(data.cells.size, truth)

    # The same seed gives the same numbers, whatever came after the origin.
    assert np.array_equal(predicted(model.fit(other_future.before(ORIGIN), seed=1)), shares)
    if choice in MODELS and MODELS[choice].sampled:
        assert not np.array_equal(predicted(model.fit(earlier, seed=2)), shares)

    updated = predicted(fitted.update(data))
    assert not np.array_equal(updated[0], shares[0])
    assert np.array_equal(predicted(fitted), shares)

    assert bool(fitted.to_dict) == (choice in MODELS)
    if fitted.to_dict:
        write_archive(tmp_path / "model", "test", {"model": fitted.to_dict()})
        with reading_archive(tmp_path / "model", "test") as stored:
            restored = model.from_dict(stored["model"], earlier, seed=1)
        assert np.array_equal(predicted(restored), shares)
        assert np.array_equal(predicted(restored.update(data)), updated)


def test_the_events_are_the_incidents_that_were_counted():
    rows = town.with_times(ROWS).assign(count=1 + ROWS.index % 2)
    rows.loc[0, "time"] = pd.Timestamp("2001-01-01 23:00")
    weights = {"Burglary": 3, "Theft": 1}
    data = counts_of(rows, category=None, weights=weights, hours="20-04", period="week", **GRID)
    assert "table" not in vars(data.source)
    for part in data, data.before(7), data.for_category("Theft").before(7).completed:
        events, counts = part.events, np.zeros(part.counts.shape)
        np.add.at(counts, (events["period"], events["cell"]), events["target"])
        assert np.array_equal(counts, part.counts.toarray())
        assert (~events["target"]).sum() == sum(one.sum() for one in part.auxiliary.values())
        assert set(events.query("target")["time"].dt.hour) == {20, 21, 22, 23, 0, 1, 2, 3}
        assert events["time"].max() < part.calendar.last_day + pd.Timedelta(hours=28)

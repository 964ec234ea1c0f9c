"""An update takes in late and revised records, and counts what a fresh fit would."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import spoiling
import town

import crimetopics as ct

pytestmark = pytest.mark.filterwarnings("ignore::crimetopics.CrimetopicsWarning")

GRID = ct.build_grid(town.BOUNDARY.geometry[0], 250, crs=town.CRS)
STORED = Path(__file__).parents[1] / "stored"
ROWS = spoiling.clean(1)
EARLY, SOME = ROWS["time"] < "2022-12", ROWS.index % 3 == 0
LATE = EARLY & SOME & (ROWS["time"] >= "2022-11")
MOVED = ROWS.assign(
    longitude=ROWS["longitude"].mask(LATE & (ROWS.index % 2 == 0), ROWS["longitude"][0])
)
UNPLACED = ROWS.assign(longitude=ROWS["longitude"].mask(EARLY & SOME & (ROWS["time"] >= "2022-10")))
DELETED = ROWS[~(LATE & (ROWS.index % 4 == 0))]


def fit(rows, **settings):
    settings = {"model": "counts", "cells": GRID} | settings
    return ct.Forecaster("Theft", **settings).fit(ct.read_incidents(rows))


@pytest.mark.parametrize("ids", [True, False], ids=["with ids", "without"])
@pytest.mark.parametrize(
    ("first", "second", "truth"),
    [
        pytest.param(ROWS[EARLY & ~LATE], ROWS, ROWS, id="late, in a whole export"),
        pytest.param(ROWS[EARLY & ~LATE], ROWS[~EARLY | LATE], ROWS, id="late, alone"),
        pytest.param(MOVED[EARLY], ROWS[ROWS["time"] >= "2022-10"], ROWS, id="moved"),
        pytest.param(UNPLACED[EARLY], ROWS[ROWS["time"] >= "2022-10"], ROWS, id="geocoded"),
        pytest.param(
            UNPLACED[EARLY], ROWS[~EARLY | UNPLACED["longitude"].isna()], ROWS, id="geocoded, alone"
        ),
        pytest.param(ROWS[EARLY], DELETED, DELETED, id="deleted"),
    ],
)
@pytest.mark.one_in(3)
def test_an_update_has_the_counts_of_a_fresh_fit(first, second, truth, ids, tmp_path):
    first, second, truth = (
        t if ids else t.drop(columns="Case Number") for t in (first, second, truth)
    )
    fit(first).save(tmp_path / "model")
    updated, fresh = (
        ct.Forecaster.load(tmp_path / "model").update(ct.read_incidents(second)),
        fit(truth),
    )
    assert np.array_equal(updated.counts_.toarray(), fresh.counts_.toarray())
    ours, theirs = (one.predict(coverage=0.1).summary for one in (updated, fresh))
    for key in "total", "used", "partial_periods", "data_coverage":
        assert ours[key] == theirs[key]


def test_a_row_that_no_longer_meets_the_runs_condition_replaces_its_old_copy():
    before, after = (
        ROWS.assign(Status="Crime"),
        ROWS.assign(Status=np.where(LATE, "Unfounded", "Crime")),
    )
    forecaster = ct.Forecaster("Theft", model="counts", cells=GRID)
    forecaster.fit(ct.read_incidents(before[EARLY], where="Status=Crime"))
    forecaster.update(ct.read_incidents(after[LATE | ~EARLY]))
    assert np.array_equal(forecaster.counts_.toarray(), fit(ROWS[~LATE]).counts_.toarray())


def test_rows_after_the_runs_end_are_not_dropped_once_an_update_has_them():
    forecaster = ct.Forecaster(model="counts", cells=GRID)
    forecaster.fit(ct.read_incidents(ROWS, until="2022-11")).update(ct.read_incidents(ROWS))
    assert forecaster.predict().summary["dropped"] == {"repeated_row": EARLY.sum()}


def test_a_part_full_month_is_replaced_by_the_whole_one():
    months = spoiling.months_alone(ROWS, None).drop(columns="Case Number")
    updated = fit(months[ROWS["time"] < "2022-11-07"]).update(months[ROWS["time"] >= "2022-11"])
    assert np.array_equal(updated.counts_.toarray(), fit(months).counts_.toarray())


def test_the_default_model_agrees_with_a_fresh_fit_after_late_records():
    settings = {"model": "blend", **town.QUICK}
    updated = fit(ROWS[EARLY & ~(SOME & spoiling.in_the_west(ROWS))], **settings)
    updated.update(ct.read_incidents(ROWS))
    ours, theirs = (one.predict().cells["expected"] for one in (updated, fit(ROWS, **settings)))
    assert np.abs(ours - theirs).sum() < 0.03 * theirs.sum()


@pytest.mark.parametrize(
    "path", sorted(STORED.glob("forecast-*-[12].*")), ids=lambda path: path.stem
)
@pytest.mark.one_in(3)
def test_a_model_stored_without_its_events_takes_late_records_and_keeps_its_hours(path):
    loaded = ct.Forecaster.load(path)
    before, hours = loaded.counts_.toarray(), loaded.predict(coverage=1).profiles.hours
    late = town.table(["2022-11-11 21:30", "2022-11-18 21:30"], town.ADDRESSES[:2])
    if hours is None:
        late["time"] = pd.Timestamp("2022-11")
    after = loaded.update(late).counts_.toarray()
    assert (after - before).min() == 0
    assert after.sum() == before.sum() + 2
    if hours is not None:
        added = (loaded.predict(coverage=1).profiles.hours - hours).sum()
        assert added[added != 0].to_dict() == {(4, 21): 2}

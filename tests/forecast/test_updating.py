import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import town

import crimetopics as ct

GRID = {"model": "counts", "cells": "grid"}


@pytest.fixture(scope="module")
def rows():
    table = town.with_times(town.incidents(dated=True))
    return table.assign(Address=[f"Road {abs(hash(x)) % 50}" for x in table["longitude"]])


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"period": "week", "days": "fri,sat"},
        {"category": None, "weights": {"Burglary": 3, "Theft": 1}},
    ],
    ids=["months", "weekends", "harm"],
)
@pytest.mark.parametrize("repeated", [False, True], ids=["later rows", "all rows"])
def test_an_update_counts_what_a_fresh_fit_would(rows, settings, repeated, tmp_path):
    early = rows["time"] < "2022-11-12"  # A Saturday, so a week and a month are both unfinished.
    with warnings.catch_warnings(action="ignore", category=ct.CrimetopicsWarning):
        town.fit(rows[early], **GRID | settings).save(tmp_path / "model")
        updated = ct.Forecaster.load(tmp_path / "model").update(rows if repeated else rows[~early])
        updated.save(tmp_path / "model")
        ours = ct.Forecaster.load(tmp_path / "model").predict(coverage=0.2)
        theirs = town.fit(rows, **GRID | settings).predict(coverage=0.2)
    for key in "periods", "partial_periods", "used", "start", "data_end", "total":
        assert ours.summary[key] == theirs.summary[key]
    assert ours.cells["expected"].to_numpy() == pytest.approx(theirs.cells["expected"], rel=0.1)
    told = ["name", "recent", "year_ago", "busiest_share", "categories"]
    assert ours.hotspots()[told][:1].equals(theirs.hotspots()[told][:1])
    assert ours.profiles.hours[:1].equals(theirs.profiles.hours[:1])


def test_an_update_keeps_its_cells_and_notices_a_gap_and_new_spellings(rows):
    fitted = town.fit(rows[rows["time"] < "2022-09"])
    mesh, later = fitted.mesh_, rows[rows["time"] >= "2022-11"]
    with town.short_chains(), pytest.warns(ct.CrimetopicsWarning, match="2022-09 to 2022-10"):
        fitted.update(later.assign(category=later["category"].str.upper()))
    summary = fitted.predict(coverage=0.1).summary
    assert fitted.mesh_ is mesh
    assert (summary["categories"], summary["diagnostics"]["updates"]) == (["Burglary"], 1)
    assert summary["periods"]["2022-12"] == len(
        later.query("time >= '2022-12' & category == 'Burglary'")
    )


def test_one_more_day_can_be_the_first_of_a_month():
    rows = town.incidents("2022-01-01", "2022-12-01", dated=True)
    fitted = town.fit(rows[rows["time"] < "2022-12"], period="day", **GRID)
    assert str(fitted.update(rows[rows["time"] >= "2022-12"]).periods_[-1]) == "2022-12-01"


def test_revised_periods_are_pointed_out_and_a_refused_update_changes_nothing(rows):
    fitted = town.fit(rows[rows["time"] < "2022-12"][::2], **GRID)
    counts = fitted.counts_.toarray()
    with pytest.raises(ct.InputError, match="after 2022-11-30, where the model's data ends"):
        fitted.update(rows[rows["time"] < "2022-12"])
    assert np.array_equal(fitted.counts_.toarray(), counts)
    with pytest.warns(ct.CrimetopicsWarning, match="to use revised ones, forecast afresh"):
        assert np.array_equal(fitted.update(rows).counts_.toarray()[:-1], counts)


@pytest.mark.parametrize("name", ["blend", "topics"])
def test_a_model_in_format_1_can_be_updated(name):
    loaded = ct.Forecaster.load(
        Path(__file__).parents[1] / "stored" / f"forecast-{name}-1.crimetopics"
    )
    later = town.incidents("2023-01-01", "2023-02-28", daily=1)
    with town.short_chains():
        loaded.update(later)
    assert loaded.counts_.sum() == 400 + (later["category"] == "Burglary").sum()
    assert loaded.periods_[-1] == pd.Period("2023-02")

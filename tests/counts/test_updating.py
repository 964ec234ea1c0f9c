import warnings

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
        {"hours": "22-04"},
        {"category": None, "weights": {"Burglary": 3, "Theft": 1}},
    ],
    ids=["months", "weekends", "nights", "harm"],
)
@pytest.mark.parametrize("repeated", [False, True], ids=["later rows", "all rows"])
@pytest.mark.one_in(3)
def test_an_update_counts_what_a_fresh_fit_would(rows, settings, repeated, tmp_path):
    early = rows["time"] < "2022-11-12 09:00"  # A Saturday: day, week and month are unfinished.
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


def test_a_night_that_two_files_share_is_whole(rows):
    with warnings.catch_warnings(action="ignore", category=ct.CrimetopicsWarning):
        fitted = town.fit(rows[rows["time"] < "2022-11"], hours="22-04", **GRID)
        for _, month in rows[rows["time"] >= "2022-11"].groupby(rows["time"].dt.month):
            fitted.update(month)
        fresh = town.fit(rows, hours="22-04", **GRID)
    assert np.array_equal(fitted.counts_.toarray(), fresh.counts_.toarray())
    assert fitted.predict(coverage=0.2).summary["partial_periods"] == ["2022-12"]


def test_later_rows_are_checked_against_the_history():
    rows = town.incidents()
    early, last = rows[rows["time"] < "2022-12"], rows[rows["time"] >= "2022-12"]

    def updated(later, **settings):
        return town.fit(early, **GRID | settings).update(later)

    with pytest.warns(ct.CrimetopicsWarning, match="1 row is dated in nearly empty months"):
        fitted = updated(pd.concat([last, town.table(["2023-11-01"], [[900, 900]])]))
    assert str(fitted.periods_[-1]) == "2022-12"
    with pytest.warns(ct.CrimetopicsWarning, match="few incidents are located since 2022-12"):
        updated(last[::4])
    with pytest.warns(ct.CrimetopicsWarning) as caught:
        updated(last.replace({"Theft": "Larceny"}), category=["Burglary", "Theft"])
    assert "nothing is reported of Theft since 2022-12" in str(caught[0].message)
    assert "in 2022-12 'Theft' ended and 'Larceny' began" in str(caught[1].message)


def test_an_update_keeps_new_excluded_points_and_refuses_new_conditions(tmp_path):
    rows = town.incidents()
    rows.assign(Found=rows.index % 2).to_csv(path := tmp_path / "rows.csv", index=False)
    fitted, point = town.fit(ct.read_incidents(path, until="2022-10"), **GRID), rows.iloc[-1, 1:3]
    with pytest.raises(ct.InputError, match="read with --where Found=1"):
        fitted.update(ct.read_incidents(path, where="Found=1"))
    fitted.update(ct.read_incidents(path, until="2022-11", exclude_points=[point]))
    dropped = (
        fitted.update(ct.read_incidents(path)).predict(coverage=0.2).summary["dropped_by_period"]
    )
    there = rows[(rows["longitude"] == point.iloc[0]) & (rows["time"] >= "2022-12")]
    assert dropped["2022-12"]["excluded_point"] == len(there)


@pytest.mark.parametrize(("period", "end"), [("day", "2022-12-01"), ("month", "2022-11-30")])
@pytest.mark.filterwarnings("ignore:2022-12 has barely begun")
def test_one_more_day_can_be_the_first_of_a_month_and_is_kept_for_later(period, end):
    rows = town.incidents("2021-11-01", "2022-12-31", dated=True)
    fitted = town.fit(rows[rows["time"] < "2022-12"], period=period, **GRID)
    summary = fitted.update(rows[rows["time"] == "2022-12-01"]).predict(coverage=0.2).summary
    assert (summary["data_end"], summary["partial_periods"]) == (end, [])
    fitted.update(rows[rows["time"] > "2022-12-01"])
    assert fitted.counts_.sum() == (rows["category"] == "Burglary").sum()


def test_an_update_with_nothing_new_is_refused_and_changes_nothing(rows):
    fitted = town.fit(early := rows[rows["time"] < "2022-12"], **GRID)
    counts = fitted.counts_.toarray()
    with pytest.raises(ct.InputError, match="after 2022-11-30, where the model's data ends"):
        fitted.update(early)
    assert np.array_equal(fitted.counts_.toarray(), counts)

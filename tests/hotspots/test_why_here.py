import numpy as np
import pandas as pd
import pytest
import shapely
import town

import crimetopics as ct

KDE = {"model": "kde", "cells": "grid", "cell_size": 150}


@pytest.fixture(scope="module")
def rows():
    table = town.with_times(town.incidents(dated=True))
    east, north = (shapely.get_coordinates(town.points_of(table)) - town.CORNER).T.astype(int)
    streets = [f"On or near Secret {n}th Street" for n in east // 200]
    return table.assign(Location=streets, **{"LSOA name": [f"Ward {n}" for n in north // 1500]})


@pytest.fixture(scope="module")
def forecast(rows):
    with pytest.warns(ct.CrimetopicsWarning, match="the locations look anonymised"):
        return town.fit(rows, category=None, **KDE).predict(coverage=0.15)


def test_each_hotspots_figures_are_those_of_the_rows_in_it(rows, forecast):
    profiles = forecast.profiles
    for hotspot in forecast.hotspots()[:4].itertuples():
        inside = rows[town.points_of(rows).intersects(hotspot.geometry)]
        time, key, year = inside["time"], hotspot.hotspot_id, inside.query("time >= '2022'")
        assert hotspot.recent == (time >= "2022-10").sum()
        assert hotspot.year_ago == ((time >= "2021-10") & (time < "2022")).sum()
        assert hotspot.busiest_share == year["longitude"].value_counts(normalize=True).max()
        mix = year["category"].value_counts(normalize=True)
        assert hotspot.categories == ", ".join(f"{name} {share:.0%}" for name, share in mix.items())
        assert hotspot.name.startswith(year["Location"].mode()[0].removeprefix("On or near "))
        assert hotspot.name.endswith(f"({year['LSOA name'].mode()[0]})")

        months = time.dt.strftime("%Y-%m").value_counts()
        assert profiles.history.loc[key].loc[lambda n: n > 0].to_dict() == months.to_dict()
        hours = inside.groupby([time.dt.day_of_week, time.dt.hour]).size()
        assert profiles.hours.loc[key].loc[lambda n: n > 0].to_dict() == hours.to_dict()


def test_what_the_data_cannot_say_is_left_blank():
    rows = town.incidents("2021-12-01").assign(Location="(53.2, -3.0001)")
    forecast = town.forecast(rows, **KDE)
    assert forecast.hotspots()["year_ago"].isna().all()
    assert "name" not in forecast.hotspots()
    assert forecast.profiles.hours is None


def test_hotspots_keep_their_ids_and_count_their_runs(tmp_path):
    far = np.exp(-((town.ADDRESSES - [2400, 600]) ** 2).sum(axis=1) / 2 / 150**2)
    late = town.incidents("2022-12-01", daily=30, risk=far, seed=1)
    rows, runs = pd.concat([town.incidents(), late]), [None]
    for end in "2022-11", "2022-12", "2023", "2023":
        fitted = town.fit(rows[rows["time"] < end], **KDE | {"model": "counts"})
        runs.append(fitted.predict(top=3, previous=tmp_path if len(runs) == 2 else runs[-1]))
        if len(runs) == 2:
            runs[-1].save(tmp_path)

    def at(run, place):
        table = run.hotspots()
        found = table[table.intersects(shapely.Point(place + town.CORNER))]
        return found[["hotspot_id", "flagged_since", "runs_flagged"]].to_numpy().tolist()

    assert [at(run, town.HOTSPOT) for run in runs[1:]] == [
        [[1, "2022-11-01", n]] for n in (1, 2, 3, 3)
    ]
    assert at(runs[3], [2400, 600]) == [
        [runs[2].summary["hotspots"]["last_id"] + 1, "2023-01-01", 1]
    ]
    with pytest.raises(ct.InputError, match="an earlier run"):
        town.fit(rows[rows["time"] < "2022-06"], **KDE).predict(previous=tmp_path)


def test_a_rise_is_listed_whether_or_not_it_is_flagged():
    quiet = np.exp(-((town.ADDRESSES - [2400, 600]) ** 2).sum(axis=1) / 2 / 150**2)
    rise = town.incidents("2022-10-01", daily=0.6, risk=quiet, seed=1)
    fitted = town.fit(pd.concat([town.incidents(), rise]), **KDE | {"model": "counts"})
    for coverage, flagged in (0.03, False), (0.5, True):
        first = fitted.predict(coverage=coverage, areas=town.BOUNDARY).changes.iloc[0]
        assert first.geometry.distance(shapely.Point(np.add([2400, 600], town.CORNER))) < 150
        assert (first["trend"], first["flagged"], first["district"]) == ("rising", flagged, "1")


def test_categories_that_patrols_discover_are_warned_of():
    rows = town.incidents().replace({"Theft": "Possession of weapons"})
    with pytest.warns(
        ct.CrimetopicsWarning, match="discover most incidents of Possession of weapons"
    ):
        town.fit(rows, category=None, model="counts")
    assault = rows.replace({"Burglary": "Assault with a deadly weapon"})
    town.fit(assault, category="Assault with a deadly weapon", model="counts")

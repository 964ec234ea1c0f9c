"""A clean export of the town, and the ways in which real exports are spoilt."""

import numpy as np
import pandas as pd
import town

FIRST, LAST = pd.Timestamp("2021-07-01"), pd.Timestamp("2022-12-31")
# Of the incidents in each hour of the day: few at dawn, and most in the evening.
CYCLE = 1.15 + np.cos(2 * np.pi * (np.arange(24) - 17) / 24)


def clean(seed, daily=3.0):
    """Eighteen months of timed incidents, each with a case number and a street."""
    rng, rows = (
        np.random.default_rng(seed),
        town.incidents(FIRST, LAST, daily=daily, dated=True, seed=seed),
    )
    minutes = 60 * rng.choice(24, len(rows), p=CYCLE / CYCLE.sum()) + rng.integers(0, 60, len(rows))
    rows = rows.assign(time=rows["time"] + pd.to_timedelta(minutes, "min")).sort_values("time")
    numbers = [f"C{2_000_000 + 7 * number}" for number in range(len(rows))]
    streets = [f"Road {code % 90}" for code in pd.factorize(rows["longitude"], sort=True)[0]]
    return rows.assign(**{"Case Number": numbers, "Address": streets}).reset_index(drop=True)


def in_the_west(rows):
    return rows["longitude"] < town.table([FIRST], [[1400, 1500]])["longitude"][0]


def days_before_the_end(rows):
    return (LAST - rows["time"].dt.normalize()).dt.days


def strangers(rows, times, rng):
    """Some more incidents, at these times."""
    more = rows.sample(len(times), random_state=rng).assign(time=pd.DatetimeIndex(times))
    return pd.concat([rows, more.assign(**{"Case Number": "X" + more["Case Number"]})])


def outage(rows, rng):
    return rows[~days_before_the_end(rows).between(8, 55)]


def outage_with_a_trickle(rows, rng):
    return rows[~days_before_the_end(rows).between(70, 130) | (rng.random(len(rows)) < 0.03)]


def old_late_reports(rows, rng):
    return strangers(
        rows, FIRST - pd.to_timedelta(rng.exponential(200, 30) + 1, "D").round("min"), rng
    )


def reports_still_to_come(rows, rng):
    return rows[rng.random(len(rows)) < 1 - 0.9 * np.exp(-days_before_the_end(rows) / 14)]


def barely_begun(rows, rng):
    return strangers(rows, ["2023-01-01 00:30", "2023-01-01 01:10"], rng)


def slipped_year(rows, rng):
    return strangers(rows, ["2025-03-14 10:00", "2002-06-01 09:00"], rng)


def awaiting_geocoding(rows, rng):
    waiting = (days_before_the_end(rows) < 90) & (rng.random(len(rows)) < 0.4)
    return rows.assign(**{axis: rows[axis].mask(waiting) for axis in ("longitude", "latitude")})


def district_stops(rows, rng):
    return rows[~(in_the_west(rows) & (rows["time"] >= "2022-08"))]


def category_lags(rows, rng):
    return rows[~((rows["category"] == "Burglary") & (rows["time"] >= "2022-11-15"))]


def rows_for_victims(rows, rng):
    return rows.iloc[np.repeat(np.arange(len(rows)), 1 + rng.poisson(in_the_west(rows) * 0.8))]


def pasted_twice(rows, rng):
    return pd.concat([rows, rows[rows["time"] >= "2022-11"]])


def _moved(rows, share, longitude, latitude):
    """Every row of an incident goes with it."""
    hashes = pd.util.hash_array(rows["Case Number"].to_numpy(object) + str(longitude))
    moved = (hashes % 1000 < 1000 * share) & (rows["time"] >= "2022-09").to_numpy()
    return rows.assign(
        longitude=rows["longitude"].mask(moved, longitude),
        latitude=rows["latitude"].mask(moved, latitude),
    )


def default_point(rows, rng):
    return _moved(rows, 0.3, *town.table([FIRST], [[2200, 700]]).iloc[0, 1:3])


def minus_one(rows, rng):
    return _moved(rows, 0.25, -1.0, -1.0)


def unknown_times(rows, rng):
    hashes = pd.util.hash_array(rows["Case Number"].to_numpy(object))
    return rows.assign(time=rows["time"].mask(hashes % 5 == 0, rows["time"].dt.normalize()))


def months_alone(rows, rng):
    return rows.assign(time=rows["time"].dt.to_period("M").dt.start_time)


def last_month_part_full(rows, rng):
    return months_alone(rows[(rows["time"] < "2022-12-08") | (rows["time"] > "2023")], rng)


# This outage leaves a part-full last month no rows at all, so that the data ends earlier.
NO_LAST_MONTH = outage, last_month_part_full
# In the order in which they would befall an export.
WAYS = [
    *(outage, outage_with_a_trickle, reports_still_to_come, district_stops, category_lags),
    *(old_late_reports, barely_begun, slipped_year, awaiting_geocoding, default_point, minus_one),
    *(rows_for_victims, pasted_twice, unknown_times, last_month_part_full),
]

"""A quiet town, and what can be planted in it."""

import numpy as np
import pandas as pd
import shapely
import town

import crimetopics as ct

LAST, DAY = pd.Timestamp("2022-12-31"), pd.Timedelta(days=1)
SPOT = np.array([2200, 800])
KINDS = ["Burglary, day", "Burglary, night", "Attempted burglary", "Burglary of a shop"]


def quiet(first="2022-07-01", last=LAST, daily=3.0, seed=0):
    """Burglary of four kinds, and Theft."""
    rows = town.incidents(first, last, daily=daily, dated=True, seed=seed)
    kinds = np.random.default_rng(seed).choice(KINDS, len(rows))
    return rows.assign(category=np.where(rows["category"] == "Theft", "Theft", kinds))


def series(size=12, last=LAST, spot=SPOT, spread=90):
    """Burglaries of all kinds around a spot, over the week up to `last`."""
    points = spot + np.random.default_rng(size).uniform(-spread, spread, (size, 2))
    days = last - pd.to_timedelta(np.arange(size) % 7, "D")
    return town.table(days, points, np.resize(KINDS, size))


def joined(*parts):
    return pd.concat(parts, ignore_index=True)


def alerts(rows, **settings):
    """At a rate that leaves the tests' own noise next to no chance."""
    return ct.find_alerts(rows, boundary=town.BOUNDARY, **{"false_alert_rate": 0.01} | settings)


def point(spot=SPOT):
    return shapely.Point(spot + town.CORNER)

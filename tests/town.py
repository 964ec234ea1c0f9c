"""A small made-up town whose true rates are known."""

import warnings
from contextlib import contextmanager

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

import crimetopics as ct
from crimetopics.cells.street_lines import StreetLines

CRS = "EPSG:32630"
CORNER = np.array([500_000, 5_900_000])
SIDE = 3000
HOTSPOT = np.array([800, 2100])
QUICK = {"burn_in": 40, "samples": 60, "chains": 2}


def shapes(geometries, **columns):
    """A layer of shapes that are given in metres from the town's corner."""
    moved = shapely.transform(np.array(geometries), lambda points: points + CORNER)
    return gpd.GeoDataFrame(columns, geometry=moved, crs=CRS)


BOUNDARY = shapes([shapely.box(0, 0, SIDE, SIDE)])
ADDRESSES = np.random.default_rng(0).uniform(30, SIDE - 30, (500, 2))
RISK = np.random.default_rng(1).lognormal(0, 0.7, 500).clip(max=3) * (
    1 + 12 * np.exp(-((ADDRESSES - HOTSPOT) ** 2).sum(axis=1) / 2 / 250**2)
)


def table(times, points, category="Burglary"):
    places = shapes(shapely.points(points)).to_crs(4326).geometry
    columns = {"longitude": places.x, "latitude": places.y, "category": category}
    return pd.DataFrame({"time": pd.DatetimeIndex(times), **columns})


def incidents(first="2021-01-01", last="2022-12-31", *, daily=5.0, dated=False, risk=RISK, seed=0):
    """Burglary at `daily` a day and twice as much Theft, with the month alone unless `dated`."""
    rng, days, parts = np.random.default_rng(seed), pd.date_range(first, last), []
    for category, rate in ("Burglary", daily), ("Theft", 2 * daily):
        times = days.repeat(rng.poisson(rate, len(days)))
        times = times if dated else times.to_period("M").start_time
        parts.append(table(times, rng.choice(ADDRESSES, len(times), p=risk / risk.sum()), category))
    return pd.concat(parts, ignore_index=True)


@contextmanager
def short_chains():
    """Let chains that are too short to converge pass without a warning."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ct.ConvergenceWarning)
        yield


def fit(rows, category="Burglary", boundary=BOUNDARY, **settings):
    with short_chains():
        return ct.Forecaster(category, **QUICK | settings).fit(rows, boundary=boundary)


def forecast(rows, **settings):
    return fit(rows, **settings).predict(coverage=0.1)


def backtest(rows, test_periods=3, *, settings=(), boundary=BOUNDARY, **design):
    with short_chains():
        forecaster = ct.Forecaster("Burglary", **QUICK | dict(settings))
        return forecaster.backtest(rows, test_periods, boundary=boundary, **design)


def true_counts(mesh, total):
    return total * np.bincount(mesh.locate(ADDRESSES + CORNER), RISK, len(mesh)) / RISK.sum()


def with_times(rows, seed=0):
    """Dated rows, each at a random minute of its day."""
    minutes = np.random.default_rng(seed).integers(0, 24 * 60, len(rows))
    return rows.assign(time=rows["time"] + pd.to_timedelta(minutes, "min"))


def quarters(**columns):
    """The town in four districts, whose borders run askew through the cells."""
    far, middle = 2 * SIDE, np.array([1400.0, 1550.0])
    rays = middle + far * np.array([[1, 0.1], [-0.1, 1], [-1, -0.1], [0.1, -1]])
    wedges = [shapely.Polygon([middle, rays[n], rays[(n + 1) % 4]]) for n in range(4)]
    ground = shapely.intersection(wedges, shapely.box(0, 0, SIDE, SIDE))
    return shapes(ground, NAME=["North East", "North West", "South West", "South East"], **columns)


def streets(block=250):
    """A grid of whole named roads, not split at junctions: "1st St" runs east, "A Ave" north."""
    lines, names = [], []
    for number, across in enumerate(range(0, SIDE + 1, block), 1):
        ordinal = {1: "st", 2: "nd", 3: "rd"}.get(number if number < 20 else number % 10, "th")
        lines += [[(0, across), (SIDE, across)], [(across, 0), (across, SIDE)]]
        names += [f"{number}{ordinal} St", f"{chr(64 + number)} Ave"]
    return shapes(shapely.linestrings(lines), name=names)


def network(block=250):
    """The segments of `streets`. Fit on either with `fit(rows, boundary=None, cells=...)`."""
    return StreetLines.from_layer(streets(block)).network(BOUNDARY.crs)


def points_of(rows):
    """The rows' places in the town's CRS."""
    return gpd.points_from_xy(rows["longitude"], rows["latitude"], crs=4326).to_crs(CRS)

"""Patrol routes against the exact optimum, how long they take to walk, and sharing them by need.

The small networks are squares cut at random from St. Louis and Minneapolis, each with the kernel
density forecast of all its incidents.
"""

import tempfile
import warnings
from collections.abc import Iterator
from itertools import islice, pairwise
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from scipy import sparse

import crimetopics as ct
from geo.cases import MINNEAPOLIS, ST_LOUIS
from geo.exact_routes import most_expected
from studies import arguments, report

CITIES = (ST_LOUIS, {"since": "2016", "until": "2019-06"}), (MINNEAPOLIS, {"since": "2013"})
# The number of routes, with their least and most length in km. The first is the default length.
BUDGETS = ((1, 0.5, 1.0), (2, 0.25, 0.5), (3, 0.25, 0.5), (5, 0.2, 0.4))
# The solver lists every possible route, so a network must have few segments, and not short ones.
SIDE, SEGMENTS, LEAST_MEAN_LENGTH, LEAST_INCIDENTS = 400, range(25, 41), 80, 150
WALKING_KM_H = 5


def small_forecasters(
    incidents: pd.DataFrame, streets: gpd.GeoDataFrame
) -> Iterator[ct.Forecaster]:
    """One for each square, around a random incident, that is neither too large nor too quiet."""
    points = gpd.GeoSeries.from_xy(incidents["longitude"], incidents["latitude"], crs=4326)
    points = points.to_crs(streets.crs)
    for point in points.sample(frac=1, random_state=0):
        square = point.buffer(SIDE / 2, cap_style="square")
        segments = streets.iloc[streets.sindex.query(square, "contains")]
        inside = incidents.iloc[np.sort(points.sindex.query(square))]
        small = len(segments) in SEGMENTS and segments.length.mean() >= LEAST_MEAN_LENGTH
        if small and len(inside) >= LEAST_INCIDENTS:
            cells = segments[["street", "geometry"]]
            yield ct.Forecaster(cells=cells, model="kde", threads=1).fit(inside)


def against_optimum(forecaster: ct.Forecaster) -> Iterator[dict]:
    """What the routes expect, as a share of the most that any could."""
    for top, least, most in BUDGETS:
        forecast = forecaster.predict(top=top, patrol_size=(least, most))
        cells, pairs = forecast.cells, forecast.neighbours.to_numpy().T
        adjacency = sparse.csr_array((np.ones(pairs.shape[1]), pairs), (len(cells),) * 2)
        lengths, values = cells[["length_m", "expected"]].to_numpy().T
        best = most_expected(adjacency, lengths, values, top, 1000 * least, 1000 * most)
        yield {
            "routes": f"{top} of {least} to {most} km",
            "segments": len(cells),
            "share": float(forecast.hotspots()["expected"].sum() / best),
        }


def walks(forecast: ct.Forecast) -> dict:
    """The routes' median length, and that of their GPX tracks, which turn back at dead ends."""
    routes = forecast.hotspots()
    with tempfile.TemporaryDirectory() as folder:
        ct.export(forecast, folder, "gpx")
        tracks = gpd.read_file(Path(folder, "hotspots.gpx"), layer="tracks").to_crs(routes.crs)
    return {
        "street_km": routes.length.median() / 1000,
        "walk_km": tracks.length.median() / 1000,
        "minutes": tracks.length.median() / 1000 / WALKING_KM_H * 60,
        "runs": (routes["streets"].str.count(";") + 1).median(),
    }


def gain_by_need(forecaster: ct.Forecaster, cells: gpd.GeoDataFrame) -> float:
    """What 18 routes expect by need, over two in each of nine districts with equal street."""
    x, y = shapely.get_coordinates(cells.centroid).T
    strips = np.quantile(y, [0, 1 / 3, 2 / 3, 1])
    boxes = [
        shapely.box(west, south, east, north)
        for south, north in pairwise(strips)
        for west, east in pairwise(
            np.quantile(x[(y >= south) & (y <= north)], [0, 1 / 3, 2 / 3, 1])
        )
    ]
    areas = gpd.GeoSeries(boxes, crs=cells.crs)
    shared, each = (
        forecaster.predict(areas=areas, **budget).summary["hotspots"]["expected"]
        for budget in ({"top": 18, "by_need": True}, {"top": 2})
    )
    return shared / each


def main() -> None:
    given = arguments(__doc__, squares={"type": int, "default": 10, "help": "for each city"})
    warnings.simplefilter("ignore", ct.CrimetopicsWarning)  # The squares have few incidents.
    shares, cities = [], {}
    for city, dates in CITIES:
        incidents, cells = city.read(given.data, **dates), city.streets(given.data)
        robbery = ct.Forecaster("*robbery*", cells=cells, threads=given.threads).fit(incidents)
        forecast = robbery.predict(top=20)
        cities[city.name] = walks(forecast) | {"by_need": gain_by_need(robbery, forecast.cells)}
        for small in islice(small_forecasters(incidents, forecast.cells), given.squares):
            shares += against_optimum(small)
            latest = [round(row["share"], 3) for row in shares[-len(BUDGETS) :]]
            print(f"{city.name}: {latest}", flush=True)
    by_budget = pd.DataFrame(shares).groupby("routes")
    table = by_budget["share"].agg(["count", "mean", "min"])
    report(table.join(by_budget["segments"].median()), given.out / "patrol-routes-optimum.csv", 4)
    report(pd.DataFrame(cities).T, given.out / "patrol-routes.csv")


if __name__ == "__main__":
    main()

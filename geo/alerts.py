"""Alerts: their power, the days that they take, false alerts, and a year's replay."""

import warnings
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

import crimetopics as ct
from geo.cases import MINNEAPOLIS, ST_LOUIS
from studies import arguments, report

DAY = pd.Timedelta(days=1)
# Each city, and the first and last day on which a planted series may end.
CITIES = {
    ST_LOUIS.name: (ST_LOUIS, "2019-01-01", "2019-10-31"),
    MINNEAPOLIS.name: (MINNEAPOLIS, "2015-07-01", "2016-05-31"),
}
RADIUS, TIGHT = 200, 0.5e6
# The incidents in a series, with the number of trials.
SIZES = {4: 20, 5: 20, 6: 20, 8: 60, 12: 20}

CRS, CORNER, SIDE = "EPSG:32630", np.array([500_000, 5_900_000]), 6000
# Each simulated category's incidents a day.
DAILY = {"Burglary, home": 4, "Burglary, shop": 1, "Theft": 8, "Robbery": 1.5, "Arson": 0.3}
# The share of incidents that others follow, their mean number, and their metres and days apart.
FOLLOWERS = {
    "repeats": (0.2, 1.2, 100, 3),
    "batches": (0.01, 8, 0, 0),
    "sprees": (0.1, 2, 100, 2),
}
NOISE = {
    "Poisson": (),
    "trend, seasons and weather": ("calendar",),
    "negative binomial, by 250 m and week": ("patches",),
    "near repeats": ("repeats",),
    "batches at one address": ("batches",),
    "all four": ("calendar", "patches", "repeats", "batches"),
    "long sprees": ("sprees",),
}


@cache
def city(data: Path, name: str) -> tuple[pd.DataFrame, gpd.GeoDataFrame]:
    """Its incidents, and a boundary, which saves outlining them at each scan."""
    table = CITIES[name][0].read(data)
    if "incident_count" in table:
        table = table[table["incident_count"] > 0].drop(columns="incident_count")
    mesh = ct.Forecaster(model="counts", cells="grid", cell_size=1000).fit(table[::5]).mesh_
    return table, gpd.GeoDataFrame(geometry=[mesh.outline], crs=mesh.crs)


def up_to(table: pd.DataFrame, last: pd.Timestamp) -> pd.DataFrame:
    """The two years that a scan looks at."""
    return table[(table["time"] < last + DAY) & (table["time"] >= last - 727 * DAY)]


def burglaries(table: pd.DataFrame) -> pd.DataFrame:
    return table[table["category"].str.upper().str.startswith("BURGLARY")]


def points_of(table: pd.DataFrame, crs) -> gpd.GeoSeries:
    points = gpd.points_from_xy(table["longitude"], table["latitude"])
    return gpd.GeoSeries(points, table.index, crs=4326).to_crs(crs)


def as_table(times, points, categories, crs) -> pd.DataFrame:
    places = gpd.GeoSeries.from_xy(*points.T, crs=crs).to_crs(4326)
    columns = {"longitude": places.x, "latitude": places.y, "category": categories}
    return pd.DataFrame({"time": times, **columns})


def series(past: pd.DataFrame, days: pd.DatetimeIndex, crs, rng) -> pd.DataFrame:
    """Burglaries of the city's own kinds, anywhere within 200 m of a past one."""
    known = burglaries(past)
    middle = shapely.get_coordinates(points_of(known.sample(random_state=rng), crs))
    angles, reach = rng.uniform(0, 2 * np.pi, len(days)), RADIUS * rng.random(len(days)) ** 0.5
    points = middle + np.column_stack([np.cos(angles), np.sin(angles)]) * reach[:, None]
    times = days + pd.to_timedelta(rng.integers(0, 24 * 60, len(days)), "min")
    return as_table(times, points, rng.choice(known["category"].astype(str), len(days)), crs)


def extent_found(past: pd.DataFrame, planted: pd.DataFrame, boundary) -> float:
    """The area of the alert of burglary that holds most of a series, if that is half of it."""
    both = pd.concat([past[[*planted]], planted], ignore_index=True)
    if "incident_key" in past:
        both["incident_key"] = np.pad(past["incident_key"].to_numpy(), (0, len(planted)))
    alerts = ct.find_alerts(both, boundary=boundary, threads=1)
    alerts = burglaries(alerts[alerts["scope"] == "place"])
    points = points_of(planted, alerts.crs)
    held = np.array([points.intersects(shape).mean() for shape in alerts.geometry])
    return alerts["area_m2"].iloc[held.argmax()] if (held >= 0.5).any() else np.nan


def random_ends(name: str, size: int, rng) -> pd.DatetimeIndex:
    return pd.DatetimeIndex(rng.choice(pd.date_range(*CITIES[name][1:]), size))


def power(data: Path, scale: float, rng) -> pd.DataFrame:
    """How often a series in the last seven days is found."""
    rows = {}
    for name in CITIES:
        table, boundary = city(data, name)
        trials = [("burglary", burglaries(table), *one) for one in SIZES.items()]
        for watched, known, size, runs in (*trials, ("all categories", table, 8, 30)):
            areas = []
            for last in random_ends(name, round(scale * runs), rng):
                past, days = (
                    up_to(known, last),
                    last - pd.to_timedelta(rng.integers(0, 7, size), "D"),
                )
                areas.append(extent_found(past, series(past, days, boundary.crs, rng), boundary))
            rows[name, watched, size] = {
                "trials": len(areas),
                "found": np.isfinite(areas).mean(),
                "under 0.5 km²": (np.array(areas) < TIGHT).mean(),
                "median km²": pd.Series(areas).median() / 1e6,
            }
            print(name, watched, size, rows[name, watched, size], flush=True)
    return pd.DataFrame(rows).T


def delay(data: Path, scale: float, rng) -> pd.DataFrame:
    """The day of a series on which a daily scan first finds it, at eight burglaries a week."""
    rows = {}
    for name in CITIES:
        table, boundary = city(data, name)
        table, found = burglaries(table), []
        for first in random_ends(name, round(20 * scale), rng):
            offsets = np.sort(np.append(0, rng.integers(0, 14, 15)))
            planted = series(table, first + pd.to_timedelta(offsets, "D"), boundary.crs, rng)
            # It is looked for only on the days on which it grows, from its third incident.
            for day in np.unique(offsets[2:]):
                past, so_far = up_to(table, first + day * DAY), planted[offsets <= day]
                if np.isfinite(extent_found(past, so_far, boundary)):
                    found.append((day + 1, len(so_far)))
                    break
        days, sizes = np.transpose(found)
        rows[name] = {
            "found in 14 days": len(found) / round(20 * scale),
            "median day": np.median(days),
            "nine in ten by day": np.quantile(days, 0.9, method="higher"),
            "median incidents": np.median(sizes),
        }
    return pd.DataFrame(rows).T


def simulated(noise: tuple[str, ...], days: int, rng) -> pd.DataFrame:
    """A town in which nothing changes, with these kinds of noise."""
    centres = rng.uniform(0, SIDE, (30, 2))
    addresses = (rng.choice(centres, 4000) + rng.normal(0, 500, (4000, 2))) % SIDE
    patch, day, parts = (addresses // 250 @ [1, 100]).astype(int), np.arange(days), []
    for category, daily in DAILY.items():
        risk, calendar = rng.lognormal(0, 1, len(addresses)), np.ones(days)
        if "calendar" in noise:
            season = 0.25 * np.cos(2 * np.pi * (day / 365 + rng.random()))
            calendar = np.exp(season + 0.2 * day / 365) * rng.gamma(10, 0.1, days)
        weeks = (day + rng.integers(7)) // 7
        weekly = np.bincount(weeks, calendar)
        rates = np.outer(weekly, daily * risk / risk.sum())
        if "patches" in noise:
            rates *= rng.gamma(1, 1, (len(rates), patch.max() + 1))[:, patch]
        counts = rng.poisson(rates)
        week, address = (np.repeat(one, counts[counts > 0]) for one in np.nonzero(counts))
        moments = np.cumsum(weekly)[week] - rng.random(len(week)) * weekly[week]
        when, points = np.searchsorted(np.cumsum(calendar), moments), addresses[address]
        for share, mean, metres, lag in (FOLLOWERS[kind] for kind in noise if kind in FOLLOWERS):
            sizes = rng.geometric(1 / mean, len(when)) * (rng.random(len(when)) < share)
            more = np.repeat(np.arange(len(when)), sizes)
            when = np.append(when, when[more] + rng.poisson(lag, len(more)))
            points = np.vstack([points, points[more] + rng.normal(0, metres, (len(more), 2))])
        kept = when < days
        times = pd.Timestamp("2022-01-01") + pd.to_timedelta(when[kept], "D")
        parts.append(as_table(times, points[kept] + CORNER, category, CRS))
    return pd.concat(parts, ignore_index=True)


def quarters(boundary: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    """Four districts."""
    west, south, east, north = boundary.total_bounds
    x, y = (west + east) / 2, (south + north) / 2
    boxes = [shapely.box(x, y, a, b) for a in (west, east) for b in (south, north)]
    return gpd.GeoDataFrame({"name": [*"ABCD"]}, geometry=boxes, crs=boundary.crs)


def false_alerts(data: Path, scale: float, rng) -> pd.DataFrame:
    """The share of runs with any alert, over all categories and four districts together."""

    def shuffled(name: str, runs: int) -> Iterator[pd.DataFrame]:
        for last in random_ends(name, runs, rng):
            past = up_to(city(data, name)[0], last)
            # Each row is then an incident of its own, since its id no longer tells.
            yield past.assign(time=rng.permutation(past["time"]))

    def towns(noise: tuple[str, ...], days: int, runs: int) -> Iterator[pd.DataFrame]:
        return (simulated(noise, days, rng) for _ in range(runs))

    town = gpd.GeoDataFrame(geometry=[shapely.box(*CORNER, *CORNER + SIDE)], crs=CRS)
    runs, cases = round(40 * scale), {}
    for name in CITIES:
        cases[f"{name}, dates shuffled"] = shuffled(name, runs), city(data, name)[1]
    cases |= {name: (towns(noise, 450, runs), town) for name, noise in NOISE.items()}
    cases["all four, in 90 days"] = towns(NOISE["all four"], 90, runs), town
    months = (
        one.assign(time=one["time"].dt.to_period("M").dt.start_time)
        for one in towns(NOISE["all four"], 730, runs)
    )
    cases["all four, by month"] = months, town
    rows = {}
    for name, (tables, boundary) in cases.items():
        asked = {"boundary": boundary, "areas": quarters(boundary), "threads": 1}
        scopes = [{*ct.find_alerts(table, **asked)["scope"]} for table in tables]
        rows[name] = {
            "runs": len(scopes),
            "any alert": np.mean([bool(one) for one in scopes]),
            **{
                scope: np.mean([scope in one for one in scopes])
                for scope in ("place", "district", "force")
            },
        }
        print(name, rows[name], flush=True)
    return pd.DataFrame(rows).T


def replay(data: Path, scale: float, rng) -> pd.DataFrame:
    """St. Louis each Sunday. A new alert at a place has what followed, and its forecast."""
    table, boundary = city(data, "St. Louis")
    rows, previous, families = [], None, {}
    for last in pd.date_range(end="2019-08-25", periods=round(52 * scale), freq="W-SUN"):
        past = up_to(table, last)
        previous = ct.find_alerts(past, boundary=boundary, previous=previous, threads=1)
        if not {*previous["category"]} <= {*families, *past["category"], "All categories"}:
            families |= ct.Alerts.from_incidents(past, boundary=boundary).summary["families"]
        rows.append({"week": last, "status": "run"})
        for _, alert in previous.iterrows():
            row = {"week": last, **alert[["status", "scope", "category", "observed", "expected"]]}
            if (alert["status"], alert["scope"]) == ("new", "place"):
                row |= followed(table, boundary, last, alert, families)
            rows.append(row)
    return pd.DataFrame(rows)


def followed(table, boundary, last: pd.Timestamp, alert: pd.Series, families) -> dict[str, float]:
    """The next two weeks in an alert's extent: in fact, by the forecast, and by its past."""
    past = up_to(table, last)
    names = sorted({*families.get(alert["category"], [alert["category"]])} & {*past["category"]})
    forecaster = ct.Forecaster(names, period="week", chains=1, burn_in=100, samples=200, threads=1)
    cells = forecaster.fit(past, boundary=boundary).predict(2).cells
    shape = gpd.GeoSeries([alert.geometry], crs=boundary.crs).to_crs(cells.crs).iloc[0]
    later = table[
        table["category"].isin(names) & table["time"].between(last + DAY, last + 15 * DAY, "left")
    ]
    later = later.drop_duplicates(["incident_key", "time"])
    days = (pd.Timestamp(alert["end"]) - pd.Timestamp(alert["start"])).days + 1
    return {
        "followed": points_of(later, cells.crs).intersects(shape).sum(),
        "forecast": cells["expected"] @ (cells.intersection(shape).area / cells.area),
        "usual": alert["expected"] * 14 / days,
    }


def summarise(log: pd.DataFrame) -> pd.DataFrame:
    weekly = pd.crosstab(log["week"], log["status"])
    standing = weekly.filter(["new", "continuing"]).sum(axis=1)
    new = log.dropna(subset="followed")
    figures = {
        "weeks": len(weekly),
        "alerts a week": standing.mean(),
        "most in a week": standing.max(),
        "new a week": weekly["new"].mean(),
        "new at places": len(new),
        **new[["followed", "forecast", "usual"]].sum().add_prefix("next two weeks: "),
    }
    draws = np.random.default_rng(0).integers(len(new), size=(2000, len(new)))
    ratios = new["followed"].to_numpy()[draws].sum(1) / new["forecast"].to_numpy()[draws].sum(1)
    figures["ratio to forecast, 5%"], figures["ratio to forecast, 95%"] = np.quantile(
        ratios, [0.05, 0.95]
    )
    return pd.Series(figures, name="St. Louis").to_frame()


STUDIES = {one.__name__: one for one in (power, delay, false_alerts, replay)}


def main() -> None:
    only = {"nargs": "+", "choices": STUDIES, "default": STUDIES, "help": "the parts to run"}
    scale = {"type": float, "default": 1.0, "help": "multiplies the number of trials"}
    given = arguments(__doc__, only=only, scale=scale)
    warnings.simplefilter("ignore", ct.CrimetopicsWarning)
    for name in given.only:
        table = STUDIES[name](given.data, given.scale, np.random.default_rng(0))
        report(table, given.out / f"alerts_{name}.csv")
        if name == "replay":
            report(summarise(table), given.out / "alerts_replay_summary.csv")


if __name__ == "__main__":
    main()

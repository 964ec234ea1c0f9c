"""A simulated city, written as data.police.uk would publish it."""

import json
from contextlib import suppress
from functools import partial
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from pyproj import CRS

from crimetopics.arrays import Floats
from crimetopics.errors import check_whole
from crimetopics.geometry import DEGREES, project
from crimetopics.io.atomic import SIMULATION
from crimetopics.io.output import Output
from crimetopics.io.sources import PathLike

CATEGORY = "Burglary (simulated)"

_INCIDENTS, _BOUNDARY = "simulated-incidents.csv", "simulated-boundary.geojson"
_SOURCE, _CITY = "Simulated data", "Simulated city"
# In the middle of the North Sea, so that no real neighbourhood is shown as a hotspot.
_LOCAL_METRES = CRS("+proj=tmerc +lon_0=3 +lat_0=55.5 +datum=WGS84 +units=m")
_MONTHS = pd.period_range("2022-01", periods=36, freq="M")
_MONTHLY_RATES = {CATEGORY: 700, "Vehicle crime (simulated)": 300}
_HOTSPOTS = 7
_UNLOCATED_SHARE, _STRAY_SHARE = 0.01, 0.001


def simulate_city(folder: PathLike, *, random_state: int = 0) -> tuple[Path, Path]:
    """Write three years of simulated incidents and the city's boundary, and return both paths.

    Incidents lie on streets, either side of a river. Hotspots drift, grow and fade, totals follow
    the seasons, and a few rows are unlocated or far away, as in a real file.
    """
    check_whole("seed", random_state, 0)
    rng = np.random.default_rng(random_state)
    land = _land()
    addresses = _addresses(land, rng)
    rows = pd.concat(
        _incidents(addresses, rate, rng).assign(**{"Crime type": category})
        for category, rate in _MONTHLY_RATES.items()
    ).sort_values("Month", kind="stable")
    boundary = gpd.GeoSeries([land], crs=_LOCAL_METRES).to_crs(DEGREES)
    feature = {"properties": {"name": _CITY}, "geometry": boundary[0].__geo_interface__}

    folder = Path(folder).expanduser()
    output = Output(folder, SIMULATION, partial(_unlisted, folder))
    with output.replacing((_BOUNDARY, _INCIDENTS)) as scratch:
        rows.to_csv(scratch / _INCIDENTS, index=False, float_format="%.6f")
        (scratch / _BOUNDARY).write_text(json.dumps({"type": "Feature", **feature}), "utf-8")
    return folder / _INCIDENTS, folder / _BOUNDARY


def _unlisted(folder: Path) -> dict[str, bool]:
    """An earlier simulation's files say in their first bytes what they are."""
    found = {}
    for name, mark in (_INCIDENTS, _SOURCE), (_BOUNDARY, _CITY):
        with suppress(OSError), (folder / name).open("rb") as file:
            if mark.encode() in file.read(100):
                found[name] = True
    return found


def _land() -> shapely.Geometry:
    angle = np.linspace(0, 2 * np.pi, 120, endpoint=False)
    radius = 1 + 0.08 * np.sin(3 * angle + 1) + 0.05 * np.cos(5 * angle)
    city = shapely.Polygon(
        np.column_stack([6000 * np.cos(angle), 4400 * np.sin(angle)]) * radius[:, None]
    )
    x = np.linspace(-8000, 8000, 160)
    return city - shapely.linestrings(x, 800 * np.sin(x / 1500) + 0.15 * x - 400).buffer(130)


def _addresses(land: shapely.Geometry, rng: np.random.Generator) -> Floats:
    """Points along a tilted, gently bending grid of streets, thinning towards the edge of town."""
    streets = np.cumsum(rng.uniform(280, 520, 40)) - 8000
    across, along = (axis.ravel() for axis in np.meshgrid(streets, np.arange(-8000, 8000, 70.0)))
    across = across + 120 * np.sin(along / 1300)
    places = np.concatenate([across + 1j * along, along + 1j * across]) * np.exp(0.3j)
    built = rng.random(len(places)) < 1.3 - np.abs(places) / 5500
    places = places[built & shapely.contains_xy(land, places.real, places.imag)]
    return np.column_stack([places.real, places.imag])


def _incidents(addresses: Floats, monthly_rate: float, rng: np.random.Generator) -> pd.DataFrame:
    appeal = rng.lognormal(0, 0.6, len(addresses))
    background = np.exp(-np.linalg.norm(addresses, axis=1) / 3500)
    centres = addresses[rng.choice(len(addresses), _HOTSPOTS)]
    drifts = rng.normal(0, 15, centres.shape)
    radii = rng.uniform(180, 380, _HOTSPOTS)
    trends = rng.normal(0, 2, _HOTSPOTS)

    months = []
    for index, month in enumerate(_MONTHS):
        distances = np.linalg.norm(addresses[:, None] - (centres + index * drifts), axis=2)
        heat = np.exp(trends * (index / len(_MONTHS) - 0.5) - 0.5 * (distances / radii) ** 2)
        risk = appeal * (background + 8 * heat.sum(axis=1))
        total = rng.poisson(monthly_rate * (1 + 0.15 * np.cos(2 * np.pi * month.month / 12)))
        points = addresses[rng.choice(len(addresses), total, p=risk / risk.sum())]
        points[rng.random(total) < _STRAY_SHARE] += 80_000
        degrees = project(points, _LOCAL_METRES, DEGREES)
        degrees[rng.random(total) < _UNLOCATED_SHARE] = np.nan
        columns = {"Month": str(month), "Reported by": _SOURCE}
        months.append(
            pd.DataFrame(columns | {"Longitude": degrees[:, 0], "Latitude": degrees[:, 1]})
        )
    return pd.concat(months)

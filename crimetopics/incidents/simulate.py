"""A simulated city: its streets, its districts and three years of its incidents."""

import json
from contextlib import suppress
from functools import partial
from itertools import cycle, product
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from pyproj import CRS
from shapely import affinity

from crimetopics.arrays import Floats
from crimetopics.errors import check_whole
from crimetopics.geometry import DEGREES, project
from crimetopics.io.atomic import SIMULATION
from crimetopics.io.output import Output
from crimetopics.io.sources import PathLike

CATEGORY = "Burglary (simulated)"
STREETS, DISTRICTS = "simulated-streets.geojson", "simulated-districts.geojson"

_INCIDENTS, _BOUNDARY = "simulated-incidents.csv", "simulated-boundary.geojson"
_SOURCE, _CITY = "Simulated data", "Simulated city"
# In the middle of the North Sea, so that no real neighbourhood is shown as a hotspot.
_LOCAL_METRES = CRS("+proj=tmerc +lon_0=3 +lat_0=55.5 +datum=WGS84 +units=m")
_MONTHS = pd.period_range("2022-01", periods=36, freq="M")
_MONTHLY_RATES = {CATEGORY: 150, "Vehicle crime (simulated)": 150}
_HOTSPOTS = 14
_UNLOCATED_SHARE, _STRAY_SHARE = 0.01, 0.001

# In metres: how far the city reaches east and north, half the river's width, and a side street.
_REACH, _HALF_RIVER, _SHORTEST_STREET = (3000, 2300), 70, 250
# Each main road's distance from the centre, and its bearing in degrees from east.
_MAIN_ROADS = {
    "High St": (100, 84),
    "Station Rd": (-1000, 97),
    "Harbour Rd": (1150, 78),
    "Abbey Rd": (-2000, 88),
    "Foundry Rd": (2150, 95),
    "Market St": (700, 6),
    "Castle Rd": (1450, -4),
    "Union St": (-1000, 10),
    "Orchard Rd": (-1650, 2),
}
_STEMS = """Ald Ash Bar Bel Bram Chel Clay Dun Elm Fair Fern Glen Hal Har Hol Kings Lang Lin May
Mel Nor Oak Pen Red Rose Sel Stan Thorn Wal Wex"""
_ENDINGS = "bury by combe croft dale field ford gate ham ley ton wick wood worth"
_DISTRICTS = {"Westgate": (-1, 1), "Northfield": (1, 1), "Southbank": (-1, -1), "Docks": (1, -1)}
_PARK = shapely.Point(1500, 1000)


def simulate_city(folder: PathLike, *, random_state: int = 0) -> tuple[Path, Path]:
    """Write three years of simulated incidents and the city's boundary, and return both paths.

    Its named streets and its districts are written beside them. Incidents lie along the streets,
    either side of a river. Hotspots have their own hours and drift, grow and fade, totals follow
    the seasons, and a few rows are unlocated or far away, as in a real file.
    """
    check_whole("seed", random_state, 0)
    rng, (city, river) = np.random.default_rng(random_state), _city()
    land = city - river.buffer(_HALF_RIVER)
    streets = _streets(city, river, rng)
    addresses = _addresses(streets.intersection(land), rng)
    rows = pd.concat(
        _incidents(addresses, rate, rng).assign(**{"Crime type": category})
        for category, rate in _MONTHLY_RATES.items()
    ).sort_values("Date", kind="stable")
    layers = {
        _BOUNDARY: gpd.GeoSeries({_CITY: land}),
        STREETS: streets,
        DISTRICTS: _districts(city, river, streets["High St"]),
    }

    folder = Path(folder).expanduser()
    output = Output(folder, SIMULATION, partial(_unlisted, folder))
    with output.replacing((*layers, _INCIDENTS)) as scratch:
        rows.to_csv(scratch / _INCIDENTS, index=False, float_format="%.6f")
        for name, shapes in layers.items():
            (scratch / name).write_text(_geojson(shapes), "utf-8")
    return folder / _INCIDENTS, folder / _BOUNDARY


def _unlisted(folder: Path) -> dict[str, bool]:
    """An earlier simulation's files say in their first bytes what they are."""
    found = {}
    for name in _INCIDENTS, _BOUNDARY, STREETS, DISTRICTS:
        with suppress(OSError), (folder / name).open("rb") as file:
            if (_SOURCE if name == _INCIDENTS else _CITY).encode() in file.read(100):
                found[name] = True
    return found


def _geojson(shapes: gpd.GeoSeries) -> str:
    degrees = shapes.set_crs(_LOCAL_METRES).to_crs(DEGREES)
    features = (
        degrees.rename("geometry").rename_axis("name").reset_index().iterfeatures(drop_id=True)
    )
    return json.dumps({"type": "FeatureCollection", "name": _CITY, "features": [*features]})


def _city() -> tuple[shapely.Polygon, shapely.LineString]:
    """Its outline, and the middle of its river."""
    angle = np.linspace(0, 2 * np.pi, 120, endpoint=False)
    radius = 1 + 0.08 * np.sin(3 * angle + 1) + 0.04 * np.cos(5 * angle)
    edge = np.column_stack([np.cos(angle), np.sin(angle)]) * _REACH * radius[:, None]
    x = np.linspace(-4000, 4000, 100)
    return shapely.Polygon(edge), shapely.linestrings(x, 260 * np.sin(x / 750) + 0.12 * x - 150)


def _streets(
    city: shapely.Polygon, river: shapely.LineString, rng: np.random.Generator
) -> gpd.GeoSeries:
    """By name: main roads that bend gently, and between them a park or a grid of side streets."""
    along, built = np.linspace(-4000, 4000, 80), city.buffer(-80)
    bank = _HALF_RIVER + 40
    roads = {"North Quay": river.offset_curve(bank), "South Quay": river.offset_curve(-bank)}
    for name, (offset, bearing) in _MAIN_ROADS.items():
        across = offset * (-1 if bearing > 45 else 1) + 70 * np.sin(along / 700 + offset)
        roads[name] = affinity.rotate(shapely.linestrings(along, across), bearing, (0, 0))
    quarters = shapely.get_parts(
        built - river.buffer(bank) - shapely.union_all([*roads.values()]).buffer(0.01)
    )
    roads = {name: road & built for name, road in roads.items()} | {"Ring Rd": built.boundary}

    names = cycle(rng.permutation([*map("".join, product(_STEMS.split(), _ENDINGS.split()))]))
    for quarter in quarters[~_PARK.within(quarters)]:
        middle, skew = quarter.centroid, rng.normal(5, 12) + 90 * rng.integers(2)
        for turn, spacing, kinds in (0, 125, ("St", "Rd")), (90, 260, ("Ave", "Ln")):
            offsets = np.cumsum(spacing * rng.uniform(0.85, 1.15, 24)) - 12 * spacing
            ends = (along[[0, -1]] + 1j * offsets[:, None]) * np.exp(1j * np.radians(skew + turn))
            lines = quarter.intersection(
                shapely.linestrings(middle.x + ends.real, middle.y + ends.imag)
            )
            for street in lines[shapely.length(lines) > _SHORTEST_STREET]:
                roads[f"{next(names)} {rng.choice(kinds)}"] = street
    return gpd.GeoSeries(roads)


def _districts(
    city: shapely.Polygon, river: shapely.LineString, divide: shapely.Geometry
) -> gpd.GeoSeries:
    """The four quarters that the river and a main road make."""
    first, *course, last = shapely.get_coordinates(divide)
    cuts = [city.exterior, river, shapely.linestrings([2 * first, first, *course, last, 2 * last])]
    parts = shapely.get_parts(shapely.polygonize([shapely.union_all(cuts)]))
    inside = {name: shapely.Point(np.multiply(way, 1200)) for name, way in _DISTRICTS.items()}
    return gpd.GeoSeries({name: parts[point.within(parts)][0] for name, point in inside.items()})


def _addresses(streets: gpd.GeoSeries, rng: np.random.Generator) -> pd.DataFrame:
    """Buildings beside the streets, of which some streets and some buildings draw more crime."""
    spots: pd.DataFrame = streets.segmentize(25).get_coordinates()
    appeal = pd.Series(rng.lognormal(0, 0.6, len(streets)), streets.index)[spots.index]
    spots += rng.normal(0, 7, spots.shape)
    return spots.assign(appeal=appeal.to_numpy() * rng.lognormal(0, 0.7, len(spots)))


def _incidents(
    addresses: pd.DataFrame, monthly_rate: float, rng: np.random.Generator
) -> pd.DataFrame:
    places: Floats = addresses[["x", "y"]].to_numpy()
    background = np.exp(-np.linalg.norm(places, axis=1) / 2500)
    centres = places[rng.choice(len(places), _HOTSPOTS, p=background / background.sum())]
    drifts = rng.normal(0, 4, centres.shape)
    radii = rng.uniform(90, 170, _HOTSPOTS)
    trends, hours = rng.normal(0, 1.2, _HOTSPOTS), rng.uniform(13, 26, _HOTSPOTS)

    months = []
    for index, month in enumerate(_MONTHS):
        distances = np.linalg.norm(places[:, None] - (centres + index * drifts), axis=2)
        heat = np.exp(trends * (index / len(_MONTHS) - 0.5) - 0.5 * (distances / radii) ** 2)
        risk = addresses["appeal"].to_numpy() * (background + 3 * heat.sum(axis=1))
        total = rng.poisson(monthly_rate * (1 + 0.15 * np.cos(2 * np.pi * month.month / 12)))
        chosen = rng.choice(len(places), total, p=risk / risk.sum())
        points = places[chosen] + 80_000 * (rng.random((total, 1)) < _STRAY_SHARE)
        degrees = project(points, _LOCAL_METRES, DEGREES)
        degrees[rng.random(total) < _UNLOCATED_SHARE] = np.nan
        clock = rng.normal(hours[distances[chosen].argmin(axis=1)], 3.5) % 24
        minutes = 60 * (24 * rng.integers(month.days_in_month, size=total) + clock)
        times = month.start_time + pd.to_timedelta(minutes.astype(int), "min")
        columns = {"Reported by": _SOURCE, "Date": times, "Street": addresses.index[chosen]}
        months.append(
            pd.DataFrame(columns | {"Longitude": degrees[:, 0], "Latitude": degrees[:, 1]})
        )
    return pd.concat(months)

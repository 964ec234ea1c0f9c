"""What the studies of `impact` share: cities, places to treat, and planted effects."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

import crimetopics as ct
from geo.cases import MINNEAPOLIS, ST_LOUIS

HISTORY = pd.DateOffset(years=2)


class City(NamedTuple):
    """A file, its categories, and the first and last month in which operations may start."""

    name: str
    file: str
    categories: tuple[str | None, ...]
    starts: tuple[str, str]
    boundary: str | None = None
    crs: str | None = None

    @cache  # noqa: B019 (There are only a few.)
    def read(self, data: Path) -> pd.DataFrame:
        """Its incidents of all categories, with `x` and `y` in the metres of `metres`."""
        rows = ct.read_incidents(
            data / "crime" / f"{self.file}.csv.gz",
            boundary=self.boundary and data / "boundaries" / self.boundary,
            crs=self.crs,
            keep_columns=False,
        )
        points = gpd.GeoSeries.from_xy(rows["longitude"], rows["latitude"], crs=4326)
        points = points.to_crs(metres(rows))
        return rows.assign(x=points.x, y=points.y)

    def draw_start(self, rng: np.random.Generator) -> pd.Timestamp:
        """The first day of one of its months."""
        return rng.choice(pd.period_range(*self.starts, freq="M")).start_time


# The method was developed on Merseyside, St. Louis up to 2018, Chicago up to 2015, and Portland.
CITIES = (
    City(
        "South Yorkshire",
        "south_yorkshire",
        ("Burglary", "Public order", "Vehicle crime", "Violence*", "Criminal damage*"),
        ("2019-01", "2021-04"),
        "south_yorkshire_districts.geojson",
    ),
    City("London", "london_met_burglary", (None,), ("2019-01", "2021-12"), "metropolitan.kml"),
    City("Minneapolis", MINNEAPOLIS.file, ("*THEFT*", "BURG*", "ROB*"), ("2012-01", "2015-12")),
    City(
        "St. Louis",
        ST_LOUIS.file,
        ("ROBBERY*", "BURGLARY*", "LARCENY*", "*ASSAULT*"),
        ("2019-01", "2019-06"),
        crs=ST_LOUIS.crs,
    ),
    City(
        "Chicago",
        "chicago_aggravated_assault",
        (None,),
        ("2016-01", "2019-06"),
        "chicago_police_districts.kml",
    ),
    City(
        "Portland",
        "portland_nij_motor_vehicle_theft",
        (None,),
        ("2014-01", "2016-11"),
        crs="EPSG:2913",
    ),
)


def metres(rows: pd.DataFrame) -> int:
    """The EPSG code of some incidents' UTM zone, in the northern hemisphere."""
    return 32601 + int((rows["longitude"].median() + 180) // 6)


def around(rows: pd.DataFrame, start: pd.Timestamp, end: pd.Timestamp) -> pd.DataFrame:
    """The two years before a start, and the time from then to before the end."""
    return rows[rows["time"].between(start - HISTORY, end, "left")]


def of_category(rows: pd.DataFrame, category: str | None) -> pd.Series:
    """Which rows match a name, in which a star stands for any text."""
    pattern = (category or "*").replace("*", ".*")
    return rows["category"].astype(str).str.fullmatch(pattern, case=False)


def squares(
    rows: pd.DataFrame, side: float, number: int, rng: np.random.Generator, *, busiest: bool
) -> gpd.GeoDataFrame:
    """The squares with most of these incidents, or else those of incidents drawn at random."""
    offset = rng.uniform(0, side, 2)
    counts = ((rows[["x", "y"]] - offset) // side).value_counts().sample(frac=1, random_state=rng)
    order = counts if busiest else counts / rng.exponential(size=len(counts))
    corners = np.array([*order.nlargest(number).index]) * side + offset
    return gpd.GeoDataFrame(geometry=shapely.box(*corners.T, *(corners + side).T), crs=metres(rows))


def within(rows: pd.DataFrame, shape: shapely.Geometry) -> np.ndarray:
    """Which rows lie in a shape."""
    shapely.prepare(shape)
    return shapely.intersects_xy(shape, rows["x"], rows["y"])


def struck(
    rows: pd.DataFrame,
    category: str | None,
    shape: shapely.Geometry,
    start: pd.Timestamp,
    reduction: float,
    rng: np.random.Generator,
) -> pd.Series:
    """The rows that an operation takes from its places, each with the chance `reduction`."""
    exposed = of_category(rows, category) & (rows["time"] >= start) & within(rows, shape)
    if "incident_key" in rows:  # All the rows of one incident go together.
        incident = rows["incident_key"].where(rows["incident_key"] > 0, rows.index)
        lots = rng.random(len(rows))[pd.factorize(incident)[0]]
    else:
        lots = rng.random(len(rows))
    return exposed & (lots < reduction)

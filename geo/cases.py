"""The data that the studies use."""

from pathlib import Path
from typing import NamedTuple

import pandas as pd

import crimetopics as ct


class Case(NamedTuple):
    """One category in one area."""

    name: str
    file: str
    boundary: str
    category: str
    since: str | None = None

    def read(self, data: Path) -> pd.DataFrame:
        """The area's incidents of all categories."""
        return ct.read_incidents(
            data / "crime" / f"{self.file}.csv.gz",
            boundary=data / "boundaries" / self.boundary,
            since=self.since,
            keep_columns=False,
        )

    def copies(self, data: Path, copies: int) -> pd.DataFrame:
        """The rows of so many copies of the area, side by side in two rows."""
        incidents = self.read(data)[["time", "longitude", "latitude", "category"]]
        place = incidents[["longitude", "latitude"]]
        span = (place.max() - place.min()).to_numpy()
        shifted = (place + span * divmod(copy, 2) for copy in range(copies))
        return pd.concat((incidents.assign(**one) for one in shifted), ignore_index=True)


_MERSEYSIDE = "merseyside", "merseyside_districts.geojson"
_SOUTH_YORKSHIRE = "south_yorkshire", "south_yorkshire_districts.geojson"
_PART_OF_LONDON = "london_partial_all_categories_api", "london_partial_api_coverage.geojson"

MERSEYSIDE_BURGLARY = Case("Merseyside burglary", *_MERSEYSIDE, "Burglary")
LONDON_PUBLIC_ORDER = Case("London public order", *_PART_OF_LONDON, "Public order")
LONDON_BURGLARY = Case(
    "London burglary", "london_met_burglary", "metropolitan.kml", "Burglary", since="2019-04"
)
CASES = (
    Case("Merseyside public order", *_MERSEYSIDE, "Public order"),
    MERSEYSIDE_BURGLARY,
    Case("South Yorkshire public order", *_SOUTH_YORKSHIRE, "Public order"),
    Case("South Yorkshire vehicle crime", *_SOUTH_YORKSHIRE, "Vehicle crime"),
    LONDON_PUBLIC_ORDER,
    LONDON_BURGLARY,
)


class City(NamedTuple):
    """A city with a file of streets, and its own categories of three kinds of crime."""

    name: str
    file: str
    street_file: str
    categories: dict[str, list[str]]
    crs: str | None = None

    def incidents(self, data: Path) -> Path:
        return data / "crime" / f"{self.file}.csv.gz"

    def streets(self, data: Path) -> Path:
        return data / "streets" / f"{self.street_file}.gpkg"

    def read(self, data: Path, **dates: str) -> pd.DataFrame:
        """The city's incidents of all categories, within any `since` and `until`."""
        return ct.read_incidents(self.incidents(data), crs=self.crs, keep_columns=False, **dates)


ST_LOUIS = City(
    "St. Louis",
    "st_louis_crime_2015_2019",
    "st_louis_streets_tiger2019",
    {
        "robbery": ["ROBBERY*"],
        "burglary": ["BURGLARY*"],
        "vehicle crime": ["AUTO THEFT*", "LARCENY-FROM MTR VEH*", "LARCENY-MTR VEH PARTS*"],
    },
    "ESRI:102696",
)
MINNEAPOLIS = City(
    "Minneapolis",
    "minneapolis_crime",
    "minneapolis_streets_2018",
    {
        "robbery": ["Robbery*"],
        "burglary": ["Burglary*"],
        "vehicle crime": ["Motor Vehicle Theft", "Theft From Motr Vehc", "Theft-motr Veh Parts"],
    },
)

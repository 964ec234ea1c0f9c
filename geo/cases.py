"""The data that the studies use, and their common command line."""

import argparse
import os
import warnings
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


_MERSEYSIDE = "merseyside", "merseyside_districts.geojson"
_SOUTH_YORKSHIRE = "south_yorkshire", "south_yorkshire_districts.geojson"
_PART_OF_LONDON = "london_partial_all_categories_api", "london_partial_api_coverage.geojson"

LONDON_PUBLIC_ORDER = Case("London public order", *_PART_OF_LONDON, "Public order")
LONDON_BURGLARY = Case(
    "London burglary", "london_met_burglary", "metropolitan.kml", "Burglary", since="2019-04"
)
CASES = (
    Case("Merseyside public order", *_MERSEYSIDE, "Public order"),
    Case("Merseyside burglary", *_MERSEYSIDE, "Burglary"),
    Case("South Yorkshire public order", *_SOUTH_YORKSHIRE, "Public order"),
    Case("South Yorkshire vehicle crime", *_SOUTH_YORKSHIRE, "Vehicle crime"),
    LONDON_PUBLIC_ORDER,
    LONDON_BURGLARY,
)


def arguments(description: str | None) -> argparse.Namespace:
    """Parse `--data`, `--out` and `--threads`, and make the output folder."""
    parser = argparse.ArgumentParser(description=description)
    data = os.environ.get("CRIMETOPICS_DATA")
    parser.add_argument("--data", type=Path, default=data, required=not data, help="data folder")
    parser.add_argument("--out", type=Path, default="results", help="for tables and pictures")
    parser.add_argument("--threads", type=int, help="default: all cores")
    given = parser.parse_args()
    given.out.mkdir(parents=True, exist_ok=True)
    warnings.formatwarning = lambda message, *_, **__: f"warning: {message}\n"
    return given


def report(table: pd.DataFrame, path: Path, digits: int = 3) -> None:
    """Print a table, and keep it as CSV."""
    table.to_csv(path)
    print(f"\n{path}\n{table.round(digits).to_string()}", flush=True)

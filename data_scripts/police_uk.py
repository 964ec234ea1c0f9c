"""Build the English crime files and outlines from data.police.uk (three archives over 1 GB)."""

import csv
import io
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple
from zipfile import ZipFile

import geopandas as gpd
import pandas as pd
from pyogrio.errors import DataLayerError, DataSourceError

from crimetopics import InputError
from data_scripts.command import make_parser, run
from data_scripts.downloads import Downloads, reading
from data_scripts.files import replacing, say, writing
from data_scripts.members import read_one

ARCHIVE_HOME = "https://data.police.uk/data/archive"
BOUNDARY_HOME = "https://data.police.uk/data/boundaries"
# Each holds the 36 months up to its name. Where two have a month, the later edition is used.
ARCHIVES = ("2019-03.zip", "2022-02.zip", "2025-02.zip")

COLUMNS = ("Month", "Longitude", "Latitude", "Crime type")
API_COLUMNS = ("month", "longitude", "latitude", "category", "location_type")
IRREGULAR_SLUGS = {
    "Criminal damage and arson": "criminal-damage-arson",
    "Violence and sexual offences": "violent-crime",
}


class Extract(NamedTuple):
    """One force's rows from the `first` month to the `last`, both inclusive."""

    name: str
    force: str
    first: str
    last: str
    category: str | None = None
    like_api: bool = False


EXTRACTS = (
    Extract("merseyside", "merseyside", "2018-01", "2021-09"),
    Extract("south_yorkshire", "south-yorkshire", "2018-01", "2021-09"),
    Extract("london_met_burglary", "metropolitan", "2019-04", "2025-02", category="Burglary"),
    Extract(
        "london_partial_all_categories_api", "metropolitan", "2016-05", "2018-06", like_api=True
    ),
)
OUTLINES = {
    "metropolitan.kml": "metropolitan",
    "merseyside_districts.geojson": "merseyside",
    "south_yorkshire_districts.geojson": "south-yorkshire",
    "london_partial_api_coverage.geojson": "metropolitan",
}


def build_outlines(downloads: Downloads, folder: Path) -> None:
    """Write each force's own outline under the name that the studies ask for."""
    path = downloads.fetch("force_kmls.zip", BOUNDARY_HOME)
    for name, force in OUTLINES.items():
        with reading(path), ZipFile(path) as archive:
            kml = read_one(archive, f"{force}.kml")
            try:
                shapes = gpd.read_file(io.BytesIO(kml)).geometry.force_2d()
            except (DataLayerError, DataSourceError) as error:
                raise ValueError(f"{force}.kml is not readable KML") from error
        with replacing(folder / "boundaries" / name) as scratch:
            scratch.write_bytes(kml if name.endswith(".kml") else shapes.to_json().encode())


def build_crime(downloads: Downloads, folder: Path) -> None:
    """Write the extracts, holding one row in memory at a time."""
    editions: dict[str, tuple[Path, str]] = {}
    for name in ARCHIVES:
        path = downloads.fetch(name, ARCHIVE_HOME)
        with reading(path), ZipFile(path) as archive:
            editions |= {PurePosixPath(each).name: (path, each) for each in archive.namelist()}
    for extract in EXTRACTS:
        sources = _sources(extract, editions)
        with writing(folder / "crime" / f"{extract.name}.csv.gz") as stream:
            writer = csv.writer(stream, lineterminator="\n")
            writer.writerow(API_COLUMNS if extract.like_api else COLUMNS)
            for path, member in sources:
                with reading(path):
                    writer.writerows(_select(extract, _street_rows(path, member)))


def _sources(extract: Extract, editions: dict[str, tuple[Path, str]]) -> list[tuple[Path, str]]:
    months = pd.period_range(extract.first, extract.last, freq="M")
    names = {str(month): f"{month}-{extract.force}-street.csv" for month in months}
    missing = [month for month, name in names.items() if name not in editions]
    if len(missing) == len(months):
        raise InputError(
            f"{', '.join(ARCHIVES)} have no street files for {extract.force} from "
            f"{extract.first} to {extract.last}. Check that they are data.police.uk's archives."
        )
    if missing:
        say(f"warning: {extract.name} lacks {', '.join(missing)}, which no archive holds.")
    return [editions[name] for name in names.values() if name in editions]


def _street_rows(path: Path, member: str) -> Iterator[list[str]]:
    # Only street names stray outside ASCII, and they are not kept.
    with (
        ZipFile(path) as archive,
        io.TextIOWrapper(archive.open(member), "utf-8-sig", "replace", newline="") as stream,
    ):
        rows = csv.DictReader(stream, restval="")
        if absent := [name for name in COLUMNS if name not in (rows.fieldnames or ())]:
            raise ValueError(f"{member} has no column {', '.join(absent)}")
        for row in rows:
            yield [row[name] for name in COLUMNS]


def _select(extract: Extract, rows: Iterator[list[str]]) -> Iterator[list[str]]:
    for *when_and_where, category in rows:
        if extract.category not in (None, category):
            continue
        if extract.like_api:
            slug = IRREGULAR_SLUGS.get(category) or category.lower().replace(" ", "-")
            yield [*when_and_where, slug, "Force"]
        else:
            yield [*when_and_where, category]


def main(arguments: Sequence[str] | None = None) -> int:
    given = make_parser("police_uk", __doc__).parse_args(arguments)
    return run(given, build_outlines, build_crime)


if __name__ == "__main__":
    sys.exit(main())

"""Build the Portland files from the NIJ's Real-Time Crime Forecasting Challenge."""

import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from zipfile import ZipFile, ZipInfo

import pandas as pd
from pyogrio import read_dataframe
from pyogrio.errors import DataLayerError, DataSourceError

from data_scripts.command import make_parser, run
from data_scripts.downloads import Downloads, reading
from data_scripts.files import replacing, say, writing
from data_scripts.members import read_one

# The address during the challenge, then the documents folder of the institute's present site.
HOMES = (
    "https://www.nij.gov/documents/crime-forecasting-challenge",
    "https://nij.ojp.gov/sites/g/files/xyckuh171/files/media/document",
)
# The first and last days of each release, as MMDDYY.
RELEASES = (
    "030112_123112",
    "010113_123113",
    "010114_123114",
    "010115_123115",
    "010116_073116",
    "080116_083116",
    "090116_093016",
    "100116_103116",
    "110116_113016",
    "120116_123116",
    "010117_013117",
    "020117_021417",
    "021517_022117",
    "022217_022617",
    "022717",
    "022817",
    "030117_053117",
)
DISTRICTS = "Portland_Police_Districts"
# A shapefile cuts its column names to ten letters.
COORDINATES = {"x_coordina": "x_coordinate", "y_coordina": "y_coordinate"}
COLUMNS = ["CATEGORY", "occ_date", *COORDINATES]


def build_districts(downloads: Downloads, folder: Path) -> None:
    """Write the districts' shapefile at the top of a zip, where GIS readers look for it."""
    path = downloads.fetch("portland-police-districts.zip", *HOMES)
    names = [f"{DISTRICTS}.{ending}" for ending in ("shp", "shx", "dbf", "prj")]
    with reading(path), ZipFile(path) as archive:
        parts = {name: read_one(archive, name) for name in names}
    target = folder / "boundaries" / f"{DISTRICTS}.zip"
    with replacing(target) as scratch, ZipFile(scratch, "w") as flat:
        for name, content in parts.items():
            flat.writestr(ZipInfo(name), content)


def build_calls(downloads: Downloads, folder: Path) -> None:
    """Write ten months of all calls, and every month of the two rare categories."""
    paths = [downloads.fetch(f"{release}_Data.zip", *HOMES) for release in RELEASES]
    calls = pd.concat(map(_read_release, paths), ignore_index=True)
    recent = calls[calls["occ_date"].between("2016-08-01", "2017-05-31")]
    tables = {"all_calls_2016-08_2017-05": recent.rename(columns=COORDINATES)}
    for category in "BURGLARY", "MOTOR VEHICLE THEFT":
        chosen = calls[calls["CATEGORY"] == category]
        tables[category.lower().replace(" ", "_")] = chosen.drop(columns="CATEGORY")
    for name, table in tables.items():
        with writing(folder / "crime" / f"portland_nij_{name}.csv.gz") as stream:
            table.to_csv(stream, index=False, float_format="%.10g", lineterminator="\n")
    say("note: crime/nij_recomputed_scores.csv has no publisher, so it is not built.")


def _read_release(path: Path) -> pd.DataFrame:
    # The attribute table repeats the coordinates, so the shapes are not needed.
    with reading(path), ZipFile(path) as archive, tempfile.TemporaryDirectory() as scratch:
        attributes = Path(scratch) / "calls.dbf"
        attributes.write_bytes(read_one(archive, "NIJ*.dbf"))
        try:
            calls: pd.DataFrame = read_dataframe(attributes, read_geometry=False)
        except (DataLayerError, DataSourceError) as error:
            raise ValueError("its .dbf table is not readable") from error
        if absent := [name for name in COLUMNS if name not in calls]:
            raise ValueError(f"its table has no column {', '.join(absent)}")
        dated = calls[COLUMNS].dropna(subset="occ_date")
        if len(dated) < len(calls):
            say(
                f"warning: {path.name}: rows left out for want of a date: {len(calls) - len(dated)}"
            )
        return dated.assign(occ_date=pd.to_datetime(dated["occ_date"]))


def main(arguments: Sequence[str] | None = None) -> int:
    return run(make_parser("nij", __doc__).parse_args(arguments), build_districts, build_calls)


if __name__ == "__main__":
    sys.exit(main())

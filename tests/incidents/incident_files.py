"""Small made-up files, and ways to look at what reading made of them."""

import zipfile

import geopandas as gpd
import pytest
import shapely

from crimetopics.errors import InputError

HEADER = "Month,Longitude,Latitude,Crime type"
ROW = "2024-03,-0.12,51.51,Burglary"
SQUARE = shapely.box(-0.2, 51.4, 0.0, 51.6)


def lines(*rows):
    return "".join(f"{row}\n" for row in rows)


def write(path, *rows, header=HEADER):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(lines(header, *rows), "utf-8")
    return path


def zipped(path, members):
    with zipfile.ZipFile(path, "w") as archive:
        for name, contents in members.items():
            archive.writestr(name, contents)
    return path


def layer(*shapes, crs=4326, **columns):
    return gpd.GeoDataFrame(columns, geometry=list(shapes), crs=crs)


def account(table):
    """What the table says of its reading, which must add up."""
    found = table.attrs["crimetopics"]
    assert len(table) + sum(found["dropped"].values()) == found["rows"]
    return found


def refusal(function, *arguments, **options):
    with pytest.raises(InputError) as caught:
        function(*arguments, **options)
    return str(caught.value)


def assert_says(message, *phrases):
    assert [phrase for phrase in phrases if phrase not in message] == [], message

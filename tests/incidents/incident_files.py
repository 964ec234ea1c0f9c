"""Small made-up files, and ways to look at what reading made of them."""

import warnings
import zipfile
from collections import Counter

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

from crimetopics import read_incidents
from crimetopics.errors import CrimetopicsWarning, InputError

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
    monthly = found["dropped_by_period"].values()
    assert sum(map(Counter, monthly), Counter()) == found["dropped"]
    return found


def read_quietly(*arguments, **options):
    with warnings.catch_warnings(action="ignore", category=CrimetopicsWarning):
        return read_incidents(*arguments, **options)


def made_up(rows=30, seed=0, start="2024-03-01", days=28):
    """Incidents in order of time, in the columns that reading gives."""
    rng = np.random.default_rng(seed)
    minutes = np.sort(rng.integers(0, days * 1440, rows))
    columns = {
        "time": np.datetime64(start, "s") + minutes.astype("timedelta64[m]"),
        "longitude": rng.uniform(-0.19, -0.01, rows).round(6),
        "latitude": rng.uniform(51.41, 51.59, rows).round(6),
        "category": rng.choice(["Burglary", "Café theft", "Robbery"], rows),
    }
    return pd.DataFrame(columns)


def assert_same(table, expected):
    assert list(table["time"]) == list(expected["time"])
    assert list(table["category"]) == list(expected["category"])
    axes = ["longitude", "latitude"]
    np.testing.assert_allclose(table[axes], expected[axes], rtol=0, atol=1e-7)


def refusal(function, *arguments, **options):
    with pytest.raises(InputError) as caught:
        function(*arguments, **options)
    return str(caught.value)


def assert_says(message, *phrases):
    assert [phrase for phrase in phrases if phrase not in message] == [], message

import geopandas as gpd
import pandas as pd
import pyogrio.raw
import pytest
import shapely
from stand_ins import build, lines, write_zip

import crimetopics as ct
from data_scripts import nij

X, Y = 7_650_000, 680_000
CATEGORIES = ["BURGLARY", "MOTOR VEHICLE THEFT", "STREET CRIMES", "OTHER"]


def parts(folder, stem, inside=""):
    return {inside + path.name: path.read_bytes() for path in folder.glob(f"{stem}.*")}


def write_release(folder, release, x_column="x_coordina"):
    """A call of each category on the release's first day, then an undated one."""
    day = pd.to_datetime(release[:6], format="%m%d%y")
    fields = {
        "CATEGORY": pd.Series([*CATEGORIES, "BURGLARY"]).to_numpy(object),
        "occ_date": pd.Series([day] * 4 + [pd.NaT]).to_numpy("datetime64[D]"),
        x_column: pd.Series(range(X, X + 5)).to_numpy(float),
        "y_coordina": pd.Series([Y] * 5).to_numpy(float),
    }
    stem = f"NIJ{day:%Y_%b%d}".upper()
    points = shapely.to_wkb(shapely.points(fields[x_column], Y))
    pyogrio.raw.write(
        str(folder / f"{stem}.shp"),
        points,
        list(fields.values()),
        list(fields),
        geometry_type="Point",
        crs="EPSG:2913",
    )
    write_zip(folder / f"{release}_Data.zip", parts(folder, stem) | {f"{stem}.xlsx": ""})


@pytest.fixture
def mirror(tmp_path):
    district = gpd.GeoSeries([shapely.Point(X, Y).buffer(1000)], crs=2913)
    district.to_file(tmp_path / "Portland_Police_Districts.shp")
    members = parts(tmp_path, "Portland_Police_Districts", inside="districts/")
    write_zip(tmp_path / "portland-police-districts.zip", members)
    for release in nij.RELEASES:
        write_release(tmp_path, release)
    return tmp_path


def test_the_releases_cover_every_day_once():
    spans = [pd.to_datetime(name.split("_"), format="%m%d%y") for name in nij.RELEASES]
    days = [day for span in spans for day in pd.date_range(span[0], span[-1])]
    assert days == list(pd.date_range("2012-03-01", "2017-05-31"))


def test_the_calls_are_built_and_lie_inside_the_districts(mirror, capsys):
    assert build(nij, mirror) == 0
    assert "nij_recomputed_scores.csv has no publisher" in capsys.readouterr().err
    short = "occ_date,x_coordina,y_coordina"
    for name, rows, head in [
        ("burglary", 17, [short, "2012-03-01,7650000,680000"]),
        ("motor_vehicle_theft", 17, [short, "2012-03-01,7650001,680000"]),
        (
            "all_calls_2016-08_2017-05",
            12 * 4,
            ["CATEGORY,occ_date,x_coordinate,y_coordinate", "BURGLARY,2016-08-01,7650000,680000"],
        ),
    ]:
        path = mirror / "data" / "crime" / f"portland_nij_{name}.csv.gz"
        assert lines(path)[:2] == head
        assert len(lines(path)) == 1 + rows
        boundary = mirror / "data" / "boundaries" / "Portland_Police_Districts.zip"
        assert len(ct.read_incidents(path, crs="EPSG:2913", boundary=boundary)) == rows


def test_a_release_in_another_layout_is_named(mirror, capsys):
    write_release(mirror, "022817", x_column="easting")
    assert build(nij, mirror) == 2
    assert "022817_Data.zip (its table has no column x_coordina)" in capsys.readouterr().err
    assert not (mirror / "data" / "crime").exists()

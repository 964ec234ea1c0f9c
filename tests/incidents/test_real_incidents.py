import geopandas as gpd
import pandas as pd
import pytest
from incident_files import account, assert_same, assert_says, refusal

from crimetopics import read_incidents
from crimetopics.incidents.layers import read_boundary

# Round figures in km², good to 5%.
AREAS = {
    "LSOA_2011_London_gen_MHW.zip": 1572,
    "London_Borough_Excluding_MHW.zip": 1572,
    "Portland_Police_Districts.zip": 376,
    "chicago_police_districts.kml": 607,
    "city-of-london.kml": 3.15,
    "london_partial_api_coverage.geojson": 1300,
    "merseyside_districts.geojson": 645,
    "metropolitan.kml": 1578,
    "south_yorkshire_districts.geojson": 1552,
}


@pytest.mark.parametrize("name", AREAS)
@pytest.mark.one_in(4)
def test_real_boundaries_are_valid_and_of_the_right_size(data, name):
    area = read_boundary(data / "boundaries" / name)
    assert area.is_valid
    equal_area = gpd.GeoSeries([area], crs=4326).to_crs(6933)
    assert equal_area.area[0] / 1e6 == pytest.approx(AREAS[name], rel=0.05)


@pytest.mark.exhaustive
def test_the_publishers_archive_gives_its_street_rows_only(data):
    found = account(read_incidents(data / "crime" / "city_of_london_raw_archive.zip"))
    assert (found["rows"], found["dropped"]) == (117_348, {"no_location": 6_851})
    assert len(found["files"]) == len(found["months"]) == 181


def test_chicago_keeps_its_times(data):
    path = data / "crime" / "chicago_aggravated_assault.csv.gz"
    table = read_incidents(path)
    assert len(table) == 148_636
    assert (table["time"] == pd.to_datetime(pd.read_csv(path)["date"])).all()
    assert list(table["category"].unique()) == ["All incidents"]


@pytest.mark.parametrize(
    ("name", "rows", "categories"),
    [
        ("all_calls_2016-08_2017-05", 175_928, 4),
        ("burglary", 5_364, 1),
        ("motor_vehicle_theft", 9_842, 1),
    ],
)
def test_portland_lands_in_its_districts(data, name, rows, categories):
    path = data / "crime" / f"portland_nij_{name}.csv.gz"
    assert_says(refusal(read_incidents, path), "--crs")
    districts = data / "boundaries" / "Portland_Police_Districts.zip"
    table = read_incidents(path, crs="EPSG:2913", boundary=districts)
    assert (account(table)["rows"], table["category"].nunique()) == (rows, categories)
    assert len(table) > 0.98 * rows


@pytest.mark.parametrize(
    ("name", "crs", "first"),
    [
        ("2013-12-metropolitan-street-burglary.csv", None, "2013-12-01"),
        ("chicago_crimes_2001_to_present.csv", None, "2015-09-05 13:30"),
        ("nij_semicolon_dayfirst.csv", 2913, "2016-09-01"),
        ("policeuk_2012_layout_street.csv", 27700, "2012-04-01"),
    ],
)
def test_raw_exports_need_no_column_options(data, name, crs, first):
    assert read_incidents(data / "formats" / name, crs=crs)["time"][0] == pd.Timestamp(first)


def test_the_workbook_and_the_shapefile_hold_the_same_incidents(data):
    paths = [data / "formats" / f"NIJ2017_FEB28{end}" for end in (".xlsx", "_shapefile.zip")]
    shapefile = read_incidents(paths[1])
    assert len(shapefile) == 571
    assert_same(read_incidents(paths[0], crs=2913), shapefile)
    assert account(read_incidents(paths, crs=2913))["dropped"] == {"repeated_row": 571}


def test_the_apis_json_is_read_by_the_month_of_the_crime(data):
    table = read_incidents(data / "formats" / "policeuk_api_crimes_street_2017-06.json")
    assert account(table)["months"] == ["2017-06"]
    assert table.iloc[0, 1:4].tolist() == [0.080008, 51.540759, "anti-social-behaviour"]

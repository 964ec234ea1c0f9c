import pandas as pd
import pytest
from stand_ins import build, lines, write_zip

import crimetopics as ct
from data_scripts import police_uk

HEADINGS = (
    "Crime ID,Month,Reported by,Falls within,Longitude,Latitude,Location,LSOA code,LSOA name,"
    "Crime type,Last outcome category,Context"
)
WEST = {"metropolitan": -1, "merseyside": -3, "south-yorkshire": -2, "kent": 0}
CATEGORIES = ("Burglary", "Public order", "Violence and sexual offences")


def outline(west):
    ring = f"{west},52,0 {west + 1},52,0 {west + 1},53,0 {west},53,0 {west},52,0"
    return (
        '<?xml version="1.0" encoding="UTF-8"?><kml xmlns="http://earth.google.com/kml/2.1">'
        "<Document><Placemark><MultiGeometry><Polygon><outerBoundaryIs><LinearRing>"
        f"<coordinates>{ring}</coordinates></LinearRing></outerBoundaryIs></Polygon>"
        "</MultiGeometry></Placemark></Document></kml>"
    )


def archive(last):
    """36 months, less Merseyside's 2019-07. A latitude's decimals give the archive's year."""
    members = {}
    for month in pd.period_range(end=last, periods=36, freq="M"):
        for force, west in WEST.items():
            place = f"{west + 0.5:.6f},52.{last[:4]}00"
            rows = [f',{month},F,F,{place},"Near A, B",E1,L,{name},,' for name in CATEGORIES]
            rows.append(f",{month},F,F,,,No location,,,Burglary,,")
            members[f"{month}/{month}-{force}-street.csv"] = "\r\n".join([HEADINGS, *rows])
            members[f"{month}/{month}-{force}-outcomes.csv"] = "Crime ID,Month\r\n"
    members.pop("2019-07/2019-07-merseyside-street.csv", None)
    return members


@pytest.fixture
def mirror(tmp_path):
    outlines = {f"force kmls/{force}.kml": outline(west) for force, west in WEST.items()}
    write_zip(tmp_path / "force_kmls.zip", outlines)
    for last in "2019-03", "2022-02", "2025-02":
        write_zip(tmp_path / f"{last}.zip", archive(last))
    return tmp_path


def test_each_area_is_built_and_lies_inside_its_outline(mirror, capsys):
    assert build(police_uk, mirror) == 0
    assert "merseyside lacks 2019-07," in capsys.readouterr().err
    crime = mirror / "data" / "crime"
    for name, boundary, span, rows in [
        ("merseyside", "merseyside_districts.geojson", "2018-01 2021-09", 44 * 3),
        ("south_yorkshire", "south_yorkshire_districts.geojson", "2018-01 2021-09", 45 * 3),
        ("london_met_burglary", "metropolitan.kml", "2019-04 2025-02", 71),
        (
            "london_partial_all_categories_api",
            "london_partial_api_coverage.geojson",
            "2016-05 2018-06",
            26 * 3,
        ),
    ]:
        area = mirror / "data" / "boundaries" / boundary
        read = ct.read_incidents(crime / f"{name}.csv.gz", boundary=area)
        assert len(read) == rows
        assert f"{read['time'].min():%Y-%m} {read['time'].max():%Y-%m}" == span

    merseyside = lines(crime / "merseyside.csv.gz")
    assert merseyside[0] == "Month,Longitude,Latitude,Crime type"
    assert [row for row in merseyside if row.startswith("2019-03") and "Burglary" in row] == [
        "2019-03,-2.500000,52.202200,Burglary",
        "2019-03,,,Burglary",
    ]
    assert lines(crime / "london_partial_all_categories_api.csv.gz")[:4] == [
        "month,longitude,latitude,category,location_type",
        "2016-05,-0.500000,52.201900,burglary,Force",
        "2016-05,-0.500000,52.201900,public-order,Force",
        "2016-05,-0.500000,52.201900,violent-crime,Force",
    ]


@pytest.mark.parametrize(
    ("name", "members", "cause"),
    [
        (
            "2022-02.zip",
            {"2020-01/2020-01-merseyside-street.csv": "Month\n"},
            "no column Longitude",
        ),
        ("2019-03.zip", {}, "no street files for metropolitan from 2016-05"),
        ("force_kmls.zip", {}, "0 files named metropolitan.kml"),
        ("force_kmls.zip", {"metropolitan.kml": "moved"}, "not readable KML"),
    ],
)
def test_another_layout_is_explained(mirror, capsys, name, members, cause):
    write_zip(mirror / name, members)
    assert build(police_uk, mirror) == 2
    message = capsys.readouterr().err.splitlines()[-1]
    assert name in message
    assert cause in message
    assert not list((mirror / "data").rglob(".writing-*"))

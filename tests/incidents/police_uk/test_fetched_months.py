import json
from itertools import product

import pytest
import shapely
from fetched_files import ids_by_month, rows
from police_service import AREA, MONTHS, Reply, crime

import crimetopics as ct
from crimetopics import CrimetopicsWarning, InputError
from crimetopics.incidents.layers import read_boundary


@pytest.mark.parametrize("limit", [10_000, 30])
def test_each_crime_in_the_outline_arrives_once(service, fetch, out, limit):
    service.limit = limit
    fetched = fetch()
    assert ids_by_month(out) == {month: service.ids(month) for month in MONTHS}
    assert fetched.incidents == dict.fromkeys(MONTHS, 4 * 37)
    assert (503 in service.statuses) == (limit == 30)
    assert {request.method for request in service.requests if "poly" in request.form} == {"POST"}
    assert 429 not in service.statuses
    assert {path.name for path in out.glob(".*")} == {".fetched"}


def test_later_months_skip_the_boxes_that_were_too_full(service, fetch):
    service.limit = 100
    fetch()
    refused = zip(service.requests, service.statuses, strict=True)
    assert {request.form["date"] for request, status in refused if status == 503} == {MONTHS[0]}


def test_distant_parts_and_holes(service, fetch, out):
    hole = shapely.box(-1.195, 52.605, -1.175, 52.615)
    area = shapely.MultiPolygon([AREA - hole, shapely.box(0.5, 51, 0.51, 51.01)])
    area = shapely.buffer(area, 0.001, join_style="mitre")
    service.crimes.append(crime(9001, MONTHS[0], 0.505, 51.005))
    fetch(area, until=MONTHS[0])
    assert ids_by_month(out) == {MONTHS[0]: service.ids(MONTHS[0], area)}
    assert len(service.tiles()) == 2


def test_a_force_reads_back_with_its_outline(service, fetch, out):
    service.crimes = [
        crime(number, MONTHS[0], longitude, 52.63, category)
        for number, longitude, category in [
            (1, -1.18, "violent-crime"),
            (2, -1.17, "anti-social-behaviour"),
            (3, -1.17, "anti-social-behaviour"),
            (4, -1.17, "wildlife-crime"),
            (5, -1.13, "burglary"),
        ]
    ]
    fetched = fetch("Mid and Shire constabulary", until=MONTHS[0])
    assert fetched.files == {MONTHS[0]: out / "2024-01-mid-shire-street.csv"}
    assert (read_boundary(fetched.boundary) ^ AREA).area < 1e-4 * AREA.area
    incidents = ct.read_incidents(out, boundary=fetched.boundary)
    assert list(incidents["category"]) == [
        "Violence and sexual offences",
        *["Anti-social behaviour"] * 2,
        "Wildlife crime",
    ]
    assert list(incidents["longitude"]) == [-1.18, -1.17, -1.17, -1.17]
    first = rows(fetched.files[MONTHS[0]])[0]
    assert first["Crime ID"] == f"{1:064x}"
    assert first["Latitude"] == "52.630000"
    assert first["Location"] == 'On or near Tŷ "Mawr", North'
    assert first["Last outcome category"] == "Under investigation"


def test_real_records_keep_the_publishers_layout(service, fetch, data):
    formats = data / "formats"
    service.months = ["2017-06"]
    service.crimes = json.loads((formats / "policeuk_api_crimes_street_2017-06.json").read_bytes())
    service.limit = 100
    written = rows(fetch(shapely.box(0, 51.5, 0.2, 51.6)).files["2017-06"])
    assert len(written) == 323
    assert list(written[0])[:-2] == list(rows(formats / "2025-02-city-of-london-street.csv")[0])


def test_an_outline_closes_slivers_and_keeps_enclaves_and_islands(service, fetch):
    def corners(*bounds):
        return list(shapely.box(*bounds).exterior.coords)

    service.neighbourhoods = {
        "west": corners(-1.2, 52.6, -1.1801, 52.64) + corners(-1.195, 52.61, -1.185, 52.63),
        "east": corners(-1.1799, 52.6, -1.16, 52.64) + corners(-1.14, 52.6, -1.13, 52.61),
        "north": corners(-1.2, 52.64, -1.16, 52.65),
        "south": corners(-1.2, 52.59, -1.16, 52.6)[:-1],
    }
    outline = read_boundary(fetch("mid-shire", until=MONTHS[0]).boundary)
    sliver, enclave, island, sea = (-1.18, 52.62), (-1.19, 52.62), (-1.135, 52.605), (-1.15, 52.605)
    inside = shapely.contains_xy(outline, [sliver, enclave, island, sea])
    assert list(inside) == [True, False, True, False]


@pytest.mark.parametrize("reply", [Reply(404), Reply(200, b"[]")])
def test_a_neighbourhood_without_a_boundary_is_not_left_out(service, fetch, out, reply):
    service.fault = lambda request: reply if request.path == "mid-shire/N1/boundary" else None
    with pytest.raises(InputError, match=r'"Ward N1".*--boundary'):
        fetch("mid-shire")
    assert not list(out.glob("*.*l")) + list(out.glob("*.csv"))


def test_categories_by_name_or_slug(service, fetch, out):
    fetch(category=["violence and sexual offences", "burglary", "Burglary"], since=MONTHS[2])
    wanted = service.ids(MONTHS[2], categories=["violent-crime", "burglary"])
    assert ids_by_month(out) == {MONTHS[2]: wanted}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"category": "Burglery"}, 'Did you mean "Burglary"'),
        ({"area": "midshore"}, 'Did you mean "mid-shire"'),
        ({"since": "2024-04"}, "no month from 2024-04.*It has 2024-01 to 2024-03. Change"),
        ({"until": "2023"}, "no month from its start to 2023.*archive"),
        ({"since": "2024-03", "until": "2024-01"}, "Swap them"),
        ({"since": "March"}, "not a year, month or day"),
        ({"area": None}, "either --force NAME or --boundary FILE"),
        ({"force": "mid-shire"}, "either --force NAME or --boundary FILE"),
        ({"area": shapely.box(52.6, -1.2, 52.7, -1.1)}, "covers only England"),
        ({"timeout": 0}, "above 0"),
        ({"api_url": "127.0.0.1/api"}, "Give an address"),
    ],
)
def test_bad_settings_are_refused_before_any_crime_is_asked_for(
    service, fetch, out, settings, message
):
    with pytest.raises(InputError, match=message):
        fetch(**settings)
    assert not service.tiles()
    assert not out.exists()


def test_months_that_are_not_listed_are_named_and_never_asked_for(service, fetch):
    service.months.remove("2024-02")
    with pytest.warns(CrimetopicsWarning, match="not list 2023-11 to 2023-12, 2024-02, 2024-04 to"):
        fetch(since="2023-11", until=2024)
    asked = {request.form["date"] for request in service.requests if "poly" in request.form}
    assert asked == {"2024-01", "2024-03"}


def test_an_empty_month_is_said_aloud_and_asked_for_again(service, fetch, out):
    crimes = service.crimes
    service.crimes = [record for record in crimes if record["month"] != "2024-02"]
    with pytest.warns(CrimetopicsWarning, match="lists 2024-02 but has no incidents"):
        assert fetch().empty_months == ["2024-02"]
    assert list(ids_by_month(out)) == ["2024-01", "2024-03"]
    service.crimes = crimes
    assert list(fetch().files) == MONTHS
    assert [month for month, _ in service.tiles()] == [*MONTHS, "2024-02"]


def test_nothing_at_all_is_an_error(service, fetch):
    service.crimes = []
    with pytest.warns(CrimetopicsWarning), pytest.raises(InputError, match="no month was written"):
        fetch()


@pytest.mark.parametrize(
    ("kind", "message"), [("BTP", "only British Transport"), ("Force", "against a usual 148")]
)
def test_a_month_that_the_force_missed_is_noticed(service, fetch, kind, message):
    service.crimes = [record for record in service.crimes if record["month"] != "2024-02"]
    service.crimes.append(crime(9001, "2024-02", -1.18, 52.61, location_type=kind))
    with pytest.warns(CrimetopicsWarning, match=f"2024-02 has .*{message}"):
        fetch()


@pytest.mark.parametrize(
    ("railway", "border", "inland", "message"),
    [
        (60, 0, 0, "180 of the 180 incidents are British Transport"),
        (60, 5, 2, "180 of the 201 incidents are British Transport"),
        (3, 60, 1, "180 of the 183 incidents off the railway lie by the border"),
        (3, 5, 5, "no month has more than 10 incidents"),
    ],
)
def test_a_force_that_is_absent_throughout_is_noticed(
    service, fetch, railway, border, inland, message
):
    rows = [(-1.18, "BTP")] * railway + [(-1.1995, "Force")] * border + [(-1.18, "Force")] * inland
    service.crimes = [
        crime(number, month, longitude, 52.61, location_type=kind)
        for number, (month, (longitude, kind)) in enumerate(product(MONTHS, rows), 1)
    ]
    with pytest.warns(CrimetopicsWarning, match=f"2024-01 to 2024-03, {message}.*whole span"):
        assert len(fetch("mid-shire").warnings) == 1

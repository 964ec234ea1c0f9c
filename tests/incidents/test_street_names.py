import numpy as np
import pandas as pd
import pytest
import town

from crimetopics.incidents.street_names import street_of, without_addresses

ADDRESSES = {
    "123 Main St": "Main St",
    "123 1/2 Main St": "Main St",
    "123Main St": "Main St",
    "1200-1299 Main St": "Main St",
    "123 Main St Apt 4B, Springfield, IL 62701": "Main St",
    "123 MAIN ST APT B": "MAIN ST",
    "123 Main St #4": "Main St",
    "123 Main St B12": "Main St",
    "123 Main St, 2nd Floor": "Main St",
    "Flat 2, 14a High St": "High St",
    "Flat B 14 High St": "High St",
    "Flat A, Rose Court, 14 High St, London, N1 2AB": "High St",
    "Flat 2 Rose House 14 High St": "High St",
    "Rose Cottage, Mill Lane": "Mill Lane",
    "3/14 High St": "High St",
    "12 & 14 High St": "High St",
    "No. 10 Downing Street": "Downing Street",
    "12 St Johns Rd": "St Johns Rd",
    "12 De Beauvoir Road": "De Beauvoir Road",
    "12 Flat Rock Rd": "Flat Rock Rd",
    "12 Broadway": "Broadway",
    "12 Avenue Foch": "Avenue Foch",
    "12 bis rue Victor Hugo": "rue Victor Hugo",
    "3 rue du 8 Mai": "rue du 8 Mai",
    "Hauptstrasse 12": "Hauptstrasse",
    "Hauptstr.12a": "Hauptstr.",
    "Unter den Linden 5, 10117 Berlin": "Unter den Linden",
    "Straße des 17. Juni 135": "Straße des 17. Juni",
    "Mill Road 12": "Mill Road",
    "Rua X, 120": "Rua X",
    "Rua Pedro I 120": "Rua Pedro I",
    "Rua 25 de Março, nº 120 - apto 31": "Rua 25 de Março",
    "Calle 26 # 13-25": "Calle 26",
    "ul. Długa 5/12": "ul. Długa",
    "ул. Ленина, д. 5, кв. 12": "ул. Ленина",
    "南京东路123号": "南京东路",
    "0012XX 5TH AVE": "5TH AVE",
    "00001X Lake ST W": "Lake ST W",
    "0007XX 16 ST E": "16 ST E",
    "0013XX 25 1/2 ST W": "25 1/2 ST W",
    "100 Main St Ste B": "Main St",
    "XX HASTINGS ST": "HASTINGS ST",
    "1200 BLOCK OF W 63RD ST": "W 63RD ST",
    "1200 BLOCK W 63RD ST": "W 63RD ST",
    "100 Block 5th Ave": "5th Ave",
    "100 BLOCK N BROADWAY": "N BROADWAY",
    "12XX BLK MAIN ST": "MAIN ST",
    "UNIT BLOCK OF K ST NW": "K ST NW",
    "41-20 63rd St": "63rd St",
    "1200 W 63 ST": "W 63 ST",
    "1200 W 63 ST APT 2": "W 63 ST",
    "123 S 400 E": "S 400 E",
    "1200 E 8 MILE RD": "E 8 MILE RD",
    "5801 S. Ellis Ave. (Name of building)": "S. Ellis Ave.",
    "4100 Highway 55, Unit 7": "Highway 55",
    "N1234 County Road 12": "County Road 12",
    "On or near A41": "A41",
    "Flat 2, Rose House": "",
    "14": "",
}
STREETS = [
    *("63rd St", "A41", "A1(M)", "A41 Finchley Road", "Highway 55", "US 50", "I-55", "Route 66"),
    *("34 ST E / Park AV S", "HAMPTON AVE / I 44 WESTBOUND", "63RD ST/5TH AVE", "Parking Area"),
    *("Main St & 5th Ave", "St. John's Wood Road", "Avenue of the Americas", "Block Lane"),
    *("PARK - TOWER GROVE", "SCOTT AVE / COTTAGE"),
]


@pytest.mark.parametrize(("address", "street"), ADDRESSES.items())
def test_an_address_gives_its_street(address, street):
    assert street_of(address) == street
    assert street_of(street) == street


@pytest.mark.parametrize("street", STREETS)
def test_a_street_keeps_its_name_and_number(street):
    assert street_of(street) == street


def test_a_saved_name_loses_its_addresses_and_keeps_its_area():
    saved = "Flat 2, 14a High St, 16 High St (Camden 028B)"
    assert without_addresses(saved) == "High St (Camden 028B)"
    for name in "5TH AVE, A1(M)", "Mill Lane (Newport (East))", "Ward 4", "Camden 028B":
        assert without_addresses(name) == name


def test_places_are_named_by_their_busiest_streets_and_not_by_their_busiest_house():
    rows = town.incidents()
    house = 7000 + pd.factorize(rows["longitude"])[0]
    rows["address"] = [f"Flat 2, {number} Long Rd" for number in house]
    days = pd.date_range("2022-10-01", "2022-12-31", freq="2D")
    home = town.table(days.to_period("M").start_time, np.tile(town.HOTSPOT, (len(days), 1)))
    rows = pd.concat([rows, home.assign(address="7999 Short St")])
    forecast = town.fit(rows, model="counts", cells="grid", cell_size=250).predict(top=2)
    assert forecast.hotspots()["name"][0] == "Long Rd, Short St"
    assert "Short St" in forecast.changes["name"][0]
    assert not forecast.changes["name"].str.contains(r"\d").any()

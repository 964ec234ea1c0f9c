"""Placeholder points are found, and real sites, however busy, are left alone."""

import numpy as np
import pandas as pd
import pytest

from crimetopics.incidents.placeholders import Placeholders, at_placeholders, precinct_points

MIX = {"Theft": 0.45, "Assault": 0.25, "Burglary": 0.2, "Robbery": 0.1}
TREES = "ASH", "ELM", "OAK", "FIR", "YEW", "BAY"
STREETS = [f"{name} {kind}" for name in TREES for kind in ("ST", "RD")]
HALL, SHOP = (-87.6512, 41.8534), (-87.6634, 41.8412)


def rows(size, at=None, mix=MIX, street=None, seed=0):
    """Incidents all over town or at one point, with an address each or the ones given."""
    rng = np.random.default_rng([size, seed])
    places = at or rng.uniform((-87.68, 41.82), (-87.62, 41.88), (size, 2))
    x, y = np.broadcast_to(places, (size, 2)).T
    numbered = [f"{rng.integers(1, 999)} {rng.choice(STREETS)}" for _ in range(size)]
    streets = numbered if street is None else rng.choice(street, size)
    names = rng.choice(list(mix), size, p=list(mix.values()))
    return pd.DataFrame({"longitude": x, "latitude": y, "category": names, "street": streets})


@pytest.fixture(scope="module")
def town():
    return rows(2000)


def table_of(*parts, addresses=True, categories=True):
    table = pd.concat(parts, ignore_index=True).assign(count=1)
    table["category"] = table["category"] if categories else "All incidents"
    table["street"] = table["street"].replace("", None)
    table = table.astype({"category": "category", "street": "category"})
    return table if addresses else table.drop(columns="street")


def found(table, keep=None):
    points = Placeholders.from_table(table, keep).points
    return {(point["longitude"], point["latitude"]): point["reason"] for point in points}


def test_a_spike_with_the_towns_mix_is_found_beside_a_busier_shop(town):
    shop = rows(400, SHOP, {"Theft": 0.9, "Assault": 0.1})
    table = table_of(town, rows(100, HALL), shop, addresses=False)
    placeholders = Placeholders.from_table(table)
    point = {"longitude": HALL[0], "latitude": HALL[1], "incidents": 100, "share": 0.04}
    assert placeholders.points == [point | {"reason": "mix_of_categories"}]
    assert list(np.flatnonzero(at_placeholders(table, placeholders.points))) == [*range(2000, 2100)]
    [line] = placeholders.cautions()
    assert line.message.endswith("--keep-point=-87.651200,41.853400")
    assert "87.65" not in line.shared
    assert Placeholders.from_table(table[::-1]) == placeholders


def test_a_point_to_keep_is_kept(town):
    table = table_of(town, rows(100, HALL), rows(90, SHOP))
    assert list(found(table, [[HALL[0] + 4e-7, HALL[1]]])) == [SHOP]


def test_totals_count_as_their_rows_would(town):
    table = table_of(town, rows(200, HALL), addresses=False)
    totals = table.groupby(["longitude", "latitude", "category"], observed=True).sum()
    assert Placeholders.from_table(totals.reset_index()) == Placeholders.from_table(table)


def test_each_district_may_have_its_own(town):
    stations = [(-87.67 + step / 128, 41.83 + step / 256) for step in range(6)]
    piles = [rows(40 + 25 * step, at) for step, at in enumerate(stations)]
    assert len(found(table_of(town, *piles, addresses=False))) == 6


@pytest.mark.parametrize(
    ("street", "reason"),
    [
        (["UNKNOWN"], "placeholder_address"),
        (["0 Unknown St", "No location", "REDACTED"], "placeholder_address"),
        ([""], "placeholder_address"),
        (None, "many_addresses"),
        (["12 ELM ST"], None),
        (["12 UNKNOWN SOLDIER RD"], None),
        ([f"{number} ELM ST" for number in range(100, 200)], None),
        ([f"{number} {name}" for number in range(30) for name in STREETS[::4]], None),
        ([f"SHOP{number}, RIVERSIDE MALL" for number in range(60)], None),
    ],
    ids=["unknown", "its kin", "blank", "many", "one", "a name", "a block", "a corner", "a mall"],
)
def test_addresses_decide_where_there_is_one_category(town, street, reason):
    table = table_of(town, rows(120, HALL, street=street), categories=False)
    assert found(table).get(HALL) == reason


def test_withheld_addresses_on_true_points_prove_nothing(town):
    hospital = rows(1500, HALL, {"Assault": 1.0}, ["REDACTED"])
    assert found(table_of(town.assign(street="REDACTED"), hospital)) == {}


def test_a_spike_that_cannot_be_judged_is_kept_and_named(town):
    placeholders = Placeholders.from_table(
        table_of(town, rows(300, SHOP), addresses=False, categories=False)
    )
    assert placeholders.points == []
    assert [
        "--exclude-point=-87.663400,41.841200" in line.message for line in placeholders.cautions()
    ] == [True]


@pytest.mark.parametrize("decimals", [2, 3])
def test_rounded_places_are_no_placeholders(town, decimals):
    assert found(table_of(town.round(decimals))) == {}


def test_the_busiest_of_many_coarse_points_is_no_placeholder(town):
    downtown = rows(600, (-87.65, 41.85), {"Theft": 1.0})
    assert found(table_of(town.round(2), downtown)) == {}


def test_no_rows_have_no_placeholders(town):
    assert found(table_of(town)[:0]) == {}


def test_data_that_is_located_by_precinct_keeps_its_points():
    precincts = [rows(150, (-87.67 + step / 100, 41.85), seed=step) for step in range(5)]
    assert found(table_of(*precincts, rows(70))) == {}


LATTICE = np.indices((4, 4)).reshape(2, -1).T


@pytest.mark.parametrize(
    ("places", "sizes", "precincts"),
    [
        (2000.0 * LATTICE, np.arange(20, 100, 5), 16),
        (100.0 * LATTICE, np.arange(20, 100, 5), 0),
        (2000.0 * LATTICE, np.tile([1, 2], 8), 0),
        (2000.0 * LATTICE, np.array([300] + 15 * [5]), 0),
        (2000.0 * LATTICE[:3], np.full(3, 50), 0),
    ],
    ids=["precincts", "snapped streets", "sparse", "one site and strays", "three sites"],
)
def test_only_precincts_are_taken_for_precincts(places, sizes, precincts):
    assert len(precinct_points(places, sizes)[0]) == precincts


REAL = {
    "merseyside": ("Longitude", "Latitude", "Crime type"),
    "south_yorkshire": ("Longitude", "Latitude", "Crime type"),
    "uchicago_police_narratives": ("longitude", "latitude", "incident"),
    "minneapolis_crime": ("Longitude", "Latitude", "Description", "publicaddress"),
    "st_louis_crime_2015_2019": ("XCoord", "YCoord", "Description", "ILEADSStreet"),
    "portland_nij_all_calls_2016-08_2017-05": ("x_coordinate", "y_coordinate", "CATEGORY"),
}


@pytest.mark.parametrize("name", REAL)
@pytest.mark.one_in(3)
def test_real_shops_hospitals_and_campus_buildings_stay(data, name):
    roles = dict(zip(REAL[name], ("longitude", "latitude", "category", "street"), strict=False))
    kinds = dict.fromkeys(REAL[name][2:], "category")
    table = pd.read_csv(data / f"crime/{name}.csv.gz", usecols=list(roles), dtype=kinds)
    table = table.rename(columns=roles).dropna(subset=["longitude"]).query("longitude != 0")
    if table["latitude"].max() > 90:
        # Feet, at about the size of a degree. Only the places' order of distance matters.
        table[["longitude", "latitude"]] /= 364_000
    table["count"] = 1
    assert Placeholders.from_table(table) == Placeholders([], [])
    if (shoplifting := table["category"] == "Shoplifting").any():
        assert found(table[shoplifting]) == {}

    spoiled = table.copy()
    spoiled.loc[table.index[::12], ["longitude", "latitude"]] = middle = (
        table[["longitude", "latitude"]].median().round(4).to_numpy()
    )
    assert list(found(spoiled)) == [tuple(middle)]

import geopandas as gpd
import pytest
from incident_files import account, assert_says, refusal

from crimetopics import read_incidents, simulate_city


@pytest.mark.exhaustive
def test_the_seed_decides_the_city(tmp_path):
    first, again, other = (
        [path.read_bytes() for path in simulate_city(tmp_path / name, random_state=seed)]
        for name, seed in (("first", 1), ("again", 1), ("other", 2))
    )
    assert first == again
    assert first[0] != other[0]


def test_the_city_reads_like_a_real_file_and_says_it_is_simulated(tmp_path):
    incidents, boundary = simulate_city(tmp_path)
    table = read_incidents(incidents, boundary=boundary)
    found = account(table)
    assert set(found["dropped"]) == {"no_location", "outside_boundary"}
    assert len(table) > 0.98 * found["rows"]
    assert len(found["months"]) == 36
    assert table["category"].str.endswith("(simulated)").all()


def test_the_streets_are_named_and_joined_and_the_districts_hold_them(tmp_path):
    simulate_city(tmp_path)
    streets, districts = (
        gpd.read_file(tmp_path / f"simulated-{name}.geojson").to_crs(32631)
        for name in ("streets", "districts")
    )
    assert streets["name"].is_unique
    assert streets.buffer(0.1, 1).union_all().geom_type == "Polygon"
    assert streets.within(districts.buffer(1).union_all()).all()


def test_a_bad_seed_is_refused(tmp_path):
    assert_says(refusal(simulate_city, tmp_path, random_state=-1), "seed is -1", "whole number")

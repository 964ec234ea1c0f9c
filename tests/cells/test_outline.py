import zipfile

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from crimetopics.cells.outline import outline_of
from crimetopics.errors import InputError
from crimetopics.geometry import DEGREES, project, utm_zone

HOME = np.array([6e5, 5.9e6])


def town(size, radius, east=0, north=0):
    """Incidents spread evenly over a disc."""
    share, turn = np.random.default_rng(size).random((2, size))
    offsets = radius * np.sqrt(share) * np.exp(2j * np.pi * turn)
    return HOME + np.column_stack([east + offsets.real, north + offsets.imag])


def within(outline, points):
    return shapely.intersects_xy(outline, *np.transpose(points))


@pytest.mark.parametrize(
    "strays",
    [
        town(40, 100e3, east=200e3),
        np.repeat(town(1, 0, east=300e3), 50_000, axis=0),
        np.array([(np.inf, np.inf), (np.nan, 0), (1e9, 1e9)]),
    ],
    ids=["scattered", "default address", "nonsense"],
)
def test_strays_leave_the_outline_as_it_was(strays):
    city = town(3000, 3000)
    outline = outline_of(np.concatenate([strays, city]))
    assert outline.equals(outline_of(city))
    assert within(outline, city).all()
    assert np.pi * 3000**2 < outline.area < np.pi * 3300**2


def test_a_stray_due_south_of_the_middle_does_not_displace_the_town():
    street = HOME + np.column_stack([np.arange(-500, 500, 100), np.zeros(10)])
    points = np.concatenate([street, [(HOME[0], 0)]])
    assert within(outline_of(points), points).tolist() == [True] * 10 + [False]


@pytest.mark.parametrize(("incidents", "kept"), [(1, False), (20, True)])
def test_a_detached_speck_is_kept_only_if_it_is_busy(incidents, kept):
    farm = town(incidents, 0, east=3000)
    outline = outline_of(np.concatenate([town(30_000, 1000), farm]))
    assert within(outline, farm[:1]).tolist() == [kept]


@pytest.mark.parametrize(
    ("outlier", "kept"),
    [
        (town(8, 250, east=7e3), True),
        (town(20, 600, east=25e3), True),
        (town(60, 0, east=12e3), True),
        (town(3, 250, east=7e3), False),
        (town(8, 250, east=35e3), False),
        (town(20, 600, east=120e3), False),
        (town(60, 0, east=30e3), False),
    ],
    ids=["island", "far island", "airport", "a few", "too far", "another city", "far address"],
)
@pytest.mark.one_in(2)
def test_an_outlying_district_needs_a_share_that_grows_with_its_distance(outlier, kept):
    outline = outline_of(np.concatenate([town(4000, 3000), outlier]))
    assert set(within(outline, outlier)) == {kept}
    assert not within(outline, [HOME + np.array([5000, 0])]).any()


def test_counts_stand_for_repeated_points():
    places = np.concatenate([town(1000, 3000), town(1, 0, east=9e3), town(1, 0, east=-4e3)])
    counts = np.append(np.arange(1000) % 3 + 1, [40, 0])
    outline = outline_of(places, counts)
    assert outline.equals(outline_of(np.repeat(places, counts, axis=0)))
    assert within(outline_of(places, 10**12 * counts), places[:-1]).all()


def test_a_default_address_within_the_town_does_not_shrink_it():
    city = town(1000, 3000)
    assert within(outline_of(np.concatenate([city, town(200_000, 0)])), city).all()


def test_distant_towns_are_kept_without_the_land_between():
    points = np.concatenate([town(3000, 3000), town(500, 1000, 40e3), town(200, 800, 0, 90e3)])
    outline = outline_of(points)
    assert within(outline, points).all()
    assert len(outline.geoms) == 3
    assert outline.area < 45e6


def test_the_villages_round_a_city_are_kept():
    villages = [town(30, 200, *place - HOME) for place in town(150, 30e3)]
    points = np.concatenate([town(20_000, 3000), *villages])
    assert within(outline_of(points), points).mean() > 0.99


def test_open_country_is_covered():
    outline = outline_of(town(400, 20e3))
    assert outline.geom_type == "Polygon"
    assert outline.area == pytest.approx(np.pi * 20e3**2, rel=0.1)


def test_a_thin_halo_round_a_small_force_is_left_out():
    force = town(30_000, 1000)
    outline = outline_of(np.concatenate([force, town(300, 10e3)]))
    assert within(outline, force).mean() > 0.99
    assert outline.area < 2 * np.pi * 1000**2


def test_a_park_is_not_a_hole():
    city = town(6000, 5000)
    assert within(outline_of(city[np.hypot(*(city - HOME).T) > 2500]), [HOME]).all()


@pytest.mark.parametrize(
    "offsets",
    [[(0, 0)], [(7, 7)] * 5, [(0, 0), (900, 0)], [(x, x) for x in range(0, 3000, 500)]],
    ids=["one", "duplicates", "two", "collinear"],
)
def test_tiny_samples_are_all_kept(offsets):
    assert within(outline_of(HOME + offsets), HOME + offsets).all()


@settings(max_examples=50)
@given(
    st.lists(st.tuples(st.integers(-30, 30), st.integers(-30, 30)), min_size=1, max_size=60),
    st.sampled_from([30, 500, 10_000]),
)
def test_any_points_get_a_valid_outline_whatever_their_order(steps, scale):
    points = HOME + scale * np.array(steps)
    outline = outline_of(points)
    assert outline.is_valid
    assert within(outline, points).any()
    assert outline.wkb == outline_of(points[::-1]).wkb


@pytest.mark.parametrize("points", [[], [(np.nan, 1)]])
def test_no_coordinates_are_refused(points):
    with pytest.raises(InputError, match="no incident has coordinates"):
        outline_of(points)


def compare_with_boundary(rows, boundary):
    """The share of the force's own incidents that are kept, and the ratio of the two areas."""
    crs = utm_zone(-1, 52)
    points = project(rows[["Longitude", "Latitude"]].dropna().to_numpy(float), DEGREES, crs)
    force, outline = gpd.read_file(boundary).to_crs(crs).union_all(), outline_of(points)
    return within(outline, points[within(force, points)]).mean(), outline.area / force.area


@pytest.mark.exhaustive
def test_south_yorkshire(data):
    rows = pd.read_csv(data / "crime/south_yorkshire.csv.gz")
    kept, ratio = compare_with_boundary(rows, data / "boundaries/south_yorkshire_districts.geojson")
    assert kept > 0.999
    assert 0.8 < ratio < 1.1


def test_the_city_of_london_does_not_spread_over_london(data):
    with zipfile.ZipFile(data / "crime/city_of_london_raw_archive.zip") as archive:
        names = [name for name in archive.namelist() if name.endswith("street.csv")]
        rows = pd.concat(pd.read_csv(archive.open(name)) for name in names)
    kept, ratio = compare_with_boundary(rows, data / "boundaries/city-of-london.kml")
    assert kept > 0.999
    assert ratio < 2.5

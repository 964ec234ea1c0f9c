import geopandas as gpd
import numpy as np
import pytest
import shapely
from cell_checks import pairs_of
from pyproj import Geod
from scipy.sparse.csgraph import connected_components
from shapely import box

from crimetopics.cells.mesh import Mesh
from crimetopics.errors import InputError

UTM = 32630
WEST = box(0, 0, 100, 100)


def table(*shapes, crs=UTM, **columns):
    return gpd.GeoDataFrame(columns, geometry=list(shapes), crs=crs)


def cells(*shapes, **columns):
    return Mesh.from_polygons(table(*shapes, **columns), crs=UTM)


def test_rows_keep_their_order_and_columns_whatever_the_index():
    beats = table(box(100, 0, 300, 100), WEST, box(900, 0, 950, 100), beat=["b", "a", "c"])
    mesh = Mesh.from_polygons(beats.set_axis([7, 7, 2]), crs=UTM)
    assert mesh.to_frame().drop(columns="geometry").to_dict("split") == {
        "index": [0, 1, 2],
        "columns": ["cell_id", "area_m2", "beat"],
        "data": [[0, 20_000, "b"], [1, 10_000, "a"], [2, 5_000, "c"]],
    }
    assert pairs_of(mesh) == {(0, 1)}


def test_ids_in_a_named_index_are_kept():
    beats = table(WEST, beat=["a"]).set_index("beat").rename_geometry("shape")
    frame = Mesh.from_polygons(beats, crs=UTM).to_frame()
    assert list(frame) == ["cell_id", "area_m2", "beat", "geometry"]
    assert frame["beat"].tolist() == ["a"]


def test_clashing_columns_are_renamed_and_can_be_written(tmp_path):
    names = ["Cell_ID", "area_m2", "FID", "fid_", "geom", "name", "NAME"]
    cells(WEST, **{name: [name] for name in names}).to_frame().to_file(tmp_path / "cells.gpkg")
    row = gpd.read_file(tmp_path / "cells.gpkg").iloc[0, 2:-1]
    assert list(row.index) == ["Cell_ID_", "area_m2_", "FID__", "fid_", "geom_", "name", "NAME_"]
    assert row.tolist() == names


@pytest.mark.parametrize(("west", "south", "zone"), [(-1.5, 53.4, 32630), (151.1, -33.9, 32756)])
def test_a_lone_polygon_in_degrees_goes_to_its_utm_zone(west, south, zone):
    shape = box(west, south, west + 0.1, south + 0.1)
    mesh = Mesh.from_polygons(table(shape, crs=4326))
    assert (len(mesh), mesh.adjacency.nnz, mesh.crs) == (1, 0, zone)
    assert mesh.areas[0] == pytest.approx(
        Geod(ellps="WGS84").geometry_area_perimeter(shape)[0], rel=1e-3
    )


def test_a_hairline_gap_is_closed_and_a_street_is_not():
    mesh = cells(WEST, box(100.6, 0, 200, 100), box(205, 0, 300, 100))
    assert pairs_of(mesh) == {(0, 1)}
    assert mesh.outline.symmetric_difference(box(0, 0, 200, 100) | mesh.polygons[2]).area < 1e-6
    points = [(x, 50) for x in (100.1, 100.5, 200.1, 203, -0.1)]
    assert mesh.locate(points).tolist() == [0, 1, -1, -1, -1]


def test_invalid_polygons_are_repaired_and_centres_lie_within():
    bow_tie = shapely.Polygon([(200, 0, 5), (300, 100, 5), (300, 0, 5), (200, 100, 5)])
    mesh = cells(WEST - box(20, 20, 80, 80), box(20, 20, 80, 80), bow_tie)
    assert mesh.areas.tolist() == [6400, 3600, 5000]
    assert not shapely.has_z(mesh.polygons).any()
    assert mesh.locate(mesh.centres).tolist() == [0, 1, 2]
    assert mesh.centres[1].tolist() == [50, 50]


def test_a_sliver_overlap_goes_to_the_first_cell():
    assert cells(box(98, 0, 200, 100), WEST).locate([(99, 50), (97, 50)]).tolist() == [0, 1]


@pytest.mark.parametrize(
    ("first", "second", "area"),
    [
        (WEST, WEST, "10,000"),
        (WEST, box(90, 0, 200, 100), "1,000"),
        (WEST, box(40, 40, 45, 45), "25"),
        (box(0, 0, 9000, 9000), box(8900, 0, 18000, 100), "10,000"),
    ],
)
def test_a_real_overlap_is_refused(first, second, area):
    with pytest.raises(InputError, match=rf"1 \(beat=a\) and 2 \(beat=b\) overlap by {area} m²"):
        cells(box(-9, 0, 0, 9), first, second, size=[3, 1, 2], beat=["z", "a", "b"])


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("beats.shp", "geopandas.read_file"),
        (gpd.GeoDataFrame({"beat": [1]}), "with geometry"),
        (table(), "no rows"),
        (table(WEST, crs=None), "no CRS"),
        (table(box(5e5, 2e5, 6e5, 3e5), crs=4326), "not places on Earth"),
        (table(WEST, None, beat=["a", "b"]), r"no ground in row 1 \(beat=b\)"),
        (table(shapely.Point(0, 0), WEST, shapely.Polygon()), "no ground in rows 0 and 2"),
        (table(*[WEST.boundary] * 8), "rows 0, 1, 2, 3, 4 and 3 more"),
        (table(*[box(x, 0, x + 1, 1) for x in (0, 1, 92)], crs=4326), "cannot hold .* row 2"),
    ],
)
def test_bad_tables_are_refused(given, message):
    with pytest.raises(InputError, match=message):
        Mesh.from_polygons(given)


@pytest.mark.parametrize(
    ("name", "groups", "square_km"),
    [
        ("LSOA_2011_London_gen_MHW.zip", 1, 1574),
        ("London_Borough_Excluding_MHW.zip", 1, 1574),
        ("Portland_Police_Districts.zip", 1, 382),
        # The Mersey parts the Wirral from the rest.
        ("merseyside_districts.geojson", 2, 653),
        ("south_yorkshire_districts.geojson", 1, 1552),
    ],
)
@pytest.mark.one_in(5)
def test_published_areas(data, name, groups, square_km):
    published = gpd.read_file(data / "boundaries" / name)
    mesh = Mesh.from_polygons(published)
    assert mesh.attributes.equals(published.drop(columns="geometry"))
    assert connected_components(mesh.adjacency)[0] == groups
    assert mesh.areas.sum() / 1e6 == pytest.approx(square_km, abs=1)
    assert mesh.outline.area == pytest.approx(mesh.areas.sum(), rel=1e-6)
    holes = [
        shapely.Polygon(ring) for part in shapely.get_parts(mesh.outline) for ring in part.interiors
    ]
    assert all(hole.area > 100 for hole in holes)
    np.testing.assert_array_equal(mesh.locate(mesh.centres), np.arange(len(published)))

import numpy as np
import pytest
import shapely

from crimetopics.geometry import DEGREES, distinct_rows, project, project_shape, repaired, utm_zone


@pytest.mark.parametrize(
    ("place", "code"), [((-0.1, 51.5), 32630), ((0.1, 51.5), 32631), ((180, -17), 32701)]
)
def test_utm_zones(place, code):
    assert utm_zone(*place).to_epsg() == code


def test_a_long_edge_bends_when_projected():
    zone = utm_zone(-3, 53)
    shape = project_shape(shapely.box(-4, 53, -2, 54), DEGREES, zone)
    [middle] = project(np.array([(-3.0, 53.0)]), DEGREES, zone)
    assert middle[0] == pytest.approx(500_000)
    assert shape.boundary.distance(shapely.Point(middle)) < 0.05


@pytest.mark.parametrize(
    ("text", "area"),
    [
        ("POLYGON ((0 0, 2 2, 2 0, 0 2, 0 0))", 2),
        ("POLYGON Z ((0 0 1, 2 0 1, 0 2 1, 0 0 1))", 2),
        ("MULTIPOLYGON (((0 0, 2 0, 0 2, 0 0)), ((0 0, 2 0, 2 2, 0 0)))", 3),
        (
            "GEOMETRYCOLLECTION (GEOMETRYCOLLECTION "
            "(POLYGON ((0 0, 2 0, 0 2, 0 0)), LINESTRING (5 5, 6 6)), POINT (9 9))",
            2,
        ),
        ("POLYGON ((0 0, 1 1, 2 2, 0 0))", 0),
        ("POINT (1 1)", 0),
    ],
)
def test_repair_leaves_only_valid_flat_polygons(text, area):
    shape = repaired(shapely.from_wkt(text))
    assert shape.geom_type in ("Polygon", "MultiPolygon")
    assert (shape.is_valid, shape.has_z, shape.area) == (True, False, area)


def test_distinct_rows_are_sorted_and_have_one_zero():
    places, codes = distinct_rows(np.array([(2, 1), (-0.0, 5), (2, 0), (0.0, 5)]))
    assert (places.tolist(), codes.tolist()) == ([[0, 5], [2, 0], [2, 1]], [2, 0, 1, 0])
    assert not np.signbit(places).any()

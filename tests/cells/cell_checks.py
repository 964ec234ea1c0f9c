"""Awkward study areas, and what must hold of every kind of cell, worked out from the polygons."""

import numpy as np
import pytest
import shapely
from hypothesis import strategies as st

from crimetopics.geometry import repaired

SQUARE = shapely.box(0, 0, 1000, 1000)
ROUND = shapely.Point(500, 500).buffer(600, quad_segs=100)
AREAS = {
    "square": SQUARE,
    "hole": SQUARE - shapely.box(210, 230, 820, 790),
    "river": SQUARE - shapely.LineString([(-10, 310), (480, 570), (1010, 400)]).buffer(15),
    "islands": shapely.union_all(
        [SQUARE, shapely.box(3010, 20, 3320, 330), shapely.box(1030, 510, 1035, 515)]
    ),
    "bow tie": shapely.Polygon([(0, 0), (1010, 930), (1010, 0), (0, 970)]),
    "many corners": ROUND - shapely.Point(300, 400).buffer(170, quad_segs=50),
    "far from the origin": shapely.transform(ROUND, lambda xy: xy + np.array([-8e5, 9.9e6])),
}

# Round numbers put corners on the cells' borders and points on common circles.
coordinates = st.integers(0, 20).map(lambda step: 50.0 * step)
corners = st.tuples(coordinates, coordinates)
# Most of these cross themselves.
scribbles = (
    st.lists(corners, min_size=3, max_size=8, unique=True)
    .map(shapely.Polygon)
    .filter(lambda shape: not repaired(shape).is_empty)
)


def scatter(area, size, seed=0):
    """Random points within an area."""
    area = repaired(area)
    points = np.random.default_rng(seed).uniform(*np.reshape(area.bounds, (2, 2)), (30 * size, 2))
    return points[shapely.contains_xy(area, *points.T)][:size]


def pairs_of(mesh):
    return {(int(a), int(b)) for a, b in zip(*mesh.adjacency.nonzero(), strict=True) if a < b}


def sharing_a_border(cells):
    """The pairs of cells with more than a millimetre of border in common."""
    # So thin a buffer is unreliable at large coordinates.
    cells = shapely.transform(cells, lambda xy: xy - xy[0].round())
    first, second = shapely.STRtree(cells).query(cells, "dwithin", 1e-7)
    first, second = first[first < second], second[first < second]
    grown = shapely.buffer(cells, 1e-7, quad_segs=1)
    lengths = shapely.length(shapely.intersection(shapely.boundary(cells[first]), grown[second]))
    return {(int(a), int(b)) for a, b in np.column_stack([first, second])[lengths > 1e-3]}


def check_cells(mesh, area):
    """The cells tile the area, hold their centres and their points, and know their neighbours."""
    area, cells = repaired(area), mesh.polygons
    assert shapely.is_valid(cells).all()
    assert {cell.geom_type for cell in cells} <= {"Polygon", "MultiPolygon"}
    assert mesh.areas.min() > 0
    # With no gap, equal totals leave no room for an overlap.
    assert shapely.union_all(cells, grid_size=1e-6).symmetric_difference(area).area < 0.01
    assert mesh.areas.sum() == pytest.approx(area.area, rel=1e-9)
    assert shapely.dwithin(cells, shapely.points(mesh.centres), 1e-7).all()

    points = np.concatenate([scatter(area, 100, seed=1), shapely.get_coordinates(area)])
    found = mesh.locate(points)
    assert found.min() >= 0
    assert shapely.dwithin(cells[found], shapely.points(points), 1e-7).all()

    matrix = mesh.adjacency.toarray()
    assert np.array_equal(matrix, matrix.T)
    assert np.isin(matrix, [0, 1]).all()
    assert matrix.trace() == 0
    assert pairs_of(mesh) == sharing_a_border(cells)

import numpy as np
import shapely

from crimetopics.cells.mesh import build_mesh
from crimetopics.cells.overlay import rasterise


def test_agrees_with_locating_each_point():
    outline = shapely.box(0, 0, 3000, 2000) - shapely.Point(1500, 900).buffer(500)
    outline |= shapely.Point(3800, 500).buffer(300)
    points = np.random.default_rng(0).uniform(0, 900, (200, 2))
    mesh = build_mesh(points, outline)
    origin, shape = np.array([101.3, -50.7]), np.array([130, 60])
    lattice = origin + 29.9 * np.argwhere(np.ones(shape))
    expected = mesh.locate(lattice).reshape(shape)
    assert (expected < 0).any()
    assert np.array_equal(rasterise(mesh.polygons, origin, 29.9, shape), expected)


def test_an_overlap_belongs_to_neither_polygon():
    polygons = np.array([shapely.box(0, 0, 2, 1), shapely.box(1, 0, 3, 1)])
    image = rasterise(polygons, np.array([0.5, 0.5]), 1, np.array([4, 1]))
    assert image.ravel().tolist() == [0, -1, 1, -1]

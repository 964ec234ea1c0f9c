import pickle

import numpy as np
import pytest
import shapely
from cell_checks import AREAS, scatter

from crimetopics.cells.grid import build_grid, build_hexagons
from crimetopics.cells.mesh import Mesh, build_mesh
from crimetopics.errors import InputError

HOLED = AREAS["hole"]
KINDS = {
    "mesh": lambda: build_mesh(scatter(HOLED, 40), HOLED),
    "grid": lambda: build_grid(HOLED, 100),
    "hexagons": lambda: build_hexagons(HOLED, 100),
    "polygons": lambda: Mesh.from_polygons(build_grid(HOLED, 250, crs=32630).to_frame(), crs=32630),
}


@pytest.fixture(scope="module", params=KINDS)
def mesh(request):
    return KINDS[request.param]()


@pytest.fixture(scope="module")
def row_and_islands():
    """Cells 1, 2 and 3 lie in a row, and 0 and 4 have no neighbours."""
    spans = (-500, -400), (0, 300), (700, 800)
    return build_grid(shapely.union_all([shapely.box(a, 0, b, 100) for a, b in spans]), 100)


def test_points_in_no_cell_get_minus_one(mesh):
    outside = [(500, 500), (-0.001, 50), (1e300, 0), (np.nan, 50), (50, np.inf), (-np.inf, np.nan)]
    assert mesh.locate([*outside, mesh.centres[3]]).tolist() == [-1] * 6 + [3]
    assert mesh.locate(outside[3:]).tolist() == [-1] * 3
    assert mesh.locate(np.empty((0, 2))).shape == (0,)


def test_a_border_goes_to_the_lowest_cell_in_any_order(mesh):
    points = np.concatenate([shapely.get_coordinates(mesh.polygons), scatter(HOLED, 200)])
    holds = shapely.intersects_xy(mesh.polygons[:, None], *points.T)
    assert holds.sum(axis=0).max() > 1
    np.testing.assert_array_equal(mesh.locate(points), holds.argmax(axis=0))
    order = np.random.default_rng(0).permutation(len(points))
    shuffled = np.asfortranarray(points[order])
    np.testing.assert_array_equal(mesh.locate(shuffled), holds.argmax(axis=0)[order])


def test_a_mesh_that_has_been_used_can_be_pickled(mesh):
    mesh.locate([(5, 5)])
    copy = pickle.loads(pickle.dumps(mesh))
    np.testing.assert_array_equal(copy.locate(mesh.centres), np.arange(len(mesh)))


def test_editing_the_frame_leaves_the_mesh_alone(mesh):
    frame = mesh.to_frame()
    frame.loc[0, ["area_m2", "geometry"]] = -1.0, None
    assert mesh.polygons[0].area == mesh.areas[0]


def test_the_precision_matrix(row_and_islands):
    expected = [
        [1, 0, 0, 0, 0],
        [0, 3, -2, 0, 0],
        [0, -2, 5, -2, 0],
        [0, 0, -2, 3, 0],
        [0, 0, 0, 0, 1],
    ]
    assert row_and_islands.precision(smoothness=2, kappa=0.5).toarray().tolist() == expected
    np.testing.assert_allclose(row_and_islands.precision().diagonal() - [0, 1, 2, 1, 0], 0.01)


@pytest.mark.parametrize("setting", ["smoothness", "kappa"])
def test_a_singular_precision_is_refused(row_and_islands, setting):
    with pytest.raises(InputError, match=f"{setting} is 0"):
        row_and_islands.precision(**{setting: 0})


def test_graphs_keep_cells_without_neighbours(row_and_islands):
    graph = row_and_islands.neighbour_graph()
    assert graph.neighbors == {0: (), 1: (2,), 2: (1, 3), 3: (2,), 4: ()}
    assert graph.isolates.tolist() == [0, 4]
    np.testing.assert_array_equal(
        row_and_islands.precision_graph(2, 0.5).sparse.toarray(),
        row_and_islands.precision(2, 0.5).toarray(),
    )


def test_graphs_hold_the_same_matrices(mesh):
    assert (mesh.neighbour_graph().sparse != mesh.adjacency).nnz == 0
    assert (mesh.precision_graph().sparse != mesh.precision()).nnz == 0


def test_graphs_of_one_cell():
    mesh = build_grid(HOLED, 5000)
    assert mesh.neighbour_graph().isolates.tolist() == [0]
    assert mesh.precision_graph().sparse.toarray().tolist() == [[0.01]]

import tracemalloc

import numpy as np
import pytest
import shapely
from cell_checks import AREAS, SQUARE, check_cells, pairs_of, scribbles
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import pdist

from crimetopics.cells.grid import build_grid, build_hexagons
from crimetopics.errors import InputError

SHARE_OF_A_SQUARE = {build_grid: 1, build_hexagons: np.sqrt(3) / 2}
both_kinds = pytest.mark.parametrize("build", SHARE_OF_A_SQUARE)


def test_squares_lie_on_multiples_of_their_side_and_have_rook_neighbours():
    mesh = build_grid(shapely.box(-150, 40, 100, 200), 100, crs=27700)
    columns, rows = [(-150, -100), (-100, 0), (0, 100)], [(40, 100), (100, 200)]
    expected = [[west, south, east, north] for south, north in rows for west, east in columns]
    assert shapely.bounds(mesh.polygons).tolist() == expected
    assert mesh.centres[:2].tolist() == [[-125, 70], [-50, 70]]
    assert pairs_of(mesh) == {(0, 1), (1, 2), (3, 4), (4, 5), (0, 3), (1, 4), (2, 5)}
    assert mesh.to_frame().crs == "EPSG:27700"


def test_hexagons_are_regular_and_one_is_centred_on_the_origin():
    mesh = build_hexagons(shapely.box(-500, -500, 500, 500), 100)
    [cell] = mesh.locate([(0, 0)])
    around = mesh.centres[mesh.adjacency[[cell]].indices]
    np.testing.assert_allclose(np.hypot(*around.T), [100] * 6)
    assert pdist(around).min() == pytest.approx(100)
    assert mesh.areas[cell] == pytest.approx(100**2 * np.sqrt(3) / 2)
    assert mesh.polygons[cell].bounds == pytest.approx((-50, -57.735027, 50, 57.735027))


@both_kinds
@pytest.mark.parametrize("name", AREAS)
def test_awkward_areas_are_tiled_without_slivers(build, name):
    mesh = build(AREAS[name], 130)
    check_cells(mesh, AREAS[name])
    assert mesh.areas.min() >= 0.1 * 130**2 * SHARE_OF_A_SQUARE[build]
    assert mesh.areas.max() < 1.5 * 130**2 * SHARE_OF_A_SQUARE[build]


@both_kinds
@settings(max_examples=40)
@given(scribbles, st.sampled_from([100, 250, 333.3, 5000]))
def test_any_area_is_tiled(build, outline, size):
    mesh = build(outline, size)
    check_cells(mesh, outline)
    slivers = mesh.areas < 0.0999 * size**2 * SHARE_OF_A_SQUARE[build]
    assert not mesh.adjacency.sum(axis=1)[slivers].any()


@pytest.mark.parametrize(("corner", "host"), [((110, 150), (50, 150)), ((150, 110), (150, 50))])
def test_a_sliver_joins_the_neighbour_with_most_border(corner, host):
    three_squares = shapely.box(0, 0, 200, 100) | shapely.box(0, 100, 100, 200)
    mesh = build_grid(three_squares | shapely.box(100, 100, *corner), 100)
    assert len(mesh) == 3
    assert mesh.polygons[mesh.locate([host])[0]].area == 10_500
    assert (1, 2) in pairs_of(mesh)


def test_a_strip_of_slivers_does_not_become_one_cell():
    mesh = build_grid(shapely.box(0, 0, 3000, 3), 100)
    assert mesh.areas.min() >= 1000
    assert mesh.areas.max() <= 2100


def test_squares_that_meet_only_along_a_shore_are_not_neighbours():
    mesh = build_grid(shapely.box(0, 0, 100, 100) | shapely.box(120, 0, 200, 100), 100)
    assert (len(mesh), mesh.adjacency.nnz) == (2, 0)


def test_an_islet_joins_a_cell_only_within_reach():
    islets = [shapely.box(x, 0, x + 5, 5) for x in (250, 900)]
    mesh = build_grid(shapely.union_all([shapely.box(0, 0, 200, 100), *islets]), 100)
    assert mesh.areas.tolist() == [10_000, 10_025, 25]


@both_kinds
def test_memory_goes_only_to_cells_that_are_made(build):
    # Each of these has a billion cells or more within its bounds.
    distant = shapely.box(0, 0, 90, 90) | shapely.box(1e6, 1e6, 1e6 + 90, 1e6 + 90)
    tracemalloc.start()
    try:
        assert build(distant, 30).areas.sum() == pytest.approx(2 * 90**2)
        with pytest.raises(InputError, match=r"limit is 1,000,000.*--cell-size"):
            build(SQUARE, 0.01)
        assert tracemalloc.get_traced_memory()[1] < 10e6
    finally:
        tracemalloc.stop()


def test_the_limit_counts_the_cells_along_a_thin_area(monkeypatch):
    monkeypatch.setattr("crimetopics.cells.lattice.MOST_CELLS", 500)
    with pytest.raises(InputError, match="limit is 500"):
        build_grid(shapely.box(0, 0, 1e5, 1), 100)


@both_kinds
@pytest.mark.parametrize("size", [0, -1, np.nan, np.inf, "250"])
def test_a_bad_size_is_refused(build, size):
    with pytest.raises(InputError, match="cell-size is"):
        build(SQUARE, size)

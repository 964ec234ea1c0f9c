from itertools import combinations

import geopandas as gpd
import numpy as np
import pytest
import shapely
from cell_checks import (
    AREAS,
    SQUARE,
    check_cells,
    corners,
    pairs_of,
    scatter,
    scribbles,
    sharing_a_border,
)
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial import Delaunay, KDTree
from scipy.spatial.distance import cdist, pdist

from crimetopics.cells.mesh import build_mesh
from crimetopics.errors import InputError
from crimetopics.geometry import repaired

NO_FILL = 1e6
TURN = np.linspace(0, 2 * np.pi, 12, endpoint=False)
DEGENERATE = {
    "one": [(500, 500)],
    "two": [(200, 500), (800, 500)],
    "duplicates": [(300, 300)] * 9,
    "collinear": [(x, x) for x in range(100, 1000, 100)],
    "cocircular": 500 + 400 * np.column_stack([np.cos(TURN), np.sin(TURN)]),
    "square lattice": [(x, y) for x in range(100, 1000, 200) for y in range(100, 1000, 200)],
    "on the outline": [(0, 0), (1000, 0), (1000, 1000), (0, 1000), (0, 500)],
}


@pytest.mark.parametrize(
    ("inputs", "mapped"),
    [((0, 0.9, 1.1), (0, 1.1, 1.1)), ((0.9, 0, 1.8), (0.9, 0.9, 0.9)), ((0, 1, 2), (0, 0, 2))],
)
def test_the_cutoff_keeps_the_busiest_first_and_maps_to_the_nearest(inputs, mapped):
    places = np.column_stack([inputs, np.zeros(3)])
    points = np.repeat(places, [3, 2, 1], axis=0)[::-1]
    mesh = build_mesh(points, shapely.box(-1, -1, 3, 1), cutoff=1, max_edge=NO_FILL)
    assert sorted(mesh.centres[:, 0]) == sorted(set(mapped))
    assert tuple(mesh.centres[mesh.locate(places), 0]) == mapped


def test_ties_are_not_taken_in_order_of_x():
    # Sweeping a dense line keeps a point every cut-off. Random order keeps 74.8% of that (Rényi).
    points = np.column_stack([np.arange(0, 300, 0.02), np.zeros(15_000)])
    mesh = build_mesh(points, shapely.box(-1, -1, 301, 1), cutoff=1, max_edge=NO_FILL)
    assert len(mesh) == pytest.approx(0.748 * 300, rel=0.06)


@pytest.mark.parametrize("name", AREAS)
def test_awkward_areas_are_tiled(name):
    check_cells(build_mesh(scatter(AREAS[name], 60), AREAS[name]), AREAS[name])


@pytest.mark.parametrize("max_edge", [400, NO_FILL])
@pytest.mark.parametrize("name", DEGENERATE)
def test_degenerate_points_make_a_mesh(name, max_edge):
    mesh = build_mesh(DEGENERATE[name], SQUARE, max_edge=max_edge)
    check_cells(mesh, SQUARE)
    np.testing.assert_array_equal(mesh.centres[mesh.locate(DEGENERATE[name])], DEGENERATE[name])


def test_close_points_survive_large_coordinates():
    area = shapely.box(8e5, 9.9e6, 8e5 + 1, 9.9e6 + 1)
    points = scatter(area, 100)
    mesh = build_mesh(points, area, cutoff=0.001, max_edge=NO_FILL)
    assert len(set(mesh.locate(points))) == 100
    assert mesh.areas.sum() == pytest.approx(1)


@pytest.mark.parametrize("name", ["hole", "river", "islands"])
def test_neighbours_are_the_delaunay_edges_whose_cells_touch(name):
    mesh = build_mesh(scatter(AREAS[name], 80), AREAS[name])
    triangles = np.sort(Delaunay(mesh.centres).simplices).tolist()
    edges = {edge for triangle in triangles for edge in combinations(triangle, 2)}
    assert pairs_of(mesh) == edges & sharing_a_border(mesh.polygons)
    assert pairs_of(mesh) < edges


@settings(max_examples=60)
@given(scribbles, st.lists(corners, max_size=40), st.sampled_from([50, 100]), st.randoms())
def test_any_points_in_any_area(outline, candidates, cutoff, random):
    area = repaired(outline)
    points = [point for point in candidates if shapely.intersects_xy(area, *point)]
    points.append(area.point_on_surface().coords[0])
    mesh = build_mesh(points, outline, cutoff=cutoff)
    check_cells(mesh, outline)
    assert (pdist(mesh.centres) > cutoff).all()
    distances = cdist(points, mesh.centres)
    assert distances.min(axis=1).max() <= cutoff
    own = distances[np.arange(len(points)), mesh.locate(points)]
    np.testing.assert_allclose(own, distances.min(axis=1))

    again = build_mesh(random.sample(points, len(points)), outline, cutoff=cutoff)
    assert list(shapely.to_wkb(again.polygons)) == list(shapely.to_wkb(mesh.polygons))
    assert pairs_of(again) == pairs_of(mesh)


def test_an_empty_area_is_filled():
    area = shapely.box(0, 0, 6000, 6000)
    mesh = build_mesh([(10, 10)], area, max_edge=300)
    assert np.median(mesh.areas) == pytest.approx(300**2 * np.sqrt(3) / 2)
    assert KDTree(mesh.centres).query(scatter(area, 2000))[0].max() < 300


def test_an_island_without_incidents_gets_a_cell():
    island = shapely.box(5010, 10, 5110, 110)
    mesh = build_mesh([(500, 500)], SQUARE | island)
    [cell] = mesh.locate([(5050, 50)])
    assert mesh.polygons[cell].equals(island)
    assert mesh.adjacency[[cell]].nnz == 0


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"points": []}, "one or more points"),
        ({"points": [1, 2, 3]}, r"shape \(3,\)"),
        ({"points": [("a", "b")]}, "not a table of numbers"),
        ({"points": [(1, 1), (np.nan, 1), (1, np.inf)]}, "2 of the points have no finite"),
        ({"points": [(1, 1), (-5, 1)]}, "1 of the 2 locations lie outside"),
        ({"outline": shapely.LineString([(0, 0), (9, 9)])}, "encloses no ground"),
        ({"outline": gpd.GeoSeries([SQUARE])}, "is a GeoSeries"),
        ({"outline": shapely.box(0, 0, 1e7, 1e7)}, "limit is 1,000,000.*--max-edge"),
        ({"cutoff": 0}, "cutoff is 0"),
        ({"cutoff": 400}, "must be longer than the cutoff"),
        ({"crs": 4326}, "cannot be measured"),
        ({"crs": 2913}, "in metres"),
        ({"crs": "British"}, "not a known CRS"),
    ],
)
def test_bad_input_is_refused(change, message):
    with pytest.raises(InputError, match=message):
        build_mesh(**{"points": [(1, 1)], "outline": SQUARE} | change)


def test_counts_stand_for_repeated_points():
    points, counts = scatter(SQUARE, 60), np.arange(60) % 4
    repeated = build_mesh(np.repeat(points, counts, axis=0), SQUARE)
    counted = build_mesh(points, SQUARE, counts=10**12 * counts)
    assert np.array_equal(counted.centres, repeated.centres)
    with pytest.raises(InputError, match="60 whole numbers"):
        build_mesh(points, SQUARE, counts=counts - 1)

"""The kernels against GEOS and a plain loop, on round numbers that put points on borders."""

import numpy as np
import shapely
from cell_checks import AREAS, scribbles
from hypothesis import given, settings
from hypothesis import strategies as st

from crimetopics.cells.buckets import spaced_out
from crimetopics.cells.overlay import holding
from crimetopics.geometry import all_repaired

LATTICE = 25.0 * np.indices((43, 43)).reshape(2, -1).T - 25


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(scribbles, max_size=3))
def test_a_point_gets_the_first_shape_that_holds_it(drawn):
    shapes = all_repaired(np.array([*drawn, None, AREAS["hole"], AREAS["islands"]]))
    # Repair makes corners that are not round, on whose edges only exact arithmetic can agree.
    shapes = shapely.set_precision(shapes, 1)
    points = np.vstack([LATTICE, [(3100, 100), (1e9, 0)]])
    holds = shapely.intersects_xy(shapes[:, None], *points.T)
    expected = np.where(holds.any(axis=0), holds.argmax(axis=0), -1)
    np.testing.assert_array_equal(holding(shapes, points), expected)


def test_there_may_be_no_shapes_or_no_points():
    assert holding(np.empty(0, object), LATTICE[:2]).tolist() == [-1, -1]
    assert holding(np.array([AREAS["hole"]]), LATTICE[:0]).tolist() == []


def test_each_point_is_kept_unless_an_earlier_kept_one_is_within_the_cutoff():
    points, kept = np.random.default_rng(0).permutation(LATTICE), []
    for point in points:
        if not kept or np.hypot(*(kept - point).T).min() > 125:
            kept.append(point)
    np.testing.assert_array_equal(points[spaced_out(points, 125)], kept)

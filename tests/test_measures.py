import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import crimetopics as ct
from crimetopics.metrics import flag

WORKED = {"expected": (4, 1, 2, 2), "observed": (3, 2, 0, 5), "areas": (1, 1, 2, 4)}
SIZES = st.sampled_from([0.1, 0.3, 1, 2, 7.7])
MAPS = st.lists(st.tuples(st.integers(0, 4), st.integers(0, 9), SIZES), min_size=1, max_size=12)
MAPS = MAPS.map(lambda cells: np.transpose(cells)).filter(lambda m: m[0].any() and m[1].any())
COVERAGES = st.floats(1e-4, 1)


def test_the_worked_case():
    assert ct.hit_rate(**WORKED, coverage=0.25) == pytest.approx(11 / 30)
    assert ct.pai(**WORKED, coverage=0.25) == pytest.approx(22 / 15)
    assert ct.pei(**WORKED, coverage=0.25) == pytest.approx(11 / 15)


def test_incidents_outside_every_cell_are_misses():
    assert ct.hit_rate(**WORKED, coverage=1, outside=10) == pytest.approx(0.5)
    assert ct.pei(**WORKED, coverage=0.25, outside=10) == pytest.approx(11 / 15)
    densities = np.array([32 / 9, 8 / 9, 4 / 9, 0])
    expected = np.log(0.98 * densities + 0.02) @ [3, 2, 5, 10] / 20
    assert ct.log_score(**WORKED, outside=10) == pytest.approx(expected)
    assert ct.pei([1, 2], [0, 0], [1, 1], 0.5, outside=3) == 0


def test_rounding_does_not_break_a_tie():
    assert ct.hit_rate([0.1 + 0.2, 0.3], [10, 0], [1, 1], 0.5) == pytest.approx(0.5)
    assert ct.hit_rate([0.300001, 0.3], [10, 0], [1, 1], 0.5) == pytest.approx(1)


@given(MAPS, COVERAGES)
def test_no_map_beats_the_oracle(cells, coverage):
    expected, observed, areas = cells
    best = ct.hit_rate(observed, observed, areas, coverage)
    assert ct.hit_rate(expected, observed, areas, coverage) <= best * (1 + 1e-9)
    assert 0 <= ct.pei(expected, observed, areas, coverage) <= 1
    assert ct.pei(observed, observed, areas, coverage) == pytest.approx(1)


@given(MAPS, COVERAGES, st.randoms())
def test_scores_ignore_the_order_of_cells_and_all_scales(cells, coverage, random):
    def scores(expected, observed, areas):
        return [
            *(measure(expected, observed, areas, coverage) for measure in (ct.pai, ct.pei)),
            ct.log_score(expected, observed, areas),
            ct.l1_distance(expected, observed),
            ct.kl_precision(expected, observed),
        ]

    shuffled = cells[:, random.sample(range(cells.shape[1]), cells.shape[1])]
    assert scores(*shuffled * [[3.7], [1], [1e6]]) == pytest.approx(scores(*cells), abs=1e-9)


@given(MAPS, COVERAGES)
def test_a_uniform_map_scores_as_chance(cells, coverage):
    _, observed, areas = cells
    assert ct.pai(0.37 * areas, observed, areas, coverage) == pytest.approx(1)
    assert ct.log_score(0.37 * areas, observed, areas) == pytest.approx(0, abs=1e-12)


def test_divergences_match_scipy():
    q, p = np.array([4, 1, 2, 2]), np.array([3, 2, 0, 5])
    assert ct.kl_recall(q, p) == pytest.approx(-stats.entropy(p, q))
    assert ct.kl_precision(q, p) == pytest.approx(-stats.entropy(q, p + 1e-40))
    assert ct.l1_distance(q, p) == pytest.approx(2 * (0.5 - 2 / 9 + 0.2 - 1 / 9))
    assert ct.k_divergence(q, p, 0.3) == pytest.approx(stats.entropy(p, 0.7 * q / 9 + 0.03 * p))
    assert ct.k_divergence([1, 0], [0, 1], 0.3) == pytest.approx(-np.log(0.3))
    assert ct.kl_recall([1, 0], [0, 1]) == -np.inf


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"coverage": 0}, "coverage is 0"),
        ({"coverage": 5}, "0.01 is 1%"),
        ({"coverage": np.nan}, "coverage is nan"),
        ({"observed": (0, 0, 0, 0)}, "observed is 0 everywhere"),
        ({"expected": (0, 0, 0, 0)}, "expected is 0 everywhere"),
        ({"expected": (1, np.nan, 1, 1)}, "nan at position 1"),
        ({"observed": (1, -1, 1, 1)}, "-1.0 at position 1"),
        ({"areas": (1, 1, 0, 1)}, "position 2 has no area"),
        ({"areas": (1, 1)}, "areas has 2"),
        ({"areas": "abcd"}, "must hold numbers"),
        ({"outside": -1}, "outside is -1"),
    ],
)
def test_unusable_arguments_are_refused(change, message):
    with pytest.raises(ct.InputError, match=message):
        ct.pei(**WORKED | {"coverage": 0.25} | change)


@pytest.mark.parametrize(("coverage", "cells"), [(0.01, [0]), (0.3, [0, 1]), (1, [0, 1, 2, 3])])
def test_exports_flag_whole_cells_within_the_budget_and_at_least_one(coverage, cells):
    flagged = flag(np.array(WORKED["expected"]), np.array(WORKED["areas"]), coverage)
    assert np.flatnonzero(flagged).tolist() == cells

import numpy as np
import pytest
from scipy.stats import false_discovery_control

from crimetopics.analysis.significance import discoveries


@pytest.mark.parametrize("size", [0, 1, 7, 300])
def test_discoveries_are_those_of_scipy(size):
    p_values = (np.random.default_rng(size).random(size) ** 4).round(3)
    for rate in 0.0101, 0.1003:
        expected = false_discovery_control(p_values) <= rate
        assert np.array_equal(discoveries(p_values, rate), expected)

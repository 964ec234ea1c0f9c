import numpy as np
from scipy import stats

from crimetopics.models.intervals import interval_90


def test_intervals_are_the_exact_quantiles_of_small_and_large_means():
    rng = np.random.default_rng(0)
    levels = np.append([0, 150, 170, 200, 230, 900], rng.lognormal(0, 2, 1100).clip(max=900))
    means = levels * rng.uniform(0.8, 1.2, (5, len(levels)))
    for quantile, level in zip(interval_90(means), (0.05, 0.95), strict=True):
        assert (stats.poisson.cdf(quantile, means).mean(axis=0) >= level).all()
        assert (stats.poisson.cdf(quantile - 1, means).mean(axis=0) < level).all()

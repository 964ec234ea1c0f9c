"""Predictive counts: Poisson, with a mean that varies from draw to draw."""

from collections.abc import Iterator

import numpy as np
from scipy.special import gammaincinv, ndtri, pdtr

from crimetopics.arrays import Floats, Floats32, Ints

# Columns worked at a time, which bounds the memory taken.
_BLOCK = 1024
_LEVELS = np.array([0.05, 0.95])
# Up to this count, adding the Poisson terms is quicker than searching with their sum's formula.
_SMALL = 200


def interval_90(means: Floats | Floats32) -> tuple[Ints, Ints]:
    """The 5% and 95% quantiles of the count in each column of means[S, n]."""
    lower, upper = np.hstack([_quantiles(block) for block in _blocks(means)])
    return lower, upper


def summarise(means: Floats) -> dict[str, float]:
    """One count's expectation and interval, from draws[S] of its mean."""
    lower, upper = interval_90(means[:, None])
    return {"expected": float(means.mean()), "lower_90": int(lower[0]), "upper_90": int(upper[0])}


def scaled_interval(
    expected: Floats, lower: Floats, upper: Floats, exposure: Floats
) -> tuple[Ints, Ints]:
    """The 90% interval of a count over `exposure` times as long, given only its present one.

    Whatever the width shows beyond Poisson's variance is taken for a gamma's, which scales.
    """
    extra = np.maximum(((upper - lower) / (2 * ndtri(_LEVELS[1]))) ** 2 - expected, 1e-6 * expected)
    shape = (expected**2 / extra.clip(min=1e-12)).clip(min=1e-3)
    means = gammaincinv(shape, (np.arange(_SMALL)[:, None] + 0.5) / _SMALL) / shape
    return interval_90(means * expected * exposure)


def chance_of_any(means: Floats | Floats32) -> Floats:
    """The probability of at least one incident in each column of means[S, n]."""
    return np.concatenate([-np.expm1(-block).mean(axis=0) for block in _blocks(means)])


def _blocks(means: Floats | Floats32) -> Iterator[Floats]:
    for start in range(0, means.shape[1], _BLOCK):
        yield means[:, start : start + _BLOCK].astype(np.float64)


def _quantiles(means: Floats) -> Ints:
    """For each [level, column], the least count whose cumulative probability reaches the level."""
    found = np.zeros((len(_LEVELS), means.shape[1]), np.int64)
    open_, terms, reached = np.arange(means.shape[1]), np.exp(-means), np.zeros(means.shape[1])
    for count in range(1, _SMALL + 1):
        reached += terms.mean(axis=0)
        found[:, open_] += reached < _LEVELS[:, None]
        if not (short := reached < _LEVELS[-1]).any():
            return found
        open_, reached, means = open_[short], reached[short], means[:, short]
        terms = terms[:, short] * means / count
    found[:, open_] = [_search(means, level) for level in _LEVELS]
    return found


def _search(means: Floats, level: float) -> Ints:
    """One quantile of each column, by doubling, then halving."""
    unknown = np.iinfo(np.int64).max
    low, high = np.zeros(means.shape[1], np.int64), np.full(means.shape[1], unknown)
    while len(open_ := np.flatnonzero(low < high)):
        below, above = low[open_], high[open_]
        trial = np.where(above == unknown, 2 * below, below + (above - below) // 2)
        enough = pdtr(trial, means[:, open_]).mean(axis=0) >= level
        low[open_], high[open_] = np.where(enough, below, trial + 1), np.where(enough, trial, above)
    return low

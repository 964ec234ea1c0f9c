"""Intervals and probabilities of counts, from draws of their Poisson means."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import gammaincinv, ndtri, pdtr

from crimetopics.arrays import Floats, Floats32, Ints
from crimetopics.summaries.forecast import Estimate

# Columns worked at a time, which bounds the memory taken.
_BLOCK = 1024
_LEVELS = np.array([0.05, 0.95])
# Up to this count, adding the Poisson terms is quicker than searching with their sum's formula.
_SMALL = 200
# Among so many draws of a total, so many neighbours have all but the same distribution of counts.
_MANY, _ALIKE = 20_000, 20


def summed(draws: Floats32, sums: sparse.csr_array) -> Floats:
    """draws[S, cell] @ sums[cell, area]. Taken all at once, the draws would be copied twice."""
    by_area = sums.T.tocsr()
    return np.array([by_area @ draw for draw in draws])


def interval_90(means: Floats | Floats32) -> tuple[Ints, Ints]:
    """The 5% and 95% quantiles of the count in each column of means[S, n]."""
    lower, upper = np.hstack([_quantiles(block) for block in _blocks(means)])
    return lower, upper


def summarise(means: Floats) -> Estimate:
    """One count's expectation and interval, from draws[S] of its mean."""
    many = len(means) >= _MANY and not len(means) % _ALIKE
    fewer = np.sort(means).reshape(-1, _ALIKE).mean(axis=1) if many else means
    lower, upper = interval_90(fewer[:, None])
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


class CellIntervals(NamedTuple):
    """Each cell's 90% interval, and its probability of at least one incident."""

    lower_90: Ints
    upper_90: Ints
    incident_probability: Floats


def cell_intervals(means: Floats32) -> CellIntervals:
    """From one pass over means[S, cell]."""
    found = [(*_quantiles(block), -np.expm1(-block).mean(axis=1)) for block in _blocks(means)]
    return CellIntervals(*map(np.concatenate, zip(*found, strict=True)))


def _blocks(means: Floats | Floats32) -> Iterator[Floats]:
    """The columns of means[S, n], a few at a time and as rows."""
    for start in range(0, means.shape[1], _BLOCK):
        yield means[:, start : start + _BLOCK].T.astype(np.float64, order="C")


def _quantiles(means: Floats) -> Ints:
    """For each [level, row], the least count whose cumulative probability reaches the level."""
    found = np.zeros((len(_LEVELS), len(means)), np.int64)
    open_ = np.flatnonzero(means.mean(axis=1) < _SMALL)
    own, reached = means[open_], np.zeros(len(open_))
    terms, settled = np.exp(-own), np.zeros(len(means), bool)
    for count in range(1, _SMALL + 1):
        reached += terms.mean(axis=1)
        found[:, open_] += reached < _LEVELS[:, None]
        settled[open_] = ~(short := reached < _LEVELS[-1])
        if not short.any():
            break
        open_, reached, own, terms = open_[short], reached[short], own[short], terms[short]
        terms *= own
        terms *= 1 / count
    found[:, ~settled] = [_search(means[~settled], level) for level in _LEVELS]
    return found


def _search(means: Floats, level: float) -> Ints:
    """One quantile of each row, by halving the range that Cantelli's inequality allows."""
    mean = means.mean(axis=1)
    spread, odds = np.sqrt(mean + means.var(axis=1)), np.sqrt(level / (1 - level))
    low = np.floor(mean - spread / odds).clip(min=0).astype(np.int64)
    high = np.ceil(mean + spread * odds).astype(np.int64)
    while len(open_ := np.flatnonzero(low < high)):
        below, above = low[open_], high[open_]
        trial = (below + above) // 2
        enough = pdtr(trial[:, None], means[open_]).mean(axis=1) >= level
        low[open_], high[open_] = np.where(enough, below, trial + 1), np.where(enough, trial, above)
    return np.asarray(low)

"""How far a forecast's shares may be from the truth, as its validation's folds show.

Each cell's rate has its own gamma noise, of relative variance `estimation` / expected + `drift`.
All cells also tilt together, towards or away from the densest, which sets the hotspots' total.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import gammainc, gammaincinv, gammaln

from crimetopics.arrays import Floats, Floats32, Ints
from crimetopics.geometry import distinct_rows
from crimetopics.models.prediction import DRAWS
from crimetopics.models.validation import Fold

# The centre of a log-normal prior on `estimation` and `drift`, which matters only with little data.
_TYPICAL = np.log([0.1, 0.05])
# Noisier than this, the mean of the draws would itself be noise.
_LEAST_SHAPE = 0.3
_TOP = 0.001
# Means within this share of each other are fitted as one.
_BIN = 0.004
# Draws round a shape's log to this step, and give the cells so many orders of the strata.
_SHAPE_STEP, _ORDERS = 0.04, 256


@dataclass(frozen=True)
class PredictiveDispersion:
    """`estimation` holds for forecasts of `total` incidents. `tilt` is a standard deviation."""

    estimation: float
    drift: float
    tilt: float
    total: float

    @classmethod
    def fit(cls, folds: Sequence[Fold], shares: Sequence[Floats]) -> Self:
        """Learn from the shares[D] that were forecast for each fold."""
        counts, sizes = [fold.counts for fold in folds], folds[0].past.data.cells.size
        totals = np.array([observed.sum() for observed in counts])
        means = np.concatenate([one * total for one, total in zip(shares, totals, strict=True)])
        observed, cells, means = _alike(np.concatenate(counts), means)

        def cost(logs: Floats) -> float:
            shape = _shape(means, *np.exp(logs))
            fit = gammaln(observed + shape) - gammaln(shape) - observed * np.log(shape + means)
            fit -= shape * np.log1p(means / shape)
            return float(((logs - _TYPICAL) ** 2).sum() / 4 - (cells * fit).sum())

        best = minimize(cost, _TYPICAL, method="Nelder-Mead", options={"xatol": 0.05, "fatol": 0.1})
        leans = [(_rank(one, sizes) * y).sum() for one, y in zip(shares, counts, strict=True)]
        # Chance alone gives each forecast's lean a variance of its total.
        beyond_chance = (np.square(leans) / totals - 1).sum() / totals.sum()
        estimation, drift = np.exp(best.x)
        return cls(estimation, drift, np.sqrt(max(beyond_chance, 0)), totals.mean())

    def draw(self, shares: Floats, sizes: Floats, rng: np.random.Generator) -> Floats32:
        """Plausible true shares[S, D].

        The noise is a Latin hypercube sample: each cell takes every stratum of its gamma once. That
        is quicker than drawing gammas, and leaves little Monte Carlo error in a cell's interval.
        """
        shape, rank = _shape(shares * self.total, self.estimation, self.drift), _rank(shares, sizes)
        steps, step = np.unique(np.rint(np.log(shape) / _SHAPE_STEP), return_inverse=True)
        strata, row = np.concatenate([*map(_strata, steps.tolist())]), DRAWS * step
        # Each cell goes round one of some random orders of the strata, from a random start.
        orders = np.tile(rng.permuted(np.tile(np.arange(DRAWS), (_ORDERS, 1)), axis=1), 2).ravel()
        start = 2 * DRAWS * rng.integers(_ORDERS, size=len(row)) + rng.integers(
            DRAWS, size=len(row)
        )
        means, ranks = shares.astype(np.float32), rank.astype(np.float32)
        draws = np.empty((DRAWS, len(shares)), np.float32)
        for turn, tilt in enumerate(rng.normal(0, self.tilt, DRAWS).tolist()):
            rates = strata[row + orders[turn:][start]] * means * np.exp(tilt * ranks)
            np.divide(rates, rates.sum(), draws[turn])
        return draws


@cache
def _strata(step: float) -> Floats32:
    """The means of `DRAWS` equally likely strata of a gamma with a mean of 1."""
    shape = np.exp(step * _SHAPE_STEP)
    edges = gammaincinv(shape, np.linspace(0, 1, DRAWS + 1))
    return np.asarray(DRAWS * np.diff(gammainc(shape + 1, edges)), np.float32)


def _alike(observed: Floats, means: Floats) -> tuple[Floats, Ints, Floats]:
    """Groups of cells with one count and nearly one mean: that count, their number and that mean.

    The likelihood of a few thousand groups is that of the cells, to about six figures.
    """
    bins = (np.log(means.clip(1e-12) / 1e-12) / _BIN).astype(np.int64)
    hit, empty = np.flatnonzero(observed), bins.max() + 1
    pairs, pair = distinct_rows(np.column_stack([bins[hit], observed[hit]]))
    bins[hit] = empty + pair
    cells = np.bincount(bins)
    used = np.flatnonzero(cells)
    counts = np.append(np.zeros(empty), pairs[:, 1])
    return counts[used], cells[used], np.bincount(bins, means)[used] / cells[used]


def _shape(means: Floats, estimation: float, drift: float) -> Floats:
    return np.maximum(means / (estimation + drift * means), _LEAST_SHAPE)


def _rank(shares: Floats, sizes: Floats) -> Floats:
    """How high each cell ranks by density, standardised over the forecast's incidents."""
    order = np.argsort(-shares / sizes, kind="stable")
    rank = np.empty(len(shares))
    rank[order] = -np.log(np.maximum(np.cumsum(sizes[order]) / sizes.sum(), _TOP))
    rank -= np.average(rank, weights=shares)
    return np.asarray(rank / (np.sqrt(np.average(rank**2, weights=shares)) or 1))

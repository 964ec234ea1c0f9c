"""How far the true shares stray from a forecast of them, as measured in a rehearsal.

Each cell's rate has its own gamma noise, of relative variance `estimation` / expected + `drift`.
All cells also tilt together, towards or away from the densest, which sets the hotspots' total.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import gammaln

from crimetopics.arrays import Floats, Floats32
from crimetopics.forecast.models.posterior import DRAWS
from crimetopics.forecast.models.rehearsal import Fold

# The centre of a log-normal prior on `estimation` and `drift`, which matters only with little data.
_TYPICAL = np.log([0.1, 0.05])
# Noisier than this, the mean of the draws would itself be noise.
_LEAST_SHAPE = 0.3
_TOP = 0.001


@dataclass(frozen=True)
class Spread:
    """`estimation` holds for forecasts of `total` incidents. `tilt` is a standard deviation."""

    estimation: float
    drift: float
    tilt: float
    total: float

    @classmethod
    def fit(cls, folds: Sequence[Fold], shares: Sequence[Floats]) -> Self:
        """Learn from the shares[D] that were forecast for each fold."""
        counts, areas = [fold.counts for fold in folds], folds[0].past.history.mesh.areas
        totals = np.array([came.sum() for came in counts])
        means = np.concatenate([one * total for one, total in zip(shares, totals, strict=True)])
        came = np.concatenate(counts)
        hit = np.flatnonzero(came)

        def cost(logs: Floats) -> float:
            shape = _shape(means, *np.exp(logs))
            k, mean, y = shape[hit], means[hit], came[hit]
            fit = (gammaln(y + k) - gammaln(k) - y * np.log(k + mean)).sum()
            none = (shape * np.log1p(means / shape)).sum()
            return float(none - fit + ((logs - _TYPICAL) ** 2).sum() / 4)

        best = minimize(cost, _TYPICAL, method="Nelder-Mead", options={"xatol": 0.05, "fatol": 0.1})
        leans = [(_rank(one, areas) * y).sum() for one, y in zip(shares, counts, strict=True)]
        # Chance alone gives each forecast's lean a variance of its total.
        beyond_chance = (np.square(leans) / totals - 1).sum() / totals.sum()
        estimation, drift = np.exp(best.x)
        return cls(estimation, drift, np.sqrt(max(beyond_chance, 0)), totals.mean())

    def draw(self, shares: Floats, areas: Floats, rng: np.random.Generator) -> Floats32:
        """Plausible true shares[S, D]."""
        shape, rank = _shape(shares * self.total, self.estimation, self.drift), _rank(shares, areas)
        draws = np.empty((DRAWS, len(shares)), np.float32)
        for draw in draws:
            rates = shares * rng.gamma(shape, 1 / shape) * np.exp(rng.normal(0, self.tilt) * rank)
            draw[:] = rates / rates.sum()
        return draws


def _shape(means: Floats, estimation: float, drift: float) -> Floats:
    return np.maximum(means / (estimation + drift * means), _LEAST_SHAPE)


def _rank(shares: Floats, areas: Floats) -> Floats:
    """How high each cell ranks by density, standardised over the forecast's incidents."""
    order = np.argsort(-shares / areas, kind="stable")
    rank = np.empty(len(shares))
    rank[order] = -np.log(np.maximum(np.cumsum(areas[order]) / areas.sum(), _TOP))
    rank -= np.average(rank, weights=shares)
    return np.asarray(rank / (np.sqrt(np.average(rank**2, weights=shares)) or 1))

"""What each unit would have had after a start: its forecast, corrected by the untreated tiles.

The ratio of a tile's count to its forecast is regressed on what was known of it before: how busy it
was, how recent its incidents were, what lay around it, and where it is. The regression then gives
that ratio for the treated places and their rings. This is kriging, so it also gives the error that
they share. Each unit's own error has the variance that the tiles show when each is left out in turn
and estimated as if it had been treated: dispersion · mean + drift · mean².
"""

import math
from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np
from scipy import linalg, sparse
from scipy.optimize import minimize
from scipy.special import gammaln

from crimetopics.arrays import Bools, Floats, Ints
from crimetopics.impact.panel import Panel
from crimetopics.impact.units import UNTREATED, Units

# The centre of a log-normal prior on dispersion − 1 and drift, which matters with few incidents.
_TYPICAL = np.array([0.2, 0.05])
# Prior standard deviations of the ratio: of its slope on a standardised trait, and the choices of
# those of its slopes on busyness and of its change from one part of the area to another.
_SLOPE, _BUSY_SLOPES, _REGIONAL = 0.015, (0.04, 0.1), (0.05, 0.1, 0.2)
# Knots are at least so many metres and tiles apart, and there are about so many at most.
_KNOT_METRES, _KNOT_TILES, _KNOTS, _COARSER = 750, 2, 250, 4
_MOST_PLACEBOS = 1500
_FLAT, _LEAST_RATIO = 1000.0, 0.05
# Few tiles are like the places that are busier than this share of the untreated incidents' places.
# Those places share a further error of this size, which earlier placebos in three cities gave.
_UNMATCHED, _UNMATCHED_ERROR = 0.9, 0.07


@dataclass(frozen=True)
class Placebos:
    """Some untreated units, each with its count and what the others lead one to expect of it."""

    units: Ints
    observed: Floats
    expected: Floats


@dataclass(frozen=True)
class Counterfactual:
    """Each unit's count in some `steps`, and what it would have been if nothing had been done.

    Attributes:
        forecast: Its share from before the start, times the share of the steps that it reports.
        expected: That forecast, corrected.
        dispersion, drift: The terms of a unit's own variance.
    """

    steps: slice
    observed: Floats
    forecast: Floats
    expected: Floats
    dispersion: float
    drift: float
    placebos: Placebos
    _fit: "_Regression"
    _unmatched: Bools

    @classmethod
    def fit(cls, panel: Panel, origin: int, steps: slice) -> Self:
        """Forecast from before `origin`, and correct by the untreated units' counts in `steps`."""
        shares, observed, units = panel.shares(origin), panel.total(steps), panel.units
        forecast = shares * panel.reporting(steps)
        controls = (units.zone == UNTREATED) & (forecast > 0)
        mean = forecast * max(observed[controls].sum(), 0.5) / (forecast[controls].sum() or 1)
        busy = np.log(units.per_tile(shares))
        traits = _traits(panel, origin, shares, busy, controls)
        basis = sparse.hstack([traits, *_regions(units)], "csr")
        terms = [1, 2, traits.shape[1] - 3, basis.shape[1] - traits.shape[1]]
        priors = [
            np.repeat([_FLAT, busy, _SLOPE, regional], terms)
            for busy, regional in product(_BUSY_SLOPES, _REGIONAL)
        ]

        def regress(priors: list[Floats], dispersion: float, drift: float) -> _Regression:
            precision = controls * mean / (dispersion + drift * mean)
            return _Regression.fit(basis, priors, mean, observed, precision)

        first_fit = regress(priors, 1 + _TYPICAL[0], _TYPICAL[1])
        spread = _spread(placebos := first_fit.left_out(observed))
        fit = regress([first_fit.prior], *spread)
        expected = mean * (basis @ fit.coefficients).clip(min=_LEAST_RATIO)
        unmatched = busy > _quantile(busy, _UNMATCHED, shares * controls)
        return cls(steps, observed, forecast, expected, *spread, placebos, fit, unmatched)

    def own_variance(self, expected: Floats) -> Floats:
        """That of the counts of units with these means."""
        return expected * (self.dispersion + self.drift * expected)

    def shared_error(self, groups: sparse.csr_array) -> Floats:
        """[source, group]: the effect of each independent, standard normal error on each total."""
        unmatched = _UNMATCHED_ERROR * (groups @ (self.expected * self._unmatched))
        return np.vstack([self._fit.loadings(groups), unmatched])

    def weights(self, group: Bools) -> Floats:
        """The weights by which the untreated units' counts sum to a group's expected count."""
        return self._fit.weights(group)


@dataclass(frozen=True)
class _Regression:
    """A Bayesian linear regression of observed / `mean`, with a `precision` for each unit."""

    basis: sparse.csr_array
    prior: Floats
    mean: Floats
    precision: Floats
    factor: Floats
    coefficients: Floats

    @classmethod
    def fit(
        cls,
        basis: sparse.csr_array,
        priors: list[Floats],
        mean: Floats,
        observed: Floats,
        precision: Floats,
    ) -> Self:
        """Under the likeliest of the `priors`, each a standard deviation for every column."""
        weighted = basis.T * precision
        gram, target = (weighted @ basis).toarray(), weighted @ (observed / mean.clip(1e-300))
        fits = []
        for prior in priors:
            factor = linalg.cholesky(gram + np.diag(prior**-2), lower=True)
            coefficients = linalg.cho_solve((factor, True), target)
            evidence = target @ coefficients - 2 * np.log(prior * np.diag(factor)).sum()
            fits.append((evidence, cls(basis, prior, mean, precision, factor, coefficients)))
        return max(fits, key=lambda fit: fit[0])[1]

    def loadings(self, groups: sparse.csr_array) -> Floats:
        sums = ((groups * self.mean) @ self.basis).toarray().T
        return np.asarray(linalg.solve_triangular(self.factor, sums, lower=True))

    def weights(self, group: Bools) -> Floats:
        pull = linalg.cho_solve((self.factor, True), (group * self.mean) @ self.basis)
        return np.asarray(self.precision * (self.basis @ pull) / self.mean.clip(1e-300))

    def left_out(self, observed: Floats) -> Placebos:
        """The busiest untreated units, each estimated without its own count."""
        units = np.argsort(-self.precision, kind="stable")[:_MOST_PLACEBOS]
        units = units[self.precision[units] > 0]
        rows, mean = self.basis[units], self.mean[units]
        covariance = linalg.cho_solve((self.factor, True), np.eye(len(self.factor)))
        leverage = self.precision[units] * (rows * (rows @ covariance)).sum(axis=1)
        ratio = (rows @ self.coefficients - leverage * observed[units] / mean) / (1 - leverage)
        return Placebos(units, observed[units], mean * ratio.clip(min=_LEAST_RATIO))


def _traits(
    panel: Panel, origin: int, shares: Floats, busy: Floats, controls: Bools
) -> sparse.csr_array:
    """[unit, trait]: a constant, two of busyness, and what else may put a forecast out."""
    history, area = panel.history(origin), panel.units.area
    busier = (busy - _quantile(busy, 0.5, shares)).clip(min=0)
    mixes = [one / (one + shares) for one in (history.recent, history.usual, history.others)]
    around = np.log(history.around / area + 0.1 / area.sum())
    traits = np.column_stack([busy, busier, *mixes, around])
    traits -= shares @ traits
    traits /= np.sqrt(shares @ traits**2).clip(min=0.1)
    # A place that is busier than any untreated one fares as the busiest of them do.
    traits = traits.clip(traits[controls].min(axis=0), traits[controls].max(axis=0))
    return sparse.csr_array(np.column_stack([np.ones(len(shares)), traits]))


def _quantile(values: Floats, level: float, weights: Floats) -> float:
    return float(np.quantile(values, level, weights=weights, method="inverted_cdf"))


def _regions(units: Units) -> list[sparse.csr_array]:
    """[unit, knot] for a fine and a coarse lattice: the weights that interpolate between knots."""
    side, found = units.tiling.side, []
    spacing = max(_KNOT_METRES, _KNOT_TILES * side, side * math.sqrt(units.area.sum() / _KNOTS))
    corners = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    for apart in spacing, _COARSER * spacing:
        position = (units.centre - units.tiling.corner)[:, None] / apart
        knots = np.floor(position) + corners
        weights = (1 - np.abs(position - knots)).prod(axis=2)
        weights /= np.linalg.norm(weights, axis=1, keepdims=True)
        knot = np.unique(knots @ [1, 2**20], return_inverse=True)[1].ravel()
        found.append(sparse.csr_array((weights.ravel(), (np.arange(len(units)).repeat(4), knot))))
    return found


def _spread(placebos: Placebos) -> tuple[float, float]:
    """The dispersion and drift of the negative binomial that fits the placebos' errors best."""
    count, mean = placebos.observed, placebos.expected

    def cost(logs: Floats) -> float:
        excess = np.exp(logs[0]) + np.exp(logs[1]) * mean
        shape = mean / excess
        fit = gammaln(count + shape) - gammaln(shape) + count * np.log(excess)
        fit -= (count + shape) * np.log1p(excess)
        return float(((logs - np.log(_TYPICAL)) ** 2).sum() / 2 - fit.sum())

    start: Floats = np.log(_TYPICAL)
    best = minimize(cost, start, method="Nelder-Mead", options={"xatol": 0.05, "fatol": 0.1})
    return 1 + math.exp(best.x[0]), math.exp(best.x[1])

"""How many incidents there will be in all. Models give only shares; this turns them into counts.

    N_m ~ Poisson(days_m · exp f_m),   f = level (a random walk) + season + noise

days_m counts only the days that the data covers. For days, the season includes the day of the week.
The three terms are Gaussian, so given their scales f is a Gaussian process, fitted by Laplace's
method (Rasmussen and Williams, "Gaussian Processes for Machine Learning", section 3.4). Forecasts
average over a grid of scales, weighted by how well each explains the past.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd
from scipy.special import softmax

from crimetopics.arrays import Floats, Ints
from crimetopics.incidents.periods import YEAR_DAYS, Calendar

_MOST_PERIODS = {"month": 72, "week": 130, "day": 140}
_NEWTON_STEPS = 50
# Standard deviations on the log scale: the level's monthly step, the season and the noise.
_SCALES = np.array(
    list(product(np.geomspace(0.005, 0.3, 8), (0.01, 0.04, 0.1, 0.25), np.geomspace(0.01, 0.6, 8)))
)
# Their prior is log-normal, a factor of e either side of these.
_TYPICAL_SCALES = (0.04, 0.06, 0.06)
_HARMONICS = (1, 2, 3)


@dataclass(frozen=True)
class _Fit:
    log_evidence: float
    mean: Floats
    covariance: Floats


def draw_rates(
    past: Calendar, totals: Ints, future: pd.PeriodIndex, size: int, rng: np.random.Generator
) -> Floats:
    """Draws[size, future] of each future period's Poisson mean, given the past periods' totals."""
    # Zeros before a category came into use say nothing of its level.
    used = np.flatnonzero(past.observed & (np.cumsum(totals) > 0))[-_MOST_PERIODS[past.unit.name] :]
    periods, counts = pd.PeriodIndex(past.periods[used].append(future)), totals[used].astype(float)
    starts = periods.start_time.to_numpy("datetime64[D]").astype(float)
    days = np.append(past.days[used], past.unit.days_in(future))
    offsets = np.log(days * (counts.sum() + 0.5) / days[: len(counts)].sum())

    years = (starts + days / 2 - starts[0]) / YEAR_DAYS
    apart = years[:, None] - years
    season = sum(np.cos(2 * np.pi * harmonic * apart) / harmonic**2 for harmonic in _HARMONICS)
    if past.unit.name == "day":
        season += (starts[:, None] - starts) % 7 == 0
    terms = np.array([12 * np.minimum.outer(years, years), season, np.eye(len(years))])
    # The added 4 leaves the overall level free.
    fits = [_fit(4 + np.einsum("t,tij->ij", s**2, terms), offsets, counts) for s in _SCALES]
    log_priors = -0.5 * (np.log(_SCALES / _TYPICAL_SCALES) ** 2).sum(axis=1)
    shares = rng.multinomial(size, softmax([fit.log_evidence for fit in fits] + log_priors))
    draws = [
        rng.multivariate_normal(fit.mean, fit.covariance, share, method="cholesky")
        for fit, share in zip(fits, shares, strict=True)
    ]
    return np.exp(np.concatenate(draws))


def _fit(covariance: Floats, offsets: Floats, counts: Floats) -> _Fit:
    """The log means of the periods after those of `counts`, under this prior covariance."""
    n = len(counts)
    past, cross, base = covariance[:n, :n], covariance[n:, :n], offsets[:n]
    mode = np.log(counts + 0.5) - base
    for _ in range(_NEWTON_STEPS):
        rates = np.exp(base + mode)
        noisy = past + np.diag(1 / rates)
        weights = np.linalg.solve(noisy, mode + counts / rates - 1)
        step = past @ weights - mode
        mode += step.clip(max=2)
        if np.abs(step).max() < 1e-7:
            break
    log_likelihood = counts @ mode - rates.sum()
    log_volume = np.linalg.slogdet(noisy)[1] + np.log(rates).sum()
    # With few incidents the posterior is skewed, and its mean lies below its mode.
    variances = (1 - np.diag(np.linalg.inv(noisy)) / rates) / rates
    skew = np.linalg.solve(noisy, variances / 2)
    return _Fit(
        float(log_likelihood - 0.5 * (weights @ mode + log_volume)),
        offsets[n:] + cross @ (weights - skew),
        covariance[n:, n:] - cross @ np.linalg.solve(noisy, cross.T),
    )

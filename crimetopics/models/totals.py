"""How many incidents there will be in all. Models give only shares; this turns them into counts.

    N_m ~ Poisson(days_m · exp f_m),   f = level (a random walk) + season + noise

days_m counts only the days that the data covers. For days, the season includes the day of the week.
The three terms are Gaussian, so given their scales f is a Gaussian process, fitted by Laplace's
method (Rasmussen and Williams, "Gaussian Processes for Machine Learning", section 3.4). Forecasts
average over a grid of scales, weighted by how well each explains the past.
"""

from itertools import product

import numpy as np
import pandas as pd
from scipy.linalg.lapack import dposv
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
    n = len(counts)
    modes, log_weights = [], -0.5 * (np.log(_SCALES / _TYPICAL_SCALES) ** 2).sum(axis=1)
    mode, known = np.log(counts + 0.5) - offsets[:n], terms[:, :n, :n].copy()
    for index, scales in enumerate(_SCALES):
        # Neighbours in the grid have like modes, so each search starts from the last.
        mode, log_evidence = _find_mode(_prior(scales, known), offsets[:n], counts, mode)
        modes.append(mode)
        log_weights[index] += log_evidence
    shares = rng.multinomial(size, softmax(log_weights))
    draws = [
        rng.multivariate_normal(
            *_predict(_prior(scales, terms), offsets, counts, mode), share, method="cholesky"
        )
        for scales, mode, share in zip(_SCALES, modes, shares, strict=True)
        if share
    ]
    return np.exp(np.concatenate(draws))


def _prior(scales: Floats, terms: Floats) -> Floats:
    """The covariance of f. The added 4 leaves the overall level free."""
    return np.asarray(4 + np.einsum("t,tij->ij", scales**2, terms))


def _find_mode(
    covariance: Floats, offsets: Floats, counts: Floats, mode: Floats
) -> tuple[Floats, float]:
    """The likeliest f of the past, by Newton's method from `mode`, and the log evidence."""
    for _ in range(_NEWTON_STEPS):
        rates = np.exp(offsets + mode)
        factor, weights, _ = dposv(covariance + np.diag(1 / rates), mode + counts / rates - 1)
        step = covariance @ weights - mode
        mode = mode + step.clip(max=2)
        if np.abs(step).max() < 1e-7:
            break
    log_volume = 2 * np.log(factor.diagonal()).sum() + np.log(rates).sum()
    return mode, float(counts @ mode - rates.sum() - 0.5 * (weights @ mode + log_volume))


def _predict(
    covariance: Floats, offsets: Floats, counts: Floats, mode: Floats
) -> tuple[Floats, Floats]:
    """The mean and covariance of the log means of the periods after those of `counts`."""
    n = len(counts)
    rates, cross = np.exp(offsets[:n] + mode), covariance[n:, :n]
    precision = np.linalg.inv(covariance[:n, :n] + np.diag(1 / rates))
    # With few incidents the posterior is skewed, and its mean lies below its mode.
    variances = (1 - precision.diagonal() / rates) / rates
    weights = precision @ (mode + counts / rates - 1 - variances / 2)
    return offsets[n:] + cross @ weights, covariance[n:, n:] - cross @ precision @ cross.T

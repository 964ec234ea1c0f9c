"""Rank-normalised split R-hat and the bulk effective sample size, of draws[chain, draw].

Vehtari, Gelman, Simpson, Carpenter and Bürkner, "Rank-normalization, folding, and localization"
(Bayesian Analysis, 2021). The tests hold both to ArviZ's, which takes a second to import.
"""

import numpy as np
from scipy.special import ndtri

from crimetopics.arrays import Floats


def rhat(draws: Floats) -> float:
    """The larger of the R-hats of the draws' location and of their spread."""
    halves = _split(draws)
    folded = np.abs(halves - np.median(halves))
    variances = (_variances(_normal_scores(one)) for one in (halves, folded))
    return max(float(np.sqrt(pooled / within)) for within, pooled in variances)


def effective_samples(draws: Floats) -> float:
    """By Geyer's initial monotone sequence: pairs of lags count while their sum is positive."""
    scores = _normal_scores(_split(draws))
    length, (within, pooled) = scores.shape[1], _variances(scores)
    spectra = np.fft.rfft(scores - scores.mean(axis=1, keepdims=True), 2 * length)
    covariances = np.fft.irfft((np.abs(spectra) ** 2).mean(axis=0))[:length] / length
    correlations = np.append(1, 1 - (within - covariances[1:]) / pooled)
    pairs = correlations[: (length - 1) // 2 * 2].reshape(-1, 2).sum(axis=1)
    end = np.append(pairs[:-1] > 0, False).argmin()
    last = correlations[2 * end] if pairs[end] >= 0 else max(correlations[2 * end], 0)
    draws_for_one = 2 * np.minimum.accumulate(pairs[:end]).sum() + last - 1
    return float(scores.size / max(draws_for_one, 1 / np.log10(scores.size)))


def _split(draws: Floats) -> Floats:
    half = draws.shape[1] // 2
    return np.vstack([draws[:, :half], draws[:, -half:]])


def _normal_scores(values: Floats) -> Floats:
    """The normal quantile of each value's rank. Ties share the mean of their ranks."""
    _, which, ties = np.unique(values.ravel(), return_inverse=True, return_counts=True)
    ranks = np.cumsum(ties) - (ties - 1) / 2
    return np.asarray(ndtri((ranks - 3 / 8) / (values.size + 1 / 4))[which].reshape(values.shape))


def _variances(draws: Floats) -> tuple[float, float]:
    """The mean variance within chains, and an estimate of the posterior's from all of them."""
    within, length = draws.var(axis=1, ddof=1).mean(), draws.shape[1]
    return within, within * (1 - 1 / length) + draws.mean(axis=1).var(ddof=1)

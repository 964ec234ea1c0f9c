"""The measures of Virtanen and Girolami (NeurIPS 2019), in nats.

Each takes `expected` (q) and `observed` (p) at any scale, one number to a cell or term.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import rel_entr

from crimetopics.arrays import Floats
from crimetopics.metrics.checks import amounts, normalised
from crimetopics.sampling.mixture import check_lambda, mix

# The paper adds a small number to the counts, and does not say which.
COUNT_FLOOR = 1e-40


def kl_recall(expected: ArrayLike, observed: ArrayLike) -> float:
    """−KL(p, q): 0 at best, and −inf if anything came where nothing was expected."""
    q, p = _distributions(expected, observed)
    return -float(rel_entr(p, q).sum())


def kl_precision(expected: ArrayLike, observed: ArrayLike) -> float:
    """−KL(q, p), with 1e-40 added to each count. That sets its level: compare differences only."""
    q, _ = _distributions(expected, observed)
    counts = np.asarray(observed, float) + COUNT_FLOOR
    return -float(rel_entr(q, counts / counts.sum()).sum())


def l1_distance(expected: ArrayLike, observed: ArrayLike) -> float:
    """Σ |q − p|, from 0 to 2."""
    q, p = _distributions(expected, observed)
    return float(np.abs(q - p).sum())


def k_divergence(expected: ArrayLike, observed: ArrayLike, lam: float) -> float:
    """KL(p, (1 − λ) q + λ p), from 0 to −log λ."""
    check_lambda(lam)
    q, p = _distributions(expected, observed)
    return float(rel_entr(p, mix(q, p, lam)).sum())


def _distributions(expected: ArrayLike, observed: ArrayLike) -> tuple[Floats, Floats]:
    q, p = amounts(expected=expected, observed=observed)
    return normalised("expected", q), normalised("observed", p)

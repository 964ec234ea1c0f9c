"""How surprising a place's last spell is, given its total and how unevenly its past ran.

With no change, a place's total is split between the spells as a Dirichlet-multinomial around the
force's shares. Its dispersion, the variance as a multiple of Poisson's, is not estimated but
averaged over: a few spells say little about it, and the far tail depends on it most.
"""

import numpy as np
from scipy.special import betaln, gammaln

from crimetopics.arrays import Bools, Floats, Ints

# The dispersions considered, less one: from nearly Poisson to a few huge bursts.
_EXCESS = 2.0 ** np.arange(-5, 10)
# Places whose totals lie within this factor share a prior.
_SIMILAR = 4
# A prior starts as this many places spread over all dispersions, so that none is ruled out.
_DOUBT = 4
_EM_STEPS = 100


def dispersion_weights(counts: Ints, shares: Floats) -> Floats:
    """The posterior [place, dispersion], from all but the last spell of counts[place, spell]."""
    totals, past = counts.sum(axis=1), counts[:, :-1]
    log_likelihood = np.empty((len(counts), len(_EXCESS)))
    for column, excess in enumerate(_EXCESS):
        shapes = np.outer(totals / excess, shares[:-1])
        each = _log_rising(shapes, past).sum(axis=1)
        log_likelihood[:, column] = each - _log_rising(shapes.sum(axis=1), past.sum(axis=1))
    weights: Floats = np.exp(log_likelihood - log_likelihood.max(axis=1, keepdims=True))

    band = np.floor(np.emath.logn(_SIMILAR, totals / totals.min()) + 1e-9)
    for similar in band == np.unique(band)[:, None]:
        weights[similar] *= _prior(weights[similar])
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


def tail_chance(recent: Ints, totals: Ints, share: float, rising: Bools, weights: Floats) -> Floats:
    """The chance of so many of each total in the last spell, or of so few where not `rising`."""
    chances = np.empty(len(totals))
    # Places with one total share their distributions, and most totals are near a few sizes.
    for total in np.unique(totals):
        same = np.flatnonzero(totals == total)
        masses = _beta_binomial(total, share)
        at_most, at_least = masses.cumsum(axis=0), masses[::-1].cumsum(axis=0)[::-1]
        tails = np.where(rising[same, None], at_least[recent[same]], at_most[recent[same]])
        chances[same] = (tails * weights[same]).sum(axis=1)
    return chances


def _beta_binomial(total: int, share: float) -> Floats:
    """The probabilities [count, dispersion] of 0 to `total`, each from the one before."""
    inside, outside = share * total / _EXCESS, (1 - share) * total / _EXCESS
    count = np.arange(total)[:, None]
    steps = (total - count) * (count + inside) / ((count + 1) * (total - count - 1 + outside))
    of_none = betaln(inside, outside + total) - betaln(inside, outside)
    return np.asarray(np.exp(np.vstack([of_none, np.log(steps)]).cumsum(axis=0)))


def _log_rising(start: Floats, steps: Ints) -> Floats:
    return np.asarray(gammaln(start + steps) - gammaln(start))


def _prior(likelihood: Floats) -> Floats:
    """The mix of dispersions that explains likelihood[place, dispersion], by EM."""
    prior = np.ones(len(_EXCESS))
    for _ in range(_EM_STEPS):
        evidence = np.einsum("pd,d->p", likelihood, prior)
        prior = prior * np.einsum("pd,p->d", likelihood, 1 / evidence) + _DOUBT / len(_EXCESS)
    return np.asarray(prior / prior.sum())

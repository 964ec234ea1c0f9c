"""How surprising a place's last time window is, given its total and how bursty it is.

With no change, a place's total is split between the windows as a Dirichlet-multinomial around the
force's shares, and so is each window between its parts. The place's dispersion, which is its
variance as a multiple of Poisson's, shows in both splits. It is averaged over and not estimated,
because the far tail depends on it most. Serial correlation makes windows vary more than their parts
imply, by a factor that is measured on all places of a similar size.
"""

import numpy as np
from scipy import sparse
from scipy.special import betaln, fdtri, gammaln

from crimetopics.arrays import Bools, Floats, Ints
from crimetopics.geometry import distinct_rows

# The dispersions considered: from nearly Poisson to a few huge bursts.
_DISPERSIONS = 1 + 2.0 ** np.arange(-4, 10)
# Places whose totals lie within this factor are of a similar size.
_SIMILAR = 4
# A prior starts as this many places spread over all dispersions, so that none is ruled out.
_DOUBT = 4
_EM_STEPS = 100
# Over the root of the number of places, about one standard error of the log of their median ratio.
_MARGIN = 1.5
# A part this many Poisson standard deviations above the rest of its window is a burst.
_BURST = 2
# Stands in for the share or count of nothing, where a ratio or a gamma function needs one.
_TINY = 1e-12


def discoveries(p_values: Floats, rate: float) -> Bools:
    """Which tests pass at a false discovery rate, by Benjamini and Hochberg's rule."""
    ordered = np.sort(p_values)
    passing = ordered[ordered * len(ordered) <= rate * np.arange(1, len(ordered) + 1)]
    return np.asarray(p_values <= passing.max(initial=-1))


def last_window_p_values(counts: Ints, force: Floats, rising: Bools, wanted: Bools) -> Floats:
    """The chance of a last window so high, or so low where not `rising`, and 1 where not `wanted`.

    `counts` is [place, window, part], and `force` has the share of each [window, part].
    """
    sizes = counts.sum(axis=(1, 2))
    band = np.floor(np.emath.logn(_SIMILAR, sizes / sizes.min()) + 1e-9)
    windows, shares = _without_bursts(counts, force).sum(axis=2), force.sum(axis=1)
    totals, p_values = windows.sum(axis=1), np.ones(len(counts))
    for similar in band == np.unique(band[wanted])[:, None]:
        between = _DISPERSIONS * _persistence(counts[similar], force)
        weights = _posterior(_log_likelihood(counts[similar], force, between))[wanted[similar]]
        places = np.flatnonzero(similar & wanted)
        for total in np.unique(totals[places]):
            same = totals[places] == total
            masses, last = beta_binomial(total, shares[-1], between), windows[places[same], -1]
            at_most, at_least = masses.cumsum(axis=0), masses[::-1].cumsum(axis=0)[::-1]
            tails = np.where(rising[places[same], None], at_least[last], at_most[last])
            p_values[places[same]] = (tails * weights[same]).sum(axis=1)
    return p_values


def _without_bursts(counts: Ints, force: Floats) -> Ints:
    """The counts, with each part cut back to what the rest of its window makes plausible.

    A place's calm past is no proof against one night's run of offences, nor is such a run a trend.
    """
    rest = force.sum(axis=1, keepdims=True) - force
    implied = (counts.sum(axis=2, keepdims=True) - counts) * force / np.maximum(rest, _TINY)
    most = np.where(rest > _TINY, np.ceil(implied + _BURST * np.sqrt(implied + 1)), np.inf)
    return np.asarray(np.minimum(counts, most), np.int64)


def _persistence(counts: Ints, force: Floats) -> float:
    """How much more the typical place varies between its past windows than within its windows."""
    between, between_df = _pearson(counts.sum(axis=2)[:, :-1], force.sum(axis=1)[:-1])
    within, within_df = (each.sum(axis=1) for each in _pearson(counts, force))
    known = (between_df > 0) & (within > 0)
    if not known.any():
        return 1.0
    ratios = (between * within_df)[known] / (within * between_df)[known]
    by_chance = fdtri(between_df[known], within_df[known], 0.5)
    # Too low a factor costs more than too high, and a small town has few places to measure it on.
    margin = np.exp(_MARGIN / np.sqrt(known.sum()))
    return max(1.0, float(np.median(ratios / by_chance) * margin))


def _pearson(counts: Ints, shares: Floats) -> tuple[Floats, Floats]:
    """The chi-squared of each split along the last axis, and its degrees of freedom."""
    expected = counts.sum(axis=-1, keepdims=True) * shares / shares.sum(axis=-1, keepdims=True)
    squares = (counts - expected) ** 2 / np.maximum(expected, _TINY)
    return squares.sum(axis=-1), np.maximum((expected > 0).sum(axis=-1) - 1.0, 0)


def _log_likelihood(counts: Ints, force: Floats, between: Floats) -> Floats:
    """[place, dispersion], from all but the last window's size, which is what is to be tested."""
    windows, shares = counts.sum(axis=2), force.sum(axis=1)
    of_windows = np.outer(windows.sum(axis=1), shares[:-1])
    of_parts = windows[:, :, None] * force / shares[:, None]
    across = _log_splits(windows[:, :-1], of_windows, between)
    return across + _log_splits(counts, of_parts, _DISPERSIONS)


def _log_splits(counts: Ints, means: Floats, dispersions: Floats) -> Floats:
    """[place, dispersion]: the log probability of a place's splits along the last axis.

    Each is a Dirichlet-multinomial's, but for a term that is the same at every dispersion.
    """
    of_totals = _log_rising(counts.sum(axis=-1), means.sum(axis=-1), dispersions)
    return _log_rising(counts, means, dispersions) - of_totals


def _log_rising(counts: Ints, means: Floats, dispersions: Floats) -> Floats:
    """[place, dispersion]: each place's Σ log Γ(shape + count) / Γ(shape). Many terms recur."""
    pairs, pair = distinct_rows(np.column_stack([means.ravel(), counts.ravel()]))
    shapes = np.maximum(pairs[:, :1] / (dispersions - 1), _TINY)
    starts = np.arange(len(counts) + 1) * counts[0].size
    terms = sparse.csr_array((np.ones(len(pair)), pair, starts))
    return np.asarray(terms @ (gammaln(shapes + pairs[:, 1:]) - gammaln(shapes)))


def _posterior(log_likelihood: Floats) -> Floats:
    """Weights [place, dispersion], under the prior that best explains these places, by EM."""
    likelihood = np.exp(log_likelihood - log_likelihood.max(axis=1, keepdims=True))
    prior = np.ones(len(_DISPERSIONS))
    for _ in range(_EM_STEPS):
        evidence = np.einsum("pd,d->p", likelihood, prior)
        prior = prior * np.einsum("pd,p->d", likelihood, 1 / evidence) + _DOUBT / len(prior)
    weights = likelihood * prior
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


def beta_binomial(total: int, share: float, dispersions: Floats) -> Floats:
    """The probabilities [count, dispersion] of 0 to `total`, each from the one before."""
    inside, outside = np.outer([share, 1 - share], total / (dispersions - 1))
    count = np.arange(total)[:, None]
    steps = (total - count) * (count + inside) / ((count + 1) * (total - count - 1 + outside))
    of_none = betaln(inside, outside + total) - betaln(inside, outside)
    return np.asarray(np.exp(np.vstack([of_none, np.log(steps)]).cumsum(axis=0)))

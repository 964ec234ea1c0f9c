"""Match topics across chains, and measure how well each recurs."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from scipy.optimize import linear_sum_assignment

from crimetopics.arrays import Floats, Floats32, Ints

# A topic is stable if its stability, which runs from 0 to 1, is at least this.
STABLE = 0.8


def matched(likeness: Floats) -> tuple[Ints, Floats]:
    """Pair two chains' topics one to one. Give each of the first's partner, and their likeness."""
    own, partner = linear_sum_assignment(likeness, maximize=True)
    return partner, likeness[own, partner]


def recurrence(members: Sequence[Floats32 | Floats]) -> Floats:
    """[chain, K]: each topic's mean agreement with its partners in the other chains.

    Each chain gives memberships[N, K] of the same incidents. Two topics agree as far as they take
    the same ones: twice their covariance over the sum of their variances.
    """
    centred = [(one - one.mean(axis=0)).astype(float) for one in members]
    spreads = [np.einsum("nk,nk->k", one, one) + 1e-9 for one in centred]
    total = np.zeros((len(centred), len(spreads[0])))
    for first, second in combinations(range(len(centred)), 2):
        products = np.einsum("nk,nj->kj", centred[first], centred[second])
        partner, agreement = matched(2 * products / np.add.outer(spreads[first], spreads[second]))
        total[first] += agreement
        total[second, partner] += agreement
    return np.asarray((total / (len(centred) - 1)).clip(0, 1))

"""How much more than Poisson's a disc's count varies, as a series' own past shows.

The past is cut into blocks as long as the window. Each incident then has some companions in its
disc and block, beyond those that shuffled dates would give it. Their mean number is the dispersion
less 1, whether they come of sprees or of rates that wander.
"""

import numpy as np

from crimetopics.analysis.discs import Discs
from crimetopics.arrays import Floats, Ints, Ints32

# A band of discs has half the say with so many incidents, and a single disc with so many.
_CREDIBLE_BAND, _CREDIBLE_DISC = 30, 100
# Companions come mostly from a few large bursts, so the tail is heavier than their mean implies.
# The margin for that grows to a doubling, which it reaches at this mean.
_BURSTY = 0.3
_MOST_CORRELATION = 0.9


def dispersions_in(discs: Discs, cells: Ints, blocks: Ints, wanted: Ints, sizes: Ints32) -> Floats:
    """Those of the `wanted` discs, whose `sizes` take in the window that is tested.

    `cells` and `blocks` are those of the earlier incidents. A disc is taken to be as bursty as the
    most bursty of: discs of its radius or less, those of its radius and size, and itself.
    """
    totals, pairs = discs.count_pairs(cells, blocks)
    by_chance = float(((np.bincount(blocks) / len(blocks)) ** 2).sum())
    others = (totals - 1.0).clip(0)
    excess = (2 * pairs - by_chance * totals * others) / max(1 - by_chance, 0.1)
    # In a busy disc, the pairs of chance drown the rest.
    weights = (1 + by_chance * totals) ** -2
    companions, overall = np.zeros(len(wanted)), 1e-6
    for radius, same in discs.by_radius():
        overlap = totals[same].sum() / len(cells)
        seen, incidents = ((one[same] * weights[same]).sum() for one in (excess, others))
        overall = max(overall, seen / (incidents + overlap))
        if (some := discs.radii[wanted] == radius).any():
            bands = _bands(totals[same]), _bands(sizes[some])
            usual = _by_band(*bands, excess[same] / overlap, others[same] / overlap, overall)
            own = excess[wanted[some]] + _CREDIBLE_DISC * usual
            companions[some] = np.maximum(usual, own / (totals[wanted[some]] + _CREDIBLE_DISC))
    companions *= 1 + (companions / _BURSTY).clip(max=1) ** 2
    return np.asarray(1 + companions / (1 - (companions / sizes).clip(max=_MOST_CORRELATION)))


def _bands(sizes: Ints32) -> Ints:
    return np.asarray(2 * np.log2(sizes.clip(1)), np.int64)


def _by_band(bands: Ints, wanted: Ints, excess: Floats, incidents: Floats, least: float) -> Floats:
    """The mean in each wanted band of sizes. One with few incidents leans on the band below.

    Where a category is rare, a disc that has seven incidents mostly had them in one spree.
    """
    means, length = [least], wanted.max() + 1
    sums = (np.bincount(bands, one, length) for one in (excess, incidents))
    for seen, size in zip(*sums, strict=True):
        means.append(max((seen + _CREDIBLE_BAND * means[-1]) / (size + _CREDIBLE_BAND), least))
    return np.array(means)[wanted + 1]

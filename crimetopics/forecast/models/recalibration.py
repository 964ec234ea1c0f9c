"""Turn the sharpened maps of λ > 0 into shares that can be read as counts.

At λ > 0 the topics keep only the strongest places, and even the mixture with the past map
overstates them. A rising curve from the mixture's density to the density that then came, learnt
on months that the mixture has not seen, corrects the shares and keeps their order.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import isotonic_regression

from crimetopics.arrays import Floats

_MOST_BINS, _INCIDENTS_A_BIN = 20, 50


@dataclass(frozen=True)
class Recalibration:
    """Knots of the curve: the logarithms of predicted and of observed share per square metre."""

    predicted: Floats
    observed: Floats

    @classmethod
    def fit(cls, shares: Floats, counts: Floats, areas: Floats) -> Self:
        """Learn from predicted shares[D] and the counts[D] that followed."""
        order = np.argsort(shares / areas, kind="stable")
        # Bins by area alone would blur the hotspots, and by share alone the quiet ground.
        mass = (shares + areas / areas.sum())[order] / 2
        n_bins = np.clip(counts.sum() // _INCIDENTS_A_BIN, 2, _MOST_BINS)
        _, bins = np.unique(
            ((np.cumsum(mass) - mass / 2) * n_bins).astype(int), return_inverse=True
        )
        share, count, area = (
            np.bincount(bins, values[order]) for values in (shares, counts, areas)
        )
        rising = isotonic_regression((count + 0.5) / (count + 0.5).sum() / area, weights=area)
        firsts = rising.blocks[:-1]
        return cls(
            np.log(np.add.reduceat(share, firsts) / rising.weights), np.log(rising.x[firsts])
        )

    def apply(self, shares: Floats, areas: Floats) -> Floats:
        """The corrected shares[D]. The curve is flat below its knots and proportional above."""
        density = np.log(shares / areas)
        beyond = np.maximum(density - self.predicted[-1], 0)
        corrected = areas * np.exp(np.interp(density, self.predicted, self.observed) + beyond)
        return np.asarray(corrected / corrected.sum())

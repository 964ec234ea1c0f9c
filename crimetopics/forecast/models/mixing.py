"""Fit the weights of a mixture of maps to the incidents that followed them, by EM."""

import numpy as np

from crimetopics.arrays import Floats

# Spread over the maps, this many imaginary incidents keep every weight above zero.
_PSEUDO_INCIDENTS = 3.0


def fit_weights(
    values: Floats, counts: Floats, exposures: Floats, steps: int
) -> tuple[Floats, float]:
    """The weights w[J] and their log likelihood, where a cell's count is Poisson.

    values[J, n] holds each map's value in the n cells that had incidents, and counts[n] how many.
    exposures[J] is each map's sum over all cells, times the incidents that there were to place.
    For maps that sum to 1, so do the weights.
    """
    prior = _PSEUDO_INCIDENTS / len(exposures)
    scale = counts.sum() / (counts.sum() + _PSEUDO_INCIDENTS) / np.maximum(exposures, 1e-300)
    usable = exposures > 0
    weights = usable * counts.sum() / exposures.sum()
    # einsum, unlike BLAS, sums in one order however many threads the machine offers.
    for _ in range(steps):
        credit = np.einsum("jn,n->j", values, counts / np.einsum("j,jn->n", weights, values))
        weights = usable * (weights * credit + prior) * scale
    return weights, float((counts * np.log(np.einsum("j,jn->n", weights, values))).sum())

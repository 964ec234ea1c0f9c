"""Fit the weights of a mixture of maps to the incidents that followed them, by EM."""

import numpy as np

from crimetopics.arrays import Floats, Floats32
from crimetopics.sampling.core.jit import kernel

# Spread over the maps, this many imaginary incidents keep every weight above zero.
_PSEUDO_INCIDENTS = 3.0
# Cells are summed in blocks, which stay in the processor's cache between the two halves of a step.
_BLOCK = 256


def fit_weights(
    values: Floats | Floats32, counts: Floats, exposures: Floats, steps: int
) -> tuple[Floats, float]:
    """The weights w[J] and their log likelihood, where a cell's count is Poisson.

    values[J, n] holds each map's value in the n cells that had incidents, and counts[n] how many.
    exposures[J] is each map's sum over all cells, times the incidents that there were to place.
    For maps that sum to 1, so do the weights.
    """
    prior = _PSEUDO_INCIDENTS / len(exposures)
    usable = exposures > 0
    scale = usable * counts.sum() / (counts.sum() + _PSEUDO_INCIDENTS) / exposures.clip(1e-300)
    weights = usable * counts.sum() / exposures.sum()
    # Subnormal numbers are slow. Cells without incidents fill the last block.
    spare = -len(counts) % _BLOCK
    blocks = np.empty(((len(counts) + spare) // _BLOCK, len(values), _BLOCK), np.float32)
    for j, one in enumerate(values):
        blocks[:, j] = np.append(one.clip(1e-25), np.ones(spare)).reshape(-1, _BLOCK)
    observed = np.pad(counts.astype(np.float32), (0, spare)).reshape(-1, _BLOCK)
    for _ in range(steps):
        weights = (weights * _credit(blocks, observed, weights) + prior) * scale
    # einsum, unlike BLAS, sums in one order however many threads the machine offers.
    return weights, float((counts * np.log(np.einsum("j,jn->n", weights, values))).sum())


@kernel
def _credit(values: Floats32, counts: Floats32, weights: Floats) -> Floats:
    """Each map's Σ value · count / mixture, from values[block, J, cell] and counts[block, cell]."""
    credit, ratios = np.zeros(len(weights)), np.empty(_BLOCK, np.float32)
    for block in range(len(values)):
        ratios[:] = 0
        for j in range(len(weights)):
            weight = np.float32(weights[j])
            for n in range(_BLOCK):
                ratios[n] += weight * values[block, j, n]
        for n in range(_BLOCK):
            ratios[n] = counts[block, n] / ratios[n]
        for j in range(len(weights)):
            total = np.float32(0)
            for n in range(_BLOCK):
                total += values[block, j, n] * ratios[n]
            credit[j] += total
    return credit

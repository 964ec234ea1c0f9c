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
    size = -(-len(counts) // _BLOCK) * _BLOCK
    padded, observed = np.ones((len(values), size), np.float32), np.zeros(size, np.float32)
    padded[:, : len(counts)], observed[: len(counts)] = values, counts
    blocks = np.maximum(padded.reshape(len(values), -1, _BLOCK).swapaxes(0, 1), 1e-25, order="C")
    _improve(weights, blocks, observed.reshape(-1, _BLOCK), prior, scale, steps)
    # einsum, unlike BLAS, sums in one order however many threads the machine offers.
    return weights, float((counts * np.log(np.einsum("j,jn->n", weights, values))).sum())


@kernel
def _improve(
    weights: Floats, values: Floats32, counts: Floats32, prior: float, scale: Floats, steps: int
) -> None:
    """Take steps of EM, given values[block, J, cell] and counts[block, cell]."""
    ratios = np.empty(_BLOCK, np.float32)
    for _ in range(steps):
        # Each map's Σ value · count / mixture.
        credit = np.zeros(len(weights))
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
        for j in range(len(weights)):
            weights[j] = (weights[j] * credit[j] + prior) * scale[j]

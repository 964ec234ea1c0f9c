"""How well any proportions fit each period, given the maps and with the assignments summed out.

Given the assignments, a period's proportions seem far better known than they are when topics
overlap. Moves that are judged by this fit can take much longer steps.
"""

import numpy as np

from crimetopics.arrays import Floats, Floats32, Indices
from crimetopics.sampling.assignment import Tokens, in_lanes
from crimetopics.sampling.elementary import log32
from crimetopics.sampling.gmrf import Weights
from crimetopics.sampling.jit import kernel
from crimetopics.sampling.lanes import LANES, last, load, padded, repeat, running_sum
from crimetopics.sampling.walk import softmax

_BATCH = 1024


class PeriodFits:
    """`current[M]` is each period's log likelihood, up to a constant. Moves keep it in step."""

    def __init__(self, tokens: Tokens, weights: Weights, walk: Floats) -> None:
        self._tokens, self._weights = tokens, weights
        self.current = self.of(walk)

    def of(self, walk: Floats) -> Floats:
        """What `current` would be with another a[M, K]."""
        rows = in_lanes(softmax(walk) / self._weights.totals)
        return _fit(*self._tokens[:3], rows, self._weights.sites, *walk.shape)


@kernel
def _fit(
    all_periods: Indices,
    all_cells: Indices,
    all_empirical: Floats32,
    proportions: Floats32,
    weights: Floats32,
    length: int,
    topics: int,
) -> Floats:
    fits, chances, width = np.zeros(length), padded(_BATCH), len(proportions) // length
    for start in range(0, len(all_cells), _BATCH):
        periods, cells = all_periods[start : start + _BATCH], all_cells[start:]
        empirical = all_empirical[start:]
        for i in range(len(periods)):
            m, d, total = periods[i] * width, cells[i] * topics, repeat(0)
            for k in range(0, width, LANES):
                total += load(proportions, m + k) * load(weights, d + k)
            chances[i] = last(running_sum(total))
        for i in range(len(periods)):
            chances[i] = log32(chances[i] + empirical[i])
        for i in range(len(periods)):
            fits[periods[i]] += chances[i]
    return fits

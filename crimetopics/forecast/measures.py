"""Score a map against the incidents that came, on cells of any size.

Every function takes one number to a cell: `expected` at any scale, `observed` as counts, and
`areas` in any one unit. `outside` counts the incidents that fell in no cell, which are misses.
Cells are ranked by expected incidents per area, and `coverage` of the area is flagged. The last
cell, or the last group of tied cells, is taken pro rata.
"""

from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from crimetopics.arrays import Floats
from crimetopics.errors import InputError
from crimetopics.forecast.hotspots import check_coverage
from crimetopics.metrics.checks import amounts, normalised

# The log score mixes this much of the uniform map into every forecast, so that it is finite.
UNIFORM_SHARE = 0.02
# Densities this close, relatively, tie: otherwise rounding would decide their order.
_TIE = 1e-9


def hit_rate(
    expected: ArrayLike,
    observed: ArrayLike,
    areas: ArrayLike,
    coverage: float,
    *,
    outside: float = 0,
) -> float:
    """The share of all incidents that fell on flagged ground."""
    shares, counts, sizes = _checked(expected, observed, areas, outside)
    return caught(counts, Ranking(shares, sizes).flagged(coverage)) / float(counts.sum() + outside)


def pai(
    expected: ArrayLike,
    observed: ArrayLike,
    areas: ArrayLike,
    coverage: float,
    *,
    outside: float = 0,
) -> float:
    """The predictive accuracy index: the hit rate over the coverage. A uniform map has 1."""
    return hit_rate(expected, observed, areas, coverage, outside=outside) / coverage


def pei(
    expected: ArrayLike,
    observed: ArrayLike,
    areas: ArrayLike,
    coverage: float,
    *,
    outside: float = 0,
) -> float:
    """The predictive efficiency index: incidents caught, over the most that any map could catch."""
    shares, counts, sizes = _checked(expected, observed, areas, outside)
    hits, best = (caught(counts, Ranking(by, sizes).flagged(coverage)) for by in (shares, counts))
    return efficiency(hits, best)


def log_score(
    expected: ArrayLike, observed: ArrayLike, areas: ArrayLike, *, outside: float = 0
) -> float:
    """The nats that an incident gains, on average, over a uniform map."""
    shares, counts, sizes = _checked(expected, observed, areas, outside)
    gains = caught(counts, log_gains(shares, sizes)) + outside * np.log(UNIFORM_SHARE)
    return float(gains / (counts.sum() + outside))


class Ranking:
    """Cells in groups of equal density, densest first."""

    def __init__(self, values: Floats, areas: Floats) -> None:
        order = np.argsort(-values / areas)
        density = (values / areas)[order]
        self._group = np.zeros(len(areas), np.int64)
        self._group[order[1:]] = np.cumsum(density[1:] < density[:-1] * (1 - _TIE))
        self._sizes = np.bincount(self._group, areas) / areas.sum()

    def flagged(self, coverage: float) -> Floats:
        """How much of each cell is flagged, from 0 to 1."""
        check_coverage(coverage)
        left = coverage - (np.cumsum(self._sizes) - self._sizes)
        return np.asarray(np.clip(left / self._sizes, 0, 1)[self._group])


def caught(counts: Floats, credit: Floats) -> float:
    """The sum over incidents of their cell's credit."""
    return float((counts * credit).sum())


def efficiency(hits: float, best: float) -> float:
    """PEI. Where no map could catch anything, it is 0."""
    return min(hits / best, 1.0) if best else 0.0


def rates(hits: float, most: float, total: float, coverage: float) -> dict[str, float]:
    """The hit rate, PAI and PEI, given the `most` of the `total` that any map could catch."""
    return {"hit_rate": hits / total, "pai": hits / total / coverage, "pei": efficiency(hits, most)}


def cushioned(expected: Floats, areas: Floats) -> Floats:
    """A forecast's shares, with `UNIFORM_SHARE` of the uniform map mixed in."""
    uniform = areas / areas.sum()
    return np.asarray((1 - UNIFORM_SHARE) * expected / expected.sum() + UNIFORM_SHARE * uniform)


def log_gains(expected: Floats, areas: Floats) -> Floats:
    """The log score of an incident in each cell."""
    return np.asarray(np.log(cushioned(expected, areas) / areas * areas.sum()))


def _checked(
    expected: ArrayLike, observed: ArrayLike, areas: ArrayLike, outside: float
) -> tuple[Floats, Floats, Floats]:
    values, counts, sizes = amounts(expected=expected, observed=observed, areas=areas)
    if not sizes.all():
        raise InputError(f"the cell at position {sizes.argmin()} has no area. Leave it out.")
    if not isinstance(outside, Real) or not 0 <= outside < np.inf:
        raise InputError(f"outside is {outside!r}. Give a count of 0 or more.")
    if not outside:
        normalised("observed", counts)
    return normalised("expected", values), counts, sizes

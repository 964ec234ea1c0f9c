"""Measures of a map or a distribution against what was observed.

Each takes one number to a cell or term: `expected` (q) at any scale, and `observed` (p) as counts.
`areas` are the cells' sizes in any one unit, and may be lengths. `outside` counts the incidents
that fell in no cell, which are misses. Cells are ranked by expected incidents per size, and
`coverage` of the total size is flagged. The last cell, or group of tied cells, is taken pro rata.
"""

from numbers import Real

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import rel_entr

from crimetopics.arrays import Bools, Floats, Floats32
from crimetopics.errors import InputError
from crimetopics.sampling.core.mixture import mix
from crimetopics.settings.forecast import check_coverage
from crimetopics.settings.shared import check_lambda

# The paper adds a small number to the counts, and does not say which.
COUNT_FLOOR = 1e-40

# Sums of areas differ in their last bits, which must not decide whether a cell fits.
_SLACK = 1 + 1e-9

# The log score mixes this much of the uniform map into every forecast, so that it is finite.
_UNIFORM_SHARE = 0.02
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
    """The share of all incidents that fell in flagged cells."""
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
    return _efficiency(hits, best)


def log_score(
    expected: ArrayLike, observed: ArrayLike, areas: ArrayLike, *, outside: float = 0
) -> float:
    """The nats that an incident gains, on average, over a uniform map."""
    shares, counts, sizes = _checked(expected, observed, areas, outside)
    gains = caught(counts, log_gains(shares, sizes)) + outside * np.log(_UNIFORM_SHARE)
    return float(gains / (counts.sum() + outside))


def kl_recall(expected: ArrayLike, observed: ArrayLike) -> float:
    """−KL(p, q): 0 at best, and −inf if anything was observed where nothing was expected."""
    q, p = _distributions(expected, observed)
    return -float(rel_entr(p, q).sum())


def kl_precision(expected: ArrayLike, observed: ArrayLike) -> float:
    """−KL(q, p), with 1e-40 added to each count. That sets its level: compare differences only."""
    q, _ = _distributions(expected, observed)
    counts = np.asarray(observed, float) + COUNT_FLOOR
    return -float(rel_entr(q, counts / counts.sum()).sum())


def l1_distance(expected: ArrayLike, observed: ArrayLike) -> float:
    """Σ |q − p|, from 0 to 2."""
    q, p = _distributions(expected, observed)
    return float(np.abs(q - p).sum())


def k_divergence(expected: ArrayLike, observed: ArrayLike, lam: float) -> float:
    """KL(p, (1 − λ) q + λ p), from 0 to −log λ."""
    check_lambda(lam)
    q, p = _distributions(expected, observed)
    return float(rel_entr(p, mix(q, p, lam)).sum())


def flag(
    expected: Floats | Floats32, areas: Floats, coverage: float, *, quick: bool = False
) -> Bools:
    """The densest whole cells that fit within `coverage` of the area, and at least one.

    Ties go to the first cell or, if `quick`, to any.
    """
    ranked = np.argsort(-expected / areas, stable=not quick)
    fitting = np.searchsorted(np.cumsum(areas[ranked]), coverage * areas.sum() * _SLACK, "right")
    flagged = np.zeros(len(areas), bool)
    flagged[ranked[: max(fitting, 1)]] = True
    return flagged


class Ranking:
    """Cells in groups of equal density, densest first.

    A coverage is a share of the `whole`, which by default is the sum of the areas.
    """

    def __init__(self, values: Floats, areas: Floats, whole: float | None = None) -> None:
        order = np.argsort(-values / areas)
        density = (values / areas)[order]
        self._group = np.zeros(len(areas), np.int64)
        self._group[order[1:]] = np.cumsum(density[1:] < density[:-1] * (1 - _TIE))
        self._sizes = np.bincount(self._group, areas) / (whole or areas.sum())

    def flagged(self, coverage: float) -> Floats:
        """How much of each cell is flagged, from 0 to 1."""
        check_coverage(coverage)
        left = coverage - (np.cumsum(self._sizes) - self._sizes)
        return np.asarray(np.clip(left / self._sizes, 0, 1)[self._group])


def caught(counts: Floats, credit: Floats) -> float:
    """The sum over incidents of their cell's credit."""
    return float((counts * credit).sum())


def _efficiency(hits: float, best: float) -> float:
    """PEI. Where no map could catch anything, it is 0."""
    return min(hits / best, 1.0) if best else 0.0


def rates(hits: float, most: float, total: float, coverage: float) -> dict[str, float]:
    """The hit rate, PAI and PEI, given the `most` of the `total` that any map could catch."""
    return {
        "hit_rate": hits / total,
        "pai": hits / total / coverage,
        "pei": _efficiency(hits, most),
    }


def cushioned(expected: Floats, areas: Floats) -> Floats:
    """A forecast's shares, with a little of the uniform map mixed in."""
    uniform = areas / areas.sum()
    return np.asarray((1 - _UNIFORM_SHARE) * expected / expected.sum() + _UNIFORM_SHARE * uniform)


def log_gains(expected: Floats, areas: Floats) -> Floats:
    """The log score of an incident in each cell."""
    return np.asarray(np.log(cushioned(expected, areas) / areas * areas.sum()))


def _distributions(expected: ArrayLike, observed: ArrayLike) -> tuple[Floats, Floats]:
    q, p = _amounts(expected=expected, observed=observed)
    return _normalised("expected", q), _normalised("observed", p)


def _checked(
    expected: ArrayLike, observed: ArrayLike, areas: ArrayLike, outside: float
) -> tuple[Floats, Floats, Floats]:
    values, counts, sizes = _amounts(expected=expected, observed=observed, areas=areas)
    if not sizes.all():
        raise InputError(f"the cell at position {sizes.argmin()} has no area. Leave it out.")
    if not isinstance(outside, Real) or not 0 <= outside < np.inf:
        raise InputError(f"outside is {outside!r}. Give a count of 0 or more.")
    if not outside:
        _normalised("observed", counts)
    return _normalised("expected", values), counts, sizes


def _amounts(**named: ArrayLike) -> list[Floats]:
    """Each argument as a row of finite numbers, none negative, and all rows of one length."""
    rows = []
    for name, given in named.items():
        try:
            row = np.asarray(given, float)
        except (TypeError, ValueError) as error:
            raise InputError(f"{name} must hold numbers ({error}).") from error
        if row.ndim != 1 or not len(row):
            raise InputError(f"{name} has the shape {row.shape}. Give one row of numbers.")
        if (bad := np.flatnonzero(~np.isfinite(row) | (row < 0))).size:
            raise InputError(
                f"{name} has {row[bad[0]]} at position {bad[0]}. Give finite numbers of 0 or more."
            )
        rows.append(row)
    if len({len(row) for row in rows}) > 1:
        lengths = ", ".join(
            f"{name} has {len(row):,}" for name, row in zip(named, rows, strict=True)
        )
        raise InputError(
            f"the lengths differ: {lengths}. Give them in one order, with none left out."
        )
    return rows


def _normalised(name: str, row: Floats) -> Floats:
    """A row scaled to sum to 1."""
    if not row.any():
        raise InputError(f"{name} is 0 everywhere, so there is nothing to score. Leave it out.")
    return np.asarray(row / row.sum())

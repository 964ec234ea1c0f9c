"""Hotspots: the cells with the most expected incidents per area, up to a budget of area."""

from numbers import Real

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from crimetopics.arrays import Bools, Floats, Floats32, Ints
from crimetopics.errors import InputError

# Sums of areas differ in their last bits, which must not decide whether a cell fits.
_SLACK = 1 + 1e-9


def check_coverage(coverage: object) -> None:
    """Refuse a coverage outside (0, 1]."""
    if not isinstance(coverage, Real) or not 0 < float(coverage) <= 1:
        raise InputError(
            f"coverage is {coverage!r}. Give a share of the area above 0 and up to 1: 0.01 is 1%."
        )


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


def merge(flagged: Bools, adjacency: sparse.csr_array) -> list[Ints]:
    """The cells of each connected group of flagged cells."""
    cells = np.flatnonzero(flagged)
    _, group = connected_components(adjacency[cells][:, cells], directed=False)
    return np.split(cells[np.argsort(group, kind="stable")], np.cumsum(np.bincount(group))[:-1])

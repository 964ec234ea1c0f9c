"""The checks that every measure makes of its arguments."""

import numpy as np
from numpy.typing import ArrayLike

from crimetopics.arrays import Floats
from crimetopics.errors import InputError


def amounts(**named: ArrayLike) -> list[Floats]:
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


def normalised(name: str, row: Floats) -> Floats:
    """A row scaled to sum to 1."""
    if not row.any():
        raise InputError(f"{name} is 0 everywhere, so there is nothing to score. Leave it out.")
    return np.asarray(row / row.sum())

"""A share over time with its interval, as the paths that the macro `trend` of parts.html draws."""

from collections.abc import Sequence

import numpy as np

from crimetopics.arrays import Floats, Ints
from crimetopics.report.html.document import Record

_WIDTH, _HEIGHT = 480, 120


def trend(
    shares: Floats,
    steps: Ints,
    periods: Sequence[str],
    *,
    top: float | None = None,
    level: float | None = None,
) -> Record:
    """`shares` is [3, period]: the estimate, and its lower and upper ends.

    `steps` places each period, and the paths break where one is skipped. The chart ends at `top`,
    and has a dashed line at `level`.
    """
    top = top or float(shares.max())
    x = _WIDTH * (steps - steps[0]) / (steps[-1] - steps[0])
    line, lower, upper = _HEIGHT * (1 - np.minimum(shares / top, 1))
    runs = np.split(np.arange(len(steps)), np.flatnonzero(np.diff(steps) > 1) + 1)

    def points(y: Floats, run: Ints) -> str:
        return "L".join(f"{x[at]:.0f} {y[at]:.1f}" for at in run)

    at = int(np.abs(x - _WIDTH / 2).argmin())
    return {
        "line": "".join(f"M{points(line, run)}h0" for run in runs),
        "band": "".join(f"M{points(upper, run)}L{points(lower, run[::-1])}z" for run in runs),
        "level": None if level is None else round(_HEIGHT * (1 - level / top), 1),
        "top": top,
        "first": periods[0],
        "middle": periods[at] if abs(x[at] - _WIDTH / 2) < _WIDTH / 40 else None,
        "last": periods[-1],
    }

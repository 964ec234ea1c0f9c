"""A Metropolis-Hastings step that needs no tuning, for a target that is close to a normal.

Slope and curvature give a normal approximation at the current point, and the proposal is a step of
an autoregression that would keep that normal. Its correlation is drawn afresh each time. Mostly it
is negative, which overshoots the mode and so keeps a chain going the same way. Sometimes it is
near 1, which makes the step short enough for a target that the approximation fits badly.
"""

from collections.abc import Callable
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from crimetopics.arrays import Floats

State = TypeVar("State")
Numbers = TypeVar("Numbers", float, Floats)


class Point(NamedTuple, Generic[State, Numbers]):
    """A state, the log density there, its slope, and any positive guess at its curvature."""

    state: State
    log_density: float
    slope: Numbers
    curvature: Numbers


def langevin_step(
    here: Point[State, Numbers],
    visit: Callable[[Numbers], Point[State, Numbers] | None],
    rng: np.random.Generator,
) -> State | None:
    """The state to move to, or None to stay. `visit(step)` gives None for a step out of bounds."""
    correlation = -0.9 + 1.9 * rng.random() ** 4
    pull, variance = 1 - correlation, 1 - correlation**2

    noise = rng.standard_normal(getattr(here.slope, "shape", None))
    step = pull * here.slope / here.curvature + noise * (variance / here.curvature) ** 0.5
    if (there := visit(step)) is None:
        return None
    # Twice the log of the chance of proposing the step back, over that of the step itself.
    miss = step + pull * there.slope / there.curvature
    odds = (
        np.log(there.curvature / here.curvature) + noise**2 - there.curvature * miss**2 / variance
    )
    gain = there.log_density - here.log_density + (odds.sum() if odds.ndim else odds) / 2
    return there.state if gain > -rng.standard_exponential() else None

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

    def log_proposal(start: Point[State, Numbers], step: Numbers) -> float:
        miss = step - pull * start.slope / start.curvature
        terms = np.log(start.curvature) - start.curvature * miss**2 / variance
        return float(terms.sum()) / 2

    noise = rng.standard_normal(np.shape(here.slope) or None)
    step = pull * here.slope / here.curvature + noise * (variance / here.curvature) ** 0.5
    if (there := visit(step)) is None:
        return None
    gain = there.log_density - here.log_density
    gain += log_proposal(there, -step) - log_proposal(here, step)
    return there.state if gain > -rng.standard_exponential() else None

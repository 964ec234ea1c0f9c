"""Estimate a trial's effect from its control arm, and bound it by the assignment itself.

Each hotspot's count is set against its forecast. A value of what the treated arm would have had is
ruled out if, with the treated counts scaled to it, few other assignments would have made the
arms differ as much.
"""

import numpy as np

from crimetopics.arrays import Bools, Floats
from crimetopics.impact.effects import TAIL, effect
from crimetopics.summaries.impact import Effect

# The values that are tried, as multiples of the estimate.
_TRIED = np.append(0, np.geomspace(1 / 20, 20, 601))
_TIE = 1e-9


def trial_effect(
    observed: Floats, forecast: Floats, treated: Bools, assignments: Bools, scale: float = 1
) -> tuple[Effect, float]:
    """The effect, and the two-sided p-value of none, given other assignments[draw, hotspot]."""
    total, shares = observed[treated].sum(), forecast / (forecast.sum() or 1)
    expected = shares[treated].sum() * observed[~treated].sum() / (shares[~treated].sum() or 1)
    spread = treated * (observed if total else shares)
    # A treated total t gives each hotspot the residual t · slope + rest.
    slope = spread / (spread.sum() or 1) - shares
    rest = ~treated * observed - shares * observed[~treated].sum()
    swaps = assignments.astype(float) - treated
    totals = np.append(_TRIED * max(expected, 1), total)
    beyond = np.outer(totals, swaps @ slope) + swaps @ rest
    tails = np.minimum((beyond >= -_TIE).mean(axis=1), (beyond <= _TIE).mean(axis=1))
    kept = np.append(totals[tails > TAIL], expected)
    return effect(total, expected, kept.min(), kept.max(), scale), min(2 * float(tails[-1]), 1.0)

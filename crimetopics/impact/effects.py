"""Set a count against what was expected, with an interval and a finding."""

import numpy as np
from scipy import stats

from crimetopics.summaries.impact import Effect

FALL, RISE = "fall", "rise"
TOO_FEW, UNCLEAR = "too few incidents to tell", "no clear change"
TAIL = 0.05

# With fewer expected, chance alone would hide a fall of a fifth one time in five, or more often.
_ENOUGH = 150


def effect(observed: float, expected: float, least: float, most: float, scale: float = 1) -> Effect:
    """`least` and `most` bound the count had nothing been done. Amounts are in units of `scale`."""
    lower, upper = observed - max(most, expected), observed - min(least, expected)
    unclear = TOO_FEW if expected < _ENOUGH else UNCLEAR
    return {
        "observed": int(observed) if scale == 1 else float(scale * observed),
        "expected": float(scale * expected),
        "change": float(scale * (observed - expected)),
        "change_lower_90": float(scale * lower),
        "change_upper_90": float(scale * upper),
        "relative_change": float(observed / expected - 1) if expected > 0 else None,
        "finding": FALL if upper < 0 else RISE if lower > 0 else unclear,
    }


def count_effect(observed: float, expected: float, variance: float, scale: float = 1) -> Effect:
    """The same, if that count is negative binomial."""
    if not expected > 0:
        return effect(observed, 0, 0, observed, scale)
    chance = min(expected / variance, 0.999)
    shape = expected * chance / (1 - chance)
    ends = np.asarray(stats.nbinom.ppf([TAIL, 1 - TAIL], shape, chance))
    # By mid-p values, since whole ends would otherwise hold well over nine counts in ten.
    low, high = np.mean([stats.nbinom.cdf(ends - step, shape, chance) for step in (0, 1)], axis=0)
    least, most = ends[0] + (low < TAIL), ends[1] - (high > 1 - TAIL)
    return effect(observed, expected, least, most, scale)


def normal_effect(observed: float, expected: float, standard_error: float) -> Effect:
    """The same, if the change is normal."""
    reach = stats.norm.isf(TAIL) * np.float64(standard_error)
    return effect(observed, expected, expected - reach, expected + reach)

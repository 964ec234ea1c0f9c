"""The overrelaxed step for the cells of a map: jump to the other side of the conditional's mode.

Independent draws carry a change across the map as diffusion does; reflections carry it as a wave,
which is far quicker where data is sparse. The centre does not depend on the current value, so a
reflection is its own inverse and Metropolis's rule makes it exact, however rough the centre.
It hardly changes the density, so it has to take turns with slice steps.
"""

import numpy as np
from numpy import float32 as f32

from crimetopics.arrays import Floats32, Ints32
from crimetopics.sampling.core.fast_math import exp32, rough_log32
from crimetopics.sampling.core.jit import inline, kernel


@kernel
def reflect_sites(
    values: Floats32,
    counts: Ints32,
    log_rates: Floats32,
    means: Floats32,
    precisions: Floats32,
    uniforms: Floats32,
) -> float:
    """As `slice_sites`, but with one uniform to a site."""
    change, modes = f32(0), np.empty_like(values)
    for i in range(len(values)):
        modes[i] = _mode(f32(counts[i]), log_rates[i], means[i], precisions[i])
    for i in range(len(values)):
        value, count, log_rate = values[i], f32(counts[i]), log_rates[i]
        step = f32(2) * (modes[i] - value)
        rougher = precisions[i] * step * (f32(2) * (value - means[i]) + step)
        more_expected = exp32(log_rate + value + step) - exp32(log_rate + value)
        accepted = uniforms[i] < exp32(count * step - more_expected - f32(0.5) * rougher)
        values[i] = value + step if accepted else value
        change += rougher if accepted else f32(0)
    return float(change)


@inline
def _mode(count: f32, log_rate: f32, mean: f32, precision: f32) -> f32:
    """One step of Halley's method, from the lower of the mode's two asymptotes."""
    unchecked = mean + count / precision
    excess = max(unchecked + log_rate - rough_log32(precision), f32(1))
    guess = min(unchecked, rough_log32(precision * excess) - log_rate)
    expected = exp32(log_rate + guess)
    slope, curvature = count - expected - precision * (guess - mean), precision + expected
    return f32(guess + slope * curvature / (curvature * curvature + f32(0.5) * slope * expected))

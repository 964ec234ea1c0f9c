"""The branch-free slice step for the cells of a map (Neal, "Slice sampling", 2003).

An interval of a width that does not depend on the current value is placed around it at random and
shrunk for a fixed number of rounds. If no round accepts, the value stays. That leaves the target
invariant, and every cell does the same arithmetic, so the loop vectorises.
"""

import numpy as np
from numpy import float32 as f32

from crimetopics.arrays import Floats32, Ints32
from crimetopics.sampling.core.fast_math import exp32, log32
from crimetopics.sampling.core.jit import kernel
from crimetopics.sampling.core.random import UNIFORMS_PER_SITE

# One uniform sets the slice's height and one places the interval.
_ROUNDS = UNIFORMS_PER_SITE - 2
# In rough standard deviations of the target.
_WIDTH = 8.0


@kernel
def slice_sites(
    values: Floats32,
    counts: Ints32,
    log_rates: Floats32,
    means: Floats32,
    precisions: Floats32,
    uniforms: Floats32,
) -> float:
    """Move each x in values[n] under count·x − exp(log_rate + x) − ½ precision (x − mean)².

    Return the change in Σ precision (x − mean)².
    """
    size, change = len(values), f32(0)
    for i in range(size):
        value, count, precision = values[i], f32(counts[i]), precisions[i]
        slope = count - precision * (value - means[i])
        exponent = log_rates[i] + value
        height = log32(uniforms[i]) - exp32(exponent)
        width = f32(_WIDTH) / np.sqrt(precision + count)
        low = -width * uniforms[np.uint64(size + i)]
        high = low + width
        move, searching = f32(0), True
        for attempt in range(_ROUNDS):
            step = low + (high - low) * uniforms[np.uint64((2 + attempt) * size + i)]
            density = step * (slope - f32(0.5) * precision * step) - exp32(exponent + step)
            inside = density > height
            move = step if searching & inside else move
            searching &= not inside
            low = step if step < 0 else low
            high = high if step < 0 else step
        values[i] = value + move
        change += precision * move * (f32(2) * (value - means[i]) + move)
    return float(change)

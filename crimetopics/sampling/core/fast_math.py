"""Single-precision exp and log as plain arithmetic, which vectorises where libm's calls cannot."""

import numpy as np
from numpy import float32 as f32
from numpy.polynomial import Chebyshev, Polynomial

from crimetopics.sampling.core.jit import inline

# 2⁻⁸⁰ is nothing beside any share that matters, yet its products stay clear of the slow
# subnormal numbers.
_MOST_DOUBLINGS = 80
# The polynomial of degree 5 through 2^r at the Chebyshev points of [−½, ½].
_EXP2 = tuple(
    Chebyshev.interpolate(np.exp2, 5, (-0.5, 0.5)).convert(kind=Polynomial).coef.astype(f32)
)

_LOG_2 = float(np.log(2))
_MANTISSA_BITS = 23
_ONE_BITS = int(f32(1).view(np.int32))
_SQRT_HALF_BITS = int(f32(np.sqrt(0.5)).view(np.int32))


@inline
def exp32(x: f32) -> f32:
    """exp(x), held between about 1e-24 and 1e24."""
    scaled = x * f32(1 / _LOG_2)
    whole = np.rint(scaled)
    r = scaled - whole
    square, c = r * r, _EXP2
    fraction = c[0] + c[1] * r + square * (c[2] + c[3] * r + square * (c[4] + c[5] * r))
    doublings = min(max(np.int32(whole), np.int32(-_MOST_DOUBLINGS)), np.int32(_MOST_DOUBLINGS))
    return f32(np.int32(f32(fraction).view(np.int32) + (doublings << _MANTISSA_BITS)).view(f32))


@inline
def log32(x: f32) -> f32:
    """log(x) for a positive, normal x."""
    bits = f32(x).view(np.int32)
    doublings = np.int32(np.int32(bits - _SQRT_HALF_BITS) >> _MANTISSA_BITS)
    mantissa = np.int32(bits - (doublings << _MANTISSA_BITS)).view(f32)
    z = (mantissa - f32(1)) / (mantissa + f32(1))
    square = z * z
    series = f32(2) + square * (f32(2 / 3) + square * (f32(2 / 5) + square * f32(2 / 7)))
    return f32(f32(doublings) * f32(_LOG_2) + z * series)


@inline
def rough_log32(x: f32) -> f32:
    """log(x) to within 0.06 for a positive, normal x, read straight from its bits."""
    return f32(f32(np.int32(f32(x).view(np.int32) - _ONE_BITS)) * f32(_LOG_2 / 2**_MANTISSA_BITS))

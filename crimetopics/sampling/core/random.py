"""Random numbers that depend on where they are used, never on when or on which thread.

Kernels use Philox4x32-10 (Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as
1, 2, 3", 2011). Its key comes from the seed and the chain; its counter holds the sweep, step,
site (a cell or period, and a topic) and draw. Steps written in Python draw a few numbers in a
fixed order, and take them from NumPy's Philox under the same key.
"""

from enum import IntEnum

import numpy as np
from numpy import float32 as f32
from numpy import uint64 as u64

from crimetopics.arrays import Floats32
from crimetopics.sampling.core.jit import inline, kernel

# Two words of key and the counter's upper two words; sites and draws fill the lower two.
Stream = tuple[int, int, int, int]

UNIFORMS_PER_SITE = 6

_WORD = u64(0xFFFFFFFF)
_UNIFORM_BITS = 21


class Step(IntEnum):
    """Each use of randomness has a number of its own, so that no two share a stream."""

    SCALARS = 0
    ASSIGN = 1
    MAPS = 2
    WALK = 3
    RECALIBRATION = 4
    FORECAST = 5
    TOTALS = 6
    LIKELIHOOD = 7
    SPLIT = 8
    WHOLE_WALK = 9


class RandomSource:
    """All the randomness of one chain."""

    def __init__(self, seed: int, chain: int = 0) -> None:
        low, high = np.random.SeedSequence(seed, spawn_key=(chain,)).generate_state(2)
        self._key = int(low), int(high)

    def stream(self, step: Step, sweep: int) -> Stream:
        """The address that a kernel draws from."""
        return (*self._key, int(step), sweep)

    def generator(self, step: Step) -> np.random.Generator:
        """A fresh NumPy generator, for a step that runs in Python."""
        return np.random.Generator(np.random.Philox(key=self._key, counter=(0, 0, step, 0)))


@inline
def philox(stream: Stream, site: int, draw: int) -> tuple[u64, u64]:
    """The generator's four 32-bit words as two of 64 bits, first word highest."""
    key0, key1 = u64(stream[0]), u64(stream[1])
    a, b, c, d = u64(site) & _WORD, u64(draw), u64(stream[2]), u64(stream[3])
    for _ in range(10):
        first, second = u64(0xD2511F53) * (a & _WORD), u64(0xCD9E8D57) * (c & _WORD)
        a, b, c, d = (second >> u64(32)) ^ b ^ key0, second, (first >> u64(32)) ^ d ^ key1, first
        key0, key1 = key0 + u64(0x9E3779B9), key1 + u64(0xBB67AE85)
    return a << u64(32) | b & _WORD, c << u64(32) | d & _WORD


@inline
def uniform(stream: Stream, site: int, draw: int) -> float:
    """One double-precision number in (0, 1)."""
    return (float(philox(stream, site, draw)[0] >> u64(12)) + 0.5) * 2.0**-52


@inline
def _third(bits: u64, which: int) -> f32:
    part = np.int32(bits >> u64(which * _UNIFORM_BITS) & u64(2**_UNIFORM_BITS - 1))
    return (f32(part) + f32(0.5)) * f32(2.0**-_UNIFORM_BITS)


@kernel
def fill_uniforms(out: Floats32, stream: Stream, first_site: int, sites: int) -> None:
    """Start the flat `out` with numbers in (0, 1), as [UNIFORMS_PER_SITE, sites].

    Each has 21 bits, about what a single-precision log share can resolve, so that one call of
    the generator serves a whole slice step.
    """
    for i in range(sites):
        upper, lower = philox(stream, first_site + i, 0)
        for which in range(3):
            out[u64(which * sites + i)] = _third(upper, which)
            out[u64((3 + which) * sites + i)] = _third(lower, which)

"""Drawing one of many weights inside a kernel, eight at a time and without branches.

A kernel adds its weights up lane by lane, and stores the sums so far from `sums[SUMS]` on. That
gives the total, and leaves all that a search needs.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy import uint64 as u64

from crimetopics.arrays import Floats32
from crimetopics.sampling.core.jit import inline
from crimetopics.sampling.core.simd import LANES, count_below, load, repeat

SUMS = 2 * LANES


def _next_lanes(_: Any, start: Any) -> Any:
    """next_lanes(start): start + LANES, hidden from LLVM so that it leaves the loop alone.

    It would unroll for many turns, and the way into such a loop costs more than our two or three.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        after = builder.add(arguments[0], arguments[0].type(LANES))
        return builder.asm(ir.FunctionType(after.type, [after.type]), "", "=r,0", [after], False)

    return types.int64(types.int64), emit


next_lanes = intrinsic(_next_lanes)


@inline
def search(sums: Floats32, size: int, target: np.float32) -> int:
    """The one of `size` weights on which the target falls, taking them lane by lane.

    sums[:LANES + 1] holds 0 and the running sum of the lanes' totals.
    """
    lane = min(count_below(load(sums, 1), repeat(target)), LANES - 1)
    target -= sums[u64(lane)]
    found, j = lane, LANES
    while j < size:
        found += LANES * (sums[u64(SUMS - LANES + lane + j)] < target)
        j = next_lanes(j)
    return int(min(found, size - 1))

"""Eight single-precision numbers as one value, for use inside kernels.

A cell's topics lie side by side in memory, so one load fetches them all. numba vectorises along a
loop but not across such a row; these few operations do. LLVM lowers them to what the processor has.

A load or store always touches `LANES` numbers, unchecked. So arrays end in padding, and a kernel
ignores the lanes beyond its last topic.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, overload, register_model

from crimetopics.arrays import Floats32
from crimetopics.sampling.jit import inline

LANES = 8

_VECTOR = ir.VectorType(ir.FloatType(), LANES)


class _Lanes(types.Type):  # type: ignore[misc]
    """numba's name for the value."""


_LANES = _Lanes("Lanes")
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


@inline
def padded(size: int) -> Floats32:
    """`size` zeros, followed by enough more for a load or store at the last of them."""
    return np.zeros(size + LANES, np.float32)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.bitcast(builder.gep(data, [arguments[1]]), _VECTOR.as_pointer())


def _load(_: Any, array: Any, start: Any) -> Any:
    """load(array, start): the lanes of a flat float32 array from `start` on."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=4)

    return _LANES(types.float32[::1], types.intp), emit


def _store(_: Any, array: Any, start: Any, lanes: Any) -> Any:
    """store(array, start, lanes): the reverse of `load`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=4)

    return types.void(types.float32[::1], types.intp, _LANES), emit


def _repeat(_: Any, number: Any) -> Any:
    """repeat(number): that number in every lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(_VECTOR(None), arguments[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))

    return _LANES(types.float32), emit


def _define(function: Callable[..., Any], build: Callable[[Any, Any, Any], Any]) -> None:
    """Let `function` take two Lanes, and work lane by lane."""

    def signature(_: Any, left: Any, right: Any) -> Any:
        return _LANES(_LANES, _LANES), lambda _, builder, __, pair: build(builder, *pair)

    apply = intrinsic(signature)
    overload(function)(lambda a, b: (lambda a, b: apply(a, b)) if a == b == _LANES else None)


load, store, repeat = intrinsic(_load), intrinsic(_store), intrinsic(_repeat)
_define(operator.add, ir.IRBuilder.fadd)
_define(operator.iadd, ir.IRBuilder.fadd)
_define(operator.sub, ir.IRBuilder.fsub)
_define(operator.mul, ir.IRBuilder.fmul)
_define(max, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))

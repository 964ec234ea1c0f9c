"""Eight single-precision numbers as one value, for use inside kernels.

A cell's topics lie side by side in memory, so one load fetches them all. numba vectorises along a
loop but not across such a row; these few operations do. LLVM lowers them to what the processor has.

A load or store always touches `LANES` numbers, unchecked. So arrays end in padding, and a kernel
ignores the lanes beyond its last topic.
"""

import operator
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, overload, register_model

from crimetopics.arrays import Floats32
from crimetopics.sampling.core.jit import inline, inline_or_python

LANES = 8

_WHOLE = ir.IntType(32)
_VECTOR, _WHOLES = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(_WHOLE, LANES)


class _Lanes(types.Type):  # type: ignore[misc]
    """numba's name for the value."""


_LANES = _Lanes("Lanes")
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


@inline_or_python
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


def _spread(builder: Any, number: Any, kind: Any) -> Any:
    first = builder.insert_element(kind(None), number, _WHOLE(0))
    return builder.shuffle_vector(first, first, _WHOLES(None))


def _repeat(_: Any, number: Any) -> Any:
    """repeat(number): that number in every lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _spread(builder, arguments[0], _VECTOR)

    return _LANES(types.float32), emit


def _shuffled(builder: Any, lanes: Any, order: Iterable[int]) -> Any:
    """The lanes in this order, where `LANES` stands for a zero."""
    return builder.shuffle_vector(lanes, _VECTOR(None), _WHOLES(list(order)))


def _running_sum(_: Any, lanes: Any) -> Any:
    """running_sum(lanes): each lane plus those before it."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        total, zero = arguments[0], LANES
        # Within each half first, since a shuffle across the halves is slow.
        for order in (
            (zero, 0, 1, 2, zero, 4, 5, 6),
            (zero, zero, 0, 1, zero, zero, 4, 5),
            (zero, zero, zero, zero, 3, 3, 3, 3),
        ):
            total = builder.fadd(total, _shuffled(builder, total, order))
        return total

    return _LANES(_LANES), emit


def _transposed(_: Any, rows: Any) -> Any:
    """transposed(rows): the columns of a tuple of `LANES` rows."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        rows = [builder.extract_value(arguments[0], n) for n in range(LANES)]
        # Pairs of rows are interleaved by ones, then by twos, and then by halves.
        for order, apart, firsts in (
            (np.array([0, 8, 1, 9, 4, 12, 5, 13]), 1, (0, 2, 4, 6)),
            (np.array([0, 1, 8, 9, 4, 5, 12, 13]), 2, (0, 1, 4, 5)),
            (np.array([0, 1, 2, 3, 8, 9, 10, 11]), 4, (0, 1, 2, 3)),
        ):
            rows = [
                builder.shuffle_vector(rows[n], rows[n + apart], _WHOLES((order + up).tolist()))
                for n in firsts
                for up in (0, max(apart, 2))
            ]
        return context.make_tuple(builder, signature.return_type, rows[::2] + rows[1::2])

    return rows(rows), emit


def _last(_: Any, lanes: Any) -> Any:
    """last(lanes): the last lane's number."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.extract_element(arguments[0], _WHOLE(LANES - 1))

    return types.float32(_LANES), emit


def _below(builder: Any, lanes: Any, limits: Any) -> Any:
    bits = builder.bitcast(builder.fcmp_ordered("<", lanes, limits), ir.IntType(LANES))
    return builder.zext(bits, ir.IntType(64))


def _count_below(_: Any, lanes: Any, limits: Any) -> Any:
    """count_below(lanes, limits): how many lanes are less than their limit."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(_below(builder, *arguments))

    return types.int64(_LANES, _LANES), emit


def _bits_below(_: Any, lanes: Any, limits: Any) -> Any:
    """bits_below(lanes, limits): a number whose bit n says if lane n is less than its limit."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _below(builder, *arguments)

    return types.int64(_LANES, _LANES), emit


def _lowest_bit(_: Any, bits: Any) -> Any:
    """lowest_bit(bits): the place of the lowest bit that is set. There must be one."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.IntType(1)(1))

    return types.int64(types.int64), emit


def _gather(_: Any, array: Any, indices: Any, start: Any) -> Any:
    """gather(array, indices, start): the items of a float32 array at uint16 indices[start:]."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values, places = (
            context.make_array(signature.args[n])(context, builder, arguments[n]).data
            for n in (0, 1)
        )
        lanes, first = _VECTOR(None), builder.gep(places, [arguments[2]])
        # Loads of one number each see a fresh store at once, where a wide load would stall.
        for lane in map(_WHOLE, range(LANES)):
            index = builder.zext(builder.load(builder.gep(first, [lane])), ir.IntType(64))
            lanes = builder.insert_element(lanes, builder.load(builder.gep(values, [index])), lane)
        return lanes

    return _LANES(types.float32[::1], types.uint16[::1], types.intp), emit


def _prefetch(_: Any, array: Any, index: Any) -> Any:
    """prefetch(array, index): start bringing that item into the cache."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, signature, arguments)
        kind = ir.FunctionType(ir.VoidType(), [address.type, _WHOLE, _WHOLE, _WHOLE])
        hint = builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=kind)
        builder.call(hint, [address, _WHOLE(0), _WHOLE(3), _WHOLE(1)])

    return types.void(array, types.intp), emit


def _define(function: Callable[..., Any], build: Callable[[Any, Any, Any], Any]) -> None:
    """Let `function` take two Lanes, and work lane by lane."""

    def signature(_: Any, left: Any, right: Any) -> Any:
        return _LANES(_LANES, _LANES), lambda _, builder, __, pair: build(builder, *pair)

    apply = intrinsic(signature)
    overload(function)(lambda a, b: (lambda a, b: apply(a, b)) if a == b == _LANES else None)


load, store, repeat = intrinsic(_load), intrinsic(_store), intrinsic(_repeat)
gather, prefetch, transposed = intrinsic(_gather), intrinsic(_prefetch), intrinsic(_transposed)
running_sum, last, count_below = intrinsic(_running_sum), intrinsic(_last), intrinsic(_count_below)
bits_below, lowest_bit = intrinsic(_bits_below), intrinsic(_lowest_bit)
_define(operator.add, ir.IRBuilder.fadd)
_define(operator.iadd, ir.IRBuilder.fadd)
_define(operator.sub, ir.IRBuilder.fsub)
_define(operator.mul, ir.IRBuilder.fmul)
_define(max, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))


@inline
def pick(weights: Floats32, size: int, target: float) -> int:
    """The first of `size` padded weights at which their running sum reaches the target."""
    passed, total = 0, np.float32(0)
    for j in range(0, size, LANES):
        sums = running_sum(load(weights, j))
        passed += count_below(sums + repeat(total), repeat(target))
        total += last(sums)
    return min(passed, size - 1)

"""The JIT settings of every kernel. Importing a kernel compiles nothing; its first call does."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {
    # Kernels run on a plain thread pool. numba's own parallel layers either kill forked children
    # or abort when two Python threads use them.
    "nogil": True,
    # A check for division by zero is a branch, and a branch stops a loop from vectorising.
    "error_model": "numpy",
    # Enough to vectorise sums; infinities and NaN keep their meaning.
    "fastmath": {"contract", "reassoc", "nsz", "arcp"},
}


def kernel(function: Function) -> Function:
    """Compile on first use, and cache the result wherever a folder can be written."""
    try:
        return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # Neither the install nor the user's cache folder is writable.
        return cast(Function, numba.njit(**_OPTIONS)(function))


def inline(function: Function) -> Function:
    """Compile into each kernel that calls this, so that the caller's loop can vectorise.

    A call from Python would compile it afresh in every process. Use `inline_or_python` then.
    """
    return cast(Function, numba.njit(forceinline=True, **_OPTIONS)(function))


def inline_or_python(function: Function) -> Function:
    """As `inline` within a kernel, and plain Python elsewhere."""
    return cast(Function, register_jitable(forceinline=True, **_OPTIONS)(function))

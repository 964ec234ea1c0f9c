"""Keep a run's peak of memory near that of its largest stage."""

import ctypes
import sys
from contextlib import suppress

# In bytes. Below this peak, getting the memory again would cost more than it is worth.
_LARGE = 2**30


def release_memory() -> None:
    """Give the system back what has been freed.

    Arrow keeps that for itself and glibc for the thread that freed it, so later stages would
    take more.
    """
    import pyarrow as pa  # Here, since every command imports this module at start-up.

    pa.default_memory_pool().release_unused()
    if sys.platform == "linux":
        with suppress(AttributeError):  # Only glibc has it.
            ctypes.CDLL(None).malloc_trim(0)


def release_memory_if_large() -> None:
    """As `release_memory`, in a process on Linux that has needed a gigabyte."""
    if sys.platform == "linux":
        import resource  # Windows has none.

        if 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss > _LARGE:
            release_memory()

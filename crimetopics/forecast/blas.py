"""Keep BLAS to one thread while a forecast is made.

The matrices are small. BLAS's threads gain nothing on them, and when the cores are busy they wait
on each other for ten times as long as the whole run.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from threading import Lock

from threadpoolctl import threadpool_limits

_lock, _limit, _users = Lock(), ExitStack(), 0


@contextmanager
def serial_blas() -> Iterator[None]:
    """The limit is the whole process's, so of overlapping forecasts the last one lifts it."""
    global _users
    with _lock:
        if not _users:
            _limit.enter_context(threadpool_limits(1, "blas"))
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _limit.close()

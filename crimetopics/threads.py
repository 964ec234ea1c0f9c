"""How work runs, which never changes its result: on how many threads, and what overlaps."""

import os
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass
from threading import Event, Lock, current_thread, main_thread
from typing import Any, TypeVar, overload

from threadpoolctl import threadpool_limits

First = TypeVar("First")
Second = TypeVar("Second")


def available_cores() -> int:
    """The cores that this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@dataclass(frozen=True)
class Runtime:
    """The threads that work may use, and whether it shows its progress."""

    threads: int
    progress: bool = False


_runtime: ContextVar[Runtime] = ContextVar("runtime")


def runtime() -> Runtime:
    """The choices of the innermost `running`. Outside any, work takes every core."""
    return _runtime.get(None) or Runtime(available_cores())


@contextmanager
def running(*, threads: int | None = None, progress: bool | None = None) -> Iterator[None]:
    """Change the `Runtime` of a block. None keeps a choice. Other threads keep their own."""
    outer = runtime()
    shown = outer.progress if progress is None else progress
    token = _runtime.set(Runtime(threads or outer.threads, shown))
    try:
        yield
    finally:
        _runtime.reset(token)


@overload
def side_by_side(
    first: Callable[[], First], second: Callable[[], Second], /
) -> tuple[First, Second]: ...
@overload
def side_by_side(*jobs: Callable[[], First]) -> tuple[First, ...]: ...
def side_by_side(*jobs: Callable[[], Any]) -> tuple[Any, ...]:
    """Each job's result, or the error of the first that fails. They share the runtime's threads.

    The first job runs on the caller's thread. It alone may warn or show progress, and it alone
    stops at Ctrl-C: the others that have begun are waited for, so none outlives the call.
    """
    at_once = min(runtime().threads, len(jobs))
    share = runtime().threads // max(at_once, 1)

    def quietly(job: Callable[[], Any]) -> Any:
        with running(threads=share, progress=False):
            return job()

    if at_once < 2:
        return (*(job() for job in jobs[:1]), *map(quietly, jobs[1:]))
    # Libraries save and restore the process's warning filters, which two threads can muddle.
    filters = warnings.catch_warnings() if current_thread() is main_thread() else nullcontext()
    with filters, ThreadPoolExecutor(at_once, "crimetopics") as pool:
        first_done = Event()
        try:
            # One of the pool's threads stands idle for as long as the caller's works.
            pool.submit(first_done.wait)
            later = [pool.submit(quietly, job) for job in jobs[1:]]
            with running(threads=share):
                first = jobs[0]()
            first_done.set()
            return first, *(job.result() for job in later)
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
            first_done.set()


def meanwhile(work: Callable[[], First], chore: Callable[[], Second]) -> tuple[First, Second]:
    """As `side_by_side`, but the chore, which is the shorter, has one thread and the work the rest.

    Work that may use every core keeps them all, so that none stands idle once the chore is over.
    """
    if 1 < (threads := runtime().threads) < available_cores():
        threads -= 1
    return side_by_side(running(threads=threads)(work), running(threads=1)(chore))


_lock, _limit, _users = Lock(), ExitStack(), 0


@contextmanager
def serial_blas() -> Iterator[None]:
    """Keep BLAS to one thread. Of overlapping forecasts, the last lifts the process's limit.

    The matrices are small. BLAS's threads gain nothing on them, and when the cores are busy they
    wait on each other for ten times as long as the whole run.
    """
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

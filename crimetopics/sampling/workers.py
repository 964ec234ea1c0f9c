"""A pool of threads for kernels that release the GIL."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Self, TypeVar

import numpy as np

from crimetopics.arrays import Ints

_BATCH = 64

Item = TypeVar("Item")
Result = TypeVar("Result")


def available_cores() -> int:
    """The cores that this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


class Workers:
    """Shares a list of jobs among `threads` threads, of which the caller's is one."""

    def __init__(self, threads: int = 1) -> None:
        self.threads = threads
        self._pool = ThreadPoolExecutor(max(threads - 1, 1), "crimetopics")

    def map(self, job: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        """The job's result for each item, in the items' order."""
        if min(self.threads, len(items)) == 1:
            return [job(item) for item in items]
        waiting = iter(range(len(items)))
        results: dict[int, Result] = {}

        def work() -> None:
            for index in waiting:
                results[index] = job(items[index])

        helpers = [self._pool.submit(work) for _ in range(min(self.threads, len(items)) - 1)]
        work()
        for helper in helpers:
            helper.result()
        return [results[index] for index in range(len(items))]

    def in_batches(self, job: Callable[[Ints], None], size: int) -> None:
        """Do the job for all numbers below `size`, a few at a time, so that Ctrl-C works."""
        batches, step = np.array_split(np.arange(size), max(size // _BATCH, 1)), 8 * self.threads
        for first in range(0, len(batches), step):
            self.map(job, batches[first : first + step])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown()

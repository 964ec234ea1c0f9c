"""Run several chains of any sampler side by side, on a pool of threads."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from itertools import takewhile
from threading import Event
from typing import Protocol, Self, TypeVar

import numpy as np

from crimetopics.arrays import Ints
from crimetopics.errors import check_whole
from crimetopics.settings.shared import MOST_CHAINS, MOST_SWEEPS

_BATCH = 64

Item = TypeVar("Item")
Result = TypeVar("Result")

# A chain is observed at most this often, so that what is kept does not grow with its length.
_MOST_OBSERVATIONS = 500
# Chains pause together after this many sweeps, to report progress.
_SWEEPS_A_ROUND = 25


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


class Sampler(Protocol):
    """One chain. It owns its state and its randomness, so its path cannot depend on threads."""

    def sweep(self, workers: Workers) -> None:
        """Update every variable once."""


@dataclass(frozen=True)
class Schedule:
    """Each of `chains` chains runs `burn_in` sweeps that are discarded, then `samples` more."""

    burn_in: int
    samples: int
    chains: int

    def __post_init__(self) -> None:
        check_whole("burn-in", self.burn_in, 0, MOST_SWEEPS)
        check_whole("samples", self.samples, 1, MOST_SWEEPS)
        check_whole("chains", self.chains, 1, MOST_CHAINS)

    @property
    def length(self) -> int:
        """The sweeps of each chain."""
        return self.burn_in + self.samples

    @property
    def observed(self) -> range:
        """The evenly spaced sweeps, counted from 1, after which a chain is observed."""
        # A power of two, so that a longer run can use what a shorter one observed.
        stride = 1 << int((self.samples - 1) // _MOST_OBSERVATIONS).bit_length()
        return range(self.length, self.burn_in, -stride)[::-1]


def run_chains(
    samplers: Sequence[Sampler],
    schedule: Schedule,
    observe: Callable[[int, int], None],
    threads: int,
    advance: Callable[[int], None],
    done: int = 0,
) -> None:
    """Run what is left of the schedule after `done` sweeps.

    Threads go first to chains, and those left over work within them. `observe(chain, sweep)` is
    called on the chain's own thread. `advance(sweeps of each chain)` is called on the caller's.
    """
    observed, length = schedule.observed, schedule.length
    with ExitStack() as pools:
        within = [pools.enter_context(Workers(max(threads // len(samplers), 1))) for _ in samplers]
        across = pools.enter_context(Workers(threads))

        # This is undone first, so after Ctrl-C the pools wait for one sweep and not for a round.
        pools.callback((stopped := Event()).set)

        def run(sweeps: range, chain: int) -> None:
            for sweep in takewhile(lambda _: not stopped.is_set(), sweeps):
                samplers[chain].sweep(within[chain])
                if sweep in observed:
                    observe(chain, sweep)

        for first in range(done, length, _SWEEPS_A_ROUND):
            sweeps = range(first + 1, min(first + _SWEEPS_A_ROUND, length) + 1)
            across.map(partial(run, sweeps), range(len(samplers)))
            advance(len(sweeps))

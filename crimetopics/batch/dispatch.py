"""Hand tasks to a cluster's workers, one at a time.

Left to itself, Dask blames every task that was queued on a worker that died, and lets a task that
kills workers go on to kill more while others wait. Here a lost worker had one task, which is tried
again only after all the rest. The scheduler still has to see the tasks that wait, or an adaptive
cluster would start no worker for them, so each has a stand-in there that can never run.
"""

import pickle
import time
import uuid
from collections import Counter, deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import Any, Generic, TypeVar

from crimetopics.batch.cluster import Cluster
from crimetopics.batch.tasks import Attempt, attempt
from crimetopics.errors import InputError, Notice, some, warn
from crimetopics.warning_codes import Code

Key = TypeVar("Key")

_MOST_LOSSES = 2
_SECONDS_BETWEEN_LOOKS, _SECONDS_TO_FETCH, _SECONDS_WITHOUT_WORKERS = 0.2, 10, 300
_SECONDS_TO_WITHDRAW, _SECONDS_ALL_PAUSED = 5, 60
_MOST_STAND_INS, _NO_WORKER_HAS = 100, {"crimetopics-stand-in": 1}
_KILLED = (
    f"its worker died on each of {_MOST_LOSSES} attempts. It may have run out of memory: give "
    "fewer --workers, or run this job alone."
)


class Dispatch(Generic[Key]):
    """Iterating gives each task's key and outcome, as it ends."""

    def __init__(self, cluster: Cluster, tasks: Mapping[Key, Callable[[], object]]) -> None:
        self._cluster, self._tasks = cluster, tasks
        self._waiting = deque(tasks)
        self._running: dict[str, tuple[Key, Any]] = {}
        self._losses: Counter[Key] = Counter()
        self._fit: dict[str, bool] = {}
        self._stalled_since: dict[str, float] = {}
        self._stand_ins: list[Any] = []

    def __iter__(self) -> Iterator[tuple[Key, Attempt]]:
        last_staffed = time.monotonic()
        try:
            while self._waiting or self._running:
                alive, working = self._cluster.workers(), self._cluster.working()
                yield from self._collect(alive)
                self._withdraw_from_paused(working)
                usable = self._usable(alive)
                self._hand_out([worker for worker in usable if worker in working])
                self._show_demand(len(self._waiting))
                if self._running:
                    last_staffed = time.monotonic()
                elif error := _why_give_up(usable, time.monotonic() - last_staffed):
                    while self._waiting:
                        yield self._waiting.popleft(), Attempt(error=error)
                time.sleep(_SECONDS_BETWEEN_LOOKS)
        finally:
            self._show_demand(0)

    def _show_demand(self, tasks: int) -> None:
        """Dask drops a stand-in as soon as nothing refers to it."""
        del self._stand_ins[tasks:]
        self._stand_ins += [
            self._cluster.client.submit(int, key=_new_key(), resources=_NO_WORKER_HAS)
            for _ in range(min(tasks, _MOST_STAND_INS) - len(self._stand_ins))
        ]

    def _withdraw_from_paused(self, working: list[str]) -> None:
        """A paused worker finishes a task that it has begun, but may never begin another."""
        now = time.monotonic()
        self._stalled_since = {
            worker: self._stalled_since.get(worker, now)
            for worker, (_, future) in self._running.items()
            if worker not in working and not future.done() and not self._cluster.has_begun(future)
        }
        for worker, since in self._stalled_since.items():
            if now - since > _SECONDS_TO_WITHDRAW:
                key, future = self._running.pop(worker)
                future.cancel()
                self._waiting.appendleft(key)

    def _usable(self, alive: list[str]) -> list[str]:
        """An unfit worker stops the batch before it starts. One that joins later is passed over."""
        started = any(self._fit.values())
        for worker in alive:
            if worker not in self._fit:
                with suppress(OSError):
                    objection = self._cluster.objection(worker)
                    if objection and not started:
                        raise InputError(objection)
                    if objection:
                        warn(Notice(Code.UNFIT_WORKER, objection))
                    self._fit[worker] = objection is None
        return [worker for worker in alive if self._fit.get(worker)]

    def _hand_out(self, workers: list[str]) -> None:
        for worker in workers:
            if worker in self._running or not self._waiting:
                continue
            if self._losses[self._waiting[0]] and self._running:
                # A second attempt runs alone, with all the memory, and can take no other with it.
                return
            key = self._waiting.popleft()
            # As bytes and a lambda, so that the scheduler need not have crimetopics.
            packed = pickle.dumps(partial(attempt, self._tasks[key]))
            future = self._cluster.client.submit(
                lambda task: pickle.loads(task)(), packed, workers=[worker], key=_new_key()
            )
            self._running[worker] = key, future

    def _collect(self, alive: list[str]) -> Iterator[tuple[Key, Attempt]]:
        from distributed import KilledWorker

        for worker, (key, future) in list(self._running.items()):
            outcome = None
            if worker in alive:
                if not future.done():
                    continue
                try:
                    outcome = future.result(_SECONDS_TO_FETCH)
                except TimeoutError:
                    continue
                except KilledWorker:
                    pass
                except Exception as error:
                    outcome = Attempt(error=f"the worker {worker} could not run it: {error!r}")
            del self._running[worker]
            future.cancel()
            if outcome is None:
                self._losses[key] += 1
                if self._losses[key] < _MOST_LOSSES:
                    self._waiting.append(key)
                    continue
            yield key, outcome or Attempt(error=_KILLED)


def _new_key() -> str:
    """Dask expects tasks whose keys start alike to take as long, and scales a cluster by that."""
    return f"crimetopics-{uuid.uuid4().hex}"


def _why_give_up(paused: list[str], idle_seconds: float) -> str | None:
    if paused and idle_seconds > _SECONDS_ALL_PAUSED:
        return (
            f"every worker has been paused for {_SECONDS_ALL_PAUSED} s ({some(paused, 3)}), as "
            "Dask does near a worker's memory limit. Restart them with a higher --memory-limit."
        )
    if idle_seconds > _SECONDS_WITHOUT_WORKERS:
        return f"the cluster had no worker for {_SECONDS_WITHOUT_WORKERS} s. Start some."
    return None

"""Start or join a Dask cluster, and hand tasks to its workers.

Left to itself, Dask blames every task that was queued on a worker that died, and lets a task that
kills workers go on to kill more while others wait. Here a lost worker had one task, which is tried
again only after all the rest. The scheduler still has to see the tasks that wait, or an adaptive
cluster would start no worker for them, so each has a stand-in there that can never run.
"""

import importlib.metadata
import logging
import pickle
import tempfile
import time
import uuid
import warnings
from collections import Counter, deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Generic, TypeVar

from crimetopics.batch.tasks import Attempt, attempt
from crimetopics.errors import InputError, Notice, some, warn
from crimetopics.io.atomic import drafting
from crimetopics.runs.job import RunConfig, first_missing
from crimetopics.warning_codes import Code

_LOOPBACK = "127.0.0.1"
_SECONDS_TO_CONNECT = 15
_SILENT = logging.CRITICAL + 1
_SAME_VERSIONS = "Install the same versions here, on the scheduler and on every worker."
_LOCAL = {
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.worker.profile.enabled": False,
}

Key = TypeVar("Key")

_MOST_LOSSES = 2
_SECONDS_BETWEEN_LOOKS, _SECONDS_TO_FETCH, _SECONDS_WITHOUT_WORKERS = 0.2, 10, 300
_SECONDS_TO_WITHDRAW, _SECONDS_ALL_PAUSED = 5, 60
_MOST_STAND_INS, _NO_WORKER_HAS = 100, {"crimetopics-stand-in": 1}
_KILLED = (
    f"its worker died on each of {_MOST_LOSSES} attempts. It may have run out of memory: give "
    "fewer --workers, or run this job alone."
)


@dataclass(frozen=True)
class Cluster:
    """A Dask client. On an existing cluster, workers have to see the `jobs`' files and `marker`."""

    client: Any
    jobs: Sequence[RunConfig] = ()
    marker: Path | None = None

    def workers(self) -> list[str]:
        """The addresses of those that are alive."""
        return list(self._from_scheduler("ncores"))

    def working(self) -> list[str]:
        """Those that will start a task. One that is short of memory pauses, and starts none."""
        return list(self._from_scheduler("ncores_running"))

    def has_begun(self, future: Any) -> bool:
        """Whether a worker is in the middle of this task."""
        with suppress(OSError, KeyError):  # The worker has just died, or the task has just ended.
            return bool(self.client.call_stack([future]))
        return False

    def scheduler_versions(self) -> dict[str, Any]:
        """Dask's own account of the scheduler's software."""
        return dict(self._from_scheduler("versions"))

    def objection(self, worker: str) -> str | None:
        """Why a worker cannot do the jobs. It raises OSError if the worker has gone."""
        if self.marker is None:
            return None
        ours = importlib.metadata.version("crimetopics")
        remedy = f"Install crimetopics {ours} on every worker."
        # Without pickle, which is what fails between versions.
        told = self.client.sync(
            self.client.scheduler.broadcast, msg={"op": "versions"}, workers=[worker]
        )
        if mismatch := _mismatch(f"the worker {worker}", told[worker]):
            return mismatch
        try:
            theirs = self._ask(worker, importlib.metadata.version, "crimetopics")
            if theirs != ours:
                return f"the worker {worker} has crimetopics {theirs}. {remedy}"
            path = self._ask(
                worker, first_missing, [*self.jobs, RunConfig(inputs=[str(self.marker)])]
            )
        except ImportError as error:
            return f"the worker {worker} lacks crimetopics ({error}). {remedy}"
        if path is None:
            return None
        unseen = self.marker.parent if path == str(self.marker) else path
        return (
            f"the worker {worker} cannot see {unseen}. Put the jobs' files and --out on a disk "
            "that every machine has at the same path."
        )

    def _ask(self, worker: str, function: Any, argument: object) -> Any:
        return self.client.run(function, argument, workers=[worker])[worker]

    def _from_scheduler(self, question: str) -> Any:
        with suppress(OSError):
            if self.client.status == "running":
                return self.client.sync(getattr(self.client.scheduler, question))
        raise InputError(
            "the connection to the Dask scheduler was lost. Finished jobs are kept: run the same "
            "command to resume."
        )


def check_dask() -> None:
    """Say how to install the optional dependency, if it is absent."""
    if find_spec("distributed") is None:
        raise InputError(
            "a batch needs Dask, which is not installed. In your clone of crimetopics, run: "
            'pip install ".[batch]"'
        )


@contextmanager
def local_cluster(workers: int) -> Iterator[Cluster]:
    """Processes of one thread each, which listen on loopback alone and serve no pages."""
    import dask.config
    import distributed

    with (
        dask.config.set(_LOCAL),
        _without_logs(),
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch,
        distributed.LocalCluster(  # type: ignore[no-untyped-call]
            n_workers=workers,
            threads_per_worker=1,
            host=_LOOPBACK,
            dashboard_address=None,
            # Otherwise the scheduler still takes the dashboard's usual port.
            scheduler_kwargs={"dashboard_address": f"{_LOOPBACK}:0"},
            # A limit of an equal share would kill a large job for which there is room.
            memory_limit=0,
            local_directory=scratch,
            silence_logs=_SILENT,
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,  # type: ignore[no-untyped-call]
    ):
        yield Cluster(client)


@contextmanager
def existing_cluster(address: str, jobs: Sequence[RunConfig], out: Path) -> Iterator[Cluster]:
    """Someone else's cluster, which is left running."""
    import distributed

    with _without_logs(), ExitStack() as stack:
        try:
            _check_address(address)
            with warnings.catch_warnings():
                # It covers packages that need not match. Those that must are checked below.
                warnings.simplefilter("ignore", distributed.versions.VersionMismatchWarning)
                client = distributed.Client(  # type: ignore[no-untyped-call]
                    address, timeout=_SECONDS_TO_CONNECT, set_as_default=False
                )
        except TypeError as error:
            # The scheduler was reached, and refused the arguments of the client's first call.
            raise InputError(
                f"the scheduler at {address} does not understand this computer's Dask "
                f"{importlib.metadata.version('distributed')} ({error}). {_SAME_VERSIONS}"
            ) from error
        except (OSError, ValueError, RuntimeError) as error:
            raise InputError(
                f"cannot reach a Dask scheduler at {address} ({error}). Check that it is running, "
                "and give its address as tcp://HOST:PORT."
            ) from error
        stack.enter_context(client)
        told = Cluster(client).scheduler_versions()
        if mismatch := _mismatch(f"the scheduler at {address}", told):
            raise InputError(mismatch)
        # A worker with a folder of its own at that path would write results that nobody finds.
        yield Cluster(client, jobs, stack.enter_context(drafting(out)).parent)


def _mismatch(machine: str, told: dict[str, Any]) -> str | None:
    """How its Python or Dask differs from ours. Tasks would fail there, or kill the worker."""
    from distributed.versions import get_versions

    theirs, ours = (_essentials(one["packages"]) for one in (told, get_versions()))
    if not (unlike := [name for name in ours if theirs[name] != ours[name]]):
        return None
    has, wanted = (" and ".join(f"{name} {one[name]}" for name in unlike) for one in (theirs, ours))
    return f"{machine} has {has}, but this computer has {wanted}. {_SAME_VERSIONS}"


def _essentials(packages: dict[str, str]) -> dict[str, str | None]:
    python = ".".join(packages["python"].split(".")[:2])
    return {"Python": python} | {name: packages.get(name) for name in ("dask", "distributed")}


def _check_address(address: str) -> None:
    """A client that fails for these reasons is left half open, and holds up Python's exit."""
    import dask.config
    from distributed.comm.addressing import get_address_host_port

    get_address_host_port(address)
    if address.startswith("tls:") and not dask.config.get("distributed.comm.tls.ca-file"):
        raise ValueError("Dask's configuration has no certificates under distributed.comm.tls")


@contextmanager
def _without_logs() -> Iterator[None]:
    """Dask logs a lost worker with tracebacks. The batch says what matters."""
    with ExitStack() as stack:
        for logger in map(logging.getLogger, ("distributed", "distributed.client")):
            stack.callback(logger.setLevel, logger.level)
            logger.setLevel(_SILENT)
        yield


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

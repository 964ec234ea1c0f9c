"""Start or join a Dask cluster."""

import importlib.metadata
import logging
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from crimetopics.errors import InputError
from crimetopics.io.atomic import drafting
from crimetopics.runs.job import RunConfig, first_missing

_LOOPBACK = "127.0.0.1"
_SECONDS_TO_CONNECT = 15
_SILENT = logging.CRITICAL + 1
_SAME_VERSIONS = "Install the same versions here, on the scheduler and on every worker."
_LOCAL = {
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.worker.profile.enabled": False,
}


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

"""Write some of a result's files on another core.

Pages, pictures and GDAL's layers all hold the interpreter's lock, so a thread would gain nothing,
and a new process would spend its gain on imports. A forked one starts with the result in hand.
"""

import ctypes
import gc
import os
import pickle
import signal
import sys
import traceback
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import NoReturn

from crimetopics.errors import InputError
from crimetopics.memory import release_memory, release_memory_if_large
from crimetopics.threads import running, runtime

Job = Callable[[], object]

_PR_SET_PDEATHSIG = 1
# A second process takes about 2 kB a cell, and in a larger area memory matters more than time.
_MOST_CELLS = 100_000

_allowed = ContextVar("allowed", default=False)


@contextmanager
def forking_allowed() -> Iterator[None]:
    """For a command, whose process is our own. A user's may hold libraries that a fork upsets."""
    token = _allowed.set(sys.platform == "linux")
    try:
        yield
    finally:
        _allowed.reset(token)


def write_both(first: Job, second: Job, *, cells: int = 0) -> None:
    """Run two jobs at once if that is allowed, or else in turn. Raise the first one's error first.

    All that is left of the second is its files, warnings and error. `cells` is how many they draw.
    """
    if not _allowed.get() or runtime().threads < 2 or cells > _MOST_CELLS:
        first()
        release_memory_if_large()
        second()
        return
    with running(threads=runtime().threads // 2), _in_child(second):
        first()


@contextmanager
def _in_child(job: Job) -> Iterator[None]:
    """Run a job during the block, which it does not outlive. It runs after, if a fork fails."""
    child, (reading, writing) = None, os.pipe()
    release_memory()  # Or both processes would use what is free, and so copy it.
    # Python warns of the other threads: idle pools and the progress bar, which no job here uses.
    with suppress(OSError), warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        child = os.fork()
    if child == 0:
        _run_and_exit(job, writing)
    os.close(writing)
    with os.fdopen(reading, "rb") as pipe:
        if child is None:
            yield
            job()
            return
        try:
            yield
            outcome = pipe.read()
        finally:
            with suppress(ProcessLookupError, ChildProcessError):
                os.kill(child, signal.SIGKILL)
                os.waitpid(child, 0)
    if not outcome:
        raise OSError("a second process died, perhaps for lack of memory: try --threads 1")
    warned, error = pickle.loads(outcome)
    for warning in warned:
        warnings.warn(warning, stacklevel=1)
    if error:
        raise error


def _run_and_exit(job: Job, pipe: int) -> NoReturn:
    """Send the job's warnings and error. Whatever the parent has open is the parent's to close."""
    try:
        # It must die with a parent that is killed, whose lock on the folder it shares.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        # A collection would touch the parent's objects, and so copy their memory.
        gc.freeze()
        # The progress bar's thread may have held the stream's lock, which nothing would release.
        sys.stderr = os.fdopen(2, "w", buffering=1, errors="backslashreplace", closefd=False)
        error: Exception | None = None
        with warnings.catch_warnings(record=True) as caught:
            try:
                job()
            except (InputError, OSError) as raised:
                error = raised
            except Exception:  # A library's own may not survive pickling.
                error = RuntimeError(f"the second process failed.\n{traceback.format_exc()}")
        with os.fdopen(pipe, "wb") as file:
            pickle.dump(([one.message for one in caught], error), file)
    finally:
        os._exit(0)

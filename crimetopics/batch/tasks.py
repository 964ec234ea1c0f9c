"""What runs on a worker."""

import threading
import time
import traceback
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pyarrow as pa
from threadpoolctl import threadpool_limits

from crimetopics.counts.coverage.account import Coverage
from crimetopics.counts.study_area import place_rows
from crimetopics.errors import CrimetopicsWarning, InputError
from crimetopics.incidents.categories import category_key
from crimetopics.incidents.selection import check_rows
from crimetopics.runs import crime
from crimetopics.runs.job import RunConfig
from crimetopics.runs.reading import read

# Warnings, thread limits and matplotlib's settings belong to a process, so its jobs take turns.
_TURN = threading.Lock()


@dataclass(frozen=True)
class Attempt:
    """A task's `value`, or its `error`. An error that is no fault of the input has a `trace`."""

    value: Any = None
    error: str | None = None
    trace: str | None = None
    warnings: list[str] = field(default_factory=list)
    seconds: float | None = None


def attempt(task: Callable[[], object]) -> Attempt:
    """Do a task on one thread, and keep its warnings and any failure."""
    value = error = trace = None
    with _TURN, _one_thread(), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", CrimetopicsWarning)
        began = time.monotonic()
        try:
            value = task()
        except InputError as refusal:
            error = str(refusal)
        except Exception as fault:
            error, trace = f"{type(fault).__name__}: {fault}", traceback.format_exc()
    ours = (str(one.message) for one in caught if issubclass(one.category, CrimetopicsWarning))
    return Attempt(value, error, trace, list(dict.fromkeys(ours)), time.monotonic() - began)


def run_quietly(job: RunConfig, out: Path) -> Any:
    """Run one of a batch's jobs, and give its summary."""
    threads = 1 if "threads" in job.command.options else None
    return job.changed({"threads": threads}).run(out, progress=False)


def categories_in(job: RunConfig) -> list[str]:
    """The categories of a job's incidents that are still in use, each in one of its spellings."""
    # A category is in use even if it has no incident in the job's hours or days.
    unit = crime.frequency(job.changed({"hours": None, "days": None}))
    incidents = read(job.inputs, crime.reading_before_start(job, unit), progress=False)
    rows = check_rows(incidents, None, None)
    ended, spellings = Coverage(place_rows(rows, None), unit).discontinued, dict[str, str]()
    for name in rows.categories:
        if name not in ended:
            spellings.setdefault(category_key(name), name)
    return list(spellings.values())


@contextmanager
def _one_thread() -> Iterator[None]:
    computing, reading = pa.cpu_count(), pa.io_thread_count()
    pa.set_cpu_count(1)
    pa.set_io_thread_count(1)
    try:
        with threadpool_limits(1):
            yield
    finally:
        pa.set_cpu_count(computing)
        pa.set_io_thread_count(reading)

"""Tasks for the workers, which import this module by name."""

import os
import time
import warnings

import distributed
import psutil
import pyarrow as pa
from threadpoolctl import threadpool_info

from crimetopics.batch.tasks import run_quietly
from crimetopics.errors import CrimetopicsWarning


def run_or_die(job, out):
    """The job "poison" kills every worker that takes it, and "unlucky" only the first."""
    log = out.parent / f"{out.name}.attempts"
    first = not log.exists()
    with log.open("a") as attempts:
        print(os.getpid(), file=attempts)
    if out.name == "poison" or (out.name == "unlucky" and first):
        psutil.Process().kill()
    return run_quietly(job, out)


def pause_and_go_on():
    worker = distributed.get_worker()
    worker.loop.add_callback(setattr, worker, "status", distributed.Status.paused)
    time.sleep(1)


def threads():
    return {pa.cpu_count(), pa.io_thread_count(), *(p["num_threads"] for p in threadpool_info())}


def warn_twice(name, between):
    warnings.warn(f"{name} begins", CrimetopicsWarning, stacklevel=1)
    between()
    warnings.warn(f"{name} ends", CrimetopicsWarning, stacklevel=1)

"""The time and memory that the benchmarks' commands and processes take."""

import os
import resource
import subprocess
import sys
import time

CRIMETOPICS = sys.executable, "-m", "crimetopics"
# The system gives a peak of memory in bytes, or in KiB.
GB = 1e9 if sys.platform == "darwin" else 1e9 / 1024
# A new process starts with its parent's peak of memory, so a small one stands between.
MEASURED = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss)
"""


def measure(*command: object) -> dict[str, float]:
    """Run a command. If it forks, the peak is that of its largest process."""
    # Either would make a release other than as its users have it.
    unset = "PYTHONDONTWRITEBYTECODE", "PYTHONPATH"
    environment = {name: value for name, value in os.environ.items() if name not in unset}
    words, start = [sys.executable, "-c", MEASURED, *map(str, command)], time.perf_counter()
    done = subprocess.run(words, env=environment, capture_output=True, text=True)
    seconds = time.perf_counter() - start
    if done.returncode:
        sys.exit(done.stderr)
    processor, peak = map(float, done.stdout.split())
    return {"seconds": seconds, "processor seconds": processor, "peak GB": peak / GB}


def peak_gb() -> float:
    """The most memory that this process has held."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / GB

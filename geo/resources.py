"""The time and memory that the benchmarks' commands and processes take."""

import os
import re
import resource
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from threading import Thread

CRIMETOPICS = sys.executable, "-m", "crimetopics"
# The system gives a peak of memory in bytes, or in KiB.
GB = 1e9 if sys.platform == "darwin" else 1e9 / 1024


def measure(*command: object) -> dict[str, float]:
    """Run a command. On Linux, the peak includes the memory of any process that it forks."""
    # Either would make a release other than as its users have it.
    unset = "PYTHONDONTWRITEBYTECODE", "PYTHONPATH"
    environment = {name: value for name, value in os.environ.items() if name not in unset}
    # A new process starts with its parent's peak of memory, so this small script stands between.
    words, start = [sys.executable, "-P", __file__, *map(str, command)], time.perf_counter()
    done = subprocess.run(words, env=environment, capture_output=True, text=True)
    seconds = time.perf_counter() - start
    if done.returncode:
        sys.exit(done.stderr)
    processor, peak = map(float, done.stdout.split())
    return {"seconds": seconds, "processor seconds": processor, "peak GB": peak / GB}


def peak_gb() -> float:
    """The most memory that this process has held."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / GB


def kibibytes(process: int | str, field: str) -> int:
    """One of the totals of a process's memory."""
    totals = Path(f"/proc/{process}/smaps_rollup").read_text()
    return sum(map(int, re.findall(rf"^{field}: +(\d+)", totals, re.MULTILINE)))


def watch(command: list[str]) -> None:
    """Run a command, and print its processor seconds and its peak of memory."""
    process, together = subprocess.Popen(command, stdout=subprocess.DEVNULL), [0]

    def sample() -> None:
        while True:
            time.sleep(0.2)
            with suppress(OSError):
                children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text()
                if own := sum(kibibytes(child, "Private_Dirty") for child in children.split()):
                    together.append(own + kibibytes(process.pid, "Rss"))

    Thread(target=sample, daemon=True).start()
    if process.wait():
        sys.exit(process.returncode)
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(used.ru_utime + used.ru_stime, max(used.ru_maxrss, *together))


if __name__ == "__main__":
    watch(sys.argv[1:])

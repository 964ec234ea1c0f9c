"""The time and memory of `topics` on St. Louis, against a forecast's, and how a fit's time grows.

Each command runs in a process of its own. Run it on an otherwise idle machine.
"""

import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import crimetopics as ct
from geo.crime_topics import FILES, read
from studies import arguments, report

SIZES = 250_000, 500_000, 1_000_000


def command(*words: object) -> dict[str, float]:
    """Run crimetopics, and give its seconds and its peak of memory."""
    start = time.perf_counter()
    line = [sys.executable, "-m", "crimetopics", *map(str, words)]
    with subprocess.Popen(line, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise subprocess.CalledProcessError(status, line)
    seconds = {
        "seconds": time.perf_counter() - start,
        "CPU seconds": usage.ru_utime + usage.ru_stime,
    }
    return seconds | {"GB": usage.ru_maxrss / 2**20}


def growth(incidents: pd.DataFrame, size: int, threads: int | None) -> dict[str, float]:
    """A fit of twelve topics by two short chains, to so many rows drawn from the incidents."""
    rows = incidents[["time", "longitude", "latitude", "category"]].dropna()
    rows = rows.iloc[np.random.default_rng(0).integers(len(rows), size=size)]
    model = ct.CrimeTopics(topics=12, chains=2, burn_in=60, samples=30, threads=threads)
    start, cpu = time.perf_counter(), time.process_time()
    model.fit(rows)
    return {"seconds": time.perf_counter() - start, "CPU seconds": time.process_time() - cpu}


def main() -> None:
    given, (file, reading, _) = arguments(__doc__), FILES["St. Louis"]
    options = given.data / "crime" / file, "--crs", reading["crs"]
    options += ("--threads", given.threads) * bool(given.threads)
    runs = {}
    with TemporaryDirectory() as out:
        for name in "forecast", "topics":
            words = name, *options, "--out", Path(out, name)
            command(*words, "--since", "2019-07", "--burn-in", 2, "--samples", 2)  # To compile.
            runs[name] = command(*words)
    table = pd.DataFrame(runs)
    table["ratio"] = table["topics"] / table["forecast"]
    report(table, given.out / "crime-topics-speed.csv")

    incidents = read(given.data, "St. Louis")
    table = pd.DataFrame({size: growth(incidents, size, given.threads) for size in SIZES})
    report(table, given.out / "crime-topics-growth.csv")


if __name__ == "__main__":
    main()

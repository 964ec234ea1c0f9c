"""The time and memory of `topics` on St. Louis, against a forecast's, and how a fit's time grows.

Each command runs in a process of its own. Run it on an otherwise idle machine.
"""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import crimetopics as ct
from geo.cases import ST_LOUIS
from geo.resources import CRIMETOPICS, measure
from studies import arguments, report

SIZES = 250_000, 500_000, 1_000_000


def growth(incidents: pd.DataFrame, size: int, threads: int | None) -> dict[str, float]:
    """A fit of twelve topics by two short chains, to so many rows drawn from the incidents."""
    rows = incidents[["time", "longitude", "latitude", "category"]].dropna()
    rows = rows.iloc[np.random.default_rng(0).integers(len(rows), size=size)]
    model = ct.CrimeTopics(topics=12, chains=2, burn_in=60, samples=30, threads=threads)
    start, cpu = time.perf_counter(), time.process_time()
    model.fit(rows)
    return {"seconds": time.perf_counter() - start, "processor seconds": time.process_time() - cpu}


def main() -> None:
    given = arguments(__doc__)
    options = ST_LOUIS.incidents(given.data), "--crs", ST_LOUIS.crs
    options += ("--threads", given.threads) * bool(given.threads)
    runs = {}
    with TemporaryDirectory() as out:
        for name in "forecast", "topics":
            words = *CRIMETOPICS, name, *options, "--out", Path(out, name)
            measure(*words, "--since", "2019-07", "--burn-in", 2, "--samples", 2)  # To compile.
            runs[name] = measure(*words)
    table = pd.DataFrame(runs)
    table["ratio"] = table["topics"] / table["forecast"]
    report(table, given.out / "crime-topics-speed.csv")

    incidents = ST_LOUIS.read(given.data)
    table = pd.DataFrame({size: growth(incidents, size, given.threads) for size in SIZES})
    report(table, given.out / "crime-topics-growth.csv")


if __name__ == "__main__":
    main()

"""The time of `crimetopics impact` as a share of that of a forecast from the same file."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

from studies import arguments, report

CASES = {
    "St. Louis robbery": (
        ["st_louis_crime_2015_2019.csv.gz", "--crs", "ESRI:102696", "--category", "ROBBERY*"],
        "2019-04",
    ),
    "Merseyside burglary": (["merseyside.csv.gz", "--category", "Burglary"], "2021-04"),
}


def seconds(*words: object) -> float:
    """How long a command takes, from the start of its process."""
    began = time.perf_counter()
    command = [sys.executable, "-m", "crimetopics", *map(str, words)]
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - began


def main() -> None:
    given, rows = arguments(__doc__), {}
    for name, ((file, *options), start) in CASES.items():
        incidents = given.data / "crime" / file
        with tempfile.TemporaryDirectory() as folder:
            run, out = Path(folder, "run"), Path(folder, "impact")
            forecast = seconds(
                "forecast", incidents, *options, "--start", start, "--top", 20, "--out", run
            )
            impact = seconds("impact", run, "--incidents", incidents, "--out", out)
        rows[name] = {"forecast, s": forecast, "impact, s": impact, "ratio": impact / forecast}
    report(pd.DataFrame.from_dict(rows, orient="index"), given.out / "impact-benchmark.csv", 2)


if __name__ == "__main__":
    main()

"""The time of `crimetopics impact` as a share of that of a forecast from the same file."""

import tempfile
from pathlib import Path

import pandas as pd

from geo.cases import ST_LOUIS
from geo.resources import CRIMETOPICS, measure
from studies import arguments, report

# Each has its file, how to choose its incidents, and the month in which the operation starts.
CASES = {
    "St. Louis robbery": (
        ST_LOUIS.file,
        ["--crs", ST_LOUIS.crs, "--category", "ROBBERY*"],
        "2019-04",
    ),
    "Merseyside burglary": ("merseyside", ["--category", "Burglary"], "2021-04"),
}


def main() -> None:
    given, rows = arguments(__doc__), {}
    for name, (file, options, start) in CASES.items():
        incidents = given.data / "crime" / f"{file}.csv.gz"
        with tempfile.TemporaryDirectory() as folder:
            run, out = Path(folder, "run"), Path(folder, "impact")
            commands = (
                ["forecast", incidents, *options, "--start", start, "--top", 20, "--out", run],
                ["impact", run, "--incidents", incidents, "--out", out],
            )
            forecast, impact = (measure(*CRIMETOPICS, *words)["seconds"] for words in commands)
        rows[name] = {"forecast, s": forecast, "impact, s": impact, "ratio": impact / forecast}
    report(pd.DataFrame.from_dict(rows, orient="index"), given.out / "impact-benchmark.csv", 2)


if __name__ == "__main__":
    main()

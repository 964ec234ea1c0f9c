"""Whole commands, from start-up to the last file, beside those of another release.

Give `--other` the path of that release's `crimetopics` program. Each case runs once to compile
and to fill the caches, and then in turns. With `--large`, only this release runs, on ten copies of
London side by side. Run it on an otherwise idle machine.
"""

import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from geo.cases import LONDON_BURGLARY, MERSEYSIDE_BURGLARY, Case
from geo.resources import CRIMETOPICS, measure
from studies import arguments, report

OPTIONS = {
    "other": {"type": Path, "help": "another release's program"},
    "rounds": {"type": int, "default": 3, "help": "after the first"},
    "only": {"choices": ["forecast", "backtest", "inspect"], "help": "one case"},
    "large": {"type": int, "nargs": "?", "const": 10, "help": "copies of London. Default: 10"},
}


def given_as(case: Case, data: Path) -> list:
    """The case's arguments on the command line."""
    words = [data / "crime" / f"{case.file}.csv.gz", "--category", case.category]
    words += ["--boundary", data / "boundaries" / case.boundary]
    return words + ["--since", case.since] * bool(case.since)


def run_afresh(program: Sequence, words: list, out: Path) -> dict[str, float]:
    """Run a command that writes to a new folder `out`, if it writes at all."""
    shutil.rmtree(out, ignore_errors=True)
    return measure(*program, *words, *["--out", out] * (words[0] != "inspect"))


def compare(words: list, other: Path, rounds: int, out: Path) -> pd.Series:
    """The medians of both releases, and of each round's ratios."""
    programs = {"other": [other], "ours": CRIMETOPICS}
    runs = [
        pd.DataFrame({name: run_afresh(one, words, out / name) for name, one in programs.items()})
        for _ in range(1 + rounds)
    ]
    theirs, ours = ({path.name for path in (out / name).glob("*")} for name in programs)
    if missing := sorted(theirs - ours):
        sys.exit(f"only the other release's {words[0]} wrote {', '.join(missing)}.")
    table = pd.concat(runs[1:]).assign(ratio=lambda both: both["other"] / both["ours"])
    return table.groupby(level=0, sort=False).median().stack()


def large(data: Path, copies: int, out: Path) -> pd.Series:
    """A default forecast of London's copies, after one of Merseyside to compile."""
    path = out / "copies.csv"
    LONDON_BURGLARY.copies(data, copies).to_csv(path, index=False, float_format="%.6f")
    run_afresh(CRIMETOPICS, ["forecast", *given_as(MERSEYSIDE_BURGLARY, data)], out / "large")
    used = run_afresh(CRIMETOPICS, ["forecast", path], out / "large")
    summary = pd.read_json(out / "large" / "summary.json", typ="series")
    sizes = {"cells": summary["study_area"]["cells"], "incidents": summary["incidents"]}
    return pd.Series(used | sizes | {"report MB": (out / "large/report.html").stat().st_size / 1e6})


def main() -> None:
    given = arguments(__doc__, **OPTIONS)
    data, out = given.data, given.out / "commands"
    out.mkdir(exist_ok=True)
    if given.large:
        found = large(data, given.large, out).to_frame(f"{given.large} × London")
        report(found, given.out / "large.csv", 2)
        return
    if given.other is None:
        sys.exit("give --other or --large.")
    cases = {
        "forecast": given_as(LONDON_BURGLARY, data),
        "backtest": [*given_as(MERSEYSIDE_BURGLARY, data), "--test-periods", "12"],
        "inspect": [data / "crime" / "portland_nij_burglary.csv.gz", "--crs", "EPSG:2913"],
    }
    columns = {
        command: compare([command, *words], given.other, given.rounds, out / command)
        for command, words in cases.items()
        if given.only in (None, command)
    }
    report(pd.DataFrame(columns), given.out / "commands.csv", 2)


if __name__ == "__main__":
    main()

"""The time of alerts against a forecast's, of the Knox test against pointpats', and the memory.

Each command runs in a process of its own, from its start to its folder. Run it on an idle machine.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import shapely
from pointpats import Knox

import crimetopics as ct
from geo.alerts import CORNER, CRS, as_table, burglaries, points_of
from geo.cases import ST_LOUIS
from geo.resources import CRIMETOPICS, measure
from studies import arguments, report

LARGE, PERMUTATIONS = 500_000, 99


def commands(data: Path, folder: Path) -> pd.DataFrame:
    """The first run of each command is not counted, since it may compile its kernels."""

    def command(kind: str, *more: object) -> dict[str, float]:
        return measure(*CRIMETOPICS, kind, *more, "--out", folder / kind)

    st_louis = [ST_LOUIS.incidents(data), "--crs", ST_LOUIS.crs, "--until", "2019-08-31"]
    rng, rows = np.random.default_rng(0), {}
    for kind in "forecast", "alerts":
        command(kind, *st_louis, "--category", "BURGLARY*", "--since", "2019")
        rows[f"{kind}, burglary"] = command(kind, *st_louis, "--category", "BURGLARY*")
        rows[f"{kind}, all categories"] = command(kind, *st_louis)

    # One category in a city of 400 km², in two years, all of which are scanned.
    points = rng.choice(rng.uniform(0, 20_000, (200, 2)), LARGE) + rng.normal(0, 600, (LARGE, 2))
    days = pd.Timestamp("2022-01-01") + pd.to_timedelta(rng.integers(0, 728, LARGE), "D")
    as_table(days, points + CORNER, "Theft", CRS).to_parquet(large := folder / "large.parquet")
    rows[f"alerts, {LARGE:,} incidents"] = command("alerts", large)
    np.savez(large := folder / "large.npz", points=points, days=days)
    code = (
        "import sys, numpy, crimetopics as ct; ct.knox_test(**numpy.load(sys.argv[1]), season=91)"
    )
    rows[f"knox_test, {LARGE:,} incidents"] = measure(sys.executable, "-c", code, large)
    return pd.DataFrame(rows).T


def knox(data: Path) -> pd.DataFrame:
    """Two years of St. Louis's burglaries: pairs within 200 m and 7 days, with 99 permutations."""
    table = burglaries(ST_LOUIS.read(data, since="2018"))
    points = shapely.get_coordinates(points_of(table, 32615))
    days = (table["time"].dt.normalize() - table["time"].min().normalize()).dt.days.to_numpy()

    def ours() -> float:
        found = ct.knox_test(points, days, distances=[200], times=[7], permutations=PERMUTATIONS)
        return found["observed"][0]

    def theirs() -> float:
        return Knox(points, days[:, None], 200, 7, PERMUTATIONS).statistic_

    ours()
    rows = {}
    for name, test in ("crimetopics", ours), ("pointpats", theirs):
        start = time.process_time()
        rows[name] = {
            "incidents": len(days),
            "pairs": test(),
            "seconds": time.process_time() - start,
        }
    return pd.DataFrame(rows).T.assign(times=lambda t: t["seconds"] / t["seconds"].iloc[0])


def main() -> None:
    given = arguments(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        report(commands(given.data, Path(folder)), given.out / "alerts_speed.csv", 2)
    report(knox(given.data), given.out / "knox_speed.csv")


if __name__ == "__main__":
    main()

"""Time and memory of a forecast on St. Louis's streets, against the mesh and at ten times them.

The first is the whole command, with its default settings. For the second, the streets and two years
of incidents are copied side by side, and the chains have a fixed length. Each runs in a process of
its own. Run it on an otherwise idle machine, once the kernels have been compiled.
"""

import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import geopandas as gpd
import pandas as pd

import crimetopics as ct
from geo.cases import ST_LOUIS
from geo.resources import CRIMETOPICS, measure, peak_gb
from geo.timing import QUICK
from studies import arguments, report

(ROBBERY,) = ST_LOUIS.categories["robbery"]


def command(data: Path, cells: str | Path) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        words = ["forecast", ST_LOUIS.incidents(data), "--crs", ST_LOUIS.crs, "--cells", cells]
        words += ["--category", ROBBERY, "--top", "10", "--out", folder]
        used = measure(*CRIMETOPICS, *words)
        return used | {"report MB": Path(folder, "report.html").stat().st_size / 1e6}


def copied(data: Path, copies: int) -> dict[str, float]:
    incidents = ST_LOUIS.read(data).query("time >= '2018'").dropna(subset="longitude")
    incidents = incidents[["time", "longitude", "latitude", "category"]]
    streets = gpd.read_file(ST_LOUIS.streets(data))
    west, south, east, north = streets.total_bounds
    shifts = [(copy // 2 * (east - west), copy % 2 * (north - south)) for copy in range(copies)]
    lines = pd.concat(streets.set_geometry(streets.translate(*shift)) for shift in shifts)
    table = pd.concat(
        incidents.assign(longitude=incidents["longitude"] + x, latitude=incidents["latitude"] + y)
        for x, y in shifts
    )
    table = ct.read_incidents(table)

    def forecast(rows: pd.DataFrame, cells: gpd.GeoDataFrame) -> ct.Forecast:
        forecaster = ct.Forecaster(ROBBERY, cells=cells, topics=1, burn_in=100, samples=200)
        return forecaster.fit(rows).predict(top=10)

    forecast(incidents, streets.cx[-90.24:-90.22, 38.62:38.64])  # Loads the kernels.
    start, cpu = time.perf_counter(), time.process_time()
    cells = len(forecast(table, lines).cells)
    return {
        "segments": cells,
        "seconds": time.perf_counter() - start,
        "processor seconds": time.process_time() - cpu,
        "peak GB": peak_gb(),
    }


def with_ratio(rows: dict[str, dict[str, float]]) -> pd.DataFrame:
    table = pd.DataFrame(rows).T
    table.loc["ratio"] = table.iloc[1] / table.iloc[0]
    return table


def main() -> None:
    given, sizes = arguments(__doc__, quick=QUICK), {}
    kinds = {"mesh": "mesh", "streets": ST_LOUIS.streets(given.data)}
    runs = {name: command(given.data, cells) for name, cells in kinds.items()}
    report(with_ratio(runs), given.out / "streets-speed.csv", 2)
    for copies in 1, 2 if given.quick else 10:
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            sizes[f"{copies} × St. Louis"] = process.submit(copied, given.data, copies).result()
    report(with_ratio(sizes), given.out / "streets-scale.csv", 2)


if __name__ == "__main__":
    main()

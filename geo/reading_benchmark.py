"""Time and peak memory of reading, beside pyarrow's bare CSV read plus pyproj's projection.

It makes its own files in a temporary folder, the largest of 2.3 GB, and reads each in a fresh
process. Run it on an otherwise idle machine with Linux or macOS.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from pyproj import Transformer

from geo.resources import peak_gb
from studies import report

BLOCK_ROWS = 250_000
CATEGORIES = ["Anti-social behaviour", "Burglary", "Public order", "Violence and sexual offences"]


def street_rows(rng: np.random.Generator, rows: int) -> pa.Table:
    """data.police.uk's layout, in which 1% of rows have no location."""
    months = pd.period_range("2015-01", periods=120, freq="M").astype(str)
    unlocated = rng.random(rows) < 0.01
    force = pa.repeat("Metropolitan Police Service", rows)
    columns = {
        "Crime ID": np.frombuffer(rng.bytes(32 * rows).hex().encode(), "S64").astype(str),
        "Month": rng.choice(months, rows),
        "Reported by": force,
        "Falls within": force,
        "Longitude": pa.array(rng.uniform(-0.5, 0.3, rows).round(6), mask=unlocated),
        "Latitude": pa.array(rng.uniform(51.3, 51.7, rows).round(6), mask=unlocated),
        "Location": pa.repeat("On or near Mill Lane", rows),
        "LSOA code": pa.repeat("E01000000", rows),
        "LSOA name": pa.repeat("Simulated 001A", rows),
        "Crime type": rng.choice(CATEGORIES, rows),
        "Last outcome category": pa.repeat("Under investigation", rows),
        "Context": pa.repeat("", rows),
    }
    return pa.table(columns)


def timed_rows(rng: np.random.Generator, rows: int) -> pa.Table:
    """A city's export: times to the second, and feet on a grid."""
    seconds = rng.integers(1_420_070_400, 1_735_689_600, rows)
    columns = {
        "Case number": rng.integers(10**9, 10**10, rows),
        "Occurred": pc.cast(pa.array(seconds, pa.timestamp("s")), pa.string()),
        "X": rng.integers(7_600_000, 7_700_000, rows),
        "Y": rng.integers(650_000, 720_000, rows),
        "Offense": rng.choice(CATEGORIES, rows),
        "Address": pa.repeat("100 block of Mill Lane", rows),
    }
    return pa.table(columns)


# Each layout's rows, the peer's columns (time, x, y, category), and its two systems.
LAYOUTS = {
    "street": (street_rows, ["Month", "Longitude", "Latitude", "Crime type"], 4326, 32630),
    "timed grid": (timed_rows, ["Occurred", "X", "Y", "Offense"], 2913, 4326),
}


def extend(path: Path, layout: str, have: int, want: int) -> None:
    rng = np.random.default_rng(have)
    with path.open("ab") as file:
        for start in range(have, want, BLOCK_ROWS):
            table = LAYOUTS[layout][0](rng, min(BLOCK_ROWS, want - start))
            if not start:
                file.write(",".join(table.column_names).encode() + b"\n")
            options = pyarrow.csv.WriteOptions(include_header=False, quoting_style="none")
            pyarrow.csv.write_csv(table, file, options)


def ours(path: Path, layout: str) -> Callable[[], int]:
    # Imported here, so that the peer's process does not hold it.
    from crimetopics import read_incidents

    crs = None if LAYOUTS[layout][2] == 4326 else LAYOUTS[layout][2]
    return lambda: read_incidents(path, crs=crs, keep_columns=False).attrs["crimetopics"]["rows"]


def peer(path: Path, layout: str) -> Callable[[], int]:
    _, columns, source, target = LAYOUTS[layout]

    def read() -> int:
        options = pyarrow.csv.ConvertOptions(include_columns=columns)
        table = pyarrow.csv.read_csv(path, convert_options=options)
        x, y = (table[name].to_numpy().astype(float, copy=False) for name in columns[1:3])
        return len(Transformer.from_crs(source, target, always_xy=True).transform(x, y)[0])

    return read


def measure(reader: Callable, path: Path, layout: str, rows: int) -> dict[str, float]:
    """Seconds without imports, and the process's peak memory with them."""
    read = reader(path, layout)
    start, cpu = time.perf_counter(), time.process_time()
    if read() != rows:
        raise RuntimeError(f"{reader.__name__} did not read {rows:,} rows.")
    seconds, cpu = time.perf_counter() - start, time.process_time() - cpu
    return {"s": seconds, "CPU s": cpu, "GB": peak_gb()}


def in_fresh_process(function: Callable, *arguments: object) -> object:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default="results", help="for the table")
    parser.add_argument("--millions", type=float, nargs="+", default=[1, 3, 10], help="of rows")
    given = parser.parse_args()
    given.out.mkdir(parents=True, exist_ok=True)
    results = {}
    for layout in LAYOUTS:
        with tempfile.TemporaryDirectory() as folder:
            path, have = Path(folder, "incidents.csv"), 0
            for rows in sorted(round(millions * 1e6) for millions in given.millions):
                # A child inherits its parent's peak memory, so the parent makes nothing itself.
                in_fresh_process(extend, path, layout, have, rows)
                have = rows
                results[layout, rows] = {
                    f"{reader.__name__} {name}": value
                    for reader in (ours, peer)
                    for name, value in in_fresh_process(measure, reader, path, layout, rows).items()
                }
    table = pd.DataFrame.from_dict(results, "index").rename_axis(["layout", "rows"])
    table["time ratio"] = table["ours s"] / table["peer s"]
    table["s per million"] = 1e6 * table["ours s"] / table.index.get_level_values("rows")
    report(table, given.out / "reading_benchmark.csv", digits=2)


if __name__ == "__main__":
    main()

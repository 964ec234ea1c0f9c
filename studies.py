"""The command line and tables that the studies in geo/ and text/ share."""

import argparse
import os
import warnings
from pathlib import Path

import pandas as pd


def arguments(description: str | None, **more: dict) -> argparse.Namespace:
    """Parse `--data`, `--out`, `--threads` and any `more` options, and make the output folder."""
    parser = argparse.ArgumentParser(description=description)
    data = os.environ.get("CRIMETOPICS_DATA")
    parser.add_argument("--data", type=Path, default=data, required=not data, help="data folder")
    parser.add_argument("--out", type=Path, default="results", help="for tables and pictures")
    parser.add_argument("--threads", type=int, help="for each fit")
    for name, option in more.items():
        parser.add_argument(f"--{name.replace('_', '-')}", **option)
    given = parser.parse_args()
    given.out.mkdir(parents=True, exist_ok=True)
    warnings.formatwarning = lambda message, *_, **__: f"warning: {message}\n"
    return given


def report(table: pd.DataFrame, path: Path, digits: int = 3) -> None:
    """Print a table, and keep it as CSV."""
    table.to_csv(path)
    print(f"\n{path}\n{table.round(digits).to_string()}", flush=True)

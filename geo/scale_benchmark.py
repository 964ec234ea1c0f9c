"""Time and memory at ten times London burglary, and at ten times 20 Newsgroups.

London is copied side by side and meshed as one area; the corpus's documents are repeated. Each
runs in a process of its own, which holds both sizes. The peak memory covers reading, meshing and
one chain, or with `--forecast` a whole forecast. Run it on an otherwise idle machine.
"""

from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

import crimetopics as ct
from crimetopics.sampling import MapModel, MapSampler
from geo.cases import LONDON_BURGLARY
from geo.resources import peak_gb
from geo.timing import QUICK, advance, in_turns
from studies import arguments, report
from text import corpora
from text.peers import Ours

ROUNDS = 5
FORECAST = {"action": "store_true", "help": "also make a forecast, with short chains"}
ONLY = {"choices": ["crime", "text"], "help": "run one of the two"}


def crime_sampler(data: Path, copies: int, forecast: bool) -> MapSampler:
    table = ct.read_incidents(LONDON_BURGLARY.copies(data, copies))
    if forecast:  # Four chains of 50 give as many draws as a forecast ever keeps.
        fitted = ct.Forecaster(model="topics", topics=5, burn_in=0, samples=50).fit(table)
        fitted.predict()
    else:
        fitted = ct.Forecaster(model="counts").fit(table)
    print(f"{len(fitted.mesh_):,} cells, {fitted.counts_.sum():,} incidents", flush=True)
    return MapSampler(MapModel(fitted.counts_, fitted.mesh_.adjacency, topics=5, lam=0.3), seed=0)


def crime(data: Path, copies: int, forecast: bool) -> dict[str, float]:
    small, large = (crime_sampler(data, size, forecast) for size in (1, copies))
    return compare(small, large, 64) | {"times the cells": large.model.cells / small.model.cells}


def text(data: Path, copies: int) -> dict[str, float]:
    counts = corpora.read("20ng", data).counts
    repeated = sparse.csr_array(sparse.vstack([counts] * copies))
    return compare(Ours(counts, 200).sampler, Ours(repeated, 200).sampler, 4)


def compare(small, large, sweeps: int) -> dict[str, float]:
    turns = {"small": partial(advance, small, sweeps), "large": partial(advance, large, sweeps)}
    # The first half of the rounds is burn-in.
    times = in_turns(turns, 2 * ROUNDS)[ROUNDS:] / sweeps
    return {
        **(1000 * times.median()).add_suffix(": ms a sweep"),
        "times the time": np.median(times["large"] / times["small"]),
        "peak GB": peak_gb(),
    }


def main() -> None:
    given = arguments(__doc__, quick=QUICK, forecast=FORECAST, only=ONLY)
    copies, rows = 2 if given.quick else 10, {}
    cases = {
        "crime": ("London burglary, K = 5", partial(crime, forecast=given.forecast)),
        "text": ("20 Newsgroups, K = 200", text),
    }
    for name, measure in [cases[given.only]] if given.only else cases.values():
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            rows[f"{copies} × {name}"] = process.submit(measure, given.data, copies).result()
    report(pd.DataFrame(rows).T, given.out / "scale.csv", 2)


if __name__ == "__main__":
    main()

"""The sampler against NumPyro's NUTS on the same model: Liverpool burglary, λ = 0, one core.

Both go on from one state, and neither is charged for compiling, burn-in or adaptation. It needs
the `nuts` extra. Run it on an otherwise idle machine.
"""

import os

import geopandas as gpd
import numpy as np
import pandas as pd
from arviz_stats.base import array_stats

import crimetopics as ct
from crimetopics.sampling import MapSampler
from geo.nuts import run_nuts
from geo.timing import LEAST_ESS, QUICK, Chain, Problem, advance, run_chain
from studies import arguments, report

BURN_IN, DRAWS, WARM_UP = 4000, 5000, 300
# For each number of topics: our sweeps to a draw, NUTS's seconds, and the shifts that it tries.
PLANS = {1: (2, 10, (0, 0.5, 1)), 2: (7, 35, (0.5, 1)), 5: (7, 60, (0.5,))}


def disagreement(ours: Chain, theirs: Chain) -> dict[str, float]:
    """The gaps between the cells' mean q. Monte Carlo error alone gives a root mean square of 1."""
    errors = [array_stats.mcse(chain.q.T[:, None].astype(float)) for chain in (ours, theirs)]
    gaps = ours.q.mean(axis=0, dtype=float) - theirs.q.mean(axis=0, dtype=float)
    scores = gaps / np.hypot(*errors)
    return {"q: rms z": np.sqrt((scores**2).mean()), "q: greatest z": np.abs(scores).max()}


def compare(problem: Problem, topics: int, shrink: int) -> pd.DataFrame:
    def summary(chain: Chain) -> dict[str, float]:
        found = chain.effective_samples(problem.hotspots, topics)
        slowest = found.drop("median q").min()
        return {
            "mean δ": chain.smoothness.mean(),
            **found.add_prefix("ESS of "),
            "slowest, a second": slowest / chain.seconds,
            "median q, a second": found["median q"] / chain.seconds,
            "only a bound": slowest < LEAST_ESS,
        }

    stride, seconds, shifts = PLANS[topics]
    advance(sampler := MapSampler(problem.model(topics), seed=0), BURN_IN // shrink)
    start, ours = sampler.state(), run_chain(sampler, DRAWS // shrink, stride)
    rows = {"crimetopics": summary(ours)}
    for shift in shifts:
        theirs = run_nuts(problem, start, shift, WARM_UP // shrink, seconds / shrink)
        rows[f"NUTS, shift {shift}"] = summary(theirs) | disagreement(ours, theirs)
    table = pd.DataFrame.from_dict(rows, orient="index")
    rates = table["slowest, a second"]
    return table.assign(**{"ours, times this": rates["crimetopics"] / rates})


def main() -> None:
    given = arguments(__doc__, quick=QUICK)
    if hasattr(os, "sched_setaffinity"):  # JAX would otherwise take every core.
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    districts = gpd.read_file(given.data / "boundaries" / "merseyside_districts.geojson")
    liverpool = districts[districts["LAD21NM"] == "Liverpool"]
    incidents = ct.read_incidents(given.data / "crime" / "merseyside.csv.gz", boundary=liverpool)
    problem = Problem.of(incidents, "Burglary")
    tables = {f"K = {k}": compare(problem, k, 30 if given.quick else 1) for k in PLANS}
    report(pd.concat(tables), given.out / "nuts.csv", 2)


if __name__ == "__main__":
    main()

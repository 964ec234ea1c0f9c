"""Whether the defaults converge on the six cases, and how far two seeds agree on the hotspots.

R-hat is the higher of the two seeds', and the effective sample size the lower. One topic has no
walk, and so no τ.
"""

import time

import pandas as pd

import crimetopics as ct
from geo.agreement import agreement
from geo.cases import CASES
from studies import arguments, report

QUANTITIES = {"smoothness": "δ", "steadiness": "τ", "hotspot_share": "share"}


def worst_run(
    incidents: pd.DataFrame, category: str, seeds: int, **settings: object
) -> dict[str, object]:
    """One row of the table."""
    forecasts = []
    for seed in range(seeds):
        start = time.perf_counter()
        fitted = ct.Forecaster(category, random_state=seed, **settings).fit(incidents)
        seconds = time.perf_counter() - start  # The last fit's, which loads no kernels.
        forecasts.append(fitted.predict())
    runs = pd.json_normalize([forecast.summary["diagnostics"] for forecast in forecasts])
    row = {
        "topics": runs["topics"].max(),
        "sweeps": (runs["burn_in"] + runs["samples"]).max(),
        "stopped by": " and ".join(runs["stopped_by"].unique()),
        "converged": runs["converged"].all(),
        "least ESS": runs.filter(like=".ess").min(axis=None),
    }
    for name, symbol in QUANTITIES.items():
        row[f"R-hat {symbol}"] = runs.filter(like=f"{name}.rhat").max().max()
    if seeds > 1:
        row |= {f"agree at {at}": share for at, share in agreement(*forecasts).items()}
    return row | {"seconds a fit": seconds}


def main() -> None:
    given = arguments(
        __doc__,
        models={"nargs": "+", "default": ["blend", "topics"]},
        topics={"type": int, "help": "by default, chosen from the data"},
        seeds={"type": int, "choices": (1, 2), "default": 2},
    )
    rows = {}
    for case in CASES:
        incidents = case.read(given.data)
        for model in given.models:
            settings = {"model": model, "topics": given.topics, "threads": given.threads}
            rows[model, case.name] = worst_run(incidents, case.category, given.seeds, **settings)
    table = pd.DataFrame.from_dict(rows, orient="index").rename_axis(["model", "case"])
    report(table.loc[given.models], given.out / "convergence.csv")


if __name__ == "__main__":
    main()

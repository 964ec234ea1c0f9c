"""Monthly updates against a fresh fit, with the defaults, on the six cases.

Times start from incidents in memory: the new month's for an update, and all for a fresh fit.
Agreement is measured in a second set of fits, which are all given the first one's cells.
"""

import time
from collections.abc import Callable
from functools import partial

import pandas as pd

import crimetopics as ct
from geo.agreement import agreement
from geo.cases import CASES
from studies import arguments, report


def seconds(work: Callable[[pd.DataFrame], object], incidents: pd.DataFrame) -> float:
    """How long the work takes on these incidents."""
    start = time.perf_counter()
    work(incidents)
    return time.perf_counter() - start


def compare(
    forecaster: Callable[..., ct.Forecaster], incidents: pd.DataFrame, months: int
) -> dict[str, object]:
    """One row of the table, for an update in each of the last months."""
    month = incidents["time"].dt.to_period("M")
    last = pd.period_range(end=month.max(), periods=months)
    earlier, later = incidents[month < last[0]], [incidents[month == one] for one in last]

    timed = forecaster().fit(earlier)
    update = sum(seconds(timed.update, rows) for rows in later) / months
    fresh = seconds(forecaster().fit, incidents)

    updated = forecaster(cells=timed.mesh_, random_state=2).fit(earlier)
    for rows in later:
        updated.update(rows)
    forecast = updated.predict()
    first, second = (
        forecaster(cells=timed.mesh_, random_state=seed).fit(incidents).predict() for seed in (0, 1)
    )
    return {
        "fresh, s": fresh,
        "update, s": update,
        "ratio": update / fresh,
        "converged": forecast.summary["diagnostics"]["converged"],
        **{f"update at {at}": share for at, share in agreement(first, forecast).items()},
        **{f"two seeds at {at}": share for at, share in agreement(first, second).items()},
    }


def main() -> None:
    given = arguments(__doc__, months={"type": int, "default": 1, "help": "updates in a row"})
    rows = {}
    for case in CASES:
        forecaster = partial(ct.Forecaster, case.category, threads=given.threads)
        rows[case.name] = compare(forecaster, case.read(given.data), given.months)
    table = pd.DataFrame.from_dict(rows, orient="index").rename_axis("case")
    report(table, given.out / f"updates-{given.months}.csv")


if __name__ == "__main__":
    main()

"""How far each model's pooled scores in a backtest could be off."""

import numpy as np
import pandas as pd
from scipy import stats

from crimetopics.arrays import Floats

MEASURES = ("hit_rate", "pai", "pei")

_LEVEL = 0.975


def score_ranges(scores: pd.DataFrame) -> pd.DataFrame:
    """For each model and coverage, each measure with the `_lower` and `_upper` of a 95% interval.

    The interval is Student's over periods, and takes in Wilson's for independent incidents.
    """
    rows = []
    for _, table in scores.groupby(["model", "coverage"], sort=False):
        row = table[["model", "coverage"]].iloc[0].to_dict()
        hits, incidents = table["hits"].to_numpy(float), table["incidents"].sum()
        totals = table["harm" if "harm" in table else "incidents"].to_numpy(float)
        most = table["most_possible"].to_numpy(float)
        caught = _share(hits, totals, incidents)
        possible = _share(hits, most, incidents * most.sum() / totals.sum())
        for name, found in zip(MEASURES, (caught, caught / row["coverage"], possible), strict=True):
            row |= dict(zip((name, f"{name}_lower", f"{name}_upper"), found, strict=True))
        rows.append(row)
    return pd.DataFrame(rows)


def _share(parts: Floats, wholes: Floats, trials: float) -> Floats:
    """Σ parts / Σ wholes, and its interval. The wholes stand for so many incidents."""
    total, periods, z = wholes.sum(), len(wholes), stats.norm.ppf(_LEVEL)
    share, reach = parts.sum() / total, 0.0
    if periods > 1:
        variance = ((parts - share * wholes) ** 2).sum() * periods / (periods - 1)
        reach = stats.t.ppf(_LEVEL, periods - 1) * np.sqrt(variance) / total
    middle = (trials * share + z**2 / 2) / (trials + z**2)
    half = z * np.sqrt(max(trials * share * (1 - share), 0) + z**2 / 4) / (trials + z**2)
    lower, upper = min(share - reach, middle - half), max(share + reach, middle + half)
    # Polygons that cut across cells can catch more than whole cells could.
    return np.array([share, max(lower, 0), min(upper, max(share, 1))])

"""Whether the counts and their intervals can be taken at their word."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import ndtri

from crimetopics.arrays import Floats
from crimetopics.counts.space_time import SpaceTimeCounts
from crimetopics.models.intervals import cell_intervals, summarise
from crimetopics.models.prediction import Prediction

_SEASONAL_NAIVE = "seasonal_naive"

_MISSES_ALLOWED = 0.1
_BINS_A_DECADE, _LOWEST_BIN = 3, 1e-3


def interval_rows(
    model: str,
    data: SpaceTimeCounts,
    periods: pd.PeriodIndex,
    prediction: Prediction,
    flagged: Floats,
    totals: tuple[float, float],
) -> pd.DataFrame:
    """The model's and the seasonal naive forecast of the total and of the hotspots' total.

    `flagged` says how much of each cell is, and `totals` has both as observed.
    """
    cells = np.flatnonzero(flagged)
    quantities = {
        "total": (prediction.totals, np.ones_like(flagged), totals[0]),
        "hotspots": ((prediction.draws[:, cells] * flagged[cells]).sum(axis=1), flagged, totals[1]),
    }
    table = pd.DataFrame(
        {"model": name, "quantity": quantity, **forecast, "observed": int(observed)}
        for quantity, (means, shares, observed) in quantities.items()
        for name, forecast in (
            (model, summarise(means)),
            (_SEASONAL_NAIVE, _seasonal_naive(data, shares, periods)),
        )
    )
    lower, upper, count = table["lower_90"], table["upper_90"], table["observed"]
    miss = (lower - count).clip(lower=0) + (count - upper).clip(lower=0)
    # Gneiting and Raftery's interval score (JASA 2007): the width, and a price for any miss.
    return table.assign(held=miss == 0, interval_score=upper - lower + 2 / _MISSES_ALLOWED * miss)


def _seasonal_naive(
    data: SpaceTimeCounts, shares: Floats, periods: pd.PeriodIndex
) -> dict[str, float]:
    """The same cells' count a season earlier, with a normal interval from such forecasts' errors.

    Where that season is missing or has no errors to go by, the latest count takes its place.
    """
    calendar, horizon = data.covered, len(periods)
    counts = pd.Series(data.counts @ shares).where(calendar.whole)
    sums, ahead = counts.rolling(horizon).sum(), periods[-1].ordinal - calendar.periods[-1].ordinal
    seasonal = math.ceil(ahead / calendar.unit.season) * calendar.unit.season
    for lag in seasonal, ahead:
        point, errors = sums.shift(lag - ahead).iloc[-1], sums.diff(lag).dropna()
        if len(errors) and not np.isnan(point):
            spread = np.sqrt((errors**2).mean())
            break
    else:
        point = horizon * np.nan_to_num(counts.mean())
        spread = np.sqrt(2 * point)
    reach = spread * ndtri(1 - _MISSES_ALLOWED / 2)
    return {"expected": point, "lower_90": max(point - reach, 0), "upper_90": point + reach}


def cell_calibration(prediction: Prediction, observed: Floats) -> pd.DataFrame:
    """Sums over the cells in each bin of expected count."""
    expected, (lower, upper, probability) = prediction.expected, cell_intervals(prediction.draws)
    cells = {
        "cells": 1,
        "expected": expected,
        "observed": observed,
        "incident_probability": probability,
        "had_incident": observed > 0,
        "held": (lower <= observed) & (observed <= upper),
    }
    bins = np.floor(_BINS_A_DECADE * np.log10(np.maximum(expected, _LOWEST_BIN)))
    return pd.DataFrame(cells).groupby(bins).sum()


def pool_calibration(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """For each bin, its cells over all periods and their means."""
    sums = pd.concat(tables).groupby(level=0).sum().reset_index(drop=True)
    return sums.div(sums["cells"], axis=0).assign(cells=sums["cells"])

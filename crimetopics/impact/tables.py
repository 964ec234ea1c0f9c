"""An operation's incidents against those expected, by period and by place."""

from dataclasses import replace

import geopandas as gpd
import numpy as np
import pandas as pd

from crimetopics.arrays import Geometries, Ints
from crimetopics.errors import InputError
from crimetopics.impact.operation import Operation
from crimetopics.impact.record import Record
from crimetopics.incidents.periods import Frequency
from crimetopics.summaries.impact import FitBefore

# An operation of up to so many days is shown by the week. So many periods before it are shown too.
_SHORT, _SHOWN_BEFORE = 75, 24
_LENGTHS = {"month": pd.DateOffset(months=1), "week": pd.offsets.Day(7), "day": pd.offsets.Day()}


def choose_period(asked: str | None, record: Record) -> str:
    """The periods of the chart and its table."""
    days, step = (len(record.steps) - record.origin) * record.step_days, record.step_days
    if asked is None:
        return "week" if days <= _SHORT and step <= 7 else "month"
    if Frequency.from_settings(asked).days < 0.9 * step:
        raise InputError(f"the incidents' dates are too coarse for --period {asked}. Leave it out.")
    return asked


def period_table(operation: Operation, period: str) -> pd.DataFrame:
    """A row for each period, counted from the first start. The last may be cut short."""
    record = operation.panel.record
    steps, start = record.steps, record.steps[record.origin].start_time
    most = int(
        (len(steps) - record.origin) * record.step_days / Frequency.from_settings(period).days
    )
    dates = [start + n * _LENGTHS[period] for n in range(-_SHOWN_BEFORE, most + 3)]
    at = pd.DatetimeIndex(dates).to_period(steps.freqstr).asi8 - steps[0].ordinal
    edges: Ints = np.unique(at[at >= 0].clip(max=len(steps)))
    table = pd.DataFrame(
        {
            "start": steps[edges[:-1]].start_time.strftime("%Y-%m-%d"),
            "end": steps[edges[1:] - 1].end_time.strftime("%Y-%m-%d"),
            "days": np.add.reduceat(record.days, edges[:-1]).round(2),
            "after_start": edges[:-1] >= operation.timing[0, 1],
        }
    )
    nearby = operation.series("nearby", edges).add_prefix("nearby_")
    return table.join(operation.series("treated", edges)).join(nearby)


def fit_before(periods: pd.DataFrame) -> FitBefore:
    """How closely the treated places followed those that they are compared with."""
    before = periods[~periods["after_start"] & (periods["expected"] > 0)]
    gaps, total = before["observed"] - before["expected"], before["expected"].sum() or 1
    return {
        "periods": len(before),
        "relative_gap": float(gaps.sum() / total),
        "typical_gap": float(gaps.abs().sum() / total),
        # The mean absolute deviation of a Poisson count.
        "typical_by_chance": float(np.sqrt(2 * before["expected"] / np.pi).sum() / total),
    }


def place_table(
    operation: Operation, table: gpd.GeoDataFrame, shapes: Geometries
) -> gpd.GeoDataFrame:
    """Each place against the corrected forecast, even in a trial and in its control arm."""
    every = operation
    if not operation.treated.all():
        every = replace(operation, treated=np.ones_like(operation.treated))
    found = pd.DataFrame(every.against_forecast(every.by_place("treated"))).drop(columns="finding")
    own = pd.DataFrame(table.drop(columns="geometry"))
    own = own.assign(start=table["start"].dt.strftime("%Y-%m-%d"))
    found = own.join(found.astype({"relative_change": float}))
    return gpd.GeoDataFrame(found, geometry=shapes, crs=operation.panel.record.crs)

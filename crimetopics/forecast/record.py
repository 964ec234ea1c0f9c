"""When a record of incidents begins and ends, which its rows show only roughly."""

import numpy as np
import pandas as pd

from crimetopics.arrays import Bools, Ints
from crimetopics.incidents.provenance import Provenance

_DAY = pd.Timedelta(days=1)
# Silence at either end is chance up to this many mean gaps between rows, or a short night.
_SILENT_GAPS, _NIGHT = 4, pd.Timedelta(hours=6)
# Given so many months that usually have so many rows, those at either end with under this share
# are made of stray dates. A month in which the record starts or stops keeps more of its pace.
_LEAST_SOUND, _BUSY, _STRAY_SHARE, _PACE = 3, 50, 0.05, 0.25


def resolution(times: pd.DatetimeIndex, provenance: Provenance) -> str | None:
    """The period, a month or a week, that the times merely name by one day of each; or None."""
    distinct = times.unique()
    if provenance.dated or has_times(distinct):
        return None
    one_day = distinct.day.nunique() == 1 or bool(distinct.is_month_end.all())
    if one_day and (len(distinct) > 1 or distinct[0].day == 1):
        return "month"
    return "week" if len(distinct) > 3 and distinct.day_of_week.nunique() == 1 else None


def has_times(times: pd.DatetimeIndex) -> bool:
    """Whether the times tell the hour, and not just the day."""
    clock = times - times.normalize()
    return bool(clock.min() != clock.max())


def span(
    times: pd.DatetimeIndex, freq: str, provenance: Provenance
) -> tuple[pd.Timestamp, pd.Timestamp]:
    """The record's start and end: at a limit, or a period's or day's edge, if rows come near."""
    first, last = times.min(), times.max()
    since, until = first.to_period(freq).start_time, _after(last.to_period(freq))
    if resolution(times, provenance):
        return since, until

    step = _DAY if (times == times.normalize()).all() else pd.Timedelta(seconds=1)
    end, gaps = last + step, np.sort(np.diff(times.unique().sort_values()))
    # A silence that most periods have, such as a night or a weekend, is usual.
    rank = max((last.to_period(freq) - first.to_period(freq)).n // 2, 2)
    usual = pd.Timedelta(gaps[-rank]) - step if len(gaps) >= rank else _NIGHT
    slack = max(_SILENT_GAPS * ((end - first) / len(times)), usual, _NIGHT)
    if provenance.follows is not None:
        given = pd.Timestamp(provenance.follows) + step
        since = given if first - given <= slack else max(since, given)
    elif provenance.since is not None:
        given = pd.Period(provenance.since).start_time
        since = given if first - given <= slack else since
    if provenance.until is not None:
        given = _after(pd.Period(provenance.until))
        until = given if given - end <= slack else until
    starts, ends = (since, first.floor("D"), first), (until, end.ceil("D"), end)
    return (
        min(first, next(edge for edge in starts if first - edge <= slack)),
        max(end, next(edge for edge in ends if edge - end <= slack)),
    )


def stray_dates(times: pd.DatetimeIndex, chosen: Bools, provenance: Provenance) -> Bools:
    """The rows in nearly empty months before and after the record proper.

    A month stays if it is usual for the `chosen` rows, whose record may be longer than the rest.
    """
    months = times.to_period("M").asi8
    month = months - months.min()
    totals = np.bincount(month)
    ours = np.bincount(month[chosen], minlength=len(totals))
    usual = _usual(totals)
    sound = (totals >= _STRAY_SHARE * usual) | (ours >= max(_PACE * _usual(ours), 5))
    if usual < _BUSY or sound.sum() < _LEAST_SOUND:
        return np.zeros(len(times), bool)
    first, last = np.flatnonzero(sound)[[0, -1]]
    if not resolution(times, provenance):
        before, after = times[month == first - 1], times[month == last + 1]
        if len(before):
            days = before.min().days_in_month - before.min().day + 0.25
            first -= len(before) >= _PACE * usual * days / 31
        if len(after):
            last += len(after) >= _PACE * usual * (after.max().day - 0.75) / 31
    return np.asarray((month < first) | (month > last))


def _usual(totals: Ints) -> float:
    """The size of the month that holds the median row, which tiny months cannot drag down."""
    return (
        float(np.quantile(totals, 0.5, weights=totals, method="inverted_cdf"))
        if totals.any()
        else 0
    )


def _after(period: pd.Period) -> pd.Timestamp:
    return (period + 1).start_time

"""When a record of incidents begins and ends, which its rows show only roughly."""

import numpy as np
import pandas as pd

from crimetopics.incidents.provenance import Provenance

_DAY = pd.Timedelta(days=1)
# Silence at either end is chance up to this many mean gaps between rows, or a short night.
_SILENT_GAPS, _NIGHT = 4, pd.Timedelta(hours=6)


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
    if provenance.since is not None:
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


def _after(period: pd.Period) -> pd.Timestamp:
    return (period + 1).start_time

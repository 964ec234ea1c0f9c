"""The months that a forecast covers."""

import pandas as pd

from crimetopics.errors import InputError, check_whole
from crimetopics.incidents.values import as_month

MOST_MONTHS_AHEAD = 120


def forecast_window(last: pd.Period, start: object, horizon: int) -> pd.PeriodIndex:
    """`horizon` months from `start`, or from the month after the data's `last`."""
    check_whole("horizon", horizon, 1, MOST_MONTHS_AHEAD)
    first = last + 1 if start is None else as_month("start", start)
    if first <= last:
        raise InputError(
            f"start is {first}, but the model has seen data up to {last}. A forecast must not see "
            f'its future: read the incidents with until="{first - 1}", and fit again.'
        )
    window = pd.period_range(first, periods=horizon)
    if window[-1] > last + MOST_MONTHS_AHEAD:
        raise InputError(
            f"the forecast would end in {window[-1]}, more than {MOST_MONTHS_AHEAD} months after "
            f"the data ends in {last}. Give an earlier --start, or newer data."
        )
    return window


def last_month_to_read(until: object, start: object) -> pd.Period | None:
    """`until`, brought forward if need be so that a forecast from `start` cannot see its future."""
    limits = [] if until is None else [as_month("until", until, end=True)]
    if start is not None:
        limits.append(as_month("start", start) - 1)
    return min(limits, default=None)

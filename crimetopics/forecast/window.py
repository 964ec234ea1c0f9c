"""The periods that a forecast covers."""

from dataclasses import dataclass

import pandas as pd

from crimetopics.arrays import Floats
from crimetopics.errors import InputError, check_whole
from crimetopics.forecast.periods import Unit
from crimetopics.incidents.values import as_span


@dataclass(frozen=True)
class Lead:
    """After `gap` periods come those to forecast, with these relative numbers of incidents."""

    gap: int
    weights: Floats

    @property
    def horizon(self) -> int:
        """How many periods are forecast."""
        return len(self.weights)


def forecast_window(unit: Unit, last: pd.Period, start: object, horizon: int) -> pd.PeriodIndex:
    """`horizon` periods from the one that holds `start`, or the one after the data's `last`."""
    check_whole("horizon", horizon, 1, unit.most_ahead)
    first = last + 1 if start is None else _first_period(unit, start)
    if first <= last:
        raise InputError(
            f"start is {unit.label(first)}, but the model has seen data of {unit.label(last)}. "
            f'A forecast must not see its future: read the incidents with until="{eve(first)}", '
            "and fit again."
        )
    window = pd.period_range(first, periods=horizon)
    if window[-1] > last + unit.most_ahead:
        raise InputError(
            f"the forecast would end in {unit.label(window[-1])}, more than {unit.most_ahead} "
            f"{unit.name}s after the data ends in {unit.label(last)}. Give an earlier --start, "
            "or newer data."
        )
    return window


def reading_limit(unit: Unit, until: object, start: object) -> pd.Period | None:
    """`until`, brought forward if need be so that a forecast from `start` cannot see its future."""
    limits = [] if until is None else [as_span("until", until)]
    if start is not None:
        limits.append(eve(_first_period(unit, start)))
    return min(limits, key=lambda limit: limit.end_time, default=None)


def eve(period: pd.Period) -> pd.Period:
    """The month before a month, or the day before a week or day."""
    return period - 1 if period.freqstr == "M" else period.asfreq("D", "start") - 1


def _first_period(unit: Unit, start: object) -> pd.Period:
    if isinstance(start, pd.Period):
        return start.start_time.to_period(unit.freq)
    return as_span("start", start).start_time.to_period(unit.freq)

"""Months, weeks and days, the hours that count within them, and those to forecast."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from crimetopics.arrays import Bools, Floats, Ints
from crimetopics.errors import InputError, check_whole
from crimetopics.incidents.values import as_span
from crimetopics.summaries.shared import FrequencyKeys, PeriodAccount, ShiftKeys

WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
DAY_NAMES = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")

_DAY = 24 * 60
_CLOCK = r"\s*([01]?\d|2[0-4])(?::?([0-5]\d))?\s*"
_HOURS = re.compile(rf"{_CLOCK}[-\u2013]{_CLOCK}")
_FULL_NAMES = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")

YEAR_DAYS = 365.2425


@dataclass(frozen=True)
class TimeOfWeekFilter:
    """From minute `start` of the day up to `end`, on these days, of which Monday is 0."""

    start: int = 0
    end: int = _DAY
    days: tuple[int, ...] = tuple(range(7))

    @classmethod
    def from_settings(cls, hours: str | None, days: str | Sequence[str] | None) -> Self:
        """Check settings such as "22-04" and "fri,sat"."""
        start, end = (0, _DAY) if hours is None else _minutes(hours)
        return cls(start, end) if days is None else cls(start, end, _days(days))

    @property
    def has_hours(self) -> bool:
        """Whether the time of day matters."""
        return (self.start, self.end) != (0, _DAY)

    @property
    def has_days(self) -> bool:
        """Whether some days are left out."""
        return len(self.days) < len(WEEKDAYS)

    @property
    def offset(self) -> pd.Timedelta:
        """How far past midnight the shift runs. With clocks set back so far, it fits in a day."""
        return pd.Timedelta(minutes=self.end if self.end <= self.start else 0)

    def holds(self, times: pd.DatetimeIndex) -> Bools:
        """Which of these times, already set back by `offset`, fall in the shift."""
        inside = np.ones(len(times), bool)
        if self.has_days:
            inside &= np.isin(times.day_of_week, self.days)
        if self.has_hours:
            minute = (times - times.normalize() + self.offset) // pd.Timedelta(minutes=1)
            end = self.end + _DAY * (self.end <= self.start)
            inside &= (minute >= self.start) & (minute < end)
        return inside

    @property
    def hours_of_week(self) -> Floats:
        """How much of each of the week's 168 hours, from Monday's first, lies in the shift."""
        minutes = pd.date_range("2024-01-01", periods=7 * _DAY, freq="min")  # From a Monday
        return np.asarray(self.holds(minutes - self.offset).reshape(-1, 60).mean(axis=1))

    def covered(self, days: pd.DatetimeIndex, begin: pd.Timestamp, end: pd.Timestamp) -> Floats:
        """How much of each day's hours lie between two times, already set back by `offset`."""
        opens = days + pd.Timedelta(minutes=self.start) - self.offset
        length = pd.Timedelta(minutes=self.end - self.start + _DAY * (self.end <= self.start))
        return np.asarray(
            np.clip((end - opens) / length, 0, 1) - np.clip((begin - opens) / length, 0, 1)
        )

    def describe(self) -> ShiftKeys:
        """The settings that give this shift."""
        hours = "-".join("{:02}:{:02}".format(*divmod(at, 60)) for at in (self.start, self.end))
        days = ",".join(WEEKDAYS[day] for day in self.days)
        return {"hours": hours if self.has_hours else None, "days": days if self.has_days else None}

    def __str__(self) -> str:
        return " and ".join(f"--{name} {value}" for name, value in self.describe().items() if value)


ALWAYS = TimeOfWeekFilter()


def weekday(name: object, setting: str) -> int:
    """The number of a day, from its English name or the first three letters or more."""
    text = str(name).strip().lower()
    for number, full in enumerate(_FULL_NAMES):
        if len(text) >= 3 and full.startswith(text):
            return number
    raise InputError(f'{setting} has "{name}", which is no day. Choose from {", ".join(WEEKDAYS)}.')


def _minutes(hours: object) -> tuple[int, int]:
    if found := _HOURS.fullmatch(str(hours)):
        start, end = (60 * int(found[at]) + int(found[at + 1] or 0) for at in (1, 3))
        # A start at 24 is the midnight that ends the day, so 24-04 is the small hours of its night.
        if max(start, end or _DAY) <= _DAY and min(start, end or _DAY) < _DAY:
            return start, end or _DAY
    raise InputError(f"hours is {hours!r}. Give the start and the end, as 22-04 or 07:30-15:30.")


def _days(days: str | Sequence[str]) -> tuple[int, ...]:
    chosen: set[int] = set()
    listed = days if isinstance(days, list | tuple) and days else [days]
    for part in ",".join(map(str, listed)).split(","):
        first, _, last = part.partition("-")
        start, end = weekday(first, "days"), weekday(last or first, "days")
        chosen.update((start + step) % 7 for step in range((end - start) % 7 + 1))
    return tuple(sorted(chosen))


@dataclass(frozen=True)
class Frequency:
    """A length of period, and the `shift` within it that counts.

    `season` is how many periods back lies the most similar one.
    """

    name: str
    freq: str
    days: float
    season: int
    most_ahead: int
    shift: TimeOfWeekFilter = ALWAYS

    @classmethod
    def from_settings(
        cls,
        period: object,
        week_start: str | None = None,
        hours: str | None = None,
        days: str | Sequence[str] | None = None,
    ) -> "Frequency":
        """The unit that a user asked for."""
        unit = next((unit for unit in (MONTH, WEEK, DAY) if unit.name == period), None)
        if unit is None:
            raise InputError(f'there is no period "{period}". Choose month, week or day.')
        shift = TimeOfWeekFilter.from_settings(hours, days)
        if shift.has_days and unit is DAY:
            raise InputError(
                "--days chooses within a week or a month. Give --period week, or forecast one day "
                "with --start."
            )
        if week_start is None:
            return replace(unit, shift=shift)
        if unit is not WEEK:
            raise InputError("--week-start applies only to --period week.")
        last_day = WEEKDAYS[weekday(week_start, "week-start") - 1]
        return replace(unit, freq=f"W-{last_day.upper()}", shift=shift)

    @classmethod
    def from_summary(cls, settings: Mapping[str, Any]) -> "Frequency":
        """The inverse of `describe`."""
        return cls.from_settings(
            *(settings.get(name) for name in ("period", "week_start", "hours", "days"))
        )

    def describe(self) -> FrequencyKeys:
        """The settings that give this unit."""
        first_day = pd.Period("2024", self.freq).start_time.day_of_week
        week_start = WEEKDAYS[first_day] if self.name == "week" else None
        return {"period": self.name, "week_start": week_start, **self.shift.describe()}

    def last_begun(self, moment: pd.Timestamp) -> pd.Period:
        """The period of the last of the shift's days that had begun by this moment."""
        days = pd.date_range(end=moment - self.shift.offset, periods=7)
        return days[days.day_of_week.isin(self.shift.days)][-1].to_period(self.freq)

    def days_in(self, periods: pd.PeriodIndex) -> Floats:
        """How many of the shift's days each period has."""
        starts, ends = (one.start_time.to_numpy("datetime64[D]") for one in (periods, periods + 1))
        return np.busday_count(starts, ends, np.isin(range(7), self.shift.days)).astype(float)

    def ordinals(self, times: "pd.Series[pd.Timestamp] | pd.DatetimeIndex") -> Ints:
        """The ordinal of each time's period. Working it out for each day is quicker."""
        codes, days = pd.factorize(day_numbers(times), size_hint=1)
        return np.asarray(pd.DatetimeIndex(days.astype("M8[D]")).to_period(self.freq).asi8[codes])

    def label(self, period: pd.Period) -> str:
        """A month as 2024-03, and a week or day as its first date."""
        return str(period) if self.freq == "M" else period.start_time.date().isoformat()


MONTH = Frequency("month", "M", YEAR_DAYS / 12, season=12, most_ahead=120)
WEEK = Frequency("week", "W-SUN", 7, season=52, most_ahead=156)
DAY = Frequency("day", "D", 1, season=7, most_ahead=366)


def day_numbers(times: "pd.Series[pd.Timestamp] | pd.DatetimeIndex") -> Ints:
    """Each time's day, counted from 1970."""
    return np.asarray(times, "datetime64[D]").view(np.int64)


@dataclass(frozen=True)
class Calendar:
    """Consecutive periods, the days' worth of data in each (0 if none), and the last such day."""

    unit: Frequency
    periods: pd.PeriodIndex
    days: Floats
    last_day: pd.Timestamp

    def __len__(self) -> int:
        return len(self.periods)

    @property
    def observed(self) -> Bools:
        """Which periods are not missing."""
        return self.days > 0

    @cached_property
    def shares(self) -> Floats:
        """How much of each period the data covers, from 0 to 1."""
        return self.days / self.unit.days_in(self.periods)

    @cached_property
    def whole(self) -> Bools:
        """Which periods the data covers from start to end."""
        return np.isclose(self.shares, 1)

    @property
    def labels(self) -> "pd.Index[str]":
        """Each period's name."""
        return pd.Index([self.unit.label(period) for period in self.periods])

    def describe(self, totals: Ints) -> PeriodAccount:
        """Each period's incidents, and which are missing or covered in part."""
        labels, observed = self.labels, self.observed
        return {
            "periods": dict(zip(labels[observed], totals[observed].tolist(), strict=True)),
            "missing_periods": list(labels[~observed]),
            "partial_periods": list(labels[observed & ~self.whole]),
        }

    def scaled(self, shares: Floats) -> Self:
        """With only these shares of each period's data."""
        return replace(self, days=self.days * shares.round(9))

    def before(self, end: int) -> Self:
        """The first `end` periods."""
        last_day = min(self.last_day, self.periods[end - 1].end_time.normalize())
        return replace(self, periods=self.periods[:end], days=self.days[:end], last_day=last_day)


def forecast_window(
    unit: Frequency, last: pd.Period, start: object, horizon: int
) -> pd.PeriodIndex:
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


def reading_limit(unit: Frequency, until: object, start: object) -> pd.Period | None:
    """`until`, brought forward if need be so that a forecast from `start` cannot see its future."""
    limits = [] if until is None else [as_span("until", until)]
    if start is not None:
        limits.append(eve(_first_period(unit, start)))
    return min(limits, key=lambda limit: limit.end_time, default=None)


def eve(period: pd.Period) -> pd.Period:
    """The month before a month, or the day before a week or day."""
    return period - 1 if period.freqstr == "M" else period.asfreq("D", "start") - 1


def _first_period(unit: Frequency, start: object) -> pd.Period:
    if isinstance(start, pd.Period):
        return start.start_time.to_period(unit.freq)
    return as_span("start", start).start_time.to_period(unit.freq)

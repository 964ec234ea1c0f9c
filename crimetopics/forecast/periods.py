"""Months, weeks and days, and how much of each the data covers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from crimetopics.arrays import Bools, Floats, Ints
from crimetopics.errors import InputError
from crimetopics.forecast.shift import ALWAYS, WEEKDAYS, Shift, weekday

YEAR_DAYS = 365.2425


@dataclass(frozen=True)
class Unit:
    """A length of period, and the `shift` within it that counts.

    `season` is how many periods back lies the most similar one.
    """

    name: str
    freq: str
    days: float
    season: int
    most_ahead: int
    shift: Shift = ALWAYS

    @classmethod
    def of(
        cls,
        period: object,
        week_start: str | None = None,
        hours: str | None = None,
        days: str | Sequence[str] | None = None,
    ) -> "Unit":
        """The unit that a user asked for."""
        unit = next((unit for unit in (MONTH, WEEK, DAY) if unit.name == period), None)
        if unit is None:
            raise InputError(f'there is no period "{period}". Choose month, week or day.')
        shift = Shift.of(hours, days)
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
    def described(cls, settings: Mapping[str, Any]) -> "Unit":
        """The inverse of `describe`."""
        return cls.of(*(settings.get(name) for name in ("period", "week_start", "hours", "days")))

    def describe(self) -> dict[str, str | None]:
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

    def label(self, period: pd.Period) -> str:
        """A month as 2024-03, and a week or day as its first date."""
        return str(period) if self.freq == "M" else period.start_time.date().isoformat()


MONTH = Unit("month", "M", YEAR_DAYS / 12, season=12, most_ahead=120)
WEEK = Unit("week", "W-SUN", 7, season=52, most_ahead=156)
DAY = Unit("day", "D", 1, season=7, most_ahead=366)


@dataclass(frozen=True)
class Calendar:
    """Consecutive periods, the days' worth of data in each (0 if none), and the last such day."""

    unit: Unit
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

    def describe(self, totals: Ints) -> dict[str, Any]:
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

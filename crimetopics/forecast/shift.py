"""The hours and days of the week to forecast. A night belongs to the day on which it starts."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from crimetopics.arrays import Bools, Floats
from crimetopics.errors import InputError

WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")

_DAY = 24 * 60
_CLOCK = r"\s*([01]?\d|2[0-4])(?::?([0-5]\d))?\s*"
_HOURS = re.compile(rf"{_CLOCK}[-\u2013]{_CLOCK}")
_FULL_NAMES = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")


@dataclass(frozen=True)
class Shift:
    """From minute `start` of the day up to `end`, on these days, of which Monday is 0."""

    start: int = 0
    end: int = _DAY
    days: tuple[int, ...] = tuple(range(7))

    @classmethod
    def of(cls, hours: str | None, days: str | Sequence[str] | None) -> Self:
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

    def covered(self, days: pd.DatetimeIndex, begin: pd.Timestamp, end: pd.Timestamp) -> Floats:
        """How much of each day's hours lie between two times, already set back by `offset`."""
        opens = days + pd.Timedelta(minutes=self.start) - self.offset
        length = pd.Timedelta(minutes=self.end - self.start + _DAY * (self.end <= self.start))
        return np.asarray(
            np.clip((end - opens) / length, 0, 1) - np.clip((begin - opens) / length, 0, 1)
        )

    def describe(self) -> dict[str, str | None]:
        """The settings that give this shift."""
        hours = "-".join("{:02}:{:02}".format(*divmod(at, 60)) for at in (self.start, self.end))
        days = ",".join(WEEKDAYS[day] for day in self.days)
        return {"hours": hours if self.has_hours else None, "days": days if self.has_days else None}

    def __str__(self) -> str:
        return " and ".join(f"--{name} {value}" for name, value in self.describe().items() if value)


ALWAYS = Shift()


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

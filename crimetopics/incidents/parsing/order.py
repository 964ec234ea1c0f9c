"""Decide whether dates such as 01/02/2024 put the day or the month first."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa

from crimetopics.arrays import Bools
from crimetopics.errors import InputError
from crimetopics.incidents.parsing.clocks import DAY, Times

_REMEDY = 'Say which with --date-format "%d/%m/%Y" or "%m/%d/%Y", adjusted to match the values.'
_ENOUGH_DAYS = 5
_SHORT = re.compile(r"(\d\d?)\D\d\d?\D(\d\d)")


@dataclass(frozen=True)
class Evidence:
    """What some dates say of their order. Each text is the first value of its kind."""

    day_first: str | None = None
    month_first: str | None = None
    either: str | None = None
    # Whether every date is the first of a month, under each order.
    firsts: tuple[bool, bool] = (True, True)
    # The distinct dates, counted from 1970, that were written in a form with only one reading.
    written: frozenset[int] = frozenset()
    # The first and the last number of each date like 24/03/15.
    ends: frozenset[tuple[int, int]] = frozenset()

    @classmethod
    def of(cls, texts: pa.Array, readings: Times, numeric: Bools) -> Self:
        """From distinct texts and their readings[2, n], day-first and month-first."""
        valid = ~np.isnat(readings) & numeric
        kinds = (*(valid & ~valid[::-1]), valid.all(axis=0) & (readings[0] != readings[1]))
        day, month, either = (texts[int(k.argmax())].as_py() if k.any() else None for k in kinds)
        firsts = ((readings == readings.astype("datetime64[M]")) | ~valid).all(axis=1)
        written = cls.of_written(readings[0, ~numeric]).written
        short = filter(None, map(_SHORT.fullmatch, texts.filter(numeric).to_pylist()))
        ends = frozenset((int(found[1]), int(found[2])) for found in short)
        return cls(day, month, either, (firsts[0], firsts[1]), written, ends)

    @classmethod
    def of_written(cls, days: Times) -> Self:
        """From dates that have only one reading."""
        seconds = pd.unique(days[~np.isnat(days)].view(np.int64))
        return cls(written=frozenset((seconds // DAY).tolist()))

    def __or__(self, other: "Evidence") -> "Evidence":
        return Evidence(
            self.day_first or other.day_first,
            self.month_first or other.month_first,
            self.either or other.either,
            (self.firsts[0] and other.firsts[0], self.firsts[1] and other.firsts[1]),
            self.written | other.written,
            self.ends | other.ends,
        )


def is_day_first(own: Evidence, others: Iterable[Evidence], where: str, monthly: bool) -> bool:
    """The order that a column proves, or else that the same column of the other files proves.

    `monthly` says that its heading promises months, and `where` names it in messages.
    """
    if own.day_first and own.month_first:
        raise InputError(
            f'{where} mixes day-first "{own.day_first}" with month-first "{own.month_first}". '
            + _REMEDY
        )
    if proof := own.day_first or own.month_first:
        _check_not_half_converted(own, proof, where)
        _check_year_is_last(own, proof, where)
        return bool(own.day_first)
    if not own.either:
        return True
    # A spreadsheet turns a month into its first day, which tells the two orders apart.
    if monthly and any(own.firsts):
        return own.firsts[0]
    proved = {bool(other.day_first) for other in others if other.day_first or other.month_first}
    if len(proved) == 1:
        return proved.pop()
    raise InputError(
        f'{where} has "{own.either}", which could be day-first or month-first'
        f"{', and the other files use both orders' if proved else ''}. {_REMEDY}"
    )


def _check_year_is_last(own: Evidence, proof: str, where: str) -> None:
    """Days vary more than years do, so a narrow range of first numbers may be the years."""
    if len(own.ends) < 2:
        return
    first, last = np.transpose(list(own.ends))
    if first.min() > 12 and last.max() <= 31 and np.ptp(first) < np.ptp(last):
        raise InputError(
            f'{where} has "{proof}", whose year could be first or last. Say which with '
            '--date-format "%y/%m/%d" or "%d/%m/%y", adjusted to match the values.'
        )


def _check_not_half_converted(own: Evidence, proof: str, where: str) -> None:
    """A spreadsheet set to the other order swaps days 1 to 12, and leaves the rest as text."""
    if own.either or len(own.written) < _ENOUGH_DAYS:
        return
    if (pd.to_datetime(list(own.written), unit="D").day <= 12).all():
        raise InputError(
            f'{where} has text such as "{proof}" for days after the 12th, and real dates for the '
            "others. A spreadsheet has probably swapped their day and month. Give the original "
            "export, or import it again with the right date order."
        )

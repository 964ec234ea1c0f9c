"""Read dates written in any usual way, and decide whether the day or month is first."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, datetime
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from crimetopics.arrays import Bools
from crimetopics.errors import InputError
from crimetopics.incidents.parsing.clocks import DAY, Times

# English, Dutch, French, German, Spanish and Portuguese, without accents.
_MONTH_NAMES = (
    "january januari janvier januar enero janeiro",
    "february februari fevrier februar febrero fevereiro",
    "march maart mrt mars marz maerz mrz marzo marco",
    "april avril abril",
    "may mei mai mayo maio",
    "june juni juin junio junho",
    "july juli juillet julio julho",
    "august augustus aout agosto",
    "september septembre septiembre setembro",
    "october oktober octobre octubre outubro",
    "november novembre noviembre novembro",
    "december decembre dezember diciembre dezembro",
)
_MONTHS = {
    name[:length]: month
    for month, names in enumerate(_MONTH_NAMES, 1)
    for name in names.split()
    for length in (3, 4, None)
    if name[:length] != "jui"
}
_NOISE = re.compile(
    r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\W+|(?<=\d)(st|nd|rd|th|er)\b|\b(de|of)\b"
)
_COMPACT = re.compile(r"(\d{4})(\d\d)(\d\d)?|(\d\d?)([a-z]{3})(\d\d|\d{4})")
_LONGEST = 40

_REMEDY = 'Say which with --date-format "%d/%m/%Y" or "%m/%d/%Y", adjusted to match the values.'
_ENOUGH_DAYS = 5
_SHORT = re.compile(r"(\d\d?)\D\d\d?\D(\d\d)")


class Day(NamedTuple):
    """The two readings of a date. They differ only if it is `numeric`, like 01/02/2024."""

    day_first: date | None = None
    month_first: date | None = None
    numeric: bool = False
    whole_month: bool = False


def plain_letters(text: str) -> str:
    """Text without its accents."""
    if text.isascii():
        return text
    return "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))


def month_number(text: str) -> int | None:
    """The month that a name or number stands for."""
    word = plain_letters(text).lower().strip(". ")
    return int(word) if re.fullmatch(r"0?[1-9]|1[0-2]", word) else _MONTHS.get(word)


@lru_cache(maxsize=2**16)
def read_day(text: str, form: str | None = None) -> Day:
    """A date without a clock, under a strptime `form` if there is one. A month is its first day."""
    if form is not None:
        try:
            found = datetime.strptime(text, form).date()
        except ValueError:
            return Day()
        return Day(found, found, whole_month=not re.search("%[dj]", form))
    if len(text) > _LONGEST:
        return Day()
    text = _NOISE.sub("", plain_letters(text).lower()).strip("' .")
    compact = _COMPACT.fullmatch(text)
    parts = (
        list(filter(None, compact.groups()))
        if compact
        else re.split(r"[-/.,\s\u2010-\u2015−]+", text)
    )
    if len(parts) == 2:
        month, year = parts[::-1] if _is_year(parts[0]) else parts
        found_month = _date(year, month, "1") if _is_year(year) or month.isalpha() else None
        return Day(found_month, found_month, whole_month=found_month is not None)
    if len(parts) != 3:
        return Day()
    first, second, third = parts
    if _is_year(first):
        only = _date(first, second, third)
    elif first.isalpha() or second.isalpha():
        only = _date(third, first, second) if first.isalpha() else _date(third, second, first)
    else:
        return Day(_date(third, second, first), _date(third, first, second), numeric=True)
    return Day(only, only)


def _is_year(part: str) -> bool:
    return len(part) == 4 and part.isdecimal()


def _date(year: str, month: str, day: str) -> date | None:
    number = month_number(month)
    if number is None or not re.fullmatch(r"(\d\d|\d{4}) \d\d?", f"{year} {day}"):
        return None
    century = 0 if len(year) == 4 else 2000 if int(year) < 69 else 1900
    try:
        return date(century + int(year), number, int(day))
    except ValueError:
        return None


@dataclass(frozen=True)
class DateOrderHints:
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
    def from_texts(cls, texts: pa.Array, readings: Times, numeric: Bools) -> Self:
        """From distinct texts and their readings[2, n], day-first and month-first."""
        valid = ~np.isnat(readings) & numeric
        kinds = (*(valid & ~valid[::-1]), valid.all(axis=0) & (readings[0] != readings[1]))
        day, month, either = (texts[int(k.argmax())].as_py() if k.any() else None for k in kinds)
        firsts = ((readings == readings.astype("datetime64[M]")) | ~valid).all(axis=1)
        written = cls.from_written(readings[0, ~numeric]).written
        short = filter(None, map(_SHORT.fullmatch, texts.filter(numeric).to_pylist()))
        ends = frozenset((int(found[1]), int(found[2])) for found in short)
        return cls(day, month, either, (firsts[0], firsts[1]), written, ends)

    @classmethod
    def from_written(cls, days: Times) -> Self:
        """From dates that have only one reading."""
        seconds = pd.unique(days[~np.isnat(days)].view(np.int64))
        return cls(written=frozenset((seconds // DAY).tolist()))

    def __or__(self, other: "DateOrderHints") -> "DateOrderHints":
        return DateOrderHints(
            self.day_first or other.day_first,
            self.month_first or other.month_first,
            self.either or other.either,
            (self.firsts[0] and other.firsts[0], self.firsts[1] and other.firsts[1]),
            self.written | other.written,
            self.ends | other.ends,
        )


def is_day_first(
    own: DateOrderHints, others: Iterable[DateOrderHints], where: str, monthly: bool
) -> bool:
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


def _check_year_is_last(own: DateOrderHints, proof: str, where: str) -> None:
    """Days vary more than years do, so a narrow range of first numbers may be the years."""
    if len(own.ends) < 2:
        return
    first, last = np.transpose(list(own.ends))
    if first.min() > 12 and last.max() <= 31 and np.ptp(first) < np.ptp(last):
        raise InputError(
            f'{where} has "{proof}", whose year could be first or last. Say which with '
            '--date-format "%y/%m/%d" or "%d/%m/%y", adjusted to match the values.'
        )


def _check_not_half_converted(own: DateOrderHints, proof: str, where: str) -> None:
    """A spreadsheet set to the other order swaps days 1 to 12, and leaves the rest as text."""
    if own.either or len(own.written) < _ENOUGH_DAYS:
        return
    if (pd.to_datetime(list(own.written), unit="D").day <= 12).all():
        raise InputError(
            f'{where} has text such as "{proof}" for days after the 12th, and real dates for the '
            "others. A spreadsheet has probably swapped their day and month. Give the original "
            "export, or import it again with the right date order."
        )

"""Read one date, written in any usual way."""

import re
import unicodedata
from datetime import date, datetime
from functools import lru_cache
from typing import NamedTuple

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

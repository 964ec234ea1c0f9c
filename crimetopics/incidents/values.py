"""Turn a column of text into months, degrees or category names."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from crimetopics.arrays import Bools, Floats
from crimetopics.errors import InputError

_BLANKS = pa.array(["", "na", "n/a", "#n/a", "nan", "null", "none", "-"])
_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
_TIME_OF_DAY = re.compile(r"[T ]+\d{1,2}:\d\d.*")
# The publisher writes the first. A spreadsheet makes the others of it.
_UNAMBIGUOUS = (
    *("%Y-%m", "%Y-%m-%d", "%m-%Y", "%b-%y", "%b-%Y", "%B-%y", "%B-%Y", "%Y-%b"),
    *("%d-%b-%y", "%d-%b-%Y", "%d-%B-%Y", "%b-%d-%Y", "%B-%d-%Y"),
)
_DAY_FIRST, _MONTH_FIRST = ("%d-%m-%Y", "%d-%m-%y"), ("%m-%d-%Y", "%m-%d-%y")
_EXCEL_EPOCH = datetime(1899, 12, 30)
_YEARS = range(1970, 2100)


def is_blank(column: pa.ChunkedArray) -> Bools:
    """Where a value is empty, or a word for empty."""
    return np.asarray(pc.is_in(pc.utf8_lower(pc.utf8_trim_whitespace(column)), _BLANKS))


def parse_numbers(column: pa.ChunkedArray) -> Floats:
    """Numbers with a decimal point or comma, and NaN for anything else."""
    text = pc.utf8_trim_whitespace(column)
    text = pc.replace_substring(pc.replace_substring(text, ",", "."), "−", "-")
    numbers = pc.if_else(pc.match_substring_regex(text, _NUMBER), text, "nan")
    return np.asarray(pc.cast(numbers, pa.float64()))


def parse_months(column: pa.ChunkedArray, label: str) -> NDArray[np.datetime64]:
    """Each value's month, or NaT. Day-first or month-first is decided for the whole column."""
    distinct = pc.unique(column)
    texts = distinct.to_pylist()
    readings = [
        [_parse_date(text, (*_UNAMBIGUOUS, *order)) for text in texts]
        for order in (_DAY_FIRST, _MONTH_FIRST)
    ]
    # A spreadsheet turns a month into its first day, which tells the two orders apart.
    merits = [(sum(map(bool, dates)), all(d.day == 1 for d in dates if d)) for dates in readings]
    if merits[0] == merits[1]:
        for text, one, other in zip(texts, *readings, strict=True):
            if one != other:
                raise InputError(
                    f'{label}: Month "{text}" could be day-first or month-first. '
                    "Write the column as year and month, such as 2024-03."
                )
    months = np.array(readings[merits.index(max(merits))], "datetime64[M]")
    return months[np.asarray(pc.index_in(column, distinct), np.int64)]


def _parse_date(text: str, formats: Sequence[str]) -> datetime | None:
    text = re.sub(r"[/.,\s-]+", "-", _TIME_OF_DAY.sub("", text.strip()))
    if re.fullmatch(r"[3-6]\d{4}(-0+)?", text):
        return _EXCEL_EPOCH + timedelta(int(text[:5]))
    if re.fullmatch(r"\d{6}(\d\d)?", text):
        text = f"{text[:4]}-{text[4:6]}-{text[6:] or 1}"
    for form in formats:
        with suppress(ValueError):
            if (date := datetime.strptime(text, form)).year in _YEARS:
                return date
    return None


def parse_categories(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Names without stray spaces, and "(blank)" for none."""
    names = pc.utf8_trim_whitespace(column)
    return pc.if_else(pc.equal(names, ""), "(blank)", names)


def as_month(name: str, value: object, *, end: bool = False) -> pd.Period:
    """The month of a setting such as 2024-03 or a date. A bare year gives its first or last."""
    if match := re.fullmatch(r"(\d{4})(?:-(\d\d?)(?:-(\d\d?)(?:[T ].*)?)?)?", str(value).strip()):
        year, month, day = match.groups()
        with suppress(ValueError):
            date = datetime(int(year), int(month or (12 if end else 1)), int(day or 1))
            return pd.Period(date, "M")
    raise InputError(f'{name} is "{value}", which is not a month. Write it like 2024-03.')


def as_span(name: str, value: object) -> pd.Period:
    """The year, month or day of a setting such as "2024", "2024-03", "2024-03-15" or a date."""
    # A Period of one of those lengths prints in one of those forms. Any other fails to match.
    pattern = r"(\d{4})(?:-(\d\d?)(?:-(\d\d?)(?:[T ]\d\d?:\d\d.*)?)?)?"
    if match := re.fullmatch(pattern, str(value).strip()):
        year, month, day = match.groups()
        with suppress(ValueError):
            date = datetime(int(year), int(month or 1), int(day or 1))
            return pd.Period(date, "D" if day else "M" if month else "Y")
    raise InputError(
        f'{name} is "{value}", which is not a year, month or day. '
        "Write it like 2024, 2024-03 or 2024-03-15."
    )

"""Turn a column of text into wall-clock times."""

import re
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from crimetopics.errors import InputError
from crimetopics.incidents.values import is_blank, parse_numbers

Times: TypeAlias = NDArray[np.datetime64]

_ZONE = r"\s*(?:Z|[A-Z]{3,4})?\s*(?:[+-]\d\d(?::?\d\d)?)?"
_DAY_AND_CLOCK = (
    r"(?is)^(?P<day>.*?)(?:[T\s,]+(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,]\d+)?)?"
    rf"[\s\p{{Zs}}]*(?:(?P<half>[ap])\.?m\.?)?{_ZONE})?$"
)
# Applied in turn, these leave a date's parts with a hyphen between each two.
_TIDYING = (
    (r"(?i)^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\W+", ""),
    (r"(?i)(\d)(st|nd|rd|th)\b", r"\1"),
    (r"(?i)\bsept\b", "Sep"),
    (r"[/.,\s\p{Zs}\p{Pd}]+", "-"),
    (r"^(\d{4})(\d\d)$", r"\1-\2"),
    (r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3"),
)
_TIDY = r"^([A-Za-z]{3,9}|\d{1,4})(-([A-Za-z]{3,9}|\d{1,4})){1,2}$"
_UNAMBIGUOUS = (
    *("%Y-%m", "%Y-%m-%d", "%m-%Y", "%b-%y", "%b-%Y", "%B-%y", "%B-%Y", "%Y-%b", "%Y-%b-%d"),
    *("%d-%b-%y", "%d-%b-%Y", "%d-%B-%Y", "%b-%d-%Y", "%B-%d-%Y"),
)
_DAY_FIRST, _MONTH_FIRST = ("%d-%m-%Y", "%d-%m-%y"), ("%m-%d-%Y", "%m-%d-%y")
# A spreadsheet's count of days, with the time of day as a fraction.
_SERIAL, _SERIAL_EPOCH = r"^[3-6]\d{4}([.,]\d+)?$", np.datetime64("1899-12-30", "s")
_EARLIEST, _LATEST = np.datetime64("1970-01-01", "s"), np.datetime64("2100-01-01", "s")
_NO_TIME = np.datetime64("NaT", "s")
_DAY = 86_400


def check_date_format(form: str | None) -> None:
    """Refuse a strptime format that could not give a year and a month."""
    if form is None:
        return
    try:
        pd.to_datetime(["0"], format=form, errors="coerce")
        usable = re.search("%[Yy]", form) and re.search("%[mbBj]", form)
    except (ValueError, TypeError, re.error):
        usable = None
    if not usable:
        raise InputError(
            f'--date-format is "{form}", which is not a strptime format with a year and a month. '
            'Write it like "%d/%m/%Y" or "%m/%d/%Y %H:%M".'
        )


def parse_times(column: pa.ChunkedArray, form: str | None, where: str, monthly: bool) -> Times:
    """Each value's time to the second, or NaT. A month is its first midnight; offsets are dropped.

    Without a strptime `form`, day-first or month-first is decided for the whole column. `monthly`
    says that its heading promises months, and `where` names it in messages.
    """
    distinct = pc.unique(column)
    texts = pc.utf8_trim_whitespace(distinct)
    if form is not None and re.search("%[HI]", form):
        zoneless = pc.replace_substring_regex(texts, rf"(:\d\d(\.\d+)?|\d{{4}}){_ZONE}$", r"\1")
        bare = re.sub(r"\s*%[zZ]", "", form)
        times = _strptime(texts if bare == form else zoneless, [bare])
    else:
        # Times are nearly all distinct but their days are few, so each day is parsed once.
        parts = pc.extract_regex(texts, _DAY_AND_CLOCK)
        days = pc.dictionary_encode(parts.field("day"))
        dates = (
            _infer_dates(days.dictionary, where, monthly)
            if form is None
            else _strptime(days.dictionary, [form])
        )
        times = dates[np.asarray(days.indices)] + _times_of_day(parts)
    if len(times) and np.isnat(times).all():
        raise InputError(_unreadable(texts, form, where))
    return times[np.asarray(pc.index_in(column, distinct), np.int64)]


def _strptime(texts: pa.Array, forms: Sequence[str]) -> Times:
    """Each text under the first format that fits it."""
    times = np.full(len(texts), _NO_TIME)
    strings = np.asarray(texts)
    # pandas would read "now" and "today" under any format.
    unread = np.array(pc.match_substring_regex(texts, r"\d"), bool)
    for form in forms:
        if unread.any():
            parsed = pd.to_datetime(strings[unread], format=form, errors="coerce", cache=False)
            times[unread] = parsed.to_numpy("datetime64[s]")
            times[(times < _EARLIEST) | (times >= _LATEST)] = _NO_TIME
            unread &= np.isnat(times)
    return times


def _infer_dates(texts: pa.Array, where: str, monthly: bool) -> Times:
    tidy = texts
    for pattern, replacement in _TIDYING:
        tidy = pc.replace_substring_regex(tidy, pattern, replacement)
    tidy = pc.if_else(pc.match_substring_regex(tidy, _TIDY), tidy, "")
    dates = _strptime(tidy, _UNAMBIGUOUS)

    serial = np.asarray(pc.match_substring_regex(texts, _SERIAL))
    seconds = np.round(parse_numbers(texts.filter(serial)) * _DAY)
    dates[serial] = _SERIAL_EPOCH + seconds.astype("timedelta64[s]")

    rest = np.isnat(dates)
    readings = [_strptime(tidy.filter(rest), order) for order in (_DAY_FIRST, _MONTH_FIRST)]
    dates[rest] = _choose_order(texts.filter(rest), readings, where, monthly)
    return dates


def _choose_order(texts: pa.Array, readings: list[Times], where: str, monthly: bool) -> Times:
    """The day-first or the month-first reading, whichever the values prove."""
    remedy = 'Say which with --date-format "%d/%m/%Y" or "%m/%d/%Y", adjusted to match the values.'
    day_first, month_first = readings
    valid = ~np.isnat(readings)
    proofs = valid & ~valid[::-1]
    if proofs.any(axis=1).all():
        one, other = (texts[int(proof.argmax())] for proof in proofs)
        raise InputError(f'{where} mixes day-first "{one}" with month-first "{other}". {remedy}')
    if proofs.any():
        return day_first if proofs[0].any() else month_first
    differ = valid[0] & (day_first != month_first)
    if not differ.any():
        return day_first
    if monthly:
        # A spreadsheet turns a month into its first day, which tells the two orders apart.
        for dates in readings:
            if (dates == dates.astype("datetime64[M]"))[valid[0]].all():
                return dates
    example = texts[int(differ.argmax())]
    raise InputError(f'{where} has "{example}", which could be day-first or month-first. {remedy}')


def _times_of_day(parts: pa.StructArray) -> NDArray[np.timedelta64]:
    """The time since midnight: zero where there is no clock, and NaT for one that cannot be."""
    hour, minute, second = (
        np.asarray(pc.cast(pc.utf8_lpad(parts.field(name), 1, "0"), pa.int64()))
        for name in ("hour", "minute", "second")
    )
    half = pc.utf8_lower(parts.field("half"))
    hour = hour - 12 * (np.asarray(pc.equal(half, "a")) & (hour == 12))
    hour = hour + 12 * (np.asarray(pc.equal(half, "p")) & (hour < 12))
    seconds = 3600 * hour + 60 * minute + second
    impossible = (minute > 59) | (second > 59) | (seconds > _DAY)
    return np.where(impossible, np.timedelta64("NaT", "s"), seconds.astype("timedelta64[s]"))


def _unreadable(texts: pa.Array, form: str | None, where: str) -> str:
    written = texts.filter(~is_blank(texts))
    if not len(written):
        return f"{where} is blank in every row. Name the column of dates with --time-column."
    cause = "holds no date that can be read" if form is None else f'has no date like "{form}"'
    return (
        f'{where} {cause}; its first value is "{written[0]}". Give its form with --date-format, '
        "or name another column with --time-column."
    )

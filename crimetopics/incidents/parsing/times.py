"""Turn columns of text into times as they are written, under both orders of day and month."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from operator import or_
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from crimetopics.arrays import Bools, Floats
from crimetopics.errors import InputError
from crimetopics.incidents.layout import END, Layout
from crimetopics.incidents.parsing import clocks
from crimetopics.incidents.parsing import clocks as ranges
from crimetopics.incidents.parsing.clocks import DAY, HOUR, NOON, Clocks, Notation, Times
from crimetopics.incidents.parsing.dates import DateOrderHints, is_day_first, read_day
from crimetopics.incidents.values import cast_whole, is_blank, matches, parse_numbers

# A spreadsheet's count of days, with the time of day as a fraction.
SERIAL, _SERIAL_EPOCH = r"^[3-6]\d{4}([.,]\d+)?$", np.datetime64("1899-12-30", "s")
# Seconds since 1970 in UTC, or milliseconds as ArcGIS writes them.
EPOCH = r"^(1\d{9}|(1\d|[6-9])\d{11})$"
# The first day of 1970, and any before it, is what a system writes for an unknown date.
_EARLIEST = np.datetime64("1970-01-02", "s")
_EARLIEST_DOCUMENT = np.datetime64("1000-01-01", "s")
_FAR_FUTURE = np.datetime64("2099-01-01", "s")
_NO_TIME = np.datetime64("NaT", "s")
_ONE_DAY = np.timedelta64(DAY, "s")
# An end so little before its start is a slip, and not the next day's.
_MISTYPED = 2 * HOUR
_MOST_PLACEHOLDERS = 3
_ISO_DAY = len("2024-03-15")


@dataclass(frozen=True)
class TimeColumns:
    """The positions of a date or its year, month and day, and of a clock or its hour and minute."""

    date: tuple[int, ...]
    clock: tuple[int, ...] = ()
    notation: Notation = "hhmm"
    # The column of AM and PM, if there is one.
    half: tuple[int, ...] = ()
    # Whether the heading, or a local clock beside them, says that the times are in UTC.
    universal: bool = False
    # Whether midnight stands for a whole day, which no change of zone should move.
    whole_days: bool = False
    # Whether the clocks are ranges such as 18:00-20:00.
    ranged: bool = False
    # The end of the interval of occurrence, which may have a clock and no date.
    end: "TimeColumns | None" = None
    # When the incident was reported, if these columns say when it occurred.
    report: "TimeColumns | None" = None
    # The offence's clock, with no date, if these columns say when it was reported.
    offence: "TimeColumns | None" = None

    def own(self) -> tuple[int, ...]:
        """The columns of this time alone."""
        return (*self.date, *self.clock, *self.half)

    def used(self) -> dict[str, tuple[int, ...]]:
        """The columns that give each of the table's times."""
        start = self.own() + (self.offence.own() if self.offence else ())
        return {"time": start} | ({END: self.end.own()} if self.end else {})

    def needed(self) -> tuple[int, ...]:
        """All the columns that must be read."""
        parts = self, self.end, self.report, self.offence
        return tuple(index for part in parts if part for index in part.own())


@dataclass
class ParsedTimes:
    """Some rows' times as written, or NaT. The two readings are one array unless order matters."""

    day_first: Times
    month_first: Times
    # Which rows have a time of day, and how many seconds it is marked as ahead of UTC, or NaN.
    timed: Bools
    offsets: NDArray[np.float32]
    evidence: DateOrderHints
    # The first value that is not blank, if no time could be read.
    unread: str | None = None
    # As in `TimeColumns`. The offence's clock is in seconds since midnight.
    universal: bool = False
    end: "ParsedTimes | None" = None
    report: "ParsedTimes | None" = None
    offence: Floats | None = None

    @staticmethod
    def joined(blocks: "Sequence[ParsedTimes]") -> "ParsedTimes":
        """The rows of all the blocks."""

        def part(found: "list[ParsedTimes | None]") -> ParsedTimes | None:
            if not any(found):
                return None
            pairs = zip(found, blocks, strict=True)
            return ParsedTimes.joined(
                [one or _Parts.blank(len(of.timed)).stamps() for one, of in pairs]
            )

        day_first = month_first = np.concatenate([block.day_first for block in blocks])
        if any(block.month_first is not block.day_first for block in blocks):
            month_first = np.concatenate([block.month_first for block in blocks])
        offence = [block.offence for block in blocks if block.offence is not None]
        return ParsedTimes(
            day_first,
            month_first,
            np.concatenate([block.timed for block in blocks]),
            np.concatenate([block.offsets for block in blocks]),
            reduce(or_, (block.evidence for block in blocks)),
            next((block.unread for block in blocks if block.unread), None),
            blocks[0].universal,
            part([block.end for block in blocks]),
            part([block.report for block in blocks]),
            np.concatenate(offence) if offence else None,
        )


@dataclass(frozen=True)
class _Parts:
    """Some rows' midnights under both orders, and their clocks as in `Clocks`."""

    day_first: Times
    month_first: Times
    seconds: Floats
    offsets: Floats
    evidence: DateOrderHints = field(default_factory=DateOrderHints)

    @classmethod
    def blank(cls, size: int) -> "_Parts":
        days = np.full(size, _NO_TIME)
        return cls(days, days, np.full(size, np.nan), np.full(size, np.nan))

    @property
    def undated(self) -> Bools:
        return np.asarray(np.isnat(self.day_first) & np.isnat(self.month_first))

    def with_days(self, change: Callable[[Times, int], Times]) -> "_Parts":
        """`change` gets the days under each order, and the number of that order."""
        first, second = change(self.day_first, 0), change(self.month_first, 1)
        same = np.array_equal(first.view(np.int64), second.view(np.int64))
        return replace(self, day_first=first, month_first=first if same else second)

    def filled(self, rows: Bools, found: "_Parts") -> "_Parts":
        """These parts, with those that were found for some of the rows."""
        ours: list[NDArray[Any]] = [part.copy() for part in self.arrays()]
        for part, new in zip(ours, found.arrays(), strict=True):
            part[rows] = new
        return _Parts(ours[0], ours[1], ours[2], ours[3], self.evidence | found.evidence)

    def arrays(self) -> tuple[Times, Times, Floats, Floats]:
        return self.day_first, self.month_first, self.seconds, self.offsets

    def stamps(self) -> ParsedTimes:
        timed, wrong = np.isfinite(self.seconds), np.isinf(self.seconds)
        clock = np.where(timed, self.seconds, 0).astype(np.int64).view("timedelta64[s]")

        def times(days: Times) -> Times:
            found: Times = days + clock
            found[wrong | _impossible(found)] = _NO_TIME
            return found

        first = times(self.day_first)
        second = first if self.month_first is self.day_first else times(self.month_first)
        return ParsedTimes(first, second, timed, self.offsets.astype(np.float32), self.evidence)


def check_date_format(form: str | None) -> None:
    """Refuse a strptime format that could not give a year and a month."""
    if form is None:
        return
    try:
        if usable := re.search("%[Yy]", form) and re.search("%[mbBj]", form):
            pd.to_datetime(["0"], format=form, errors="coerce")
    except (ValueError, TypeError, re.error):
        usable = None
    if not usable:
        raise InputError(
            f'--date-format is "{form}", which is not a strptime format with a year and a month. '
            'Write it like "%d/%m/%Y" or "%m/%d/%Y %H:%M".'
        )


def read_stamps(block: Mapping[int, pa.Array], columns: TimeColumns, layout: Layout) -> ParsedTimes:
    """The times of a block of rows, to the second. A month is its first midnight."""
    start, end = _read_columns(block, columns, layout)
    if columns.end is not None:
        end = _read_columns(block, columns.end, layout)[0]
        if columns.end.date:
            # The clock of a placeholder, such as 1/1/1900 00:00, is no end.
            blank = is_blank(_date_texts(block, columns.end)) if end.undated.any() else False
            real = ~end.undated | (blank & (end.seconds > 0))
            end = replace(end, seconds=np.where(real, end.seconds, np.nan))
    stamps = start.stamps()
    stamps.universal = columns.universal
    if end is not None:
        stamps.end = _dated_by(end, start).stamps()
    if columns.report is not None:
        stamps.report = _read_columns(block, columns.report, layout)[0].stamps()
    if columns.offence is not None:
        stamps.offence = _read_columns(block, columns.offence, layout)[0].seconds
    if np.isnat(stamps.day_first).all() and np.isnat(stamps.month_first).all():
        texts = _date_texts(block, columns)
        written = texts.filter(~is_blank(texts))
        stamps.unread = written[0].as_py() if len(written) else None
    return stamps


def read_dates(texts: pa.Array, form: str | None, where: str, *, monthly: bool) -> Times:
    """The day of each document as it is written, or NaT. A range gives its first.

    Unlike incidents, documents may be older than 1970. The last arguments are `is_day_first`'s.
    """
    texts = pc.utf8_trim_whitespace(texts)
    read, _ = _with_ranges(_read(texts, form, _EARLIEST_DOCUMENT), texts, form)
    days = read.day_first if is_day_first(read.evidence, (), where, monthly) else read.month_first
    # A few dates that stand alone before 1970 are placeholders.
    unknown = _impossible(days)
    if len(np.unique(days[days < _EARLIEST])) > _MOST_PLACEHOLDERS:
        unknown &= (days < _EARLIEST_DOCUMENT) | (days >= _EARLIEST)
    return np.where(unknown, _NO_TIME, days)


def _read_columns(
    block: Mapping[int, pa.Array], columns: TimeColumns, layout: Layout
) -> tuple[_Parts, _Parts | None]:
    """The start of each row's time, and its end if any cell holds a range."""
    start, end = _Parts.blank(0), None
    if columns.date:
        texts = _date_texts(block, columns)
        if columns.ranged and not columns.clock:
            texts = pc.replace_substring_regex(texts, ranges.DASHED, r"\1 to \2")
        form = layout.date_format if len(columns.date) == 1 else None
        start, end = _with_ranges(_read(texts, form), texts, form)
        if columns.whole_days:
            start = replace(start, seconds=np.where(start.seconds == 0, np.nan, start.seconds))
    if columns.clock:
        texts = _joined([block[index] for index in columns.clock], ":")
        if columns.ranged:
            beside, last = ranges.split_clock_ranges(texts, columns.notation)
            end = replace(end or _Parts.blank(len(texts)), **last._asdict())
        else:
            beside = clocks.read_clock_column(texts, columns.notation)
        start = _with_clocks(start if columns.date else _Parts.blank(len(texts)), beside)
    for index in columns.half:
        start = replace(start, seconds=clocks.with_halves(start.seconds, block[index]))
    if columns.universal:
        start = replace(start, offsets=np.nan_to_num(start.offsets))
    return start, end


def _date_texts(block: Mapping[int, pa.Array], columns: TimeColumns) -> pa.Array:
    texts = pc.utf8_trim_whitespace(_joined([block[index] for index in columns.date], "-"))
    if len(columns.date) > 1:
        return pc.replace_substring_regex(texts, r"^(\d\d-)", r"20\1")
    return texts


def _with_ranges(read: _Parts, texts: pa.Array, form: str | None) -> tuple[_Parts, _Parts | None]:
    """Look for ranges in the cells that held no plain date, so that other files lose no time."""
    if not (rows := read.undated).any() or not (rows := rows & matches(texts, r"\d")).any():
        return read, None
    found = ranges.split_ranges(texts.filter(rows))
    form = form and re.split(r"[\sT,]*%[HI]", form)[0]
    end = _read_days(found.last_day, found.last_clock, form)
    start = read.filled(rows, _read_days(found.day, found.clock, form))
    start = replace(start, evidence=start.evidence | end.evidence)
    if end.undated.all() and np.isnan(end.seconds).all():
        return start, None
    return start, _Parts.blank(len(texts)).filled(rows, end)


def _with_clocks(dates: _Parts, beside: Clocks) -> _Parts:
    """Beside a column of clocks, a date's own whole hour is only a way to write the day."""
    nominal = ~(dates.seconds % HOUR > 0)
    # East of Greenwich, a local midnight in UTC is on the evening before.
    if (eve := nominal & (dates.offsets == 0) & (dates.seconds > NOON)).any():
        dates = dates.with_days(lambda days, _: days + eve * _ONE_DAY)
    return replace(
        dates,
        seconds=np.where(nominal, beside.seconds, dates.seconds),
        offsets=np.where(nominal, beside.offsets, dates.offsets),
    )


def _dated_by(end: _Parts, start: _Parts) -> _Parts:
    """An end with only a clock is on the start's day, or the next if the interval is overnight."""
    clock_only = end.undated & ~np.isnan(end.seconds)
    if not clock_only.any():
        return end
    overnight = (end.seconds < start.seconds - _MISTYPED) * _ONE_DAY
    first = start.day_first, start.month_first
    return end.with_days(lambda days, order: np.where(clock_only, first[order] + overnight, days))


def _joined(parts: Sequence[pa.Array], mark: str) -> pa.Array:
    if len(parts) == 1:
        return parts[0]
    whole = [pc.replace_substring_regex(part, r"^\s+|([.,]0+)?\s*$", "") for part in parts]
    # An hour without its minute is still an hour.
    last = pc.if_else(is_blank(whole[-1]), "0", whole[-1]) if mark == ":" else whole[-1]
    return pc.binary_join_element_wise(*whole[:-1], last, mark)


def _read(texts: pa.Array, form: str | None, earliest: np.datetime64 = _EARLIEST) -> _Parts:
    """Each text's midnight and its clock, by the quickest way that suits them all."""
    if form is not None and re.search("%[HI]", form):
        return _read_formatted(texts, form)
    if form is None and (iso := cast_whole(texts, pa.timestamp("us"))) is not None:
        days, seconds = _split(np.asarray(iso).astype("datetime64[s]"))
        seconds[np.asarray(pc.binary_length(texts)) <= _ISO_DAY] = np.nan
        return _Parts(
            days, days, seconds, np.full(len(days), np.nan), DateOrderHints.from_written(days)
        )
    # Times are nearly all distinct but their days and clocks are few, so each is read once.
    if len(texts) and len(texts[0].as_py()) > _ISO_DAY:
        after = pc.dictionary_encode(pc.utf8_slice_codeunits(texts, _ISO_DAY))
        if (read := _read_after_days(after.dictionary)) is not None:
            rows, days = np.asarray(after.indices), pc.utf8_slice_codeunits(texts, 0, _ISO_DAY)
            return _read_days(days, Clocks(*(part[rows] for part in read)), form, earliest)
    distinct = pc.dictionary_encode(texts)
    found, rows = pc.extract_regex(distinct.dictionary, clocks.DAY_AND_CLOCK), distinct.indices
    read = Clocks(*(part[np.asarray(rows)] for part in clocks.read_clocks(found)))
    return _read_days(found.field("day").take(rows), read, form, earliest)


def _read_after_days(texts: pa.Array) -> Clocks | None:
    """The clocks in what follows each day, if there is nothing else."""
    # Without their seconds, there are sixty times fewer to match.
    has_seconds = matches(texts, r"^[T ]\d\d:\d\d:[0-5]\d")
    seconds = pc.if_else(has_seconds, pc.utf8_slice_codeunits(texts, 7, 9), "0").cast(pa.int8())
    minutes = pc.if_else(has_seconds, pc.utf8_replace_slice(texts, 7, 9, "00"), texts)
    distinct = pc.dictionary_encode(minutes)
    found = pc.extract_regex(distinct.dictionary, rf"(?i)^(?:[T ]{clocks.CLOCK})?$")
    if found.null_count:
        return None
    whole, offsets = (part[np.asarray(distinct.indices)] for part in clocks.read_clocks(found))
    return Clocks(whole + np.asarray(seconds), offsets)


def _split(times: Times) -> tuple[Times, Floats]:
    seconds = times.view(np.int64) % DAY
    days = times - seconds.view("timedelta64[s]")
    return days, np.where(np.isnat(times), np.nan, seconds)


def _read_formatted(texts: pa.Array, form: str) -> _Parts:
    distinct = pc.dictionary_encode(texts)
    written, rows = distinct.dictionary, np.asarray(distinct.indices)
    bare, offsets = re.sub(r"\s*%[zZ]", "", form), np.full(len(written), np.nan)
    if bare != form:
        pattern = rf"(?s)^(?P<time>.*?){clocks.ZONE}$"
        found = pc.extract_regex(written, pattern)
        written, offsets = found.field("time"), clocks.read_offsets(found)
    # pandas would read "now" and "today" under any format.
    strings = np.asarray(pc.if_else(matches(written, r"\d"), written, ""))
    times = pd.to_datetime(strings, format=bare, errors="coerce", cache=False)
    days, seconds = _split(times.to_numpy("datetime64[s]")[rows])
    return _Parts(days, days, seconds, offsets[rows])


def _read_days(
    texts: pa.Array, read: Clocks, form: str | None, earliest: np.datetime64 = _EARLIEST
) -> _Parts:
    distinct = pc.dictionary_encode(texts)
    written, rows = pc.utf8_trim_whitespace(distinct.dictionary), np.asarray(distinct.indices)
    serial, counted = (matches(written, kind) & (form is None) for kind in (SERIAL, EPOCH))
    spelt = ~(serial | counted)
    names = written.filter(spelt).to_pylist()
    days = [read_day(name, form) for name in names]
    readings = np.full((2, len(written)), _NO_TIME)
    for order in (0, 1):
        readings[order, spelt] = np.array([day[order] for day in days], "datetime64[s]")
    numeric = np.zeros(len(written), bool)
    numeric[spelt] = [day.numeric for day in days]
    if not spelt.all():
        numbers = np.where(spelt, 0, parse_numbers(written))
        numbers = np.where(numbers > 1e10, numbers // 1000, numbers)
        elapsed = np.round(np.where(serial, numbers * DAY, numbers)).astype("timedelta64[s]")
        instants = np.where(serial, _SERIAL_EPOCH, np.datetime64(0, "s")) + elapsed
        midnights, seconds = _split(instants)
        readings[:, ~spelt] = midnights[~spelt]
        timed = ~spelt[rows]
        offsets = np.where(counted[rows], 0, read.offsets)
        read = Clocks(np.where(timed, seconds[rows], read.seconds), offsets)
    # A placeholder such as 01/01/1900 or 12/31/9999 is no evidence of the order.
    readings[:, ((readings < earliest) | (readings >= _FAR_FUTURE)).any(axis=0)] = _NO_TIME
    evidence = DateOrderHints.from_texts(written, readings, numeric)
    day_first = readings[0, rows]
    return _Parts(day_first, readings[1, rows] if numeric.any() else day_first, *read, evidence)


def _impossible(times: Times) -> Bools:
    # Somewhere it is already tomorrow.
    return (times < _EARLIEST) | (times > np.datetime64("now", "s") + np.timedelta64(1, "D"))

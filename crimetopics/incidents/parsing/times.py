"""Turn columns of text into wall-clock times, under both orders of day and month."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from operator import or_

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from crimetopics.arrays import Bools, Floats
from crimetopics.errors import InputError
from crimetopics.incidents.layout import Layout
from crimetopics.incidents.parsing import clocks
from crimetopics.incidents.parsing.clocks import DAY, UTC, Clocks, Times
from crimetopics.incidents.parsing.days import read_day
from crimetopics.incidents.parsing.order import Evidence
from crimetopics.incidents.values import cast_whole, is_blank, matches, parse_numbers

# A spreadsheet's count of days, with the time of day as a fraction.
SERIAL, _SERIAL_EPOCH = r"^[3-6]\d{4}([.,]\d+)?$", np.datetime64("1899-12-30", "s")
# Seconds since 1970 in UTC, or milliseconds as ArcGIS writes them.
EPOCH = r"^(1\d{9}|(1\d|[6-9])\d{11})$"
# The first day of 1970, and any before it, is what a system writes for an unknown date.
_EARLIEST = np.datetime64("1970-01-02", "s")
_FAR_FUTURE = np.datetime64("2099-01-01", "s")
_NO_TIME = np.datetime64("NaT", "s")
_ISO_DAY = len("2024-03-15")


@dataclass(frozen=True)
class TimeColumns:
    """The positions of a date or its year, month and day, and of a clock or its hour and minute."""

    date: tuple[int, ...]
    clock: tuple[int, ...] = ()
    in_hours: bool = False
    # Whether the heading says that the times are in UTC.
    universal: bool = False
    # Whether midnight stands for a whole day, which no change of zone should move.
    whole_days: bool = False

    def used(self) -> dict[str, tuple[int, ...]]:
        """The columns that give each of the table's times."""
        return {"time": (*self.date, *self.clock)}

    def needed(self) -> tuple[int, ...]:
        """All the columns that must be read."""
        return (*self.date, *self.clock)


@dataclass
class Stamps:
    """Some rows' times, or NaT. The two readings are one array unless the order matters."""

    day_first: Times
    month_first: Times
    evidence: Evidence = field(default_factory=Evidence)
    # How the clocks other than midnight are marked: "none", "utc" or "other".
    zones: set[str] = field(default_factory=set)
    # The first value that is not blank, if no time could be read.
    unread: str | None = None

    @staticmethod
    def joined(blocks: "Sequence[Stamps]") -> "Stamps":
        """The rows of all the blocks."""
        day_first = month_first = np.concatenate([block.day_first for block in blocks])
        if any(block.month_first is not block.day_first for block in blocks):
            month_first = np.concatenate([block.month_first for block in blocks])
        return Stamps(
            day_first,
            month_first,
            reduce(or_, (block.evidence for block in blocks)),
            set().union(*(block.zones for block in blocks)),
            next((block.unread for block in blocks if block.unread), None),
        )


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


def read_stamps(block: Mapping[int, pa.Array], columns: TimeColumns, layout: Layout) -> Stamps:
    """The times of a block of rows."""
    date, clock = ([block[index] for index in part] for part in (columns.date, columns.clock))
    return read_times(date, clock, columns, layout)


def read_times(
    date: Sequence[pa.Array], clock: Sequence[pa.Array], columns: TimeColumns, layout: Layout
) -> Stamps:
    """Each row's time to the second. A month is its first midnight."""
    texts = pc.utf8_trim_whitespace(_joined(date, "-"))
    if len(date) > 1:
        texts = pc.replace_substring_regex(texts, r"^(\d\d-)", r"20\1")
    form = layout.date_format if len(date) == 1 else None
    days, (seconds, offsets) = _read(texts, form)
    if columns.whole_days:
        seconds = np.where(seconds == 0, np.nan, seconds)
    if clock:
        beside = clocks.read_clock_column(_joined(clock, ":"), columns.in_hours)
        wanting = ~(seconds > 0) & ~np.isnan(beside.seconds)
        seconds = np.where(wanting, beside.seconds, seconds)
        offsets = np.where(wanting, beside.offsets, offsets)
    if columns.universal:
        offsets = np.where(np.isnan(offsets) & ~np.isnan(seconds), 0, offsets)

    times = _wall_clock(days.day_first, seconds, offsets, layout)
    stamps = Stamps(times, times, days.evidence)
    if days.month_first is not days.day_first:
        stamps.month_first = _wall_clock(days.month_first, seconds, offsets, layout)
    ahead = offsets[seconds > 0]
    marks = {"none": np.isnan(ahead), "utc": ahead == 0, "other": np.abs(ahead) > 0}
    stamps.zones = {name for name, rows in marks.items() if rows.any()}
    if np.isnat(stamps.day_first).all() and np.isnat(stamps.month_first).all():
        written = texts.filter(~is_blank(texts))
        stamps.unread = written[0].as_py() if len(written) else None
    return stamps


def _joined(parts: Sequence[pa.Array], mark: str) -> pa.Array:
    if len(parts) == 1:
        return parts[0]
    whole = [pc.replace_substring_regex(part, r"^\s+|([.,]0+)?\s*$", "") for part in parts]
    # An hour without its minute is still an hour.
    last = pc.if_else(is_blank(whole[-1]), "0", whole[-1]) if mark == ":" else whole[-1]
    return pc.binary_join_element_wise(*whole[:-1], last, mark)


def _read(texts: pa.Array, form: str | None) -> tuple[Stamps, Clocks]:
    """Each text's midnight and its clock, by the quickest way that suits them all."""
    if form is not None and re.search("%[HI]", form):
        return _read_formatted(texts, form)
    if form is None and (iso := cast_whole(texts, pa.timestamp("us"))) is not None:
        days, (seconds, offsets) = _split(np.asarray(iso).astype("datetime64[s]"))
        seconds[np.asarray(pc.binary_length(texts)) <= _ISO_DAY] = np.nan
        days.evidence = Evidence.of_written(days.day_first)
        return days, Clocks(seconds, offsets)
    # Times are nearly all distinct but their days and clocks are few, so each is read once.
    if len(texts) and len(texts[0].as_py()) > _ISO_DAY:
        after = pc.dictionary_encode(pc.utf8_slice_codeunits(texts, _ISO_DAY))
        found = pc.extract_regex(after.dictionary, rf"(?i)^(?:[T ]{clocks.CLOCK})?$")
        if not found.null_count:
            rows = np.asarray(after.indices)
            return _read_days(
                pc.utf8_slice_codeunits(texts, 0, _ISO_DAY),
                Clocks(*(part[rows] for part in clocks.read_clocks(found))),
                form,
            )
    distinct = pc.dictionary_encode(texts)
    found, rows = pc.extract_regex(distinct.dictionary, clocks.DAY_AND_CLOCK), distinct.indices
    read = Clocks(*(part[np.asarray(rows)] for part in clocks.read_clocks(found)))
    return _read_days(found.field("day").take(rows), read, form)


def _split(times: Times) -> tuple[Stamps, Clocks]:
    seconds = times.view(np.int64) % DAY
    days = times - seconds.view("timedelta64[s]")
    since_midnight = np.where(np.isnat(times), np.nan, seconds)
    return Stamps(days, days), Clocks(since_midnight, np.full(len(times), np.nan))


def _read_formatted(texts: pa.Array, form: str) -> tuple[Stamps, Clocks]:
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
    days, (seconds, _) = _split(times.to_numpy("datetime64[s]")[rows])
    return days, Clocks(seconds, offsets[rows])


def _read_days(texts: pa.Array, read: Clocks, form: str | None) -> tuple[Stamps, Clocks]:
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
        midnights, (seconds, _) = _split(instants)
        readings[:, ~spelt] = midnights.day_first[~spelt]
        timed = (counted | (serial & (seconds > 0)))[rows]
        offsets = np.where(counted[rows], 0, read.offsets)
        read = Clocks(np.where(timed, seconds[rows], read.seconds), offsets)
    # A placeholder such as 01/01/1900 or 12/31/9999 is no evidence of the order.
    readings[:, ((readings < _EARLIEST) | (readings >= _FAR_FUTURE)).any(axis=0)] = _NO_TIME
    evidence = Evidence.of(written, readings, numeric)
    day_first = readings[0, rows]
    return Stamps(day_first, readings[1, rows] if numeric.any() else day_first, evidence), read


def _impossible(times: Times) -> Bools:
    # Somewhere it is already tomorrow.
    return (times < _EARLIEST) | (times > np.datetime64("now", "s") + np.timedelta64(1, "D"))


def _wall_clock(days: Times, seconds: Floats, offsets: Floats, layout: Layout) -> Times:
    timed = np.isfinite(seconds)
    times: Times = days + np.where(timed, seconds, 0).astype(np.int64).view("timedelta64[s]")
    times[np.isinf(seconds) | _impossible(times)] = _NO_TIME
    if layout.time_zone is not None:
        marked = timed & ~np.isnan(offsets)
        universal = times[marked] - offsets[marked].astype("timedelta64[s]")
        times[marked] = clocks.moved(universal, UTC, layout.time_zone)
        if layout.written_zone is not None:
            plain = timed & ~marked
            times[plain] = clocks.moved(times[plain], layout.written_zone, layout.time_zone)
    return times

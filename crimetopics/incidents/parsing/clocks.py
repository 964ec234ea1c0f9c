"""Read times of day, their offsets from UTC, and intervals that are written in one cell."""

from typing import Literal, NamedTuple, TypeAlias
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from crimetopics.arrays import Bools, Floats
from crimetopics.errors import InputError
from crimetopics.incidents.values import matches, parse_numbers

Times: TypeAlias = NDArray[np.datetime64]
# What a bare number in a column of clocks is: 1830, 183000, 18.30 or 18.5 for half past six.
Notation: TypeAlias = Literal["hhmm", "hhmmss", "dotted", "hours"]

HOUR, NOON, DAY = 3600, 43_200, 86_400
AS_WRITTEN, PROBABLY = "as-written", "probably "
UTC = ZoneInfo("UTC")
ZONE = r"\s*(?P<zone>Z|[A-Z]{3,4})?\s*(?:(?P<sign>[+-])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?"
# Python and Arrow both read these patterns.
CLOCK = (
    r"(?P<hour>\d\d?)[:h](?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,]\d+)?)?"
    rf"[\s{chr(0xA0)}{chr(0x202F)}]*(?:(?P<half>[ap])\.? ?m\.?)?{ZONE}"
)
DAY_AND_CLOCK = rf"(?is)^(?P<day>.*?)(?:(?:\s+at)?[T\s,:]+{CLOCK})?$"

# Python and Arrow both read these patterns.
_DATE = (
    r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}|\d\d?[-. ]+[a-z]{3,9}[-., ]+\d{4}|\d\d?-[a-z]{3}-\d\d"
    r"|[a-z]{3,9}\.? \d\d?,? \d{4}"
)
_HALF = r"\s*[ap]\.?m\b\.?"
_CLOCK = rf"\d\d?[:.h]\d\d(?::\d\d(?:z|[+-]\d\d:\d\d)?)?(?:{_HALF}|z)?|\d\d?{_HALF}"
# Any words may lie between the parts. The clocks follow their own dates, or both follow the last.
RANGE = (
    rf"(?is)^\D*?(?P<day>{_DATE})(?:\D+?(?P<clock>{_CLOCK}))?(?:\D+?(?P<last_day>{_DATE}))?"
    rf"(?:\D+?(?P<second>{_CLOCK}))?(?:\D+?(?P<third>{_CLOCK}))?\D*$"
)
TO = rf"(?i)\s*(?:[-{chr(0x2013)}{chr(0x2014)}]|\b(?:to|until|till|bis|tot|a|à)\b)\s*"
# A dash with no spaces may also begin an offset from UTC.
DASHED = r"((?:^|\s)\d\d?:\d\d)-(\d\d?:\d\d)$"


class Clocks(NamedTuple):
    """Seconds since midnight, and seconds ahead of UTC.

    Both are NaN where they are not written, and an impossible time of day is infinite.
    """

    seconds: Floats
    offsets: Floats


def as_zones(given: object) -> tuple[ZoneInfo | None, ZoneInfo | None]:
    """The wanted and the written zone of a setting such as "UTC to Europe/London"."""
    if given is None or given == AS_WRITTEN:
        return None, None
    written, _, wanted = str(given).strip().removeprefix(PROBABLY).rpartition(" to ")
    try:
        return ZoneInfo(wanted), ZoneInfo(written) if written else None
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise InputError(
            f'--time-zone is "{given}", which is not a known zone. '
            f"Give a name such as Europe/London or America/Chicago, or {AS_WRITTEN}."
        ) from None


def read_clocks(parts: pa.StructArray) -> Clocks:
    """The clocks that `CLOCK` found."""
    hour, minute, second = (_whole(parts, name) for name in ("hour", "minute", "second"))
    half = pc.utf8_lower(parts.field("half"))
    hour = hour - 12 * (np.asarray(pc.equal(half, "a")) & (hour == 12))
    hour = hour + 12 * (np.asarray(pc.equal(half, "p")) & (hour < 12))
    seconds = 3600.0 * hour + 60 * minute + second
    seconds[(minute > 59) | (second > 59) | (seconds > DAY)] = np.inf
    seconds[np.asarray(pc.equal(parts.field("hour"), ""))] = np.nan
    return Clocks(seconds, read_offsets(parts))


def read_offsets(parts: pa.StructArray) -> Floats:
    """The offsets that `ZONE` found. A name such as BST or CST stands for several, so is none."""
    sign = parts.field("sign")
    size = 3600 * _whole(parts, "hours") + 60 * _whole(parts, "minutes")
    universal = pc.is_in(pc.utf8_upper(parts.field("zone")), pa.array(["Z", "UTC", "GMT"]))
    known = np.asarray(pc.or_(pc.not_equal(sign, ""), universal))
    return np.where(known, np.where(np.asarray(pc.equal(sign, "-")), -size, size), np.nan)


def read_clock_column(column: pa.Array, notation: Notation = "hhmm") -> Clocks:
    """A column of times of day. One that cannot be read is NaN, for its day is still known."""
    distinct = pc.dictionary_encode(column)
    texts = pc.utf8_trim_whitespace(distinct.dictionary)
    numbers = parse_numbers(texts)
    for pattern, replacement in (
        (r"(?i)^(\d\d?):?(\d\d) ?(?:h|hrs?|hours|uhr|uur)\.?$", r"\1:\2"),
        (r"^(\d\d?):(\d)$", r"\1:0\2"),
        (r"^(\d\d?)\.(\d\d)\.(\d\d)", r"\1:\2:\3"),
        (r"(?i)^(\d\d?)\.?(\d\d) ?([ap])\.?(?: ?m\.?)?$", r"\1:\2\3m"),
        (r"(?i)^(\d\d?:\d\d) ?([ap])$", r"\1\2m"),
        (r"(?i)^(\d\d?) ?(?:h|([ap]\.?m\.?))$", r"\1:00\2"),
    ):
        texts = pc.replace_substring_regex(texts, pattern, replacement)
    # A spreadsheet may put a dummy date before a time.
    seconds, offsets = read_clocks(pc.extract_regex(texts, rf"(?is)^(?:(?:.*[T\s])?{CLOCK}|.*)$"))
    bare = (numbers >= 0) & (numbers < 10**6)
    seconds[bare] = _bare_seconds(numbers[bare], matches(texts, r"^\d{5,6}$")[bare], notation)
    seconds[seconds > DAY] = np.nan
    rows = np.asarray(distinct.indices)
    return Clocks(np.minimum(seconds, DAY - 1)[rows], offsets[rows])


def _bare_seconds(numbers: Floats, long: Bools, notation: Notation) -> Floats:
    if notation == "hours":
        return np.round(HOUR * numbers)
    pointed = (numbers % 1 > 0) | (notation == "dotted")
    scale = np.select([pointed, long | (notation == "hhmmss")], [10_000, 1], 100)
    hour, rest = np.divmod(np.round(numbers * scale), 10_000)
    minute, second = np.divmod(rest, 100)
    seconds = np.where((minute < 60) & (second < 60), HOUR * hour + 60 * minute + second, np.nan)
    # A spreadsheet holds a time as a fraction of the day.
    return np.where((numbers < 1) & (notation != "dotted"), np.round(DAY * numbers), seconds)


def with_halves(seconds: Floats, halves: pa.Array) -> Floats:
    """Twelve-hour times, each moved to the half of the day that its AM or PM gives."""
    am, pm = (matches(halves, rf"(?i)^\s*{letter}") for letter in "ap")
    return np.where((am | pm) & (seconds < NOON + HOUR), seconds % NOON + NOON * pm, seconds)


def moved(times: Times, source: ZoneInfo, target: ZoneInfo) -> Times:
    """What the target's clocks showed. An hour that the source repeats is the second of the two."""
    aware = pd.DatetimeIndex(times).tz_localize(
        source, ambiguous=np.zeros(len(times), bool), nonexistent="shift_forward"
    )
    return aware.tz_convert(target).tz_localize(None).to_numpy("datetime64[s]")


def _whole(parts: pa.StructArray, name: str) -> NDArray[np.int64]:
    return np.asarray(pc.cast(pc.utf8_lpad(parts.field(name), 1, "0"), pa.int64()))


class Range(NamedTuple):
    """The texts of the first and last days, which are empty where there is none, and the clocks."""

    day: pa.Array
    clock: Clocks
    last_day: pa.Array
    last_clock: Clocks


def split_ranges(texts: pa.Array) -> Range:
    """The parts of each text. One date with a remark, such as "time unknown", is a range too."""
    for word, clock in ("noon", "12:00 PM"), ("midnight", "12:00 AM"):
        texts = pc.replace_substring_regex(texts, rf"(?i)\b(12(:00)? ?)?{word}\b", clock)
    found = pc.extract_regex(texts, RANGE)
    day, clock, last_day, second, third = (pc.fill_null(part, "") for part in found.flatten())
    both_last = pc.and_(pc.equal(clock, ""), pc.not_equal(third, ""))
    first, last = pc.if_else(both_last, second, clock), pc.if_else(both_last, third, second)
    clocks = _paired(first, last, "dotted")
    return Range(day, clocks[0], last_day, clocks[1])


def split_clock_ranges(column: pa.Array, notation: Notation) -> tuple[Clocks, Clocks]:
    """The start and the end in a column of times such as "18:00-20:00" or "1800 to 2000"."""
    parted = pc.replace_substring_regex(column, TO, "|", max_replacements=1)
    found = pc.extract_regex(parted, r"(?s)^(?P<first>[^|]*)\|?(?P<last>.*)$")
    return _paired(found.field("first"), found.field("last"), notation)


def _paired(first: pa.Array, last: pa.Array, notation: Notation) -> tuple[Clocks, Clocks]:
    """In "9:00 to 11:00 PM", the PM is meant for both."""
    start, end = read_clock_column(first, notation), read_clock_column(last, notation)
    shared = matches(last, r"(?i)p\.?m") & ~matches(first, r"(?i)[ap]\.?m")
    shared &= (start.seconds >= HOUR) & (start.seconds + NOON <= end.seconds)
    return Clocks(np.where(shared, start.seconds + NOON, start.seconds), start.offsets), end

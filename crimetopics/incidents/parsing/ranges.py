"""Take apart a cell that holds an interval, such as "3/15/24 to 3/16/24 9:00 PM to 7:00 AM"."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crimetopics.incidents.parsing.clocks import HOUR, NOON, Clocks, Notation, read_clock_column
from crimetopics.incidents.values import matches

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

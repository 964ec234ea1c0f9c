"""Read times of day and their offsets from UTC, and move times between zones."""

import re
from typing import NamedTuple, TypeAlias
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from crimetopics.arrays import Floats
from crimetopics.errors import InputError
from crimetopics.incidents.values import matches, parse_numbers

Times: TypeAlias = NDArray[np.datetime64]

DAY = 86_400
UTC = ZoneInfo("UTC")
ZONE = r"\s*(?P<zone>Z|[A-Z]{3,4})?\s*(?:(?P<sign>[+-])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?"
# Python and Arrow both read these patterns.
CLOCK = (
    r"(?P<hour>\d\d?)[:h](?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,]\d+)?)?"
    rf"[\s{chr(0xA0)}{chr(0x202F)}]*(?:(?P<half>[ap])\.? ?m\.?)?{ZONE}"
)
DAY_AND_CLOCK = rf"(?is)^(?P<day>.*?)(?:(?:\s+at)?[T\s,:]+{CLOCK})?$"


class Clocks(NamedTuple):
    """Seconds since midnight, and seconds ahead of UTC.

    Both are NaN where they are not written, and an impossible time of day is infinite.
    """

    seconds: Floats
    offsets: Floats


def as_zones(given: object) -> tuple[ZoneInfo | None, ZoneInfo | None]:
    """The wanted and the written zone of a setting such as "UTC to Europe/London"."""
    if given is None:
        return None, None
    written, _, wanted = str(given).strip().rpartition(" to ")
    try:
        return ZoneInfo(wanted), ZoneInfo(written) if written else None
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise InputError(
            f'--time-zone is "{given}", which is not a known zone. '
            "Give a name such as Europe/London or America/Chicago."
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


def read_clock_column(column: pa.Array, in_hours: bool) -> Clocks:
    """A column of times of day. A whole number is an hour if `in_hours`, and otherwise HHMM."""
    distinct = pc.dictionary_encode(column)
    texts = pc.utf8_trim_whitespace(distinct.dictionary)
    for pattern, replacement in (
        (r"^(\d\d?):(\d)$", r"\1:0\2"),
        (r"^(00|0?[1-9]|[12]\d)\.(\d\d)$", r"\1:\2"),
        (r"^(\d\d?)(\d\d)(\d\d)$", r"\1:\2:\3"),
        (r"(?i)^(\d\d?) ?(?:h|([ap]m))$", r"\1:00\2"),
    ):
        texts = pc.replace_substring_regex(texts, pattern, replacement)
    # A spreadsheet may put a dummy date before a time.
    seconds, offsets = read_clocks(pc.extract_regex(texts, rf"(?is)^(?:(?:.*[T\s])?{CLOCK}|.*)$"))
    numbers = parse_numbers(texts)
    whole = matches(texts, r"^\d{1,4}(\.0)?$")
    hours, minutes = (numbers[whole], 0) if in_hours else np.divmod(numbers[whole], 100)
    seconds[whole] = np.where(np.less(minutes, 60), 3600 * hours + 60 * minutes, np.nan)
    fraction = (numbers > 0) & (numbers < 1)
    seconds[fraction] = np.round(DAY * numbers[fraction])
    # The day is known even if its hour is not.
    seconds[seconds > DAY] = np.nan
    rows = np.asarray(distinct.indices)
    return Clocks(np.minimum(seconds, DAY - 1)[rows], offsets[rows])


def moved(times: Times, source: ZoneInfo, target: ZoneInfo) -> Times:
    """What the target's clocks showed. An hour that the source repeats is the second of the two."""
    aware = pd.DatetimeIndex(times).tz_localize(
        source, ambiguous=np.zeros(len(times), bool), nonexistent="shift_forward"
    )
    return aware.tz_convert(target).tz_localize(None).to_numpy("datetime64[s]")


def is_clock(text: str) -> bool:
    """Whether a value could be a time of day."""
    return bool(
        re.fullmatch(rf"(?i)(.*[T\s])?{CLOCK}|\d{{1,6}}(\.\d\d?| ?h| ?[ap]m)?|0[.,]\d+", text)
    )


def _whole(parts: pa.StructArray, name: str) -> NDArray[np.int64]:
    return np.asarray(pc.cast(pc.utf8_lpad(parts.field(name), 1, "0"), pa.int64()))

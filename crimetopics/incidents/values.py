"""Read numbers, category names and ids from a column of text, and periods from a setting."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from typing import TypeAlias
from unicodedata import normalize

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from crimetopics.arrays import Bools, Floats, Ints
from crimetopics.errors import InputError

Hashes: TypeAlias = NDArray[np.uint64]

BLANKS = ("", "na", "n/a", "#n/a", "nan", "nat", "null", "(null)", "none", "-", r"\n")
_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
_THOUSANDS_MARK = r"[,'\p{Pf}\p{Zs}]"
_SPACES = re.compile(r"[\s\x00-\x1f\x7f-\x9f]+")
_MOST_IN_A_ROW = 10**9
_LONG_ID, _LONGEST_ID = 12, 100
_NO_ID = (*BLANKS, "unknown", "unk", "pending", "tbd", "tbc", "redacted", "withheld", "?", "-1")
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
# What `parse_counts` gives for a withdrawal, and for a value that is no count.
WITHDRAWAL, NO_COUNT = -1, -2


def is_blank(column: pa.Array) -> Bools:
    """Where a value is empty, or a word for empty."""
    return np.asarray(pc.is_in(pc.utf8_lower(pc.utf8_trim_whitespace(column)), pa.array(BLANKS)))


def matches(column: pa.Array, pattern: str) -> Bools:
    """Where a value holds the regular expression."""
    return np.asarray(pc.match_substring_regex(column, pattern))


def cast_whole(column: pa.Array, kind: pa.DataType) -> pa.Array | None:
    """Arrow's quick reading of the column, if it can read every value that is not empty."""
    written = pc.if_else(pc.equal(column, ""), None, column)
    try:
        # A cast that fails is slow, so a few values go first.
        pc.cast(written[:20], kind)
        return pc.cast(written, kind)
    except pa.ArrowInvalid:
        return None


def parse_numbers(column: pa.Array) -> Floats:
    """Numbers with a decimal point or comma, and NaN for anything else."""
    text = pc.replace_substring(_plain_digits(column), ",", ".")
    numbers = pc.if_else(pc.match_substring_regex(text, _NUMBER), text, "nan")
    return np.asarray(pc.cast(numbers, pa.float64()))


def parse_grouped(column: pa.Array) -> Floats:
    """Numbers whose thousands are marked, as in 1,234.5, 1 234,5 or 1.234,5. Others are NaN."""
    text = _plain_digits(column)
    numbers = np.full(len(text), np.nan)
    for mark, point in ((_THOUSANDS_MARK, r"\."), (r"[.'\p{Pf}\p{Zs}]", ",")):
        fits = matches(text, rf"^-?[1-9]\d{{0,2}}({mark}\d{{3}})+({point}\d+)?$")
        numbers[fits] = parse_numbers(pc.replace_substring_regex(text.filter(fits), mark, ""))
    return numbers


def _plain_digits(column: pa.Array) -> pa.Array:
    """Trimmed, with full-width digits and any minus sign as ASCII has them."""
    text = pc.utf8_trim_whitespace(column)
    if pc.all(pc.string_is_ascii(text)).as_py():
        return text
    return pc.replace_substring(pc.utf8_normalize(text, "NFKC"), "−", "-")


def parse_counts(column: pa.Array) -> Ints:
    """Whole numbers of incidents or `WITHDRAWAL`, and `NO_COUNT` for anything else."""
    distinct = pc.dictionary_encode(column)
    plain, grouped = parse_numbers(distinct.dictionary), parse_grouped(distinct.dictionary)
    # A lone point is a decimal point.
    decimal = np.isnan(grouped) | matches(distinct.dictionary, r"^\s*\d+\.\d+\s*$")
    counts = np.where(decimal, plain, grouped)
    whole = (counts >= WITHDRAWAL) & (counts <= _MOST_IN_A_ROW) & (counts == np.round(counts))
    return np.asarray(np.where(whole, counts, NO_COUNT)[np.asarray(distinct.indices)], np.int64)


def single_spaced(name: str) -> str:
    """Without stray spaces, or control characters, which a terminal would obey."""
    return _SPACES.sub(" ", name).strip()


def parse_categories(column: pa.Array) -> pa.DictionaryArray:
    """Names without stray spaces, and "(blank)" for none."""
    distinct = pc.dictionary_encode(column)
    names = [single_spaced(name) or "(blank)" for name in distinct.dictionary.to_pylist()]
    return pc.dictionary_encode(pa.array(names, pa.string())).take(distinct.indices)


def usual_spellings(rows: Mapping[str, int]) -> dict[str, str]:
    """The commonest of the names that differ only by case, Unicode form or a final full stop."""
    usual: dict[str, str] = {}
    return {
        name: usual.setdefault(
            normalize("NFKC", name).casefold().removesuffix("."), normalize("NFC", name)
        )
        for name in sorted(rows, key=lambda name: (-rows[name], name))
    }


def hash_ids(column: pa.Array) -> Hashes:
    """A number that stands for each id, and 0 for none. Models store it, so it must never change.

    It is odd if the id is too long to be a row number, and small enough to survive as a float,
    which it becomes when pandas joins a table that has ids to one that has none.
    """
    # Spreadsheets drop a number's leading zeros, and pandas may give it a decimal point.
    ids = pc.ascii_rtrim(pc.ascii_ltrim(column, " \t0"), " \t")
    if pc.any(pc.ends_with(ids, ".0")).as_py():
        ids = pc.replace_substring_regex(ids, r"^(\d*)\.0$", r"\1")
    lengths = np.asarray(pc.binary_length(ids))
    if lengths.max(initial=0) > _LONGEST_ID:
        ids = pc.utf8_slice_codeunits(ids, -_LONGEST_ID)
        lengths = np.asarray(pc.binary_length(ids))
    width = max(1, -(-int(lengths.max(initial=0)) // 8))
    padded = pc.ascii_rpad(ids, 8 * width, "\0").buffers()[2]
    # Padding adds 0, so the width does not matter.
    words = np.frombuffer(padded, "<u8", width * len(ids)) * _GOLDEN
    words ^= words >> np.uint64(32)
    keys = mixed(words.reshape(-1, width) @ (mixed(np.arange(width)) | np.uint64(1)))
    keys = (keys >> np.uint64(12) << np.uint64(1)) + (lengths >= _LONG_ID).astype(np.uint64)
    if (short := lengths <= max(map(len, _NO_ID))).any():
        keys[short] *= ~np.asarray(pc.is_in(pc.ascii_lower(ids.filter(short)), pa.array(_NO_ID)))
    return np.asarray(keys)


def parse_hashes(column: pa.Array) -> Hashes:
    """The numbers that `hash_ids` gave, from a table that was saved."""
    numbers = parse_numbers(column)
    return np.where((numbers > 0) & (numbers < 2**53), numbers, 0).astype(np.uint64)


def is_long(ids: Hashes) -> Bools:
    """Which of these stand for ids that are too long to be row numbers."""
    return (ids & np.uint64(1)).astype(bool)


def mixed(*columns: Hashes | Ints) -> Hashes:
    """One hash of several columns of 64-bit numbers, by the steps of SplitMix64."""
    state = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        state += column.view(np.uint64) + _GOLDEN
        for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
            state ^= state >> np.uint64(shift)
            state *= np.uint64(factor)
        state ^= state >> np.uint64(31)
    return state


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

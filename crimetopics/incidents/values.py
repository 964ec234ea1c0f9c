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
_MOST_IN_A_ROW = 10**9
_LONGEST_ID = 100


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
    text = pc.utf8_trim_whitespace(column)
    text = pc.replace_substring(pc.replace_substring(text, ",", "."), "−", "-")
    numbers = pc.if_else(pc.match_substring_regex(text, _NUMBER), text, "nan")
    return np.asarray(pc.cast(numbers, pa.float64()))


def parse_grouped(column: pa.Array) -> Floats:
    """Numbers whose thousands are marked, as in 1,234.5, 1 234,5 or 1.234,5. Others are NaN."""
    text = pc.replace_substring(pc.utf8_trim_whitespace(column), "−", "-")
    numbers = np.full(len(text), np.nan)
    for mark, point in ((_THOUSANDS_MARK, r"\."), (r"[.'\p{Pf}\p{Zs}]", ",")):
        fits = matches(text, rf"^-?[1-9]\d{{0,2}}({mark}\d{{3}})+({point}\d+)?$")
        numbers[fits] = parse_numbers(pc.replace_substring_regex(text.filter(fits), mark, ""))
    return numbers


def parse_counts(column: pa.Array) -> Ints:
    """Whole numbers of incidents, and -1 for anything else."""
    distinct = pc.dictionary_encode(column)
    plain, grouped = parse_numbers(distinct.dictionary), parse_grouped(distinct.dictionary)
    # A lone point is a decimal point.
    decimal = np.isnan(grouped) | matches(distinct.dictionary, r"^\s*\d+\.\d+\s*$")
    counts = np.where(decimal, plain, grouped)
    whole = (counts >= 0) & (counts <= _MOST_IN_A_ROW) & (counts == np.round(counts))
    return np.asarray(np.where(whole, counts, -1)[np.asarray(distinct.indices)], np.int64)


def parse_categories(column: pa.Array) -> pa.DictionaryArray:
    """Names without stray spaces, and "(blank)" for none."""
    distinct = pc.dictionary_encode(column)
    spaced = pc.replace_substring_regex(distinct.dictionary, r"[\p{Z}\p{Cc}]+", " ")
    names = pc.utf8_trim_whitespace(spaced)
    return pc.dictionary_encode(pc.if_else(pc.equal(names, ""), "(blank)", names)).take(
        distinct.indices
    )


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
    """A number that stands for each id in any file, and 0 for none."""
    ids = pc.utf8_slice_codeunits(pc.utf8_trim_whitespace(column), -_LONGEST_ID)
    words = (pc.max(pc.binary_length(ids)).as_py() or 0) // 8 + 1
    # Padding hashes to 0, so the width does not matter.
    padded = pc.ascii_rpad(ids, 8 * words, "\0").buffers()[2]
    hashed = pd.util.hash_array(np.frombuffer(padded, np.uint64, words * len(ids)))
    weights = pd.util.hash_array(np.arange(1, words + 1)) | np.uint64(1)
    sums = hashed.reshape(-1, words) @ weights
    short = np.asarray(pc.binary_length(ids)) <= max(map(len, BLANKS))
    sums[short] *= ~(is_blank(ids.filter(short)) | matches(ids.filter(short), "^0+$"))
    return sums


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

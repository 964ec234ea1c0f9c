"""Read numbers and category names from a column of text, and periods from a setting."""

import re
from contextlib import suppress
from datetime import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from crimetopics.arrays import Bools, Floats
from crimetopics.errors import InputError

_BLANKS = pa.array(["", "na", "n/a", "#n/a", "nan", "null", "none", "-"])
_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"


def is_blank(column: pa.ChunkedArray) -> Bools:
    """Where a value is empty, or a word for empty."""
    return np.asarray(pc.is_in(pc.utf8_lower(pc.utf8_trim_whitespace(column)), _BLANKS))


def parse_numbers(column: pa.ChunkedArray) -> Floats:
    """Numbers with a decimal point or comma, and NaN for anything else."""
    text = pc.utf8_trim_whitespace(column)
    text = pc.replace_substring(pc.replace_substring(text, ",", "."), "−", "-")
    numbers = pc.if_else(pc.match_substring_regex(text, _NUMBER), text, "nan")
    return np.asarray(pc.cast(numbers, pa.float64()))


def parse_categories(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Names without stray spaces, and "(blank)" for none."""
    names = pc.utf8_trim_whitespace(column)
    return pc.if_else(pc.equal(names, ""), "(blank)", names)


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

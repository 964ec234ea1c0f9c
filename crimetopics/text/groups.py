"""Turn a column into groups of documents: its values, ranges of its numbers, or periods."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress, pairwise
from typing import Literal, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from crimetopics.arrays import Bools, Floats, Ints
from crimetopics.errors import InputError, Notice, warn
from crimetopics.incidents.parsing.dates import month_number
from crimetopics.incidents.parsing.times import check_date_format, read_dates
from crimetopics.incidents.values import (
    is_blank,
    matches,
    parse_grouped,
    parse_numbers,
    single_spaced,
    usual_spellings,
)
from crimetopics.settings.text import TEXT_PERIODS, PrevalenceSettings
from crimetopics.warning_codes import Code

MOST_GROUPS = 5000
# A period is the shortest that gives no more periods than this, and so many documents in each.
_MOST_PERIODS, _LEAST_IN_A_PERIOD = 60, 20
_SAMPLED = 500
_FREQUENCIES = dict(zip(TEXT_PERIODS, "DWMQY", strict=True))
# Up to so many different numbers are always taken for codes. So are whole ones that recur so often.
_FEW_NUMBERS, _LEAST_OF_A_CODE, _RANGES = 12, 5, 5
# Without such a heading, 43210 is a postcode and not a spreadsheet's count of days.
_DATED = re.compile(
    r"(?i)dat[eau]|time|day|month|year|when|fecha|creat|publish|reported|occurred|^dt|dt$"
)
_OPENING_DAY = r"^(\d{1,4}[/.-]\d\d?[/.-]\d{2,4})[ ,;].*"
_WEEK = "monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"
_DAYS = {day[:length]: place for place, day in enumerate(_WEEK, 1) for length in (3, None)}
_MONTHLY = re.compile(r"(?i)month")
_YEARLY = re.compile(r"(?i)year|^yr|yr$|jahr|jaar|ann[eé]e|a[nñ]o$|date")


@dataclass(frozen=True)
class Groups:
    """The groups of one column, in their natural order.

    Attributes:
        members: Each document's group, or -1 if its value is blank or cannot be read.
        period: For dates, the length of a group.
        steps: For dates, each group's distance from the first, in periods.
    """

    column: str
    kind: Literal["values", "ranges", "periods"]
    names: list[str]
    members: Ints
    period: str | None = None
    steps: Ints | None = None

    def only(self, kept: Bools) -> Self:
        """With some of its groups. The documents of the others are then in none."""
        return replace(
            self,
            names=[*compress(self.names, kept)],
            members=np.append(np.where(kept, kept.cumsum() - 1, -1), -1)[self.members],
            steps=None if self.steps is None else self.steps[kept],
        )

    @classmethod
    def from_column(
        cls,
        column: str,
        values: "pd.Series[str]",
        settings: PrevalenceSettings,
        record: list[Notice],
    ) -> "Groups":
        """Recognise dates and numbers in a column of text, and take anything else as it is."""
        rows, distinct = pd.factorize(values)
        sizes = np.bincount(rows, minlength=len(distinct))
        # pandas writes whole numbers with a point when their column has a blank.
        tidy = (re.sub(r"^(-?\d+)\.0+$", r"\1", single_spaced(value)) for value in distinct)
        texts = pa.array(tidy, pa.string())
        written = ~is_blank(texts)
        if not written.any():
            raise InputError(f'the column "{column}" is blank. Give --by one that has values.')

        def most(found: Bools) -> bool:
            return bool(2 * sizes[found].sum() > sizes[written].sum())

        numbers, days, period = _numbers(texts), None, None
        if most(matches(texts, r"\d")):
            days, period = _dates(column, texts, numbers, settings)
        if days is not None and most(np.asarray(days.notna())):
            groups = cls._of_dates(column, days, sizes, period or settings.period)
        elif _are_amounts(numbers[written], sizes[written]):
            groups = cls._of_amounts(column, numbers, sizes)
        else:
            groups = cls._of_values(column, texts.to_pylist(), numbers, sizes)

        if (unread := written & (groups.members < 0)).any():
            what = "dates" if groups.period else "numbers"
            message = (
                f'values in "{column}" that are not {what}, and so are in no group: '
                f'{sizes[unread].sum():,}, such as "{texts[int(unread.argmax())].as_py()[:40]}".'
            )
            shared = f'some values in "{column}" are not {what}, and so are in no group.'
            warn(Notice(Code.UNGROUPED, message, shared), record)
        if len(groups.names) > MOST_GROUPS:
            remedy = "a longer --period" if groups.period else "--by a column with fewer values"
            raise InputError(
                f'the column "{column}" makes {len(groups.names):,} groups, and the limit is '
                f"{MOST_GROUPS:,}. Give {remedy}."
            )
        return replace(groups, members=groups.members[rows])

    @classmethod
    def _of_dates(
        cls, column: str, days: pd.DatetimeIndex, sizes: Ints, period: str | None
    ) -> Self:
        period = period or _suitable_period(days[days.notna()], sizes[days.notna()])
        members, periods = pd.factorize(days.to_period(_FREQUENCIES[period]), sort=True)
        # A week goes by its Monday.
        names = [str(one).partition("/")[0].replace("Q", "-Q") for one in periods]
        steps = np.array([one.ordinal - periods[0].ordinal for one in periods])
        return cls(column, "periods", names, members, period, steps)

    @classmethod
    def _of_amounts(cls, column: str, numbers: Floats, sizes: Ints) -> Self:
        """Ranges of about equal size. The outer ones are open, so they quote no extreme value."""
        known = np.isfinite(numbers)
        amounts = np.repeat(numbers[known], sizes[known])
        cuts = np.quantile(amounts, np.arange(1, _RANGES) / _RANGES, method="higher")
        # Where most are the least amount, such as 0, the rest are still set apart from them.
        cuts = np.unique(cuts.clip(min=amounts[amounts > amounts.min()].min()))
        rounded = (np.array([float(f"{cut:.{n}g}") for cut in cuts]) for n in range(2, 18))
        slack = np.diff([amounts.min(), *cuts]).min() / 10
        edges = next(one for one in rounded if (np.abs(one - cuts) < slack).all())
        shown = [np.format_float_positional(edge, trim="-") for edge in edges]
        inner = (f"{low} to under {high}" for low, high in pairwise(shown))
        names = [f"under {shown[0]}", *inner, f"{shown[-1]} or more"]
        return cls(column, "ranges", names, np.where(known, np.digitize(numbers, edges), -1))

    @classmethod
    def _of_values(cls, column: str, texts: list[str], numbers: Floats, sizes: Ints) -> Self:
        """Numbers, months and days go in their own order, and "Beat 2" before "Beat 10"."""
        uses = Counter[str]()
        for text, size in zip(texts, sizes, strict=True):
            uses[text] += size
        usual, number = usual_spellings(uses), dict(zip(texts, numbers, strict=True))

        def order(name: str) -> tuple[float, str]:
            padded = re.sub(r"\d+", lambda digits: digits[0].zfill(20), name.casefold())
            return np.nan_to_num(number.get(name, np.nan), nan=np.inf), padded

        names = sorted(sorted(set(usual.values()) - {""}), key=order)
        for places in map(month_number, names), (_DAYS.get(name.lower()) for name in names):
            if all(listed := [*places]):
                names = [name for _, name in sorted(zip(listed, names, strict=True))]
                break
        members = pd.Index(names).get_indexer(pd.Index([usual[text] for text in texts]))
        return cls(column, "values", names, members)


def find_groups(
    columns: pd.DataFrame, settings: PrevalenceSettings, record: list[Notice]
) -> list[Groups]:
    """The groups of each column of text."""
    check_date_format(settings.date_format)
    found = [Groups.from_column(str(name), one, settings, record) for name, one in columns.items()]
    for flag, value in ("--date-format", settings.date_format), ("--period", settings.period):
        if value and not any(groups.period for groups in found):
            raise InputError(
                f'{flag} is "{value}", but no column of --by could be read as dates. Name one, '
                "and check that any --date-format matches its values."
            )
    return found


def dated_columns(columns: pd.DataFrame, settings: PrevalenceSettings) -> pd.DataFrame:
    """The columns whose heading and first values both suggest dates."""
    check_date_format(settings.date_format)

    def dated(column: str) -> bool:
        texts = pa.array(columns[column].unique()[:_SAMPLED], pa.string())
        try:
            days, _ = _dates(column, texts, _numbers(texts), settings)
        except InputError:  # Only the order of day and month is in doubt.
            return True
        return bool(2 * len(days.dropna()) > np.count_nonzero(~is_blank(texts)))

    return columns[[name for name in columns.columns if _DATED.search(name) and dated(name)]]


def _numbers(texts: pa.Array) -> Floats:
    """Each text's number or NaN, without any sign of money. The column decides what 1,204 is."""
    bare = pc.replace_substring_regex(texts, r"^\p{Sc} ?| ?[\p{Sc}%]$", "")
    plain, grouped = parse_numbers(bare), parse_grouped(bare)
    numbers = np.where(np.isnan(plain), grouped, plain)
    for mark in ",", r"\.":
        marked = matches(bare, mark) & np.isfinite(numbers)
        # Decimals would not all come in threes, unless every number were written so.
        if np.isfinite(grouped[marked]).all() and marked.sum() < np.isfinite(numbers).sum():
            numbers[marked] = grouped[marked]
    return numbers


def _dates(
    column: str, texts: pa.Array, numbers: Floats, settings: PrevalenceSettings
) -> tuple[pd.DatetimeIndex, str | None]:
    """Each text's day or NaT, and the period if the column allows only one."""
    years = matches(texts, r"^(1[5-9]|20)\d\d$")
    if _YEARLY.search(column) and years.any() and years.sum() > 0.9 * (~is_blank(texts)).sum() - 1:
        days = [
            text if year else "NaT" for text, year in zip(texts.to_pylist(), years, strict=True)
        ]
        return pd.DatetimeIndex(np.array(days, "datetime64[s]")), "year"
    if not _DATED.search(column):
        # Only the likes of 20240315 are dates whatever their heading.
        plain = np.isfinite(numbers) & ~matches(texts, r"^(19|20)\d\d[01]\d[0-3]\d$")
        texts = pa.array(np.where(plain, "", np.asarray(texts)), pa.string())
    where, monthly = f'the column "{column}"', bool(_MONTHLY.search(column))
    read = partial(read_dates, form=settings.date_format, where=where, monthly=monthly)
    found = read(texts)
    # Only the day matters, so a mistyped clock or range after it loses no document.
    if (slips := np.isnat(found) & matches(texts, _OPENING_DAY)).any():
        found = read(
            pc.if_else(slips, pc.replace_substring_regex(texts, _OPENING_DAY, r"\1"), texts)
        )
    return pd.DatetimeIndex(found), None


def _suitable_period(days: pd.DatetimeIndex, sizes: Ints) -> str:
    """It is never finer than the dates, nor so coarse that they all fall in one."""
    firsts = bool((days.day == 1).all())
    finest = "year" if firsts and (days.month == 1).all() else "month" if firsts else "day"
    most, chosen = min(_MOST_PERIODS, sizes.sum() / _LEAST_IN_A_PERIOD), finest
    for period in TEXT_PERIODS[TEXT_PERIODS.index(finest) :]:
        if (periods := days.to_period(_FREQUENCIES[period]).nunique()) == 1:
            break
        chosen = period
        if periods <= most:
            break
    return chosen


def _are_amounts(numbers: Floats, sizes: Ints) -> bool:
    """Whether they measure something, like a loss, and do not name it, like a beat."""
    known = np.isfinite(numbers)
    distinct = len(np.unique(numbers[known]))
    if distinct <= _FEW_NUMBERS or sizes[known].sum() < 0.9 * sizes.sum():
        return False
    rare = distinct > min(sizes.sum() / _LEAST_OF_A_CODE, MOST_GROUPS)
    return bool(rare or (numbers[known] % 1).any())

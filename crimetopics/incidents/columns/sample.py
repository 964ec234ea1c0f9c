"""A table's headings and first rows, from which its columns are chosen."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import filterfalse, islice, zip_longest
from typing import Any, TypeVar

from pyproj import CRS

from crimetopics.errors import InputError
from crimetopics.incidents.layout import COLUMNS, ID, LayoutError
from crimetopics.incidents.parsing.dates import plain_letters
from crimetopics.incidents.values import BLANKS

SAMPLE_ROWS = 500
_TESTED = 40
_LONGEST_BLANK = max(map(len, BLANKS))
_T = TypeVar("_T")


@dataclass(frozen=True)
class Sample:
    """If `shaped`, the last two columns are the x and y of a GIS file's points, in `crs`."""

    label: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    shaped: bool = False
    crs: CRS | None = None

    @cached_property
    def keys(self) -> list[str]:
        """Each heading's key."""
        return [heading_key(heading) for heading in self.headings]

    @cached_property
    def _columns(self) -> list[list[str]]:
        columns = islice(zip_longest(self.headings, *self.rows, fillvalue=""), len(self.headings))
        return [list(map(str.strip, column[1:])) for column in columns]

    @cached_property
    def values(self) -> list[list[str]]:
        """Some of each column's values that are not blank, from all parts of the sample."""
        columns = []
        for column in self._columns:
            blanks = {
                cell
                for cell in set(column)
                if len(cell) <= _LONGEST_BLANK and cell.lower() in BLANKS
            }
            cells = list(filterfalse(blanks.__contains__, column))
            columns.append(cells[:: 1 + len(cells) // _TESTED])
        return columns

    @property
    def is_ours(self) -> bool:
        """Whether it is a table that reading gave."""
        return tuple(self.headings[: len(COLUMNS)]) == COLUMNS

    @property
    def hashed_ids(self) -> int | None:
        """In such a table, the column of numbers that stand for ids."""
        return self.headings.index(ID) if self.is_ours and ID in self.headings else None

    def cells(self, index: int) -> list[str]:
        """One column, row by row."""
        return self._columns[index].copy()

    def filled(self, index: int) -> int:
        """How many rows have a value in a column."""
        cells = Counter(self._columns[index])
        return sum(rows for cell, rows in cells.items() if cell.lower() not in BLANKS)

    def mostly(self, index: int, test: Callable[[str], object]) -> bool:
        """Whether a column has values, and at least half of them pass the test."""
        passed = failed = 0
        total = len(self.values[index])
        for value, rows in Counter(self.values[index]).items():
            passed, failed = (passed + rows, failed) if test(value) else (passed, failed + rows)
            if 2 * passed >= total or 2 * failed > total:
                break
        return 2 * passed >= total > 0

    def find(self, heading: str, flag: str) -> int:
        """The position of a column that the user named."""
        found = self.positions(heading)
        if not found:
            raise LayoutError(
                f'{self.label} has no column "{heading}". {self.listed()} Give {flag} one of those.'
            )
        if len(found) > 1:
            raise self.doubled(found[0])
        return found[0]

    def positions(self, heading: str) -> list[int]:
        """The columns with exactly this heading, or else with its key."""
        exact = [index for index, other in enumerate(self.headings) if other == heading]
        return exact or [i for i, key in enumerate(self.keys) if key == heading_key(heading)]

    def best(
        self, ranked: Sequence[tuple[Any, tuple[int, ...], _T]], what: str, flags: str
    ) -> _T | None:
        """The reading of lowest rank, from (rank, columns, reading). Refuse two that are equal."""
        if not ranked:
            return None
        rank, columns, reading = min(ranked, key=lambda candidate: candidate[0])
        for other_rank, others, _ in ranked:
            if other_rank != rank or others == columns:
                continue
            if [*map(self.cells, others)] == [*map(self.cells, columns)]:
                continue
            if [self.keys[index] for index in others] == [self.keys[index] for index in columns]:
                raise self.doubled(next(a for a, b in zip(columns, others, strict=True) if a != b))
            raise InputError(
                f'{self.label} could have its {what} in "{self.name(columns)}" or in '
                f'"{self.name(others)}". Say which with {flags}.'
            )
        return reading

    def name(self, columns: Sequence[int]) -> str:
        """The headings of columns that are read together."""
        return " + ".join(self.headings[index] for index in columns)

    def doubled(self, index: int) -> InputError:
        """The error for a heading that two columns have."""
        return InputError(
            f'{self.label} has two "{self.headings[index]}" columns. Remove or rename one.'
        )

    def listed(self) -> str:
        """A sentence that lists the headings."""
        seen = ", ".join(cell[:30] for cell in self.headings[:40] if cell and cell.isprintable())
        return f"It has: {seen or 'no readable heading'}."


@lru_cache(maxsize=4096)
def heading_words(heading: str) -> str:
    """A heading's words in lower case, without accents or punctuation, parted by spaces."""
    parted = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", plain_letters(heading))
    return " ".join(re.findall(r"[^\W_]+", parted)).casefold()


def heading_key(heading: str) -> str:
    """A heading without its case, accents, spaces or punctuation."""
    return heading_words(heading).replace(" ", "") or heading

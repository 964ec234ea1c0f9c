"""Check that the replies of an ArcGIS server make up a whole query.

A server gives so many rows at a time, and marks each reply but the last `exceededTransferLimit`.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from crimetopics.errors import InputError

_MARK = re.compile(rb'"exceededTransferLimit"\s*:\s*"?[Tt]rue')
_ID_HEADING = re.compile(r"(.+\.)?(objectid(_?\d)?|esri_oid|oid|fid)", re.IGNORECASE)
# A query that filters leaves gaps among the ids. One that is so many times wider is lost rows.
_WIDER = 3


def is_cut_short(reply: bytes) -> bool:
    """Whether this Esri JSON or GeoJSON says that more rows follow."""
    return bool(_MARK.search(reply))


def cut_short(label: str, rest: str) -> InputError:
    """The error for a reply whose next page is absent. `rest` says how to give that page."""
    return InputError(
        f"{label} is only part of an ArcGIS query: it says exceededTransferLimit, and the rows "
        f"that follow it are missing. Download the whole layer, or {rest}."
    )


@dataclass(frozen=True)
class Page:
    """A JSON file's table. If its ids are in order, `span` has the first and last, made to rise."""

    label: str
    cut_short: bool
    rows: int = 0
    headings: frozenset[str] = frozenset()
    span: tuple[float, float] | None = None
    widest_step: float = 1

    @classmethod
    def from_table(cls, label: str, cut_short: bool, table: pd.DataFrame) -> Self:
        """Describe a table that has rows."""
        about = label, cut_short, len(table), frozenset(map(str, table.columns))
        for heading, column in table.items():
            if _ID_HEADING.fullmatch(str(heading)):
                ids = pd.to_numeric(column, errors="coerce").to_numpy(float)
                ids = -ids if ids[-1] < ids[0] else ids
                if len(ids) > 1 and ((steps := np.diff(ids)) > 0).all():
                    return cls(*about, (ids[0], ids[-1]), steps.max())
        return cls(*about)

    def may_end(self, other: "Page") -> bool:
        """Whether this could be the last page of the other's query."""
        # A column that is null throughout a page can be absent from it.
        alike = self.headings <= other.headings or other.headings <= self.headings
        return alike and not self.cut_short and self.rows <= other.rows


def check_pages(pages: Sequence[Page]) -> None:
    """Refuse a page that is cut short, unless the rest of its query is here too."""
    step = _WIDER * max((page.widest_step for page in pages if page.cut_short), default=0)
    # An empty page, or one of a single row, shows no order. Each can end one query.
    spare = [page for page in pages if page.span is None]
    for page in (page for page in pages if page.cut_short and page.rows):
        if page.span is None:
            continued = any(other.may_end(page) for other in pages)
        else:
            end = page.span[1]
            spans = [other.span for other in pages if other.span]
            continued = any(first <= end + step and end < last for first, last in spans)
            ending = next((other for other in spare if other.may_end(page)), None)
            if not continued and ending and ending.rows <= 1:
                spare.remove(ending)
                continued = True
        if not continued:
            raise cut_short(page.label, "ask for every page with resultOffset and give them all")

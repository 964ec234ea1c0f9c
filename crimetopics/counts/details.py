"""What the rows say beyond their counts: each incident, and each place's names and hours."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from crimetopics.arrays import Ints
from crimetopics.cells.base import Cells
from crimetopics.counts.coverage.account import Coverage
from crimetopics.counts.study_area import Placed, place_rows
from crimetopics.incidents.aoristic import hours_of_week
from crimetopics.incidents.events import Events, has_times
from crimetopics.incidents.periods import Frequency
from crimetopics.incidents.selection import Rows
from crimetopics.incidents.timing import is_in_doubt
from crimetopics.io.archive import Stored


@dataclass(frozen=True)
class EventSource:
    """The `record` that was counted, and the rows that were chosen if they were `kept`."""

    record: Events
    categories: list[str]
    weights: Mapping[str, float] | None
    unit: Frequency
    cells: Cells
    kept: Placed | None = None

    @cached_property
    def placed(self) -> Placed:
        """The rows that lie in the cells, of all categories."""
        if self.kept is not None:
            return self.kept
        rows = Rows.from_events(self.record, self.categories, self.unit.shift, self.weights)
        return Coverage(place_rows(rows, self.cells), self.unit).placed

    @cached_property
    def table(self) -> pd.DataFrame:
        """Every incident, with its period as an ordinal. It is made only if a model asks."""
        shift, placed = self.unit.shift, self.placed
        rows, (x, y) = placed.rows, placed.places[placed.place].T
        columns = {
            "time": rows.times + shift.offset,
            "period": self.unit.ordinals(rows.times),
            "x": x,
            "y": y,
            "category": rows.table["category"].array,
            "target": rows.chosen,
        }
        table = pd.DataFrame(columns)
        table = table.loc[table.index.repeat(rows.table["count"].to_numpy())]
        return table.sort_values(["time", "x", "y", "category"], ignore_index=True)


@dataclass(frozen=True)
class PlaceDetails:
    """`names` has each place's `street` and `area`, where the input gave them.

    `hours` is counts[hour of the week, place] of the chosen incidents, or None without sure times.
    An incident of vague time counts in fractions.
    """

    names: pd.DataFrame
    hours: sparse.csr_array | None

    @classmethod
    def from_rows(cls, placed: Placed) -> Self:
        """Gather them from the rows."""
        rows, size = placed.rows, len(placed.places)
        names = pd.DataFrame(index=pd.RangeIndex(size))
        for role in rows.table.columns.intersection(["street", "area"]):
            names[role] = _commonest(rows.table[role], placed.place, size)
        if not has_times(rows.times) or is_in_doubt(rows.provenance):
            return cls(names, None)
        hours = hours_of_week(rows.table, rows.shift, rows.in_category, placed.place, size)
        return cls(names, hours)

    def stored(self) -> Stored:
        """For a model's file."""
        names = {
            role: {"values": list(column.cat.categories), "codes": column.cat.codes.to_numpy()}
            for role, column in self.names.items()
        }
        return {"names": names, "hours": self.hours}

    @classmethod
    def restore(cls, stored: Stored, places: int) -> Self:
        """The inverse of `stored`."""
        names = {
            role: pd.Categorical.from_codes(column["codes"], column["values"])
            for role, column in stored["names"].items()
        }
        return cls(pd.DataFrame(names, pd.RangeIndex(places)), stored["hours"])


def _commonest(names: "pd.Series[str]", place: Ints, size: int) -> pd.Categorical:
    """Each place's most frequent name. A tie goes to the first in the alphabet."""
    codes, values = names.cat.codes.to_numpy(np.int64), names.cat.categories
    named = codes >= 0
    pairs, rows = np.unique(place[named] * len(values) + codes[named], return_counts=True)
    where, code = np.divmod(pairs[np.lexsort((-pairs, rows))], max(len(values), 1))
    best = np.full(size, -1)
    best[where] = code  # The last assignment to a place stays.
    return pd.Categorical.from_codes(best, values).remove_unused_categories()

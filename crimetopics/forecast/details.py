"""What the rows say of each place besides its counts. No model sees it; it explains the map."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from crimetopics.arrays import Ints
from crimetopics.forecast.aoristic import hours_of_week
from crimetopics.forecast.placing import Placed
from crimetopics.forecast.record import has_times
from crimetopics.incidents.parsing.zones import is_in_doubt
from crimetopics.storage.archive import Stored


@dataclass(frozen=True)
class Details:
    """`names` has each place's `street` and `area`, where the input gave them.

    `hours` is counts[hour of the week, place] of the chosen incidents, or None without sure times.
    An incident of vague time counts in fractions.
    """

    names: pd.DataFrame
    hours: sparse.csr_array | None

    @classmethod
    def of(cls, placed: Placed) -> Self:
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

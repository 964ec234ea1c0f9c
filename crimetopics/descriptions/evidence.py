"""The incidents that topics were fitted to, and tests on their raw counts.

A model gives every topic a map and a week of hours, even if they are noise. So a description links
two things only if the incidents that have the one also have the other beyond chance, allowing for
all the hours or places that might have been picked.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse, special
from scipy.spatial import KDTree

from crimetopics.arrays import Bools, Floats, Ints
from crimetopics.counts.space_time import SpaceTimeCounts
from crimetopics.counts.study_area import Placed
from crimetopics.incidents.aoristic import hours_by_row

# The chance that one search finds a link where there is none. A topic has a handful of searches.
_LEVEL = 0.001
# With many incidents, a link can be beyond chance and still too slight to act on.
_LEAST_ODDS, _LEAST_INCIDENTS = 1.3, 10
_LEAST_PLACES = 5
# How many of the nearest cells make each size of neighbourhood.
_NEIGHBOURHOODS = (1, 6, 24, 96, 384)


@dataclass(frozen=True)
class Evidence:
    """Incident i is the row at position `source[i]` of the placed table.

    `terms` is [incident, term], for the `vocabulary`.
    """

    data: SpaceTimeCounts
    placed: Placed
    source: Ints
    categories: list[str]
    terms: sparse.csr_array | None = None
    vocabulary: list[str] = field(default_factory=list)

    @classmethod
    def from_counts(cls, data: SpaceTimeCounts) -> Self:
        """Those that a forecast counted. Its model must have kept them."""
        assert data.source is not None
        rows = (placed := data.source.placed).rows
        every = cls(data, placed, np.arange(len(rows.table)), data.categories)
        counted = rows.chosen & (every.period >= 0) & (every.period < len(data.calendar))
        source = every.source.repeat(rows.table["count"].to_numpy() * (counted & (every.cell >= 0)))
        # Sums then round alike, however the user's rows were sorted.
        keys = rows.table["category"].cat.codes.to_numpy(), rows.times.to_numpy(), placed.place
        return cls(data, placed, source[np.lexsort([key[source] for key in keys])], data.categories)

    def __len__(self) -> int:
        return len(self.source)

    @cached_property
    def cell(self) -> Ints:
        """Each incident's cell."""
        return self.data.cells.locate(self.placed.places)[self.placed.place[self.source]]

    @cached_property
    def period(self) -> Ints:
        """Each incident's period, from 0."""
        calendar, times = self.data.calendar, self.placed.rows.times[self.source]
        return np.asarray(times.to_period(calendar.unit.freq).asi8 - calendar.periods[0].ordinal)

    @cached_property
    def kinds(self) -> sparse.csr_array:
        """The 0/1 matrix [incident, category]."""
        names = self.placed.rows.table["category"].iloc[self.source]
        codes, size = pd.Index(self.categories).get_indexer(pd.Index(names)), len(self.categories)
        # A blank category has the code -1, and so the empty last row.
        return sparse.csr_array(sparse.eye_array(size + 1, size, format="csr")[codes])

    @cached_property
    def hours(self) -> sparse.csr_array | None:
        """Each incident's shares of the week's hours, as [incident, hour], if it has times."""
        if self.data.details.hours is None:
            return None
        rows = self.placed.rows
        by_row = hours_by_row(rows.table, rows.shift, rows.in_category).T.tocsr()[self.source]
        return sparse.csr_array(sparse.diags_array(1 / by_row.sum(axis=1).clip(1e-9)) @ by_row)

    def widespread(self) -> Bools:
        """Which terms are used at several places, unlike the name of a victim or a premises."""
        assert self.terms is not None
        at_places = sparse.eye_array(len(self.placed.places), format="csr")
        uses = at_places[self.placed.place[self.source]].T @ self.terms
        return np.asarray((uses > 0).sum(axis=0) >= _LEAST_PLACES)

    def enriched(self, marked: Floats | Bools, among: Bools) -> Bools:
        """The cells around which, `among` some incidents, too many are `marked` for chance."""
        around = self._neighbourhoods
        inside, whole = (
            np.asarray(around.dot(np.bincount(self.cell, one, len(self.data.cells)).astype(float)))
            for one in (marked * among, among)
        )
        found = _beyond_chance(inside, whole, (marked * among).sum() / among.sum(), len(inside))
        return np.asarray(found @ around > 0)

    @cached_property
    def _neighbourhoods(self) -> sparse.csr_array:
        """The 0/1 matrix [neighbourhood, cell]. The larger they are, the fewer are needed."""
        centres, parts = self.data.cells.centres, []
        tree = KDTree(centres)
        for size in (size for size in _NEIGHBOURHOODS if size <= max(len(centres) / 2, 1)):
            nearest = tree.query(centres[:: max(size // 12, 1)], size)[1].ravel()
            entries = np.ones(len(nearest)), nearest, np.arange(0, len(nearest) + 1, size)
            parts.append(sparse.csr_array(entries, shape=(len(nearest) // size, len(centres))))
        return sparse.csr_array(sparse.vstack(parts))


def are_associated(some: Bools, marked: Floats | Bools, choices: int) -> bool:
    """Whether too many of `some` incidents are `marked`, which was one of so many `choices`."""
    return bool(_beyond_chance(marked[some].sum(), some.sum(), marked.mean(), choices))


def has_moved(before: Floats, after: Floats) -> int:
    """1 if the mean of some incidents' values has risen beyond chance, -1 if it fell, or else 0."""
    if min(len(before), len(after)) < _LEAST_INCIDENTS:
        return 0
    change = after.mean() - before.mean()
    error = np.sqrt(np.append(before, after).var() * (1 / len(before) + 1 / len(after)))
    return int(np.sign(change) * (abs(change) > -special.ndtri(_LEVEL) * error))


def _beyond_chance(inside: Floats, whole: Floats, share: float, choices: int) -> Bools:
    """By the binomial's upper tail, in the form that takes fractions, and Bonferroni's bound."""
    rest = np.maximum(whole - inside, 0)
    tail = special.betainc(np.maximum(inside, 1), rest + 1, min(share, 1))
    strong = inside * (1 - share) >= _LEAST_ODDS * share * rest
    return np.asarray((tail * choices < _LEVEL) & strong & (inside >= _LEAST_INCIDENTS))

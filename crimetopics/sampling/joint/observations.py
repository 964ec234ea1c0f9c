"""What is seen of each incident, and what each topic makes likely."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from crimetopics.arrays import Bools, Floats, Floats32, Indices, Ints

WEEK = 7 * 24
# The hours of the week from Friday evening to Sunday evening.
WEEKEND = (np.arange(WEEK) >= 4 * 24 + 18) & (np.arange(WEEK) < 6 * 24 + 18)
PERIOD, PLACE, CATEGORY, HOURS, WORDS = VIEWS = ("period", "place", "category", "hours", "words")

# A narrative weighs as much as this many terms at most. Its words are far from independent, and
# at full weight a long one would decide its topic whatever the place and the hour.
MOST_TERMS = 6


@dataclass(frozen=True)
class Profiles:
    """Each topic's share of all incidents, θ, η, φ, ψ and ω. A view not in use has no columns."""

    shares: Floats  # [K]
    proportions: Floats  # [M, K]
    maps: Floats  # [K, D]
    categories: Floats  # [K, C]
    hours: Floats  # [K, WEEK]
    terms: Floats  # [K, V]

    def __len__(self) -> int:
        return len(self.shares)

    def __getitem__(self, topics: Ints) -> Self:
        """These topics, in this order."""
        by_topic = self.maps, self.categories, self.hours, self.terms
        return type(self)(
            self.shares[topics], self.proportions[:, topics], *(one[topics] for one in by_topic)
        )

    def arrays(self) -> dict[str, Floats]:
        """The fields, by name."""
        return {field.name: getattr(self, field.name) for field in fields(self)}


@dataclass(frozen=True)
class Observations:
    """N incidents. Make them with `from_arrays`."""

    period: Ints
    cell: Ints
    category: Ints
    first_hour: Ints
    length: Ints
    terms: sparse.csr_array
    adjacency: sparse.csr_array
    periods: int
    categories: int
    hours: int

    @classmethod
    def from_arrays(
        cls,
        cell: Ints,
        adjacency: sparse.csr_array,
        *,
        period: Ints | None = None,
        periods: int = 1,
        category: Ints | None = None,
        hours: tuple[Ints, Ints] | None = None,
        terms: sparse.csr_array | None = None,
    ) -> Self:
        """From whichever views there are, with an entry for each incident.

        An unknown `category` is -1. `hours` has the first hour of the week in which the incident
        may have happened, and how many follow from there: 1 if it is known, and `WEEK` if nothing
        is. terms[N, V] has counts, which are scaled down to sum to at most `MOST_TERMS`.
        """
        zeros = np.zeros(len(cell), np.int64)
        period = zeros if period is None else period
        category = zeros - 1 if category is None else category
        first, length = (zeros, zeros + WEEK) if hours is None else hours
        terms = sparse.csr_array((len(cell), 0)) if terms is None else terms
        scales = MOST_TERMS / np.maximum(terms.sum(axis=1), MOST_TERMS)
        return cls(
            period=period,
            cell=cell,
            category=category,
            first_hour=first,
            length=length,
            terms=sparse.csr_array(sparse.diags_array(scales) @ terms).astype(np.float32),
            adjacency=adjacency,
            periods=periods,
            categories=int(category.max(initial=-1)) + 1,
            hours=0 if hours is None else WEEK,
        )

    def __len__(self) -> int:
        return len(self.cell)

    def __getitem__(self, rows: Ints | Bools) -> Self:
        """Some of the incidents."""
        names = "period", "cell", "category", "first_hour", "length", "terms"
        return replace(self, **{name: getattr(self, name)[rows] for name in names})

    @property
    def cells(self) -> int:
        """How many cells there are."""
        return int(self.adjacency.shape[0])

    @property
    def views(self) -> tuple[str, ...]:
        """Those of the category, the hours and the words that are in use."""
        sizes = {CATEGORY: self.categories, HOURS: self.hours, WORDS: self.terms.shape[1]}
        return tuple(view for view, size in sizes.items() if size)

    @cached_property
    def spans(self) -> tuple[Ints, sparse.csr_array]:
        """Each incident's span of hours, and the 0/1 matrix [span, hour] of the distinct spans."""
        keys, span = np.unique(self.length * WEEK + self.first_hour, return_inverse=True)
        length, first = np.divmod(keys, WEEK)
        within = (np.arange(WEEK) - first[:, None]) % WEEK < length[:, None]
        return span, sparse.csr_array(1.0 * within)

    @cached_property
    def vague(self) -> Ints:
        """The incidents whose hour is known only to an interval."""
        return np.flatnonzero((self.length > 1) & (self.length < WEEK))

    @cached_property
    def borders(self) -> Ints:
        """Where the periods, cells, categories and spans end in a table with a row for each.

        The row after the last category is that of an unknown one.
        """
        return np.cumsum([self.periods, self.cells, self.categories + 1, self.spans[1].shape[0]])

    @cached_property
    def packed(self) -> tuple[Indices, Indices, Indices, Floats32]:
        """For kernels: each incident's four rows of that table, and its terms and their weights."""
        own = self.period, self.cell, self.category % (self.categories + 1), self.spans[0]
        rows = np.column_stack(own) + np.r_[0, self.borders[:-1]]
        flat, starts, terms = (
            one.astype(np.uint32) for one in (rows.ravel(), self.terms.indptr, self.terms.indices)
        )
        return flat, starts, terms, self.terms.data

"""What a record lacks, and the counts that would have filled it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from crimetopics.arrays import Bools, Floats, Ints
from crimetopics.incidents.periods import Calendar
from crimetopics.io.archive import Stored
from crimetopics.summaries.shared import GapRow

OUTAGE, INCOMPLETE, UNLOCATED = "outage", "incomplete", "unlocated"
DISTRICT, CATEGORY = "district", "category"

_SCALING_STEPS = 50
_GOLDEN_RATIO = (5**0.5 - 1) / 2


@dataclass(frozen=True)
class Gap:
    """From `first` to `last` the record has only the share `reported` of its incidents.

    A gap of a district has its `places`, and one of `categories` their names. Each usually has a
    `share` of the chosen incidents. Other gaps are the whole record's.
    A day is None where the gap reaches that end of the record.
    """

    cause: str
    first: pd.Timestamp | None
    last: pd.Timestamp | None
    reported: float = 0.0
    share: float = 1.0
    categories: list[str] = field(default_factory=list)
    places: Ints | None = None

    @property
    def is_partial(self) -> bool:
        """Whether the rest of the record went on meanwhile."""
        return self.cause in (DISTRICT, CATEGORY)

    @property
    def dates(self) -> str:
        """Such as "in 2024-03", "since 2024-01" or "from 2024-05-05 to 2024-06-24"."""
        first, last = self.first, self.last
        months = (first is None or first.is_month_start) and (last is None or last.is_month_end)
        start, end = (
            f"{day:%Y-%m{'' if months else '-%d'}}" if day else "" for day in (first, last)
        )
        if not (start and end):
            return f"since {start}" if start else f"up to {end}" if end else "throughout"
        return f"in {start}" if start == end else f"from {start} to {end}"

    def holds(self, dates: pd.DatetimeIndex) -> Bools:
        """Which of these days it takes in."""
        return np.asarray(
            (dates >= (self.first or dates.min())) & (dates <= (self.last or dates.max()))
        )

    def lost(self, calendar: Calendar) -> Floats:
        """The share of each period's incidents that it takes, where it applies."""
        starts = calendar.periods.start_time.to_numpy("datetime64[D]")
        ends = (calendar.periods + 1).start_time.to_numpy("datetime64[D]")
        ends = np.minimum(ends, np.datetime64(calendar.last_day, "D") + 1)
        first = starts if self.first is None else np.datetime64(self.first, "D").clip(starts, ends)
        end = ends if self.last is None else (np.datetime64(self.last, "D") + 1).clip(starts, ends)
        week = np.isin(range(7), calendar.unit.shift.days)
        days = np.busday_count(first, end, week) / np.busday_count(starts, ends, week).clip(min=1)
        return np.asarray(days * (1 - self.reported))

    def describe(self) -> GapRow:
        """As plain JSON, without its places."""
        first, last = (
            None if day is None else day.date().isoformat() for day in (self.first, self.last)
        )
        return {
            "cause": self.cause,
            "first": first,
            "last": last,
            "reported": self.reported,
            "share": self.share,
            "categories": self.categories,
        }

    def stored(self) -> Stored:
        """For a model's file."""
        return {**self.describe(), "places": self.places}

    @classmethod
    def restore(cls, stored: Stored) -> Self:
        """The inverse of `stored`."""
        days: Stored = {end: stored[end] and pd.Timestamp(stored[end]) for end in ("first", "last")}
        return cls(**stored | days)


def impute(
    by_category: Mapping[str, sparse.csr_array], gaps: Sequence[Gap], calendar: Calendar
) -> tuple[sparse.csr_array, Floats]:
    """The counts[period, place] that partial gaps took, and each period's share that they left.

    A part is some categories at some places, which the same gaps touch. It is taken to have kept
    its size beside the other parts, and its own map.
    """
    shape = next(iter(by_category.values())).shape
    zones = np.zeros((shape[1], len(gaps)), bool)
    for number, gap in enumerate(gaps):
        zones[slice(None) if gap.places is None else gap.places, number] = True
    zones, zone = np.unique(zones, axis=0, return_inverse=True)
    kinds: dict[tuple[bool, ...], sparse.csr_array] = {}
    for name, counts in by_category.items():
        kind = tuple(gap.cause == DISTRICT or name in gap.categories for gap in gaps)
        kinds[kind] = kinds[kind] + counts if kind in kinds else counts

    lost = np.array([gap.lost(calendar) for gap in gaps])
    members = [np.flatnonzero(zone.ravel() == number) for number in range(len(zones))]
    parts = [
        (counts[:, places], places, (1 - lost[touched & kind]).prod(axis=0))
        for kind, counts in kinds.items()
        for touched, places in zip(zones, members, strict=True)
    ]
    seen = np.array([counts.sum(axis=1) for counts, _, _ in parts], float)
    kept = np.array([share for _, _, share in parts])
    # A stray row within a silence says nothing of how many are missing.
    seen *= kept > 0
    sizes, levels = np.ones(len(parts)), np.ones(shape[0])
    for _ in range(_SCALING_STEPS):
        sizes = seen.sum(axis=1) / (kept @ levels).clip(min=1e-9)
        levels = seen.sum(axis=0) / (sizes @ kept).clip(min=1e-9)

    imputed = sparse.csr_array(shape, dtype=np.int64)
    for (counts, places, share), size in zip(parts, sizes, strict=True):
        period, place = _spread(counts, size * levels * (1 - share), ended=share[-1] < 0.5)
        imputed = imputed + sparse.csr_array(
            (np.ones_like(period), (period, places[place])), shape=shape
        )
    return imputed, sizes @ kept / (sizes.sum() or 1)


def _spread(counts: sparse.csr_array, missing: Floats, ended: bool) -> tuple[Ints, Ints]:
    """A period and a place for each missing incident, by systematic sampling."""
    if not (size := round(missing.sum())):
        return np.zeros(0, np.int64), np.zeros(0, np.int64)
    if not ended:  # Copies of its latest incidents would give away those that a model is tuned on.
        reached = np.cumsum(counts.sum(axis=1))
        counts = counts[: np.searchsorted(reached, 2 / 3 * reached[-1]) + 1]
    steps = np.arange(size) + 0.5
    by_period, by_place = np.cumsum(missing), np.cumsum(counts.sum(axis=0))
    return (
        np.searchsorted(by_period, steps * _GOLDEN_RATIO % 1 * by_period[-1]),
        np.searchsorted(by_place, steps / size * by_place[-1]),
    )

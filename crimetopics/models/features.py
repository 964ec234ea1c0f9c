"""Maps of past incidents as they stood at an origin: recent or long-run, sharp or smooth."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from hashlib import sha256
from typing import TypeAlias

import numpy as np
from scipy import sparse

from crimetopics.arrays import Bools, Floats, Floats32, Ints
from crimetopics.cells.base import Cells, Smoother
from crimetopics.counts.space_time import SpaceTimeCounts
from crimetopics.sampling.core.jit import kernel
from crimetopics.sampling.core.simd import LANES, load, repeat, store

# Smoothed incidents, by their places and numbers, and the kernel's width.
Stretches: TypeAlias = dict[tuple[bytes, float], Floats | float]


class FadingCounts:
    """A `table` of counts[period, column], whose periods have so many days."""

    def __init__(self, table: sparse.csr_array, days: float) -> None:
        self.table, self._days = table, days
        self._latest: dict[float, tuple[int, Floats]] = {}

    def before(self, end: int, half_life: float) -> Floats:
        """Each column's decayed count. Origins come in order, so each goes on from the last."""
        table = self.table
        done, total = self._latest.get(half_life, (end + 1, np.empty(0)))
        if done > end:
            done, total = 0, np.zeros(table.shape[1])
        if done < end:
            fading, starts = decay(end - done + 1, self._days, half_life), table.indptr
            added = slice(starts[done], starts[end])
            weights = fading[1:].repeat(np.diff(starts[done : end + 1])) * table.data[added]
            total = fading[0] * total + np.bincount(table.indices[added], weights, len(total))
        self._latest[half_life] = end, total
        return total


class OriginSeries:
    """Counts with some origins: `borders` are the periods from which forecasts are made.

    Smoothing is linear, so the time before the first border is smoothed once for each half-life,
    and each stretch between two borders once in all. Series on the same cells may share their
    `stretches`. Those are found by their incidents alone, so a revised one is smoothed again.
    """

    def __init__(
        self, data: SpaceTimeCounts, borders: Ints, stretches: Stretches | None = None
    ) -> None:
        self.data, self.borders = data, borders
        self._days, self._keys = data.calendar.unit.days, list[bytes]()
        for j in range(len(borders) - 1):
            place = np.flatnonzero(observed := self._observed(j))
            incidents = np.append(data.places[place], observed[place])
            self._keys.append(sha256(incidents.tobytes()).digest())
        self._stretches = {} if stretches is None else stretches
        for stale in [key for key in [*self._stretches] if key[0] not in self._keys]:
            self._stretches.pop(stale, None)
        self._earlier: dict[tuple[float, float], Floats | float] = {}
        self._latest: dict[tuple[float, float], tuple[int, Floats]] = {}

    @cached_property
    def counts(self) -> FadingCounts:
        """Of the chosen categories, by cell."""
        return FadingCounts(self.data.target @ self.data.to_cells, self._days)

    @cached_property
    def auxiliary(self) -> dict[str, FadingCounts]:
        """Of each other category, by cell."""
        to_cells, others = self.data.to_cells, self.data.auxiliary.items()
        return {name: FadingCounts(counts @ to_cells, self._days) for name, counts in others}

    @cached_property
    def everything(self) -> FadingCounts:
        """Of all categories, by place."""
        return FadingCounts(sum(self.data.auxiliary.values(), self.data.target), self._days)

    @cached_property
    def _gather(self) -> sparse.csr_array:
        return sparse.csr_array(self.data.to_cells.astype(np.float64).T)

    def summed(self, at_places: Floats) -> Floats:
        """Each cell's sum of some values at the places."""
        return np.asarray(self._gather @ at_places)

    def averaged(self, maps: Sequence[Floats], reaches: Sequence[int]) -> Iterator[Floats32]:
        """Up to `LANES` maps[j, cell], averaged over `neighbourhoods` as often as each reach."""
        lanes = np.zeros((len(self.data.cells), LANES), np.float32)
        for j, one in enumerate(maps):
            lanes[:, j] = one + 1e-25  # Subnormal numbers are slow.
        for steps in np.diff([0, *reaches]):
            for _ in range(steps):
                lanes = _averaged(*self._around, lanes.ravel()).reshape(-1, LANES)
            yield lanes.T[: len(maps)]

    @cached_property
    def _around(self) -> tuple[Ints, Ints]:
        around = neighbourhoods(self.data.cells)
        return around.indptr.astype(np.int64), around.indices.astype(np.int64)

    def smoothed(self, index: int, half_life: float, width: float) -> Floats:
        """The decayed and smoothed incidents before borders[index], at any scale."""
        borders, key = self.borders, (half_life, width)
        if key not in self._earlier:
            self._earlier[key] = self._spread(self._at_places.before(borders[0], half_life), width)
        # Origins come in order, so each goes on from the last.
        done, total = self._latest.get(key, (index + 1, None))
        if total is None or done > index:
            done, total = 0, self._earlier[key] + np.zeros(len(self.data.cells))
        for j in range(done, index):
            if (stretch := self._stretches.get((self._keys[j], width))) is None:
                stretch = self._spread(self._observed(j), width)
                self._stretches[self._keys[j], width] = stretch
            kept, added = _fading(int(borders[j + 1] - borders[j]), self._days, half_life)
            total = kept * total + added * stretch
        self._latest[key] = index, total
        return total

    @cached_property
    def _smoother(self) -> Smoother:
        return self.data.cells.smoother(self.data.places)

    @cached_property
    def _at_places(self) -> FadingCounts:
        return FadingCounts(self.data.target, self._days)

    def _observed(self, stretch: int) -> Floats:
        """Each place's incidents from one border to the next."""
        table = self.data.target
        own = slice(*table.indptr[self.borders[stretch : stretch + 2]])
        return np.bincount(table.indices[own], table.data[own], table.shape[1]).astype(float)

    def _spread(self, weights: Floats, width: float) -> Floats | float:
        mass = float(weights.sum())
        return mass and mass * shares_of(self._smoother.spread(weights / mass, width))


@dataclass(frozen=True)
class LaggedCounts:
    """What is known at one of the origins of a series, and the periods that are forecast from it.

    If only some cells are `reporting` then, every map is of those alone.
    """

    series: OriginSeries
    index: int
    targets: range
    reporting: Bools | bool = True

    @property
    def data(self) -> SpaceTimeCounts:
        """All the data, of which only the periods before `end` may be used."""
        return self.series.data

    @property
    def end(self) -> int:
        """The first period that is not yet known."""
        return int(self.series.borders[self.index])

    @cached_property
    def uniform(self) -> Floats:
        """Each cell's share of the area or length."""
        return shares_of(self.data.cells.size * self.reporting)

    def faded(self, counts: FadingCounts, half_life: float) -> Floats:
        """Each column's decayed count, given a half-life in days."""
        return counts.before(self.end, half_life)

    def in_cells(self, half_life: float) -> Floats:
        """Each cell's decayed count of the chosen categories."""
        return self.faded(self.series.counts, half_life)

    def decayed(self, half_life: float, width: float = 0) -> Floats:
        """Shares of the chosen categories' decayed counts, under a kernel of `width` metres."""
        if width:
            return self.shares(self.series.smoothed(self.index, half_life, width))
        return self.shares(self.in_cells(half_life))

    def weighted(self, weights: Floats) -> Floats:
        """Each cell's incidents, with one weight for each known period."""
        table = self.series.counts.table
        return np.asarray(np.pad(weights, (0, table.shape[0] - self.end)) @ table)

    def shares(self, values: Floats) -> Floats:
        """Values scaled to sum to 1. A map of nothing says nothing, so it becomes uniform."""
        values = values if self.reporting is True else values * self.reporting
        return np.asarray(values / total) if (total := values.sum()) > 0 else self.uniform


def neighbourhoods(cells: Cells) -> sparse.csr_array:
    """The matrix that averages a map over each cell and its neighbours."""
    linked = cells.adjacency + sparse.eye_array(len(cells))
    return sparse.csr_array(sparse.diags_array(1 / linked.sum(axis=1)) @ linked)


@kernel
def _averaged(starts: Ints, members: Ints, maps: Floats32) -> Floats32:
    """Each cell's mean over its members, of maps that lie side by side in `LANES`."""
    means = np.empty_like(maps)
    for cell in range(len(starts) - 1):
        total = repeat(np.float32(0))
        for entry in range(starts[cell], starts[cell + 1]):
            total += load(maps, LANES * members[entry])
        share = np.float32(1 / (starts[cell + 1] - starts[cell]))
        store(means, LANES * cell, total * repeat(share))
    return means


def decay(periods: int, days: float, half_life: float) -> Floats:
    """A weight for each of so many periods of `days`. The last has 1."""
    return np.asarray(0.5 ** (np.arange(periods)[::-1] * days / half_life))


@lru_cache
def _fading(periods: int, days: float, half_life: float) -> tuple[float, float]:
    """What some periods leave of the weight before them, and their own mean weight."""
    weights = decay(periods + 1, days, half_life)
    return float(weights[0]), float(weights[1:].mean())


def shares_of(values: Floats | list[Floats]) -> Floats:
    """Each row scaled to sum to 1, unless it is all 0."""
    rows = np.asarray(values)
    return np.asarray(rows / rows.sum(axis=-1, keepdims=True).clip(min=1e-300))

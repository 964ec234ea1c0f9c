"""Maps of past incidents as they stood at an origin: recent or long-run, sharp or smooth."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from crimetopics.arrays import Bools, Floats, Floats32, Ints
from crimetopics.cells.base import Cells
from crimetopics.counts.space_time import SpaceTimeCounts
from crimetopics.sampling.core.jit import kernel
from crimetopics.sampling.core.simd import LANES, load, repeat, store


class OriginSeries:
    """Counts with some origins: `borders` are the periods from which forecasts are made.

    Smoothing is linear, so the time before the first border is smoothed once for each half-life,
    and each stretch between two borders once in all.
    """

    def __init__(self, data: SpaceTimeCounts, borders: Ints) -> None:
        self.data, self.borders, self._smoother = data, borders, data.cells.smoother(data.places)
        self._stretches: dict[tuple[int, float], Floats | float] = {}
        self._earlier: dict[tuple[float, float], Floats | float] = {}
        self._latest: dict[tuple[float, float], tuple[int, Floats]] = {}

    @cached_property
    def counts(self) -> sparse.csr_array:
        """counts[period, cell] of the chosen categories."""
        return sparse.csr_array(self.data.target @ self.data.to_cells * 1.0)

    @cached_property
    def auxiliary(self) -> dict[str, sparse.csr_array]:
        """counts[period, cell] of each other category."""
        to_cells = self.data.to_cells.astype(float)
        return {name: counts @ to_cells for name, counts in self.data.auxiliary.items()}

    @cached_property
    def everything(self) -> sparse.csr_array:
        """counts[period, place] of all categories."""
        return sparse.csr_array(sum(self.data.auxiliary.values(), self.data.target) * 1.0)

    def faded(self, index: int, counts: sparse.csr_array, half_life: float) -> Floats:
        """Each column's decayed count before borders[index], given counts[period, column]."""
        weights, end = np.zeros(counts.shape[0]), self.borders[index]
        weights[:end] = decay(end, self.data.calendar.unit.days, half_life)
        return np.asarray(weights @ counts)

    def in_cells(self, index: int, half_life: float) -> Floats:
        """The same for the chosen categories in each cell. Several maps of an origin ask for it."""
        key = half_life, 0
        if key not in self._latest or self._latest[key][0] != index:
            self._latest[key] = index, self.faded(index, self.counts, half_life)
        return self._latest[key][1]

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
        target, borders, days = self.data.target, self.borders, self.data.calendar.unit.days
        key = half_life, width
        if key not in self._earlier:
            faded = decay(borders[0], days, half_life) @ target[: borders[0]]
            self._earlier[key] = self._spread(faded, width)
        # Origins are mostly visited in order, so each goes on from the last.
        done, total = self._latest.get(key, (index + 1, None))
        if total is None or done > index:
            done, total = 0, self._earlier[key] + np.zeros(len(self.data.cells))
        for j in range(done, index):
            if (j, width) not in self._stretches:
                observed = target[borders[j] : borders[j + 1]].sum(axis=0)
                self._stretches[j, width] = self._spread(observed, width)
            fading = decay(borders[j + 1] - borders[j] + 1, days, half_life)
            total = fading[0] * total + fading[1:].mean() * self._stretches[j, width]
        self._latest[key] = index, total
        return total

    def _spread(self, weights: Floats, width: float) -> Floats | float:
        mass = float(weights.sum())
        return mass and mass * _shares_of(self._smoother.spread(weights / mass, width))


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
        return _shares_of(self.data.cells.size * self.reporting)

    def faded(self, counts: sparse.csr_array, half_life: float) -> Floats:
        """Each column's decayed count, given counts[period, column] and a half-life in days."""
        return self.series.faded(self.index, counts, half_life)

    def in_cells(self, half_life: float) -> Floats:
        """Each cell's decayed count of the chosen categories."""
        return self.series.in_cells(self.index, half_life)

    def decayed(self, half_life: float, width: float = 0) -> Floats:
        """Shares of the chosen categories' decayed counts, under a kernel of `width` metres."""
        if width:
            return self.shares(self.series.smoothed(self.index, half_life, width))
        return self.shares(self.in_cells(half_life))

    def weighted(self, weights: Floats) -> Floats:
        """Each cell's incidents, with one weight for each known period."""
        return np.asarray(
            np.pad(weights, (0, len(self.data.calendar) - self.end)) @ self.series.counts
        )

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


def _shares_of(values: Floats) -> Floats:
    """Values scaled to sum to 1, unless all are 0."""
    return np.asarray(values / (values.sum() or 1))

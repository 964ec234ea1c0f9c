"""Forecast the last known periods from their own past, to tune a model and its spread."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self
from weakref import WeakValueDictionary

import numpy as np

from crimetopics.arrays import Floats, Ints
from crimetopics.cells.base import Cells
from crimetopics.cells.kinds import KINDS
from crimetopics.counts.space_time import SpaceTimeCounts
from crimetopics.errors import InputError
from crimetopics.io.archive import Stored
from crimetopics.models.features import LaggedCounts, OriginSeries, Stretches
from crimetopics.models.prediction import ForecastWindow

# Validation covers the least periods of its unit, and more, up to three years, until it holds
# enough incidents. It never takes more than a third of the data.
_LEAST_PERIODS = {"month": 12, "week": 26, "day": 56}
_ENOUGH_INCIDENTS, _MOST_DAYS = 3000, 3 * 365
# Only the latest folds with incidents are used: up to the most that fit in so many cells.
_FOLDS, _FOLD_CELLS = (36, 180), 3_000_000
# A fold leaves out the districts that report for less than this share of it.
_REPORTING = 0.75
_HALF_LIVES = (2, 7, 30, 91, 183, 365, 730, math.inf)


@dataclass(frozen=True)
class Fold:
    """A past, and the incidents that were then observed in each cell."""

    past: LaggedCounts
    counts: Floats

    @cached_property
    def hit(self) -> Ints:
        """The cells that had any."""
        return np.flatnonzero(self.counts > 0)


@dataclass(frozen=True)
class ValidationFolds:
    """Folds that look equally far ahead, the real forecast's past, and the half-lives to try."""

    folds: list[Fold]
    present: LaggedCounts
    half_lives: list[float]

    @cached_property
    def counts(self) -> Floats:
        """Those of the cells that were `hit`, fold after fold."""
        return np.concatenate([fold.counts[fold.hit] for fold in self.folds])


class RollingValidation:
    """The periods from `cut` on are held back from whatever is tuned on them.

    That includes a mesh. One built from all the data has a small cell wherever a held-back incident
    was, and would favour smooth maps. So `data` then lies on a mesh of the earlier incidents.
    """

    def __init__(self, whole: SpaceTimeCounts, cut: int, own_cells: Cells | None) -> None:
        self._whole, self.cut, self._own_cells = whole, cut, own_cells
        self.data = whole if own_cells is None else whole.on_cells(own_cells)
        # Only a validation that goes on from another is likely to be continued in its turn.
        self._stretches: Stretches | None = None

    @classmethod
    def from_data(cls, data: SpaceTimeCounts) -> Self:
        """Hold back the last periods, on cells of their own if the cells follow the incidents."""
        cut = first_held_back(data)
        return cls(data, cut, data.cells_before(cut))

    @classmethod
    def from_dict(cls, stored: Stored | None, data: SpaceTimeCounts) -> Self:
        """The inverse of `to_dict`. With nothing stored, the periods are chosen afresh."""
        if stored is None:
            return cls.from_data(data)
        restore = KINDS[data.cell_choice.kind].restore
        return cls(data, stored["cut"], None if stored["mesh"] is None else restore(stored["mesh"]))

    def to_dict(self) -> Stored:
        """For a model's file."""
        own = self._own_cells
        return {"cut": self.cut, "mesh": None if own is None else own.stored()}

    def continued(self, data: SpaceTimeCounts) -> Self:
        """The validation of later data. Its folds are always the latest.

        It keeps this `cut` and these cells until they are older than new ones would be by more
        than half of the periods held back.
        """
        cut = first_held_back(data)
        recent = 0 <= cut - self.cut <= (len(data.calendar) - cut) // 2
        later = type(self)(data, self.cut, self._own_cells) if recent else self.from_data(data)
        if later.data.cells is self.data.cells:
            later._stretches = {} if self._stretches is None else self._stretches
        return later

    def split(self, window: ForecastWindow) -> ValidationFolds:
        """Folds that look as far ahead as the real forecast, within what the data allows.

        Their maps take much memory, so models share them only for as long as someone holds them.
        """
        key = self, window.gap, window.horizon
        return _in_use.get(key) or _in_use.setdefault(key, self._build_folds(*key[1:]))

    def _build_folds(self, gap: int, horizon: int) -> ValidationFolds:
        data, end = self.data, len(self.data.calendar)
        start = first_held_back(data)
        size = max(min(horizon, (end - start) // 3), 1)
        borders = np.append(np.arange(start, end, size), end)
        totals = data.totals - (0 if data.imputed is None else data.imputed.sum(axis=1))
        active = np.flatnonzero(np.add.reduceat(totals, borders[:-1]))
        # The gap shrinks if need be, so that half of the folds remain.
        lag = min(math.ceil(gap / size), active[len(active) // 2])
        active = active[active >= lag][-np.clip(_FOLD_CELLS // len(data.cells), *_FOLDS) :]
        first = active[0] - lag
        series, folds = OriginSeries(data, borders[first:], self._stretches), []
        for j in active:
            periods = slice(borders[j], borders[j + 1])
            counts, reporting = data.recorded(periods), data.reporting(periods) > _REPORTING
            past = LaggedCounts(series, j - lag - first, range(periods.start, periods.stop))
            if not reporting.all() and counts[reporting].any():
                past, counts = replace(past, reporting=reporting), counts * reporting
            folds.append(Fold(past, counts))

        now = OriginSeries(self._whole, np.array([end]))
        days = size * data.calendar.unit.days
        return ValidationFolds(
            folds,
            LaggedCounts(now, 0, range(end + gap, end + gap + horizon)),
            [half_life for half_life in _HALF_LIVES if half_life > 0.9 * days],
        )


_in_use = WeakValueDictionary[tuple[RollingValidation, int, int], ValidationFolds]()


def first_held_back(data: SpaceTimeCounts) -> int:
    """The period from which validation forecasts."""
    totals, calendar = data.totals, data.calendar
    active, unit = np.flatnonzero(totals), calendar.unit
    if len(active) < 2:
        raise InputError(
            f"the history is too short: all incidents fall in {calendar.labels[active[0]]}, "
            f"but this model is tuned on a later {unit.name}. Give more data."
        )
    needed = np.searchsorted(np.cumsum(totals[::-1]), _ENOUGH_INCIDENTS) + 1
    wanted = np.clip(needed, _LEAST_PERIODS[unit.name], _MOST_DAYS // unit.days)
    held = max(min(wanted, (len(totals) - active[0]) // 3), 1)
    return int(min(len(totals) - held, active[-1]))

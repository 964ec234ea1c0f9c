"""Forecast the last known periods, each from its own past, so that a model can be tuned."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from crimetopics.arrays import Floats, Ints
from crimetopics.errors import InputError
from crimetopics.forecast.cells import Cells
from crimetopics.forecast.history import History
from crimetopics.forecast.models.past import Past, Timeline
from crimetopics.forecast.models.smoothing import CellSamples, Smoother
from crimetopics.forecast.window import Lead
from crimetopics.mesh import Mesh

# A rehearsal covers the least periods of its unit, and more, up to three years, until it holds
# enough incidents. It never takes more than a third of the history.
_LEAST_PERIODS = {"month": 12, "week": 26, "day": 56}
_ENOUGH_INCIDENTS, _MOST_DAYS = 3000, 3 * 365
# Only the latest folds with incidents are used: up to the most that fit in so many cells.
_FOLDS, _FOLD_CELLS = (36, 180), 3_000_000
# A fold leaves out the districts that report for less than this share of it.
_REPORTING = 0.75
_HALF_LIVES = (2, 7, 30, 91, 183, 365, 730, math.inf)


@dataclass(frozen=True)
class Fold:
    """A past, and the incidents that then came to each cell."""

    past: Past
    counts: Floats


@dataclass(frozen=True)
class Stage:
    """Folds at one lead, the past of the real forecast, and the half-lives that they resolve."""

    folds: list[Fold]
    present: Past
    half_lives: list[float]


class Rehearsal:
    """The periods from `cut` on are held back from whatever is tuned on them.

    That includes a mesh. One built from all the data has a small cell wherever a held-back incident
    was, and would favour smooth maps. So `history` lies on a mesh of the earlier incidents.
    """

    def __init__(self, real: History, cut: int, mesh: Mesh, cells: Cells | None = None) -> None:
        self._real, self.cut, self.has_own_mesh = real, cut, mesh is not real.mesh
        self.history = replace(real, mesh=mesh) if self.has_own_mesh else real
        self._cells = cells
        self._stages: dict[tuple[int, int], Stage] = {}
        self._samples: dict[Mesh, CellSamples] = {}

    @classmethod
    def of(cls, history: History, cells: Cells | None) -> Self:
        """Hold back the last periods, on a mesh of their own if the `cells` follow incidents."""
        cut, mesh = first_held_back(history), history.mesh
        if cells and cells.follow_incidents:
            mesh = cells.build(
                history.places, history.meshed[:cut].sum(axis=0), mesh.outline, mesh.crs
            )
        return cls(history, cut, mesh, cells)

    def continued(self, history: History) -> Self:
        """The rehearsal of a later history. Its folds are always the latest.

        It keeps this `cut` and mesh until they are older than new ones would be by more than half
        of the periods held back.
        """
        cut = first_held_back(history)
        if 0 <= cut - self.cut <= (len(history.calendar) - cut) // 2:
            mesh = self.history.mesh if self.has_own_mesh else history.mesh
            later = type(self)(history, self.cut, mesh, self._cells)
        else:
            later = self.of(history, self._cells)
        meshes = history.mesh, later.history.mesh
        later._samples = {mesh: self._samples[mesh] for mesh in meshes if mesh in self._samples}
        return later

    def stage(self, lead: Lead) -> Stage:
        """Folds that look as far ahead as the real forecast, within what the history allows."""
        key = lead.gap, lead.horizon
        stage = self._stages.get(key) or self._build_stage(*key)
        self._stages = {key: stage}
        return stage

    def _timeline(self, history: History, borders: Ints) -> Timeline:
        if history.mesh not in self._samples:
            self._samples[history.mesh] = CellSamples(history.mesh)
        return Timeline(history, Smoother(self._samples[history.mesh], history.places), borders)

    def _build_stage(self, gap: int, horizon: int) -> Stage:
        history, end = self.history, len(self.history.calendar)
        start = first_held_back(history)
        size = max(min(horizon, (end - start) // 3), 1)
        borders = np.append(np.arange(start, end, size), end)
        totals = history.totals - (0 if history.imputed is None else history.imputed.sum(axis=1))
        active = np.flatnonzero(np.add.reduceat(totals, borders[:-1]))
        # The gap shrinks if need be, so that half of the folds remain.
        lag = min(math.ceil(gap / size), active[len(active) // 2])
        active = active[active >= lag][-np.clip(_FOLD_CELLS // len(history.mesh), *_FOLDS) :]
        first = active[0] - lag
        timeline, folds = self._timeline(history, borders[first:]), []
        for j in active:
            periods = slice(borders[j], borders[j + 1])
            counts, reporting = history.recorded(periods), history.reporting(periods) > _REPORTING
            past = Past(timeline, j - lag - first, range(periods.start, periods.stop))
            if not reporting.all() and counts[reporting].any():
                past, counts = replace(past, reporting=reporting), counts * reporting
            folds.append(Fold(past, counts))

        now = self._timeline(self._real, np.array([end]))
        days = size * history.calendar.unit.days
        return Stage(
            folds,
            Past(now, 0, range(end + gap, end + gap + horizon)),
            [half_life for half_life in _HALF_LIVES if half_life > 0.9 * days],
        )


def first_held_back(history: History) -> int:
    """The period from which a rehearsal forecasts."""
    totals, calendar = history.totals, history.calendar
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

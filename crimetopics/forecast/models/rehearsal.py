"""Forecast the last known periods, each from its own past, so that a model can be tuned."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from crimetopics.arrays import Floats
from crimetopics.errors import InputError
from crimetopics.forecast.cells import Cells
from crimetopics.forecast.history import History
from crimetopics.forecast.models.past import Past, Timeline
from crimetopics.forecast.models.smoothing import Smoother
from crimetopics.forecast.window import Lead

# A rehearsal covers the least periods of its unit, and more, up to three years, until it holds
# enough incidents. It never takes more than a third of the history.
_LEAST_PERIODS = {"month": 12, "week": 26, "day": 56}
_ENOUGH_INCIDENTS, _MOST_DAYS = 3000, 3 * 365
_MOST_FOLDS = 56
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

    def __init__(self, history: History, cells: Cells) -> None:
        self._real, self._cells = history, cells
        self._stages: dict[tuple[int, int], Stage] = {}

    def check(self) -> None:
        """Refuse a history with nothing to hold back."""
        active, calendar = np.flatnonzero(self._real.totals), self._real.calendar
        if len(active) < 2:
            raise InputError(
                f"the history is too short: all incidents fall in {calendar.labels[active[0]]}, "
                f"but this model is tuned on a later {calendar.unit.name}. Give more data."
            )

    @cached_property
    def cut(self) -> int:
        """The first period held back."""
        self.check()
        totals, unit = self._real.totals, self._real.calendar.unit
        active = np.flatnonzero(totals)
        needed = np.searchsorted(np.cumsum(totals[::-1]), _ENOUGH_INCIDENTS) + 1
        wanted = np.clip(needed, _LEAST_PERIODS[unit.name], _MOST_DAYS // unit.days)
        held = max(min(wanted, (len(totals) - active[0]) // 3), 1)
        return int(min(len(totals) - held, active[-1]))

    @cached_property
    def history(self) -> History:
        """All periods, on cells that have not seen the held-back ones."""
        real = self._real
        if not self._cells.follow_incidents:
            return real
        points = np.repeat(real.places, real.own[: self.cut].sum(axis=0), axis=0)
        return replace(real, mesh=self._cells.build(points, real.mesh.outline, real.mesh.crs))

    def stage(self, lead: Lead) -> Stage:
        """Folds that look as far ahead as the real forecast, within what the history allows."""
        key = lead.gap, lead.horizon
        if key not in self._stages:
            self._stages = {key: self._build_stage(*key)}
        return self._stages[key]

    @cached_property
    def _smoothers(self) -> tuple[Smoother, Smoother]:
        real = Smoother(self._real.mesh, self._real.places)
        if self.history is self._real:
            return real, real
        return Smoother(self.history.mesh, self.history.places), real

    def _build_stage(self, gap: int, horizon: int) -> Stage:
        history, end = self.history, len(self.history.calendar)
        held = end - self.cut
        size = max(math.ceil(held / _MOST_FOLDS), min(horizon, held // 3))
        borders = np.append(np.arange(self.cut, end, size), end)
        timeline = Timeline(history, self._smoothers[0], borders)
        lag = min(round(gap / size), (len(borders) - 1) // 2)
        folds = []
        for j in range(len(borders) - 1):
            counts = history.counts[borders[j] : borders[j + 1]].sum(axis=0).astype(float)
            if counts.any():
                targets = range(borders[j], borders[j + 1])
                folds.append((j, Fold(Past(timeline, max(j - lag, 0), targets), counts)))

        now = Timeline(self._real, self._smoothers[1], np.array([end]))
        days = size * history.calendar.unit.days
        return Stage(
            [fold for j, fold in folds if j >= lag] or [fold for _, fold in folds],
            Past(now, 0, range(end + gap, end + gap + horizon)),
            [half_life for half_life in _HALF_LIVES if half_life > 0.9 * days],
        )

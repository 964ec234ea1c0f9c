"""Forecast the last known periods from their own past, to tune a model and its spread.

Each cell's rate has its own gamma noise, of relative variance `estimation` / expected + `drift`.
All cells also tilt together, towards or away from the densest, which sets the hotspots' total.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import gammaln

from crimetopics.arrays import Floats, Floats32, Ints
from crimetopics.cells.mesh import Mesh
from crimetopics.cells.smoothing import CellSamples, Smoother
from crimetopics.counts.space_time import SpaceTimeCounts
from crimetopics.counts.study_area import CellChoice
from crimetopics.errors import InputError
from crimetopics.incidents.periods import ForecastWindow
from crimetopics.models.features import LaggedCounts, OriginSeries
from crimetopics.models.topic.posterior import DRAWS

# A rehearsal covers the least periods of its unit, and more, up to three years, until it holds
# enough incidents. It never takes more than a third of the history.
_LEAST_PERIODS = {"month": 12, "week": 26, "day": 56}
_ENOUGH_INCIDENTS, _MOST_DAYS = 3000, 3 * 365
# Only the latest folds with incidents are used: up to the most that fit in so many cells.
_FOLDS, _FOLD_CELLS = (36, 180), 3_000_000
# A fold leaves out the districts that report for less than this share of it.
_REPORTING = 0.75
_HALF_LIVES = (2, 7, 30, 91, 183, 365, 730, math.inf)

# The centre of a log-normal prior on `estimation` and `drift`, which matters only with little data.
_TYPICAL = np.log([0.1, 0.05])
# Noisier than this, the mean of the draws would itself be noise.
_LEAST_SHAPE = 0.3
_TOP = 0.001


@dataclass(frozen=True)
class Fold:
    """A past, and the incidents that then came to each cell."""

    past: LaggedCounts
    counts: Floats


@dataclass(frozen=True)
class ValidationFolds:
    """Folds at one lead, the past of the real forecast, and the half-lives that they resolve."""

    folds: list[Fold]
    present: LaggedCounts
    half_lives: list[float]


class RollingValidation:
    """The periods from `cut` on are held back from whatever is tuned on them.

    That includes a mesh. One built from all the data has a small cell wherever a held-back incident
    was, and would favour smooth maps. So `history` lies on a mesh of the earlier incidents.
    """

    def __init__(
        self, real: SpaceTimeCounts, cut: int, mesh: Mesh, cells: CellChoice | None = None
    ) -> None:
        self._real, self.cut, self.has_own_mesh = real, cut, mesh is not real.mesh
        self.history = replace(real, mesh=mesh) if self.has_own_mesh else real
        self._cells = cells
        self._stages: dict[tuple[int, int], ValidationFolds] = {}
        self._samples: dict[Mesh, CellSamples] = {}

    @classmethod
    def of(cls, history: SpaceTimeCounts, cells: CellChoice | None) -> Self:
        """Hold back the last periods, on a mesh of their own if the `cells` follow incidents."""
        cut, mesh = first_held_back(history), history.mesh
        if cells and cells.follow_incidents:
            mesh = cells.build(
                history.places, history.meshed[:cut].sum(axis=0), mesh.outline, mesh.crs
            )
        return cls(history, cut, mesh, cells)

    def continued(self, history: SpaceTimeCounts) -> Self:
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

    def stage(self, lead: ForecastWindow) -> ValidationFolds:
        """Folds that look as far ahead as the real forecast, within what the history allows."""
        key = lead.gap, lead.horizon
        stage = self._stages.get(key) or self._build_stage(*key)
        self._stages = {key: stage}
        return stage

    def _timeline(self, history: SpaceTimeCounts, borders: Ints) -> OriginSeries:
        if history.mesh not in self._samples:
            self._samples[history.mesh] = CellSamples(history.mesh)
        return OriginSeries(history, Smoother(self._samples[history.mesh], history.places), borders)

    def _build_stage(self, gap: int, horizon: int) -> ValidationFolds:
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
            past = LaggedCounts(timeline, j - lag - first, range(periods.start, periods.stop))
            if not reporting.all() and counts[reporting].any():
                past, counts = replace(past, reporting=reporting), counts * reporting
            folds.append(Fold(past, counts))

        now = self._timeline(self._real, np.array([end]))
        days = size * history.calendar.unit.days
        return ValidationFolds(
            folds,
            LaggedCounts(now, 0, range(end + gap, end + gap + horizon)),
            [half_life for half_life in _HALF_LIVES if half_life > 0.9 * days],
        )


def first_held_back(history: SpaceTimeCounts) -> int:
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


@dataclass(frozen=True)
class PredictiveDispersion:
    """`estimation` holds for forecasts of `total` incidents. `tilt` is a standard deviation."""

    estimation: float
    drift: float
    tilt: float
    total: float

    @classmethod
    def fit(cls, folds: Sequence[Fold], shares: Sequence[Floats]) -> Self:
        """Learn from the shares[D] that were forecast for each fold."""
        counts, areas = [fold.counts for fold in folds], folds[0].past.history.mesh.size
        totals = np.array([came.sum() for came in counts])
        means = np.concatenate([one * total for one, total in zip(shares, totals, strict=True)])
        came = np.concatenate(counts)
        hit = np.flatnonzero(came)

        def cost(logs: Floats) -> float:
            shape = _shape(means, *np.exp(logs))
            k, mean, y = shape[hit], means[hit], came[hit]
            fit = (gammaln(y + k) - gammaln(k) - y * np.log(k + mean)).sum()
            none = (shape * np.log1p(means / shape)).sum()
            return float(none - fit + ((logs - _TYPICAL) ** 2).sum() / 4)

        best = minimize(cost, _TYPICAL, method="Nelder-Mead", options={"xatol": 0.05, "fatol": 0.1})
        leans = [(_rank(one, areas) * y).sum() for one, y in zip(shares, counts, strict=True)]
        # Chance alone gives each forecast's lean a variance of its total.
        beyond_chance = (np.square(leans) / totals - 1).sum() / totals.sum()
        estimation, drift = np.exp(best.x)
        return cls(estimation, drift, np.sqrt(max(beyond_chance, 0)), totals.mean())

    def draw(self, shares: Floats, areas: Floats, rng: np.random.Generator) -> Floats32:
        """Plausible true shares[S, D]."""
        shape, rank = _shape(shares * self.total, self.estimation, self.drift), _rank(shares, areas)
        draws = np.empty((DRAWS, len(shares)), np.float32)
        for draw in draws:
            rates = shares * rng.gamma(shape, 1 / shape) * np.exp(rng.normal(0, self.tilt) * rank)
            draw[:] = rates / rates.sum()
        return draws


def _shape(means: Floats, estimation: float, drift: float) -> Floats:
    return np.maximum(means / (estimation + drift * means), _LEAST_SHAPE)


def _rank(shares: Floats, areas: Floats) -> Floats:
    """How high each cell ranks by density, standardised over the forecast's incidents."""
    order = np.argsort(-shares / areas, kind="stable")
    rank = np.empty(len(shares))
    rank[order] = -np.log(np.maximum(np.cumsum(areas[order]) / areas.sum(), _TOP))
    rank -= np.average(rank, weights=shares)
    return np.asarray(rank / (np.sqrt(np.average(rank**2, weights=shares)) or 1))

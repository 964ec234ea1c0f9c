"""Counts by step and unit, and a forecast of each unit's share from the steps before an origin.

The forecast is made as the blend is: a mixture of maps of the past, whose weights are fitted on
earlier quarters, apart for quiet and busy units. It is made on the units themselves, so it knows
how much of a recent high lasts in a place of their size.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from crimetopics.arrays import Floats
from crimetopics.impact.record import Record
from crimetopics.impact.units import Units
from crimetopics.incidents.periods import YEAR_DAYS
from crimetopics.models.features import decay, shares_of
from crimetopics.models.stacking import fit_weights

QUARTER = YEAR_DAYS / 4

_HALF_LIVES = (30, 91, 365, 1460)
# Kernels' widths, in tiles.
_WIDTHS = (1, 4)
# With so many incidents lately, a unit has wholly one set of weights, from quiet to busy. Where
# incidents are rare, a second or third in one unit says far more than the first.
_GATES = np.log1p([0, 3, 12, 60])
_FOLDS, _STEPS, _FEW = 8, 150, 20
# A unit's history is not scaled up by more than the inverse of this, whatever its district lacks.
_LEAST_REPORTING = 0.1


@dataclass(frozen=True)
class History:
    """What was known of each unit at an origin.

    Attributes:
        recent, usual: Its share of the incidents that are measured, lately and over a year or two.
        others: Its share of all other incidents, which may be 0 everywhere.
        around: Its share of the usual incidents, spread over their wide neighbourhoods.
        maps: Every map that is mixed, [map, unit].
        gates: Each unit's part in each of the sets of weights, [gate, unit].
    """

    recent: Floats
    usual: Floats
    others: Floats
    around: Floats
    maps: Floats
    gates: Floats


class Panel:
    """`counts[step, unit]` of incidents, or of harm in units of `scale`."""

    def __init__(
        self,
        record: Record,
        units: Units,
        target: sparse.csr_array,
        others: list[sparse.csr_array],
        scale: float = 1.0,
    ) -> None:
        self.record, self.units, self.scale = record, units, scale
        self.counts = sparse.csr_array(target @ units.members / scale)
        self._others = [counts @ units.members for counts in others]
        self._everything = sparse.csr_array(sum(others, target / scale))
        self._histories: dict[int, History] = {}
        self._weights: dict[int, Floats] = {}

        # A placeholder that only the later rows show takes its part of a unit from then on.
        past = target[: record.origin].sum(axis=0)
        lost = (past * record.late_placeholders) @ units.members / (past @ units.members).clip(1e-9)
        later = np.arange(len(record.steps)) >= record.origin
        self._silent = np.array([later, *(one.steps for one in record.silences)])
        self._inside = np.array([lost, *(one.holds(units.centre) for one in record.silences)])

    @classmethod
    def of_incidents(cls, record: Record, units: Units) -> Self:
        """The chosen incidents."""
        return cls(record, units, record.target, record.others)

    @classmethod
    def of_harm(cls, record: Record, units: Units) -> Self:
        """Their harm, in units that make it vary by chance as a count does."""
        assert record.harm is not None
        harm, counts = record.harm[: record.origin], record.target[: record.origin]
        scale = (harm.data**2 / counts.data).sum() / harm.sum()
        return cls(record, units, record.harm, [record.target, *record.others], float(scale))

    def total(self, steps: slice) -> Floats:
        """Each unit's count in some steps."""
        return np.asarray(self._marked(steps) @ self.counts)

    def reporting(self, steps: slice) -> Floats:
        """The share of some steps for which each unit's district reports."""
        return self._reporting(self._marked(steps))

    def history(self, origin: int) -> History:
        """The maps of the steps before this one."""
        if origin not in self._histories:
            self._histories[origin] = self._build_history(origin)
        return self._histories[origin]

    def shares(self, origin: int) -> Floats:
        """Each unit's share of the incidents to come, from the steps before this one alone."""
        end = min(origin, self.record.origin)
        if end not in self._weights:
            self._weights[end] = self._fit(end)
        history = self.history(origin)
        return shares_of((history.gates * (self._weights[end] @ history.maps)).sum(axis=0))

    def _fit(self, end: int) -> Floats:
        """The weights[gate, map] that best forecast the last quarters before `end`."""
        first = self.record.origin
        length = max(round(min(QUARTER / self.record.step_days, first / 5)), 1)
        origins = [one for one in range(first - length, 0, -length) if one + length <= end]
        origins = [one for one in origins[:_FOLDS] if 4 * one >= end]
        values, counts, exposures = [], [], []
        for origin in origins:
            history, steps = self.history(origin), slice(origin, origin + length)
            observed, gates = self.total(steps), history.gates * self.reporting(steps)
            if (hit := np.flatnonzero(observed * gates.sum(axis=0))).size:
                values.append((gates[:, None, hit] * history.maps[:, hit]).reshape(-1, len(hit)))
                exposures.append((gates @ history.maps.T).ravel() * observed.sum())
                counts.append(observed[hit])
        if not counts:
            return np.ones((len(_GATES), len(self.history(end).maps)))
        exposure = np.sum(exposures, axis=0)
        weights, _ = fit_weights(np.hstack(values), np.concatenate(counts), exposure, _STEPS)
        # A gate that has seen few incidents borrows the weights of the one below it.
        weights = weights.reshape(len(_GATES), -1)
        for gate in np.flatnonzero(exposure.reshape(weights.shape).max(axis=1)[1:] < _FEW) + 1:
            weights[gate] = weights[gate - 1]
        return weights

    def _build_history(self, origin: int) -> History:
        record, units, days = self.record, self.units, self.record.step_days
        fading = [decay(origin, days, life) for life in _HALF_LIVES]
        ago = days * np.arange(origin, 0, -1)
        season = np.exp(2 * np.cos(2 * np.pi * (ago + QUARTER / 2) / YEAR_DAYS)) * (ago > 182)
        weights = np.pad([*fading, season], ((0, 0), (0, len(record.steps) - origin)))
        reporting = np.array([*map(self._reporting, weights)]).clip(min=_LEAST_REPORTING)
        own = weights @ self.counts / reporting
        others = [weights[1:3] @ counts / reporting[1:3] for counts in self._others]
        lately, usually = sum(others, np.zeros((2, len(units))))
        # A root counts ten addresses with one incident for more than one address with ten.
        addresses = np.sqrt(weights[2] @ self._everything) @ units.members / reporting[2]
        around = [units.smoothed(own[2], width) for width in _WIDTHS]
        maps = [*own, *(one[1] for one in others), lately, addresses, *around, units.area]
        busy = np.log1p(units.per_tile(own[2]))
        gates = [np.interp(busy, _GATES, corner) for corner in np.eye(len(_GATES))]
        recent, usual, rest, wide = shares_of([own[1], own[2], usually, around[-1]])
        return History(recent, usual, rest, wide, shares_of(maps), np.array(gates))

    def _marked(self, steps: slice) -> Floats:
        marks = np.zeros(len(self.record.steps))
        marks[steps] = 1
        return marks

    def _reporting(self, weights: Floats) -> Floats:
        days = weights * self.record.days
        lost = (self._silent @ days / (days.sum() or 1)) @ self._inside
        return np.asarray(1 - lost).clip(min=0).round(9)

"""An operation: its places in the record, in cohorts that share a start, and their effects."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from crimetopics.arrays import Bools, Floats, Ints
from crimetopics.impact.counterfactual import Counterfactual
from crimetopics.impact.effects import count_effect
from crimetopics.impact.panel import Panel
from crimetopics.impact.randomisation import trial_effect
from crimetopics.impact.units import NEARBY, TREATED
from crimetopics.summaries.impact import Effect, Effects

ZONES = {"treated": [TREATED], "nearby": [NEARBY], "net": [TREATED, NEARBY]}


class Cohort(NamedTuple):
    """The `units` of the treated places that share a start, and of their rings."""

    origin: int
    units: Bools
    fit: Counterfactual


@dataclass(frozen=True)
class Operation:
    """A panel's places, of which only a trial has some that are not `treated`.

    Attributes:
        timing: [place, 2]: the step before which it is fitted, and the first that is measured.
        end: The step before which all are measured.
        assignments: In a trial, others that might have been drawn, as [draw, place].
    """

    panel: Panel
    treated: Bools
    timing: Ints
    end: int
    assignments: Bools | None = None

    @cached_property
    def active(self) -> Bools:
        """The units of the treated places and of their rings."""
        return np.append(self.treated, False)[self.panel.units.owner]

    @cached_property
    def cohorts(self) -> list[Cohort]:
        """In order of their starts."""
        timings, cohort = np.unique(self.timing, axis=0, return_inverse=True)
        of_unit = np.where(self.active, cohort.ravel()[self.panel.units.owner], -1)
        return [
            Cohort(
                origin, of_unit == n, Counterfactual.fit(self.panel, origin, slice(at, self.end))
            )
            for n, (origin, at) in enumerate(timings.tolist())
        ]

    def zone(self, name: str) -> Bools:
        """The units of one of the `ZONES`, in either arm."""
        return np.isin(self.panel.units.zone, ZONES[name])

    def effects(self) -> Effects:
        """Those of a trial by its arms, and otherwise `against_forecast`."""
        treated, nearby, net = (
            self.against_forecast(sparse.csr_array([self.zone(name) * 1.0 for name in ZONES]))
            if self.assignments is None
            else [self.between_arms(name)[0] for name in ZONES]
        )
        return {"treated": treated, "nearby": nearby, "net": net}

    def against_forecast(self, groups: sparse.csr_array) -> list[Effect]:
        """The effect in each of some groups[group, unit], against the corrected forecast."""
        sums = np.zeros((3, groups.shape[0]))
        shared: Floats | float = 0.0
        for _, units, fit in self.cohorts:
            own = sparse.csr_array(groups * units)
            sums += [
                own @ one for one in (fit.observed, fit.expected, fit.own_variance(fit.expected))
            ]
            # The cohorts are corrected by the same tiles at much the same time, so they err alike.
            shared = shared + fit.shared_error(own)
        sums[2] += np.square(shared).sum(axis=0)
        return [count_effect(seen, mean, spread, self.panel.scale) for seen, mean, spread in sums.T]

    def between_arms(self, zone: str) -> tuple[Effect, float]:
        """A trial's effect in a zone, with its p-value."""
        assert self.assignments is not None
        fit, places = self.cohorts[0].fit, self.by_place(zone)
        observed, forecast = places @ fit.observed, places @ fit.forecast
        return trial_effect(observed, forecast, self.treated, self.assignments, self.panel.scale)

    def by_place(self, zone: str) -> sparse.csr_array:
        """The 0/1 matrix [place, unit] of a zone."""
        owner, units = self.panel.units.owner, np.flatnonzero(self.zone(zone))
        entries = np.ones(len(units)), (owner[units], units)
        return sparse.csr_array(entries, shape=(len(self.treated), len(owner)))

    def series(self, zone: str, edges: Ints) -> pd.DataFrame:
        """A zone's `observed` and `expected` between each two of these steps, before and after.

        The expected counts follow those of the places that the zone is compared with.
        """
        panel, spans = self.panel, [*map(slice, edges[:-1], edges[1:])]
        counts = np.array([*map(panel.total, spans)])
        reporting = np.array([*map(panel.reporting, spans)])
        expected = np.zeros(len(spans))
        for group, weights, shares in self._comparisons(zone):
            exposure = reporting * shares
            ratio = (exposure @ group) / (exposure @ weights).clip(min=1e-12)
            expected += (counts @ weights * ratio).clip(min=0) * (exposure @ weights > 0)
        observed = counts @ (self.zone(zone) & self.active)
        return pd.DataFrame({"observed": observed.astype(np.int64), "expected": expected})

    def _comparisons(self, zone: str) -> Iterator[tuple[Bools, Floats, Floats]]:
        """Each cohort's units in a zone, the weights of their stand-ins, and all the shares."""
        for origin, units, fit in self.cohorts:
            group, other_arm = units & self.zone(zone), self.zone(zone) & ~self.active
            weights = fit.weights(group) if self.assignments is None else other_arm.astype(float)
            yield group, weights, self.panel.shares(origin)

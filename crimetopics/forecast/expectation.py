"""Join a model's shares with the totals' model, which gives counts; and weigh counts into harm."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from crimetopics.arrays import Floats, Floats32
from crimetopics.forecast.history import History
from crimetopics.forecast.models.outlook import Model
from crimetopics.forecast.models.totals import draw_rates
from crimetopics.forecast.window import Lead
from crimetopics.sampling.random import RandomSource, Step

_TOTAL_DRAWS = 20_000
# Counts simulated from each draw of harm.
_REPEATS = 10


@dataclass(frozen=True)
class Harm:
    """Each cell's weighted sum of the categories' expected counts, and draws of it."""

    expected: Floats
    draws: Floats32
    by_category: dict[str, Floats]
    weights: Mapping[str, float]

    def columns(self, sums: sparse.csr_array) -> dict[str, Floats]:
        """The harm in some areas, given the matrix [cell, area], with its interval.

        That comes from simulated counts. In each, an area's categories keep their proportions.
        """
        expected, rng = self.expected @ sums, np.random.default_rng(0)
        levels = np.tile(self.draws @ sums / expected, (_REPEATS, 1))
        harms = np.zeros_like(levels)
        for name, counts in self.by_category.items():
            harms += self.weights[name] * rng.poisson(levels * (counts @ sums))
        lower, upper = np.quantile(harms, [0.05, 0.95], axis=0, method="inverted_cdf")
        return {"harm": expected, "harm_lower_90": lower, "harm_upper_90": upper}


@dataclass(frozen=True)
class Expectation:
    """Each cell's expected count, and draws of the Poisson means of the cells and of the total."""

    expected: Floats
    draws: Floats32
    totals: Floats
    lead: Lead
    details: dict[str, Any]
    harm: Harm | None = None

    @property
    def ranked(self) -> Floats:
        """What hotspots are chosen by: harm, if the categories have weights."""
        return (self.harm or self).expected

    @property
    def ranked_draws(self) -> Floats32:
        """Draws of `ranked`."""
        return (self.harm or self).draws

    def within(self, exposure: Floats) -> Self:
        """What a record would show that has this share of each cell's incidents."""
        if np.allclose(exposure, 1):
            return self
        expected = self.expected * exposure
        totals = self.totals * expected.sum() / self.expected.sum()
        draws = self.draws * exposure.astype(np.float32)
        return replace(self, expected=expected, draws=draws, totals=totals)

    @classmethod
    def of(cls, model: Model, history: History, window: pd.PeriodIndex, seed: int) -> Self:
        """Forecast the window's periods together."""
        random, calendar = RandomSource(seed), history.covered
        rates = draw_rates(
            calendar, history.totals, window, _TOTAL_DRAWS, random.generator(Step.TOTALS)
        )
        lead = Lead(window[0].ordinal - calendar.periods[-1].ordinal - 1, rates.mean(axis=0))
        rng = random.generator(Step.FORECAST)
        outlook, totals = model.outlook(lead, rng), rates.sum(axis=1)

        expected, draws = outlook.shares * totals.mean(), outlook.draws
        # Evenly spaced quantiles stand for the totals better than a few more draws would.
        levels = (rng.permutation(len(draws)) + 0.5) / len(draws)
        draws *= np.quantile(totals, levels).astype(np.float32)[:, None]
        draws *= (expected / draws.mean(axis=0, dtype=np.float64)).astype(np.float32)
        return cls(expected, draws, totals, lead, outlook.details)

    @classmethod
    def weighted(cls, parts: Mapping[str, Self], weights: Mapping[str, float]) -> Self:
        """The categories together, and their harm.

        Weather, holidays and recording move the categories' totals together by an unknown amount.
        They are taken to move in step, which errs towards wide intervals.
        """
        first, size = next(iter(parts.values())), min(len(part.draws) for part in parts.values())
        draws, harms = np.zeros((2, size, len(first.expected)), np.float32)
        for name, part in parts.items():
            kept = part.draws[:size]
            in_step = kept[np.argsort(kept.sum(axis=1), kind="stable")]
            draws += in_step
            harms += np.float32(weights[name]) * in_step
        counts = {name: part.expected for name, part in parts.items()}
        expected = np.sum(list(counts.values()), axis=0)
        harm = np.sum([weights[name] * one for name, one in counts.items()], axis=0)
        totals = np.sum([np.sort(part.totals) for part in parts.values()], axis=0)
        return cls(expected, draws, totals, first.lead, {}, Harm(harm, harms, counts, weights))

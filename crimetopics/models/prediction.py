"""Turn a model's shares into counts with intervals, and weigh counts into harm."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import gammaincinv, ndtri, pdtr

from crimetopics.arrays import Floats, Floats32, Ints
from crimetopics.counts.space_time import SpaceTimeCounts
from crimetopics.incidents.periods import ForecastWindow
from crimetopics.models.base import Model
from crimetopics.models.totals import draw_rates
from crimetopics.sampling.core.random import RandomSource, Step

# Columns worked at a time, which bounds the memory taken.
_BLOCK = 1024
_LEVELS = np.array([0.05, 0.95])
# Up to this count, adding the Poisson terms is quicker than searching with their sum's formula.
_SMALL = 200

_TOTAL_DRAWS = 20_000
# Counts simulated from each draw of harm.
_REPEATS = 10


def interval_90(means: Floats | Floats32) -> tuple[Ints, Ints]:
    """The 5% and 95% quantiles of the count in each column of means[S, n]."""
    lower, upper = np.hstack([_quantiles(block) for block in _blocks(means)])
    return lower, upper


def summarise(means: Floats) -> dict[str, float]:
    """One count's expectation and interval, from draws[S] of its mean."""
    lower, upper = interval_90(means[:, None])
    return {"expected": float(means.mean()), "lower_90": int(lower[0]), "upper_90": int(upper[0])}


def scaled_interval(
    expected: Floats, lower: Floats, upper: Floats, exposure: Floats
) -> tuple[Ints, Ints]:
    """The 90% interval of a count over `exposure` times as long, given only its present one.

    Whatever the width shows beyond Poisson's variance is taken for a gamma's, which scales.
    """
    extra = np.maximum(((upper - lower) / (2 * ndtri(_LEVELS[1]))) ** 2 - expected, 1e-6 * expected)
    shape = (expected**2 / extra.clip(min=1e-12)).clip(min=1e-3)
    means = gammaincinv(shape, (np.arange(_SMALL)[:, None] + 0.5) / _SMALL) / shape
    return interval_90(means * expected * exposure)


def chance_of_any(means: Floats | Floats32) -> Floats:
    """The probability of at least one incident in each column of means[S, n]."""
    return np.concatenate([-np.expm1(-block).mean(axis=0) for block in _blocks(means)])


def _blocks(means: Floats | Floats32) -> Iterator[Floats]:
    for start in range(0, means.shape[1], _BLOCK):
        yield means[:, start : start + _BLOCK].astype(np.float64)


def _quantiles(means: Floats) -> Ints:
    """For each [level, column], the least count whose cumulative probability reaches the level."""
    found = np.zeros((len(_LEVELS), means.shape[1]), np.int64)
    open_, terms, reached = np.arange(means.shape[1]), np.exp(-means), np.zeros(means.shape[1])
    for count in range(1, _SMALL + 1):
        reached += terms.mean(axis=0)
        found[:, open_] += reached < _LEVELS[:, None]
        if not (short := reached < _LEVELS[-1]).any():
            return found
        open_, reached, means = open_[short], reached[short], means[:, short]
        terms = terms[:, short] * means / count
    found[:, open_] = [_search(means, level) for level in _LEVELS]
    return found


def _search(means: Floats, level: float) -> Ints:
    """One quantile of each column, by doubling, then halving."""
    unknown = np.iinfo(np.int64).max
    low, high = np.zeros(means.shape[1], np.int64), np.full(means.shape[1], unknown)
    while len(open_ := np.flatnonzero(low < high)):
        below, above = low[open_], high[open_]
        trial = np.where(above == unknown, 2 * below, below + (above - below) // 2)
        enough = pdtr(trial, means[:, open_]).mean(axis=0) >= level
        low[open_], high[open_] = np.where(enough, below, trial + 1), np.where(enough, trial, above)
    return low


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
    lead: ForecastWindow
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
    def of(cls, model: Model, history: SpaceTimeCounts, window: pd.PeriodIndex, seed: int) -> Self:
        """Forecast the window's periods together."""
        random, calendar = RandomSource(seed), history.covered
        rates = draw_rates(
            calendar, history.totals, window, _TOTAL_DRAWS, random.generator(Step.TOTALS)
        )
        lead = ForecastWindow(
            window[0].ordinal - calendar.periods[-1].ordinal - 1, rates.mean(axis=0)
        )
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

"""What a model is asked and what it answers."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from crimetopics.arrays import Floats, Floats32
from crimetopics.models.intervals import (
    summed,
)

# How many draws are made of a whole map, and of its total.
DRAWS, TOTAL_DRAWS = 200, 20_000

# Counts simulated from each draw of harm.
_REPEATS = 10


@dataclass(frozen=True)
class ForecastWindow:
    """The periods whose total a model is to forecast.

    Attributes:
        periods: Those periods.
        gap: How many periods lie between the data and the first of them.
        weights: How many incidents the model of the total expects in each.
        needs_draws: Whether any draws will be used. If not, a model may spare the work.
    """

    periods: pd.PeriodIndex
    gap: int
    weights: Floats
    needs_draws: bool = True

    @property
    def horizon(self) -> int:
        """How many periods are forecast."""
        return len(self.periods)


@dataclass(frozen=True)
class Prediction:
    """Where incidents will fall. A model makes one with `from_shares` or `from_counts`.

    Attributes:
        expected: Each cell's expected count, or its share if the prediction is `relative`.
        draws: Plausible true values of those, as [draw, cell]. There may be none.
        totals: Draws of the Poisson mean of the total, once `as_counts` has added them.
        details: What a built-in model adds to the summary.
        harm: With weights, the categories' weighted sum.
    """

    expected: Floats
    draws: Floats32
    totals: Floats
    details: dict[str, Any] = field(default_factory=dict)
    harm: "Harm | None" = None
    relative: bool = False

    @classmethod
    def from_shares(
        cls,
        shares: ArrayLike,
        draws: ArrayLike | None = None,
        *,
        details: dict[str, Any] | None = None,
    ) -> Self:
        """Each cell's share of the incidents, whose total is left to the model that all share.

        `draws[draw, cell]` are plausible true shares, without the chance of the counts themselves.
        Without any, shares are taken to err as much as those of the kernel density have lately.
        """
        return replace(cls.from_counts(shares, draws), details=details or {}, relative=True)

    @classmethod
    def from_counts(cls, counts: ArrayLike, draws: ArrayLike | None = None) -> Self:
        """Each cell's expected count over the whole window, and any draws of its Poisson mean."""
        table = np.asarray([] if draws is None else _dense(draws), np.float32)
        # pandas' `value_counts` names the cells in its index, and lists the busiest first.
        if isinstance(counts, pd.Series) and set(counts.index) == set(range(len(counts))):
            counts = counts.sort_index()
        return cls(np.asarray(_dense(counts), np.float64), table, np.empty(0))

    @classmethod
    def from_categories(cls, parts: Mapping[str, Self], weights: Mapping[str, float]) -> Self:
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
        return cls(expected, draws, totals, harm=Harm(harm, harms, counts, weights))

    def as_counts(self, totals: Floats, rng: np.random.Generator) -> Self:
        """Scale shares by these draws of the total. Counts keep the totals of their own draws.

        The draws, which may be large, are changed in place, and centred on what is expected.
        """
        expected, draws = self.expected * (totals.mean() if self.relative else 1), self.draws
        if not draws.size:
            return replace(self, expected=expected, relative=False)
        if self.relative:
            # Evenly spaced quantiles stand for the totals better than a few more draws would.
            levels = (rng.permutation(len(draws)) + 0.5) / len(draws)
            draws *= np.quantile(totals, levels).astype(np.float32)[:, None]
        draws *= (expected / draws.mean(axis=0, dtype=np.float64)).astype(np.float32)
        if not self.relative:
            levels = (rng.permutation(len(totals)) + 0.5) / len(totals)
            totals = np.quantile(draws.sum(axis=1, dtype=np.float64), levels)
            totals *= expected.sum() / totals.mean()
        return replace(self, expected=expected, totals=totals, relative=False)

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
        levels = np.tile(summed(self.draws, sums) / expected, (_REPEATS, 1))
        harms = np.zeros_like(levels)
        for name, counts in self.by_category.items():
            harms += self.weights[name] * rng.poisson(levels * (counts @ sums))
        lower, upper = np.quantile(harms, [0.05, 0.95], axis=0, method="inverted_cdf")
        return {"harm": expected, "harm_lower_90": lower, "harm_upper_90": upper}


def _dense(values: Any) -> Any:
    """Models are given sparse counts, so they may well answer with a row of them."""
    return values.toarray() if hasattr(values, "toarray") else values

"""Fit a model to all the chosen incidents or, given weights, to each category on its own."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

import numpy as np
import pandas as pd

from crimetopics.arrays import Floats
from crimetopics.counts.space_time import SpaceTimeCounts
from crimetopics.errors import InputError, Notice, some
from crimetopics.incidents.categories import weights_of
from crimetopics.io.archive import Stored
from crimetopics.models.base import FittedModel, Model
from crimetopics.models.baselines import FittedBaseline
from crimetopics.models.prediction import TOTAL_DRAWS, ForecastWindow, Prediction
from crimetopics.models.topic.posterior import Posterior
from crimetopics.models.totals import draw_rates
from crimetopics.models.validation import RollingValidation
from crimetopics.progress import track
from crimetopics.sampling.core.random import RandomSource, Step
from crimetopics.threads import running, runtime
from crimetopics.warning_codes import Code

POOLED = ""
# The baseline that supplies a map where a category has none, and a spread where a model has none.
_STAND_IN = "kde"


@dataclass(frozen=True)
class PerCategoryModel:
    """A model, and each category's weight if they are to be forecast apart."""

    model: Model
    weights: dict[str, float] | None = None

    @property
    def name(self) -> str:
        """That of the model within."""
        return self.model.name

    def describe(self) -> dict[str, Any]:
        """The model's name and any settings of its own, for a summary."""
        return {"model": self.name, **getattr(self.model, "describe", dict)()}

    def fit(self, data: SpaceTimeCounts, *, seed: int) -> "FittedPerCategory":
        """Fit from the beginning."""
        return self.assemble(data, seed, lambda _, own: self.model.fit(own, seed=seed))

    def from_dict(self, stored: Stored, data: SpaceTimeCounts, *, seed: int) -> "FittedPerCategory":
        """The fitted model that gave `stored`."""
        restore = self.model.from_dict  # type: ignore[attr-defined]
        return self.assemble(data, seed, lambda name, own: restore(stored[name], own, seed=seed))

    def assemble(
        self, data: SpaceTimeCounts, seed: int, make: Callable[[str, SpaceTimeCounts], FittedModel]
    ) -> "FittedPerCategory":
        """Make each part's model from its name and data. The weights' values play no part."""
        if self.weights is None:
            part = CategoryFit(data, make(POOLED, data.completed), seed)
            return FittedPerCategory(self, data, seed, {POOLED: part})
        names, parts = [name for name, counts in data.by_category.items() if counts.nnz], {}
        with (
            track("Fitting each category", len(names), show=runtime().progress) as advance,
            running(progress=False),
        ):
            # With one seed for all, the categories' draws in a cell would be alike.
            for own_seed, name in enumerate(names, seed):
                own = data.for_category(name)
                if np.count_nonzero(own.totals) > 1:
                    parts[name] = CategoryFit(own, make(name, own.completed), own_seed)
                else:
                    pooled = FittedBaseline(_STAND_IN, RollingValidation.from_data(data.completed))
                    parts[name] = CategoryFit(own, pooled, own_seed, borrowed=True)
                advance(1)
        return FittedPerCategory(self, data, seed, parts)


@dataclass(frozen=True)
class CategoryFit:
    """Some data and its model. A `borrowed` one is too sparse to fit, and has the pooled map."""

    data: SpaceTimeCounts
    model: FittedModel
    seed: int
    borrowed: bool = False

    @cached_property
    def validation(self) -> RollingValidation:
        """That of the model if it has one, so that baselines share its folds and its smoothing."""
        own: RollingValidation | None = getattr(self.model, "validation", None)
        return own or RollingValidation.from_data(self.data.completed)

    def leads_to(self, later: SpaceTimeCounts) -> bool:
        """Whether it has a model of its own, and the later data has all its periods."""
        first, second = self.data.calendar.periods, later.calendar.periods
        return not self.borrowed and first[0] == second[0] and len(first) <= len(second)

    def window(self, periods: pd.PeriodIndex) -> tuple[ForecastWindow, Floats]:
        """What a model is asked about some periods, and draws of the mean of their total."""
        calendar, rng = self.data.covered, RandomSource(self.seed).generator(Step.TOTALS)
        rates = draw_rates(calendar, self.data.totals, periods, TOTAL_DRAWS, rng)
        gap = periods[0].ordinal - calendar.periods[-1].ordinal - 1
        return ForecastWindow(periods, gap, rates.mean(axis=0)), rates.sum(axis=1)

    def predict(self, window: ForecastWindow, totals: Floats) -> Prediction:
        """The model's prediction as counts, with draws if the window needs them."""
        rng = RandomSource(self.seed).generator(Step.FORECAST)
        prediction = self.model.predict(window, rng)
        if window.needs_draws and not prediction.draws.size:
            shares = prediction.expected / prediction.expected.sum()
            draws = FittedBaseline(_STAND_IN, self.validation).draw(shares, window, rng)
            if not prediction.relative:
                totals = totals * (prediction.expected.sum() / totals.mean())
            prediction = Prediction.from_shares(shares, draws, details=prediction.details)
        return prediction.as_counts(totals, rng)


@dataclass(frozen=True)
class FittedPerCategory:
    """`parts` has one for `POOLED` or, given weights, one for each category with incidents."""

    model: PerCategoryModel
    data: SpaceTimeCounts
    seed: int
    parts: dict[str, CategoryFit]

    def update(self, data: SpaceTimeCounts) -> "FittedPerCategory":
        """Continue each part on later data, and fit any that is new or cannot be continued."""

        def make(name: str, own: SpaceTimeCounts) -> FittedModel:
            part = self.parts.get(name)
            if part and hasattr(part.model, "update") and part.leads_to(own):
                return cast(FittedModel, part.model.update(own))
            return self.model.model.fit(own, seed=self.seed)

        return self.model.assemble(data, self.seed, make)

    def predict(self, periods: pd.PeriodIndex) -> Prediction:
        """Forecast the total of some periods."""
        return self.combine(self.predict_each(periods))

    def predict_each(self, periods: pd.PeriodIndex) -> dict[str, Prediction]:
        """Each part's forecast."""
        return {name: part.predict(*part.window(periods)) for name, part in self.parts.items()}

    def combine(self, each: dict[str, Prediction]) -> Prediction:
        """The parts' forecasts as one."""
        return Prediction.from_categories(each, self.weights) if self.weights else each[POOLED]

    @property
    def can_be_saved(self) -> bool:
        """Whether `to_dict` will work."""
        return all(self._writers.values())

    def to_dict(self) -> Stored:
        """What each part learnt. One that is borrowed is made again when the rest are read."""
        if not self.can_be_saved:
            raise InputError(
                f'the model "{self.model.name}" cannot be saved. That takes a method to_dict() on '
                "the fitted model, and from_dict(stored, data, *, seed) on the model."
            )
        return {name: to_dict() for name, to_dict in self._writers.items()}

    @property
    def _writers(self) -> dict[str, Any]:
        parts = self.parts.items()
        return {name: getattr(p.model, "to_dict", None) for name, p in parts if not p.borrowed}

    @property
    def weights(self) -> dict[str, float] | None:
        """Each category's weight."""
        given = self.model.weights
        return None if given is None else weights_of(self.data.categories, given)

    @property
    def posterior(self) -> Posterior | None:
        """That of the one topic model, if there is just one."""
        return self.posteriors.get(POOLED)

    @property
    def posteriors(self) -> dict[str, Posterior]:
        """Those of all the parts that have one."""
        found = {name: getattr(part.model, "posterior", None) for name, part in self.parts.items()}
        return {name: posterior for name, posterior in found.items() if posterior}

    def cautions(self) -> Iterator[Notice]:
        """The categories that could not be fitted."""
        if borrowed := [name for name, part in self.parts.items() if part.borrowed]:
            yield Notice.public(
                Code.SPARSE_CATEGORY,
                f"too few periods have incidents of {some(borrowed, 3)} for a map of their own, "
                "so they are placed as all the categories together are.",
            )

    def failures(self) -> Iterator[Notice]:
        """An account of each set of chains that has not converged."""
        for name, posterior in self.posteriors.items():
            if failure := posterior.caution():
                yield Notice(
                    Code.NOT_CONVERGED,
                    f"for {name}, {failure}" if name else failure,
                    "the chains have not converged, so the figures are rough.",
                )

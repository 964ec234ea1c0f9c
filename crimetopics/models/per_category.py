"""The models behind a forecast: one for all the chosen incidents, or one for each weighted kind."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from crimetopics.counts.space_time import SpaceTimeCounts
from crimetopics.errors import Caution, some
from crimetopics.forecast.plan import Plan
from crimetopics.incidents.categories import weights_of
from crimetopics.models.base import Model
from crimetopics.models.baselines import Baseline
from crimetopics.models.prediction import Expectation
from crimetopics.models.topic.posterior import Posterior
from crimetopics.models.validation import RollingValidation
from crimetopics.progress import track

POOLED = ""


@dataclass(frozen=True)
class Strand:
    """A history and its model. A `borrowed` one is too sparse to fit, and has the pooled map."""

    history: SpaceTimeCounts
    model: Model
    borrowed: bool = False


@dataclass(frozen=True)
class Fitted:
    """`strands` has one for `POOLED` or, given weights, one for each category with incidents."""

    plan: Plan
    history: SpaceTimeCounts
    strands: dict[str, Strand]

    @classmethod
    def fit(cls, plan: Plan, history: SpaceTimeCounts) -> Self:
        """Fit from the beginning."""
        return cls(plan, history, {}).update(history)

    def update(self, history: SpaceTimeCounts) -> Self:
        """Continue each model on a later history, and fit any that is new."""
        plan = self.plan if self.plan.weights is None else self.plan.quiet()

        def make(name: str, own: SpaceTimeCounts) -> Model:
            earlier = self.strands.get(name)
            if earlier is None or earlier.borrowed or not _continues(own, earlier.history):
                return plan.fit(own)
            return earlier.model.update(own, plan.sampling)

        return self.assemble(self.plan, history, make)

    @classmethod
    def assemble(
        cls, plan: Plan, history: SpaceTimeCounts, make: Callable[[str, SpaceTimeCounts], Model]
    ) -> Self:
        """Make each strand from its name and history. The weights' values play no part in that."""
        if plan.weights is None:
            return cls(plan, history, {POOLED: Strand(history, make(POOLED, history.completed))})
        names, strands = [name for name, counts in history.by_category.items() if counts.nnz], {}
        with track("Fitting each category", len(names), show=plan.sampling.progress) as advance:
            for name in names:
                own = history.of_category(name)
                if np.count_nonzero(own.totals) > 1:
                    strands[name] = Strand(own, make(name, own.completed))
                else:
                    pooled = Baseline("kde", RollingValidation.of(history.completed, plan.cells))
                    strands[name] = Strand(own, pooled, borrowed=True)
                advance(1)
        return cls(plan, history, strands)

    @property
    def posterior(self) -> Posterior | None:
        """That of the one topic model, if there is just one."""
        return self.strands[POOLED].model.posterior if POOLED in self.strands else None

    @property
    def posteriors(self) -> dict[str, Posterior]:
        """Those of all the strands that have one."""
        found = {name: strand.model.posterior for name, strand in self.strands.items()}
        return {name: posterior for name, posterior in found.items() if posterior}

    @property
    def weights(self) -> dict[str, float] | None:
        """Each category's weight."""
        given = self.plan.weights
        return None if given is None else weights_of(self.history.categories, given)

    def failures(self) -> Iterator[str]:
        """An account of each set of chains that has not converged."""
        for name, posterior in self.posteriors.items():
            if failure := posterior.caution():
                text = f"for {name}, {failure}" if name else failure
                yield Caution(text, "the chains have not converged, so the figures are rough.")

    def cautions(self) -> Iterator[str]:
        """The categories that could not be fitted."""
        if borrowed := [name for name, strand in self.strands.items() if strand.borrowed]:
            yield Caution(
                f"too few periods have incidents of {some(borrowed, 3)} for a map of their own, "
                "so they are placed as all the categories together are."
            )

    def expect(self, window: pd.PeriodIndex) -> Expectation:
        """Forecast the window's periods together."""
        return self.combine(self.expect_each(window))

    def expect_each(self, window: pd.PeriodIndex) -> dict[str, Expectation]:
        """Each strand's forecast. Their seeds differ, or their cells' draws would be alike."""
        return {
            name: Expectation.of(strand.model, strand.history, window, self.plan.sampling.seed + n)
            for n, (name, strand) in enumerate(self.strands.items())
        }

    def combine(self, parts: dict[str, Expectation]) -> Expectation:
        """The strands' forecasts as one."""
        return Expectation.weighted(parts, self.weights) if self.weights else parts[POOLED]


def _continues(later: SpaceTimeCounts, earlier: SpaceTimeCounts) -> bool:
    """Whether a history has all of an earlier one's periods, from the same first."""
    first, second = earlier.calendar.periods, later.calendar.periods
    return first[0] == second[0] and len(first) <= len(second)

"""The simple forecasts that a model has to beat, each tuned for log score in a rehearsal.

Each is a mixture of one or two maps of past incidents and the uniform map. The self-exciting model
is that of Mohler and others (JASA 2011) in discrete time: a steady background, and offspring near
recent incidents that fade exponentially.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from typing import Self

import numpy as np

from crimetopics.arrays import Floats
from crimetopics.counts.space_time import SpaceTimeCounts
from crimetopics.incidents.periods import ForecastWindow
from crimetopics.models.base import Outlook
from crimetopics.models.features import LaggedCounts
from crimetopics.models.stacking import fit_weights
from crimetopics.models.topic.settings import TopicSettings
from crimetopics.models.validation import PredictiveDispersion, RollingValidation, ValidationFolds

_WIDTHS = (50, 100, 200, 400, 800, 1600)
_STEPS = 30


@dataclass(frozen=True)
class _Map:
    """Counts with a half-life in days (0: the last period alone) and a kernel's width in metres."""

    half_life: float
    width: float = 0

    def of(self, past: LaggedCounts) -> Floats:
        if self.half_life:
            return past.own(self.half_life, self.width)
        # An unfinished period is too little on its own, so it joins the last whole one.
        last = np.flatnonzero(past.history.calendar.whole[: past.end]).max(initial=0)
        return past.shares(past.weighted(1.0 * (np.arange(past.end) >= last)))


# The recipes that each baseline chooses among, given the half-lives to try.
_RECIPES: dict[str, Callable[[list[float]], Iterable[tuple[_Map, ...]]]] = {
    "last_period": lambda _: [(_Map(0),)],
    "counts": lambda _: [(_Map(math.inf),)],
    "decayed_counts": lambda lives: [(_Map(life),) for life in lives],
    "kde": lambda lives: [(_Map(*pair),) for pair in product(lives, _WIDTHS)],
    "self_exciting": lambda lives: [
        (_Map(math.inf, background), _Map(life, reach))
        for background, life, reach in product((0, *_WIDTHS[:3]), lives[:-1], (0, *_WIDTHS[:4]))
    ],
}
BASELINES = tuple(_RECIPES)


@dataclass(frozen=True)
class Baseline:
    """One of `BASELINES`."""

    name: str
    rehearsal: RollingValidation

    posterior = None

    def update(self, history: SpaceTimeCounts, settings: TopicSettings) -> Self:
        """The same baseline, to be tuned on the later history."""
        return replace(self, rehearsal=self.rehearsal.continued(history))

    def shares(self, lead: ForecastWindow) -> Floats:
        """Each cell's expected share."""
        stage = self.rehearsal.stage(lead)
        return _tune(self.name, stage).of(stage.present)

    def outlook(self, lead: ForecastWindow, rng: np.random.Generator) -> Outlook:
        """The shares, with draws as far from them as the rehearsal's incidents were."""
        stage = self.rehearsal.stage(lead)
        mixture, areas = _tune(self.name, stage), stage.present.history.mesh.size
        shares = mixture.of(stage.present)
        spread = PredictiveDispersion.fit(
            stage.folds, [mixture.of(fold.past) for fold in stage.folds]
        )
        return Outlook(shares, spread.draw(shares, areas, rng), {"tuning": mixture.describe()})


@dataclass(frozen=True)
class _Mixture:
    """The last weight is that of the uniform map."""

    maps: tuple[_Map, ...]
    weights: Floats
    log_likelihood: float

    def of(self, past: LaggedCounts) -> Floats:
        maps = np.array([*(one.of(past) for one in self.maps), past.uniform])
        return past.shares((self.weights[:, None] * maps).sum(axis=0))

    def describe(self) -> list[dict[str, float | None]]:
        return [
            {
                "half_life_days": None if math.isinf(one.half_life) else one.half_life,
                "kernel_m": one.width,
                "weight": float(weight),
            }
            for one, weight in zip(self.maps, self.weights[:-1], strict=True)
        ]


def _tune(name: str, stage: ValidationFolds) -> _Mixture:
    """The baseline's recipe and weights that forecast the stage's folds best."""
    folds = stage.folds
    counts = np.concatenate([fold.counts[fold.counts > 0] for fold in folds])
    uniform = np.concatenate([fold.past.uniform[fold.counts > 0] for fold in folds])

    @cache
    def at_incidents(one: _Map) -> Floats:
        return np.concatenate([one.of(fold.past)[fold.counts > 0] for fold in folds])

    def fitted(recipe: tuple[_Map, ...]) -> _Mixture:
        values = np.array([*map(at_incidents, recipe), uniform])
        exposures = np.full(len(values), counts.sum())
        return _Mixture(recipe, *fit_weights(values, counts, exposures, _STEPS))

    mixtures = map(fitted, _RECIPES[name](stage.half_lives))
    return max(mixtures, key=lambda mixture: mixture.log_likelihood)

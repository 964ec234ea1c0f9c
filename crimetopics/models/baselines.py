"""The simple forecasts that a model has to beat, each tuned for log score on the last periods.

Each is a mixture of one or two maps of past incidents and the uniform map. The self-exciting model
is that of Mohler and others (JASA 2011) in discrete time: a steady background, and offspring near
recent incidents that fade exponentially.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from typing import Self

import numpy as np

from crimetopics.arrays import Floats, Floats32
from crimetopics.cells.base import LENGTH
from crimetopics.counts.space_time import SpaceTimeCounts
from crimetopics.io.archive import Stored
from crimetopics.models.dispersion import PredictiveDispersion
from crimetopics.models.features import LaggedCounts
from crimetopics.models.prediction import ForecastWindow, Prediction
from crimetopics.models.stacking import fit_weights
from crimetopics.models.validation import RollingValidation, ValidationFolds

_WIDTHS = (50, 100, 200, 400, 800, 1600)
# Along streets a narrower kernel still tells one segment from the next.
_ON_STREETS = (25, *_WIDTHS)
_STEPS = 30


@dataclass(frozen=True)
class Baseline:
    """The baseline of this name in `_RECIPES`."""

    name: str

    @classmethod
    def from_settings(cls, name: str, *_: object) -> Self:
        """A baseline takes no settings."""
        return cls(name)

    def fit(self, data: SpaceTimeCounts, *, seed: int) -> "FittedBaseline":
        """Hold back the last periods. Tuning waits until it is known how far ahead to look."""
        return FittedBaseline(self.name, RollingValidation.from_data(data))

    def from_dict(self, stored: Stored, data: SpaceTimeCounts, *, seed: int) -> "FittedBaseline":
        """The fitted model that gave `stored`."""
        return FittedBaseline(self.name, RollingValidation.from_dict(stored["rehearsal"], data))


@dataclass(frozen=True)
class FittedBaseline:
    """A baseline, and the periods on which it is tuned."""

    name: str
    validation: RollingValidation

    def update(self, data: SpaceTimeCounts) -> Self:
        """The same baseline, to be tuned on the later data."""
        return replace(self, validation=self.validation.continued(data))

    def predict(self, window: ForecastWindow, rng: np.random.Generator) -> Prediction:
        """The shares of the mixture that forecast the held-back periods best."""
        split = self.validation.split(window)
        mixture = _tune(self.name, split)
        shares = mixture.at(split.present)
        draws = mixture.draw(shares, split, rng) if window.needs_draws else None
        return Prediction.from_shares(shares, draws, details={"tuning": mixture.describe()})

    def draw(self, shares: Floats, window: ForecastWindow, rng: np.random.Generator) -> Floats32:
        """Draws around another model's shares, with this baseline's spread."""
        split = self.validation.split(window)
        return _tune(self.name, split).draw(shares, split, rng)

    def to_dict(self) -> Stored:
        """Only the held-back periods: it is tuned again when it is read."""
        return {"rehearsal": self.validation.to_dict()}


@dataclass(frozen=True)
class _Map:
    """Counts with a half-life in days (0: the last period alone) and a kernel's width in metres."""

    half_life: float
    width: float = 0

    def at(self, past: LaggedCounts) -> Floats:
        if self.half_life:
            return past.decayed(self.half_life, self.width)
        # An unfinished period is too little on its own, so it joins the last whole one.
        last = np.flatnonzero(past.data.calendar.whole[: past.end]).max(initial=0)
        return past.shares(past.weighted(1.0 * (np.arange(past.end) >= last)))


# The recipes that each baseline chooses among, given the half-lives and the widths to try.
_RECIPES: dict[str, Callable[[list[float], Sequence[float]], Iterable[tuple[_Map, ...]]]] = {
    "last_period": lambda *_: [(_Map(0),)],
    "counts": lambda *_: [(_Map(math.inf),)],
    "decayed_counts": lambda lives, _: [(_Map(life),) for life in lives],
    "kde": lambda lives, widths: [(_Map(*pair),) for pair in product(lives, widths)],
    "self_exciting": lambda lives, widths: [
        (_Map(math.inf, background), _Map(life, reach))
        for background, life, reach in product((0, *widths[:-3]), lives[:-1], (0, *widths[:-2]))
    ],
}


@dataclass(frozen=True)
class _Mixture:
    """The last weight is that of the uniform map."""

    maps: tuple[_Map, ...]
    weights: Floats
    log_likelihood: float

    def at(self, past: LaggedCounts) -> Floats:
        maps = np.array([*(one.at(past) for one in self.maps), past.uniform])
        return past.shares((self.weights[:, None] * maps).sum(axis=0))

    def draw(self, shares: Floats, split: ValidationFolds, rng: np.random.Generator) -> Floats32:
        """Draws as far from the shares as the held-back incidents were from this mixture's."""
        forecasts = [self.at(fold.past) for fold in split.folds]
        sizes = split.present.data.cells.size
        return PredictiveDispersion.fit(split.folds, forecasts).draw(shares, sizes, rng)

    def describe(self) -> list[dict[str, float | None]]:
        return [
            {
                "half_life_days": None if math.isinf(one.half_life) else one.half_life,
                "kernel_m": one.width,
                "weight": float(weight),
            }
            for one, weight in zip(self.maps, self.weights[:-1], strict=True)
        ]


def _tune(name: str, split: ValidationFolds) -> _Mixture:
    """The baseline's recipe and weights that forecast the folds best."""
    folds, counts = split.folds, split.counts
    uniform = np.concatenate([fold.past.uniform[fold.hit] for fold in folds])

    @cache
    def at_incidents(one: _Map) -> Floats:
        return np.concatenate([one.at(fold.past)[fold.hit] for fold in folds])

    def fitted(recipe: tuple[_Map, ...]) -> _Mixture:
        values = np.array([*map(at_incidents, recipe), uniform])
        exposures = np.full(len(values), counts.sum())
        return _Mixture(recipe, *fit_weights(values, counts, exposures, _STEPS))

    widths = _ON_STREETS if split.present.data.cells.measure is LENGTH else _WIDTHS
    mixtures = map(fitted, _RECIPES[name](split.half_lives, widths))
    return max(mixtures, key=lambda mixture: mixture.log_likelihood)

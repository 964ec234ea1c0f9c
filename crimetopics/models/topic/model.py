"""The topic model as a forecast of each cell's share of the incidents.

At λ > 0 the topics keep only the strongest places, and even the mixture with the past map
overstates them. A rising curve from the mixture's density to the density then observed, learnt
on months that the mixture has not seen, corrects the shares and keeps their order.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.optimize import isotonic_regression

from crimetopics.arrays import Floats
from crimetopics.counts.space_time import SpaceTimeCounts
from crimetopics.errors import InputError
from crimetopics.io.archive import Stored
from crimetopics.models.covariates import Layer
from crimetopics.models.prediction import ForecastWindow, Prediction
from crimetopics.models.topic.fitting import TopicFitting
from crimetopics.models.topic.posterior import Posterior
from crimetopics.sampling.core.mixture import mix
from crimetopics.sampling.core.random import RandomSource, Step
from crimetopics.settings.forecast import ModelSettings

_PAPERS_TOPICS = 5
_MOST_BINS, _INCIDENTS_A_BIN = 20, 50
_MOST_DAYS_HELD_BACK = 183
# The burn-in and samples of the fit from which a recalibration is learnt.
_TRIAL = 1000, 2000


@dataclass(frozen=True)
class TopicForecast:
    """The topic model on its own."""

    name: str
    fitting: TopicFitting

    @classmethod
    def from_settings(cls, name: str, settings: ModelSettings, layers: list[Layer]) -> Self:
        """With covariates, and as many topics as the user or the data choose."""
        return cls(name, TopicFitting.from_settings(settings, layers))

    @classmethod
    def as_published(cls, name: str, settings: ModelSettings, layers: list[Layer]) -> Self:
        """Without covariates, and with one cell pinned."""
        given = TopicFitting.from_settings(settings, layers)
        fitting = replace(
            given,
            topics=given.topics or _PAPERS_TOPICS,
            pin=True,
            built_in_covariates=False,
            # The paper's steps mix too slowly for the rest of the budget to be of much use.
            stopping=replace(given.stopping, budget=given.stopping.budget // 2),
        )
        return cls(name, fitting)

    def describe(self) -> dict[str, Any]:
        """The settings, for a summary."""
        return self.fitting.describe()

    def fit(self, data: SpaceTimeCounts, *, seed: int) -> "FittedTopics":
        """Sample the posterior."""
        fitting = replace(self.fitting, seed=seed)
        if fitting.lam:
            _held_back(data)  # Refuse before the long work.
        return FittedTopics.from_posterior(fitting, data, fitting.fit(data))

    def from_dict(self, stored: Stored, data: SpaceTimeCounts, *, seed: int) -> "FittedTopics":
        """The fitted model that gave `stored`."""
        fitting, recalibration = replace(self.fitting, seed=seed), None
        if fitting.lam:
            knots, periods = stored["recalibration"], stored["calibrated"]
            recalibration = Recalibration(knots["predicted"], knots["observed"], periods)
        return FittedTopics(fitting, data, Posterior.from_dict(stored["posterior"]), recalibration)


@dataclass(frozen=True)
class FittedTopics:
    """The topic model's posterior and, if λ > 0, its recalibration."""

    fitting: TopicFitting
    data: SpaceTimeCounts
    posterior: Posterior
    recalibration: "Recalibration | None"

    @classmethod
    def from_posterior(
        cls, fitting: TopicFitting, data: SpaceTimeCounts, posterior: Posterior
    ) -> Self:
        """Add a recalibration if one is needed."""
        curve = _recalibrate(data, fitting.trial(posterior, *_TRIAL)) if fitting.lam else None
        return cls(fitting, data, posterior, curve)

    def update(self, data: SpaceTimeCounts) -> Self:
        """Go on sampling. A recalibration serves for as many periods as it was learnt from."""
        posterior, curve = self.fitting.update(self.posterior, data), self.recalibration
        if curve and len(data.calendar) - curve.periods <= _held_back(data):
            return replace(self, data=data, posterior=posterior)
        return self.from_posterior(self.fitting, data, posterior)

    def to_dict(self) -> Stored:
        """For a model's file."""
        stored: Stored = {"posterior": self.posterior.to_dict()}
        if curve := self.recalibration:
            knots = {"predicted": curve.predicted, "observed": curve.observed}
            stored |= {"recalibration": knots, "calibrated": curve.periods}
        return stored

    def predict(self, window: ForecastWindow, rng: np.random.Generator) -> Prediction:
        """Run the walk forward. At λ > 0, mix in the past map and correct the result."""
        mean, draws = self.posterior.look_ahead(window, rng)
        if (recalibration := self.recalibration) is None:
            return Prediction.from_shares(mean, draws)

        def corrected(topical: Floats, past: Floats) -> Floats:
            mixture = mix(topical, past / past.sum(), self.fitting.lam)
            return recalibration.apply(mixture, self.data.cells.size)

        counts = np.asarray(self.data.counts.sum(axis=0), float)
        for draw in draws:
            # The past map is uncertain too: this is its Bayesian bootstrap.
            draw[:] = corrected(draw, rng.standard_gamma(counts))
        return Prediction.from_shares(corrected(mean, counts), draws)


@dataclass(frozen=True)
class Recalibration:
    """Knots of the curve: the logarithms of predicted and of observed share for a unit of size.

    The data had so many `periods` when it was learnt.
    """

    predicted: Floats
    observed: Floats
    periods: int

    @classmethod
    def fit(cls, shares: Floats, counts: Floats, sizes: Floats, periods: int) -> Self:
        """Learn from predicted shares[D] and the counts[D] that followed."""
        order = np.argsort(shares / sizes, kind="stable")
        # Bins by size alone would blur the hotspots, and by share alone the quiet places.
        mass = (shares + sizes / sizes.sum())[order] / 2
        n_bins = np.clip(counts.sum() // _INCIDENTS_A_BIN, 2, _MOST_BINS)
        _, bins = np.unique(
            ((np.cumsum(mass) - mass / 2) * n_bins).astype(int), return_inverse=True
        )
        share, count, size = (
            np.bincount(bins, values[order]) for values in (shares, counts, sizes)
        )
        rising = isotonic_regression((count + 0.5) / (count + 0.5).sum() / size, weights=size)
        firsts = rising.blocks[:-1]
        return cls(
            np.log(np.add.reduceat(share, firsts) / rising.weights),
            np.log(rising.x[firsts]),
            periods,
        )

    def apply(self, shares: Floats, sizes: Floats) -> Floats:
        """The corrected shares[D]. The curve is flat below its knots and proportional above."""
        density = np.log(shares / sizes)
        beyond = np.maximum(density - self.predicted[-1], 0)
        corrected = sizes * np.exp(np.interp(density, self.predicted, self.observed) + beyond)
        return np.asarray(corrected / corrected.sum())


def _held_back(data: SpaceTimeCounts) -> int:
    """How many periods with incidents a recalibration is learnt from."""
    active, calendar = np.flatnonzero(data.totals), data.calendar
    if len(active) < 2:
        raise InputError(
            f"all incidents fall in {calendar.labels[active[0]]}, but a lambda above 0 is "
            f"calibrated on a later {calendar.unit.name}. Give more data, or --lambda 0."
        )
    return int(np.clip(len(active) // 4, 1, _MOST_DAYS_HELD_BACK // calendar.unit.days))


def _recalibrate(data: SpaceTimeCounts, fitting: TopicFitting) -> Recalibration:
    """Fit again without the last periods, and learn how that fit's mixture missed them."""
    cut, periods = np.flatnonzero(data.totals)[-_held_back(data)], data.calendar.periods
    earlier, later = data.counts[:cut], data.counts[cut:]
    trial, _ = fitting.sample(data.before(cut), "Calibrating on the last periods")
    rng = RandomSource(fitting.seed).generator(Step.RECALIBRATION)
    topical, _ = trial.look_ahead(ForecastWindow(periods[cut:], 0, later.sum(axis=1)), rng)
    mixture = mix(topical, earlier.sum(axis=0) / earlier.sum(), fitting.lam)
    observed = later.sum(axis=0).astype(float)
    return Recalibration.fit(mixture, observed, data.cells.size, len(periods))

"""The topic model as a forecast of each cell's share of the incidents.

At λ > 0 the topics keep only the strongest places, and even the mixture with the past map
overstates them. A rising curve from the mixture's density to the density that then came, learnt
on months that the mixture has not seen, corrects the shares and keeps their order.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.optimize import isotonic_regression

from crimetopics.arrays import Floats
from crimetopics.counts.space_time import SpaceTimeCounts
from crimetopics.errors import InputError
from crimetopics.incidents.periods import ForecastWindow
from crimetopics.models.base import Outlook
from crimetopics.models.topic.fitting import fit_topics, sample, update_topics
from crimetopics.models.topic.posterior import Posterior
from crimetopics.models.topic.settings import TopicSettings
from crimetopics.sampling.core.mixture import mix
from crimetopics.sampling.core.random import RandomSource, Step

_MOST_BINS, _INCIDENTS_A_BIN = 20, 50

_MOST_DAYS_HELD_BACK = 183


@dataclass(frozen=True)
class Recalibration:
    """Knots of the curve: the logarithms of predicted and of observed share per square metre."""

    predicted: Floats
    observed: Floats

    @classmethod
    def fit(cls, shares: Floats, counts: Floats, areas: Floats) -> Self:
        """Learn from predicted shares[D] and the counts[D] that followed."""
        order = np.argsort(shares / areas, kind="stable")
        # Bins by area alone would blur the hotspots, and by share alone the quiet ground.
        mass = (shares + areas / areas.sum())[order] / 2
        n_bins = np.clip(counts.sum() // _INCIDENTS_A_BIN, 2, _MOST_BINS)
        _, bins = np.unique(
            ((np.cumsum(mass) - mass / 2) * n_bins).astype(int), return_inverse=True
        )
        share, count, area = (
            np.bincount(bins, values[order]) for values in (shares, counts, areas)
        )
        rising = isotonic_regression((count + 0.5) / (count + 0.5).sum() / area, weights=area)
        firsts = rising.blocks[:-1]
        return cls(
            np.log(np.add.reduceat(share, firsts) / rising.weights), np.log(rising.x[firsts])
        )

    def apply(self, shares: Floats, areas: Floats) -> Floats:
        """The corrected shares[D]. The curve is flat below its knots and proportional above."""
        density = np.log(shares / areas)
        beyond = np.maximum(density - self.predicted[-1], 0)
        corrected = areas * np.exp(np.interp(density, self.predicted, self.observed) + beyond)
        return np.asarray(corrected / corrected.sum())


@dataclass(frozen=True)
class TopicForecast:
    """The topic model on its own.

    If λ > 0 it has a `recalibration`, which was learnt when there were `calibrated` periods.
    """

    history: SpaceTimeCounts
    lam: float
    posterior: Posterior
    recalibration: Recalibration | None
    calibrated: int

    rehearsal = None

    @classmethod
    def fit(cls, history: SpaceTimeCounts, settings: TopicSettings) -> Self:
        """Sample the posterior."""
        if settings.lam:
            _held_back(history)  # Refuse before the long work.
        return cls._calibrated(history, settings, fit_topics(history, settings))

    def update(self, history: SpaceTimeCounts, settings: TopicSettings) -> Self:
        """Go on sampling. A recalibration serves for as many periods as it was learnt from."""
        posterior = update_topics(self.posterior, history, settings)
        if self.recalibration and len(history.calendar) - self.calibrated <= _held_back(history):
            return replace(self, history=history, posterior=posterior)
        return self._calibrated(history, settings, posterior)

    @classmethod
    def _calibrated(
        cls, history: SpaceTimeCounts, settings: TopicSettings, posterior: Posterior
    ) -> Self:
        settings = replace(settings, topics=len(posterior.topics.sizes))
        recalibration = _recalibrate(history, settings) if settings.lam else None
        return cls(history, settings.lam, posterior, recalibration, len(history.calendar))

    def outlook(self, lead: ForecastWindow, rng: np.random.Generator) -> Outlook:
        """Run the walk forward. At λ > 0, mix in the past map and correct the result."""
        mean, draws = self.posterior.look_ahead(lead, rng)
        if (recalibration := self.recalibration) is None:
            return Outlook(mean, draws)

        def corrected(topical: Floats, past: Floats) -> Floats:
            mixture = mix(topical, past / past.sum(), self.lam)
            return recalibration.apply(mixture, self.history.mesh.size)

        counts = np.asarray(self.history.counts.sum(axis=0), float)
        for draw in draws:
            # The past map is uncertain too: this is its Bayesian bootstrap.
            draw[:] = corrected(draw, rng.standard_gamma(counts))
        return Outlook(corrected(mean, counts), draws)


def _held_back(history: SpaceTimeCounts) -> int:
    """How many periods with incidents a recalibration is learnt from."""
    active, calendar = np.flatnonzero(history.totals), history.calendar
    if len(active) < 2:
        raise InputError(
            f"all incidents fall in {calendar.labels[active[0]]}, but a lambda above 0 is "
            f"calibrated on a later {calendar.unit.name}. Give more data, or --lambda 0."
        )
    return int(np.clip(len(active) // 4, 1, _MOST_DAYS_HELD_BACK // calendar.unit.days))


def _recalibrate(history: SpaceTimeCounts, settings: TopicSettings) -> Recalibration:
    """Fit again without the last periods, and learn how that fit's mixture missed them."""
    cut = np.flatnonzero(history.totals)[-_held_back(history)]
    earlier, later = history.counts[:cut], history.counts[cut:]
    trial, _ = sample(
        history.before(cut), settings.trial(1000, 2000), "Calibrating on the last periods"
    )
    rng = RandomSource(settings.seed).generator(Step.RECALIBRATION)
    topical, _ = trial.look_ahead(ForecastWindow(0, later.sum(axis=1)), rng)
    mixture = mix(topical, earlier.sum(axis=0) / earlier.sum(), settings.lam)
    return Recalibration.fit(mixture, later.sum(axis=0).astype(float), history.mesh.size)

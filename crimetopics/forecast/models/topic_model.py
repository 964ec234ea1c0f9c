"""The topic model as a forecast of each cell's share of the incidents."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from crimetopics.arrays import Floats
from crimetopics.errors import InputError
from crimetopics.forecast.history import History
from crimetopics.forecast.models.fitting import fit_topics, sample, update_topics
from crimetopics.forecast.models.outlook import Outlook
from crimetopics.forecast.models.posterior import Posterior
from crimetopics.forecast.models.recalibration import Recalibration
from crimetopics.forecast.models.settings import TopicSettings
from crimetopics.forecast.window import Lead
from crimetopics.sampling.mixture import mix
from crimetopics.sampling.random import RandomSource, Step

_MOST_DAYS_HELD_BACK = 183


@dataclass(frozen=True)
class TopicForecast:
    """The topic model on its own.

    If λ > 0 it has a `recalibration`, which was learnt when there were `calibrated` periods.
    """

    history: History
    lam: float
    posterior: Posterior
    recalibration: Recalibration | None
    calibrated: int

    rehearsal = None

    @classmethod
    def fit(cls, history: History, settings: TopicSettings) -> Self:
        """Sample the posterior."""
        if settings.lam:
            _held_back(history)  # Refuse before the long work.
        return cls._calibrated(history, settings, fit_topics(history, settings))

    def update(self, history: History, settings: TopicSettings) -> Self:
        """Go on sampling. A recalibration serves for as many periods as it was learnt from."""
        posterior = update_topics(self.posterior, history, settings)
        if self.recalibration and len(history.calendar) - self.calibrated <= _held_back(history):
            return replace(self, history=history, posterior=posterior)
        return self._calibrated(history, settings, posterior)

    @classmethod
    def _calibrated(cls, history: History, settings: TopicSettings, posterior: Posterior) -> Self:
        settings = replace(settings, topics=len(posterior.topics.sizes))
        recalibration = _recalibrate(history, settings) if settings.lam else None
        return cls(history, settings.lam, posterior, recalibration, len(history.calendar))

    def outlook(self, lead: Lead, rng: np.random.Generator) -> Outlook:
        """Run the walk forward. At λ > 0, mix in the past map and correct the result."""
        mean, draws = self.posterior.look_ahead(lead, rng)
        if (recalibration := self.recalibration) is None:
            return Outlook(mean, draws)

        def corrected(topical: Floats, past: Floats) -> Floats:
            mixture = mix(topical, past / past.sum(), self.lam)
            return recalibration.apply(mixture, self.history.mesh.areas)

        counts = np.asarray(self.history.counts.sum(axis=0), float)
        for draw in draws:
            # The past map is uncertain too: this is its Bayesian bootstrap.
            draw[:] = corrected(draw, rng.standard_gamma(counts))
        return Outlook(corrected(mean, counts), draws)


def _held_back(history: History) -> int:
    """How many periods with incidents a recalibration is learnt from."""
    active, calendar = np.flatnonzero(history.totals), history.calendar
    if len(active) < 2:
        raise InputError(
            f"all incidents fall in {calendar.labels[active[0]]}, but a lambda above 0 is "
            f"calibrated on a later {calendar.unit.name}. Give more data, or --lambda 0."
        )
    return int(np.clip(len(active) // 4, 1, _MOST_DAYS_HELD_BACK // calendar.unit.days))


def _recalibrate(history: History, settings: TopicSettings) -> Recalibration:
    """Fit again without the last periods, and learn how that fit's mixture missed them."""
    cut = np.flatnonzero(history.totals)[-_held_back(history)]
    earlier, later = history.counts[:cut], history.counts[cut:]
    trial, _ = sample(
        history.before(cut), settings.trial(1000, 2000), "Calibrating on the last periods"
    )
    rng = RandomSource(settings.seed).generator(Step.RECALIBRATION)
    topical, _ = trial.look_ahead(Lead(0, later.sum(axis=1)), rng)
    mixture = mix(topical, earlier.sum(axis=0) / earlier.sum(), settings.lam)
    return Recalibration.fit(mixture, later.sum(axis=0).astype(float), history.mesh.areas)

"""The topic model as a forecast of each cell's share of the incidents."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from crimetopics.arrays import Floats
from crimetopics.errors import InputError
from crimetopics.forecast.covariates import covariate_table
from crimetopics.forecast.history import History
from crimetopics.forecast.hotspots import flag
from crimetopics.forecast.models.outlook import Outlook
from crimetopics.forecast.models.posterior import Posterior, sample_posterior
from crimetopics.forecast.models.recalibration import Recalibration
from crimetopics.forecast.models.settings import TopicSettings
from crimetopics.forecast.window import Lead
from crimetopics.mesh import Mesh
from crimetopics.progress import track
from crimetopics.sampling import MapModel
from crimetopics.sampling.mixture import mix
from crimetopics.sampling.random import RandomSource, Step

# Convergence is judged on the topics' share of this much of the area, ranked by past counts.
_WATCHED_COVERAGE = 0.05
_MOST_DAYS_HELD_BACK = 183
# The draws that are kept of so many take 4 GB.
_MOST_SITES = 5_000_000


@dataclass(frozen=True)
class TopicForecast:
    """The topic model on its own. It has a `recalibration` if λ > 0."""

    history: History
    lam: float
    posterior: Posterior
    recalibration: Recalibration | None

    @classmethod
    def fit(cls, history: History, settings: TopicSettings) -> Self:
        """Sample the posterior."""
        recalibration = _recalibrate(history, settings) if settings.lam else None
        return cls(history, settings.lam, fit_topics(history, settings, "Sampling"), recalibration)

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


def fit_topics(history: History, settings: TopicSettings, doing: str) -> Posterior:
    """Sample the posterior, showing progress under the name `doing`."""
    mesh, past = history.mesh, np.asarray(history.counts.sum(axis=0), float)
    if settings.topics * len(mesh) > _MOST_SITES:
        raise InputError(
            f"{settings.topics} topics on {len(mesh):,} cells are too many: topics times cells may "
            f"be {_MOST_SITES:,}. Give fewer --topics, or larger cells."
        )
    covariates = covariate_table(history, settings.layers, settings.built_in_covariates)
    model = MapModel(
        history.counts,
        mesh.adjacency,
        topics=settings.topics,
        lam=settings.lam,
        priors=settings.priors,
        pinned=_quiet_cell(past, mesh) if settings.pin else None,
        covariates=None if covariates.empty else covariates.to_numpy(),
    )
    with track(doing, settings.schedule.sweeps, show=settings.progress) as advance:
        return sample_posterior(
            model,
            settings.schedule,
            history.totals.astype(float),
            flag(past, mesh.areas, _WATCHED_COVERAGE),
            list(covariates.columns),
            seed=settings.seed,
            threads=settings.threads,
            advance=advance,
        )


def _quiet_cell(past: Floats, mesh: Mesh) -> int:
    """A cell to pin. Pinning pulls it to the typical rate, which would flatten a hotspot."""
    # A cell without neighbours would tie the level of the rest to nothing.
    alone = mesh.adjacency.sum(axis=1) == 0
    return int(np.lexsort((-mesh.areas, np.abs(past - np.quantile(past, 0.25)), alone))[0])


def _recalibrate(history: History, settings: TopicSettings) -> Recalibration:
    """Fit again without the last periods, and learn how that fit's mixture missed them."""
    active, calendar = np.flatnonzero(history.totals), history.calendar
    if len(active) < 2:
        raise InputError(
            f"all incidents fall in {calendar.labels[active[0]]}, but a lambda above 0 is "
            f"calibrated on a later {calendar.unit.name}. Give more data, or --lambda 0."
        )
    cut = active[-np.clip(len(active) // 4, 1, int(_MOST_DAYS_HELD_BACK / calendar.unit.days))]
    earlier, later = history.counts[:cut], history.counts[cut:]
    schedule = replace(settings.schedule, chains=min(settings.schedule.chains, 2))
    trial = fit_topics(
        history.before(cut), replace(settings, schedule=schedule), "Calibrating on the last periods"
    )
    rng = RandomSource(settings.seed).generator(Step.RECALIBRATION)
    topical, _ = trial.look_ahead(Lead(0, later.sum(axis=1)), rng)
    mixture = mix(topical, earlier.sum(axis=0) / earlier.sum(), settings.lam)
    return Recalibration.fit(mixture, later.sum(axis=0).astype(float), history.mesh.areas)

"""The topic model as a forecast of each cell's share of the incidents."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from crimetopics.arrays import Floats, Floats32
from crimetopics.errors import ConvergenceWarning, InputError, warn
from crimetopics.forecast.history import History
from crimetopics.forecast.hotspots import flag
from crimetopics.forecast.posterior import Posterior, sample_posterior
from crimetopics.forecast.recalibration import Recalibration
from crimetopics.mesh import Mesh
from crimetopics.progress import track
from crimetopics.sampling import MapModel, Priors
from crimetopics.sampling.chains import Schedule
from crimetopics.sampling.diagnostics import describe_failures
from crimetopics.sampling.mixture import mix
from crimetopics.sampling.random import RandomSource, Step

# Convergence is judged on the topics' share of this much of the area, ranked by past counts.
_WATCHED_COVERAGE = 0.05
_MOST_HELD_BACK = 6


@dataclass(frozen=True)
class TopicSettings:
    """Everything that decides the sampler's result. `pin` fixes one cell, as the paper does."""

    topics: int
    lam: float
    pin: bool
    priors: Priors
    schedule: Schedule
    seed: int


class TopicForecast:
    """The model fitted to a history."""

    def __init__(
        self, history: History, settings: TopicSettings, *, threads: int, progress: bool
    ) -> None:
        self._areas, self._lam = history.mesh.areas, settings.lam
        self._past = np.asarray(history.counts.sum(axis=0), float)
        self._recalibration = (
            _recalibrate(history, settings, threads, progress) if self._lam else None
        )
        with track("Sampling", settings.schedule.sweeps, show=progress) as advance:
            self.posterior = _sample(history.counts, history.mesh, settings, threads, advance)
        if failures := describe_failures(self.posterior.diagnostics):
            warn(failures, history.provenance.warnings, ConvergenceWarning)

    def shares(self, weights: Floats, rng: np.random.Generator) -> tuple[Floats, Floats32]:
        """The mean[D] and draws[S, D] of the shares, over the next periods with these weights."""
        mean, draws = self.posterior.look_ahead(weights, rng)
        if self._recalibration is None:
            return mean, draws

        def corrected(topical: Floats, past: Floats) -> Floats:
            mixture = mix(topical, past / past.sum(), self._lam)
            return recalibration.apply(mixture, self._areas)

        recalibration = self._recalibration
        for draw in draws:
            # The past map is uncertain too: this is its Bayesian bootstrap.
            draw[:] = corrected(draw, rng.standard_gamma(self._past))
        return corrected(mean, self._past), draws


def _sample(
    counts: sparse.csr_array,
    mesh: Mesh,
    settings: TopicSettings,
    threads: int,
    advance: Callable[[int], None],
) -> Posterior:
    past = np.asarray(counts.sum(axis=0), float)
    model = MapModel(
        counts,
        mesh.adjacency,
        topics=settings.topics,
        lam=settings.lam,
        priors=settings.priors,
        pinned=_quiet_cell(past, mesh) if settings.pin else None,
    )
    return sample_posterior(
        model,
        settings.schedule,
        np.asarray(counts.sum(axis=1), float),
        flag(past, mesh.areas, _WATCHED_COVERAGE),
        seed=settings.seed,
        threads=threads,
        advance=advance,
    )


def _quiet_cell(past: Floats, mesh: Mesh) -> int:
    """A cell to pin. Pinning pulls it to the typical rate, which would flatten a hotspot."""
    neighbours = mesh.adjacency.sum(axis=1)
    # A cell without neighbours would tie the level of the rest to nothing.
    return int(
        np.lexsort((-mesh.areas, np.abs(past - np.quantile(past, 0.25)), neighbours == 0))[0]
    )


def _recalibrate(
    history: History, settings: TopicSettings, threads: int, progress: bool
) -> Recalibration:
    """Fit again without the last months, and learn how that fit's mixture missed them."""
    active = np.flatnonzero(history.totals)
    if len(active) < 2:
        raise InputError(
            f"all incidents fall in {history.months[active[0]]}, but a lambda above 0 is "
            "calibrated on a later month. Give more months, or --lambda 0."
        )
    cut = active[-np.clip(len(active) // 4, 1, _MOST_HELD_BACK)]
    earlier, later = history.counts[:cut], history.counts[cut:]
    schedule = replace(settings.schedule, chains=min(settings.schedule.chains, 2))
    with track("Calibrating on the last months", schedule.sweeps, show=progress) as advance:
        trial = _sample(
            earlier, history.mesh, replace(settings, schedule=schedule), threads, advance
        )
    rng = RandomSource(settings.seed).generator(Step.RECALIBRATION)
    topical, _ = trial.look_ahead(later.sum(axis=1), rng)
    mixture = mix(topical, earlier.sum(axis=0) / earlier.sum(), settings.lam)
    return Recalibration.fit(mixture, later.sum(axis=0).astype(float), history.mesh.areas)

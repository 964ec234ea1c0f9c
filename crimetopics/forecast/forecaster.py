"""The estimator that users call: fit incidents, then predict."""

import secrets
from collections.abc import Sequence
from dataclasses import asdict
from importlib.metadata import version
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from crimetopics.errors import InputError, check_whole, warn
from crimetopics.forecast.history import History, build_history
from crimetopics.forecast.hotspots import check_coverage
from crimetopics.forecast.result import Forecast
from crimetopics.forecast.topic_model import TopicForecast, TopicSettings
from crimetopics.forecast.totals import draw_rates
from crimetopics.forecast.window import forecast_window
from crimetopics.incidents.boundary import BoundaryLike
from crimetopics.mesh.mesh import Mesh, check_spacing
from crimetopics.progress import track
from crimetopics.sampling import Priors
from crimetopics.sampling.chains import Schedule
from crimetopics.sampling.mixture import check_lambda
from crimetopics.sampling.random import RandomSource, Step
from crimetopics.sampling.workers import available_cores

_MODELS = ("topics", "paper")
_MOST_TOPICS = 50
_BURN_IN, _SAMPLES = 1000, 2000
_TOTAL_DRAWS = 20_000
_FAR_AHEAD = 12


class Forecaster:
    """Forecasts where recorded incidents will concentrate.

    Args:
        category: A category's name, or several to pool. By default, all.
        model: "topics", or "paper" for the same model with one cell pinned as the paper has it.
        topics: How many maps (K) each month is mixed from.
        lam: The weight (λ) of precision against recall, from 0 up to 1. It sharpens the topics.
        cutoff: The least distance between two cells' vertices, in metres.
        max_edge: The distance between vertices on empty ground, in metres.
        burn_in: Sweeps discarded at the start of each chain. By default, 1,000.
        samples: Sweeps of each chain after that. By default, 2,000.
        chains: How many independent chains to pool and compare.
        threads: By default, all cores. It changes the time taken, never the result.
        priors: By default, the paper's.
        random_state: The seed. None takes a fresh one, which the summary records.
        progress: Whether to show progress on standard error.
    """

    def __init__(
        self,
        category: str | Sequence[str] | None = None,
        *,
        model: str = "topics",
        topics: int = 5,
        lam: float = 0.0,
        cutoff: float = 100.0,
        max_edge: float = 400.0,
        burn_in: int | None = None,
        samples: int | None = None,
        chains: int = 4,
        threads: int | None = None,
        priors: Priors | None = None,
        random_state: int | None = 0,
        progress: bool = False,
    ) -> None:
        self.category = category
        self.model = model
        self.topics = topics
        self.lam = lam
        self.cutoff = cutoff
        self.max_edge = max_edge
        self.burn_in = burn_in
        self.samples = samples
        self.chains = chains
        self.threads = threads
        self.priors = priors
        self.random_state = random_state
        self.progress = progress
        self._fitted: tuple[History, TopicForecast, dict[str, Any]] | None = None
        self._checked_settings()

    def fit(self, incidents: pd.DataFrame, *, boundary: BoundaryLike | None = None) -> Self:
        """Learn from a table of `read_incidents`, or any filtered copy of one.

        The study area is `boundary`, or else the one that the table was read with, or else an
        outline of the incidents of all categories.
        """
        settings = self._checked_settings()
        given = () if self.category is None else self.category
        names = [given] if isinstance(given, str) else [str(name) for name in given]
        with track("Building the mesh", show=self.progress):
            history = build_history(
                incidents, names, boundary, cutoff=self.cutoff, max_edge=self.max_edge
            )
        threads = self.threads or available_cores()
        fitted = TopicForecast(history, settings, threads=threads, progress=self.progress)
        described = {
            "category": names or None,
            "since": history.provenance.since,
            "until": history.provenance.until,
            "period": "month",
            "cutoff": float(self.cutoff),
            "max_edge": float(self.max_edge),
            "model": self.model,
            "topics": settings.topics,
            "lambda": settings.lam,
            **{name: int(value) for name, value in asdict(settings.schedule).items()},
            "priors": {name: float(value) for name, value in asdict(settings.priors).items()},
        }
        about = {"version": version("crimetopics"), "seed": settings.seed, "settings": described}
        self._fitted = history, fitted, about
        return self

    def predict(
        self, horizon: int = 1, *, start: object = None, coverage: float = 0.01
    ) -> Forecast:
        """Forecast the total of `horizon` months from `start`, by default the one after the data.

        `coverage` is the share of the study area that the hotspots may take.
        """
        history, fitted, about = self._state()
        check_coverage(coverage)
        last, observed = history.months[-1], history.observed
        window = forecast_window(last, start, horizon)
        ahead = window[-1].ordinal - last.ordinal
        warnings = list(history.provenance.warnings)
        if ahead > _FAR_AHEAD:
            warn(
                f"the forecast ends {ahead} months after the data: expect places to move.", warnings
            )

        with track("Forecasting", show=self.progress):
            random = RandomSource(about["seed"])
            past = history.months[observed], history.totals[observed]
            rates = draw_rates(*past, window, _TOTAL_DRAWS, random.generator(Step.TOTALS))
            weights = np.append(np.zeros(ahead - horizon), rates.mean(axis=0))
            rng = random.generator(Step.FORECAST)
            shares, draws = fitted.shares(weights, rng)

            totals = rates.sum(axis=1)
            expected = shares * totals.mean()
            # Evenly spaced quantiles stand for the totals better than a few more draws would.
            levels = (rng.permutation(len(draws)) + 0.5) / len(draws)
            draws *= np.quantile(totals, levels).astype(np.float32)[:, None]
            draws *= (expected / draws.mean(axis=0, dtype=np.float64)).astype(np.float32)
            return Forecast(
                history,
                fitted.posterior,
                window,
                expected=expected,
                draws=draws,
                totals=totals,
                coverage=float(coverage),
                about=about,
                warnings=warnings,
            )

    @property
    def mesh_(self) -> Mesh:
        """The fitted cells."""
        return self._state()[0].mesh

    @property
    def counts_(self) -> sparse.csr_array:
        """The incidents fitted, as counts[period, cell]."""
        return self._state()[0].counts

    @property
    def periods_(self) -> pd.PeriodIndex:
        """The month of each row of `counts_`, missing ones included."""
        return self._state()[0].months

    def _state(self) -> tuple[History, TopicForecast, dict[str, Any]]:
        if self._fitted is None:
            raise InputError("this Forecaster has not been fitted. Call fit(incidents) first.")
        return self._fitted

    def _checked_settings(self) -> TopicSettings:
        if self.model not in _MODELS:
            raise InputError(f'there is no model "{self.model}". Choose {" or ".join(_MODELS)}.')
        check_whole("topics", self.topics, 1, _MOST_TOPICS)
        check_lambda(self.lam)
        check_spacing(self.cutoff, self.max_edge)
        if self.threads is not None:
            check_whole("threads", self.threads, 1)
        seed = secrets.randbits(32) if self.random_state is None else self.random_state
        check_whole("seed", seed, 0)
        burn_in = _BURN_IN if self.burn_in is None else self.burn_in
        samples = _SAMPLES if self.samples is None else self.samples
        return TopicSettings(
            topics=int(self.topics),
            lam=float(self.lam),
            pin=self.model == "paper",
            priors=self.priors or Priors(),
            schedule=Schedule(burn_in, samples, self.chains),
            seed=int(seed),
        )

"""Sample the topic model's posterior, afresh or from where earlier chains stopped."""

from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np

from crimetopics.arrays import Bools, Floats
from crimetopics.cells.base import Cells
from crimetopics.counts.space_time import SpaceTimeCounts
from crimetopics.errors import InputError
from crimetopics.metrics import flag
from crimetopics.models.covariates import Layer, covariate_table
from crimetopics.models.prediction import DRAWS
from crimetopics.models.topic.posterior import DrawRecorder, FinalStates, Posterior, Topics
from crimetopics.models.topic.topic_count import choose_topics
from crimetopics.progress import track
from crimetopics.sampling import MapModel, MapSampler, MapState, Priors
from crimetopics.sampling.core.chains import run_chains
from crimetopics.sampling.core.stopping import MOST_RHAT, Stopping, diagnose
from crimetopics.settings.forecast import ModelSettings
from crimetopics.threads import runtime

# Convergence is judged on the topics' share of this much of the area, ranked by past counts.
_WATCHED_COVERAGE = 0.05
# Sites are topics times cells. Above the first number half the draws are kept, which take 2 GB at
# the second.
_MANY_SITES, _MOST_SITES = 1_000_000, 5_000_000
_MOST_CHAIN_SITES = 8 * _MOST_SITES
_FEW_TOPICS = 2
_SCALARS = "smoothness", "steadiness", "hotspot_share"


@dataclass(frozen=True)
class TopicFitting:
    """How the topic model is fitted. Without `topics`, the data choose how many.

    `pin` fixes one cell, as the paper does. A `blended` fit is one map of an ensemble. The chains
    follow `trajectories` where the user asks for so many topics that some are likely to overlap.
    """

    topics: int | None
    lam: float
    layers: list[Layer]
    built_in_covariates: bool
    priors: Priors
    stopping: Stopping
    pin: bool = False
    blended: bool = False
    trajectories: bool = False
    seed: int = 0

    @classmethod
    def from_settings(cls, settings: ModelSettings, layers: list[Layer]) -> Self:
        """From the user's settings, and the covariates that they name."""
        return cls(
            settings.topics,
            settings.lam,
            layers,
            settings.built_in_covariates,
            settings.priors or Priors(),
            Stopping(settings.burn_in, settings.samples, settings.chains),
            trajectories=(settings.topics or 0) > _FEW_TOPICS,
        )

    def describe(self) -> dict[str, Any]:
        """As plain JSON, under the options' names. What was left to the data is None."""
        burn_in, samples = self.stopping.burn_in, self.stopping.samples
        return {
            "covariates": [layer.name for layer in self.layers],
            "built_in_covariates": self.built_in_covariates,
            "lambda": self.lam,
            "topics": self.topics,
            "burn_in": None if burn_in is None else int(burn_in),
            "samples": None if samples is None else int(samples),
            "chains": int(self.stopping.chains),
            "priors": {name: float(value) for name, value in asdict(self.priors).items()},
        }

    def trial(self, main: Posterior, burn_in: int, samples: int) -> Self:
        """A fit that only informs the `main` one: as many topics, two chains, at most so long."""
        given = self.stopping
        burn_in = burn_in if given.burn_in is None else min(burn_in, given.burn_in)
        samples = samples if given.samples is None else min(samples, given.samples)
        stopping = Stopping(burn_in, samples, min(given.chains, 2))
        return replace(self, topics=len(main.topics.sizes), stopping=stopping, trajectories=False)

    def fit(self, data: SpaceTimeCounts) -> Posterior:
        """Sample afresh.

        If the data choose K, it is halved while the chains disagree at the end of the budget.
        """
        if self.topics:
            return self.sample(data, "Sampling")[0]
        topics = choose_topics(data, _MOST_SITES // len(data.cells), self.blended)
        while True:
            posterior, _ = replace(self, topics=topics).sample(data, "Sampling")
            agree = all(
                (found.rhat or np.inf) <= MOST_RHAT for found in posterior.diagnostics.values()
            )
            if agree or topics == 1 or posterior.run.stopped_by != "budget":
                return replace(posterior, topics_chosen_by="data")
            topics = (topics + 1) // 2
            del posterior  # Its draws would add to the peak of memory.

    def update(self, earlier: Posterior, data: SpaceTimeCounts) -> Posterior:
        """Go on from the earlier posterior's chains, with as many topics."""
        topics = len(earlier.topics.sizes)
        warm = earlier.final_states is not None and earlier.converged
        fitting = replace(self, topics=topics, stopping=replace(self.stopping, warm=warm))
        posterior, _ = fitting.sample(data, "Sampling", earlier)
        return replace(posterior, topics_chosen_by=earlier.topics_chosen_by)

    def sample(
        self,
        data: SpaceTimeCounts,
        doing: str,
        earlier: Posterior | None = None,
        *,
        draws: int = DRAWS,
    ) -> tuple[Posterior, Floats]:
        """Run chains of a given number of topics, showing progress under the name `doing`.

        Beside the posterior comes the shape of a gamma with the mean and variance of each cell's
        q in the last period.
        """
        samplers, covariates = self._chains(data, earlier)
        model, stopping, totals = samplers[0].model, self.stopping, data.totals.astype(float)
        watched = flag(data.counts.sum(axis=0), data.cells.size, _WATCHED_COVERAGE)
        if self.blended and model.topics == 1:  # A blend needs draws only to run the walk on.
            draws = 1
        elif model.topics * model.cells > _MANY_SITES:
            draws //= 2
        looks, done, threads = stopping.looks(), 0, runtime().threads
        kept = DrawRecorder(samplers, looks, totals, watched, max(draws // stopping.chains, 1))
        with track(doing, looks[-1].length, show=runtime().progress) as advance:
            for look in looks:
                kept.extend(look, done)
                run_chains(samplers, look, kept.observe, threads, advance, done)
                done, traces = look.length, kept.traces()
                scalars = _telling(traces, model, watched)
                diagnostics = {name: diagnose(trace) for name, trace in scalars.items()}
                if run := stopping.verdict(look, diagnostics):
                    break

        assert run
        latest, squares = (kept.mean(name).mean(axis=0) for name in ("latest", "squares"))
        posterior = Posterior(
            kept.maps.reshape(-1, model.topics, model.cells),
            kept.last_walk.reshape(-1, model.topics),
            kept.steadiness.ravel(),
            latest / latest.sum(),
            Topics.from_chains(
                kept.mean("maps"), kept.mean("proportions"), kept.mean("swings"), totals
            ),
            scalars,
            dict(zip(covariates, traces[len(_SCALARS) :], strict=True)),
            diagnostics,
            run,
            FinalStates([sampler.state() for sampler in samplers], model.pinned),
            0 if earlier is None else earlier.updates + 1,
        )
        return posterior, 1 / np.maximum(squares / latest**2 - 1, 1e-6)

    def _chains(
        self, data: SpaceTimeCounts, earlier: Posterior | None
    ) -> tuple[list[MapSampler], list[str]]:
        """The samplers, and the names of their covariates."""
        cells, topics, chains = data.cells, self.topics, self.stopping.chains
        assert topics
        if topics * len(cells) > _MOST_SITES:
            raise InputError(
                f"{topics} topics on {len(cells):,} cells are too many: topics times cells may "
                f"be {_MOST_SITES:,}. Give fewer --topics, or larger cells."
            )
        if chains * topics * len(cells) > _MOST_CHAIN_SITES:
            raise InputError(
                f"{chains} chains of {topics} topics on {len(cells):,} cells are too many: their "
                f"product may be {_MOST_CHAIN_SITES:,}. Give fewer --chains."
            )
        covariates = covariate_table(data, self.layers, self.built_in_covariates)
        names, pinned = list(covariates.columns), None
        starts: list[MapState | None] = [None] * chains
        if earlier and earlier.final_states:
            pinned = earlier.final_states.pinned
            starts = [
                _matched(end, [*earlier.effects], names) for end in earlier.final_states.states
            ]
        elif self.pin:
            pinned = _quiet_cell(data.counts.sum(axis=0), cells)
        model = MapModel(
            data.counts,
            cells.adjacency,
            topics=topics,
            lam=self.lam,
            priors=self.priors,
            pinned=pinned,
            covariates=covariates.to_numpy() if names else None,
            trajectories=self.trajectories,
        )
        # Each update's chains have numbers of their own, and so random numbers of their own.
        first = 0 if earlier is None else (earlier.updates + 1) * chains
        numbered = enumerate(starts, first)
        return [MapSampler(model, seed=self.seed, chain=n, start=s) for n, s in numbered], names


def _matched(end: MapState, before: list[str], covariates: list[str]) -> MapState:
    """A state whose effects are of these covariates. Those of new ones start at 0."""
    effects = np.zeros((len(end.effects), len(covariates)))
    for column, name in enumerate(covariates):
        if name in before:
            effects[:, column] = end.effects[:, before.index(name)]
    return replace(end, effects=effects)


def _telling(traces: Floats, model: MapModel, watched: Bools) -> dict[str, Floats]:
    """The traces that can tell whether the chains have converged."""
    scalars = dict(zip(_SCALARS, traces, strict=False))
    if model.topics == 1:  # The walk then has no effect.
        del scalars["steadiness"]
    if watched.all():  # The share is then 1.
        del scalars["hotspot_share"]
    return scalars


def _quiet_cell(past: Floats, cells: Cells) -> int:
    """A cell to pin. Pinning pulls it to the typical rate, which would flatten a hotspot."""
    # A cell without neighbours would tie the level of the rest to nothing.
    alone = cells.adjacency.sum(axis=1) == 0
    return int(np.lexsort((-cells.size, np.abs(past - np.quantile(past, 0.25)), alone))[0])

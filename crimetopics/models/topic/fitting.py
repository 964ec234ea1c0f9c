"""Sample the topic model's posterior for a history, afresh or from where earlier chains stopped."""

from dataclasses import replace

import numpy as np

from crimetopics.arrays import Bools, Floats
from crimetopics.cells.mesh import Mesh
from crimetopics.counts.space_time import SpaceTimeCounts
from crimetopics.errors import InputError
from crimetopics.metrics import flag
from crimetopics.models.covariates import covariate_table
from crimetopics.models.topic.posterior import DRAWS, DrawRecorder, FinalStates, Posterior, Topics
from crimetopics.models.topic.settings import TopicSettings
from crimetopics.models.topic.topic_count import choose_topics
from crimetopics.progress import track
from crimetopics.sampling import MapModel, MapSampler, MapState
from crimetopics.sampling.core.chains import run_chains
from crimetopics.sampling.core.stopping import MOST_RHAT, diagnose

# Convergence is judged on the topics' share of this much of the area, ranked by past counts.
_WATCHED_COVERAGE = 0.05
# Sites are topics times cells. Above the first number half the draws are kept, which take 2 GB at
# the second.
_MANY_SITES, _MOST_SITES = 1_000_000, 5_000_000
_MOST_CHAIN_SITES = 8 * _MOST_SITES
_SCALARS = "smoothness", "steadiness", "hotspot_share"


def fit_topics(history: SpaceTimeCounts, settings: TopicSettings) -> Posterior:
    """Sample afresh.

    If the data choose K, it is halved whenever the chains still disagree at the end of the budget.
    """
    if settings.topics:
        return sample(history, settings, "Sampling")[0]
    topics = choose_topics(history, _MOST_SITES // len(history.mesh), settings.blended)
    while True:
        posterior, _ = sample(history, replace(settings, topics=topics), "Sampling")
        agree = all((found.rhat or np.inf) <= MOST_RHAT for found in posterior.diagnostics.values())
        if agree or topics == 1 or posterior.run.stopped_by != "budget":
            return replace(posterior, topics_chosen_by="data")
        topics = (topics + 1) // 2
        del posterior  # Its draws would add to the peak of memory.


def update_topics(
    earlier: Posterior, history: SpaceTimeCounts, settings: TopicSettings
) -> Posterior:
    """Go on from the earlier posterior's chains, with as many topics."""
    topics = len(earlier.topics.sizes)
    warm = earlier.ends is not None and earlier.converged
    settings = replace(settings, topics=topics, stopping=replace(settings.stopping, warm=warm))
    posterior, _ = sample(history, settings, "Sampling", earlier)
    return replace(posterior, topics_chosen_by=earlier.topics_chosen_by)


def sample(
    history: SpaceTimeCounts,
    settings: TopicSettings,
    doing: str,
    earlier: Posterior | None = None,
    *,
    draws: int = DRAWS,
) -> tuple[Posterior, Floats]:
    """Run chains of a given number of topics, showing progress under the name `doing`.

    Beside the posterior comes the shape of a gamma with the mean and variance of each cell's q in
    the last period.
    """
    samplers, covariates = _chains(history, settings, earlier)
    model, stopping, totals = samplers[0].model, settings.stopping, history.totals.astype(float)
    watched = flag(history.counts.sum(axis=0), history.mesh.size, _WATCHED_COVERAGE)
    if settings.blended and model.topics == 1:  # A blend needs draws only to run the walk on.
        draws = 1
    elif model.topics * model.cells > _MANY_SITES:
        draws //= 2
    looks, done = stopping.looks(), 0
    kept = DrawRecorder(samplers, looks, totals, watched, max(draws // stopping.chains, 1))
    with track(doing, looks[-1].length, show=settings.progress) as advance:
        for look in looks:
            kept.extend(look, done)
            run_chains(samplers, look, kept.observe, settings.threads, advance, done)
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
        Topics.of(kept.mean("maps"), kept.mean("proportions")[0], totals),
        scalars,
        dict(zip(covariates, traces[len(_SCALARS) :], strict=True)),
        diagnostics,
        run,
        FinalStates([sampler.state() for sampler in samplers], model.pinned),
        0 if earlier is None else earlier.updates + 1,
    )
    return posterior, 1 / np.maximum(squares / latest**2 - 1, 1e-6)


def _chains(
    history: SpaceTimeCounts, settings: TopicSettings, earlier: Posterior | None
) -> tuple[list[MapSampler], list[str]]:
    """The samplers, and the names of their covariates."""
    mesh, topics, chains = history.mesh, settings.topics, settings.stopping.chains
    assert topics
    if topics * len(mesh) > _MOST_SITES:
        raise InputError(
            f"{topics} topics on {len(mesh):,} cells are too many: topics times cells may "
            f"be {_MOST_SITES:,}. Give fewer --topics, or larger cells."
        )
    if chains * topics * len(mesh) > _MOST_CHAIN_SITES:
        raise InputError(
            f"{chains} chains of {topics} topics on {len(mesh):,} cells are too many: their "
            f"product may be {_MOST_CHAIN_SITES:,}. Give fewer --chains."
        )
    covariates = covariate_table(history, settings.layers, settings.built_in_covariates)
    names, pinned = list(covariates.columns), None
    starts: list[MapState | None] = [None] * chains
    if earlier and earlier.ends:
        pinned = earlier.ends.pinned
        starts = [_matched(end, [*earlier.effects], names) for end in earlier.ends.states]
    elif settings.pin:
        pinned = _quiet_cell(history.counts.sum(axis=0), mesh)
    model = MapModel(
        history.counts,
        mesh.adjacency,
        topics=topics,
        lam=settings.lam,
        priors=settings.priors,
        pinned=pinned,
        covariates=covariates.to_numpy() if names else None,
    )
    # Each update's chains have numbers of their own, and so random numbers of their own.
    first = 0 if earlier is None else (earlier.updates + 1) * chains
    numbered = enumerate(starts, first)
    return [MapSampler(model, seed=settings.seed, chain=n, start=s) for n, s in numbered], names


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


def _quiet_cell(past: Floats, mesh: Mesh) -> int:
    """A cell to pin. Pinning pulls it to the typical rate, which would flatten a hotspot."""
    # A cell without neighbours would tie the level of the rest to nothing.
    alone = mesh.adjacency.sum(axis=1) == 0
    return int(np.lexsort((-mesh.size, np.abs(past - np.quantile(past, 0.25)), alone))[0])

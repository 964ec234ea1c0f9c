"""Sample the joint model, and keep the chain whose topics the others find most nearly."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Self

import numpy as np

from crimetopics.arrays import Floats, Floats32
from crimetopics.errors import InputError
from crimetopics.io.archive import Stored
from crimetopics.progress import track
from crimetopics.sampling.core.chains import Schedule, Workers, run_chains
from crimetopics.sampling.core.random import RandomSource, Step
from crimetopics.sampling.joint.assignment import memberships
from crimetopics.sampling.joint.em import EM, quick_topics
from crimetopics.sampling.joint.observations import WEEK, WEEKEND, Observations, Profiles
from crimetopics.sampling.joint.recurrence import STABLE, recurrence
from crimetopics.sampling.joint.sampler import JointModel, JointSampler
from crimetopics.settings.analyses import TopicSettings
from crimetopics.threads import runtime
from crimetopics.topics.held_out import Links, choose_topics, hold_out

# Topics times cells times chains. So many take about 1.5 GB.
_MOST_SITES = 20_000_000
_RUNS_A_START = 3
_KEPT_DRAWS = 100
# Chains are compared on at most so many incidents.
_COMPARED = 20_000
# The keys in a model's file, besides those of the profiles.
_KEYS = "proportion_draws", "exceedance", "stability", "concordance", "p_values"


@dataclass(frozen=True)
class JointPosterior:
    """One chain's mean topics, the stable ones first and then by share.

    Attributes:
        proportion_draws: θ[S, M, K].
        exceedance: The chance [K, D] that a topic's map is above that of all incidents.
        stability: How well each topic recurs in the other chains, from 0 to 1. It is 0 if held-out
            incidents show no link between any of the topic's parts.
        concordance: That of `Links`, as are the `p_values`.
        gains: Each number of topics that was tried, with its held-out gain over one.
    """

    profiles: Profiles
    proportion_draws: Floats32
    exceedance: Floats32
    stability: Floats
    concordance: Floats
    p_values: Floats
    gains: dict[int, float]

    def stored(self) -> Stored:
        """For a model's file."""
        own = {"profiles": self.profiles.arrays(), "gains": [*self.gains.items()]}
        return own | {key: getattr(self, key) for key in _KEYS}

    @classmethod
    def restore(cls, stored: Stored) -> Self:
        """The inverse of `stored`."""
        arrays = {key: stored[key] for key in _KEYS}
        return cls(Profiles(**stored["profiles"]), gains=dict(stored["gains"]), **arrays)


def sample(seen: Observations, covariates: Floats, settings: TopicSettings) -> JointPosterior:
    """Choose the number of topics unless it is given, start the chains, and run them.

    Some incidents join only after the burn-in. Until then they can test the topics that it found.
    """
    show, threads, chains = runtime().progress, runtime().threads, settings.chains
    most = _MOST_SITES // (seen.cells * chains)
    if (settings.topics or 1) > most:
        raise InputError(
            f"{chains} chains of {settings.topics or 1} topics on {seen.cells:,} cells are too "
            f"many: their product may be {_MOST_SITES:,}. Give fewer --topics, or larger cells."
        )
    rng = RandomSource(settings.seed).generator(Step.SPLIT)
    fitted, held = hold_out(seen, rng)
    compared = seen[rng.permutation(len(seen)) < _COMPARED]
    seeds = rng.integers(2**32, size=chains).tolist()
    topics, gains = settings.topics, dict[int, float]()
    if topics is None:
        with track("Choosing the number of topics", show=show):
            topics, gains = choose_topics(fitted, most, rng)
    with track("Finding where to start", show=show), Workers(threads) as workers:
        starts = workers.map(partial(quick_topics, fitted, topics, runs=_RUNS_A_START), seeds)

    model = _model(seen, topics, covariates)
    samplers = [
        JointSampler(model, fitted, start, seed=settings.seed, chain=chain)
        for chain, start in enumerate(starts)
    ]
    burn_in, first_half = settings.burn_in, settings.burn_in // 2
    with track("Sampling", burn_in + settings.samples, show=show) as advance:
        run = partial(_run, samplers, threads, advance)
        blind = run(Schedule(first_half, burn_in - first_half, chains), 0)
        for sampler in samplers:
            sampler.seen = seen
        means = run(Schedule(burn_in, settings.samples, chains), burn_in)

    found = [one.profiles() for one in means]
    agreement = recurrence([memberships(compared, one) for one in found])
    best = int(agreement.sum(axis=1).argmax())
    links, profiles = Links.from_held_out(held, blind[best].profiles()), found[best]
    stability = agreement[best] * links.coherent
    order = np.lexsort((-profiles.shares, stability < STABLE))
    return JointPosterior(
        profiles[order],
        np.array(means[best].proportions)[:, :, order],
        means[best].exceedance()[order],
        stability[order],
        links.concordance[order],
        links.p_values[order],
        gains,
    )


def _model(seen: Observations, topics: int, covariates: Floats) -> JointModel:
    """A topic's map and week follow those of all incidents unless its own say otherwise."""
    overall = EM(seen).overall
    hours = np.arange(WEEK)
    waves = [wave(n * hours * np.pi / 12) for n in (1, 2, 3) for wave in (np.cos, np.sin)]
    week = [*np.log(overall.hours), *waves, WEEKEND, *(WEEKEND * wave for wave in waves[:2])]
    return JointModel.from_observations(
        seen,
        topics,
        covariates=np.column_stack([np.log(overall.maps[0]), *covariates.T]),
        hour_covariates=np.column_stack(week) if seen.hours else None,
    )


@dataclass
class _Means:
    """Sums over the sweeps of one chain that are `observed`, and some draws of θ."""

    observed: range
    sums: dict[str, Floats] = field(default_factory=dict)
    above: Floats32 | int = 0
    proportions: list[Floats32] = field(default_factory=list)

    def add(self, sampler: JointSampler, sweep: int) -> None:
        now = sampler.profiles(averaged=True)
        for name, values in now.arrays().items():
            self.sums[name] = self.sums.get(name, np.float64(0)) + values
        self.above += (now.maps > np.einsum("k,kd->d", now.shares, now.maps)).astype(np.float32)
        if sweep in self.observed[:: -(-len(self.observed) // _KEPT_DRAWS)]:
            self.proportions.append(now.proportions.astype(np.float32))

    def profiles(self) -> Profiles:
        return Profiles(**{n: s / s.sum(axis=-1, keepdims=True) for n, s in self.sums.items()})

    def exceedance(self) -> Floats32:
        return np.asarray(self.above / len(self.observed), np.float32)


def _run(
    samplers: list[JointSampler],
    threads: int,
    advance: Callable[[int], None],
    schedule: Schedule,
    done: int,
) -> list[_Means]:
    """Run on from sweep `done`, and give each chain's means."""
    means = [_Means(schedule.observed) for _ in samplers]

    def observe(chain: int, sweep: int) -> None:
        means[chain].add(samplers[chain], sweep)

    run_chains(samplers, schedule, observe, threads, advance, done)
    return means

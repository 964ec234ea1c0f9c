"""Fit the topic model, and keep a summary whose size ignores the chains' length."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from crimetopics.arrays import Bools, Floats, Floats32
from crimetopics.forecast.window import Lead
from crimetopics.sampling import MapModel, MapSampler
from crimetopics.sampling.chains import Schedule, run_chains
from crimetopics.sampling.diagnostics import Diagnostic, diagnose
from crimetopics.sampling.walk import continue_walk, softmax

# Whole draws kept, over all chains.
DRAWS = 200


@dataclass(frozen=True)
class Topics:
    """One chain's mean topics, largest first. Chains find different ones, so they are not pooled.

    `stability` is each topic's mean correlation with its match in the other chains, after the map
    that all topics share is taken away. It is None with one chain or one topic.
    """

    maps: Floats  # [K, D]
    proportions: Floats  # [M, K]
    sizes: Floats  # [K]
    stability: Floats | None  # [K]


@dataclass(frozen=True)
class Posterior:
    """Thinned draws of η, the walk's last value and τ, and the mean of the last period's q.

    `effects` has draws of each covariate's w, averaged over the topics by their sizes.
    """

    maps: Floats32  # [S, K, D]
    last_walk: Floats  # [S, K]
    steadiness: Floats  # [S]
    latest: Floats  # [D]
    topics: Topics
    effects: dict[str, Floats]
    diagnostics: dict[str, Diagnostic]

    @property
    def converged(self) -> bool:
        """Whether every diagnostic passes."""
        return all(found.converged for found in self.diagnostics.values())

    def look_ahead(self, lead: Lead, rng: np.random.Generator) -> tuple[Floats, Floats32]:
        """The mean[D] and draws[S, D] of q, averaged over the periods to forecast."""
        weights = np.append(np.zeros(lead.gap), lead.weights)
        ahead = [
            np.average(continue_walk(last, steadiness, len(weights), rng), axis=0, weights=weights)
            for last, steadiness in zip(self.last_walk, self.steadiness, strict=True)
        ]
        draws = np.einsum("sk,skd->sd", np.array(ahead, np.float32), self.maps)
        now = np.einsum("sk,skd->d", softmax(self.last_walk).astype(np.float32), self.maps)
        # `latest` averages many more sweeps than are kept, so the draws only supply the change.
        mean = self.latest * draws.sum(axis=0, dtype=np.float64) / now
        return mean / mean.sum(), draws

    def gamma_shapes(self) -> Floats:
        """The shape of a gamma with the mean and variance of each cell's q in the last period."""
        draws = np.einsum("sk,skd->sd", softmax(self.last_walk), self.maps)
        return np.asarray(1 / np.maximum((draws / draws.mean(axis=0)).var(axis=0), 1e-6))


def sample_posterior(
    model: MapModel,
    schedule: Schedule,
    totals: Floats,
    watched: Bools,
    covariates: list[str],
    *,
    seed: int,
    threads: int,
    advance: Callable[[int], None],
) -> Posterior:
    """Run the chains. `totals[M]` sizes the topics; q's share in `watched` cells is diagnosed."""
    chains, topics, length = schedule.chains, model.topics, len(schedule.observed)
    samplers = [MapSampler(model, seed=seed, chain=chain) for chain in range(chains)]
    each = min(length, DRAWS // chains)
    slots = {(slot + 1) * length // each - 1: slot for slot in range(each)}

    maps = np.empty((chains, each, topics, model.cells), np.float32)
    last_walk, steadiness = np.empty((chains, each, topics)), np.empty((chains, each))
    mean_maps = np.zeros((chains, topics, model.cells))
    mean_proportions = np.zeros((chains, model.periods, topics))
    latest, traces = np.zeros((chains, model.cells)), np.empty((3, chains, length))
    effects = np.empty((len(covariates), chains, length))

    def observe(chain: int, observation: int) -> None:
        sampler = samplers[chain]
        shares, proportions = sampler.maps(), sampler.proportions()
        # einsum, unlike BLAS, sums in one order however many threads the machine offers.
        q = np.einsum("k,kd->d", proportions[-1], shares)
        mean_maps[chain] += shares
        mean_proportions[chain] += proportions / length
        latest[chain] += q
        traces[:, chain, observation] = sampler.smoothness, sampler.steadiness, q[watched].sum()
        sizes = np.average(proportions, axis=0, weights=totals)
        effects[:, chain, observation] = np.einsum("k,kp->p", sizes, sampler.effects)
        if (slot := slots.get(observation)) is not None:
            maps[chain, slot] = shares
            last_walk[chain, slot], steadiness[chain, slot] = sampler.walk[-1], sampler.steadiness

    run_chains(samplers, schedule, observe, threads, advance)

    diagnostics = dict(
        zip(("smoothness", "steadiness", "hotspot_share"), map(diagnose, traces), strict=True)
    )
    if topics == 1:  # The walk then has no effect.
        del diagnostics["steadiness"]
    if watched.all():  # The share is then 1.
        del diagnostics["hotspot_share"]
    mean_maps /= mean_maps.sum(axis=2, keepdims=True)
    return Posterior(
        maps.reshape(-1, topics, model.cells),
        last_walk.reshape(-1, topics),
        steadiness.ravel(),
        latest.sum(axis=0) / latest.sum(),
        _first_chains_topics(mean_maps, mean_proportions[0], totals),
        {name: draws.ravel() for name, draws in zip(covariates, effects, strict=True)},
        diagnostics,
    )


def _first_chains_topics(maps: Floats, proportions: Floats, totals: Floats) -> Topics:
    sizes = np.average(proportions, axis=0, weights=totals)
    order = np.argsort(-sizes, kind="stable")
    stability = topic_stability(maps)[order] if min(maps.shape) > 1 else None
    return Topics(maps[0, order], proportions[:, order], sizes[order], stability)


def topic_stability(maps: Floats) -> Floats:
    """How well each of the first chain's topics in maps[chain, K, D] recurs in the others."""
    roots = np.sqrt(maps)
    patterns = roots - roots.mean(axis=1, keepdims=True)
    patterns /= np.linalg.norm(patterns, axis=2, keepdims=True).clip(min=1e-300)
    likeness = np.einsum("kd,cjd->ckj", patterns[0], patterns[1:])
    matches = [pairs[linear_sum_assignment(pairs, maximize=True)] for pairs in likeness]
    return np.asarray(np.mean(matches, axis=0))

"""One chain of the joint model.

Given each incident's topic, the maps and the walk are those of the crime model, and take its
steps. So do the hours: a topic's week is one more map, whose cells are the 168 hours, each next to
the hours before and after it and to the same hour of the days before and after.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from crimetopics.arrays import Floats, Ints
from crimetopics.sampling.core.chains import Workers
from crimetopics.sampling.core.random import RandomSource, Step
from crimetopics.sampling.joint.assignment import Tallies, assign
from crimetopics.sampling.joint.em import CATEGORY_PRIOR, TERM_PRIOR
from crimetopics.sampling.joint.observations import WEEK, Observations, Profiles
from crimetopics.sampling.spatial.model import MapModel, MapState
from crimetopics.sampling.spatial.priors import Priors
from crimetopics.sampling.spatial.sampler import MapSampler

# δ and τ at the start. Both are low, since a chain grows smoother far sooner than it grows rougher.
_FIRST_PRECISIONS = 1.0, 20.0


@dataclass(frozen=True)
class JointModel:
    """What all chains share: the models of the maps and of the hours, and the Dirichlet priors."""

    places: MapModel
    hours: MapModel | None
    category_prior: float = CATEGORY_PRIOR
    term_prior: float = TERM_PRIOR

    @classmethod
    def from_observations(
        cls,
        seen: Observations,
        topics: int,
        *,
        covariates: Floats | None = None,
        hour_covariates: Floats | None = None,
        priors: Priors | None = None,
    ) -> Self:
        """Covariates [cell, P] and [hour, P] give the maps and the weeks their prior means."""
        ones = np.ones(len(seen), np.int64)
        counts = sparse.csr_array((ones, (seen.period, seen.cell)), (seen.periods, seen.cells))
        places = MapModel(
            counts, seen.adjacency, topics=topics, priors=priors, covariates=covariates
        )
        if not seen.hours:
            return cls(places, None)
        apart = (np.arange(WEEK) - np.arange(WEEK)[:, None]) % WEEK
        week = sparse.csr_array(1.0 * np.isin(apart, [1, 24, WEEK - 24, WEEK - 1]))
        counts = sparse.csr_array(np.bincount(seen.first_hour, minlength=WEEK)[None])
        return cls(
            places, MapModel(counts, week, topics=topics, priors=priors, covariates=hour_covariates)
        )


class JointSampler:
    """One chain, from the topics `start`. The incidents that it has `seen` may be changed."""

    def __init__(
        self, model: JointModel, seen: Observations, start: Profiles, *, seed: int, chain: int = 0
    ) -> None:
        self.model, self.seen = model, seen
        # The chain, its maps and its hours each have random numbers of their own.
        self._random = RandomSource(seed, 3 * chain)
        self._rng, self._sweeps = self._random.generator(Step.SCALARS), 0
        walk = np.log(start.proportions)
        self.places = _started(model.places, start.maps, walk, seed, 3 * chain + 1)
        self.hours = model.hours and _started(
            model.hours, start.hours, walk[:1], seed, 3 * chain + 2
        )
        self.categories, self.terms = start.categories, start.terms
        self._shapes = start.categories, start.terms
        self.topic = np.zeros(len(seen), np.int64)

    def profiles(self, *, averaged: bool = False) -> Profiles:
        """Where the chain is. If `averaged`, φ and ω are their means given the assignments."""
        proportions = self.places.proportions()
        sizes = np.bincount(self.seen.period, minlength=len(proportions)) if averaged else None
        categories, terms = self._shapes if averaged else (self.categories, self.terms)
        return Profiles(
            np.average(proportions, axis=0, weights=sizes),
            proportions,
            self.places.maps().astype(float),
            categories / categories.sum(axis=1, keepdims=True),
            self.hours.maps().astype(float) if self.hours else np.empty((len(terms), 0)),
            terms / terms.sum(axis=1, keepdims=True),
        )

    def sweep(self, workers: Workers) -> None:
        """Draw each incident's topic and any hour that is in doubt, and then all else."""
        self._sweeps += 1
        now, stream = self.profiles(), self._random.stream(Step.ASSIGN, self._sweeps)
        self.topic, tallies = assign(self.seen, now, stream, workers)
        self.places.move_maps(tallies.by_cell, workers)
        self.places.move_proportions(tallies.by_period)
        if self.hours:
            self.hours.move_maps(
                _draw_hours(self.seen, self.topic, tallies, now.hours, self._rng), workers
            )
        self._shapes = (
            tallies.by_category.T + self.model.category_prior,
            tallies.by_term.T + self.model.term_prior,
        )
        # Gamma variates are Dirichlet ones once `profiles` has scaled them.
        self.categories, self.terms = (self._rng.standard_gamma(s) + 1e-30 for s in self._shapes)


def _started(model: MapModel, maps: Floats, walk: Floats, seed: int, chain: int) -> MapSampler:
    """A chain at these maps and this walk."""
    fields = np.log(maps)
    fields -= fields.mean(axis=1, keepdims=True)
    effects = np.zeros((len(maps), 0 if model.design is None else len(model.design.covariates)))
    state = MapState(fields.astype(np.float32), walk, effects, *_FIRST_PRECISIONS)
    return MapSampler(model, seed=seed, chain=chain, start=state)


def _draw_hours(
    seen: Observations, topic: Ints, tallies: Tallies, hours: Floats, rng: np.random.Generator
) -> Floats:
    """counts[hour, K]. An incident with an interval is given one of its hours, by its topic's ψ."""
    spans, vague = seen.spans[1], seen.vague
    counts = spans.T @ (tallies.by_span * (np.diff(spans.indptr) == 1)[:, None])
    # Each topic's week comes twice, so that an interval may run past Sunday.
    passed = np.r_[0, np.cumsum(np.tile(hours, 2), dtype=float)]
    first = topic[vague] * 2 * WEEK + seen.first_hour[vague]
    low, high = passed[first], passed[first + seen.length[vague]]
    drawn = np.searchsorted(passed, low + rng.random(len(low)) * (high - low), "right") - 1
    np.add.at(counts, (drawn % WEEK, topic[vague]), 1.0)
    return np.asarray(counts)

"""Weigh each incident's topics, and share the incidents out or draw one topic for each.

A topic's weight is θ[period] · η[cell] · φ[category] · Σ ψ[hours of the span] · Π ω[term]^weight.
"""

from collections.abc import Collection, Iterator
from typing import NamedTuple, Self

import numpy as np
from numpy import float32 as f32

from crimetopics.arrays import Floats, Floats32, Indices, Ints
from crimetopics.sampling.core.chains import Workers
from crimetopics.sampling.core.fast_math import exp32, log32
from crimetopics.sampling.core.jit import kernel
from crimetopics.sampling.core.random import Stream, uniform
from crimetopics.sampling.core.simd import (
    LANES,
    count_below,
    last,
    load,
    repeat,
    running_sum,
    store,
)
from crimetopics.sampling.joint.observations import (
    CATEGORY,
    HOURS,
    PERIOD,
    PLACE,
    VIEWS,
    WORDS,
    Observations,
    Profiles,
)
from crimetopics.sampling.spatial.assignment import in_lanes

# Incidents whose weights are held at once. They should fit the second-level cache.
_BLOCK = 4096
# No chance is taken to be less, so that a product of four is a normal single-precision number.
_LEAST = 1e-9


class Tallies(NamedTuple):
    """Each topic's incidents, as [value, K]. Those of terms are weighted."""

    by_period: Floats
    by_cell: Floats
    by_category: Floats
    by_span: Floats
    by_term: Floats

    @classmethod
    def from_tables(cls, seen: Observations, by_row: Floats, by_term: Floats) -> Self:
        """From a table with the rows of `Observations.borders`."""
        by_period, by_cell, by_category, by_span = np.split(by_row, seen.borders[:-1])
        return cls(by_period, by_cell, by_category[:-1], by_span, by_term)


class _Weigher:
    """Weighs blocks of incidents by some of their views."""

    def __init__(self, seen: Observations, profiles: Profiles, using: Collection[str]) -> None:
        self._seen, self.topics = seen, len(profiles)
        self.width = self.topics + -self.topics % LANES
        table = np.ones((seen.borders[-1], self.topics), f32)
        by_period, by_cell, by_category, by_span = np.split(table, seen.borders[:-1])
        by_period[:] = profiles.proportions if PERIOD in using else profiles.shares
        if PLACE in using:
            by_cell[:] = profiles.maps.T
        if CATEGORY in using:
            by_category[:-1] = profiles.categories.T
        if HOURS in using and seen.hours:
            by_span[:] = seen.spans[1] @ profiles.hours.T
        logs = np.log(np.maximum(profiles.terms.T.astype(f32), _LEAST)) * (WORDS in using)
        self._given = in_lanes(np.maximum(table, _LEAST)), in_lanes(logs), self.topics

    def __call__(self, first: int) -> tuple[Floats32, Floats32]:
        """The flat memberships[n, width] and the log likelihoods[n] of the block from `first`."""
        size = min(_BLOCK, len(self._seen) - first)
        members, fits = np.empty(size * self.width, f32), np.empty(size, f32)
        _weigh(first, *self._seen.packed, *self._given, members, fits)
        return members, fits

    def __iter__(self) -> Iterator[tuple[int, Floats32, Floats32]]:
        return ((first, *self(first)) for first in range(0, len(self._seen), _BLOCK))


def memberships(seen: Observations, profiles: Profiles, using: Collection[str] = VIEWS) -> Floats32:
    """The chance [N, K] that each incident is of each topic, given these of its views."""
    weigher, chances = _Weigher(seen, profiles, using), np.empty((len(seen), len(profiles)), f32)
    for first, members, fits in weigher:
        chances[first : first + _BLOCK] = members.reshape(len(fits), -1)[:, : len(profiles)]
    return chances


def log_likelihoods(seen: Observations, profiles: Profiles) -> Floats:
    """Each incident's, given its period."""
    return np.concatenate([fits for *_, fits in _Weigher(seen, profiles, VIEWS)], dtype=float)


def share_out(seen: Observations, profiles: Profiles) -> tuple[Tallies, float]:
    """The tallies that are expected, and the mean log likelihood."""
    weigher, total = _Weigher(seen, profiles, VIEWS), 0.0
    tables = [np.zeros((n, weigher.width), f32) for n in (seen.borders[-1], seen.terms.shape[1])]
    for first, members, fits in weigher:
        _add_shares(first, *seen.packed, members, weigher.width, *(t.ravel() for t in tables))
        total += fits.sum(dtype=float)
    by_row, by_term = (table[:, : len(profiles)].astype(float) for table in tables)
    return Tallies.from_tables(seen, by_row, by_term), total / len(seen)


def assign(
    seen: Observations, profiles: Profiles, stream: Stream, workers: Workers
) -> tuple[Ints, Tallies]:
    """Draw each incident's topic, and count."""
    weigher, topic = _Weigher(seen, profiles, VIEWS), np.empty(len(seen), np.int64)

    def draw(first: int) -> None:
        _draw(first, weigher(first)[0], weigher.topics, stream, topic[first : first + _BLOCK])

    workers.map(draw, range(0, len(seen), _BLOCK))
    by_row, by_term = (
        np.zeros((n, len(profiles))) for n in (seen.borders[-1], seen.terms.shape[1])
    )
    _count(*seen.packed, topic, by_row, by_term)
    return topic, Tallies.from_tables(seen, by_row, by_term)


@kernel
def _weigh(
    first: int,
    rows: Indices,
    starts: Indices,
    terms: Indices,
    weights: Floats32,
    table: Floats32,
    log_terms: Floats32,
    topics: int,
    members: Floats32,
    fits: Floats32,
) -> None:
    """Tables are flat, with each row filled with zeros to whole lanes."""
    width, tops = topics + -topics % LANES, np.zeros(len(fits), f32)
    rows, starts = rows[4 * first :], starts[first:]
    members[:] = 1
    if len(terms):
        for i in range(len(fits)):
            for k in range(0, width, LANES):
                logs = repeat(0)
                for j in range(starts[i], starts[i + 1]):
                    logs += repeat(weights[j]) * load(log_terms, terms[j] * width + k)
                store(members, i * width + k, logs)
            top = members[i * width]
            for k in range(1, topics):
                top = max(top, members[np.uint64(i * width + k)])
            for k in range(i * width, (i + 1) * width, LANES):
                store(members, k, load(members, k) - repeat(top))
            tops[i] = top
        for j in range(len(members)):
            members[j] = exp32(members[j])

    for i in range(len(fits)):
        m, d = rows[4 * i] * width, rows[4 * i + 1] * width
        c, h = rows[4 * i + 2] * width, rows[4 * i + 3] * width
        total = repeat(0)
        for k in range(0, width, LANES):
            rest = load(table, m + k) * load(table, d + k) * load(table, c + k) * load(table, h + k)
            weight = rest * load(members, i * width + k)
            store(members, i * width + k, weight)
            total += weight
        fits[i] = last(running_sum(total))
    for i in range(len(fits)):
        scale = repeat(f32(1) / fits[i])
        for k in range(i * width, (i + 1) * width, LANES):
            store(members, k, load(members, k) * scale)
    for i in range(len(fits)):
        fits[i] = log32(fits[i]) + tops[i]


@kernel
def _add_shares(
    first: int,
    rows: Indices,
    starts: Indices,
    terms: Indices,
    weights: Floats32,
    members: Floats32,
    width: int,
    by_row: Floats32,
    by_term: Floats32,
) -> None:
    rows, starts = rows[4 * first :], starts[first:]
    for i in range(len(members) // width):
        for k in range(0, width, LANES):
            shares = load(members, i * width + k)
            for view in range(4):
                at = rows[4 * i + view] * width + k
                store(by_row, at, load(by_row, at) + shares)
            for j in range(starts[i], starts[i + 1]):
                at = terms[j] * width + k
                store(by_term, at, load(by_term, at) + repeat(weights[j]) * shares)


@kernel
def _draw(first: int, members: Floats32, topics: int, stream: Stream, topic: Ints) -> None:
    width, targets = topics + -topics % LANES, np.empty(len(topic), f32)
    for i in range(len(topic)):
        targets[i] = uniform(stream, first + i, 0)
    for i in range(len(topic)):
        passed, before = 0, repeat(0)
        for k in range(i * width, (i + 1) * width, LANES):
            running = running_sum(load(members, k)) + before
            passed += count_below(running, repeat(targets[i]))
            before = repeat(last(running))
        topic[i] = min(passed, topics - 1)


@kernel
def _count(
    rows: Indices,
    starts: Indices,
    terms: Indices,
    weights: Floats32,
    topic: Ints,
    by_row: Floats,
    by_term: Floats,
) -> None:
    for i in range(len(topic)):
        k = np.uint64(topic[i])
        for view in range(4):
            by_row[rows[4 * i + view], k] += 1
        for j in range(starts[i], starts[i + 1]):
            by_term[terms[j], k] += weights[j]

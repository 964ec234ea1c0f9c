"""Documents as the text samplers take them, and the counts of topics for each term."""

import hashlib
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
from numpy import float32 as f32
from scipy import sparse

from crimetopics.arrays import Floats32, Indices, Ints, Shorts
from crimetopics.sampling.core.fast_math import log32
from crimetopics.sampling.core.jit import inline, kernel
from crimetopics.sampling.core.mixture import empirical_weight
from crimetopics.sampling.core.simd import LANES

OWN, BACKGROUND, FIRST_TOPIC = 0, 1, 2
# Kernels fetch the list of the token this far ahead.
AHEAD = 3


class Documents(NamedTuple):
    """One entry to a token, in order of document and then term."""

    starts: Ints
    terms: Indices
    empirical: Floats32

    @classmethod
    def from_counts(cls, counts: sparse.csr_array, lam: float) -> Self:
        """Expand counts[document, term], whose indices are sorted."""
        lengths, repeats = np.asarray(counts.sum(axis=1), np.int64), counts.data
        each = empirical_weight(1 / np.maximum(lengths, 1), lam).astype(np.float32)
        weights = np.repeat(each, np.diff(counts.indptr))
        weights *= repeats
        return cls(
            np.concatenate([[0], np.cumsum(lengths)]),
            np.repeat(counts.indices.astype(np.uint32), repeats),
            np.repeat(weights, repeats),
        )


def random_keys(counts: sparse.csr_array, seed: int) -> Indices:
    """A key[M, 2] for each document, which depends on the seed and its own counts alone."""
    rows = (
        np.array([counts.indices[a:b], counts.data[a:b]], "<i8") for a, b in pairwise(counts.indptr)
    )
    digests = (
        hashlib.blake2b(b"%d:" % seed + row.tobytes(), digest_size=8).digest() for row in rows
    )
    return np.frombuffer(b"".join(digests), "<u4").reshape(-1, 2).astype(np.uint32)


class Routes(NamedTuple):
    """The priors of a document's routes.

    With `special`, each document infers its own part (SW: Chemudugunta, Smyth and Steyvers, NIPS
    2006) under the priors ν (`route_prior`) and σ (`special_prior`). With `background` too, a
    distribution shared by all documents is a third route (SWB). Otherwise the own part is the
    document's empirical distribution, with the fixed weight λ.

    Beside that empirical part, a `background_mass` above 0 adds a fixed background. Its share of
    a document's other tokens has the prior Beta(background_mass, topic_mass).
    """

    topics: int
    terms: int
    alpha: float
    special: bool = False
    background: bool = False
    route_prior: float = 0.3
    special_prior: float = 1e-4
    background_mass: float = 0.0
    topic_mass: float = 0.0


@inline
def fixed_weights(
    routes: Routes, topical: f32, shared: f32, empirical: f32, chance: f32
) -> tuple[f32, f32]:
    """The weights of the empirical part and the fixed background, as in `special_weights`."""
    scale = topical + f32(routes.topics * routes.alpha)
    if not routes.background_mass:
        return empirical * scale, f32(0)
    odds = (shared + f32(routes.background_mass)) / (topical + f32(routes.topic_mass))
    return empirical * scale * (f32(1) + odds), chance * scale * odds


@inline
def special_weights(
    routes: Routes, topical: float, own: float, own_of_term: float, shared: float, chance: float
) -> tuple[float, float]:
    """The own and background weights in SW and SWB, where topic k has (n_k + α) η[k, d].

    The document has `topical`, `own` and `shared` other tokens on each route. `chance` is the
    term's in the background.
    """
    nu, sigma = routes.route_prior, routes.special_prior
    scale = (topical + routes.topics * routes.alpha) / (topical + nu)
    special = scale * (own + nu) * (own_of_term + sigma) / (own + sigma * routes.terms)
    return special, scale * (shared + nu) * chance if routes.background else 0.0


class TermLists(NamedTuple):
    """The counts G[k, d], kept as a short list of topics for each term.

    A term's list starts at `starts[d]`. Its first two slots count its tokens on the routes that are
    not topics: the document's own part (route K) and the background (route K + 1). Then come
    `sizes[d]` topics, and zeros up to a whole number of lanes. Each token knows its slot, so moving
    it needs no search. An emptied slot stays until it is reused or rebuilt.
    """

    starts: Indices
    sizes: Indices
    routes: Shorts
    counts: Floats32

    @classmethod
    def empty(cls, frequencies: Ints, topics: int) -> Self:
        """Room for every term's tokens to be spread as thinly as they can be."""
        room = FIRST_TOPIC + -(-np.clip(frequencies, 1, topics) // LANES) * LANES
        starts = (np.cumsum(room) - room).astype(np.uint32)
        routes = np.zeros(room.sum(), np.uint16)
        routes[starts + OWN], routes[starts + BACKGROUND] = topics, topics + 1
        return cls(starts, np.zeros_like(starts), routes, np.zeros(len(routes), np.float32))

    @classmethod
    def with_all_topics(cls, terms: int, topics: int) -> Self:
        """Lists without tokens, in which every topic has its slot already."""
        lists = cls.empty(np.full(terms, topics), topics)
        lists.routes.reshape(terms, -1)[:, FIRST_TOPIC:][:, :topics] = np.arange(topics)
        lists.sizes[:] = topics
        return lists


@inline
def slot_for(lists: TermLists, term: int, topic: int) -> int:
    """The topic's slot in the term's list. If it has none, an empty one becomes its own."""
    start = np.int64(lists.starts[term])
    end = free = start + FIRST_TOPIC + lists.sizes[term]
    for place in range(np.uint64(start + FIRST_TOPIC), np.uint64(end)):
        if lists.routes[place] == topic:
            return int(np.int64(place) - start)
        free = min(free, np.int64(place) if lists.counts[place] == 0 else end)
    lists.routes[free] = topic
    lists.sizes[term] += free == end
    return int(free - start)


@kernel
def fill(lists: TermLists, terms: Indices, routes: Shorts, slots: Shorts, topics: int) -> None:
    """Put every token into empty lists, and note its slot."""
    for i in range(len(terms)):
        route = routes[i]
        slots[i] = slot_for(lists, terms[i], route) if route < topics else route - topics
        lists.counts[lists.starts[terms[i]] + slots[i]] += 1


@kernel
def close_gaps(lists: TermLists, terms: Indices, slots: Shorts) -> None:
    """Take the empty slots out of every list."""
    moved = np.empty(len(lists.routes), np.uint16)
    for term in range(len(lists.starts)):
        start, kept = lists.starts[term], 0
        for slot in range(FIRST_TOPIC + lists.sizes[term]):
            route, count = lists.routes[start + slot], lists.counts[start + slot]
            lists.counts[start + slot] = 0
            lists.routes[start + kept], lists.counts[start + kept] = route, count
            moved[start + slot] = kept
            kept += (count > 0) | (slot < FIRST_TOPIC)
        lists.sizes[term] = kept - FIRST_TOPIC
    for i in range(len(terms)):
        slots[i] = moved[lists.starts[terms[i]] + slots[i]]


@kernel
def add_to(table: Floats32, lists: TermLists, scales: Floats32) -> None:
    """Add each count, times its route's scale, to table[D, K + 2]."""
    for term in range(len(lists.starts)):
        start = lists.starts[term]
        for place in range(start, start + FIRST_TOPIC + lists.sizes[term]):
            route = lists.routes[place]
            table[term, route] += lists.counts[place] * scales[route]


@kernel
def sum_of_count_log_count(lists: TermLists) -> float:
    """Σ G log G over topics and terms."""
    total = 0.0
    for term in range(len(lists.starts)):
        for count in lists.counts[lists.starts[term] + FIRST_TOPIC :][: lists.sizes[term]]:
            total += count * log32(max(count, np.float32(1)))
    return total

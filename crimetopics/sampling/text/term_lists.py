"""The counts G[k, d], kept as a list of topics for each term."""

from typing import NamedTuple, Self

import numpy as np
from numba import int64 as i64
from numpy import float32 as f32
from numpy import uint64 as u64

from crimetopics.arrays import Floats, Floats32, Indices, Ints, Shorts
from crimetopics.sampling.core.fast_math import log32
from crimetopics.sampling.core.jit import inline, kernel
from crimetopics.sampling.core.simd import LANES

OWN, BACKGROUND, PRIOR, CHANCE, CAP, FIRST_TOPIC = range(6)
SIZE = PRIOR
HEAD = 2 * LANES
TAIL = FIRST_TOPIC + HEAD


class TermLists(NamedTuple):
    """All that a token needs of its term lies together, in slots from `starts[d]` on.

    slot         routes                counts
    OWN          K                     the term's tokens in their documents' own parts
    BACKGROUND   K + 1                 its tokens in the background
    SIZE, PRIOR  the topics listed     γ[d]
    CHANCE                             its chance in the fixed background
    CAP                                no count in the tail is larger
    FIRST_TOPIC  a topic k, and so on  G[k, d]

    Dense lists hold every topic, in order. Sparse ones hold only those that have tokens, and then
    zeros. Their first HEAD topics are the commonest, as of the last tidying; the rest are the tail.
    """

    starts: Indices
    routes: Shorts
    counts: Floats32

    @classmethod
    def empty(
        cls, topics: int, gamma: Floats, background: Floats | Floats32, longest: Ints | None
    ) -> Self:
        """Sparse lists with room for longest[D] topics each, or else dense ones."""
        if longest is None:
            room = np.full(len(gamma), FIRST_TOPIC + topics)
        else:
            room = FIRST_TOPIC + np.maximum(-(-np.minimum(longest, topics) // LANES) * LANES, HEAD)
        starts, size = (np.cumsum(room) - room).astype(np.uint32), room.sum() + LANES
        routes, counts = np.full(size, topics, np.uint16), np.zeros(size, np.float32)
        routes[starts + BACKGROUND], routes[starts + SIZE] = topics + 1, 0
        counts[starts + PRIOR], counts[starts + CHANCE] = gamma, background
        if longest is None:
            table = routes[:-LANES].reshape(len(gamma), -1)
            table[:, SIZE], table[:, FIRST_TOPIC:] = topics, np.arange(topics)
        return cls(starts, routes, counts)


@inline
def dense_start(term: np.uint32, topics: int) -> int:
    """`starts[term]` of dense lists, without waiting for memory."""
    return int(i64(term) * (FIRST_TOPIC + topics))


@inline
def dense_slot(route: int, topics: int) -> int:
    """The route's slot in a dense list."""
    return route + FIRST_TOPIC if route < topics else route - topics


@inline
def sparse_slot(routes: Shorts, start: int, topic: int) -> int:
    """The topic's slot in the sparse list at `start`, to which it is added if it is missing."""
    end = FIRST_TOPIC + int(routes[u64(start + SIZE)])
    for slot in range(FIRST_TOPIC, end):
        if routes[u64(start + slot)] == topic:
            return slot
    routes[u64(start + end)] = topic
    routes[u64(start + SIZE)] += 1
    return end


@inline
def remove(routes: Shorts, counts: Floats32, start: int, slot: int) -> None:
    """Take an empty slot out of the sparse list at `start`, and put the last in its place."""
    routes[u64(start + SIZE)] -= 1
    place, last = u64(start + slot), u64(start + FIRST_TOPIC + routes[u64(start + SIZE)])
    routes[place], counts[place] = routes[last], counts[last]
    routes[last], counts[last] = routes[u64(start + OWN)], f32(0)


@kernel
def fill(
    lists: TermLists, terms: Indices, routes: Shorts, slots: Shorts, topics: int, dense: bool
) -> None:
    """Count each token in its term's list, and note its slot."""
    for i in range(len(terms)):
        start, route = i64(lists.starts[terms[i]]), i64(routes[i])
        if dense or route >= topics:
            slots[i] = dense_slot(route, topics)
        else:
            slots[i] = sparse_slot(lists.routes, start, route)
        lists.counts[start + slots[i]] += 1


@kernel
def tidy(lists: TermLists, first: int, end: int) -> None:
    """Bring the commonest topics of these terms' sparse lists into the head, and cap the tail."""
    starts, routes, counts = lists
    for term in range(first, end):
        start, cap = i64(starts[term]), f32(0)
        head, tail = u64(start + FIRST_TOPIC), u64(start + TAIL)
        least = f32(0)  # No count in the head is smaller.
        for place in range(tail, head + routes[start + SIZE]):
            if counts[place] > least:
                rarest: int | u64 = head
                for other in range(head, tail):
                    rarest = other if counts[other] < counts[rarest] else rarest
                least = counts[rarest]
                if counts[place] > least:
                    routes[place], routes[rarest] = routes[rarest], routes[place]
                    counts[place], counts[rarest] = least, counts[place]
            cap = max(cap, counts[place])
        counts[start + CAP] = cap


@kernel
def add_to(table: Floats32, lists: TermLists, scales: Floats32) -> None:
    """Add each count, times its route's scale, to table[D, K + 2]."""
    for term in range(len(lists.starts)):
        start = i64(lists.starts[term])
        for first, size in (OWN, 2), (FIRST_TOPIC, i64(lists.routes[start + SIZE])):
            for place in range(u64(start + first), u64(start + first + size)):
                route = lists.routes[place]
                table[term, route] += lists.counts[place] * scales[route]


@kernel
def sum_of_count_log_count(lists: TermLists) -> float:
    """Σ G log G over topics and terms."""
    total, counts = 0.0, lists.counts
    # One long loop vectorises where many short ones do not, so other slots come off after.
    for place in range(len(counts)):
        total += counts[place] * log32(max(counts[place], f32(1)))
    for term in range(len(lists.starts)):
        for slot in range(FIRST_TOPIC):
            count = counts[u64(lists.starts[term] + slot)]
            total -= count * log32(max(count, f32(1)))
    return total

"""Find the connected runs of street that together expect most, each within a limit of length.

The exact problem is NP-hard. Routes are grown from the densest segments and taken one after
another. A large neighbourhood search (Shaw 1998) then takes up a few at a time, and keeps any
better ones that grow in their place.
"""

from dataclasses import dataclass

import numpy as np

from crimetopics.arrays import Bools, Floats, Ints
from crimetopics.hotspots.patrol_areas import CellGraph, PatrolSize
from crimetopics.sampling.core.jit import kernel

# In a full search and in a quick one: the seeds for each route wanted, and how many segments ahead
# a route looks, so that it can cross quiet streets to a busy one.
_FULL, _QUICK = (30, 5), (5, 2)
# The rounds of the search for better routes, and those added for each route.
_ROUNDS, _ROUNDS_EACH = 100, 20
# A round takes up at most so many routes, and tries so many seeds for each new one.
_TAKEN_UP, _TRIES = 3, 3
# It sees the values through log-normal noise, which repeats after a prime number of segments.
_NOISE, _CYCLE = 0.4, 101


def best_routes(
    graph: CellGraph,
    values: Floats,
    support: Floats,
    seeds: Ints,
    top: int,
    limits: PatrolSize,
    quick: bool,
) -> list[Ints]:
    """Up to `top` routes that share no segment, and whose `support` each adds up to 1 or more."""
    each, steps = _QUICK if quick else _FULL
    # Whole numbers add up exactly, so rounding cannot prefer a route to itself in another order.
    values = np.rint(values * (2**32 / (values.max() or 1)))
    seeds = seeds[support[seeds] > 0]
    seeds = seeds[np.argsort(-values[seeds] / graph.sizes[seeds], stable=not quick)]
    search = _Search(graph, values, support, limits, steps, np.zeros(len(values), bool))
    routes = search.take_best(seeds[: each * top], top)
    routes += search.take_best(seeds[each * top :], top - len(routes))
    return routes if quick or not routes else search.improve(routes, seeds[: each * top], top)


@dataclass(frozen=True)
class _Search:
    """A network, and which of its segments are `taken` by the routes so far."""

    graph: CellGraph
    values: Floats
    support: Floats
    limits: PatrolSize
    steps: int
    taken: Bools

    def take_best(self, seeds: Ints, top: int) -> list[Ints]:
        """Taking a route can only spoil the others, so just the best is grown again to check it."""
        routes: list[Ints] = []
        if not top or not len(seeds):
            return routes
        totals = self._grow(seeds)[1]
        while len(routes) < top and totals[index := totals.argmax()] >= 0:
            route, (totals[index],) = self._grow(seeds[[index]])
            if len(route) and totals[index] >= totals.max():
                routes.append(route)
                self.taken[route] = True
        return routes

    def improve(self, routes: list[Ints], seeds: Ints, top: int) -> list[Ints]:
        """Routes that expect at least as much. The same network and values give the same ones."""
        rng, centres = np.random.default_rng(0), self.graph.centres
        for _ in range(_ROUNDS + _ROUNDS_EACH * len(routes)):
            places = centres[[route[0] for route in routes]]
            away = np.hypot(*(places - places[rng.integers(len(routes))]).T)
            nearest = np.argsort(away, kind="stable")[: rng.integers(_TAKEN_UP) + 1]
            given_up = nearest[away[nearest] <= 2 * self.limits.most].tolist()
            old = np.concatenate([routes[index] for index in given_up])
            self.taken[old], new = False, list[Ints]()
            noise = rng.lognormal(0, _NOISE * rng.random(), _CYCLE)
            for _ in range(len(given_up) + (len(routes) < top)):
                starts = old[rng.integers(len(old), size=rng.integers(_TRIES) + 1)]
                starts = np.append(starts, rng.choice(seeds)) if new else starts
                route = self._grow(starts, noise)[0]
                self.taken[route] = True
                new.append(route)
            grown = np.concatenate(new)
            if self.values[grown].sum() > self.values[old].sum():
                kept = [route for index, route in enumerate(routes) if index not in given_up]
                routes = kept + [route for route in new if len(route)]
            else:
                self.taken[grown] = False
                self.taken[old] = True
        return routes

    def _grow(self, seeds: Ints, noise: Floats | None = None) -> tuple[Ints, Floats]:
        noise = np.ones(1) if noise is None else noise
        return _grow_each(
            self.graph, self.values, self.support, seeds, self.taken, self.limits, self.steps, noise
        )


@kernel
def _grow_each(
    graph: CellGraph,
    values: Floats,
    support: Floats,
    seeds: Ints,
    taken: Bools,
    limits: PatrolSize,
    steps: int,
    noise: Floats,
) -> tuple[Ints, Floats]:
    """The best of the seeds' routes, and each one's total, which is -1 if it has no route.

    A route adds the densest path of up to `steps` segments that leads from it, until none fits.
    The paths are found breadth first. The `queue` starts with the route's own segments, and for
    each later one `before`, `hops`, `gain` and `cost` describe the path that ends in it.
    """
    sizes, _, starts, neighbours = graph
    queue, before = np.empty(len(values), np.int64), np.empty(len(values), np.int64)
    gain, cost = np.empty(len(values)), np.empty(len(values))
    hops = np.full(len(values), -1, np.int16)
    best_route, best_total, totals = seeds[:0].copy(), -1.0, np.full(len(seeds), -1.0)
    for index, seed in enumerate(seeds):
        count, length, total, evidence = 0, 0.0, 0.0, 0.0
        last = -1 if taken[seed] or sizes[seed] > limits.most else seed
        before[seed] = -1
        while last >= 0:
            while last >= 0 and hops[last] != 0:
                queue[count], hops[last], gain[last], cost[last] = last, 0, 0, 0
                count, length = count + 1, length + sizes[last]
                total, evidence = total + values[last], evidence + support[last]
                last = before[last]

            # Streets that expect nothing are added only to reach the least length.
            head, end, last, densest = 0, count, -1, -1.0 if length < limits.least else 0.0
            while head < end:
                here, head = queue[head], head + 1
                if hops[here] and gain[here] > densest * cost[here]:
                    last, densest = here, gain[here] / cost[here]
                if hops[here] == steps:
                    continue
                for other in neighbours[starts[here] : starts[here + 1]]:
                    spent, reached = cost[here] + sizes[other], 0 <= hops[other] <= hops[here]
                    if taken[other] or reached or length + spent > limits.most:
                        continue
                    won = gain[here] + values[other] * noise[other % len(noise)]
                    if hops[other] < 0:
                        queue[end], end = other, end + 1
                    elif won * cost[other] <= gain[other] * spent:
                        continue
                    before[other], hops[other] = here, hops[here] + 1
                    gain[other], cost[other] = won, spent
            for other in queue[count:end]:
                hops[other] = -1
        for member in queue[:count]:
            hops[member] = -1
        if count and length >= limits.least and evidence >= 1:
            totals[index] = total
            if total > best_total:
                best_route, best_total = queue[:count].copy(), total
    return best_route, totals

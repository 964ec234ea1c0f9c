"""Grow compact patrol areas from the densest cells, and take the best one after another."""

from typing import NamedTuple, Self

import numpy as np

from crimetopics.arrays import Bools, Floats, Ints
from crimetopics.cells.base import Cells, Measure
from crimetopics.sampling.core.jit import kernel

# No piece's centre lies farther from the area's than this many radii of the largest compact area.
_REACH = 1.4
# A quick search starts from so many of the densest pieces for each area wanted. In London that
# finds 99% of what a full search does, in a fifth of the time.
_SEEDS = 20


class CellGraph(NamedTuple):
    """Pieces of cells: sizes[n], centres[n, 2], and each one's neighbours in its district."""

    sizes: Floats
    centres: Floats
    starts: Ints
    neighbours: Ints

    @classmethod
    def from_cells(cls, cells: Cells) -> Self:
        """In the arrays that compiled code takes."""
        starts, neighbours = cells.adjacency.indptr, cells.adjacency.indices
        centres = np.ascontiguousarray(cells.centres)
        return cls(cells.size, centres, starts.astype(np.int64), neighbours.astype(np.int64))


class PatrolSize(NamedTuple):
    """A patrol area's least and most size, as the cells' are given, and the radius of the most."""

    least: float
    most: float
    squared_radius: float

    @classmethod
    def from_units(cls, least: float, most: float, measure: Measure) -> Self:
        """From km² or km."""
        least, most = least * measure.scale, most * measure.scale
        return cls(least, most, measure.squared_radius(most))


def best_areas(
    graph: CellGraph,
    values: Floats,
    support: Floats,
    seeds: Ints,
    top: int,
    limits: PatrolSize,
    quick: bool,
) -> list[Ints]:
    """Up to `top` areas that do not overlap, and whose `support` each adds up to 1 or more."""
    sizes = graph.sizes[seeds]
    seeds = seeds[np.argsort(-values[seeds] / sizes, kind="stable")]
    average = values[seeds].sum() / sizes.sum()
    tried = seeds[: _SEEDS * top if quick else None]
    found = _take_best(graph, values, support, tried, top, limits, average)
    if len(found) < top and len(tried) < len(seeds) and support[seeds].any():
        found = _take_best(graph, values, support, seeds[support[seeds] > 0], top, limits, average)
    return list(found)


@kernel
def _take_best(
    graph: CellGraph,
    values: Floats,
    support: Floats,
    seeds: Ints,
    top: int,
    limits: PatrolSize,
    average: float,
) -> list[Ints]:
    """Taking an area can only spoil the others, so just the best is grown again to check it."""
    taken, links = np.zeros(len(values), np.bool_), np.zeros(len(values), np.int64)
    totals, found = np.full(len(seeds), np.inf), [seeds[:0].copy() for _ in range(0)]
    for index, seed in enumerate(seeds):
        pieces = _grow(graph, values, seed, taken, links, limits, average)
        totals[index] = values[pieces].sum() if support[pieces].sum() >= 1 else -1
    while len(found) < top and totals.max() >= 0:
        index = int(totals.argmax())
        pieces = _grow(graph, values, seeds[index], taken, links, limits, average)
        totals[index] = values[pieces].sum() if support[pieces].sum() >= 1 else -1
        if totals[index] >= max(totals.max(), 0):
            found.append(pieces)
            for piece in pieces:
                taken[piece] = True
    return found


@kernel
def _grow(
    graph: CellGraph,
    values: Floats,
    seed: int,
    taken: Bools,
    links: Ints,
    limits: PatrolSize,
    average: float,
) -> Ints:
    """The pieces of the area around `seed`, or none if it cannot reach the least size.

    The next piece is the densest, allowing for how snugly it fits and how near it lies. Beyond the
    least size it must be denser than the district's `average`, or fill a gap. `links` counts each
    piece's neighbours in the area, and is left at zero.
    """
    sizes, centres, starts, neighbours = graph
    least, most, squared_radius = limits
    members, met = [seed for _ in range(0)], [seed]
    size, x, y = 0.0, 0.0, 0.0
    best = -1 if taken[seed] or sizes[seed] > most else seed
    while best >= 0:
        members.append(best)
        size += sizes[best]
        x += (centres[best, 0] - x) * sizes[best] / size
        y += (centres[best, 1] - y) * sizes[best] / size
        links[best] = -len(links)
        for other in neighbours[starts[best] : starts[best + 1]]:
            if links[other] == 0:
                met.append(other)
            links[other] += 1

        best, best_score = -1, 0.0
        for piece in met:
            if links[piece] < 0 or taken[piece] or size + sizes[piece] > most:
                continue
            density = values[piece] / sizes[piece]
            snug = links[piece] / (starts[piece + 1] - starts[piece])
            away = ((centres[piece, 0] - x) ** 2 + (centres[piece, 1] - y) ** 2) / squared_radius
            wanted = size < least or density >= average or snug > 0.5
            score = (density + average) * snug / (1 + away)
            if wanted and away <= _REACH**2 and score > best_score:
                best, best_score = piece, score
    for piece in met:
        links[piece] = 0
    return np.array(members if size >= least else members[:0], np.int64)

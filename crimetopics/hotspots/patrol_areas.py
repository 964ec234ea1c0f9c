"""Grow compact patrol areas from the densest ground, and take the best one after another."""

from typing import NamedTuple

import numpy as np

from crimetopics.arrays import Bools, Floats, Ints
from crimetopics.sampling.core.jit import kernel

# No piece's centre lies farther from the area's than this many radii of a disc of the most size.
_REACH = 1.4
# A quick search starts from so many of the densest pieces for each area wanted. In London that
# finds 99% of what a full search does, in a fifth of the time.
_SEEDS = 20


class CellGraph(NamedTuple):
    """Pieces of ground: areas[n], centres[n, 2], and each one's neighbours in its district."""

    areas: Floats
    centres: Floats
    starts: Ints
    neighbours: Ints


def best_areas(
    terrain: CellGraph,
    values: Floats,
    seeds: Ints,
    top: int,
    size: tuple[float, float],
    quick: bool,
) -> list[Ints]:
    """Up to `top` areas that do not overlap, each of `size` m², given one district's pieces."""
    areas = terrain.areas[seeds]
    seeds = seeds[np.argsort(-values[seeds] / areas, kind="stable")]
    average = values[seeds].sum() / areas.sum()
    for tried in seeds[: _SEEDS * top if quick else None], seeds:
        found = _take_best(terrain, values, tried, top, *size, average)
        if len(found) == top or len(tried) == len(seeds):
            break
    return list(found)


@kernel
def _take_best(
    terrain: CellGraph,
    values: Floats,
    seeds: Ints,
    top: int,
    least: float,
    most: float,
    average: float,
) -> list[Ints]:
    """Taking an area can only spoil the others, so just the best is grown again to check it."""
    taken, links = np.zeros(len(values), np.bool_), np.zeros(len(values), np.int64)
    worth, found = np.full(len(seeds), np.inf), [seeds[:0].copy() for _ in range(0)]
    for index, seed in enumerate(seeds):
        pieces = _grow(terrain, values, seed, taken, links, least, most, average)
        worth[index] = values[pieces].sum() if len(pieces) else -1
    while len(found) < top and worth.max() >= 0:
        index = int(worth.argmax())
        pieces = _grow(terrain, values, seeds[index], taken, links, least, most, average)
        worth[index] = values[pieces].sum() if len(pieces) else -1
        if len(pieces) and worth[index] >= worth.max():
            found.append(pieces)
            for piece in pieces:
                taken[piece] = True
    return found


@kernel
def _grow(
    terrain: CellGraph,
    values: Floats,
    seed: int,
    taken: Bools,
    links: Ints,
    least: float,
    most: float,
    average: float,
) -> Ints:
    """The pieces of the area around `seed`, or none if it cannot reach the least size.

    The next piece is the densest, allowing for how snugly it fits and how near it lies. Beyond the
    least size it must be denser than the district's `average`, or fill a gap. `links` counts each
    piece's neighbours in the area, and is left at zero.
    """
    areas, centres, starts, neighbours = terrain
    members, met = [seed for _ in range(0)], [seed]
    size, x, y, radius = 0.0, 0.0, 0.0, most / np.pi
    best = -1 if taken[seed] or areas[seed] > most else seed
    while best >= 0:
        members.append(best)
        size += areas[best]
        x += (centres[best, 0] - x) * areas[best] / size
        y += (centres[best, 1] - y) * areas[best] / size
        links[best] = -len(links)
        for other in neighbours[starts[best] : starts[best + 1]]:
            if links[other] == 0:
                met.append(other)
            links[other] += 1

        best, best_score = -1, 0.0
        for piece in met:
            if links[piece] < 0 or taken[piece] or size + areas[piece] > most:
                continue
            density = values[piece] / areas[piece]
            snug = links[piece] / (starts[piece + 1] - starts[piece])
            away = ((centres[piece, 0] - x) ** 2 + (centres[piece, 1] - y) ** 2) / radius
            wanted = size < least or density >= average or snug > 0.5
            score = (density + average) * snug / (1 + away)
            if wanted and away <= _REACH**2 and score > best_score:
                best, best_score = piece, score
    for piece in met:
        links[piece] = 0
    return np.array(members if size >= least else members[:0], np.int64)

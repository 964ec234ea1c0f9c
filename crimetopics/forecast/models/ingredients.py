"""The maps that the blend mixes. Each is made from a past alone, and sums to 1."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from crimetopics.arrays import Floats
from crimetopics.forecast.models.past import Past
from crimetopics.forecast.periods import YEAR_DAYS

# In days. A history of months or weeks does without those shorter than its periods.
_HALF_LIVES, _RECENT = (2, 7, 30, 183, math.inf), 91
# Kernels' widths in metres, and neighbourhoods' reaches in steps from cell to cell.
_WIDTHS, _WIDEST, _REACHES = (100, 400), 1600, (2, 12)
# How many incidents a cell needs before its own recent record counts as much as its expectation.
_CREDIBLE = (1, 5)


class Ingredient(NamedTuple):
    """A map, the family that it is reported under, and its name within that."""

    family: str
    name: str
    shares: Floats


def ingredients(past: Past, topical: Floats, half_lives: list[float]) -> list[Ingredient]:
    """Every map, given the topic model's and the half-lives that the rehearsal can resolve."""
    lives = [life for life in _HALF_LIVES if life in half_lives]
    found = [
        ("topic model", "", topical),
        *_own(past, lives),
        *_seasons(past),
        *_other_incidents(past, topical),
        *_drift(past, topical, lives[:-1]),
        ("uniform", "", past.uniform),
    ]
    return [Ingredient(family, name, past.shares(values)) for family, name, values in found]


def _over(half_life: float) -> str:
    return "all time" if math.isinf(half_life) else f"half-life {half_life:g} days"


def _own(past: Past, lives: list[float]) -> Iterator[tuple[str, str, Floats]]:
    for life in lives:
        yield "past counts", _over(life), past.own(life)
        for width in _WIDTHS:
            yield "kernel density", f"{width} m, {_over(life)}", past.own(life, width)
    yield "kernel density", f"{_WIDEST} m, {_over(183)}", past.own(183, _WIDEST)


def _seasons(past: Past) -> Iterator[tuple[str, str, Floats]]:
    """Counts at the same time of earlier years and, for days, on the same days of the week."""
    unit = past.history.calendar.unit
    lags = np.subtract.outer(np.array(past.targets), np.arange(past.end)) * unit.days
    likeness = np.exp(2 * np.cos(2 * np.pi * lags / YEAR_DAYS)) * (lags > YEAR_DAYS / 2)
    all_time = past.own(math.inf)
    same_season = past.weighted(likeness.sum(axis=0))
    yield "season", "time of year", same_season if same_season.any() else all_time
    if unit.name == "day":
        yield "season", "day of the week", past.weighted((lags % 7 == 0).sum(axis=0) * 1.0)


def _other_incidents(past: Past, topical: Floats) -> Iterator[tuple[str, str, Floats]]:
    """Other categories, and the places at which anything is recorded at all."""
    history, everything = past.history, past.timeline.everything
    long_run, recent = (past.faded(everything, life) for life in (math.inf, _RECENT))
    for name, counts in past.timeline.others.items():
        yield "other categories", name, past.faded(counts, math.inf)
    if history.others:
        lately, usually = recent @ history.to_cells, long_run @ history.to_cells
        yield "other categories", f"all, {_over(_RECENT)}", lately
        expected = usually * lately.sum() / usually.sum()
        yield (
            "topic model with drift",
            "as all categories have",
            topical * (lately + 3) / (expected + 3),
        )

    # A root counts ten addresses with one incident for more than one address with ten.
    addresses = np.sqrt(long_run) @ history.to_cells
    yield "addresses", _over(math.inf), addresses
    yield "addresses", _over(_RECENT), np.sqrt(recent) @ history.to_cells
    yield "addresses", "number", (long_run > 0) * 1.0 @ history.to_cells
    for name, values in _at_local_rates(past, addresses, [_RECENT, math.inf]):
        yield "addresses", f"at the rate {name}", values


def _drift(past: Past, topical: Floats, lives: list[float]) -> Iterator[tuple[str, str, Floats]]:
    """The topic model's map, moved towards what each cell or neighbourhood has had lately."""
    for life in lives:
        lately = past.in_cells(life)
        expected = topical * lately.sum()
        for credible in _CREDIBLE:
            name = f"single cells against {credible} incidents, {_over(life)}"
            yield (
                "topic model with drift",
                name,
                topical * (lately + credible) / (expected + credible),
            )
    for name, values in _at_local_rates(past, topical, lives):
        yield "topic model with drift", name, values


def _at_local_rates(
    past: Past, carrier: Floats, half_lives: list[float]
) -> Iterator[tuple[str, Floats]]:
    """A map, scaled so that each neighbourhood gets as many incidents as it has had."""
    maps = [past.shares(carrier), *map(past.own, half_lives)]
    for reach in range(1, max(_REACHES) + 1):
        maps = [past.timeline.around @ values for values in maps]
        if reach in _REACHES:
            for life, came in zip(half_lives, maps[1:], strict=True):
                rates = came / (maps[0] + 1e-3 / len(carrier))
                yield f"within {reach} cells, {_over(life)}", carrier * rates

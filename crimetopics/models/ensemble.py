"""The default forecast: the paper's mixture of topics and empirical maps, carried forward in time.

Sparse and busy cells have weights of their own, since a busy cell's own record says more. A cell
lies between the two by its count so far.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from crimetopics.arrays import Floats, Floats32
from crimetopics.counts.space_time import SpaceTimeCounts
from crimetopics.incidents.periods import YEAR_DAYS, ForecastWindow
from crimetopics.models.base import Outlook
from crimetopics.models.features import LaggedCounts
from crimetopics.models.stacking import fit_weights
from crimetopics.models.topic.fitting import fit_topics, sample, update_topics
from crimetopics.models.topic.posterior import Posterior
from crimetopics.models.topic.settings import TopicSettings
from crimetopics.models.validation import PredictiveDispersion, RollingValidation

# In days. A history of months or weeks does without those shorter than its periods.
_HALF_LIVES, _RECENT = (2, 7, 30, 183, math.inf), 91
# Kernels' widths in metres, and neighbourhoods' reaches in steps from cell to cell.
_WIDTHS, _WIDEST, _REACHES = (100, 400), 1600, (2, 12)
# How many incidents a cell needs before its own recent record counts as much as its expectation.
_CREDIBLE = (1, 5)

# A cell with this many incidents is half sparse and half busy.
_HALF_BUSY = 3
_STEPS = 200
# The folds' maps are needed twice. Those beyond so many numbers are made again.
_MOST_KEPT = 25_000_000
# The rehearsal's topic model only informs the weights, so this burn-in and these samples will do.
_BRIEF = 100, 200
# It is fitted again once late and revised records have changed this share of its incidents.
_REVISED = 0.02


class Component(NamedTuple):
    """A map, the family that it is reported under, and its name within that."""

    family: str
    name: str
    shares: Floats


def components(past: LaggedCounts, topical: Floats, half_lives: list[float]) -> list[Component]:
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
    return [Component(family, name, past.shares(values)) for family, name, values in found]


def _over(half_life: float) -> str:
    return "all time" if math.isinf(half_life) else f"half-life {half_life:g} days"


def _own(past: LaggedCounts, lives: list[float]) -> Iterator[tuple[str, str, Floats]]:
    for life in lives:
        yield "past counts", _over(life), past.own(life)
        for width in _WIDTHS:
            yield "kernel density", f"{width} m, {_over(life)}", past.own(life, width)
    yield "kernel density", f"{_WIDEST} m, {_over(183)}", past.own(183, _WIDEST)


def _seasons(past: LaggedCounts) -> Iterator[tuple[str, str, Floats]]:
    """Counts at the same time of earlier years and, for days, on the same days of the week."""
    unit = past.history.calendar.unit
    lags = np.subtract.outer(np.array(past.targets), np.arange(past.end)) * unit.days
    likeness = np.exp(2 * np.cos(2 * np.pi * lags / YEAR_DAYS)) * (lags > YEAR_DAYS / 2)
    all_time = past.own(math.inf)
    same_season = past.weighted(likeness.sum(axis=0))
    yield "season", "time of year", same_season if same_season.any() else all_time
    if unit.name == "day":
        yield "season", "day of the week", past.weighted((lags % 7 == 0).sum(axis=0) * 1.0)


def _other_incidents(past: LaggedCounts, topical: Floats) -> Iterator[tuple[str, str, Floats]]:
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


def _drift(
    past: LaggedCounts, topical: Floats, lives: list[float]
) -> Iterator[tuple[str, str, Floats]]:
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
    past: LaggedCounts, carrier: Floats, half_lives: list[float]
) -> Iterator[tuple[str, Floats]]:
    """A map, scaled so that each neighbourhood gets as many incidents as it has had."""
    maps = [past.shares(carrier), *map(past.own, half_lives)]
    for reach in range(1, max(_REACHES) + 1):
        maps = [past.timeline.around @ values for values in maps]
        if reach in _REACHES:
            for life, came in zip(half_lives, maps[1:], strict=True):
                rates = came / (maps[0] + 1e-3 / len(carrier))
                yield f"within {reach} cells, {_over(life)}", carrier * rates


@dataclass(frozen=True)
class Ensemble:
    """The topic model and the maps of `components`, with weights fitted in a rehearsal.

    `earlier` is the topic model's map at the rehearsal's start, and `certainty` the shape of a
    gamma with each cell's posterior mean and variance.
    """

    rehearsal: RollingValidation
    earlier: Floats
    certainty: Floats
    posterior: Posterior

    @classmethod
    def fit(
        cls, history: SpaceTimeCounts, rehearsal: RollingValidation, settings: TopicSettings
    ) -> Self:
        """Fit the topic model to all periods, and then to those before the rehearsal."""
        return cls._rehearsed(rehearsal, settings, fit_topics(history, settings))

    def update(self, history: SpaceTimeCounts, settings: TopicSettings) -> Self:
        """Go on sampling. The earlier fit serves for as long as its rehearsal does."""
        rehearsal = self.rehearsal.continued(history)
        posterior = update_topics(self.posterior, history, settings)
        before, now = (one.history.totals[: one.cut] for one in (self.rehearsal, rehearsal))
        if len(before) == len(now) and np.abs(now - before).sum() <= _REVISED * now.sum():
            return replace(self, rehearsal=rehearsal, posterior=posterior)
        return self._rehearsed(rehearsal, settings, posterior)

    @classmethod
    def _rehearsed(
        cls, rehearsal: RollingValidation, settings: TopicSettings, posterior: Posterior
    ) -> Self:
        brief = replace(settings, topics=len(posterior.topics.sizes)).trial(*_BRIEF)
        before = rehearsal.history.before(rehearsal.cut)
        earlier, certainty = sample(before, brief, "Rehearsing on the last periods", draws=1)
        return cls(rehearsal, earlier.latest, certainty, posterior)

    def outlook(self, lead: ForecastWindow, rng: np.random.Generator) -> Outlook:
        """Fit the weights for this lead, and mix."""
        stage = self.rehearsal.stage(lead)

        def rehearsed(past: LaggedCounts) -> Floats32:
            return _stacked(components(past, self._brought_up_to_date(past), stage.half_lives))

        values, exposures, kept = [], [], {}
        for index, fold in enumerate(stage.folds):
            maps, gates, hit = rehearsed(fold.past), _gates(fold.past), np.flatnonzero(fold.counts)
            values.append((gates[:, None, hit] * maps[:, hit]).reshape(2 * len(maps), -1))
            exposures.append(_placed(gates, maps).ravel() * fold.counts.sum())
            if (index + 1) * maps.size <= _MOST_KEPT:
                kept[index] = maps
        counts = np.concatenate([fold.counts[fold.counts > 0] for fold in stage.folds])
        flat, _ = fit_weights(np.hstack(values), counts, np.sum(exposures, axis=0), _STEPS)
        weights = flat.reshape(2, -1)

        def mixed(past: LaggedCounts, maps: Floats32) -> Floats:
            by_gate = np.einsum("gj,jd->gd", weights.astype(np.float32), maps)
            return past.shares((_gates(past) * by_gate).sum(axis=0, dtype=np.float64))

        forecasts = [
            mixed(fold.past, kept.pop(index) if index in kept else rehearsed(fold.past))
            for index, fold in enumerate(stage.folds)
        ]
        present = stage.present
        parts = components(present, self.posterior.look_ahead(lead, rng)[0], stage.half_lives)
        shares = mixed(present, maps := _stacked(parts))
        draws = PredictiveDispersion.fit(stage.folds, forecasts).draw(
            shares, present.history.mesh.size, rng
        )
        placed = weights * _placed(_gates(present), maps)
        return Outlook(shares, draws, {"weights": _describe(parts, placed)})

    def _brought_up_to_date(self, past: LaggedCounts) -> Floats:
        """The earlier topic map after the incidents since, taking each cell's rate as a gamma.

        That stands in for fitting the topic model again at every origin.
        """
        since = past.history.counts[self.rehearsal.cut : past.end].sum(axis=0)
        rates = (self.certainty + since) / (self.certainty / self.earlier + since.sum())
        return past.shares(rates)


def _stacked(parts: list[Component]) -> Floats32:
    return np.array([part.shares for part in parts], np.float32)


def _gates(past: LaggedCounts) -> Floats32:
    """How sparse and how busy each cell is: two rows that sum to 1."""
    count = past.in_cells(math.inf)
    busy = count / (count + _HALF_BUSY)
    return np.array([1 - busy, busy], np.float32)


def _placed(gates: Floats32, maps: Floats32) -> Floats:
    """Each map's share in sparse cells, and in busy ones."""
    return np.asarray(np.einsum("gd,jd->gj", gates, maps), np.float64)


def _describe(parts: list[Component], placed: Floats) -> list[dict[str, Any]]:
    """The share of the forecast's incidents that each map places: in all, and in either kind."""
    overall, (sparse, busy) = (
        placed.sum(axis=0) / placed.sum(),
        placed / placed.sum(axis=1)[:, None],
    )
    return [
        {
            "family": parts[j].family,
            "map": parts[j].name or parts[j].family,
            "weight": float(overall[j]),
            "in_sparse_cells": float(sparse[j]),
            "in_busy_cells": float(busy[j]),
        }
        for j in np.argsort(-overall, kind="stable")
    ]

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
from crimetopics.incidents.periods import YEAR_DAYS
from crimetopics.io.archive import Stored
from crimetopics.memory import release_memory_if_large
from crimetopics.models.covariates import Layer
from crimetopics.models.dispersion import PredictiveDispersion
from crimetopics.models.features import LaggedCounts
from crimetopics.models.prediction import ForecastWindow, Prediction
from crimetopics.models.stacking import fit_weights
from crimetopics.models.topic.fitting import TopicFitting
from crimetopics.models.topic.posterior import Posterior
from crimetopics.models.validation import RollingValidation, ValidationFolds, first_held_back
from crimetopics.settings.forecast import ModelSettings
from crimetopics.threads import meanwhile

# In days. Months and weeks do without those shorter than their periods.
_HALF_LIVES, _RECENT = (2, 7, 30, 183, math.inf), 91
# Kernels' widths in metres, and neighbourhoods' reaches in steps from cell to cell.
_WIDTHS, _WIDEST, _REACHES = (100, 400), 1600, (2, 12)
# How many incidents a cell needs before its own recent record counts as much as its expectation.
_CREDIBLE = (1, 5)
_DRIFT = "topic model with drift"

# A cell with this many incidents is half sparse and half busy.
_HALF_BUSY = 3
_STEPS = 200
# The folds' maps are needed twice. Those beyond so many numbers are made again.
_MOST_KEPT = 25_000_000
# The validation's topic model only informs the weights, so this burn-in and these samples will do.
_BRIEF = 100, 200
# It is fitted again once late and revised records have changed this share of its incidents.
_REVISED = 0.02


@dataclass(frozen=True)
class Ensemble:
    """The topic model and the maps of `_components`, with weights fitted on the last periods."""

    name: str
    fitting: TopicFitting

    @classmethod
    def from_settings(cls, name: str, settings: ModelSettings, layers: list[Layer]) -> Self:
        """The user's settings are those of its topic model."""
        return cls(name, replace(TopicFitting.from_settings(settings, layers), blended=True))

    def describe(self) -> dict[str, Any]:
        """The settings, for a summary."""
        return self.fitting.describe()

    def fit(self, data: SpaceTimeCounts, *, seed: int) -> "FittedEnsemble":
        """Fit the topic model to all periods, and then to those before the validation."""
        fitting, cut = replace(self.fitting, seed=seed), first_held_back(data)
        posterior, cells = meanwhile(lambda: fitting.fit(data), lambda: data.cells_before(cut))
        validation = RollingValidation(data, cut, cells)
        return FittedEnsemble.from_posterior(fitting, validation, posterior)

    def from_dict(self, stored: Stored, data: SpaceTimeCounts, *, seed: int) -> "FittedEnsemble":
        """The fitted model that gave `stored`."""
        earlier = stored["rehearsal"]
        return FittedEnsemble(
            replace(self.fitting, seed=seed),
            RollingValidation.from_dict(earlier, data),
            earlier["shares"],
            earlier["certainty"],
            Posterior.from_dict(stored["posterior"]),
        )


@dataclass(frozen=True)
class FittedEnsemble:
    """The topic model's `posterior`, and its `earlier` map at the start of the validation.

    `certainty` is the shape of a gamma with each cell's posterior mean and variance in that map.
    """

    fitting: TopicFitting
    validation: RollingValidation
    earlier: Floats
    certainty: Floats
    posterior: Posterior

    @classmethod
    def from_posterior(
        cls, fitting: TopicFitting, validation: RollingValidation, posterior: Posterior
    ) -> Self:
        """Add a brief fit to the periods before the validation."""
        brief, before = fitting.trial(posterior, *_BRIEF), validation.data.before(validation.cut)
        earlier, certainty = brief.sample(before, "Validating on the last periods", draws=1)
        return cls(fitting, validation, earlier.latest, certainty, posterior)

    def update(self, data: SpaceTimeCounts) -> Self:
        """Go on sampling. The earlier fit serves for as long as its validation does."""
        validation = self.validation.continued(data)
        posterior = self.fitting.update(self.posterior, data)
        before, now = (one.data.totals[: one.cut] for one in (self.validation, validation))
        if len(before) == len(now) and np.abs(now - before).sum() <= _REVISED * now.sum():
            return replace(self, validation=validation, posterior=posterior)
        return self.from_posterior(self.fitting, validation, posterior)

    def to_dict(self) -> Stored:
        """For a model's file."""
        earlier = self.validation.to_dict() | {"shares": self.earlier, "certainty": self.certainty}
        return {"posterior": self.posterior.to_dict(), "rehearsal": earlier}

    def predict(self, window: ForecastWindow, rng: np.random.Generator) -> Prediction:
        """Fit the weights for a forecast so far ahead, and mix."""
        split = self.validation.split(window)
        present, half_lives = split.present, split.half_lives
        weights, dispersion = self._learn(split)
        del split  # Its folds would add to the peak of memory.
        release_memory_if_large()
        parts, maps = _components(present, self.posterior.look_ahead(window, rng)[0], half_lives)
        shares = _mixed(weights, present, maps)
        draws = dispersion.draw(shares, present.data.cells.size, rng)
        placed = weights * _placed(_gates(present), maps)
        return Prediction.from_shares(shares, draws, details={"weights": _describe(parts, placed)})

    def _learn(self, split: ValidationFolds) -> tuple[Floats, PredictiveDispersion]:
        """The weights[gate, map] that forecast the folds best, and how far those forecasts err."""

        def maps_at(past: LaggedCounts) -> Floats32:
            return _components(past, self._brought_up_to_date(past), split.half_lives)[1]

        values, exposures, kept = [], [], {}
        for index, fold in enumerate(split.folds):
            maps, gates, hit = maps_at(fold.past), _gates(fold.past), fold.hit
            values.append((gates[:, None, hit] * maps[:, hit]).reshape(2 * len(maps), -1))
            exposures.append(_placed(gates, maps).ravel() * fold.counts.sum())
            if (index + 1) * maps.size <= _MOST_KEPT:
                kept[index] = maps
        joined = np.hstack(values)
        del values
        release_memory_if_large()
        flat, _ = fit_weights(joined, split.counts, np.sum(exposures, axis=0), _STEPS)
        weights = flat.reshape(2, -1)
        del joined
        forecasts = [
            _mixed(weights, fold.past, kept.pop(index) if index in kept else maps_at(fold.past))
            for index, fold in enumerate(split.folds)
        ]
        return weights, PredictiveDispersion.fit(split.folds, forecasts)

    def _brought_up_to_date(self, past: LaggedCounts) -> Floats:
        """The earlier topic map after the incidents since, taking each cell's rate as a gamma.

        That stands in for fitting the topic model again at every origin.
        """
        since = past.data.counts[self.validation.cut : past.end].sum(axis=0)
        rates = (self.certainty + since) / (self.certainty / self.earlier + since.sum())
        return past.shares(rates)


def _mixed(weights: Floats, past: LaggedCounts, maps: Floats32) -> Floats:
    by_gate = np.einsum("gj,jd->gd", weights.astype(np.float32), maps)
    return past.shares((_gates(past) * by_gate).sum(axis=0, dtype=np.float64))


class _Component(NamedTuple):
    """The family that a map is reported under, and its name within that."""

    family: str
    name: str


def _components(
    past: LaggedCounts, topical: Floats, half_lives: list[float]
) -> tuple[list[_Component], Floats32]:
    """Every map[j, cell], given the topic model's and the half-lives that validation resolves."""
    lives = [life for life in _HALF_LIVES if life in half_lives]
    addresses = _addresses(past, math.inf)
    found = [
        ("topic model", "", topical),
        *_past_counts(past, lives),
        *_seasons(past),
        *_other_categories(past, topical),
        ("addresses", _over(math.inf), addresses),
        ("addresses", _over(_RECENT), _addresses(past, _RECENT)),
        ("addresses", "number", _addresses(past, math.inf, np.sign)),
        *_drift(past, topical, lives[:-1]),
        *_at_local_rates(past, addresses, topical, lives[:-1]),
        ("uniform", "", past.uniform),
    ]
    maps = np.empty((len(found), len(topical)), np.float32)
    for row, (_, _, values) in zip(maps, found, strict=True):
        row[:] = past.shares(values)
    return [_Component(family, name) for family, name, _ in found], maps


def _over(half_life: float) -> str:
    return "all time" if math.isinf(half_life) else f"half-life {half_life:g} days"


def _past_counts(past: LaggedCounts, lives: list[float]) -> Iterator[tuple[str, str, Floats]]:
    for life in lives:
        yield "past counts", _over(life), past.decayed(life)
        for width in _WIDTHS:
            yield "kernel density", f"{width} m, {_over(life)}", past.decayed(life, width)
    yield "kernel density", f"{_WIDEST} m, {_over(183)}", past.decayed(183, _WIDEST)


def _seasons(past: LaggedCounts) -> Iterator[tuple[str, str, Floats]]:
    """Counts at the same time of earlier years and, for days, on the same days of the week."""
    unit = past.data.calendar.unit
    lags = np.subtract.outer(np.array(past.targets), np.arange(past.end)) * unit.days
    likeness = np.exp(2 * np.cos(2 * np.pi * lags / YEAR_DAYS)) * (lags > YEAR_DAYS / 2)
    all_time = past.decayed(math.inf)
    same_season = past.weighted(likeness.sum(axis=0))
    yield "season", "time of year", same_season if same_season.any() else all_time
    if unit.name == "day":
        yield "season", "day of the week", past.weighted((lags % 7 == 0).sum(axis=0) * 1.0)


def _other_categories(past: LaggedCounts, topical: Floats) -> Iterator[tuple[str, str, Floats]]:
    series = past.series
    for name, counts in series.auxiliary.items():
        yield "other categories", name, past.faded(counts, math.inf)
    if series.auxiliary:
        lately, usually = (
            series.summed(past.faded(series.everything, life)) for life in (_RECENT, math.inf)
        )
        yield "other categories", f"all, {_over(_RECENT)}", lately
        expected = usually * lately.sum() / usually.sum()
        yield _DRIFT, "as all categories have", topical * (lately + 3) / (expected + 3)


def _addresses(past: LaggedCounts, half_life: float, worth: np.ufunc = np.sqrt) -> Floats:
    """The places at which anything is recorded at all.

    A root counts ten addresses with one incident for more than one address with ten.
    """
    return past.series.summed(worth(past.faded(past.series.everything, half_life)))


def _drift(
    past: LaggedCounts, topical: Floats, lives: list[float]
) -> Iterator[tuple[str, str, Floats]]:
    """The topic model's map, moved towards what each cell has had lately."""
    for life in lives:
        lately = past.in_cells(life)
        expected = topical * lately.sum()
        for credible in _CREDIBLE:
            name = f"single cells against {credible} incidents, {_over(life)}"
            yield _DRIFT, name, topical * (lately + credible) / (expected + credible)


def _at_local_rates(
    past: LaggedCounts, addresses: Floats, topical: Floats, lives: list[float]
) -> Iterator[tuple[str, str, Floats]]:
    """Both maps, scaled so that each neighbourhood gets as many incidents as it has had."""
    carriers = [
        ("addresses", "at the rate within", addresses, [_RECENT, math.inf]),
        (_DRIFT, "within", topical, lives),
    ]
    every = [_RECENT, math.inf, *lives]
    maps = [past.shares(addresses), past.shares(topical), *map(past.decayed, every)]
    for reach, averaged in zip(_REACHES, past.series.averaged(maps, _REACHES), strict=True):
        had = dict(zip(every, averaged[len(carriers) :], strict=True))
        for (family, how, carrier, own), carried in zip(carriers, averaged, strict=False):
            scale = carrier / (carried + 1e-3 / len(carrier))
            for life in own:
                yield family, f"{how} {reach} cells, {_over(life)}", scale * had[life]


def _gates(past: LaggedCounts) -> Floats32:
    """How sparse and how busy each cell is: two rows that sum to 1."""
    count = past.in_cells(math.inf)
    busy = count / (count + _HALF_BUSY)
    return np.array([1 - busy, busy], np.float32)


def _placed(gates: Floats32, maps: Floats32) -> Floats:
    """Each map's share in sparse cells, and in busy ones."""
    return np.asarray(np.einsum("gd,jd->gj", gates, maps), np.float64)


def _describe(parts: list[_Component], placed: Floats) -> list[dict[str, Any]]:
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

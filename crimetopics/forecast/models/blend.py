"""The default forecast: the paper's mixture of topics and empirical maps, carried forward in time.

Sparse and busy cells have weights of their own, since a busy cell's own record says more. A cell
lies between the two by its count so far.
"""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from crimetopics.arrays import Floats, Floats32
from crimetopics.forecast.history import History
from crimetopics.forecast.models.fitting import fit_topics, sample, update_topics
from crimetopics.forecast.models.ingredients import Ingredient, ingredients
from crimetopics.forecast.models.mixing import fit_weights
from crimetopics.forecast.models.outlook import Outlook
from crimetopics.forecast.models.past import Past
from crimetopics.forecast.models.posterior import Posterior
from crimetopics.forecast.models.rehearsal import Rehearsal
from crimetopics.forecast.models.settings import TopicSettings
from crimetopics.forecast.models.spread import Spread
from crimetopics.forecast.window import Lead

# A cell with this many incidents is half sparse and half busy.
_HALF_BUSY = 3
_STEPS = 200
# The folds' maps are needed twice. Those beyond so many numbers are made again.
_MOST_KEPT = 25_000_000
# The rehearsal's topic model only informs the weights, so this burn-in and these samples will do.
_BRIEF = 100, 200
# It is fitted again once late and revised records have changed this share of its incidents.
_REVISED = 0.02


@dataclass(frozen=True)
class Blend:
    """The topic model and the maps of `ingredients`, with weights fitted in a rehearsal.

    `earlier` is the topic model's map at the rehearsal's start, and `certainty` the shape of a
    gamma with each cell's posterior mean and variance.
    """

    rehearsal: Rehearsal
    earlier: Floats
    certainty: Floats
    posterior: Posterior

    @classmethod
    def fit(cls, history: History, rehearsal: Rehearsal, settings: TopicSettings) -> Self:
        """Fit the topic model to all periods, and then to those before the rehearsal."""
        return cls._rehearsed(rehearsal, settings, fit_topics(history, settings))

    def update(self, history: History, settings: TopicSettings) -> Self:
        """Go on sampling. The earlier fit serves for as long as its rehearsal does."""
        rehearsal = self.rehearsal.continued(history)
        posterior = update_topics(self.posterior, history, settings)
        before, now = (one.history.totals[: one.cut] for one in (self.rehearsal, rehearsal))
        if len(before) == len(now) and np.abs(now - before).sum() <= _REVISED * now.sum():
            return replace(self, rehearsal=rehearsal, posterior=posterior)
        return self._rehearsed(rehearsal, settings, posterior)

    @classmethod
    def _rehearsed(
        cls, rehearsal: Rehearsal, settings: TopicSettings, posterior: Posterior
    ) -> Self:
        brief = replace(settings, topics=len(posterior.topics.sizes)).trial(*_BRIEF)
        before = rehearsal.history.before(rehearsal.cut)
        earlier, certainty = sample(before, brief, "Rehearsing on the last periods", draws=1)
        return cls(rehearsal, earlier.latest, certainty, posterior)

    def outlook(self, lead: Lead, rng: np.random.Generator) -> Outlook:
        """Fit the weights for this lead, and mix."""
        stage = self.rehearsal.stage(lead)

        def rehearsed(past: Past) -> Floats32:
            return _stacked(ingredients(past, self._brought_up_to_date(past), stage.half_lives))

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

        def mixed(past: Past, maps: Floats32) -> Floats:
            by_gate = np.einsum("gj,jd->gd", weights.astype(np.float32), maps)
            return past.shares((_gates(past) * by_gate).sum(axis=0, dtype=np.float64))

        forecasts = [
            mixed(fold.past, kept.pop(index) if index in kept else rehearsed(fold.past))
            for index, fold in enumerate(stage.folds)
        ]
        present = stage.present
        parts = ingredients(present, self.posterior.look_ahead(lead, rng)[0], stage.half_lives)
        shares = mixed(present, maps := _stacked(parts))
        draws = Spread.fit(stage.folds, forecasts).draw(shares, present.history.mesh.areas, rng)
        placed = weights * _placed(_gates(present), maps)
        return Outlook(shares, draws, {"weights": _describe(parts, placed)})

    def _brought_up_to_date(self, past: Past) -> Floats:
        """The earlier topic map after the incidents since, taking each cell's rate as a gamma.

        That stands in for fitting the topic model again at every origin.
        """
        since = past.history.counts[self.rehearsal.cut : past.end].sum(axis=0)
        rates = (self.certainty + since) / (self.certainty / self.earlier + since.sum())
        return past.shares(rates)


def _stacked(parts: list[Ingredient]) -> Floats32:
    return np.array([part.shares for part in parts], np.float32)


def _gates(past: Past) -> Floats32:
    """How sparse and how busy each cell is: two rows that sum to 1."""
    count = past.in_cells(math.inf)
    busy = count / (count + _HALF_BUSY)
    return np.array([1 - busy, busy], np.float32)


def _placed(gates: Floats32, maps: Floats32) -> Floats:
    """Each map's share in sparse cells, and in busy ones."""
    return np.asarray(np.einsum("gd,jd->gj", gates, maps), np.float64)


def _describe(parts: list[Ingredient], placed: Floats) -> list[dict[str, Any]]:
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

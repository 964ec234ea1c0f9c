"""The crime model, its moves and its state: topics are maps, and documents are periods.

Virtanen and Girolami, "Precision-Recall Balanced Topic Modelling" (NeurIPS 2019), section 3.2.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from crimetopics.arrays import Floats, Floats32
from crimetopics.errors import InputError
from crimetopics.sampling.spatial.assignment import Counts, Tokens
from crimetopics.sampling.spatial.colouring import ColouredGraph
from crimetopics.sampling.spatial.priors import Priors
from crimetopics.sampling.spatial.regression import Design
from crimetopics.settings.shared import check_lambda

# The walk's long moves read every token, and gain little where periods are full. So they are made
# in every sweep only up to this many tokens a period, and beyond that ever more rarely.
_SPARSE_PERIOD = 50


@dataclass(frozen=True, kw_only=True)
class Moves:
    """Each move is made once in so many sweeps, or never at 0. The defaults leave the paper's."""

    slice_maps: int = 1  # The other sweeps reflect.
    redraw_levels: int = 0
    rescale_maps: int = 0
    draw_effects: int = 0
    shift_trend: int = 0
    redraw_common_path: int = 0
    bridge_walk: int = 0
    rescale_walk: int = 0
    follow_trajectory: int = 0
    before_trajectories: int = 0  # So many sweeps at the start have none.

    @classmethod
    def quickest(cls, topics: int, tokens_a_period: float, trajectories: bool) -> Self:
        """About what gives the most effective samples a second."""
        long_moves = 1 + int((tokens_a_period / _SPARSE_PERIOD) ** 2)
        return cls(
            # With several topics, each new assignment stirs the maps too.
            slice_maps=4 if topics == 1 else 8,
            redraw_levels=32,
            rescale_maps=2,
            draw_effects=4,
            shift_trend=4,
            redraw_common_path=1,
            bridge_walk=long_moves,
            rescale_walk=long_moves,
            follow_trajectory=32 if trajectories else 0,
            # While the walk is still flat, a trajectory can give a topic to one covariate for good.
            before_trajectories=400 if trajectories else 0,
        )


class MapModel:
    """What all chains share: counts[period, cell], the cells' 0/1 adjacency and the settings.

    `pinned` names a cell whose β is fixed at 0, as in the paper, and a sweep then has the paper's
    steps alone. Without one, `covariates[cell, P]` may give the maps a prior mean, and
    `trajectories` adds a costly move for topics that the data can hardly tell apart.
    """

    def __init__(
        self,
        counts: sparse.csr_array,
        adjacency: sparse.csr_array,
        *,
        topics: int,
        lam: float = 0.0,
        priors: Priors | None = None,
        pinned: int | None = None,
        covariates: Floats | None = None,
        trajectories: bool = False,
    ) -> None:
        check_lambda(lam)
        if pinned is not None and covariates is not None:
            raise InputError("a model with a pinned cell takes no covariates. Leave one out.")
        self.periods, self.cells = counts.shape
        self.topics = topics
        self.priors = priors or Priors()
        self.pinned = pinned
        self.graph = ColouredGraph.from_adjacency(adjacency, topics, pinned)
        self.cell_totals = np.asarray(counts.sum(axis=0), np.float64)
        self.period_totals = np.asarray(counts.sum(axis=1), np.float64)
        self._counts, self._lam, order = counts, lam, self.graph.order
        # With one topic and no empirical part, every token has only one route.
        self.fixed_counts = None
        if topics == 1 and lam == 0:
            self.fixed_counts = Counts.for_one_topic(self.period_totals, self.cell_totals[order])
        quickest = Moves.quickest(topics, self.period_totals.mean(), trajectories)
        self.moves = quickest if pinned is None else Moves()
        self.design = None
        if covariates is not None:
            self.design = Design.from_covariates(
                covariates[order],
                adjacency[order][:, order],
                self.priors.kappa,
                self.cell_totals[order],
            )

    @cached_property
    def tokens(self) -> Tokens:
        """The incidents one by one, laid out when a step first needs them."""
        return Tokens.from_counts(self._counts[:, self.graph.order], self._lam)


@dataclass(frozen=True)
class MapState:
    """β[K, D], a[M, K], w[K, P], δ and τ."""

    fields: Floats32
    walk: Floats
    effects: Floats
    smoothness: float
    steadiness: float

    @classmethod
    def scattered(cls, model: MapModel, rng: np.random.Generator) -> Self:
        """A point near the counts' own map, but far enough from others' for R-hat to tell."""
        noise = rng.normal(0, 0.5, (model.topics, model.cells))
        return cls(
            fields=(np.log(model.cell_totals + 0.5) + noise).astype(np.float32),
            walk=np.zeros((model.periods, model.topics)),
            effects=_no_effects(model),
            smoothness=float(np.exp(rng.uniform(-1.5, 0.5))),
            steadiness=float(np.exp(rng.uniform(2, 6))),
        )

    def carried_to(self, model: MapModel, rng: np.random.Generator) -> Self:
        """A copy for a model with the same topics and cells, and perhaps more periods.

        The walk runs on through those. With another number of covariates, w starts afresh.
        """
        more = model.periods - len(self.walk)
        if self.fields.shape != (model.topics, model.cells) or more < 0:
            raise InputError(
                f"a chain with (topics, cells, periods) of {(*self.fields.shape, len(self.walk))} "
                f"cannot go on in a model with {model.topics, model.cells, model.periods}. "
                "Start afresh."
            )
        steps = rng.normal(0, self.steadiness**-0.5, (more, model.topics))
        effects = _no_effects(model)
        if self.effects.shape == effects.shape:
            effects[:] = self.effects
        walk = np.vstack([self.walk, self.walk[-1] + steps.cumsum(axis=0)])
        return replace(self, walk=np.ascontiguousarray(walk), effects=effects)


def _no_effects(model: MapModel) -> Floats:
    return np.zeros((model.topics, 0 if model.design is None else len(model.design.covariates)))

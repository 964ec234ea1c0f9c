"""The crime model's sampler: topics are maps over cells, and documents are periods.

Virtanen and Girolami, "Precision-Recall Balanced Topic Modelling" (NeurIPS 2019), section 3.2.
"""

import numpy as np
from scipy import sparse

from crimetopics.arrays import Floats, Floats32
from crimetopics.errors import InputError
from crimetopics.sampling.assignment import Tokens, assign
from crimetopics.sampling.colouring import ColouredGraph
from crimetopics.sampling.gmrf import Maps
from crimetopics.sampling.hyperparameters import Priors, draw_smoothness, step_steadiness
from crimetopics.sampling.lanes import padded
from crimetopics.sampling.mixture import check_lambda
from crimetopics.sampling.random import RandomSource, Step, Stream
from crimetopics.sampling.regression import Design, draw_effects, fill_pulls
from crimetopics.sampling.walk import redraw_common_path, softmax, squared_steps, update_walk
from crimetopics.sampling.workers import Workers


class MapModel:
    """What all chains share: counts[period, cell], the cells' 0/1 adjacency and the settings.

    `pinned` names a cell whose β is fixed at 0, as in the paper. Without one, the levels that
    softmax ignores are drawn afresh in every sweep, and `covariates[cell, P]` may give the maps a
    prior mean.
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
    ) -> None:
        check_lambda(lam)
        if pinned is not None and covariates is not None:
            raise InputError("a model with a pinned cell takes no covariates. Leave one out.")
        self.periods, self.cells = counts.shape
        self.topics = topics
        self.priors = priors or Priors()
        self.pinned = pinned
        self.graph = ColouredGraph.from_adjacency(adjacency, pinned)
        self.tokens = Tokens.from_counts(counts[:, self.graph.order], lam)
        # With one topic and no empirical part, every token has only one route.
        self.fixed_routes = None
        if topics == 1 and lam == 0:
            by_cell = np.diff(self.tokens.term_starts).astype(np.int32)
            self.fixed_routes = np.asarray(counts.sum(axis=1), np.int32)[:, None].copy(), by_cell
        self.design = None
        if covariates is not None:
            order = self.graph.order
            graph = adjacency[order][:, order]
            self.design = Design.from_covariates(covariates[order], graph, self.priors.kappa)


class MapSampler:
    """One chain: its β, a (`walk`), w (`effects`), δ (`smoothness`) and τ (`steadiness`)."""

    def __init__(self, model: MapModel, *, seed: int, chain: int = 0) -> None:
        self.model = model
        self._random = RandomSource(seed, chain)
        self._rng = rng = self._random.generator(Step.SCALARS)
        self._sweeps = 0

        # Every chain starts near the counts' own map, but each from its own point.
        self.smoothness = float(np.exp(rng.uniform(-1.5, 0.5)))
        self.steadiness = float(np.exp(rng.uniform(2, 6)))
        self.walk = np.zeros((model.periods, model.topics))
        size = 0 if model.design is None else len(model.design.gram)
        self.effects = np.zeros((model.topics, size))
        self._pulls = padded(model.topics * model.cells) if size else np.empty(0, np.float32)
        counts = np.diff(model.tokens.term_starts)[model.graph.place]
        self.set_fields(np.log(counts + 0.5) + rng.normal(0, 0.5, (model.topics, model.cells)))

    def set_fields(self, fields: Floats) -> None:
        """Set β[K, D], shifted so that a pinned cell is at 0."""
        model = self.model
        if model.pinned is not None:
            fields = fields - fields[:, [model.pinned]]
        self._maps = Maps(fields, model.graph, model.priors.kappa, model.pinned is not None)

    def fields(self) -> Floats32:
        """β[K, D]."""
        return self._maps.fields()

    def maps(self) -> Floats32:
        """η[K, D]."""
        return self._maps.shares()

    def proportions(self) -> Floats:
        """θ[M, K]."""
        return softmax(self.walk)

    def sweep(self, workers: Workers) -> None:
        """Update every variable once."""
        self._sweeps += 1
        model, priors, maps, rng = self.model, self.model.priors, self._maps, self._rng

        def stream(step: Step) -> Stream:
            return self._random.stream(step, self._sweeps)

        by_period, by_cell = model.fixed_routes or assign(
            model.tokens,
            self.proportions() / maps.totals,
            maps.weights,
            stream(Step.ASSIGN),
            workers,
        )
        if model.design is not None:
            fill_pulls(self._pulls, model.design.filtered, self.effects)
        sizes = by_period.sum(axis=0)
        roughness = maps.update(
            by_cell, sizes, self._pulls, self.smoothness, stream(Step.MAPS), rng, workers
        )
        if model.design is not None:
            self.effects, explained = draw_effects(
                model.design, maps.flat, model.topics, self.smoothness, priors.effect_variance, rng
            )
            roughness = max(roughness - explained, 0)  # Rounding could take it below.
        free_cells = model.cells - (model.pinned is not None)
        self.smoothness = draw_smoothness(roughness, model.topics * free_cells, priors, rng)
        if model.topics == 1:  # The walk then has no effect.
            return

        update_walk(self.walk, by_period, self.steadiness, priors.first_variance, stream(Step.WALK))
        if model.pinned is None:
            normals = rng.standard_normal(model.periods)
            redraw_common_path(self.walk, self.steadiness, priors.first_variance, normals)
        steps = model.topics * (model.periods - 1)
        self.steadiness = step_steadiness(
            self.steadiness, squared_steps(self.walk), steps, priors, rng
        )

"""One chain of the crime model, and the order of its moves."""

from collections.abc import Callable
from functools import partial
from operator import call

import numpy as np

from crimetopics.arrays import Floats, Floats32, Ints32
from crimetopics.sampling.core.chains import Workers
from crimetopics.sampling.core.random import RandomSource, Step, Stream
from crimetopics.sampling.spatial.assignment import Counts, assign
from crimetopics.sampling.spatial.gmrf import Maps
from crimetopics.sampling.spatial.map_moves import rescale_maps, shift_trend
from crimetopics.sampling.spatial.model import MapModel, MapState
from crimetopics.sampling.spatial.priors import draw_smoothness, step_steadiness
from crimetopics.sampling.spatial.random_walk import (
    redraw_common_path,
    softmax,
    squared_steps,
    update_walk,
)
from crimetopics.sampling.spatial.regression import draw_effects, set_trend
from crimetopics.sampling.spatial.trajectory import Position, follow_trajectory
from crimetopics.sampling.spatial.walk_moves import (
    AssignedFits,
    Fits,
    PeriodFits,
    bridge_walk,
    rescale_walk,
)

# The roughness is kept up to date by its changes, and found afresh once in so many sweeps.
_SWEEPS_A_MEASUREMENT = 32


class MapSampler:
    """One chain: its β, a (`walk`), w (`effects`), δ (`smoothness`) and τ (`steadiness`).

    It goes on from `start`, which may be of a model with fewer periods, or else starts afresh.
    """

    def __init__(
        self, model: MapModel, *, seed: int, chain: int = 0, start: MapState | None = None
    ) -> None:
        self.model = model
        self._random = RandomSource(seed, chain)
        self._rng = rng = self._random.generator(Step.SCALARS)
        self._walk_rng = self._random.generator(Step.WHOLE_WALK)
        self._sweeps = 0
        state = MapState.scattered(model, rng) if start is None else start.carried_to(model, rng)
        self.walk, self.effects = state.walk, state.effects
        self.smoothness, self.steadiness = float(state.smoothness), float(state.steadiness)
        self.set_fields(state.fields.astype(np.float64))

    def state(self) -> MapState:
        """A copy of where the chain is."""
        walk, effects = self.walk.copy(), self.effects.copy()
        return MapState(self.fields(), walk, effects, self.smoothness, self.steadiness)

    def set_fields(self, fields: Floats) -> None:
        """Set β[K, D], shifted so that a pinned cell is at 0."""
        model = self.model
        if model.pinned is not None:
            fields = fields - fields[:, [model.pinned]]
        self._maps = Maps(fields, model.graph, model.priors.kappa)
        if model.design is not None:
            set_trend(model.design, self._maps, self.effects)
            self._maps.measure_afresh()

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
        """Assign the tokens, move every β, a, δ and τ, and make the other moves that are due."""
        self._sweeps += 1
        model, counts = self.model, self._assign(workers)
        self._move_sites(counts, workers)
        if model.topics == 1:  # The walk then has no effect.
            self._move_whole_maps(counts)
            return
        # Given the counts, these two share nothing: not even a generator.
        moves = partial(self._move_whole_maps, counts), partial(self._move_walk, counts.by_period)
        workers.map(call, moves)
        self._move_whole_walk(lambda: PeriodFits(model.tokens, self._maps.weights, self.walk))
        settled = self._sweeps > model.moves.before_trajectories
        if settled and self._due(model.moves.follow_trajectory):
            start = Position(self._maps, self.effects, self.walk)
            end = follow_trajectory(model, start, self.smoothness, self.steadiness, self._rng)
            self._maps, self.effects, self.walk = end

    def move_maps(self, by_cell: Floats, workers: Workers) -> None:
        """Start a sweep whose tokens were assigned elsewhere: move β, w and δ given G[D, K]."""
        self._sweeps += 1
        by_site = by_cell.astype(np.int32).take(self.model.graph.order, axis=0).ravel()
        counts = Counts(np.empty((0, 0), np.int32), by_site, np.einsum("dk->k", by_cell))
        self._move_sites(counts, workers)
        self._move_whole_maps(counts)

    def move_proportions(self, by_period: Floats) -> None:
        """End such a sweep: move a and τ given n[M, K]."""
        if self.model.topics > 1:
            self._move_walk(by_period.astype(np.int32))
            self._move_whole_walk(lambda: AssignedFits(by_period, self.walk))

    def _move_sites(self, counts: Counts, workers: Workers) -> None:
        reflect, stream = not self._due(self.model.moves.slice_maps), self._stream(Step.MAPS)
        self._maps.update(counts, self.smoothness, reflect, stream, self._rng, workers)

    def _assign(self, workers: Workers) -> Counts:
        if self.model.fixed_counts is not None:
            return self.model.fixed_counts
        weights, stream = self._maps.weights, self._stream(Step.ASSIGN)
        proportions = self.proportions() / weights.totals
        return assign(self.model.tokens, proportions, weights.sites, stream, workers)

    def _move_whole_maps(self, counts: Counts) -> None:
        model, priors, maps, rng = self.model, self.model.priors, self._maps, self._rng
        if (design := model.design) is not None:
            given = design, maps, priors.effect_variance, rng
            if self._due(model.moves.draw_effects):
                self.effects = draw_effects(self.effects, self.smoothness, *given)
            if self._due(model.moves.shift_trend):
                self.effects = shift_trend(self.effects, counts, *given)
        if self._due(model.moves.redraw_levels):
            maps.redraw_levels(self.smoothness, rng)
        if self._due(_SWEEPS_A_MEASUREMENT):
            maps.measure_afresh()
        sites = model.topics * (model.cells - (model.pinned is not None))
        self.smoothness = draw_smoothness(maps.roughness, sites, priors, rng)
        if self._due(model.moves.rescale_maps):
            self.smoothness = rescale_maps(maps, counts, self.smoothness, priors, rng)

    def _move_walk(self, by_period: Ints32) -> None:
        model, priors, rng = self.model, self.model.priors, self._walk_rng
        given = self.steadiness, priors.first_variance
        update_walk(self.walk, by_period, *given, self._stream(Step.WALK))
        if self._due(model.moves.redraw_common_path):
            redraw_common_path(self.walk, *given, rng.standard_normal(model.periods))
        steps = model.topics * (model.periods - 1)
        self.steadiness = step_steadiness(
            self.steadiness, squared_steps(self.walk), steps, priors, rng
        )

    def _move_whole_walk(self, fit: Callable[[], Fits]) -> None:
        """These moves may sum the assignments out, so the counts must be redrawn before any use."""
        model, priors, rng = self.model, self.model.priors, self._walk_rng
        bridge, rescale = self._due(model.moves.bridge_walk), self._due(model.moves.rescale_walk)
        if not (bridge or rescale):
            return
        fits = fit()
        for _ in range(2):  # To get more from the cost of the first fit.
            if bridge:
                bridge_walk(self.walk, fits, self.steadiness, priors.first_variance, rng)
            if rescale:
                self.steadiness = rescale_walk(self.walk, fits, self.steadiness, priors, rng)

    def _due(self, every: int) -> bool:
        """Whether this is the first sweep, or a multiple of `every` after it."""
        return every > 0 and (self._sweeps - 1) % every == 0

    def _stream(self, step: Step) -> Stream:
        return self._random.stream(step, self._sweeps)

"""One chain of the crime model, and the order of its moves."""

import numpy as np

from crimetopics.arrays import Floats, Floats32
from crimetopics.sampling.assignment import Counts, assign
from crimetopics.sampling.gmrf import Maps
from crimetopics.sampling.hyperparameters import draw_smoothness, step_steadiness
from crimetopics.sampling.map_model import MapModel
from crimetopics.sampling.map_rescaling import rescale_maps
from crimetopics.sampling.map_state import MapState
from crimetopics.sampling.period_fits import PeriodFits
from crimetopics.sampling.random import RandomSource, Step, Stream
from crimetopics.sampling.regression import draw_effects, set_trend
from crimetopics.sampling.trend_shifting import shift_trend
from crimetopics.sampling.walk import redraw_common_path, softmax, squared_steps, update_walk
from crimetopics.sampling.walk_bridging import bridge_walk
from crimetopics.sampling.walk_rescaling import rescale_walk
from crimetopics.sampling.workers import Workers

# A move is made once in so many sweeps: about what gives the most effective samples a second.
_SLICE_EVERY = 4  # The other sweeps reflect.
_EFFECTS_EVERY = 4
_RESCALE_EVERY = 2
_LEVELS_EVERY = 16
# The walk's long moves read every token, and gain little where periods are full. So they are made
# in every sweep only up to this many tokens a period, and beyond that less often in proportion.
_SPARSE_PERIOD = 100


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
        """Update every variable."""
        self._sweeps += 1
        counts = self._assign(workers)
        self._update_maps(counts, workers)
        if self.model.topics > 1:  # The walk otherwise has no effect.
            self._update_walk(counts)
            if self.model.pinned is None:
                self._move_walk_far()

    def _assign(self, workers: Workers) -> Counts:
        tokens, weights = self.model.tokens, self._maps.weights
        if self.model.fixed_counts is not None:
            return self.model.fixed_counts
        proportions = self.proportions() / weights.totals
        return assign(tokens, proportions, weights.sites, self._stream(Step.ASSIGN), workers)

    def _update_maps(self, counts: Counts, workers: Workers) -> None:
        model, priors, maps, rng = self.model, self.model.priors, self._maps, self._rng
        free = model.pinned is None
        reflect = free and not self._due(_SLICE_EVERY)
        maps.update(counts, self.smoothness, reflect, self._stream(Step.MAPS), rng, workers)
        if (design := model.design) is not None and self._due(_EFFECTS_EVERY):
            variance = priors.effect_variance
            effects = draw_effects(design, maps, self.effects, self.smoothness, variance, rng)
            self.effects = shift_trend(design, maps, effects, counts, variance, rng)
        if self._due(_LEVELS_EVERY):
            if free:
                maps.redraw_levels(self.smoothness, rng)
            maps.measure_afresh()
        sites = model.topics * (model.cells if free else model.cells - 1)
        self.smoothness = draw_smoothness(maps.roughness, sites, priors, rng)
        if free and self._due(_RESCALE_EVERY):
            self.smoothness = rescale_maps(maps, counts, self.smoothness, priors, rng)

    def _update_walk(self, counts: Counts) -> None:
        model, priors, rng = self.model, self.model.priors, self._rng
        given = self.steadiness, priors.first_variance
        update_walk(self.walk, counts.by_period, *given, self._stream(Step.WALK))
        if model.pinned is None:
            redraw_common_path(self.walk, *given, rng.standard_normal(model.periods))
        steps = model.topics * (model.periods - 1)
        self.steadiness = step_steadiness(
            self.steadiness, squared_steps(self.walk), steps, priors, rng
        )

    def _move_walk_far(self) -> None:
        """These moves sum the assignments out, so nothing may use those until they are redrawn."""
        tokens, priors, rng = self.model.tokens, self.model.priors, self._rng
        if self._due(1 + len(tokens.cell) // (_SPARSE_PERIOD * self.model.periods)):
            fits = PeriodFits(tokens, self._maps.weights, self.walk)
            for _ in range(2):
                bridge_walk(self.walk, fits, self.steadiness, priors.first_variance, rng)
                self.steadiness = rescale_walk(self.walk, fits, self.steadiness, priors, rng)

    def _due(self, every: int) -> bool:
        """Whether this is the first sweep, or a multiple of `every` after it."""
        return (self._sweeps - 1) % every == 0

    def _stream(self, step: Step) -> Stream:
        return self._random.stream(step, self._sweeps)

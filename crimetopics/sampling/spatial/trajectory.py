"""Move the residuals, w and a together by Hamiltonian Monte Carlo, with the assignments summed out.

Topics that overlap can trade shares and effects while their mixture stays nearly the same. The
other steps hold the assignments or the residuals, so they wander along such a trade for hundreds
or thousands of sweeps. A trajectory keeps its direction, and crosses it in one or two.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy import float32 as f32

from crimetopics.arrays import Floats, Floats32, Indices
from crimetopics.sampling.core.jit import kernel
from crimetopics.sampling.core.simd import LANES, last, load, repeat, running_sum, store
from crimetopics.sampling.spatial.assignment import in_lanes
from crimetopics.sampling.spatial.gmrf import Maps, for_each_site, neighbours_sum
from crimetopics.sampling.spatial.model import MapModel
from crimetopics.sampling.spatial.random_walk import softmax, squared_steps
from crimetopics.sampling.spatial.regression import combine, project
from crimetopics.sampling.spatial.walk_moves import PeriodFits

# The three-stage integrator of Blanes, Casas and Sanz-Serna ("Numerical integrators for the hybrid
# Monte Carlo method", 2014), which takes far longer steps than leapfrog at this many dimensions.
_KICK, _DRIFT = 0.11888010966548, 0.29619504261126
# The time of a step of three stages, up to so many sites. More sites add up more error.
_STEP_TIME, _FEW_SITES = 0.9, 50_000
# A trade is longer the more tokens there are. There is a step for every so many of their root.
_ROOT_A_STEP, _MOST_STEPS = 6, 40
# Masses are rough curvatures: the prior's, plus this much for each token that bears on the value.
_SITE_MASS, _EFFECT_MASS, _WALK_MASS = 0.3, 0.1, 0.05


class Position(NamedTuple):
    """What a trajectory moves: the maps' residuals, w[K, P] and a[M, K]."""

    maps: Maps
    effects: Floats
    walk: Floats


def follow_trajectory(
    model: MapModel, start: Position, smoothness: float, steadiness: float, rng: np.random.Generator
) -> Position:
    """The position to go on from, given δ and τ. `start` is left as it is."""
    time = _STEP_TIME * min(_FEW_SITES / (model.topics * model.cells), 1) ** (1 / 6)
    steps = min(1 + math.isqrt(len(model.tokens.empirical)) // _ROOT_A_STEP, _MOST_STEPS)
    kicks = np.tile([2 * _KICK, 0.5 - _KICK, 0.5 - _KICK], steps)
    drifts = np.tile([_DRIFT, 1 - 2 * _DRIFT, _DRIFT], steps)
    stages = np.column_stack([np.r_[_KICK, kicks[1:], _KICK], np.r_[drifts, 0]])

    moving = _Particle(model, start, smoothness, steadiness, rng)
    allowed = moving.energy() + rng.standard_exponential()
    for kick, drift in (stages * time * rng.uniform(0.75, 1.15)).tolist():
        moving.advance(kick, drift)
        if not moving.at.maps.weights.exact:  # The trajectory has flown off.
            return start
    return moving.at if moving.energy() < allowed else start


class _Particle:
    """A copy of a position, with fresh speeds. No mass may depend on the position."""

    def __init__(
        self,
        model: MapModel,
        start: Position,
        smoothness: float,
        steadiness: float,
        rng: np.random.Generator,
    ) -> None:
        self.at = Position(start.maps.copy(), start.effects.copy(), start.walk.copy())
        self._model, self._smoothness, self._steadiness = model, smoothness, steadiness

        priors, graph, tokens = model.priors, model.graph, model.period_totals
        by_cell = smoothness * (np.diff(graph.layout.starts) + priors.kappa) + 1
        by_cell += _SITE_MASS * model.cell_totals[graph.order]
        self._site_masses = np.repeat(by_cell.astype(f32), model.topics)
        # w's speeds lie along the axes of this spread.
        spread = model.design.spread.values if model.design else np.empty(0)
        self._effect_masses = _EFFECT_MASS * tokens.sum() * spread + 1 / priors.effect_variance
        self._walk_masses = _WALK_MASS * tokens + 2 * steadiness + 1 / priors.first_variance

        normal = rng.standard_normal
        self._site_speeds = normal(len(self._site_masses), f32)
        self._site_speeds /= np.sqrt(self._site_masses)
        self._effect_speeds = normal(start.effects.shape) / np.sqrt(self._effect_masses)
        self._walk_speeds = normal(start.walk.shape) / np.sqrt(self._walk_masses[:, None])
        self._excess, self._pulls = np.zeros((2, len(start.maps.residuals)), f32)

    def energy(self) -> float:
        """The kinetic energy less the log posterior."""
        priors, (maps, effects, walk) = self._model.priors, self.at
        maps.measure_afresh()
        squares = (
            self._smoothness * maps.roughness
            + self._steadiness * squared_steps(walk)
            + (walk[0] ** 2).sum() / priors.first_variance
            + (effects**2).sum() / priors.effect_variance
            + (self._site_masses * self._site_speeds**2).sum(dtype=float)
            + (self._effect_masses * self._effect_speeds**2).sum()
            + (self._walk_masses[:, None] * self._walk_speeds**2).sum()
        )
        return float(squares / 2 - PeriodFits(self._model.tokens, maps.weights, walk).current.sum())

    def advance(self, kick: float, drift: float) -> None:
        """Let the log posterior's slope act for the first time, and then move for the second."""
        model, priors, (maps, effects, walk) = self._model, self._model.priors, self.at
        weights, proportions, excess = maps.weights, softmax(walk), self._excess
        rows = in_lanes(proportions / weights.totals)
        shape = model.periods, model.topics
        by_period = _share_tokens(*model.tokens[:3], rows, weights.sites, *shape, excess)

        moving = walk, self._walk_speeds, self._walk_masses, by_period, proportions
        by_topic = _advance_walk(*moving, self._steadiness, priors.first_variance, kick, drift)

        sites = maps.residuals, self._site_speeds, self._site_masses, excess, self._pulls
        rates: Floats = by_topic / weights.totals
        given = *sites, weights.sites, rates, self._smoothness, priors.kappa, kick, drift
        _advance_sites(model.graph.layout.starts, model.graph.layout.neighbours, *given)

        if design := model.design:
            slope = project(design.covariates, excess, model.topics)
            slope -= effects / priors.effect_variance
            self._effect_speeds += kick / self._effect_masses * design.spread.onto(slope)
            effects += drift * design.spread.back(self._effect_speeds)
            maps.trend = combine(design.covariates, effects)
        maps.weights = maps.weigh(maps.residuals, maps.trend, weights.log_normalisers)


@kernel
def _share_tokens(
    periods: Indices,
    cells: Indices,
    empirical: Floats32,
    proportions: Floats32,
    weights: Floats32,
    length: int,
    topics: int,
    by_site: Floats32,
) -> Floats32:
    """Set G to what assigning the tokens would give on average, and return that n, in lanes."""
    by_period, width = np.zeros(len(proportions), np.float32), len(proportions) // length
    by_site[:] = 0
    for i in range(len(empirical)):
        m, d = periods[i] * width, cells[i] * topics
        first = total = load(proportions, m) * load(weights, d)
        for k in range(LANES, width, LANES):
            total += load(proportions, m + k) * load(weights, d + k)
        scale = repeat(f32(1) / (last(running_sum(total)) + empirical[i]))
        store(by_site, d, load(by_site, d) + first * scale)
        store(by_period, m, load(by_period, m) + first * scale)
        for k in range(LANES, width, LANES):
            shares = load(proportions, m + k) * load(weights, d + k) * scale
            store(by_site, d + k, load(by_site, d + k) + shares)
            store(by_period, m + k, load(by_period, m + k) + shares)
    return by_period


@kernel
def _advance_walk(
    walk: Floats,
    speeds: Floats,
    masses: Floats,
    by_period: Floats32,
    proportions: Floats,
    steadiness: float,
    first_variance: float,
    kick: float,
    drift: float,
) -> Floats:
    """Move a[M, K] given n in lanes, and return each topic's total of n."""
    periods, topics = walk.shape
    width, by_topic = len(by_period) // periods, np.zeros(topics)
    for m in range(periods):
        total = 0.0
        for k in range(topics):
            total += by_period[m * width + k]
            by_topic[k] += by_period[m * width + k]
        for k in range(topics):
            slope = by_period[m * width + k] - total * proportions[m, k]
            slope += steadiness * (walk[m - 1, k] - walk[m, k]) if m else 0.0
            slope -= 0.0 if m else walk[m, k] / first_variance
            slope += steadiness * (walk[m + 1, k] - walk[m, k]) if m + 1 < periods else 0.0
            speeds[m, k] += kick * slope / masses[m]
    for m in range(periods):
        for k in range(topics):
            walk[m, k] += drift * speeds[m, k]
    return by_topic


@kernel
def _advance_sites(
    starts: Indices,
    neighbours: Indices,
    residuals: Floats32,
    speeds: Floats32,
    masses: Floats32,
    excess: Floats32,
    pulls: Floats32,
    weights: Floats32,
    rates: Floats,
    smoothness: float,
    kappa: float,
    kick: float,
    drift: float,
) -> None:
    """`excess` comes as G, and is left as the likelihood's slope in β: G − rates[K] · weights."""
    topics, site_rates = len(rates), for_each_site(rates)
    # Last lanes first, since a store spills into the next cell's first topics.
    for k in range((topics - 1) // LANES * LANES, -1, -LANES):
        for d in range(np.uint32(len(starts) - 1)):
            around, degree = neighbours_sum(starts, neighbours, residuals, d, topics, k)
            own = repeat(degree + f32(kappa)) * load(residuals, d * topics + k)
            store(pulls, d * topics + k, (around - own) * repeat(smoothness))
    for first in range(0, len(masses), len(site_rates)):
        for i in range(min(len(site_rates), len(masses) - first)):
            site = np.uint64(first + i)
            excess[site] -= site_rates[i] * weights[site]
            speeds[site] += f32(kick) * (excess[site] + pulls[site]) / masses[site]
            residuals[site] += f32(drift) * speeds[site]

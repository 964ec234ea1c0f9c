"""Take a chain's state, and start another chain from it."""

from dataclasses import dataclass

from crimetopics.arrays import Floats, Floats32
from crimetopics.sampling import MapModel, MapSampler


@dataclass(frozen=True)
class MapState:
    """β[K, D], a[M, K], w[K, P], δ and τ."""

    fields: Floats32
    walk: Floats
    effects: Floats
    smoothness: float
    steadiness: float


def state_of(s: MapSampler) -> MapState:
    """A chain's state."""
    return MapState(s.fields(), s.walk, s.effects, float(s.smoothness), float(s.steadiness))


def started(model: MapModel, seed: int, chain: int, start: MapState | None) -> MapSampler:
    """A chain at the given state, or else at a random one."""
    sampler = MapSampler(model, seed=seed, chain=chain)
    if start:
        sampler.set_fields(start.fields.astype(float))
        sampler.walk, sampler.effects = start.walk.copy(), start.effects.copy()
        sampler.smoothness, sampler.steadiness = start.smoothness, start.steadiness
    return sampler

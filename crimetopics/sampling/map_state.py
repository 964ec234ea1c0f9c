"""Where a chain of the crime model is, and where one starts."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from crimetopics.arrays import Floats, Floats32
from crimetopics.errors import InputError
from crimetopics.sampling.map_model import MapModel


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

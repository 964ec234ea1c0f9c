"""What every model is asked, and what it answers."""

from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from crimetopics.arrays import Floats, Floats32
from crimetopics.counts.space_time import SpaceTimeCounts
from crimetopics.incidents.periods import ForecastWindow
from crimetopics.models.topic.posterior import Posterior
from crimetopics.models.topic.settings import TopicSettings
from crimetopics.models.validation import RollingValidation


@dataclass(frozen=True)
class Outlook:
    """Each cell's expected share, draws[S, D] of the true ones, and what a summary should add."""

    shares: Floats
    draws: Floats32
    details: dict[str, Any] = field(default_factory=dict)


class Model(Protocol):
    """A model fitted to a history."""

    @property
    def posterior(self) -> Posterior | None:
        """That of its topic model, if it has one."""

    @property
    def rehearsal(self) -> RollingValidation | None:
        """That in which it is tuned, if it has one."""

    def update(self, history: SpaceTimeCounts, settings: TopicSettings) -> "Model":
        """The model of a later history with the same mesh and first period. This one is kept."""

    def outlook(self, lead: ForecastWindow, rng: np.random.Generator) -> Outlook:
        """Where the coming incidents will fall."""

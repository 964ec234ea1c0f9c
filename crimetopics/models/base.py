"""What a forecasting model must offer, whether built in or a user's own."""

from typing import Protocol

import numpy as np

from crimetopics.counts.space_time import SpaceTimeCounts
from crimetopics.models.prediction import ForecastWindow, Prediction


class Model(Protocol):
    """A way to forecast. Its own options go to its constructor.

    To be saved and loaded it also needs `from_dict(stored, data, *, seed)`, which makes the fitted
    model again from what that model's `to_dict` gave.
    """

    @property
    def name(self) -> str:
        """What tables and reports call it."""

    def fit(self, data: SpaceTimeCounts, *, seed: int) -> "FittedModel":
        """Learn from the incidents. The same data and seed must give the same fit."""


class FittedModel(Protocol):
    """A model that has learnt from some data.

    It may also have these:

        update(data): The fit to later data on the same cells. Without it, the model fits again.
        to_dict(): What it learnt, as JSON values and NumPy arrays. Without it, it cannot be saved.

    A built-in one may have a `posterior`, whose topics and diagnostics are reported, and a
    `validation`, on which a backtest then tunes its baselines too.
    """

    def predict(self, window: ForecastWindow, rng: np.random.Generator) -> Prediction:
        """Where the incidents of the window will fall. Take any random numbers from `rng`."""

"""What a forecasting model must offer, whether built in or a user's own, and how fits are run."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from threading import Lock
from typing import Any, Protocol

import numpy as np
from threadpoolctl import threadpool_limits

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


@dataclass(frozen=True)
class Runtime:
    """How fitting runs, which never changes its result. Without `threads`, it takes every core."""

    threads: int | None = None
    progress: bool = False


_runtime: ContextVar[Runtime] = ContextVar("runtime")


def runtime() -> Runtime:
    """The choices of the innermost `running`."""
    return _runtime.get(Runtime())


@contextmanager
def running(**changes: Any) -> Iterator[None]:
    """Change the `Runtime` of the fits in a block. Other threads keep their own."""
    token = _runtime.set(replace(runtime(), **changes))
    try:
        yield
    finally:
        _runtime.reset(token)


_lock, _limit, _users = Lock(), ExitStack(), 0


@contextmanager
def serial_blas() -> Iterator[None]:
    """Keep BLAS to one thread. Of overlapping forecasts, the last lifts the process's limit.

    The matrices are small. BLAS's threads gain nothing on them, and when the cores are busy they
    wait on each other for ten times as long as the whole run.
    """
    global _users
    with _lock:
        if not _users:
            _limit.enter_context(threadpool_limits(1, "blas"))
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _limit.close()

"""A user's own model, with checks on what it gives.

It is copied before each fit and update, as scikit-learn clones an estimator. A model whose `fit`
changes and returns itself would otherwise give every weighted category the last one's map.
"""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from crimetopics.arrays import Floats, Floats32
from crimetopics.counts.space_time import SpaceTimeCounts
from crimetopics.errors import InputError
from crimetopics.io.archive import Stored
from crimetopics.models.prediction import DRAWS, TOTAL_DRAWS, ForecastWindow, Prediction
from crimetopics.models.registry import MODELS

# A backtest's tables have rows of these names too.
_TAKEN = (*MODELS, "own_map", "seasonal_naive")
# This share of a forecast is spread evenly, since intervals and harm divide by a cell's count.
_EVEN = 1e-9


@dataclass(frozen=True)
class CustomModel:
    """The user's object as a `Model`."""

    name: str
    given: Any

    @classmethod
    def from_object(cls, given: object) -> Self:
        """Refuse what is no model. One without a `name` takes that of its class."""
        if isinstance(given, type):
            raise InputError(f"model is the class {given.__name__}. Give {given.__name__}(...).")
        if not callable(getattr(given, "fit", None)):
            raise InputError(
                f'there is no model "{given}". Choose from {", ".join(MODELS)}, or give an object '
                "with a method fit(data, *, seed)."
            )
        name = getattr(given, "name", type(given).__name__)
        if not isinstance(name, str) or not name.strip() or name in _TAKEN:
            raise InputError(
                f"the model's name is {name!r}. Give it one of its own, which is none of "
                f"{', '.join(_TAKEN)}."
            )
        return cls(name, given)

    def fit(self, data: SpaceTimeCounts, *, seed: int) -> "_CustomFit":
        """Fit a copy."""
        return _CustomFit(self, deepcopy(self.given).fit(data, seed=seed), data, seed, "fit")

    def from_dict(self, stored: Stored, data: SpaceTimeCounts, *, seed: int) -> "_CustomFit":
        """The fitted model that gave `stored`."""
        fitted = deepcopy(self.given).from_dict(stored, data, seed=seed)
        return _CustomFit(self, fitted, data, seed, "from_dict")


@dataclass(frozen=True)
class _CustomFit:
    """What the user's method `made_by` returned."""

    model: CustomModel
    given: Any
    data: SpaceTimeCounts
    seed: int
    made_by: str

    def __post_init__(self) -> None:
        if not callable(getattr(self.given, "predict", None)):
            raise self._refusal(
                f"{type(self.given).__name__} from {self.made_by}",
                "Return an object with a method predict(window, rng)",
            )

    @property
    def to_dict(self) -> Callable[[], Stored] | None:
        """The user's method, if there is also one to undo it."""
        readable = hasattr(self.model.given, "from_dict")
        return getattr(self.given, "to_dict", None) if readable else None

    def update(self, data: SpaceTimeCounts) -> "_CustomFit":
        if not hasattr(self.given, "update"):
            return self.model.fit(data, seed=self.seed)
        shared = {id(part): part for part in (self.data, self.data.cells)}
        updated = deepcopy(self.given, shared).update(data)
        return _CustomFit(self.model, updated, data, self.seed, "update")

    def predict(self, window: ForecastWindow, rng: np.random.Generator) -> Prediction:
        given = self.given.predict(window, rng)
        if not isinstance(given, Prediction):
            raise self._refusal(
                f"{type(given).__name__} from predict",
                "Return Prediction.from_shares(...) or Prediction.from_counts(...)",
            )
        size, what = self.data.cells.size, "shares" if given.relative else "counts"
        self._check(given.expected, what, (len(size),))
        even = _EVEN * given.expected.sum() * size / size.sum()
        expected, draws = given.expected + even, None
        if given.draws.size:
            self._check(given.draws, "draws", (len(np.atleast_1d(given.draws)), len(size)))
            # Each draw gets a total of its own, and a few totals would not span their range.
            repeats = -(-DRAWS // len(given.draws))
            draws = np.tile(given.draws[:TOTAL_DRAWS] + even, (repeats, 1))
        if not given.relative:
            return Prediction.from_counts(expected, draws)
        shares = None if draws is None else draws / draws.sum(axis=1, keepdims=True)
        return Prediction.from_shares(expected / expected.sum(), shares)

    def _check(self, values: Floats | Floats32, what: str, shape: tuple[int, ...]) -> None:
        if values.shape != shape:
            each = "one value" if len(shape) == 1 else "a row for each draw, with a column"
            raise self._refusal(
                f"{what} of the shape {values.shape}",
                f"Give {each} for each of the {shape[-1]:,} cells",
            )
        if (unusable := ~np.isfinite(values) | (values < 0)).any():
            raise self._refusal(
                f"{what} with {unusable.sum():,} unusable values, such as {values[unusable][0]:g} "
                f"in cell {np.argwhere(unusable)[0, -1]}",
                "Give finite numbers of 0 or more",
            )
        if not values.any():
            raise self._refusal(f"{what} that are all 0", "Give some cell a value above 0")

    def _refusal(self, what: str, remedy: str) -> InputError:
        return InputError(f'the model "{self.model.name}" gave {what}. {remedy}.')

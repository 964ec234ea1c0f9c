"""Find the words behind the columns that a scikit-learn pipeline hands to one of its steps.

A vectoriser passes on a bare sparse matrix, and scikit-learn has no way to tell a step what came
before it. So the pipeline is looked for among the callers. Wrong words would be worse than none, so
the search ends at any caller that might have moved the columns.
"""

import inspect
import re
from collections.abc import Iterable, Iterator
from typing import Any

from sklearn.base import BaseEstimator
from sklearn.pipeline import FeatureUnion, Pipeline

# What scikit-learn calls a column that has no name.
_NAMELESS = re.compile(r"x\d+")


def terms_in_pipeline(model: BaseEstimator) -> list[str] | None:
    """The names that the earlier steps give their columns, if a pipeline is fitting the model."""
    inner, earlier = model, list[Any]()
    for caller in _fitting():
        if caller is inner:
            continue
        if isinstance(caller, Pipeline):
            if (before := _steps_before(inner, caller)) is None:
                break
            earlier = before + earlier
        # A union or a search hands on every column as it came. Bagging, for one, shuffles them.
        elif not (isinstance(caller, FeatureUnion) or type(caller).__name__.endswith("SearchCV")):
            break
        inner = caller
    return _names_out(earlier)


def _fitting() -> Iterator[BaseEstimator]:
    """The estimators that are being fitted on this thread, from the innermost outwards."""
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        caller = frame.f_locals.get("self") if "fit" in frame.f_code.co_name else None
        if isinstance(caller, BaseEstimator):
            yield caller


def _steps_before(step: BaseEstimator, pipeline: Pipeline) -> list[Any] | None:
    """None unless it is plain which of the pipeline's steps this is."""
    steps = [one for _, one in pipeline.steps]
    places = [at for at, one in enumerate(steps) if one is step]
    if not places and pipeline.memory is not None:  # It then fits copies of its steps.
        places = [at for at, one in enumerate(steps) if type(one) is type(step)]
    return steps[: places[0]] if len(places) == 1 else None


def _names_out(steps: list[Any]) -> list[str] | None:
    names = None
    for step in _flattened(steps):
        try:
            names = step.get_feature_names_out(names)
        except (AttributeError, ValueError):
            # A step that cleans the texts has no names, and the vectoriser after it needs none.
            names = None
    terms = [] if names is None else [*map(str, names)]
    return None if all(map(_NAMELESS.fullmatch, terms)) else terms


def _flattened(steps: Iterable[Any]) -> Iterator[Any]:
    for step in steps:
        if isinstance(step, Pipeline):
            yield from _flattened(one for _, one in step.steps)
        elif step not in (None, "passthrough"):
            yield step

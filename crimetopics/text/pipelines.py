"""Find the words behind the columns that a scikit-learn pipeline hands to one of its steps."""

import traceback
from itertools import takewhile
from typing import Any

from sklearn.pipeline import Pipeline


def terms_in_pipeline(kind: type) -> list[str] | None:
    """The names that the earlier steps give their columns, if a pipeline is fitting a `kind`.

    A vectoriser passes on a bare sparse matrix, and scikit-learn has no way to tell a step what
    came before it. So the pipeline is looked for among the callers.
    """
    for frame, _ in traceback.walk_stack(None):
        caller = frame.f_locals.get("self") if "fit" in frame.f_code.co_name else None
        if isinstance(caller, Pipeline):
            steps = [step for _, step in caller.steps if step not in (None, "passthrough")]
            earlier = [*takewhile(lambda step: not _holds(step, kind), steps)]
            if 0 < len(earlier) < len(steps):
                return _names_out(earlier)
    return None


def _holds(step: Any, kind: type) -> bool:
    """Whether a step is of this kind, or wraps one as a grid search does."""
    inner = step.get_params().values() if hasattr(step, "get_params") else ()
    return any(isinstance(one, kind) for one in (step, *inner))


def _names_out(steps: list[Any]) -> list[str] | None:
    names = None
    for step in steps:
        try:
            names = step.get_feature_names_out(names)
        except (AttributeError, ValueError):
            # A step that cleans the texts has no names, and the vectoriser after it needs none.
            names = None
    return None if names is None else [*map(str, names)]

"""What crimetopics raises and warns of, and the checks that settings share."""

import math
import warnings
from collections.abc import Sequence
from numbers import Integral, Real


class InputError(ValueError):
    """A file or setting cannot be used. The message names the cause and the remedy."""


class CrimetopicsWarning(UserWarning):
    """The run went on, but its reader should know something."""


class ConvergenceWarning(CrimetopicsWarning):
    """The chains disagree, or hold too few independent samples."""


def warn(
    message: str, record: list[str], kind: type[CrimetopicsWarning] = CrimetopicsWarning
) -> None:
    """Warn now, and keep the message in `record` for the run's summary."""
    record.append(message)
    warnings.warn(message, kind, stacklevel=3)


def some(items: Sequence[str], most: int = 8, between: str = ", ") -> str:
    """The first few of a list, for a message."""
    more = f" and {len(items) - most} more" if len(items) > most else ""
    return between.join(items[:most]) + more


def check_whole(name: str, value: object, least: int, most: float = math.inf) -> None:
    """Refuse a setting that is not a whole number from `least` to `most`."""
    if (
        isinstance(value, bool)
        or not isinstance(value, Integral)
        or not least <= int(value) <= most
    ):
        wanted = f"of {least} or more" if most == math.inf else f"from {least} to {most:,}"
        raise InputError(f"{name} is {value!r}. Give a whole number {wanted}.")


def check_positive(name: str, value: object) -> None:
    """Refuse a setting that is not a finite number above zero."""
    if not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise InputError(f"{name} is {value!r}. Give a number above 0.")

"""What crimetopics raises and warns of, and the checks that settings share."""

import math
import warnings
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from numbers import Integral, Real
from typing import Self


class InputError(ValueError):
    """A file or setting cannot be used. The message names the cause and the remedy."""


class CrimetopicsWarning(UserWarning):
    """The run went on, but its reader should know something."""


class ConvergenceWarning(CrimetopicsWarning):
    """The chains disagree, or hold too few independent samples."""


class Caution(str):
    """A warning's text, marked as safe to share. Shareable output withholds any other warning.

    `shared` is what that output says in its stead, by default the same. It has no place, address,
    id, file name, value of a row, count that could be under 5, or command-line flag.
    """

    shared: str

    def __new__(cls, message: str, shared: str | None = None) -> Self:
        """Mark a message."""
        caution = super().__new__(cls, message)
        caution.shared = shared or message
        return caution


def shared_wordings(messages: Iterable[str]) -> list[str | None]:
    """What may be shared of each warning, to keep beside it in JSON."""
    return [text.shared if isinstance(text, Caution) else None for text in messages]


def shared_cautions(messages: Iterable[str]) -> list[str]:
    """The warnings as shareable output gives them, which says so if any is withheld."""
    withheld = "this copy withholds a warning that may quote the data. Its author can explain."
    return [*dict.fromkeys(Caution(text or withheld) for text in shared_wordings(messages))]


def marked(messages: Iterable[str], wordings: Iterable[str | None]) -> list[str]:
    """Warnings that were read from JSON, marked again with their `shared_wordings`."""
    pairs = zip_longest(messages, wordings)
    return [Caution(text, shared) if shared else text for text, shared in pairs if text]


def warn(
    message: str, record: list[str], kind: type[CrimetopicsWarning] = CrimetopicsWarning
) -> None:
    """Warn now, and keep the message in `record` for the run's summary."""
    record.append(message)
    warnings.warn(str(message), kind, stacklevel=3)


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

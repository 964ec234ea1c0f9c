"""What crimetopics raises and warns of, and the checks that settings share."""

import difflib
import math
import warnings
from collections.abc import Iterable, Mapping, Sequence
from itertools import zip_longest
from numbers import Integral, Real
from typing import Any, Self, TypedDict

from crimetopics.warning_codes import Code


class InputError(ValueError):
    """A file or setting cannot be used. The message names the cause and the remedy."""


class CrimetopicsWarning(UserWarning):
    """The run went on, but its reader should know something.

    Attributes:
        code: The kind of warning, such as "few_incidents". Wordings may change, but codes do not.
    """

    code: str = str(Code.UNKNOWN)


class ConvergenceWarning(CrimetopicsWarning):
    """The chains disagree, or hold too few independent samples."""


class Notice(str):
    """A warning as a record."""

    code: Code
    message: str
    shared: str | None

    def __new__(cls, code: Code, message: str, shared: str | None = None) -> Self:
        """`shared` is what shareable output says instead. Without it, the warning is withheld."""
        notice = super().__new__(cls, message)
        notice.code, notice.message, notice.shared = code, str(message), shared
        return notice

    def __getnewargs__(self) -> tuple[Any, ...]:
        return self.code, self.message, self.shared

    @classmethod
    def public(cls, code: Code, message: str) -> Self:
        """A warning that may be shared as it is."""
        return cls(code, message, message)


class WarningLists(TypedDict):
    """Warnings as JSON holds them: three lists in step."""

    warnings: list[str]
    warning_codes: list[str]
    shared_warnings: list[str | None]


def warn(notice: str, record: list[Any] | None = None, kind: object = None) -> None:
    """Warn now, and keep the notice in `record` for the run's summary."""
    if record is not None:
        record.append(notice)
    found = _notice(notice)
    converging = found.code is Code.NOT_CONVERGED or kind is ConvergenceWarning
    warning = (ConvergenceWarning if converging else CrimetopicsWarning)(found.message)
    warning.code = str(found.code)
    warnings.warn(warning, stacklevel=3)


def warning_lists(notices: Sequence[str]) -> WarningLists:
    """The keys that hold these warnings in a summary, a stored model or a table's `attrs`."""
    found = [*map(_notice, notices)]
    return {
        "warnings": [notice.message for notice in found],
        "warning_codes": [str(notice.code) for notice in found],
        "shared_warnings": [notice.shared for notice in found],
    }


def read_notices(stored: Mapping[str, Any]) -> list[Notice]:
    """The inverse of `warning_lists`. Earlier versions wrote no codes, and some no wordings."""
    codes = {str(code): code for code in Code}
    lists = (stored.get(key, ()) for key in ("warning_codes", "warnings", "shared_warnings"))
    return [
        Notice(codes.get(code, _notice(message).code), message, shared or _notice(message).shared)
        for code, message, shared in zip_longest(*lists)
        if message
    ]


def shareable_notices(notices: Iterable[str]) -> list[Notice]:
    """The warnings as shareable output gives them, which says so if any is withheld."""
    withheld = Notice.public(
        Code.WITHHELD,
        "this copy withholds a warning that may quote the data. Its author can explain.",
    )
    shown = (
        Notice.public(one.code, one.shared) if one.shared else withheld
        for one in map(_notice, notices)
    )
    return [*dict.fromkeys(shown)]


def _notice(text: str) -> Notice:
    if isinstance(text, Notice):
        return text
    return Notice(Code.UNKNOWN, text, getattr(text, "shared", None))


class Caution(str):
    """A warning without a code, which `Notice` replaces."""

    shared: str

    def __new__(cls, message: str, shared: str | None = None) -> Self:
        """Mark a message."""
        caution = super().__new__(cls, message)
        caution.shared = shared or message
        return caution


def shared_wordings(messages: Iterable[str]) -> list[str | None]:
    """What may be shared of each warning, to keep beside it in JSON."""
    return [_notice(text).shared for text in messages]


def shared_cautions(messages: Iterable[str]) -> list[str]:
    """The warnings as shareable output gives them."""
    return [*shareable_notices(messages)]


def marked(messages: Iterable[str], wordings: Iterable[str | None]) -> list[str]:
    """Warnings that were read from JSON, marked again with their `shared_wordings`."""
    return [*read_notices({"warnings": messages, "shared_warnings": wordings})]


def some(items: Sequence[str], most: int = 8, between: str = ", ") -> str:
    """The first few of a list, for a message."""
    more = f" and {len(items) - most} more" if len(items) > most else ""
    return between.join(items[:most]) + more


def suggestion(given: str, known: Iterable[str] | Mapping[str, str], otherwise: str = "") -> str:
    """The sentence that ends the refusal of a name. A mapping gives what to show for each."""
    names = known if isinstance(known, Mapping) else {name: name for name in known}
    shown = {name.casefold(): text for name, text in names.items()}
    close = difflib.get_close_matches(given.casefold(), shown, n=1)
    return f'Did you mean "{shown[close[0]]}"?' if close else otherwise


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

"""What crimetopics raises and warns of, and the parts that its messages share."""

import difflib
import math
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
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


@dataclass(frozen=True)
class Notice:
    """A warning as a record.

    Attributes:
        code: Its kind.
        message: What whoever ran the command is told.
        shared: What shareable output says instead, or None to withhold it. It has no place,
            address, id, file name, value of a row, count that could be under 5, or flag.
    """

    code: Code
    message: str
    shared: str | None = None

    @classmethod
    def public(cls, code: Code, message: str) -> Self:
        """A warning that may be shared as it is."""
        return cls(code, message, message)


class WarningLists(TypedDict):
    """Warnings as JSON holds them: three lists in step."""

    warnings: list[str]
    warning_codes: list[str]
    shared_warnings: list[str | None]


def warn(notice: Notice, record: list[Notice] | None = None) -> None:
    """Warn now, and keep the notice in `record` for the run's summary."""
    if record is not None:
        record.append(notice)
    kind = ConvergenceWarning if notice.code is Code.NOT_CONVERGED else CrimetopicsWarning
    warning = kind(notice.message)
    warning.code = str(notice.code)
    warnings.warn(warning, stacklevel=3)


def warning_lists(notices: Sequence[Notice]) -> WarningLists:
    """The keys that hold these warnings in a summary, a stored model or a table's `attrs`."""
    return {
        "warnings": [notice.message for notice in notices],
        "warning_codes": [str(notice.code) for notice in notices],
        "shared_warnings": [notice.shared for notice in notices],
    }


def read_notices(stored: Mapping[str, Any]) -> list[Notice]:
    """The inverse of `warning_lists`. Earlier versions wrote no codes, and some no wordings."""
    codes = {str(code): code for code in Code}
    lists = (stored.get(key, ()) for key in ("warning_codes", "warnings", "shared_warnings"))
    return [
        Notice(codes.get(code, Code.UNKNOWN), message, shared)
        for code, message, shared in zip_longest(*lists)
        if message
    ]


def shareable_notices(notices: Iterable[Notice]) -> list[Notice]:
    """The warnings as shareable output gives them, once each. It says so if any is withheld."""
    withheld = Notice.public(
        Code.WITHHELD,
        "this copy withholds a warning that may quote the data. Its author can explain.",
    )
    shown = (Notice.public(one.code, one.shared) if one.shared else withheld for one in notices)
    return [*{notice.message: notice for notice in shown}.values()]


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

"""The settings by name, and the check of a value that was written in a file."""

import difflib
from collections.abc import Iterable
from dataclasses import dataclass, fields
from datetime import date
from pathlib import Path
from typing import Any, get_args

from crimetopics.batch.settings import GROUPS
from crimetopics.errors import InputError

_WANTED = {
    bool: "true or false, without quotes",
    int: "a whole number, without quotes",
    float: "a number, without quotes",
    str: "one value, in quotes",
    Path: "one path, in quotes",
    list[str]: 'a value in quotes, or a list such as ["a", "b"]',
}
_POINTS = ("exclude-point", "keep-point")
# The command line joins the parts of these values, and a file may list them instead.
_JOINS = {"days": ",", "patrol-size": "-"} | dict.fromkeys(_POINTS, ",")


@dataclass(frozen=True)
class Option:
    """A setting's `name` on the command line, and its `field` in one of the groups."""

    name: str
    field: str
    holds: Any
    default: Any

    def checked(self, value: object) -> Any:
        """A value from TOML or JSON, in the form that the command line gives."""
        if self.holds == list[str]:
            several = value if isinstance(value, list) else [value]
            if self.name in _POINTS and all(type(one) in (int, float) for one in several):
                several = [several] if several else []
            return [self._text(one) for one in several]
        if self.holds in (str, Path):
            return self._text(value)
        if type(value) is self.holds or (self.holds, type(value)) == (float, int):
            return self.holds(value)
        raise self._refusal(value)

    def _text(self, value: object) -> str:
        if isinstance(value, list) and self.name in _JOINS:
            return _JOINS[self.name].join(map(self._text, value))
        if isinstance(value, bool) or not isinstance(value, str | int | float | date):
            raise self._refusal(value)
        if not (text := str(value)).strip():
            raise InputError(f"{self.name} is empty. Give a value, or leave it out.")
        if min(text) < " ":
            raise InputError(
                f"{self.name} is {text!r}, in which a backslash was read as an escape. Write a "
                "Windows path in 'single quotes'."
            )
        return text

    def _refusal(self, value: object) -> InputError:
        return InputError(f"{self.name} is {value!r}. Give {_WANTED[self.holds]}.")


def options_of(group: type) -> list[Option]:
    """One for each field of a group."""
    options = []
    for field in fields(group):
        holds, shown = get_args(field.type)
        if type(None) in get_args(holds):
            holds = get_args(holds)[0]
        name = shown.name or field.name.replace("_", "-")
        options.append(Option(name, field.name, holds, field.default))
    return options


INPUT = Option("input", "inputs", list[str], None)
OPTIONS = {
    kind: {option.name: option for group in groups for option in options_of(group)}
    for kind, groups in GROUPS.items()
}


def suggestion(given: str, known: Iterable[str], otherwise: str) -> str:
    """The sentence that ends the refusal of a name."""
    close = difflib.get_close_matches(given.lower(), list(known), n=1)
    return f'Did you mean "{close[0]}"?' if close else otherwise

"""Read JSON and TOML that anyone may have written, within limits on their size and depth."""

import json
import re
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from crimetopics.decoding import encoding_of

_MEGABYTE = 2**20
_MOST_JSON_MB, _MOST_TOML_MB, _DEEPEST = 32, 1, 32
# tomllib takes time and memory as the square of the number of a dotted key's parts.
_LONG_KEY = re.compile(
    rf"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){{{_DEEPEST}}}"""
)
_TOO_DEEP = f"it is nested more than {_DEEPEST} levels deep"


class LimitError(ValueError):
    """A document is too large or too deep. The message is a clause that says which."""


def read_json(path: Path) -> Any:
    """A summary, or another record of a run. A fault is an OSError or a ValueError."""
    return _parsed(json.loads, _bytes(path, _MOST_JSON_MB))


def read_toml(path: Path) -> dict[str, Any]:
    """A file of settings. A fault is an OSError or a ValueError."""
    data = _bytes(path, _MOST_TOML_MB)
    text = data.decode(encoding_of(data) or "utf-8").removeprefix("\ufeff")
    if _LONG_KEY.search(text):
        raise LimitError(_TOO_DEEP)
    return dict(_parsed(tomllib.loads, text))


def _bytes(path: Path, most_mb: int) -> bytes:
    with path.open("rb") as file:
        data = file.read(most_mb * _MEGABYTE + 1)
    if len(data) > most_mb * _MEGABYTE:
        raise LimitError(f"it is larger than {most_mb} MB")
    return data


def _parsed(parse: Callable[[Any], Any], text: str | bytes) -> Any:
    try:
        document = parse(text)
    except RecursionError:
        raise LimitError(_TOO_DEEP) from None
    # What the parser survived could still overflow the code that copies or prints it.
    level: list[Any] = [[document]]
    for _ in range(_DEEPEST + 1):
        values = (one for held in level for one in (held.values() if type(held) is dict else held))
        level = [value for value in values if type(value) in (dict, list)]
    if level:
        raise LimitError(_TOO_DEEP)
    return document

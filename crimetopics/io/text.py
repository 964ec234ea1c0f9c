"""Text from anyone's files: its encoding, JSON and TOML within limits, and formulas."""

import json
import re
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import charset_normalizer
import numpy as np

# GeoJSON's polygons lie eight deep. Parsers and printers recurse, and fail in the hundreds.
DEEPEST_JSON = 100
TOO_DEEP = f"its JSON is nested more than the limit of {DEEPEST_JSON} levels deep"

_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}"'))
_PIECE = 2**20

# A spreadsheet that expects another delimiter starts a cell after each semicolon, tab or line
# break, whatever the quotation marks say. Some take the full-width signs for the usual ones.
_START = re.compile(r'^(?=[\t\r])|(?:^|(?<=[;\t\r\n]))(?=[ "]*[=+\-@\uff1d\uff0b\uff0d\uff20])')
_HARMLESS = re.compile(r"-+|[+-]([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][+-]?[0-9]+)?")

_MEGABYTE = 2**20
_MOST_JSON_MB, _MOST_TOML_MB, _DEEPEST = 32, 1, 32
# tomllib takes time and memory as the square of the number of a dotted key's parts.
_LONG_KEY = re.compile(
    rf"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){{{_DEEPEST}}}"""
)
_TOO_DEEP = f"it is nested more than {_DEEPEST} levels deep"


def encoding_of(data: bytes) -> str | None:
    """UTF-8, UTF-16 with its mark, or Windows-1252. None if the bytes are none of these."""
    readings = charset_normalizer.from_bytes(
        data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1, preemptive_behaviour=False
    )
    # Valid UTF-8 is seldom an accident, yet its misreading as cp1252 can score better.
    best = min(readings, key=lambda reading: reading.encoding == "cp1252", default=None)
    return None if best is None else best.encoding


def is_too_deep(json: bytes) -> bool:
    """Whether lists and objects lie within more than `DEEPEST_JSON` others."""
    if json.count(b"[") + json.count(b"{") <= DEEPEST_JSON:
        return False
    unescaped = json.replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = np.frombuffer(unescaped.translate(None, _NOT_STRUCTURE), np.uint8)
    depth, in_text = 0, False
    for piece in np.split(marks, range(_PIECE, len(marks), _PIECE)):
        quoted = np.logical_xor.accumulate(piece == ord('"')) ^ in_text
        brackets = piece[~quoted & (piece != ord('"'))]
        depths = depth + np.cumsum(np.where((brackets == ord("[")) | (brackets == ord("{")), 1, -1))
        if depths.max(initial=0) > DEEPEST_JSON:
            return True
        depth, in_text = depths[-1] if len(depths) else depth, quoted[-1]
    return False


def escape_formula(text: str) -> str:
    """The text with an apostrophe before whatever could be a formula. A signed number is none."""
    return text if _HARMLESS.fullmatch(text) else _START.sub("'", text)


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

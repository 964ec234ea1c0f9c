"""Turn bytes into text, and read JSON and TOML within limits."""

import codecs
import json
import math
import re
import tomllib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import charset_normalizer
import numpy as np

from crimetopics.errors import InputError

_UNICODE, _WINDOWS = ("utf_8", "utf_16", "utf_32"), "cp1252"
# On charset-normalizer's scale, text with a NUL for every other character has a mess of 4, and
# another script that is misread as Windows-1252 has 1 or more.
_BINARY_MESS, _MISREAD_MESS = 3, 1

# GeoJSON's polygons lie eight deep. Parsers and printers recurse, and fail in the hundreds.
DEEPEST_JSON = 100
TOO_DEEP = f"its JSON is nested more than the limit of {DEEPEST_JSON} levels deep"

_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}"'))
_PIECE = 2**20

_MEGABYTE = 2**20
_MOST_JSON_MB, _MOST_TOML_MB, _DEEPEST = 32, 1, 32
# tomllib takes time and memory as the square of the number of a dotted key's parts.
_LONG_KEY = re.compile(
    rf"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){{{_DEEPEST}}}"""
)
_TOO_DEEP = f"it is nested more than {_DEEPEST} levels deep"


class UnusableFileError(InputError):
    """The file is whole, but is not text, or is too wide to be a table."""


def encoding_of(data: bytes, named: str | None = None, *, prose: bool = True) -> str | None:
    """UTF-8, UTF-16 or UTF-32 with its mark, or else the `named` encoding or Windows-1252.

    None if the bytes are none of these, or if they are to be `prose` and do not read as text.
    """
    readings = charset_normalizer.from_bytes(
        data,
        chunk_size=128,
        threshold=math.inf,
        cp_isolation=[*_UNICODE, named or _WINDOWS],
        preemptive_behaviour=False,
    )
    most: dict[str, float] = {} if named else {_WINDOWS: _MISREAD_MESS}
    if not data.isascii():
        # Beyond ASCII, valid Unicode is seldom an accident, however messy it is.
        most |= dict.fromkeys(_UNICODE, math.inf)
    legible = [
        reading.encoding
        for reading in readings
        if not prose or reading.chaos < most.get(reading.encoding, _BINARY_MESS)
    ]
    return min(legible, key=lambda encoding: encoding not in _UNICODE, default=None)


@dataclass
class Decoder:
    """Decodes the files of one reading. `named` is the encoding that the user gave, if any."""

    named: str | None = None
    remedy: str = "Save it as CSV in UTF-8."
    # The files that were taken to be in Windows-1252, which nothing in their bytes can prove.
    assumed: set[str] = field(default_factory=set)

    def text(self, data: bytes, label: str) -> str:
        """The text of a whole file."""
        return b"".join(self.as_utf8([data], label)).decode()

    def as_utf8(self, pieces: Iterable[bytes], label: str) -> Iterator[bytes]:
        """A file's bytes in UTF-8. The first piece that goes beyond ASCII settles the encoding."""
        decoder = None
        try:
            for number, piece in enumerate(_between_characters(pieces)):
                if decoder is None and not (number and piece.isascii()):
                    decoder = self._choose(piece, label)
                # Files that were joined end to end keep their byte-order marks.
                yield decoder.decode(piece).replace("\ufeff", "").encode() if decoder else piece
            if decoder:
                decoder.decode(b"", final=True)
        except UnicodeError as error:
            raise InputError(
                f"{label} mixes two encodings of text, or is damaged. {self.remedy}"
            ) from error

    def _choose(self, piece: bytes, label: str) -> codecs.IncrementalDecoder | None:
        """None while the text is plain ASCII, which could go on in any encoding."""
        encoding = encoding_of(piece, self.named)
        if encoding is None:
            raise UnusableFileError(
                f"{label} is not a text file in a known encoding. {self.remedy}"
            )
        if piece.isascii():
            # Some encodings, such as ISO-2022-JP, write every character in bytes of ASCII.
            encoding = self.named
        elif encoding == _WINDOWS and not self.named:
            self.assumed.add(label)
        return codecs.getincrementaldecoder(encoding)() if encoding else None


def _between_characters(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """The same bytes, cut so that each piece can be decoded without the next."""
    held = b""
    for piece in pieces:
        if held:
            # A byte of ASCII at a multiple of four ends a character, however wide characters are.
            ends = (end for end in range(len(held) // 4 * 4, 0, -4) if held[end - 1] < 0x80)
            end = next(ends, len(held))
            yield held[:end]
            held = held[end:]
        held += piece
    yield held


class LimitError(ValueError):
    """A document is too large or too deep. The message is a clause that says which."""


def read_json(path: Path) -> Any:
    """A summary, or another record of a run. A fault is an OSError or a ValueError."""
    return _parsed(json.loads, _bytes(path, _MOST_JSON_MB))


def read_toml(path: Path) -> dict[str, Any]:
    """A file of settings. A fault is an OSError or a ValueError."""
    text = Decoder(remedy="Save it in UTF-8.").text(_bytes(path, _MOST_TOML_MB), str(path))
    if _LONG_KEY.search(text):
        raise LimitError(_TOO_DEEP)
    return dict(_parsed(tomllib.loads, text))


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

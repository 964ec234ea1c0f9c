"""Files that are whole or absent, and a cache made of them."""

import fnmatch
import hashlib
import json
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from crimetopics.storage.atomic import clear_scratch, replacing_file

# No data file's ending, so that reading the folder around the cache passes it by.
_ENDING = ".answer"
_REMEDY = (
    "Check that the disk has room and that you may write there, then run the same command to "
    "resume."
)


def write_whole(path: Path, data: bytes) -> None:
    """Write a file in one step. What a killed process leaves is hidden, and is not read as data."""
    with replacing_file(path, _REMEDY) as scratch:
        scratch.write_bytes(data)


def digest(value: object) -> str:
    """A short name for anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:20]


@dataclass(frozen=True)
class Cache:
    """Answers that have arrived, each under a key."""

    folder: Path

    def within(self, *key: object) -> "Cache":
        """A part of the cache that no other key shares."""
        return Cache(self.folder / digest(key))

    def get(self, key: object) -> Any:
        """What was put under the key. None if nothing was, or if its file is damaged."""
        try:
            return json.loads(self._path(key).read_bytes())
        except (OSError, ValueError):
            return None

    def put(self, key: object, value: object) -> None:
        """Keep a value that JSON can hold."""
        write_whole(self._path(key), json.dumps(value).encode())

    def clear(self) -> None:
        """Forget everything in this part."""
        for place, _, names in os.walk(self.folder, topdown=False):
            with suppress(OSError):
                clear_scratch(Path(place))
                for name in fnmatch.filter(names, "*" + _ENDING):
                    Path(place, name).unlink()
                Path(place).rmdir()

    def _path(self, key: object) -> Path:
        return self.folder / (digest(key) + _ENDING)

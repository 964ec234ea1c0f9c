"""The folder of monthly files, and its cache of the service's answers."""

import csv
import fnmatch
import hashlib
import io
import json
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from crimetopics.errors import InputError
from crimetopics.incidents.police_uk.service import ALL_CRIME, Crime
from crimetopics.io.atomic import clear_scratch, replacing_file
from crimetopics.io.text import read_json

# No data file's ending, so that reading the folder around the cache passes it by.
_ENDING = ".answer"
_REMEDY = (
    "Check that the disk has room and that you may write there, then run the same command to "
    "resume."
)

_RECORD = ".fetched"
_STREET = "*-street.csv"
_HEADINGS = (
    *("Crime ID", "Month", "Reported by", "Falls within", "Longitude", "Latitude", "Location"),
    *("LSOA code", "LSOA name", "Crime type", "Last outcome category", "Context"),
    *("Location type", "API id"),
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


@dataclass(frozen=True)
class MonthlyFolder:
    """Where a fetch goes, and what it is of. `outline` is a digest, or None until it is known."""

    path: Path
    service: str
    force: str | None
    categories: Sequence[str]
    outline: str | None = None

    def check(self) -> None:
        """Refuse a folder with street files that another fetch, or something else, put there."""
        if os.path.lexists(self.path / _RECORD) and "service" not in self._earlier():
            raise InputError(
                f"{self.path / _RECORD} is not the record of a fetch, and would be replaced. Move "
                "it, or choose another folder with --out."
            )
        # A hidden folder is not read as data, and a killed fetch can leave one.
        present = sorted([*self.path.glob(_STREET), *self.path.glob(f"[!.]*/{_STREET}")])
        if not present:
            return
        if earlier := self._earlier():
            for what, value in self._subject().items():
                if earlier.get(what) != value and (what != "outline" or value):
                    was = "" if what == "outline" else f" ({earlier.get(what) or 'none'})"
                    raise InputError(
                        f"{self.path} holds an earlier fetch with a different {what}{was}. "
                        "A forecast would mix the two: choose another folder with --out."
                    )
        for file in present:
            if not earlier or file != self.file(file.name[:7]):
                raise InputError(
                    f"{self.path} holds {file.relative_to(self.path)}, which is not from this "
                    "fetch. A forecast would mix the two: choose another folder with --out."
                )

    def claim(self) -> None:
        """Record what the folder holds, for later runs to check."""
        self.check()
        if self._earlier() != self._subject():
            write_whole(self.path / _RECORD, json.dumps(self._subject(), indent=2).encode())

    def file(self, month: str) -> Path:
        """A month's file. All of a force's crime has the publisher's name for it."""
        # Reading takes files of one name for editions of each other, so other subjects differ.
        name = self.force or f"area-{digest(self.outline)[:8]}"
        if len(self.categories) > 1:
            name += f"-categories-{digest(self.categories)[:8]}"
        elif self.categories[0] != ALL_CRIME:
            name += f"-{self.categories[0]}"
        return self.path / f"{month}-{name}-street.csv"

    def write(self, month: str, crimes: Sequence[Crime], names: Mapping[str, str]) -> None:
        """Write a whole month in the publisher's street layout, with the categories' names."""
        text = io.StringIO()
        writer = csv.DictWriter(text, _HEADINGS)
        writer.writeheader()
        writer.writerows(
            {
                "Crime ID": crime.persistent_id,
                "Month": month,
                "Longitude": crime.longitude,
                "Latitude": crime.latitude,
                "Location": crime.street,
                "Crime type": names.get(crime.category)
                or crime.category.replace("-", " ").capitalize(),
                "Last outcome category": crime.outcome,
                "Context": crime.context,
                "Location type": crime.location_type,
                "API id": crime.id,
            }
            for crime in crimes
        )
        write_whole(self.file(month), text.getvalue().encode(errors="replace"))

    def rows(self, month: str) -> pd.DataFrame:
        """Each row's `x` and `y` in a month's file, and whether it is the `railway` police's."""
        path = self.file(month)
        try:
            with path.open(encoding="utf-8-sig", errors="replace", newline="") as stream:
                table = pd.DataFrame(list(csv.DictReader(stream)), columns=_HEADINGS)
        except (OSError, csv.Error) as error:
            raise InputError(
                f"cannot read {path} ({error}). Close any program that has it open, or delete it "
                "to fetch it again."
            ) from error
        x, y = (pd.to_numeric(table[name], errors="coerce") for name in ("Longitude", "Latitude"))
        return pd.DataFrame({"x": x, "y": y, "railway": table["Location type"] == "BTP"})

    def _subject(self) -> dict[str, str | None]:
        return {
            "service": self.service,
            "force": self.force,
            "choice of categories": ", ".join(self.categories),
            "outline": self.outline,
        }

    def _earlier(self) -> dict[str, str | None]:
        try:
            return dict(read_json(self.path / _RECORD))
        except (OSError, TypeError, ValueError):
            return {}

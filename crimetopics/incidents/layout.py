"""Which of a file's columns hold the time, the place and the category, and in what form."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from pyproj import CRS

from crimetopics.errors import InputError

COLUMNS = ("time", "longitude", "latitude", "category")
COUNT = "incident_count"

# Headings are in order of preference. Beside a Date, a Month or Time holds only a part of it.
_TIMES = ("Date time", "Date", "Occurrence date", "Occ date", "Timestamp", "Month", "Time")
_CATEGORIES = ("Crime type", "Category", "Primary type", "Offence", "Offense")
_DEGREES = (("Longitude", "Latitude"), ("Lon", "Lat"), ("Long", "Lat"), ("Lng", "Lat"))
# A shapefile cuts headings to ten letters.
_GRID = (
    ("Easting", "Northing"),
    *((f"X{end}", f"Y{end}") for end in ("", " coordinate", " coordina", " coord")),
)
_FLAGS = dict(
    zip(COLUMNS, ("--time-column", "--x-column", "--y-column", "--category-column"), strict=True)
) | {COUNT: "--count-column"}

# Headings that mark a table as data.police.uk's.
_PUBLISHED = ("Crime ID", "Reported by", "Falls within", "LSOA code", "Last outcome category")
_NOT_INCIDENTS = {"Outcome type": "outcomes", "Object of search": "stops and searches"}


class LayoutError(InputError):
    """The file is not a table of incidents, or its columns cannot be told."""


@dataclass(frozen=True)
class Layout:
    """What the user said about the files. `headings` is keyed by the names in `COLUMNS`."""

    headings: dict[str, str]
    crs: CRS | None
    date_format: str | None

    def match(self, cells: Sequence[str]) -> dict[str, int]:
        """The position of each of `COLUMNS` that this line of headings has."""
        projected = self.crs is not None and self.crs.is_projected
        pairs = (*_GRID, *_DEGREES) if projected else (*_DEGREES, *_GRID)
        keys = [heading_key(cell) for cell in cells]
        # Both coordinates come from one pair, so that an easting never meets a latitude.
        x, y = max(pairs, key=lambda pair: sum(heading_key(half) in keys for half in pair))
        usual = {"time": _TIMES, "longitude": (x,), "latitude": (y,), "category": _CATEGORIES}
        named = {heading_key(heading) for heading in self.headings.values()}

        found = {}
        for name in (*COLUMNS, *self.headings.keys() & {COUNT}):
            given = self.headings.get(name)
            wanted = (
                [key for key in map(heading_key, usual[name]) if key not in named]
                if given is None
                else [heading_key(given)]
            )
            if given in cells:
                found[name] = cells.index(given)
            elif present := [key for key in wanted if key in keys]:
                found[name] = keys.index(present[0])
        return found

    def lacking(self, found: dict[str, int]) -> list[str]:
        """The columns that are needed and were not found. A category is needed only if named."""
        needed = dict.fromkeys((*COLUMNS[:3], *self.headings))
        return [name for name in needed if name not in found]

    def check(self, label: str, cells: Sequence[str], found: dict[str, int]) -> None:
        """Refuse headings from which the incidents cannot be read with certainty."""
        keys = [heading_key(cell) for cell in cells]
        for name, index in found.items():
            exact = self.headings.get(name) == cells[index]
            if (cells.count(cells[index]) if exact else keys.count(keys[index])) > 1:
                raise InputError(f'{label} has two "{cells[index]}" columns. Remove or rename one.')
            if len(flags := [_FLAGS[other] for other in found if found[other] == index]) > 1:
                raise InputError(
                    f'{" and ".join(flags)} both name "{cells[index]}" in {label}. '
                    "Give each its own column."
                )
        if "category" in found:
            return
        for heading, contents in _NOT_INCIDENTS.items():
            if heading_key(heading) in keys:
                raise LayoutError(
                    f"{label} lists {contents}, which are not incidents. Give the street files."
                )
        if sum(heading_key(heading) in keys for heading in _PUBLISHED) > 1:
            raise LayoutError(
                f"{label} is in data.police.uk's layout but lacks the column Crime type. "
                f"{_listed(cells)} Give the whole street file, or name its categories with "
                "--category-column."
            )

    def refusal(self, label: str, cells: Sequence[str], found: dict[str, int]) -> LayoutError:
        """The error for headings that lack a column that is needed."""
        lacking = self.lacking(found)
        for name in lacking:
            if name in self.headings:
                return LayoutError(
                    f'{label} has no column "{self.headings[name]}". {_listed(cells)} '
                    f"Give {_FLAGS[name]} one of those."
                )
        causes = ["no date column (such as Date or Month)"] if "time" in lacking else []
        if lacking != ["time"]:
            causes.append("no coordinates (such as Longitude and Latitude)")
        flags = ", ".join(_FLAGS[name] for name in lacking)
        return LayoutError(
            f"{label} has {' and '.join(causes)}. {_listed(cells)} Give a CSV file of incidents, "
            f"and name its columns with {flags}."
        )


def _listed(cells: Sequence[str]) -> str:
    seen = ", ".join(cell[:30] for cell in cells[:30] if cell and cell.isprintable())
    return f"It has: {seen or 'no readable heading'}."


def heading_key(heading: str) -> str:
    """A heading without its case, spaces or punctuation."""
    return re.sub(r"[\W_]+", "", heading).casefold() or heading

"""Choose all of a table's columns, or say what it lacks."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from crimetopics.errors import InputError
from crimetopics.incidents.columns import category, location
from crimetopics.incidents.columns import category as what
from crimetopics.incidents.columns import ids as which
from crimetopics.incidents.columns import time as when
from crimetopics.incidents.columns.sample import Sample, heading_key
from crimetopics.incidents.columns.streets import street_columns
from crimetopics.incidents.layout import COLUMNS, COUNT, END, ID, Layout, LayoutError, MisfitError
from crimetopics.incidents.parsing.coordinates import PlaceColumns
from crimetopics.incidents.parsing.times import TimeColumns

_DATE = re.compile(
    r"\d{4}[-/.]\d\d?\b|\d\d?[-/.]\d\d?[-/.]\d{2,4}\b|\d\d?[- ]?[^\W\d]{3,9}[- ,]*\d{2,4}\b|"
    r"[^\W\d]{3,9}\.? \d\d?,? \d{4}|(19|20)\d\d[01]\d[0-3]\d$"
)
_COORDINATE = re.compile(r"(?<![\w.:/-])-?(\d{1,3}[.,]\d{3,}|\d{5,8}([.,]\d+)?)(?![\w:/-])")
_MANY = 20

# Headings that mark a table as data.police.uk's.
_PUBLISHED = ("Crime ID", "Reported by", "Falls within", "LSOA code", "Last outcome category")
_NOT_INCIDENTS = {"Outcome type": "outcomes", "Object of search": "stops and searches"}
_T = TypeVar("_T")


@dataclass(frozen=True)
class ColumnMapping:
    """Which of the sample's columns hold what."""

    sample: Sample
    time: TimeColumns
    place: PlaceColumns
    category: int | None
    count: int | None
    id: int | None
    # A column that may hold counts, though the user named none. It stays among the others too.
    likely_count: int | None = None

    def used(self) -> dict[str, tuple[int, ...]]:
        """The columns that were chosen for time, x, y, category and count."""
        single = {"x": self.place.x, "y": self.place.y}
        optional = {"category": self.category, "count": self.count}
        return self.time.used() | {
            role: (index,) for role, index in (single | optional).items() if index is not None
        }

    def needed(self) -> list[int]:
        """Those columns and the others that reading looks at, each once."""
        used = [index for columns in self.used().values() for index in columns]
        wanted = [*used, *self.time.needed(), self.id, self.likely_count]
        return [index for index in dict.fromkeys(wanted) if index is not None]

    def headings(self) -> dict[str, str]:
        """The headings of the chosen columns, of the ids and of likely counts."""
        found = {"id": self.id, "count": self.likely_count}
        roles = self.used() | {role: (at,) for role, at in found.items() if at is not None}
        return {role: self.sample.name(columns) for role, columns in roles.items()}

    def others(self) -> dict[str, int]:
        """The remaining columns, each under a distinct name."""
        used = {index for columns in self.used().values() for index in columns}
        names: dict[str, int] = {}
        headings = self.sample.headings[:-2] if self.sample.shaped else self.sample.headings
        for index, heading in enumerate(headings):
            name = heading or f"column_{index + 1}"
            while name in names or name in (*COLUMNS, COUNT, END, ID):
                name += "_"
            if index not in used and index != self.sample.hashed_ids:
                names[name] = index
        return names


class _NotIncidentsError(LayoutError):
    """The headings were found, and they are those of another kind of table."""


def find_header(
    samples: Iterable[tuple[Sample, _T]], layout: Layout
) -> tuple[ColumnMapping, _T] | None:
    """The first of these possible header lines that has the columns needed, if there are any."""
    failures: list[tuple[Sample, LayoutError]] = []
    for sample, position in samples:
        if _is_a_row(sample.headings):
            # Only a line that is about as wide as the rows can be their header.
            if not any(2 * _words(above) > len(sample.headings) for above, _ in failures):
                raise MisfitError(
                    f"{sample.label} has no header row: it begins with an incident. Add a first "
                    "line that names the columns, such as date, category, latitude and longitude."
                )
            break
        try:
            return _choose(sample, layout), position
        except (_NotIncidentsError, MisfitError):
            raise
        except LayoutError as error:
            failures.append((sample, error))
    if failures:
        raise _judged(*max(failures, key=lambda failure: _words(failure[0])))
    return None


def _words(sample: Sample) -> int:
    return sum(any(map(str.isalpha, heading)) for heading in sample.headings)


def choose(sample: Sample, layout: Layout) -> ColumnMapping:
    """The columns that the user named, and the likeliest for the rest."""
    try:
        return _choose(sample, layout)
    except _NotIncidentsError:
        raise
    except LayoutError as error:
        raise _judged(sample, error) from None


def _judged(sample: Sample, error: LayoutError) -> LayoutError:
    return MisfitError(str(error)) if _resembles_incidents(sample) else error


def _choose(sample: Sample, layout: Layout) -> ColumnMapping:
    named = {
        role: sample.find(layout.headings[role], f"--{role}-column")
        for role in ("category", "count", "id")
        if role in layout.headings
    }
    taken = set(named.values())
    # A table that reading gave keeps its source's other columns, which must not be preferred.
    ours = sample.is_ours and not sample.shaped
    rest = set(range(len(COLUMNS), len(sample.headings))) if ours else set()
    place = location.choose_place(
        sample, layout, taken | (set() if "x" in layout.headings else rest)
    )
    taken |= {place.x, place.y} if place else set()
    try:
        time = when.choose_time(sample, layout, taken | rest)
    except InputError as error:
        if place is not None or isinstance(error, LayoutError):
            raise
        raise _lacking(sample, time=False, place=True) from None
    if time is None or place is None:
        raise _lacking(sample, time is None, place is None)
    taken |= set(time.needed())
    category = (
        named["category"] if "category" in named else what.choose_category(sample, taken | rest)
    )
    if "category" not in named and (category is None or what.is_vague(sample.keys[category])):
        _check_kind(sample)
    taken |= set() if category is None else {category}
    reference, likely_count = named.get("id"), None
    if reference is None and "id" not in layout.without:
        reference = which.choose_id(sample, taken, [*time.date, *time.clock, place.x, place.y])
    if "count" not in named and "count" not in layout.without:
        likely_count = what.choose_count(sample, taken)
    choice = ColumnMapping(
        sample, time, place, category, named.get("count"), reference, likely_count
    )
    _check_distinct(choice)
    return choice


def _check_distinct(choice: ColumnMapping) -> None:
    roles: dict[int, str] = {}
    for role, columns in choice.used().items():
        for index in columns:
            if (other := roles.setdefault(index, role)) != role and (other, role) != ("x", "y"):
                raise InputError(
                    f'--{other}-column and --{role}-column both name "'
                    f'{choice.sample.headings[index]}" in {choice.sample.label}. '
                    "Give each its own column."
                )


def _check_kind(sample: Sample) -> None:
    for heading, contents in _NOT_INCIDENTS.items():
        if heading_key(heading) in sample.keys:
            raise _NotIncidentsError(
                f"{sample.label} lists {contents}, which are not incidents. Give the street files."
            )
    if sum(heading_key(heading) in sample.keys for heading in _PUBLISHED) > 1:
        raise MisfitError(
            f"{sample.label} is in data.police.uk's layout but lacks the column Crime type. "
            f"{sample.listed()} Give the whole street file, or name its categories with "
            "--category-column."
        )


def _lacking(sample: Sample, time: bool, place: bool) -> LayoutError:
    causes = {}
    if time:
        causes["no date column (such as Date or Month)"] = "--time-column"
    if place:
        causes["no coordinates (such as Longitude and Latitude)"] = "--x-column, --y-column"
    return LayoutError(
        f"{sample.label} has {' and '.join(causes)}. {sample.listed()} Give a table of incidents, "
        f"and name its columns with {', '.join(causes.values())}."
    )


def _is_a_row(cells: Sequence[str]) -> bool:
    """Whether a line has a date and two coordinates, as no header does."""
    numbers = sum(len(_COORDINATE.findall(cell)) for cell in cells)
    return len(cells) > 1 and numbers >= 2 and any(map(_DATE.match, cells))


def _resembles_incidents(sample: Sample) -> bool:
    """Whether a table's values tell of incidents, and not of stations, codes or monthly totals."""
    columns = range(len(sample.headings))
    # A run's own tables have places and offences too.
    if "expected" in sample.keys:
        return False
    dates = [index for index in columns if sample.mostly(index, _DATE.match)]
    busy = any(_are_frequent(sample.cells(index)) for index in dates)
    offences = any(
        _recur(sample.cells(index))
        for index in columns
        if category.offence_share(sample, index) >= 0.5
        or category.promises_offences(sample.keys[index])
    )
    coordinates = sum(
        len(_COORDINATE.findall(sample.values[index][0]))
        for index in columns
        if index not in dates and sample.mostly(index, _COORDINATE.search)
        if len(set(sample.values[index])) > 1 or len(sample.rows) < _MANY
    )
    if coordinates >= 2 or sample.shaped:
        return offences or busy
    if street_columns(sample, set(dates)):
        return bool(dates) and (offences or busy)
    return bool(dates) and offences and category.choose_count(sample, set()) is None


def _recur(cells: Sequence[str]) -> bool:
    """A list of offences or their codes has each one once."""
    return len(cells) < _MANY or 2 * len(set(cells)) <= len(cells)


def _are_frequent(dates: Sequence[str]) -> bool:
    """Whether there are many rows to a year. The days on which stations opened are spread out."""
    years = {found[0] for date in dates if (found := re.search(r"(19|20)\d\d", date))}
    return len(dates) >= _MANY * max(1, len(years)) and len(set(dates)) > 1

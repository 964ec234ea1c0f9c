"""Read what a heading says of a time, and find the columns of a time of day."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np
import pyarrow as pa

from crimetopics.incidents.columns.sample import Sample, heading_key, heading_words
from crimetopics.incidents.parsing import clocks as ranges
from crimetopics.incidents.parsing.clocks import CLOCK, HOUR, NOON, Notation, read_clock_column
from crimetopics.incidents.parsing.dates import read_day
from crimetopics.incidents.parsing.times import SERIAL, TimeColumns

# The words for the parts of a time, in English, Dutch, French, German, Spanish and Portuguese.
PARTS = {
    "date": r"timestamp|date|datum|fecha|(?<!sta)dt\b|\b(dat|data|period|periode|periodo)\b",
    "year": r"year|jaar|jahr|annee|\b(yr|an|ano|anio|anyo)\b",
    "month": r"month|maand|monat|\b(mois|mes|mo|mon)\b",
    "day": r"day|\b(dag|jour|tag|dia)\b",
    "hour": r"hour|stunde|\b(hrs?|uur)\b",
    "minute": r"minutes?|minuut|minuto|\bmin\b",
    "clock": r"time|tijdstip|tijd|uhrzeit|zeitpunkt|zeit|heure|horario|"
    r"(?<![au])tm\b|\b(hora|hrmn|hhmm|uhr|clock|tod|military)\b",
}
_ANY_PART = re.compile("|".join(PARTS.values()))
_FILLER = re.compile(r"\b(of|de|del|du|des|da|la|van|der|on|at|am|and|the|utc|gmt|local)\b")
# Which event a heading dates. The first pattern that fits gives its rank, and the lowest is best.
PLAIN, REPORT, CREATED, ENDING, UNKNOWN, NEVER = 2, 3, 4, 5, 6, 9
_EVENTS = (
    (NEVER, r"updat|modif|edit|load|birth|\bdob\b|clear|clos|outcome|export|extract|refresh"),
    (NEVER, r"publi|status|dispos|geboorte|geburt|naissance|nacim|actualiz|gewijzigd|geandert"),
    (NEVER, r"mise a|\bmaj\b|bijgewerkt|aktualis"),
    (ENDING, r"\b(to|end|ended|ende|eind|fin|bis|tot|last|latest|before|until|thru|hasta)\b"),
    (ENDING, r"^(end|eind)|(end|(occurred|committed)to)$"),
    (REPORT, r"report|\brep\b|rpt|dispatch|call(?!e\b)|receiv|record|regist|meld|aangifte|anzeige"),
    (REPORT, r"denunc|plainte|declar|signal"),
    (CREATED, r"creat|enter|entry|angelegt|erfass|saisie"),
    (0, r"occ|ocurr|ocorr|commit|pleeg|\btat|\bfaits?\b|hecho|\bfato"),
    (1, r"offen[cs]e|incident|crime|event|deli[ck]?t|infraction|voorval|ereignis"),
    (1, r"start|begin|\bfr\b|from|earliest|anfang|debut"),
)
_SIDES = (
    "start(?:ed)?|beginn?|from|fr|first|earliest|after|anfang|debut|desde|inicio|von|1|"
    "to|before|end(?:ed|ing|e)?|eind|fin|bis|tot|last|latest|until|thru|hasta|2"
)

# Values that are plainly clocks, and those that are so only under a heading that says it.
_PLAIN_CLOCK = re.compile(rf"(?i)(1899\S+ )?{CLOCK}|\d\d?([.:]\d\d)? ?[ap]\.?m\.?")
_ANY_CLOCK = re.compile(
    rf"(?i)(.*[T\s])?{CLOCK}|\d{{1,6}}([.,:]\d+){{0,2}} ?([ap]\.?m?\.?|h|hrs?|hours|uhr|uur)?"
)
_NUMBER = re.compile(r"(\d{1,6})(?:[.,](\d+))?")
_HALF = re.compile(r"(?i)[ap]\.? ?m\.?")
_NOT_A_CLOCK = re.compile(r"durat|elaps|respon|length|spent|taken|travel|wait|total|zone|arriv")
_ENOUGH = 5


@lru_cache(maxsize=4096)
def event_rank(heading: str) -> int:
    """How well the event in a heading stands for the incident itself. The lowest is best."""
    words = heading_words(heading)
    stem = " ".join(_ANY_PART.sub(" ", words).split())
    for rank, pattern in _EVENTS:
        if re.search(pattern, stem) or (rank == NEVER and re.search(pattern, words)):
            return rank
    return UNKNOWN if stem_of(heading) not in ("", "1") else PLAIN


def rank_among(heading: str, headings: Sequence[str]) -> int:
    """As `event_rank`, but "Date2" beside "Date1" is an end."""
    key = heading_key(heading)
    if "2" in key and key.replace("2", "1") in map(heading_key, headings):
        return ENDING if event_rank(heading.replace("2", "1")) <= PLAIN else event_rank(heading)
    return event_rank(heading)


@lru_cache(maxsize=4096)
def part_of(heading: str) -> str | None:
    """The key of `PARTS` that a heading names."""
    words = heading_words(heading)
    found = [part for part, pattern in PARTS.items() if re.search(pattern, words)]
    # "Hour of day" is an hour and "Day of month" a day, but "Tatzeit Stunde" is no clock.
    order = ("date", "minute", "hour", "clock", "day", "month", "year")
    return min(found, key=order.index, default=None)


@lru_cache(maxsize=4096)
def stem_of(heading: str) -> str:
    """What is left of a heading without its words for time, so that related columns share it."""
    return _FILLER.sub("", _ANY_PART.sub(" ", heading_words(heading))).replace(" ", "")


def is_same_event(start: str, end: str) -> bool:
    """Whether two headings could be the two sides of one interval of occurrence."""
    if re.search("week|month|quarter|year|period|shift", heading_words(f"{start} {end}")):
        return False
    first, last = (re.sub(f"^({_SIDES})|({_SIDES})$", "", stem_of(one)) for one in (start, end))
    return first == last or max(event_rank(first), event_rank(last)) <= PLAIN


def clocks_in(sample: Sample, among: Sequence[int]) -> list[int]:
    """Which of some columns hold times of day."""

    def holds_clocks(index: int) -> bool:
        heading = sample.headings[index]
        if _NOT_A_CLOCK.search(heading_words(heading)):
            return False
        if part_of(heading) in ("clock", "hour"):
            days = all(re.match(SERIAL, value) for value in sample.values[index])
            return not sample.values[index] or (sample.mostly(index, _is_clock) and not days)
        if not _mostly(sample, index, _PLAIN_CLOCK):
            return False
        # Lengths of time look like clocks, but are all short, or have more than 24 for an hour.
        seconds = read_clock_column(pa.array(sample.values[index])).seconds
        return np.isnan(seconds).mean() < 0.1 and bool((seconds > 6 * HOUR).any())

    return [index for index in among if holds_clocks(index)]


def clock_for(
    sample: Sample, date: tuple[int, ...], clocks: Sequence[int], dates: Sequence[int]
) -> tuple[int, ...]:
    """Which of the `clocks` is of the same event as a date, with its minutes if they are apart.

    A clock whose heading matches one of the other `dates` belongs to that.
    """
    headings = sample.headings
    stem, event = stem_of(headings[date[0]]), rank_among(headings[date[0]], headings)
    claimed = {stem_of(headings[index]) for index in dates}

    def distance(index: int) -> int | None:
        own, rank = stem_of(headings[index]), rank_among(headings[index], headings)
        if own == stem:
            return 0
        if not sample.values[index] or (own and own in claimed):
            return None
        if ENDING in (event, rank):
            return 1 if event == rank else None
        if not own:
            return 1
        if rank == UNKNOWN and not (
            _mostly(sample, index, _PLAIN_CLOCK) or _is_hhmm(sample, index)
        ):
            return None
        # The time of a report is not that of an offence, but it may be that of a plain date.
        fits = rank in (event, UNKNOWN) or max(rank, event) <= PLAIN
        return 2 + rank if fits or (event, rank) == (PLAIN, REPORT) else None

    found = [
        (near, not sample.values[index], part_of(headings[index]) == "hour", index)
        for index in clocks
        if index not in date
        and (near := distance(index)) is not None
        and not _numbers_days(sample, index, date)
    ]
    return with_minutes(sample, min(found)[-1]) if found else ()


def with_minutes(sample: Sample, clock: int) -> tuple[int, ...]:
    """A clock's column, and that of its minutes if it has only hours."""
    if _notation(sample, clock) != "hours":
        return (clock,)
    minutes = [
        index
        for index, heading in enumerate(sample.headings)
        if part_of(heading) == "minute"
        and stem_of(heading) in (stem_of(sample.headings[clock]), "")
        and sample.mostly(index, _NUMBER.fullmatch)
    ]
    return (clock, *minutes[:1])


def with_notation(sample: Sample, reading: TimeColumns) -> TimeColumns:
    """The reading, with how its clocks are written and any column of AM and PM."""
    index = (reading.clock or reading.date)[0]
    values = sample.values[index]
    if reading.clock:
        ranged = any(_is_clock_range(value) for value in values)
        reading = replace(reading, notation=_notation(sample, index), ranged=ranged)
    else:
        # A zone has two offsets at most.
        ends = {found[2] for value in values if (found := re.search(ranges.DASHED, value))}
        reading = replace(reading, ranged=len(ends) > 2)
    return replace(reading, half=_half(sample, reading))


def _mostly(sample: Sample, index: int, pattern: re.Pattern[str]) -> bool:
    """As `Sample.mostly`, but quick enough to ask of every column of many small files."""
    values = sample.values[index]
    return 2 * len([*filter(pattern.fullmatch, values)]) >= max(len(values), 1)


def _is_hhmm(sample: Sample, index: int) -> bool:
    """Whether numbers are all valid clocks such as 1830, and some are in the afternoon."""
    values = sample.values[index]
    valid = all(re.fullmatch(r"([01]?\d|2[0-4])?[0-5]\d|\d", value) for value in values)
    return valid and max(map(int, values)) >= 1200


def _is_clock(text: str) -> bool:
    return bool(_ANY_CLOCK.fullmatch(text)) or _is_clock_range(text)


def _is_clock_range(text: str) -> bool:
    sides = re.split(ranges.TO, text[:60])
    # A clock with seconds and then a dash has an offset from UTC.
    offset = re.fullmatch(r"\d\d?:\d\d:\d\d(\.\d+)?-\d\d(:?\d\d)?", text)
    return len(sides) == 2 and all(map(_ANY_CLOCK.fullmatch, sides)) and not offset


def _numbers_days(sample: Sample, index: int, date: tuple[int, ...]) -> bool:
    """Whether a column of numbers follows the date, as the day of the month or year does."""
    rows = zip(sample.cells(index), *map(sample.cells, date), strict=True)
    pairs = [(cell, tuple(day)) for cell, *day in rows if cell.isdecimal()]
    if len({cell for cell, _ in pairs}) < _ENOUGH:
        return False
    days = len({day for _, day in pairs})
    if len(set(pairs)) == days <= len(pairs) / 2:
        return True
    return all(
        any(one and int(cell) in (one.day, one.timetuple().tm_yday) for one in read_day(day[0])[:2])
        for cell, day in pairs
    )


def _notation(sample: Sample, index: int) -> Notation:
    starts = (re.split(ranges.TO, cell[:60])[0] for cell in sample.cells(index))
    numbers = [found.groups("") for found in map(_NUMBER.fullmatch, starts) if found]
    headed = part_of(sample.headings[index]) == "hour"
    if not numbers:
        return "hours" if headed and not sample.values[index] else "hhmm"
    if decimals := {decimal for _, decimal in numbers if decimal.strip("0")}:
        if all(whole == "0" for whole, decimal in numbers if decimal in decimals):
            return "hhmm"
        minutes = all(len(decimal) <= 2 and decimal < "6" for decimal in decimals)
        return "dotted" if minutes and not decimals <= {"25", "5"} else "hours"
    if 2 * sum(len(whole) > 4 for whole, _ in numbers) > len(numbers):
        return "hhmmss"
    hours = sum(len(whole) <= 2 and int(whole) <= 24 for whole, _ in numbers)
    # A few may be a code for unknown, such as 99.
    return "hours" if hours >= len(numbers) * (0.5 if headed else 0.9) else "hhmm"


def _half(sample: Sample, reading: TimeColumns) -> tuple[int, ...]:
    """The nearest column of AM and PM, if the clocks need one. Otherwise it may name a shift."""
    index = (reading.clock or reading.date)[0]
    halves = [
        other
        for other, key in enumerate(sample.keys)
        if _mostly(sample, other, _HALF)
        or (re.search("ampm|meridi", key) and sample.mostly(other, re.compile("[AaPp]").match))
    ]
    if not halves or sample.mostly(index, _HALF.search):
        return ()
    seconds = read_clock_column(pa.array(sample.cells(index)), reading.notation).seconds
    if not (seconds > 0).any() or (seconds >= NOON + HOUR).mean() > 0.05:
        return ()
    return (min(halves, key=lambda other: (other < index, abs(other - index))),)

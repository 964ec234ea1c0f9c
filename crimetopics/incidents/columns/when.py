"""Choose the columns that say when an incident happened."""

import re
from collections.abc import Iterator
from dataclasses import replace

from crimetopics.incidents.columns.sample import Sample, heading_words
from crimetopics.incidents.layout import Layout
from crimetopics.incidents.parsing.clocks import DAY, DAY_AND_CLOCK, is_clock
from crimetopics.incidents.parsing.days import month_number, read_day
from crimetopics.incidents.parsing.times import EPOCH, SERIAL, TimeColumns

# The words for the parts of a time, in English, Dutch, French, German, Spanish and Portuguese.
_PARTS = {
    "date": r"timestamp|date|datum|fecha|\b(dt|dat|data|period|periode|periodo)\b",
    "year": r"year|jaar|jahr|annee|\b(yr|an|ano|anio|anyo)\b",
    "month": r"month|maand|monat|\b(mois|mes|mo|mon)\b",
    "day": r"day|\b(dag|jour|tag|dia)\b",
    "hour": r"hour|stunde|\b(hr|uur)\b",
    "minute": r"minutes?|minuut|minuto|\bmin\b",
    "clock": r"time|tijdstip|tijd|uhrzeit|zeitpunkt|zeit|heure|\b(tm|hora|hrmn)\b",
}
_ANY_PART = re.compile("|".join(_PARTS.values()))
_FILLER = re.compile(r"\b(of|de|del|du|des|da|la|van|der|on|at|am|and|the|utc|gmt|local)\b")
_ENOUGH = 5
# Which event a heading dates. The first pattern that fits gives its rank, and the lowest is best.
_PLAIN, _UNKNOWN, _NEVER = 2, 6, 9
_EVENTS = (
    (_NEVER, r"updat|modif|edit|load|birth|\bdob\b|clear|clos|outcome|export|extract|refresh"),
    (_NEVER, r"publi|status|dispos|geboorte|geburt|naissance|nacim|actualiz|gewijzigd|geandert"),
    (_NEVER, r"mise a|\bmaj\b|bijgewerkt|aktualis"),
    (
        5,
        r"\b(to|end|ended|ende|eind|fin|bis|tot|last|until|hasta)\b|^(end|eind)|(end|(occurred|committed)to)$",
    ),
    (3, r"report|\brep\b|rpt|dispatch|call(?!e\b)|receiv|record|regist|meld|aangifte|anzeige"),
    (3, r"denunc|plainte|declar|signal"),
    (4, r"creat|enter|entry|angelegt|erfass|saisie"),
    (0, r"occ|ocurr|ocorr|commit|pleeg|\btat|\bfaits?\b|hecho|\bfato"),
    (1, r"offen[cs]e|incident|crime|event|deli[ck]?t|infraction|voorval|ereignis"),
    (1, r"start|begin|\bfr\b|from|anfang|debut"),
)


def choose_time(sample: Sample, layout: Layout, taken: set[int]) -> TimeColumns | None:
    """The date of occurrence if there is one, in its fullest form."""
    if (given := layout.headings.get("time")) is not None:
        return _named(sample, given, layout)
    free = [index for index, key in enumerate(sample.keys) if key and index not in taken]
    dated = [index for index in free if _holds_dates(sample, index, layout.date_format)]
    readings = [TimeColumns((index,)) for index in dated] + list(_split_dates(sample, free))
    ranked = [
        (_rank(sample, reading), reading.date, reading)
        for reading in (_with_clock(sample, reading) for reading in readings)
        if event_rank(sample.headings[reading.date[0]]) != _NEVER
    ]
    if ranked:
        stems = {_stem(sample.headings[columns[0]]) for _, columns, _ in ranked}
        if len(stems) > 1 and min(rank for rank, _, _ in ranked)[0] == _UNKNOWN:
            # Nothing says which of these events is the incident, however fully one is timed.
            ranked = [((), columns, reading) for _, columns, reading in ranked]
        return sample.best(ranked, "dates", "--time-column")
    # The values are blank or unusual, which reading them will explain.
    headed = [
        (event_rank(sample.headings[index]), _part(sample.headings[index]) != "date", index)
        for index in free
        if _part(sample.headings[index]) in ("date", "month", "clock")
    ]
    if headed and min(headed)[0] < _UNKNOWN:
        return _with_clock(sample, TimeColumns((min(headed)[2],)))
    return None


def event_rank(heading: str) -> int:
    """How well the event in a heading stands for the incident itself. The lowest is best."""
    words = heading_words(heading)
    stem = " ".join(_ANY_PART.sub(" ", words).split())
    for rank, pattern in _EVENTS:
        if re.search(pattern, stem) or (rank == _NEVER and re.search(pattern, words)):
            return rank
    return _UNKNOWN if _stem(heading) else _PLAIN


def is_recognised(heading: str) -> bool:
    """Whether a heading, and not only its values, says that it dates an incident."""
    return event_rank(heading) < _UNKNOWN


def promises_months(heading: str) -> bool:
    """Whether a heading says that its dates are months."""
    return _part(heading) == "month"


def _named(sample: Sample, given: str, layout: Layout) -> TimeColumns:
    names = [given] if sample.positions(given) else given.split("+")
    first, *rest = (sample.find(name.strip(), "--time-column") for name in names)
    dated = _holds_dates(sample, first, layout.date_format, timely=True)
    if not rest:
        split = () if dated else _split_dates(sample, list(range(len(sample.headings))))
        found = next((each for each in split if first in each.date), TimeColumns((first,)))
        return _with_clock(sample, found)
    size = 3 if not dated else 1 if _precision(sample, first) else 2
    date, clock = (first, *rest)[:size], (first, *rest)[size : size + 2]
    return _described(sample, TimeColumns(date, clock))


def _part(heading: str) -> str | None:
    words = heading_words(heading)
    found = [part for part, pattern in _PARTS.items() if re.search(pattern, words)]
    # "Hour of day" is an hour and "Day of month" a day, but "Tatzeit Stunde" is no clock.
    order = ("date", "minute", "hour", "clock", "day", "month", "year")
    return min(found, key=order.index, default=None)


def _stem(heading: str) -> str:
    """What is left of a heading without its words for time, so that related columns share it."""
    return _FILLER.sub("", _ANY_PART.sub(" ", heading_words(heading))).replace(" ", "")


def _split(text: str) -> tuple[str, tuple[int, int] | None]:
    """A value's day, and its hour and minute if it has them."""
    found = re.match(DAY_AND_CLOCK, text[:60])
    if found is None or not found["hour"]:
        return text, None
    hour = int(found["hour"])
    if found["half"]:
        hour = hour % 12 + 12 * (found["half"].lower() == "p")
    return found["day"], (hour, int(found["minute"]))


def _holds_dates(sample: Sample, index: int, form: str | None, timely: bool = False) -> bool:
    heading = sample.headings[index]
    timely = timely or _part(heading) in ("date", "month", "day", "clock")
    timely = timely or not re.sub(r"occurred|reported|created|when", "", _stem(heading))

    def is_date(text: str) -> bool:
        # An id or a grid reference can look like a date.
        if re.fullmatch(r"[\d\s]+([.,]\d+)?", text) and not timely:
            return False
        if form is not None and read_day(text, re.sub("%Z", "", form)).day_first:
            return True
        day = _split(text)[0]
        read = read_day(day)
        if read.whole_month and not timely and not re.fullmatch(r"(19|20)\d\d-\d\d", day):
            return False
        counted = re.match(SERIAL, text) or re.match(EPOCH, text)
        return bool(counted or any(read[:2]) or (form and read_day(day, form).day_first))

    # A heading that is itself a date is a row of a table without headings.
    return sample.mostly(index, is_date) and not is_date(heading)


def _split_dates(sample: Sample, free: list[int]) -> Iterator[TimeColumns]:
    """A year with its month and day, or a month such as 2024-03 with its day."""

    def beside(first: int, part: str, least: int, most: int) -> tuple[int, ...]:
        def fits(text: str) -> bool:
            whole = re.fullmatch(r"(\d{1,4})([.,]0+)?", text)
            number = int(whole[1]) if whole else month_number(text) if part == "month" else None
            return number is not None and least <= number <= most

        stem = _stem(sample.headings[first])
        return tuple(
            index
            for index in free
            if _part(heading := sample.headings[index]) == part
            and _stem(heading) == stem
            and not (part == "day" and re.search(_PARTS["year"], heading_words(heading)))
            and sample.mostly(index, fits)
        )[:1]

    for index in free:
        part = _part(sample.headings[index])
        if part == "year" and index in beside(index, "year", 0, 2100):
            if month := beside(index, "month", 1, 12):
                yield TimeColumns((index, *month, *beside(index, "day", 1, 31)))
        elif (
            part == "month"
            and sample.mostly(index, re.compile(r"\d{4}[-/]\d\d?").fullmatch)
            and (day := beside(index, "day", 1, 31))
        ):
            yield TimeColumns((index, *day))


def _with_clock(sample: Sample, reading: TimeColumns) -> TimeColumns:
    """The reading with the time of day of the same event, if another column has it."""
    heading = sample.headings[reading.date[0]]
    if _precision(sample, *reading.date) != 1:
        return _described(sample, reading)

    def beside(*parts: str) -> list[int]:
        found = [
            index
            for index, other in enumerate(sample.headings)
            if index not in reading.date
            and _part(other) in parts
            and sample.mostly(index, is_clock)
        ]
        same = [index for index in found if _stem(sample.headings[index]) == _stem(heading)]
        plain = [index for index in found if not _stem(sample.headings[index])]
        return sorted(same or plain, key=lambda i: parts.index(_part(sample.headings[i]) or ""))

    clock = beside("clock", "hour")[:1]
    if clock and _in_hours(sample, clock[0]):
        clock += beside("minute")[:1]
    return _described(sample, replace(reading, clock=tuple(clock)))


def _described(sample: Sample, reading: TimeColumns) -> TimeColumns:
    words = heading_words(sample.name((*reading.date, *reading.clock)))
    values = sample.values[reading.date[0]]
    return replace(
        reading,
        whole_days=len(values) >= _ENOUGH and all(map(_is_midnight, values)),
        in_hours=bool(reading.clock) and _in_hours(sample, reading.clock[0]),
        universal=bool(re.search(r"(utc|gmt)\b", words)),
    )


def _is_midnight(text: str) -> bool:
    if re.match(EPOCH, text):
        return int(text[:-3] if len(text) > 10 else text) % DAY == 0
    return _split(text)[1] == (0, 0)


def _in_hours(sample: Sample, index: int) -> bool:
    cells = [cell.removesuffix(".0") for cell in sample.cells(index)]
    numbers = [cell for cell in cells if re.fullmatch(r"\d{1,4}", cell)]
    if not numbers:
        return False
    hours = sum(len(number) <= 2 and int(number) <= 24 for number in numbers)
    # A few may be a code for unknown, such as 99.
    return hours >= len(numbers) * (0.5 if _part(sample.headings[index]) == "hour" else 0.9)


def _precision(sample: Sample, *date: int) -> int:
    """0 for months, 1 for days and 2 for times of day."""
    if len(date) > 1:
        return int(_part(sample.headings[date[-1]]) == "day" or len(date) == 3)
    values = [_split(text) for text in sample.values[date[0]]]
    if values and all(read_day(day).whole_month for day, _ in values):
        return 0
    # Midnight in another zone is one or two whole hours.
    clocks = {clock for _, clock in values if clock}
    fraction = any(re.fullmatch(r"\d{5}[.,]\d*[1-9]\d*", day) for day, _ in values)
    return 1 + (fraction or len(clocks) > 2 or any(minute for _, minute in clocks))


def _rank(sample: Sample, reading: TimeColumns) -> tuple[int, ...]:
    heading = sample.headings[reading.date[0]]
    event, precision = event_rank(heading), _precision(sample, *reading.date)
    if not precision:
        # "Crime month" beside "Date" is only a part of it.
        event = max(event, _PLAIN)
    split, timed = len(reading.date) > 1, bool(reading.clock)
    # Beside separate hours, a date is often local midnight written in UTC.
    return event, -precision, not timed, split != timed, reading.universal

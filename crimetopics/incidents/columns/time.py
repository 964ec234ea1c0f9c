"""Choose the columns that say when an incident happened."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np
import pyarrow as pa

from crimetopics.incidents.columns.sample import Sample, heading_words
from crimetopics.incidents.columns.time_of_day import (
    CREATED,
    ENDING,
    NEVER,
    PARTS,
    PLAIN,
    REPORT,
    UNKNOWN,
    clock_for,
    clocks_in,
    event_rank,
    is_same_event,
    part_of,
    rank_among,
    stem_of,
    with_minutes,
    with_notation,
)
from crimetopics.incidents.layout import END, Layout
from crimetopics.incidents.parsing.clocks import DAY, DAY_AND_CLOCK, HOUR, RANGE, read_clock_column
from crimetopics.incidents.parsing.dates import month_number, read_day
from crimetopics.incidents.parsing.times import EPOCH, SERIAL, TimeColumns

_ENOUGH = 5
_GLANCE, _LONGEST = 12, 100
_WORD = re.compile(r"[^\W\d]+")
_OF_A_RANGE = re.compile(
    r"(?i)[ap]\.?m?|[mtz]|at|de|of|to|from|until|between|and|\w+day|st|nd|rd|th"
)
_DUMMY = re.compile("1899|1900|1970")
_REPORTED = re.compile(r"report|\brep\b|rpt|meld|aangifte|anzeige|denunc|plainte|regist")
_MARKED_UTC = re.compile(rf"(?i):\d\d(\.\d+)? ?(z|utc|gmt|\+00:?(00)?)$|{EPOCH}")


def choose_time(sample: Sample, layout: Layout, taken: set[int]) -> TimeColumns | None:
    """The date of occurrence if there is one, in its fullest local form."""
    if (given := layout.headings.get("time")) is not None:
        first, *last = [given] if sample.positions(given) else given.split(" .. ", 1)
        end = _named(sample, last[0].strip(), layout) if last else None
        return replace(_named(sample, first.strip(), layout), end=end)
    free = [
        index
        for index, key in enumerate(sample.keys)
        if key and (index not in taken or sample.headings[index] == END)
    ]
    dated = [index for index in free if _holds_dates(sample, index, layout.date_format)]
    clocks = clocks_in(sample, free)
    dated = _without_dummy_dates(sample, dated, clocks)
    readings = [
        _with_clock(sample, date, clocks, dated)
        for date in (*((index,) for index in dated), *_split_dates(sample, free))
        if event_rank(sample.headings[date[0]]) != NEVER
    ]
    ranked = [(_rank(sample, reading), reading.date, reading) for reading in readings]
    if ranked:
        stems = {stem_of(sample.headings[columns[0]]) for _, columns, _ in ranked}
        if len(stems) > 1 and min(rank for rank, _, _ in ranked)[0] == UNKNOWN:
            # Nothing says which of these events is the incident, however fully one is timed.
            ranked = [((), columns, reading) for _, columns, reading in ranked]
        best = sample.best(ranked, "dates", "--time-column")
        blank = [i for i in free if not sample.values[i] and part_of(sample.headings[i]) == "date"]
        readings.sort(key=lambda reading: _rank(sample, reading))
        readings += [_with_clock(sample, (index,), clocks, dated) for index in blank]
        return best and _with_relatives(sample, best, readings, clocks)
    # The values are blank or unusual, which reading them will explain.
    headed = [
        (event_rank(sample.headings[index]), part_of(sample.headings[index]) != "date", index)
        for index in free
        if part_of(sample.headings[index]) in ("date", "month", "clock")
    ]
    if headed and min(headed)[0] < UNKNOWN:
        return _with_clock(sample, (min(headed)[2],), clocks, dated)
    return None


def is_recognised(heading: str) -> bool:
    """Whether a heading, and not only its values, says that it dates an incident."""
    return event_rank(heading) < UNKNOWN


def promises_months(heading: str) -> bool:
    """Whether a heading says that its dates are months."""
    return part_of(heading) == "month"


def _named(sample: Sample, given: str, layout: Layout) -> TimeColumns:
    names = [given] if sample.positions(given) else given.split("+")
    first, *rest = (sample.find(name.strip(), "--time-column") for name in names)
    dated = _holds_dates(sample, first, layout.date_format, timely=True)
    if not rest:
        every = list(range(len(sample.headings)))
        split = () if dated else _split_dates(sample, every)
        dates = [index for index in every if _holds_dates(sample, index, layout.date_format)]
        date = next((each for each in split if first in each), (first,))
        return _with_clock(sample, date, clocks_in(sample, every), dates)
    size = 3 if not dated else 1 if _precision(sample, first) else 2
    date = (first, *rest)[:size]
    clock = tuple(i for i in (first, *rest)[size : size + 2] if not sample.mostly(i, str.isalpha))
    if clock and _precision(sample, *date) == 2 and _event(sample, first) == REPORT:
        offence = _described(sample, TimeColumns((), clock))
        return replace(_described(sample, TimeColumns(date)), offence=offence)
    return _described(sample, TimeColumns(date, clock))


def _with_relatives(
    sample: Sample, best: TimeColumns, readings: Sequence[TimeColumns], clocks: Sequence[int]
) -> TimeColumns:
    """An occurrence with its end and its report, or a report with the clock of its offence."""
    if not _precision(sample, *best.date):
        return best
    heading, event = sample.headings[best.date[0]], _event(sample, best.date[0])
    used = {index for reading in readings for index in reading.own()}
    lone = [
        _described(sample, TimeColumns((), with_minutes(sample, index)))
        for index in clocks
        if index not in used and sample.values[index]
    ]
    if any(_is_local_twin(sample, best, one) for one in lone):
        best = replace(best, universal=True)
    if event > PLAIN:
        offences = (one for one in lone if _event(sample, one.clock[0]) < PLAIN)
        return replace(best, offence=next(offences, None) if event < ENDING else None)
    ends = (
        one
        for one in (*readings, *lone)
        if _event(sample, one.own()[0]) == ENDING
        and is_same_event(heading, sample.headings[one.own()[0]])
        and not set(one.own()) & set(best.own())
    )
    reports = (
        one
        for one in readings
        if _event(sample, one.date[0]) == REPORT
        and _REPORTED.search(heading_words(sample.headings[one.date[0]]))
        and _precision(sample, *one.date)
    )
    if (report := next(reports, None)) and set(report.own()) & set(best.own()):
        report = _described(sample, TimeColumns(report.date))
    return replace(best, end=next(ends, None), report=report)


def _is_local_twin(sample: Sample, full: TimeColumns, clock: TimeColumns) -> bool:
    """Whether a clock keeps whole hours away from a column of times, which shows that to be UTC."""
    marked = sample.mostly(full.date[0], _MARKED_UTC.search)
    stems = "", stem_of(sample.headings[full.date[0]])
    same_event = stem_of(sample.headings[clock.clock[0]]) in stems
    if not marked and (full.clock or full.half or clock.universal or not same_event):
        return False
    theirs = read_clock_column(pa.array(sample.cells(clock.clock[0])), clock.notation).seconds
    ours = read_clock_column(pa.array(sample.cells(full.date[0]))).seconds
    apart = set((ours // HOUR - theirs // HOUR)[~np.isnan(ours + theirs)] % 24)
    # Hours may also be rounded, counted from 1, or written without AM and PM.
    innocent = {0} if marked else {0, 1, 12, 23}
    return 0 < len(apart) <= 2 and not apart & innocent and len(np.unique(ours)) >= _ENOUGH


def _event(sample: Sample, index: int) -> int:
    return rank_among(sample.headings[index], sample.headings)


@lru_cache(maxsize=4096)
def _split(text: str) -> tuple[str, tuple[int, int] | None]:
    """A value's day, and its hour and minute if it has them. Those of its start, for a range."""
    found = re.match(DAY_AND_CLOCK, text[:_LONGEST])
    day = found["day"] if found else text
    if not any(read_day(day)[:2]) and (parts := re.match(RANGE, text[:_LONGEST])):
        day, clock = parts["day"], parts["clock"] or parts["second"] or ""
        found = re.match(DAY_AND_CLOCK, f"{day} {clock.replace('.', ':', 1)}")
    if found is None or not found["hour"]:
        return day, None
    hour = int(found["hour"])
    if found["half"]:
        hour = hour % 12 + 12 * (found["half"].lower() == "p")
    return day, (hour, int(found["minute"]))


def _holds_dates(sample: Sample, index: int, form: str | None, timely: bool = False) -> bool:
    heading = sample.headings[index]
    timely = timely or part_of(heading) in ("date", "month", "day", "clock")
    timely = timely or not re.sub(r"occurred|reported|created|when", "", stem_of(heading))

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
        found = counted or any(read[:2]) or (form and read_day(day, form).day_first)
        # A narrative may mention a date.
        return bool(found and (timely or not _is_prose(text)))

    # Most columns are something else, which a few values show.
    if not any(map(is_date, sample.values[index][:: 1 + len(sample.values[index]) // _GLANCE])):
        return False
    # A heading that is itself a date is a row of a table without headings.
    return sample.mostly(index, is_date) and not is_date(heading)


def _is_prose(text: str) -> bool:
    words = _WORD.findall(text[:_LONGEST])
    return sum(not (_OF_A_RANGE.fullmatch(word) or month_number(word)) for word in words) > 1


def _without_dummy_dates(sample: Sample, dated: list[int], clocks: Sequence[int]) -> list[int]:
    """A spreadsheet may put one and the same date before every time of day."""
    days = {index: {_split(text)[0] for text in sample.values[index]} for index in dated}
    varied = {stem_of(sample.headings[index]) for index in dated if len(days[index]) > 1}

    def is_dummy(index: int) -> bool:
        fixed = index in clocks and len(days[index]) == 1
        return fixed and bool(
            stem_of(sample.headings[index]) in varied or _DUMMY.search(min(days[index]))
        )

    return [index for index in dated if not is_dummy(index)] or dated


def _split_dates(sample: Sample, free: list[int]) -> Iterator[tuple[int, ...]]:
    """A year with its month and day, or a month such as 2024-03 with its day."""

    def beside(first: int, part: str, least: int, most: int) -> tuple[int, ...]:
        def fits(text: str) -> bool:
            whole = re.fullmatch(r"(\d{1,4})([.,]0+)?", text)
            number = int(whole[1]) if whole else month_number(text) if part == "month" else None
            return number is not None and least <= number <= most

        stem = stem_of(sample.headings[first])
        return tuple(
            index
            for index in free
            if part_of(heading := sample.headings[index]) == part
            and stem_of(heading) == stem
            and not (part == "day" and re.search(PARTS["year"], heading_words(heading)))
            and sample.mostly(index, fits)
        )[:1]

    for index in free:
        part = part_of(sample.headings[index])
        if part == "year" and index in beside(index, "year", 0, 2100):
            if month := beside(index, "month", 1, 12):
                yield (index, *month, *beside(index, "day", 1, 31))
        elif (
            part == "month"
            and sample.mostly(index, re.compile(r"\d{4}[-/]\d\d?").fullmatch)
            and (day := beside(index, "day", 1, 31))
        ):
            yield (index, *day)


def _with_clock(
    sample: Sample, date: tuple[int, ...], clocks: Sequence[int], dates: Sequence[int]
) -> TimeColumns:
    """A date with the time of day of the same event, if another column has it."""
    clock = clock_for(sample, date, clocks, dates) if _precision(sample, *date) == 1 else ()
    return _described(sample, TimeColumns(date, clock))


def _described(sample: Sample, reading: TimeColumns) -> TimeColumns:
    values = sample.values[reading.date[0]] if reading.date else []
    return replace(
        with_notation(sample, reading),
        whole_days=len(values) >= _ENOUGH and all(map(_is_midnight, values)),
        universal=bool(re.search(r"(utc|gmt)\b", heading_words(sample.name(reading.own())))),
    )


def _is_midnight(text: str) -> bool:
    if re.match(EPOCH, text):
        return int(text[:-3] if len(text) > 10 else text) % DAY == 0
    return _split(text)[1] == (0, 0) or bool(re.fullmatch(r"\d{5}([.,]0+)?", text))


def _precision(sample: Sample, *date: int) -> int:
    """0 for months, 1 for days and 2 for times of day."""
    if len(date) > 1:
        return int(part_of(sample.headings[date[-1]]) == "day" or len(date) == 3)
    values = [_split(text) for text in set(sample.values[date[0]])]
    if values and all(read_day(day).whole_month for day, _ in values):
        return 0
    # Midnight in another zone is one or two whole hours.
    clocks = {clock for _, clock in values if clock}
    fraction = any(re.fullmatch(r"\d{5}[.,]\d*[1-9]\d*", day) for day, _ in values)
    return 1 + (fraction or len(clocks) > 2 or any(minute for _, minute in clocks))


def _rank(sample: Sample, reading: TimeColumns) -> tuple[int, ...]:
    first = reading.date[0]
    event, precision = _event(sample, first), _precision(sample, *reading.date)
    if not precision:
        # "Crime month" beside "Date" is only a part of it.
        event = max(event, PLAIN)
    split, timed = len(reading.date) > 1, bool(reading.clock and sample.values[reading.clock[0]])
    universal = reading.universal or sample.mostly(
        (reading.clock or [first])[0], _MARKED_UTC.search
    )
    misnamed = precision < 2 and part_of(sample.headings[first]) == "clock"
    # Beside separate hours, a date is often local midnight written in UTC.
    fullness = -precision, not timed, split != timed, misnamed
    # A call is received before anyone is sent, and to many calls nobody is.
    dispatch = event == REPORT and "dispatch" in sample.keys[first]
    if dispatch and sample.filled(first) < len(sample.rows):
        event = CREATED
    return event, -max(precision, 2 * timed), universal, dispatch, *fullness

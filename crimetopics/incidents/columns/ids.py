"""Choose the column that says which incident a row is about."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

from crimetopics.incidents.columns.sample import Sample, heading_key

# What an id may be the id of, best first. A case holds offences, and an offence its records.
_SUBJECTS = (
    r"case|complaint|cmplnt|dr|zaak|dossier|akten|expediente|carpeta|boletim|bo",
    r"crimes?|crm|incidents?|incidente|inci?|occurrence|occ|ocorrencia|event|evt",
    r"report|rpt|file|call|cad|cfs|control|go|rd",
    r"offen[cs]e|ofns|deli[ck]to?|misdrijf|straftat|infraction|feit|fait|hecho",
    r"(record|rec)?",
    r"persistent",
)
_NUMBER = r"number|nummer|numero|num|nbr|no|nr|reference|ref|urn|zeichen|folio"
_NUMBERING = rf"(unique)?({_NUMBER}|id|identifier|key)+"
_HEADINGS = [
    re.compile(
        rf"(police|general|master|rms)?(({subject})(report|file)?{_NUMBERING}|"
        rf"{_NUMBERING}(of|de|du)?({subject})|{subject})(w(ith)?year)?"
    )
    for subject in _SUBJECTS
]
_BARE = re.compile("|".join(_SUBJECTS))
_ROWS_OWN = len(_SUBJECTS) - 2
# These number a row, a person, a thing, a place or a time.
_SOMETHING_ELSE = re.compile(
    r"object|global|guid|^(row|index|unnamed|column|pk$|[fog]id|sid$|seq|cartodb|ogc)|vict|suspect|"
    r"offender|person|arrest|officer|badge|employee|caller|phone|vehicle|plate|charge|statute|"
    r"code|beat|district|precinct|ward|zone|sector|tract|block|census|geo|zip|post|lsoa|area|"
    r"grid|cell|parcel|uprn|addr|street|location|place|premis|site|segment|coord|east|north|"
    r"date|time|month|year|value|amount|^[xy]|(?<!ke)[xy]$"
)
# One word, with a run of digits, that is no measurement, date or time.
_REFERENCE = re.compile(r"(?!\d+[-/]\d\d?[-/]\d+$)(?=.*\d{3})[^\W_][\w/-]{4,63}")
_ENOUGH, _LONGEST_KEY = 20, 40


def choose_id(sample: Sample, taken: set[int], when_and_where: Sequence[int]) -> int | None:
    """The column of case numbers, or failing that of other references to an incident."""
    if sample.hashed_ids is not None:
        return sample.hashed_ids
    free = [index for index, values in enumerate(sample.values) if values and index not in taken]
    subjects = {index: _subject(sample.keys[index]) for index in free}
    ranked = [
        (subject, not re.search(_NUMBER, sample.keys[index]), index)
        for index, subject in subjects.items()
        if subject is not None and _fits_its_heading(sample, index, when_and_where)
    ]
    if not ranked or min(ranked)[0] >= _ROWS_OWN:
        for index in free:
            if subjects[index] is None and _holds_references(sample, index, when_and_where):
                # It comes before a bare "id" if it joins rows, as that of a row never does.
                cells = list(filter(None, sample.cells(index)))
                joins = len(set(cells)) < len(cells)
                ranked.append((_ROWS_OWN - 1 if joins else len(_SUBJECTS), True, index))
    return min(ranked)[-1] if ranked else None


def is_id_heading(heading: str) -> bool:
    """Whether the heading alone says that a column holds ids."""
    key = heading_key(heading)
    return _subject(key) is not None and not _BARE.fullmatch(key)


def is_case_heading(heading: str) -> bool:
    """Whether it says that they are ids of incidents, and not merely of rows."""
    return _subject(heading_key(heading)) in range(_ROWS_OWN)


def same_ids(one: str | None, other: str | None) -> bool:
    """Whether two tables' ids are surely of one series, by their headings."""
    if one is None or other is None:
        return False
    return heading_key(one) == heading_key(other) and is_id_heading(one)


@lru_cache(maxsize=4096)
def _subject(key: str) -> int | None:
    found = (
        rank
        for rank, pattern in enumerate(_HEADINGS)
        if key and pattern.fullmatch(key[:_LONGEST_KEY])
    )
    return next(found, None)


def _fits_its_heading(sample: Sample, index: int, when_and_where: Sequence[int]) -> bool:
    """A code for the kind of offence can be headed like a reference, but it recurs."""
    if is_id_heading(sample.keys[index]):
        return _tells_apart(sample, index, when_and_where, 0.5)
    referring = sample.mostly(index, _REFERENCE.fullmatch)
    return referring and _tells_apart(sample, index, when_and_where, 0.9)


def _holds_references(sample: Sample, index: int, when_and_where: Sequence[int]) -> bool:
    key, values = sample.keys[index], sample.values[index]
    if not key or _SOMETHING_ELSE.search(key) or len(values) < _ENOUGH:
        return False
    alike = 2 * max(Counter(map(len, values)).values()) > len(values)
    referring = alike and all(map(_REFERENCE.fullmatch, values))
    return referring and _tells_apart(sample, index, when_and_where, 0.95)


def _tells_apart(sample: Sample, index: int, when_and_where: Sequence[int], share: float) -> bool:
    """Whether a column has a value of its own for this share of the times and places."""
    cells = sample.cells(index)
    distinct = len(set(cells) - {""})
    if distinct >= share * (len(cells) - cells.count("")):
        return True
    events = zip(cells, *map(sample.cells, when_and_where), strict=True)
    return distinct >= share * len({event for event in events if event[0]})

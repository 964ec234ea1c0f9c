"""Choose the columns that say what an incident was, and how many a row stands for."""

import re

from crimetopics.incidents.columns.ids import is_id_heading
from crimetopics.incidents.columns.sample import Sample, heading_key, heading_words

_CRIME = (
    r"crimes?|crm|offen[cs]es?|ofns|incidents?|incidente|deli[ck]te?s?|delitos?|delits?|misdrijf|"
    r"straftat|infractions?|feit|faits?|hechos?|reato|mci|ucr|nibrs|call|event|occurrence"
)
_BROAD = r"category|categorie|categoria|kategorie|cat"
_KIND = r"type|typ|tipo|soort|art|nature|natureza|group|groep|gruppe|class|classification"
_DETAIL = r"description|descripcion|descript|descr|desc|omschrijving|beschreibung|libelle|name|text"
_FILLER = r"primary|main|major|parent|general|highest|code|cd|id|of|de|del|du|d|l|van|der"
_CATEGORY = re.compile(rf"({_CRIME}|{_BROAD}|{_KIND}|{_DETAIL}|{_FILLER})+")
# Keys that are a category unless they hold grades, best first.
_USUAL = ("crimetype", "category", "primarytype")
# A heading may have other words too, unless they show that it describes something else.
_OTHER_SUBJECT = re.compile(
    r"loc|place|premis|addr|street|area|zone|neighb|district|status|outcome|dispos|clear|result|"
    r"weapon|vict|suspect|against|report|source|agency|priority|day|time|date|note|comment|remark"
)
# How the names of common offences begin, in English and then in other European languages.
_OFFENCE = re.compile(
    r"\b(theft|burglar|robber|assault|batter|larcen|homicide|murder|rape\b|arson|fraud|forgery|"
    r"vandal|shoplift|stolen|steal|trespass|narcotic|drug|weapon|shooting|kidnap|harass|mischief|"
    r"violen|disorder|disturbance|criminal damage|break and enter|breaking|anti ?social|dui\b|"
    r"sex|prostitut|embezzl|vols?\b|cambriol|agress|mefait|introduction|robo|hurto|lesion|lesao|"
    r"homicid|roubo|furto|estupro|trafico|rapina|omicid|raub|betrug)|"
    r"diebstahl|einbruch|korperverletzung|diefstal|inbraak|mishandeling|vernieling|straatroof"
)
# Values that say how grave an offence is or whom it harms, and not what it is.
_GRADE = re.compile(
    r"((ucr )?(part|group|class|level) ?(\d|i+|[a-d]|one|two|three)|felony|misdemeanou?r|"
    r"violation|infraction|not coded)( crimes?| offen[cs]es?)?|"
    r"crimes? against (persons?|property|society)"
)
_LIST_OF_CHARGES = re.compile(r"\d{3}.*( / |; ?| \| )\w")
_LONGEST_NAME = 70
# A column of categories yields to another if it has values in less than this share of its rows.
_PATCHY = 0.8
_COUNTED = rf"({_CRIME})(count|total)|(number|no|num|n|count|total)(of)?({_CRIME})"
_TOTALS = re.compile(
    rf"{_COUNTED}|crimes|incidents|offen[cs]es|counts?|cnt|total|n|freq|frequency|"
    r"aantal|anzahl|cantidad|quantidade"
)
_LONGEST_KEY = 40
# The ranks of headings, from those that promise a category to those that merely allow one.
_SURE, _OF_CRIME, _OF_KIND, _OF_DETAIL, _LOOSE, _OF_GRADES = range(1, 7)


def choose_category(sample: Sample, taken: set[int]) -> int | None:
    """The broadest column that names the kind of incident."""
    free = [
        index
        for index, key in enumerate(sample.keys)
        if index not in taken and _may_be_category(key)
    ]
    ranks = {index: rank for index in free if (rank := _rank(sample, index)) is not None}
    best = min(ranks, key=ranks.__getitem__, default=None)
    if best is not None and (fuller := _fuller_than(sample, best, free, ranks)):
        return min(fuller, key=lambda index: _breadth(sample, index, ranks))
    if best is None or ranks[best][1] > _SURE:
        # A doubtful heading yields to a column whose values name offences far more often.
        shares = {index: offence_share(sample, index) for index in free}
        least = 0.5 if best is None else max(0.5, 1.5 * shares[best])
        if naming := [index for index in free if shares[index] >= least]:
            return min(naming, key=lambda index: _breadth(sample, index, ranks))
    ranked = [(rank, (index,), index) for index, rank in ranks.items()]
    return sample.best(ranked, "categories", "--category-column")


def _fuller_than(
    sample: Sample, best: int, free: list[int], ranks: dict[int, tuple[int, ...]]
) -> list[int]:
    """The columns that name the offences which the best leaves blank, such as all but Part 1."""
    filled = sample.filled(best)
    if filled >= _PATCHY * len(sample.rows):
        return []
    return [
        index
        for index in free
        if filled < _PATCHY * sample.filled(index)
        and (share := offence_share(sample, index))
        and (share >= 0.5 or (index in ranks and ranks[index][1] <= _OF_CRIME))
    ]


def _may_be_category(key: str) -> bool:
    return not _OTHER_SUBJECT.search(key) or bool(_CATEGORY.fullmatch(key[:_LONGEST_KEY]))


def offence_share(sample: Sample, index: int) -> float:
    """The share of rows in which a column holds the name of an offence, and not free text."""
    values = sample.values[index]
    names = [
        value
        for value in values
        if len(value) <= _LONGEST_NAME and _OFFENCE.search(heading_words(value))
        if not _LIST_OF_CHARGES.search(value)
    ]
    if not names:
        return 0
    cells = list(filter(None, sample.cells(index)))
    if len(cells) >= 20 and len(set(cells)) > 0.8 * len(cells):
        return 0
    return len(names) / len(values) * len(cells) / len(sample.rows)


def _breadth(sample: Sample, index: int, ranks: dict[int, tuple[int, ...]]) -> tuple[int, ...]:
    """The order of columns that name offences: by heading, then the one with fewest names."""
    names = len(set(sample.cells(index)))
    return index not in ranks, ranks.get(index, (0, 0))[1], names == 1, names


def promises_offences(key: str) -> bool:
    """Whether a heading such as Crime type could describe nothing else."""
    worded = (
        re.search(_CRIME, key)
        and _CATEGORY.fullmatch(key[:_LONGEST_KEY])
        and not is_id_heading(key)
    )
    return bool(worded) and not _TOTALS.fullmatch(key)


def is_vague(key: str) -> bool:
    """Whether a heading such as Type could describe anything."""
    return not re.search(rf"{_CRIME}|{_BROAD}|primary", key)


def _rank(sample: Sample, index: int) -> tuple[int, ...] | None:
    key, values = sample.keys[index], sample.values[index]
    if key in _USUAL and not _holds_grades(sample, index):
        return not values, 0, _USUAL.index(key)
    if len(key) > _LONGEST_KEY:
        return None
    crime, broad, kind, detail = (
        bool(re.search(words, re.sub("classification", "class", key)))
        for words in (_CRIME, _BROAD, _KIND, _DETAIL)
    )
    if (loose := not _CATEGORY.fullmatch(key)) and not (crime and (broad or kind or detail)):
        return None
    named = sample.mostly(index, re.compile(r"[^\W\d_]{3}").search)
    if re.fullmatch(r"offen[cs]e", key):
        named = True
    # Free text and references have a new value in each row.
    distinct = len(values) >= 20 and len(set(values)) == len(values) and not (broad or kind)
    if not named or distinct or (is_id_heading(key) and not kind):
        return None
    if _holds_grades(sample, index):
        return False, _OF_GRADES, index
    if loose:
        return False, _LOOSE, not broad, not kind, index
    if broad or (crime and kind):
        return False, _SURE, not broad, "group" not in key, bool(re.search("code|cd", key))
    if crime:
        return False, _OF_CRIME, bool(re.search("code|cd", key)) and not detail, detail
    if kind:
        return False, _OF_KIND, detail
    return (False, _OF_DETAIL) if detail and key not in ("name", "text") else None


def _holds_grades(sample: Sample, index: int) -> bool:
    return sample.mostly(index, lambda value: _GRADE.fullmatch(heading_words(value)))


def choose_count(sample: Sample, taken: set[int]) -> int | None:
    """A column that may count incidents. One that counts victims or the like is never chosen."""
    found = [
        index
        for index, key in enumerate(sample.keys)
        if index not in taken and _TOTALS.fullmatch(key) and not is_id_heading(key)
        if sample.mostly(index, re.compile(r"[-+]?\d{1,9}(\.0+)?").fullmatch)
        if not _numbers_the_rows(sample.cells(index))
    ]
    return min(found, key=lambda index: not counts_incidents(sample.keys[index]), default=None)


def counts_incidents(heading: str) -> bool:
    """Whether a heading says that incidents are what is counted."""
    return re.fullmatch(_COUNTED, heading_key(heading)) is not None


def _numbers_the_rows(cells: list[str]) -> bool:
    numbers = [int(cell) for cell in cells if cell.isdecimal() and len(cell) < 10]
    return len(set(numbers)) == len(cells) >= 20 and numbers == sorted(numbers)

"""Choose the columns that say what an incident was, and which one it was."""

import re

from crimetopics.incidents.columns.sample import Sample

_CRIME = (
    r"crimes?|crm|offen[cs]es?|ofns|incidents?|incidente|deli[ck]te?s?|delitos?|delits?|misdrijf|"
    r"straftat|infractions?|feit|faits?|hechos?|reato|mci|ucr|nibrs|call|event|occurrence"
)
_BROAD = r"category|categorie|categoria|kategorie|cat"
_KIND = r"type|typ|tipo|soort|art|nature|natureza|group|groep|gruppe|class|classification"
_DETAIL = r"description|descripcion|descript|descr|desc|omschrijving|beschreibung|libelle|name|text"
_FILLER = r"primary|main|major|parent|general|highest|code|cd|id|of|de|del|du|d|l|van|der"
_CATEGORY = re.compile(rf"({_CRIME}|{_BROAD}|{_KIND}|{_DETAIL}|{_FILLER})+")
# Keys that are a category whatever they hold, best first.
_USUAL = ("crimetype", "category", "primarytype")
_ID = re.compile(
    rf"({_CRIME}|case|complaint|cmplnt|dr|report|record|persistent|zaak|dossier|akten)?"
    r"(unique)?(id|no|nr|num|number|nummer|numero|ref|reference|urn)"
)
_TOTALS = re.compile(rf"({_CRIME})?(count|total)|numberof({_CRIME})|aantal|anzahl|cantidad")
_LONGEST_KEY = 40


def choose_category(sample: Sample, taken: set[int]) -> int | None:
    """The broadest column that names the kind of incident."""
    ranked = [
        (rank, (index,), index)
        for index in range(len(sample.keys))
        if index not in taken and (rank := _rank(sample, index)) is not None
    ]
    return sample.best(ranked, "categories", "--category-column")


def is_vague(key: str) -> bool:
    """Whether a heading such as Type could describe anything."""
    return not re.search(rf"{_CRIME}|{_BROAD}|primary", key)


def _rank(sample: Sample, index: int) -> tuple[int, ...] | None:
    key, values = sample.keys[index], sample.values[index]
    if key in _USUAL:
        return not values, 0, _USUAL.index(key)
    if len(key) > _LONGEST_KEY or not _CATEGORY.fullmatch(key):
        return None
    crime, broad, kind, detail = (
        bool(re.search(words, re.sub("classification", "class", key)))
        for words in (_CRIME, _BROAD, _KIND, _DETAIL)
    )
    named = sample.mostly(index, re.compile(r"[^\W\d_]{3}").search)
    if re.fullmatch(r"offen[cs]e", key):
        named = True
    # Free text and references have a new value in each row.
    distinct = len(values) >= 20 and len(set(values)) == len(values) and not (broad or kind)
    if not named or distinct or (_ID.fullmatch(key) and not kind):
        return None
    if broad or (crime and kind):
        return False, 1, not broad, "group" not in key, bool(re.search("code|cd", key))
    if crime:
        return False, 2, bool(re.search("code|cd", key)) and not detail, detail
    if kind:
        return False, 3, detail
    return (False, 4) if detail and key not in ("name", "text") else None


def choose_id(sample: Sample, taken: set[int]) -> int | None:
    """The column of references, if there is one. A GIS's own row numbers are not among them."""
    found = [i for i, key in enumerate(sample.keys) if i not in taken and _ID.fullmatch(key)]
    # A code for the kind of offence can be headed like a reference, but it repeats.
    found = [i for i in found if 2 * len(set(sample.values[i])) >= len(sample.values[i])]
    order = ("crimeid", "id")
    return min(found, key=lambda i: (*order, sample.keys[i]).index(sample.keys[i]), default=None)


def find_totals(sample: Sample) -> str | None:
    """The heading of a column that seems to count incidents."""
    for index, key in enumerate(sample.keys):
        values = set(sample.values[index])
        if _TOTALS.fullmatch(key) and values - {"1"} and all(map(str.isdecimal, values)):
            return sample.headings[index]
    return None

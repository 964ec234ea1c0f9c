"""What a heading says of a time: which part of it, and of which event."""

import re
from collections.abc import Sequence
from functools import lru_cache

from crimetopics.incidents.columns.sample import heading_key, heading_words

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

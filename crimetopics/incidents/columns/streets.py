"""Choose the columns that name an incident's street and its area."""

import re

from crimetopics.incidents.columns.sample import Sample, heading_key

# Best first. Chicago has both Block and Location, and its Location holds coordinates.
_STREETS = (
    *("address", "street address", "incident address", "block address", "block", "street"),
    *("street name", "location.street.name", "road", "intersection", "location"),
)
_AREAS = ("neighbourhood", "neighborhood", "ward name", "area name", "LSOA name", "locality")
_STREET_KEYS, _AREA_KEYS = ([*map(heading_key, usual)] for usual in (_STREETS, _AREAS))
_STREET_HEADING = re.compile(
    r"addr|adres|street|strasse|straat|logradouro|endereco|direccion|calle|indirizzo|^(rue|voie)$"
)
_AREA_HEADING = re.compile(
    r"neighbou?rhood|suburb|bairro|barrio|colonia|quartier|buurt|wijk|stadtteil|ortsteil"
)
# Where a person lives, or a station stands, is not where the incident was.
_ELSEWHERE = re.compile(
    r"vict|suspect|offender|arrestee|owner|caller|complainant|witness|home|resid|mail|station|"
    r"delegacia|type|suffix|narrative|comment|note|summary"
)
_STREET_WORD = re.compile(
    r"\w \b(st|street|rd|road|ave?|avenue|blvd|boulevard|dr|drive|ln|lane|way|pl|place|ct|court|"
    r"hwy|highway|pkwy|parkway|ter|terrace|cres|crescent|close|sq|square|cir|circle|block|blk)\b|"
    r"^(\d+\w* )?(rue|rua|avenida|av\.?|calle|carrera|via|viale|chemin|avenue|boulevard|ul\.) \w|"
    r"\w(strasse|str|straat|weg|laan|gatan|gade|vej|veien|katu)\b"
)
_WORD, _COORDINATES = re.compile(r"[^\W\d_]{2}"), re.compile(r"\d\.\d{3}")
_LONGEST_ADDRESS = 80


def street_columns(sample: Sample, taken: set[int]) -> list[int]:
    """The columns that may name the street, best first. One of house numbers is not among them."""
    ranked = []
    for index, key in enumerate(sample.keys):
        if index in taken or _ELSEWHERE.search(key) or not sample.mostly(index, _is_name):
            continue
        usual, headed = key in _STREET_KEYS, bool(_STREET_HEADING.search(key))
        # Many may be unknown or withheld.
        streets = 3 * sum(map(_is_street, sample.values[index])) >= len(sample.values[index])
        if usual or headed or streets:
            # A column headed Location often holds kinds of premises.
            doubtful = not streets and (key == "location" or not usual)
            order = _STREET_KEYS.index(key) if usual else len(_STREET_KEYS)
            ranked.append((doubtful, order, "cross" in key, not headed, index))
    return [rank[-1] for rank in sorted(ranked)]


def area_columns(sample: Sample, taken: set[int]) -> list[int]:
    """The columns that may name the neighbourhood, best first."""
    ranked = [
        ([*_AREA_KEYS, key].index(key), index)
        for index, key in enumerate(sample.keys)
        if key in _AREA_KEYS or (_AREA_HEADING.search(key) and not _ELSEWHERE.search(key))
        if index not in taken and sample.mostly(index, _is_name)
    ]
    return [index for _, index in sorted(ranked)]


def _is_name(text: str) -> bool:
    return bool(_WORD.search(text) and not _COORDINATES.search(text))


def _is_street(text: str) -> bool:
    return len(text) <= _LONGEST_ADDRESS and bool(_STREET_WORD.search(text.casefold()))

"""Reduce an address to its street, so that the name of a hotspot never points to one home.

Every number is taken for that of a house, flat or postcode, unless it has a form in which numbers
name streets. An unknown form therefore costs a street its number, and gives no address away.
"""

import re
from collections.abc import Iterator

_FLAGS = re.IGNORECASE | re.VERBOSE
_LETTER = r"[^\W\d_]"
_COMPASS = r"(?:[ns][ew]?|[ew]|north|south|east|west)\b\.?"
_KINDS = r"""(?:st|street|ave?|avenue|rd|road|ln|lane|dr|drive|pl|place|blvd|boulevard|way|ter|terr
    |terrace|pkwy|parkway|hwy|highway|rue|rua|calle|carrera|avenida)\b\.?"""
# Where the name of one street starts and ends, alone or at a junction.
_START = rf"(?:^|[/&@]|\b(?:and|at)\s)\s*(?:{_COMPASS}\s*)?"
_END = r"\s*(?:$|[,;/&@]|\b(?:and|at)\s)"

_ASIDES = re.compile(
    rf"""
      ^\W*(?:on\ or\ near|near|outside|opposite|rear\ of)\b
    | (?<!{_LETTER})[(\[](?!M\))[^)\]]*[)\]]?     # A building's name, but not the M of A1(M)
    | \b[a-z]{{1,2}}\d[a-z\d]?\ \d[a-z]{{2}}\b(?<!st|nd|rd|th)   # Postcodes that look like roads
    | \b(?:\d+(?:st|nd|rd|th)|ground|first|second|third|top)\ (?:floor|flr?)\b\.?
    | \b(?:flat|apt|apto|apartment|unit|suite|ste|room|rm|floor|bldg|building|lot|trlr
          |(?<![\dx]\ )(?<!unit\ )block)\b\.?\ ?\#?\ ?
      (?:[a-z]?-?\d[\w-]*|[a-z]|one|two|three|four|five|six|seven|eight|nine|ten)\b
    | \#\s*\w[\w-]*
    """,
    _FLAGS,
)
_BREAK = re.compile(
    r"""
      [,;:|]
    | (?:\b(?:no|nr|n[º°]|num)\b\.?\s*)?
      (?P<number>
          \d+(?:\ 1/2|\.5)\b | \d+(?=[a-wyz]{4}) | (?:\b[a-z]{1,2}-?)?[\d½][\w*°-]*
        | \bx{2,}\b | ^unit(?=\ bl)               # The first block of a street
      )
      (?:/\w{1,2}\b(?!\.))?
      (?:\s*(?:block|blk)\b\.?(?:\s+of\b)?|\s+(?:bis|ter)\b(?=\s+\w{3}))?
    """,
    _FLAGS,
)
# The number in question stands between « and ».
_NAMES_A_STREET = re.compile(
    rf"""
      «[nsew]?\d+(?:st|nd|rd|th)»                                           # 63rd St
    | {_START}«\d{{1,3}}(?:e|re|\ 1/2|\.5)?»
        \s(?:mile\s)?{_KINDS}(?:\s{_COMPASS})?{_END}                         # 16 ST E, 8 Mile Rd
    | (?:^|[/&@])\s*{_COMPASS}\s«\d+»\s{_COMPASS}{_END}                      # S 400 E
    | {_START}«[abm]\d{{1,4}}»                                               # A41 Finchley Road
    | {_START}«[a-z]\d{{1,4}}»{_END}                                         # N7
    | {_START}«(?:i|us|sr|sh|cr|fm|br|sp)-?\d{{1,4}}[a-z]{{0,2}}»              # I-55
    | {_START}(?:i|us|sr|sh|cr|fm|[nsew]b|loop|{_KINDS})\s«\d{{1,4}}[a-z]?»   # I 44, Calle 26
    | \b(?:highway|hwy|route|rte?|interstate|(?:county|state)\ r(?:oa)?d)\.?\s«\d{{1,4}}[a-z]?»
    | «\d{{1,3}}»\s(?:north|south|east|west)\ ?bound
    | \b(?:du|des|via|viale|corso|piazza|ul\.|ulica)\s«\d\d?(?:er)?»\.?\s{_LETTER}{{3}}  # 8 Mai
    | «\d\d?º?»\sde\s(?:ene|jan|fe[bv]|ma[riy]|abr|ju[nl]|ago|se[pt]|o[cu]t|nov|d[ie][cz])
        \w*\b(?!\s{_KINDS})                                                  # 25 de Março
    """,
    _FLAGS,
)
_STREET = re.compile(
    rf"\b(?:{_KINDS}|close\b|crescent\b|square\b|via\b)|(?:stra(?:ss|ß)e|straat|gatan|weg)\b|\d",
    _FLAGS,
)
_WITH_AREA = re.compile(r"(.*) \(((?:[^()]|\([^()]*\))*)\)")
# A place without streets is named after its area alone, such as "Ward 4" or "Camden 028B".
_NUMBERED_AREA = re.compile(
    r"(?:ward|district|beat|sector|zone|precinct|area)\ \d+|\D+\ 0\d\d[a-z]", _FLAGS
)
_DWELLING = re.compile(r"(?:\w\ (?:house|cottage|lodge)|\b(?:flats?|apartments?|apts?))$", _FLAGS)


def street_of(address: str) -> str:
    """Such as "High St" for "Flat 2, 14a High St, Leeds". It is empty if no street is named."""
    parts = [
        (part, numbered)
        for text, numbered in _parts(_ASIDES.sub(",", " ".join(address.split())))
        if re.search(_LETTER, part := text.lstrip(" ./&-").rstrip(" /&@-"))
        and not _DWELLING.search(part)
    ]
    streets = [(part, numbered) for part, numbered in parts if _STREET.search(part)]
    # A building's name comes before the house's number, and the town's after the street.
    likeliest = [part for part in streets if part[1]] or streets or parts
    return likeliest[0][0] if likeliest else ""


def without_addresses(name: str) -> str:
    """A place's name in a saved run, "street, street (area)", whose streets may be addresses."""
    if _NUMBERED_AREA.fullmatch(name):
        return name
    found = _WITH_AREA.fullmatch(name)
    listed, area = found.groups() if found else (name, "")
    streets = ", ".join(dict.fromkeys(filter(None, map(street_of, listed.split(", ")))))
    return f"{streets} ({area})" if streets and area else streets or area


def _parts(address: str) -> Iterator[tuple[str, bool]]:
    """The text between commas and houses' numbers, and whether each part follows such a number."""
    start, numbered = 0, False
    for found in _BREAK.finditer(address):
        before = address[start : found.start()]
        marked = f"{before}«{found[0]}»{address[found.end() :]}"
        if not (found["number"] and _NAMES_A_STREET.search(marked)):
            yield before, numbered
            start, numbered = found.end(), bool(found["number"])
    yield address[start:], numbered

"""Pool fine categories into families by their names, so that a series is not split among them."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection
from itertools import takewhile

_WORD, _ASIDE = re.compile(r"[^\W_]+"), re.compile(r"[(\[][^)\]]*")
# These say what sort of offence it was, or nothing at all, so they name no family.
_QUALIFIERS = frozenset(
    re.findall(
        r"\w+",
        """agg aggravated all and attempt attempted category commercial crime crimes domestic from
        group misc miscellaneous non of offence offences offense offenses other possession public
        residential simple the topic type""",
    )
)


def families_of(categories: Collection[str]) -> dict[str, str]:
    """Each category's family, which is the category itself if it has no kin.

    Names that start with one word are kin, as are "Burglary, day" and "Attempted burglary". A name
    that starts like no other goes by its last word, so "Bicycle theft" joins "Other theft".
    """
    words = {name: _telling_words(name) for name in categories}
    firsts = Counter(found[0][0].casefold() for found in words.values() if found)
    kin = defaultdict[str, dict[str, str]](dict)
    for name, found in words.items():
        if found:
            word = found[0] if firsts[found[0][0].casefold()] > 1 else found[-1]
            kin[word[0].casefold()][name] = name[word.start() :]

    families = {name: name for name in categories}
    for stems in kin.values():
        if len(stems) > 1:
            start = _shared_start([*stems]) or _shared_start([*stems.values()])
            families |= dict.fromkeys(stems, f"{start} (all kinds)")
    return families


def _telling_words(name: str) -> list[re.Match[str]]:
    found = _WORD.finditer(_ASIDE.sub(lambda aside: " " * len(aside[0]), name))
    return [one for one in found if one[0].casefold() not in _QUALIFIERS and one[0][0].isalpha()]


def _shared_start(names: list[str]) -> str:
    """The words with which all of these start, less any last ones that say nothing."""
    first = min(names)
    columns = zip(*(_WORD.findall(name.casefold()) for name in names), strict=False)
    shared = [*takewhile(lambda words: len({*words}) == 1, columns)]
    words = [*_WORD.finditer(first)][: len(shared)]
    end = max((one.end() for one in words if one[0].casefold() not in _QUALIFIERS), default=0)
    return first[:end][:1].upper() + first[1:end]

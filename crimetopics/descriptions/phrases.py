"""The few words that best tell a topic's categories, terms, hours and area from the rest."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from crimetopics.arrays import Bools, Floats
from crimetopics.cells.base import Cells
from crimetopics.incidents.periods import DAY_NAMES

# Something marks a topic if it is so many times as common there as among all incidents.
MARKED = 1.25

# Where a category's name goes into finer detail, or gives a value: LARCENY-SHOPLIFT UNDER $500.
_FINER = re.compile(r"\s*[,:;(]|(?<! )/|\s+-|(?<=[A-Z]{2})-")
_VALUE = re.compile(r"(?<=\w)(?i:\s+(?:under|over))?\s+[$£€].*")
_LONGEST_NAME, _MOST_TERMS = 28, 3
_WORD = re.compile(r"[^\W\d_]+")
# German gives every noun a capital, but a name does not follow "a", "no", "his", "her" or "in the".
_GERMAN_NOUN = re.compile(rf"\b(?i:(?:[ks]?ein|ihr)(?:e[mnrs]?)?|im) ({_WORD.pattern})")

_DAYS = {
    "": range(7),
    "weekday": range(5),
    "weekend": (5, 6),
    "Friday and Saturday": (4, 5),
    "Thursday to Saturday": (3, 4, 5),
    **{name: (day,) for day, name in enumerate(DAY_NAMES)},
}
# Hours past 24 belong to the day on which the night began.
_PARTS = {
    "mornings": range(6, 12),
    "middays": range(10, 15),
    "afternoons": range(12, 18),
    "daytime": range(8, 18),
    "afternoons and evenings": range(12, 22),
    "evenings": range(17, 22),
    "evenings and nights": range(18, 28),
    "nights": range(21, 29),
}
_TIMES = {
    f"{days} {part}".strip(): [(24 * day + hour) % 168 for day in on for hour in hours]
    for days, on in _DAYS.items()
    for part, hours in _PARTS.items()
} | {"weekdays": [*range(120)], "weekends": [*range(120, 168)]}
_COMPASS = (
    "east",
    "north-east",
    "north",
    "north-west",
    "west",
    "south-west",
    "south",
    "south-east",
)


class Phrase(NamedTuple):
    """Some words, which categories, terms, hours or cells they `cover`, and of how many choices."""

    text: str
    cover: Bools
    choices: int


def category_phrase(
    names: Sequence[str], shares: Floats, usual: Floats, second: float
) -> Phrase | None:
    """Such as "robbery and assault". Fine categories are named by what they have in common.

    Another is named if it tells so much of what the first does as `second`.
    """
    gains, labels, cover = _gains(shares, usual), list[str](), np.zeros(len(names), bool)
    least = 0.0
    while len(labels) < 2 and gains.any():
        label, own, family = _commonest_family(names, gains)
        if gains[own].sum() < least:
            break
        labels.append(label)
        cover |= own & (gains > 0)
        least, gains = second * gains[own].sum(), gains * ~family
    if shares[cover].sum() < 0.15:
        return None
    joint = "; " if any(" and " in label.lower() for label in labels) else " and "
    return Phrase(joint.join(map(plain, labels)), cover, len(names) ** len(labels))


def term_phrase(
    terms: Sequence[str], shares: Floats, usual: Floats, allowed: Bools
) -> Phrase | None:
    """Such as "bicycle, rack, lock"."""
    best = distinctive(shares * allowed, usual)[:_MOST_TERMS]
    cover = np.isin(np.arange(len(terms)), best)
    return Phrase(", ".join(terms[at] for at in best), cover, len(terms)) if best else None


def time_phrase(shares: Floats, usual: Floats) -> Phrase | None:
    """Such as "Friday and Saturday nights"."""
    windows = {name: np.isin(np.arange(168), hours) for name, hours in _TIMES.items()}
    # A topic that is flat round the clock has no time, however peaked the others are.
    windows = {name: one & (shares[one].sum() > 1.15 * one.mean()) for name, one in windows.items()}
    return _most_striking(windows, shares, usual, least=0.25)


def compass_phrase(cells: Cells, shares: Floats, usual: Floats) -> Phrase | None:
    """Such as "in the north-east"."""
    x, y = (
        (cells.centres - cells.outline.centroid.coords[0]) / cells.centres.std(axis=0).clip(1)
    ).T
    surplus, outer = (shares - usual).clip(0), np.hypot(x, y)
    turn = round(np.arctan2(surplus @ y, surplus @ x) * 4 / np.pi)
    facing = np.cos(np.arctan2(y, x) - turn * np.pi / 4) > 0.6
    parts = {"in the centre": outer < 0.9, f"in the {_COMPASS[turn]}": facing & (outer > 0.5)}
    # A part that holds most incidents of every kind tells nothing.
    parts = {name: cover & (usual[cover].sum() < 0.45) for name, cover in parts.items()}
    return _most_striking(parts, shares, usual, least=0.5)


def distinctive(shares: Floats, usual: Floats) -> list[int]:
    """The positions of the things that mark a topic, from the one that tells most."""
    gains = _gains(shares, usual)
    return [*np.argsort(-gains, kind="stable")[: np.count_nonzero(gains)].tolist()]


def plain(category: str) -> str:
    """A category as it would stand within a sentence."""
    if not _WORD.search(category):
        return f"code {category}"
    if category.isupper() and len(category) > 4:
        return re.sub(r"(?<=[a-z]{5})-(?=[a-z])|(?<=\.)(?=[a-z])", " ", category.lower())
    return _WORD.sub(lambda word: word[0].lower() if word[0].istitle() else word[0], category)


def ordinary_words(vocabulary: Sequence[str], texts: Iterable[str]) -> Bools:
    """Which terms are often written without a capital, or as German nouns, and so are no names.

    Texts that are mostly in capitals say nothing of that.
    """
    uses, nouns = Counter[str](), Counter[str]()
    for text in texts:
        if 3 * sum(map(str.islower, words := _WORD.findall(text))) >= len(words):
            uses.update(words)
            nouns.update(_GERMAN_NOUN.findall(text))
    return np.array(
        [
            all(
                uses[word.title()] + uses[word.upper()] <= 4 * uses[word] + 20 * nouns[word.title()]
                for word in words
                if word != word.upper()
            )
            for words in map(_WORD.findall, vocabulary)
        ],
        bool,
    )


def _gains(shares: Floats, usual: Floats) -> Floats:
    """What each of the things that mark a topic adds to its divergence from the whole."""
    return np.where(shares >= MARKED * usual, special.rel_entr(shares, usual.clip(1e-12)), 0)


def _commonest_family(names: Sequence[str], gains: Floats) -> tuple[str, Bools, Bools]:
    """The fullest name that most of the strongest family has, its categories, and the family's."""
    names = [_VALUE.sub("", name) for name in names]
    stems = [[name[: cut.start()] for cut in _FINER.finditer(name, 1)] + [name] for name in names]
    heads, family = np.unique([own[0] for own in stems], return_inverse=True)
    members = family == (best := np.bincount(family, gains).argmax())
    label, covered = str(heads[best]), members
    for stem in stems[(gains * members).argmax()]:
        own = np.array([stem in theirs for theirs in stems])
        if len(stem) <= _LONGEST_NAME and gains[own].sum() >= 0.6 * gains[members].sum():
            label, covered = stem, own
    return label, covered, members


def _most_striking(
    windows: dict[str, Bools], shares: Floats, usual: Floats, least: float
) -> Phrase | None:
    """The window that tells most, of those which mark the topic and hold the `least` share."""
    covers = np.array([*windows.values()])
    inside, due = (covers @ shares).clip(0, 1), (covers @ usual).clip(1e-9, 1 - 1e-9)
    told = special.rel_entr(inside, due) + special.rel_entr(1 - inside, 1 - due)
    told *= (inside >= least) & (inside >= MARKED * due)
    best = told.argmax()
    return Phrase([*windows][best], covers[best], len(windows)) if told[best] else None

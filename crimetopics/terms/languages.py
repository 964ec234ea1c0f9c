"""Each language's function words, and the language of some texts."""

import math
import re
import tomllib
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

from crimetopics.errors import InputError
from crimetopics.terms.words import UNSPACED, normalise, split_pieces

_SAMPLE_DOCUMENTS = 300
_SAMPLE_CHARACTERS = 1000
# Terse English has few function words, and its "van", "door" and "men" are all Dutch ones.
_LEAST_SHARE = 0.08
_LEAST_DISTINCT = 5
# Records in these are often typed in capitals, without accents: "NAO HOUVE FERIDOS".
_ACCENTS_OPTIONAL = "el", "es", "fr", "it", "pt"
_ACCENT = re.compile("[\u0300-\u036f]")


@dataclass(frozen=True)
class Language:
    """A table of `function_words.toml`, which says what each list is for."""

    name: str
    others: frozenset[str]
    negations: frozenset[str] = frozenset()
    final_negations: frozenset[str] = frozenset()
    links: frozenset[str] = frozenset()
    conjunctions: frozenset[str] = frozenset()

    @property
    def stop_words(self) -> frozenset[str]:
        """Its function words, less the negations."""
        return self.others | self.links | self.conjunctions

    @property
    def function_words(self) -> frozenset[str]:
        """All its lists together."""
        return self.stop_words | self.negations | self.final_negations


@cache
def languages() -> dict[str, Language]:
    """Every language, by its two-letter code."""
    tables = tomllib.loads((files(__package__) / "function_words.toml").read_text("utf-8"))
    return {code: _language(code, table.pop("name"), table) for code, table in tables.items()}


def _language(code: str, name: str, table: dict[str, str]) -> Language:
    lists = {role: frozenset(normalise(words, code).split()) for role, words in table.items()}
    if code in _ACCENTS_OPTIONAL:
        listed = frozenset[str]().union(*lists.values())
        for role, words in lists.items():
            bare = {_ACCENT.sub("", unicodedata.normalize("NFD", word)) for word in words}
            lists[role] = words | (bare - listed)
    return Language(name, **lists)


def check_language(language: str) -> str:
    """The two-letter code in a setting such as "fr" or "pt-BR"."""
    code = re.split("[-_]", language.strip().lower())[0]
    if code not in languages():
        raise InputError(
            f"--language is {language!r}. Give one of {', '.join(languages())}. "
            "For another language, leave it out and give --stop-words a file, or none."
        )
    return code


def detect_language(texts: Sequence[str]) -> str | None:
    """The language whose function words best cover a sample, if they cover enough of it."""
    filled = [text for text in texts if text]
    sample = filled[:: max(1, len(filled) // _SAMPLE_DOCUMENTS)]
    joined = normalise(" ".join(text[:_SAMPLE_CHARACTERS] for text in sample))
    # A lone ASCII letter is as often an initial or an abbreviation as a word.
    words = Counter(one for one in split_pieces(joined) if one[0].isalpha() and not _initial(one))
    latin = sum(count for word, count in words.items() if word.isascii())
    # Chinese and Japanese function words are mostly single characters.
    words.update(re.findall(f"[{UNSPACED}]", joined))

    # A tie goes to English, and else to the longer list, which is the more widely used language's.
    lists = {code: language.function_words for code, language in languages().items()}
    order = sorted(lists, key=lambda code: (code != "en", -len(lists[code])))
    hits = {code: sorted(words[word] for word in lists[code] if word in words) for code in order}
    # Many different words are better evidence than one that is repeated.
    best = max(order, key=lambda code: sum(map(math.sqrt, hits[code])))
    varied = len(hits[best]) >= (1 if best == "en" else _LEAST_DISTINCT)
    return best if varied and sum(hits[best]) >= _LEAST_SHARE * latin else None


def _initial(word: str) -> bool:
    return len(word) == 1 and word.isascii()

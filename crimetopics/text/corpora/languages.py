"""Tell a corpus's language, and choose its stop words."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache
from typing import TypeAlias

import stopwordsiso
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from crimetopics.errors import InputError
from crimetopics.text.corpora.files import PathLike, TextFile
from crimetopics.text.corpora.tokeniser import UNSPACED, normalise, split_words

StopWords: TypeAlias = PathLike | Iterable[str]

_SAMPLE_DOCUMENTS = 300
_SAMPLE_CHARACTERS = 1000
# Terse English has few stop words, and its "van", "door" and "men" are all Dutch ones.
_LEAST_SHARE = 0.08
_LEAST_DISTINCT = 5


def check_language(language: str) -> str:
    """The two-letter code in a setting such as "fr" or "pt-BR"."""
    code = re.split("[-_]", language.strip().lower())[0]
    if not stopwordsiso.has_lang(code):
        raise InputError(
            f"--language is {language!r}. Give one of {', '.join(sorted(stopwordsiso.langs()))}. "
            "For another language, leave it out and give --stop-words a file, or none."
        )
    return code


def detect_language(texts: Sequence[str]) -> str | None:
    """The language whose stop words cover most of a sample, if any covers enough."""
    filled = [text for text in texts if text]
    sample = filled[:: max(1, len(filled) // _SAMPLE_DOCUMENTS)]
    joined = normalise(" ".join(text[:_SAMPLE_CHARACTERS] for text in sample))
    words = Counter(split_words(joined))
    enough = _LEAST_SHARE * words.total()
    # Chinese and Japanese stop words are mostly single characters.
    words.update(re.findall(f"[{UNSPACED}]", joined))

    covered = {}
    for code in sorted(stopwordsiso.langs(), key=lambda code: (code != "en", code)):
        hits = [words[word] for word in _listed(code) if word in words]
        if sum(hits) >= enough and len(hits) >= (1 if code == "en" else _LEAST_DISTINCT):
            covered[code] = sum(hits)
    best = max(covered, key=covered.__getitem__, default=None)
    # The Ukrainian list is so short that the Russian one covers more of its text.
    if best in ("ru", "bg") and joined.count("\u0456") > len(joined) / 100:
        return "uk"
    return best


def choose_stop_words(
    given: StopWords | None, language: str, encoding: str | None
) -> tuple[frozenset[str], str]:
    """The stop words, split and normalised as text is, and where they came from."""
    entries: Iterable[str]
    if given is None:
        # The parts of a listed phrase are often words that matter.
        entries = (entry for entry in _listed(language) if not re.search(r"[\s_-]", entry))
        origin = "scikit-learn" if language == "en" else "stopwordsiso"
    elif isinstance(given, str) and given.lower() == "none":
        entries, origin = (), "none"
    elif isinstance(given, str | os.PathLike):
        file = TextFile.at(given, encoding, "--stop-words")
        entries, origin = (line.partition("#")[0] for line in file.lines()), file.path.name
    else:
        entries, origin = given, "list"
    return frozenset(split_words(normalise(" ".join(entries), language))), origin


@cache
def _listed(language: str) -> frozenset[str]:
    words = ENGLISH_STOP_WORDS if language == "en" else stopwordsiso.stopwords(language)
    return frozenset(normalise(word.strip(), language) for word in words)

"""Split text in any script into terms, and tell its language and stop words."""

import html
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import chain, groupby, pairwise
from typing import TypeAlias

import stopwordsiso
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from crimetopics.errors import InputError
from crimetopics.io.lines import InputFile
from crimetopics.io.sources import PathLike
from crimetopics.io.text import Decoder

JOINER = "_"  # Between the words of a bigram. No word holds one.

# Thai and Lao, Myanmar, Khmer, kana and Han: written without spaces between words.
_UNSPACED = (
    "\u0e01-\u0e3a\u0e40-\u0e4e\u0e81-\u0ece\u1000-\u103f\u1780-\u17d3\u3005\u3041-\u3096"
    "\u30a1-\u30fa\u30fc\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U000323af"
)
# Soft hyphens, Arabic elongation, joiners, direction marks, variation selectors, byte-order marks.
_INVISIBLE = re.compile("[\xad\u0640\u200c-\u200f\u2060\ufe00-\ufe0f\ufeff\U000e0100-\U000e01ef]")
_ENTITY = re.compile(r"&#?\w{1,10};")
_ASCII_PIECE = re.compile(r"[a-z0-9]+|\S")
_ASCII_WORD = re.compile(r"[a-z0-9]{2,}")
# These would leave "doesn", "ll" and "ve", which scikit-learn's stop words lack.
_CONTRACTION = re.compile(r"\b[a-z]+n't\b|'(?:ll|re|ve)\b")

StopWords: TypeAlias = PathLike | Iterable[str]

_SAMPLE_DOCUMENTS = 300
_SAMPLE_CHARACTERS = 1000
# Terse English has few stop words, and its "van", "door" and "men" are all Dutch ones.
_LEAST_SHARE = 0.08
_LEAST_DISTINCT = 5


@dataclass(frozen=True)
class Tokeniser:
    """Turns a document into its terms, in order. `stop_words` are already normalised."""

    language: str = "en"
    stop_words: frozenset[str] = field(default=frozenset(), repr=False)
    bigrams: bool = False

    def __call__(self, text: str) -> list[str]:
        text = normalise(text, self.language)
        if self.language == "en" and self.stop_words:
            text = _CONTRACTION.sub(".", text)
        if not self.bigrams:
            return [word for word in _split_words(text) if word not in self.stop_words]

        terms: list[str] = []
        before = ""
        for piece in _pieces(text):
            kept = _is_word(piece) and piece not in self.stop_words
            if kept:
                terms.extend((before + JOINER + piece, piece) if before else (piece,))
            # Pairs of characters overlap, so joining two would repeat a character.
            before = piece if kept and not _patterns()[1].match(piece) else ""
        return terms


def normalise(text: str, language: str = "en") -> str:
    """Lower case, with one spelling for characters that Unicode can write in several ways."""
    text = _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
    if not text.isascii():
        text = unicodedata.normalize("NFKC", _INVISIBLE.sub("", text.replace("\u2122", " ")))
        text = text.replace("\u2019", "'").replace("\u0130", "i")
    return (text.replace("I", "\u0131") if language == "tr" else text).lower()


def _split_words(text: str) -> list[str]:
    """The words of normalised text, without numbers and single letters."""
    if text.isascii():
        return [word for word in _ASCII_WORD.findall(text) if not word.isdecimal()]
    return [piece for piece in _pieces(text) if _is_word(piece)]


def _is_word(piece: str) -> bool:
    return len(piece) > 1 and not piece.isdecimal()


def _pieces(text: str) -> list[str]:
    """Words, and each other visible character on its own."""
    if text.isascii():
        return _ASCII_PIECE.findall(text)
    piece, character = _patterns()
    pieces: list[str] = []
    for unspaced, other in piece.findall(text):
        pieces.extend(map("".join, pairwise(character.findall(unspaced))) if unspaced else (other,))
    return pieces


@cache
def _patterns() -> tuple[re.Pattern[str], re.Pattern[str]]:
    """A piece of text, and one character of an unspaced script with its marks."""
    # `\w` leaves out combining marks, which would cut a Hindi word at every vowel.
    runs = groupby(range(0x20000), lambda code: unicodedata.category(chr(code))[0] == "M")
    spans = [list(codes) for is_mark, codes in runs if is_mark]
    marks = "".join(chain.from_iterable((chr(span[0]), "-", chr(span[-1])) for span in spans))
    letter, character = rf"[^\W_{_UNSPACED}]", f"[{_UNSPACED}][{marks}]*"
    piece = rf"((?:{character})+)|({letter}+(?:[{marks}]+{letter}*)*|\S)"
    return re.compile(piece), re.compile(character)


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
    words = Counter(_split_words(joined))
    enough = _LEAST_SHARE * words.total()
    # Chinese and Japanese stop words are mostly single characters.
    words.update(re.findall(f"[{_UNSPACED}]", joined))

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
    given: StopWords | None, language: str, decoder: Decoder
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
        file = InputFile.from_path(given, decoder, "--stop-words")
        entries, origin = (line.partition("#")[0] for line in file.lines()), file.path.name
    else:
        entries, origin = given, "list"
    return frozenset(_split_words(normalise(" ".join(entries), language))), origin


@cache
def _listed(language: str) -> frozenset[str]:
    words = ENGLISH_STOP_WORDS if language == "en" else stopwordsiso.stopwords(language)
    return frozenset(normalise(word.strip(), language) for word in words)

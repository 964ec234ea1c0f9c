"""Split text in any script into words."""

import html
import re
import unicodedata
from functools import cache
from itertools import chain, groupby, pairwise

JOINER = "_"  # Between the words of a term. No word holds one.

# Thai and Lao, Myanmar, Khmer, kana and Han: written without spaces between words.
UNSPACED = (
    "\u0e01-\u0e3a\u0e40-\u0e4e\u0e81-\u0ece\u1000-\u103f\u1780-\u17d3\u3005\u3041-\u3096"
    "\u30a1-\u30fa\u30fc\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U000323af"
)
# Soft hyphens, Arabic elongation, joiners, direction marks, variation selectors, byte-order marks.
_INVISIBLE = re.compile("[\xad\u0640\u200c-\u200f\u2060\ufe00-\ufe0f\ufeff\U000e0100-\U000e01ef]")
_ENTITY = re.compile(r"&#?\w{1,10};")
_ASCII_SIGNS = re.findall(r"[^\sA-Za-z0-9]", bytes(range(128)).decode())


def normalise(text: str, language: str = "en") -> str:
    """Lower case, with one spelling for characters that Unicode can write in several ways."""
    text = _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
    if not text.isascii():
        text = unicodedata.normalize("NFKC", _INVISIBLE.sub("", text.replace("\u2122", " ")))
        text = text.replace("\u2019", "'").replace("\u0130", "i")
    return (text.replace("I", "\u0131") if language == "tr" else text).lower()


def split_words(text: str) -> list[str]:
    """The words of normalised text, without numbers and single letters."""
    return [*filter(is_word, split_pieces(text))]


def is_word(piece: str) -> bool:
    """Whether a piece of text is more than a number, a letter or a sign."""
    return len(piece) > 1 and not piece.isdecimal()


def is_unspaced(piece: str) -> bool:
    """Whether a piece is of a script that has no spaces between its words."""
    return not piece.isascii() and _patterns()[1].match(piece) is not None


def split_pieces(text: str) -> list[str]:
    """The words of normalised text, and each other visible character on its own."""
    if text.isascii():
        # Several times as quick as a regular expression.
        for sign in _ASCII_SIGNS:
            if sign in text:
                text = text.replace(sign, f" {sign} ")
        return text.split()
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
    letter, character = rf"[^\W_{UNSPACED}]", f"[{UNSPACED}][{marks}]*"
    piece = rf"((?:{character})+)|({letter}+(?:[{marks}]+{letter}*)*|\S)"
    return re.compile(piece), re.compile(character)

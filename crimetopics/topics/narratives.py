"""Turn police narratives into terms.

General lists of stop words would drop what a narrative turns on, such as "fire", "back" and "no".
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from crimetopics.io.text import Decoder
from crimetopics.terms import Tokeniser, choose_stop_words, detect_language, normalise

# Words that deny what follows them. The first stands for all in a term.
_NEGATIONS = {
    "en": "no not never without nothing nobody none neither nor cannot unable",
    "de": "kein keine keinen keinem keiner nicht nichts nie niemand ohne",
    "es": "no sin nunca nada nadie ningún ninguna ni",
    "fr": "pas sans aucun aucune jamais rien ni",
    "it": "non senza nessun nessuno nessuna mai niente",
    "nl": "geen niet niets nooit niemand zonder",
    "pt": "não sem nunca nada ninguém nenhum nenhuma nem",
}
# A negation reaches over so many terms, or to the end of its clause.
_NEGATED_TERMS = 3
_CLAUSE = re.compile(r"[.,;:!?/()|\n]|\s-+\s|\b(?:but|and)\b")
_CONTRACTED_NOT = re.compile(r"\b[a-z]+n't\b")
_TELLING = (
    "alone back behind below beside bill bottom call down empty fill fire found front full inside "
    "interest mill move off out over part serious side system top under up"
)
# A term of few incidents tells of no topic, and may be somebody's name.
_LEAST_INCIDENTS = 5
_MOST_SHARE, _MOST_TERMS = 0.9, 10_000


@dataclass(frozen=True)
class Vocabulary:
    """The terms that a model knows, in the order of the alphabet."""

    language: str
    terms: list[str]

    @classmethod
    def from_texts(cls, texts: "pd.Series[str]") -> tuple[Self, sparse.csr_array]:
        """The terms that enough of the incidents' texts have, and what `count` would give."""
        codes, distinct = pd.factorize(texts)
        reader = cls(detect_language(distinct.tolist()) or "en", [])
        found = [{*reader.split(text)} for text in distinct]
        frequency: Counter[str] = Counter()
        for terms, incidents in zip(found, np.bincount(codes).tolist(), strict=True):
            frequency.update(dict.fromkeys(terms, incidents))
        most = _MOST_SHARE * len(texts)
        usable = sorted(
            (-n, term) for term, n in frequency.items() if _LEAST_INCIDENTS <= n <= most
        )
        vocabulary = cls(reader.language, sorted(term for _, term in usable[:_MOST_TERMS]))
        return vocabulary, vocabulary._matrix(found)[codes]

    def count(self, texts: "pd.Series[str]") -> sparse.csr_array:
        """The 0/1 matrix [text, term]. Saying a word again is no new evidence."""
        codes, distinct = pd.factorize(texts)
        return self._matrix([{*self.split(text)} for text in distinct])[codes]

    def split(self, text: str) -> Iterator[str]:
        """A text's terms, known or not. "No smoke or fire" gives "no smoke" and "no fire"."""
        negations = _NEGATIONS.get(self.language, "").split()
        for clause in _CLAUSE.split(_CONTRACTED_NOT.sub("not", normalise(text, self.language))):
            negated = 0
            for word in self._tokeniser(clause):
                if word in negations:
                    negated = _NEGATED_TERMS
                else:
                    yield f"{negations[0]} {word}" if negated > 0 else word
                    negated -= 1

    @cached_property
    def _tokeniser(self) -> Tokeniser:
        listed, _ = choose_stop_words(None, self.language, Decoder())
        kept = {*_TELLING.split(), *_NEGATIONS.get(self.language, "").split()}
        return Tokeniser(self.language, listed - kept)

    def _matrix(self, found: Sequence[set[str]]) -> sparse.csr_array:
        columns = {term: column for column, term in enumerate(self.terms)}
        rows = [sorted(columns[term] for term in terms if term in columns) for terms in found]
        indices = np.fromiter(chain.from_iterable(rows), np.int32)
        entries = np.ones(len(indices), np.int32), indices, np.cumsum([0, *map(len, rows)])
        return sparse.csr_array(entries, shape=(len(rows), len(columns)))

"""Turn police narratives into the terms that each one has."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from crimetopics.terms.languages import detect_language
from crimetopics.terms.tokeniser import Tokeniser
from crimetopics.terms.tokens import Tokens
from crimetopics.terms.words import JOINER

# A term of few incidents tells of no topic, and may be somebody's name.
_LEAST_INCIDENTS = 5
_MOST_SHARE, _MOST_TERMS = 0.9, 10_000


@dataclass(frozen=True)
class Vocabulary:
    """The terms that a model knows, in the order of the alphabet, with spaces between words."""

    tokeniser: Tokeniser = field(default_factory=Tokeniser)
    terms: list[str] = field(default_factory=list)

    @classmethod
    def from_texts(cls, texts: "pd.Series[str]") -> tuple[Self, sparse.csr_array]:
        """The terms that enough of the incidents' texts have, and what `count` would give."""
        codes, distinct = pd.factorize(texts)
        narratives = distinct.tolist()
        tokeniser = Tokeniser.for_language(detect_language(narratives) or "en")
        tokeniser, tokens = tokeniser.fit(narratives, _LEAST_INCIDENTS, phrases=True)
        counts, terms = tokens.counts()
        incidents = np.bincount(codes) @ (counts > 0)
        usable = (incidents >= _LEAST_INCIDENTS) & (incidents <= _MOST_SHARE * len(texts))
        commonest = np.argsort(-incidents * usable, kind="stable")[: min(usable.sum(), _MOST_TERMS)]
        vocabulary = cls(tokeniser, sorted(terms[at].replace(JOINER, " ") for at in commonest))
        return vocabulary, vocabulary._matrix(tokens)[codes]

    def count(self, texts: "pd.Series[str]") -> sparse.csr_array:
        """The 0/1 matrix [text, term]. Saying a word again is no new evidence."""
        codes, distinct = pd.factorize(texts)
        return self._matrix(self.tokeniser.split(distinct))[codes]

    def _matrix(self, tokens: Tokens) -> sparse.csr_array:
        counts = tokens.counts_of([term.replace(" ", JOINER) for term in self.terms])
        counts.data = np.ones(counts.nnz, np.int32)
        return counts

"""A corpus as counts, and the vocabulary that gives them meaning."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from crimetopics.errors import InputError
from crimetopics.summaries.text import CorpusSummary
from crimetopics.terms.tokeniser import Tokeniser
from crimetopics.terms.words import normalise

Counts: TypeAlias = "csr_array[np.int64, tuple[int, int]]"

MOST_TERMS = 2_000_000


class Numbering(NamedTuple):
    """Each kept term's id, from 0, among the `listed` terms of the counts that it came from."""

    listed: int
    ids: tuple[int, ...]


@dataclass(frozen=True)
class Vocabulary:
    """What a fitted model stores so that new documents are read as the old were.

    `tokeniser` is None for a corpus that came as counts, and `numbering` for one that came as text.
    """

    terms: tuple[str, ...] = field(repr=False)
    tokeniser: Tokeniser | None
    numbering: Numbering | None = field(default=None, repr=False, compare=False)

    def columns(self) -> dict[str, int]:
        """The column of each term. Terms that came with counts also go by their normal form."""
        exact = {term: column for column, term in enumerate(self.terms)}
        if self.tokeniser:
            return exact
        return {normalise(term): column for term, column in exact.items()} | exact

    def to_dict(self) -> dict[str, Any]:
        """The vocabulary as plain JSON."""
        tokeniser = self.tokeniser and self.tokeniser.to_dict()
        stored: dict[str, Any] = {"terms": list(self.terms), "tokeniser": tokeniser}
        if self.numbering:
            stored |= {"listed": self.numbering.listed, "ids": list(self.numbering.ids)}
        return stored

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        """The vocabulary that `to_dict` stored."""
        match stored:
            case {"terms": list(terms), "tokeniser": None, "listed": int(listed), "ids": list(ids)}:
                known = all(isinstance(one, int) and 0 <= one < listed for one in ids)
                if (
                    _all_text(terms)
                    and known
                    and len(ids) == len(terms)
                    and listed <= max(MOST_TERMS, len(ids))
                ):
                    return cls(tuple(terms), None, Numbering(listed, tuple(ids)))
            case {"terms": list(terms), "tokeniser": None} if _all_text(terms):
                return cls(tuple(terms), None)
            case {"terms": list(terms), "tokeniser": {"language": _} as lists} if _all_text(terms):
                with suppress(ValueError):
                    return cls(tuple(terms), Tokeniser.from_dict(dict(lists)))
        raise InputError("the stored vocabulary is damaged. Restore the model, or fit it again.")


def _all_text(values: list[object]) -> bool:
    return all(isinstance(value, str) for value in values)


@dataclass(frozen=True, eq=False)
class Corpus:
    """Documents in input order, empty ones included.

    `counts` is [documents, terms]. `documents` holds `id` and the kept columns, as text. A blank
    label is missing. `texts` is None for a corpus that came as counts. `summary` is plain JSON.
    `groups` holds the columns that were named in `by`, as text.
    """

    counts: Counts
    vocabulary: Vocabulary
    documents: pd.DataFrame = field(repr=False)
    labels: "pd.Series[str] | None" = field(repr=False)
    texts: Sequence[str] | None = field(repr=False)
    summary: CorpusSummary
    groups: pd.DataFrame = field(default_factory=pd.DataFrame, repr=False)

    def to_gensim(self) -> dict[str, Any]:
        """gensim's `corpus` and `dictionary`, and `texts` if there are any, as keywords."""
        try:
            from gensim.corpora import Dictionary
            from gensim.matutils import Sparse2Corpus
        except ImportError as error:
            raise ImportError("to_gensim needs gensim. Run: pip install gensim") from error

        bags = Sparse2Corpus(self.counts, documents_columns=False)
        dictionary = Dictionary.from_corpus(bags, dict(enumerate(self.vocabulary.terms)))
        dictionary.cfs = dict(enumerate(self.counts.sum(axis=0).tolist()))
        keywords = {"corpus": bags, "dictionary": dictionary}
        if self.texts is not None:
            terms, columns = self.vocabulary.terms, self.vocabulary.columns()
            tokeniser = self.vocabulary.tokeniser or Tokeniser(self.summary["language"] or "en")
            keywords["texts"] = [
                [terms[columns[token]] for token in tokens if token in columns]
                for tokens in tokeniser.split(self.texts).lists()
            ]
        return keywords

"""Counts by term, which can be pruned or moved on to a model's terms."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import compress
from numbers import Integral, Real

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from crimetopics.errors import InputError
from crimetopics.text.corpus.corpus import Counts, Vocabulary


@dataclass(frozen=True)
class TermCounts:
    """A matrix of counts with the term of each column."""

    counts: Counts
    terms: tuple[str, ...]

    def where(self, keep: NDArray[np.bool_]) -> "TermCounts":
        if keep.all():
            return self
        return TermCounts(self.counts[:, np.flatnonzero(keep)], tuple(compress(self.terms, keep)))

    def pruned(self, min_df: float | None, max_df: float | None) -> "TermCounts":
        """The terms that are in enough documents, and not in too many."""
        documents = self.counts.shape[0]
        frequency = np.bincount(self.counts.indices, minlength=len(self.terms))
        least, most = in_documents(min_df or 0, documents), in_documents(max_df or 1.0, documents)
        return self.where((frequency >= least) & (frequency <= most))

    def onto(self, vocabulary: Vocabulary, ignored: Callable[[str], bool]) -> "Projection":
        """The counts on a model's terms. Other terms are unseen, unless they are `ignored`."""
        known = vocabulary.columns()
        targets = np.array([known.get(term, -1) for term in self.terms], np.int32)
        sources = np.flatnonzero(targets >= 0).astype(np.int32)
        move = csr_array(
            (np.ones(len(sources), np.int64), (sources, targets[sources])),
            shape=(len(self.terms), len(vocabulary.terms)),
        )
        totals: NDArray[np.int64] = self.counts.sum(axis=0)
        lost = np.flatnonzero((targets < 0) & (totals > 0))
        unseen = [int(totals[column]) for column in lost if not ignored(self.terms[column])]
        return Projection(csr_array(self.counts @ move), len(unseen), sum(unseen))


@dataclass(frozen=True)
class Projection:
    """Counts on a model's terms, and what was lost on the way."""

    counts: Counts
    unseen_terms: int
    unseen_tokens: int


def default_limits(documents: int) -> tuple[int, float]:
    """`min_df` and `max_df` for raw text. In a small corpus, one topic can fill half of it."""
    if documents < 10:
        return 1, 1.0
    if documents < 100:
        return 2, 0.9
    return (2 if documents < 5000 else 5), 0.5


def check_limit(flag: str, value: object, zero: bool) -> float | None:
    """A number of documents as an int, or a share of them as a float."""
    if value is None:
        return None
    if isinstance(value, Real) and not isinstance(value, bool) and (zero or value != 0):
        if isinstance(value, Integral) and int(value) >= 0:
            return int(value)
        if 0 <= float(value) <= 1:
            return float(value)
    raise InputError(
        f"{flag} is {value!r}. Give a whole number of documents, as in 5, "
        "or a share of them up to 1.0, as in 0.5."
    )


def in_documents(limit: float, documents: int) -> float:
    """A checked limit, as a number of documents."""
    return limit if isinstance(limit, int) else limit * documents

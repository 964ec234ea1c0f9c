"""A corpus as one run of tokens, in which phrases are found and merged."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np
from scipy import sparse, special

from crimetopics.arrays import Bools, Floats, Ints, Ints32
from crimetopics.terms.words import JOINER

# What may stand between a token and the one before it, besides a link's id.
APART, ADJACENT = -1, 0
_MOST_CHANCE = 1e-4


class Ids(dict[str, int]):
    """Numbers strings as they are asked for, from the empty one at 0."""

    def __init__(self) -> None:
        super().__init__({"": 0})

    def __missing__(self, key: str) -> int:
        self[key] = number = len(self)
        return number

    def of(self, strings: Iterable[str]) -> Ints32:
        """The number of each."""
        return np.fromiter(map(self.__getitem__, strings), np.int32)


class Phrases:
    """A list of phrases, ready to be looked up."""

    def __init__(self, phrases: Sequence[str]) -> None:
        self.ranks = {phrase: rank for rank, phrase in enumerate(phrases)}
        self.parts = {
            JOINER.join(part)
            for words in (phrase.split(JOINER) for phrase in phrases)
            for cut in range(1, len(words))
            for part in (words[:cut], words[cut:])
        }


@dataclass(frozen=True, eq=False)
class Tokens:
    """The tokens of `size` documents, in order. Each array has an entry for each token.

    `negations` has the id of a negation before the token, minus that of one after it, or 0.
    """

    ids: Ids
    size: int
    documents: Ints32
    terms: Ints32
    gaps: Ints32
    negations: Ints32

    def phrases(self, least_npmi: float, least_documents: int, texts: Ints32) -> tuple[str, ...]:
        """The neighbours that belong together, from the highest NPMI.

        Words of one subject have a high NPMI without being a phrase. So a pair must also be side by
        side more often than if each document's tokens were shuffled. `texts` numbers each
        document's text, so that copies count as one document.
        """
        frequencies = np.bincount(self.terms)
        common = frequencies >= least_documents
        tails, which, (first, link, second) = self._pairs(common)
        together = np.bincount(which)
        lift = together / frequencies[first] / frequencies[second] * len(self.terms)
        npmi = np.log(lift) / np.log(len(self.terms) / together)
        strong = (together >= least_documents) & (npmi >= least_npmi) & (first != second)
        if not strong.any():
            return ()

        kept = strong[which]
        places = sparse.csr_array((kept[kept], (which[kept], texts[self.documents[tails[kept]]])))
        found = np.flatnonzero(np.diff(places.indptr) >= least_documents)
        expected = self._shuffled(first[found], second[found])
        found = found[special.pdtrc(together[found] - 1, expected) <= _MOST_CHANCE]
        names = self._joined(first[found], link[found], second[found])
        ranked = sorted(zip(-npmi[found].round(9), names, strict=True))
        return tuple(dict.fromkeys(name for _, name in ranked))

    def merged(self, phrases: Phrases) -> Self:
        """With one token for each phrase. Where two overlap, the earlier in the list is taken."""
        tails, which, parts = self._pairs(np.array([term in phrases.parts for term in self.ids]))
        names = self._joined(*parts)
        rank = np.array([phrases.ranks.get(name, -1) for name in names], np.int64)[which]
        listed = np.flatnonzero(rank >= 0)
        listed = listed[np.argsort(rank[listed], kind="stable")]

        taken, chosen = bytearray(len(self.terms)), list[int]()
        for pair, tail in zip(listed.tolist(), tails[listed].tolist(), strict=True):
            if not (taken[tail - 1] or taken[tail]):
                taken[tail - 1] = taken[tail] = True
                chosen.append(pair)
        tails, terms, negations = tails[chosen], self.terms.copy(), self.negations.copy()
        terms[tails - 1] = self.ids.of(names[pair] for pair in which[chosen].tolist())
        negations[tails - 1] = self._pair_negations(tails)
        kept = np.ones(len(terms), bool)
        kept[tails] = False
        return replace(self, terms=terms, negations=negations)._where(kept)

    def with_bigrams(self) -> Self:
        """With a further token between every two that are side by side."""
        tails, which, parts = self._pairs(np.ones(len(self.ids), bool))
        return replace(
            self,
            documents=np.insert(self.documents, tails, self.documents[tails]),
            terms=np.insert(self.terms, tails, self.ids.of(self._joined(*parts))[which]),
            gaps=np.insert(self.gaps, tails, APART),
            negations=np.insert(self.negations, tails, self._pair_negations(tails)),
        )

    def negated(self) -> Self:
        """With each negation made a part of the term that it denies."""
        at, terms = np.flatnonzero(self.negations), self.terms.copy()
        negations = self.negations[at]
        terms[at] = self.ids.of(self._joined(negations.clip(0), terms[at], (-negations).clip(0)))
        return replace(self, terms=terms, negations=np.zeros_like(terms))

    def renamed(self, name: Callable[[str], str]) -> Self:
        """With another name for each term. One that is given the empty name is dropped."""
        used = self.frequencies()
        new = self.ids.of([name(term) if term in used else "" for term in [*self.ids]])
        terms = new[self.terms]
        return replace(self, terms=terms)._where(terms > 0)

    def frequencies(self) -> dict[str, int]:
        """How many tokens each term has."""
        totals = np.bincount(self.terms, minlength=len(self.ids)).tolist()
        return {term: total for term, total in zip(self.ids, totals, strict=True) if total}

    def counts(self) -> tuple[sparse.csr_array, tuple[str, ...]]:
        """The counts[document, term], and the terms in the order of the alphabet."""
        terms = tuple(sorted(self.frequencies()))
        return self.counts_of(terms), terms

    def counts_of(self, terms: Sequence[str]) -> sparse.csr_array:
        """The counts[document, term] of these terms alone."""
        wanted = self.ids.of(terms)
        columns = np.full(len(self.ids), -1, np.int32)
        columns[wanted] = np.arange(len(terms))
        columns = columns[self.terms]
        known = columns >= 0
        entries = np.ones(known.sum(), np.int64), (self.documents[known], columns[known])
        return sparse.csr_array(entries, shape=(self.size, len(terms)))

    def lists(self) -> list[list[str]]:
        """Each document's terms, in order."""
        names = [*self.ids]
        terms = [names[term] for term in self.terms.tolist()]
        return [terms[start:end] for start, end in pairwise(self._starts().tolist())]

    def _pairs(self, among: Bools) -> tuple[Ints, Ints, Sequence[Ints]]:
        """Neighbours among some terms: each pair's end, its number, and each number's parts."""
        wanted = among[self.terms]
        at = 1 + np.flatnonzero((self.gaps[1:] != APART) & wanted[:-1] & wanted[1:])
        shape = len(self.ids), self.gaps.max(initial=0) + 1, len(self.ids)
        keys = np.ravel_multi_index((self.terms[at - 1], self.gaps[at], self.terms[at]), shape)
        distinct, which = np.unique(keys, return_inverse=True)
        return at, which, np.unravel_index(distinct, shape)

    def _shuffled(self, first: Ints, second: Ints) -> Floats:
        """How often each pair would be neighbours if each document's tokens were shuffled."""
        lengths = np.diff(self._starts()).clip(2)
        slots = np.bincount(self.documents[self.gaps != APART], minlength=self.size)
        entries = np.ones(len(self.terms)), (self.terms, self.documents)
        by_term = sparse.csr_array(entries, shape=(len(self.ids), self.size))
        return np.asarray((by_term[first] * by_term[second]) @ (slots / lengths / (lengths - 1)))

    def _pair_negations(self, tails: Ints) -> Ints32:
        heads = self.negations[tails - 1]
        return np.where(heads != 0, heads, self.negations[tails])

    def _joined(self, *parts: Ints | Ints32) -> list[str]:
        names = np.array([*self.ids], object)
        rows = zip(*(names[part] for part in parts), strict=True)
        return [JOINER.join(filter(None, row)) for row in rows]

    def _where(self, kept: Bools) -> Self:
        arrays = self.documents, self.terms, self.gaps, self.negations
        return type(self)(self.ids, self.size, *(array[kept] for array in arrays))

    def _starts(self) -> Ints:
        return np.searchsorted(self.documents, np.arange(self.size + 1, dtype=np.int32))

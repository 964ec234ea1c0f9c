"""Turn documents into terms: words less stop words, with their negations, phrases and forms."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cache, cached_property
from itertools import chain
from typing import Any, Self

import numpy as np
from pydantic import TypeAdapter

from crimetopics.errors import InputError
from crimetopics.terms.languages import languages
from crimetopics.terms.tokens import ADJACENT, APART, Ids, Phrases, Tokens
from crimetopics.terms.words import (
    JOINER,
    is_unspaced,
    is_word,
    normalise,
    split_pieces,
    split_words,
)

# A rarer phrase may be one person's name, or a sentence that others quote.
_LEAST_PHRASE_DOCUMENTS = 5
# Normalised pointwise mutual information (Bouma 2009) runs from -1 to 1 in any corpus. A second
# round lengthens the phrases of the first, and is stricter, or it would swallow stock sentences.
_LEAST_NPMI = 0.5, 0.75

# A word that ends in "n't", backwards, since a search is far quicker if its start is fixed.
_CONTRACTED_NOT = re.compile(r"t'n(?<!\w...)[a-z]+\b")
_CONTRACTED_VERB = re.compile(r"'(?:ll|re|ve)\b")
_RUN_TOGETHER_NOT = re.compile("cannot|[a-z]+nt")
_INSIDE_WORD = re.compile(r"[-'](?<=\w.)(?=\w)")
_URL = re.compile(r"(?:https?://|\bwww\.)[!-~]+")
_END = "\n"  # Of a document. No piece of text is white space.
_QUOTES = "\"'*>«»“”„\u2018"

# Each piece of a text has a role, written as one letter:
#   T a term          N a negation of what follows     B one of what came before     E of either
#   l a link          s another stop word              . the end of a clause         : a colon
#   0 a number
# So "no signs of forced entry" is ETlTT, in which the first term and the linked one are denied.
_NEGATION = re.compile(rb"[NEB](?!0)")  # "Flat no 12" denies nothing.
_FOLLOWING = re.compile(rb"[NE][sl]{0,5}(?:(?P<terms>T(?:T?lT)*)|[NE])")
_FIRST_OF_RUN = re.compile(rb"(?<!T)T")
_PRECEDING = re.compile(rb"T[sl]{0,3}:?[BE]")


@dataclass(frozen=True)
class Tokeniser:
    """Turns a document into its terms, in order. It holds every list that it goes by, normalised.

    `phrases` has a list for each round of merging. `forms`, if a word's forms are joined, has the
    term that stands for each stem. `function_words.toml` explains the other lists.
    """

    language: str = "en"
    stop_words: frozenset[str] = field(default=frozenset(), repr=False)
    bigrams: bool = False
    negations: frozenset[str] = field(default=frozenset(), repr=False)
    final_negations: frozenset[str] = field(default=frozenset(), repr=False)
    links: frozenset[str] = field(default=frozenset(), repr=False)
    conjunctions: frozenset[str] = field(default=frozenset(), repr=False)
    phrases: tuple[tuple[str, ...], ...] = field(default=(), repr=False)
    forms: tuple[str, ...] = field(default=(), repr=False)
    drops_urls: bool = field(default=False, repr=False)

    @classmethod
    def for_language(cls, code: str, stop_words: frozenset[str] | None = None) -> Self:
        """With a language's lists, or other `stop_words`. With none, every word stands alone."""
        language = languages()[code]
        if stop_words is None:
            stop_words = read_stop_words(language.stop_words, code)
        if not stop_words:
            return cls(code)
        return cls(
            code,
            stop_words,
            negations=language.negations - stop_words,
            final_negations=language.final_negations - stop_words,
            links=language.links,
            conjunctions=language.conjunctions,
            drops_urls=True,
        )

    def __call__(self, text: str) -> list[str]:
        return self.split([text]).lists()[0]

    def split(self, texts: Iterable[str]) -> Tokens:
        """The terms of many documents, which is much quicker than one at a time."""
        tokens = self._words(texts)
        for phrases in self._phrases:
            tokens = tokens.merged(phrases)
        tokens = self._finished(tokens)
        if not self.forms:
            return tokens
        stem, shown = self._stemmer(), self._shown
        return tokens.renamed(lambda term: shown.get(term) or shown.get(stem(term), term))

    def fit(
        self, texts: Sequence[str], least_documents: int, *, phrases: bool, stem: bool = False
    ) -> tuple[Self, Tokens]:
        """A tokeniser with these texts' phrases and forms, and what its `split` gives of them."""
        stemmer = self._stemmer() if stem else None
        tokens, rounds = self._words(texts), list[tuple[str, ...]]()
        least = max(least_documents, _LEAST_PHRASE_DOCUMENTS)
        for npmi in _LEAST_NPMI if phrases else ():
            if found := tokens.phrases(npmi, least, Ids().of(texts)):
                rounds.append(found)
                tokens = tokens.merged(Phrases(found))
        tokens, fitted = self._finished(tokens), replace(self, phrases=tuple(rounds))
        if stemmer is None:
            return fitted, tokens

        frequencies, totals, commonest = tokens.frequencies(), Counter[str](), dict[str, str]()
        stems = {term: stemmer(term) for term in frequencies}
        for term in sorted(frequencies, key=lambda term: (-frequencies[term], len(term), term)):
            commonest.setdefault(stems[term], term)
            totals[stems[term]] += frequencies[term]
        shown = {one: term for one, term in commonest.items() if totals[one] >= least_documents}
        tokens = tokens.renamed(lambda term: shown.get(stems[term], term))
        return replace(fitted, forms=tuple(sorted(shown.values()))), tokens

    def is_negated(self, term: str) -> bool:
        """Whether a term holds a negation."""
        words = term.split(JOINER)
        return words[0] in self.negations or words[-1] in self.final_negations

    def to_dict(self) -> dict[str, Any]:
        """As plain JSON."""
        stored = asdict(self) | {"phrases": [*map(list, self.phrases)], "forms": [*self.forms]}
        return {key: sorted(one) if type(one) is frozenset else one for key, one in stored.items()}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        """The inverse of `to_dict`. It raises ValueError for anything else."""
        return TypeAdapter(cls).validate_python(stored)

    def _words(self, texts: Iterable[str]) -> Tokens:
        """The words that are kept, each with its negation and what parts it from the one before."""
        # Links come first, so that their ids are small.
        (ids := Ids()).of(sorted(self.links))
        split = ([*split_pieces(self._prepared(text)), _END] for text in texts)
        pieces = ids.of(chain.from_iterable(split))
        ends, names = np.flatnonzero(pieces == ids[_END]), [*ids]
        roles = np.frombuffer("".join(map(self._role, names)).encode(), np.uint8)[pieces]
        at = np.flatnonzero(roles == ord("T"))
        terms, steps = pieces[at], np.diff(at, prepend=-3)

        gaps = np.full(len(at), APART, np.int32)
        gaps[steps == 1] = ADJACENT
        if not self.bigrams:
            linked = (steps == 2) & (roles[at - 1] == ord("l"))
            gaps[linked] = pieces[at[linked] - 1]
        # Pairs of characters overlap, so joining two would repeat a character.
        unspaced = np.array([*map(is_unspaced, names)])
        gaps[1:][unspaced[terms[:-1]]] = APART

        negations = np.zeros(len(at), np.int32)
        if found := [*_negations(roles.tobytes())]:
            term, negation = np.transpose(found)
            words = ids.of(self._spelt(names[piece]) for piece in pieces[negation].tolist())
            negations[np.searchsorted(at, term)] = words * np.sign(term - negation)
        lengths = np.diff(np.searchsorted(at, ends), prepend=0)
        documents = np.repeat(np.arange(len(ends), dtype=np.int32), lengths)
        return Tokens(ids, len(ends), documents, terms, gaps, negations)

    def _prepared(self, text: str) -> str:
        if "\n" in text and not self.bigrams:
            # A line that goes on in lower case was only wrapped. Any other starts afresh.
            lines = map(str.lstrip, text.split("\n"))
            text = " ".join(line if line[:1].islower() else f". {line}" for line in lines)
        text = normalise(text, self.language)
        if self.drops_urls and ("://" in text or "www." in text):
            text = _URL.sub(".", text)
        if self.language == "en" and self.stop_words:
            if "n't" in text:
                word = "not" if "not" in self.negations else "."
                text = _CONTRACTED_NOT.sub(word[::-1], text[::-1])[::-1]
            text = _CONTRACTED_VERB.sub(".", text)
        return text if self.bigrams else _INSIDE_WORD.sub(" ", text)

    def _role(self, piece: str) -> str:
        if piece in self.negations:
            return "E" if piece in self.final_negations else "N"
        if piece in self.final_negations:
            return "B"
        if is_word(piece) and piece not in self.stop_words:
            return "T"
        if piece.isdecimal():
            return "0"
        if piece in self.links:
            return "l"
        if piece in self.conjunctions or not (piece[:1].isalpha() or piece in _QUOTES):
            return ":" if piece in ":=-" else "."
        return "s"

    def _spelt(self, negation: str) -> str:
        """English "cannot" and "didnt" are "not", as "didn't" is."""
        together = self.language == "en" and _RUN_TOGETHER_NOT.fullmatch(negation)
        return "not" if together else negation

    def _finished(self, tokens: Tokens) -> Tokens:
        tokens = (tokens.with_bigrams() if self.bigrams else tokens).negated()
        if not self._stop_terms:
            return tokens
        return tokens.renamed(lambda term: "" if term in self._stop_terms else term)

    @cached_property
    def _stop_terms(self) -> frozenset[str]:
        return frozenset(term for term in self.stop_words if JOINER in term)

    @cached_property
    def _phrases(self) -> list[Phrases]:
        return [*map(Phrases, self.phrases)]

    @cached_property
    def _shown(self) -> dict[str, str]:
        """The form that is shown for each stem, and for itself, whatever a later stemmer says."""
        stem = self._stemmer()
        return {stem(form): form for form in self.forms} | {form: form for form in self.forms}

    def _stemmer(self) -> Callable[[str], str]:
        """Snowball's stems of a term's words, written so that they equal no term."""
        import snowballstemmer

        names = {code: language.name.lower() for code, language in languages().items()}
        known = [code for code, name in names.items() if name in snowballstemmer.algorithms()]
        if self.language not in known:
            raise InputError(
                f"--stem has no rules for the language {self.language}, only for "
                f"{', '.join(known)}. Leave it out, or check --language."
            )
        stem_word = cache(snowballstemmer.stemmer(names[self.language]).stemWord)
        return lambda term: "".join(f"{stem_word(word)}-" for word in term.split(JOINER))


def read_stop_words(entries: Iterable[str], language: str) -> frozenset[str]:
    """The words of a list, split and normalised as text is."""
    return frozenset(split_words(normalise(" ".join(entries), language)))


def _negations(roles: bytes) -> Iterator[tuple[int, int]]:
    """The position of each term that is denied, and of its negation."""
    free = 0
    for at in (match.start() for match in _NEGATION.finditer(roles)):
        if after := _FOLLOWING.match(roles, at):
            # Of two negations in a row, the second speaks for both.
            if after["terms"]:
                yield from (
                    (term.start(), at) for term in _FIRST_OF_RUN.finditer(roles, at, after.end())
                )
                free = after.end()
        elif before := _PRECEDING.search(roles, max(free, at - 5), at + 1):
            yield before.start(), at
            free = at + 1

"""Seeded topics: read an analyst's names and words, and find those words among the terms."""

import csv
import os
import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from crimetopics.errors import InputError, Notice, warn
from crimetopics.io.lines import InputFile
from crimetopics.io.text import Decoder
from crimetopics.settings.text import AUTO, MOST_TEXT_TOPICS, TextModelSettings
from crimetopics.terms.tokeniser import Tokeniser
from crimetopics.terms.words import JOINER, normalise
from crimetopics.text.corpus.corpus import Vocabulary
from crimetopics.warning_codes import Code

_MOST_WORDS, _LONGEST_NAME = MOST_TEXT_TOPICS, 80
# The prior counts so many times the tokens that set a seeded topic's documents apart.
_STRENGTH = 4

_COLON = re.compile("[:=\uff1a]")
_COMMA = re.compile("[,;\t\n|\uff0c\uff1b\u3001\u060c]")
# What a spreadsheet, a list or a word processor puts around a word.
_AROUND = " \t\xa0,;-\"'[]\u2018\u2019\u201c\u201d\u2022"
_COMMENT = re.compile(r"^\W*#.*|\s#\s.*")
_WORDS_HEADING = re.compile("seed|word|term|keyword")
_FORM = "Give each topic a line, such as: Bicycle theft: bicycle, bike, rack"


class Seeds(NamedTuple):
    """The seeded topics, which come first. Each name has its `words` as given, and `columns`."""

    words: dict[str, list[str]]
    columns: list[list[int]]

    @classmethod
    def find(
        cls,
        words: dict[str, list[str]],
        counts: sparse.csr_array,
        vocabulary: Vocabulary | None,
        record: list[Notice],
    ) -> Self:
        """Look the words up among the terms in use. Terms without names go by their column."""
        vocabulary = vocabulary or Vocabulary(tuple(map(str, range(counts.shape[1]))), None)
        used, columns, unknown = counts.sum(axis=0) > 0, [], list[str]()
        for name, entries in words.items():
            found = {
                term: [column for column in _columns(term, vocabulary) if used[column]]
                for entry in entries
                for term in _terms(entry, vocabulary)
            }
            if not any(found.values()):
                raise InputError(
                    f'no seed word of "{name}" is among the terms: {", ".join(found)}. Give words '
                    "that the documents use, and that --min-df, --max-df and the stop words keep."
                )
            columns.append(sorted(set[int]().union(*found.values())))
            unknown += [f"{term} ({name})" for term in found if not found[term]]
        if unknown:
            message = (
                f"these seed words are not among the terms, and are left out: {', '.join(unknown)}."
                " Check their spelling, --min-df, --max-df and the stop words."
            )
            warn(
                Notice(Code.UNKNOWN_SEED_WORDS, message, "some seed words were not found."), record
            )
        return cls(words, columns)

    @classmethod
    def from_stored(cls, stored: dict[str, Any], topics: int, terms: int) -> Self:
        """Checked against the model's sizes."""
        seeds = cls(_from_python(stored["words"]), stored["columns"])
        known = all(one in range(terms) for columns in seeds.columns for one in columns)
        if not (known and len(seeds.words) == len(seeds.columns) <= topics):
            raise ValueError("its seeds are not among its topics and terms")
        return seeds

    def prior(self, counts: sparse.csr_array, topics: int) -> sparse.csr_array:
        """The mass[K, D] that is added to γ: what each topic's documents use more than others do.

        Mass on the seeds alone would let another subject take the topic over, under their name.
        """
        lengths, frequencies = counts.sum(axis=1), counts.sum(axis=0)
        rows = [sparse.csr_array((topics - len(self.columns), counts.shape[1]))]
        for columns in reversed(self.columns):
            density = counts[:, columns].sum(axis=1) / np.maximum(lengths, 1)
            # A long document that has a seed in passing counts for less.
            weights = np.minimum(density * np.count_nonzero(density) / (density.sum() or 1), 1)
            excess = weights @ counts - frequencies * (weights @ lengths) / lengths.sum()
            rows.insert(0, sparse.csr_array(np.rint(_STRENGTH * excess[None].clip(0))))
        return sparse.csr_array(sparse.vstack(rows))


def read_seed_words(settings: TextModelSettings) -> dict[str, list[str]]:
    """Each seeded topic's name and words, from the file or the mapping that the settings have."""
    given, topics = settings.seed_words, settings.topics
    words = _from_file(given) if isinstance(given, str | os.PathLike) else _from_python(given)
    if not words:
        raise InputError(f"--seed-words has no topic. {_FORM}")
    if sum(map(len, words.values())) > _MOST_WORDS or max(map(len, words)) > _LONGEST_NAME:
        raise InputError(
            f"--seed-words may have {_MOST_WORDS:,} words, under names of up to {_LONGEST_NAME} "
            f"characters. {_FORM}"
        )
    if topics != AUTO and len(words) > topics:
        raise InputError(
            f"--seed-words has {len(words):,} topics, and --topics, which counts them too, is "
            f"{topics}. Give {len(words):,} or more, with some to spare for other subjects."
        )
    return words


def _from_file(path: str | os.PathLike[str]) -> dict[str, list[str]]:
    """Lines of a name, a colon and words, or a table's rows. Those of one name add up."""
    file = InputFile.from_path(path, Decoder(remedy="Save it as text in UTF-8."), "--seed-words")
    lines, words = [_COMMENT.sub("", line) for line in file.lines()], dict[str, list[str]]()
    try:
        rows = _table(lines) or [_COLON.split(line, maxsplit=1) for line in lines]
    except csv.Error as error:
        raise file.error(f"its table cannot be read ({error}). {_FORM}") from error
    for number, (first, *rest) in enumerate(rows, 1):
        name, entries = " ".join(first.strip(_AROUND).split()), _entries(",".join(rest))
        if name and entries and not any(map(_COLON.search, entries)):
            words.setdefault(name, []).extend(entries)
        elif entries or re.search(r"\w", name):
            raise file.error(
                f"this is not one name with its words. {_FORM}. A table needs the headings topic "
                "and words.",
                number,
            )
    return words


def _table(lines: list[str]) -> list[list[str]] | None:
    """A name and words for each row, which are blank down to the headings. None without those."""
    for at, line in enumerate(lines):
        delimiter = max(",;\t|", key=line.count)
        headings = [cell.strip(_AROUND).lower() for cell in line.split(delimiter)]
        named = [column for column, one in enumerate(headings) if one in ("topic", "name")]
        if _COLON.search(line) or not (named and any(map(_WORDS_HEADING.match, headings))):
            continue
        # Words may run on into columns without a heading.
        other = {n for n, one in enumerate(headings) if one and not _WORDS_HEADING.match(one)}
        below = (f"{line}\n" for line in lines[at + 1 :])
        return [[""]] * (at + 1) + [
            [
                "".join(row[named[0] : named[0] + 1]),
                *(cell for column, cell in enumerate(row) if column not in other),
            ]
            for row in csv.reader(below, delimiter=delimiter, skipinitialspace=True)
        ]
    return None


def _from_python(given: object) -> dict[str, list[str]]:
    if not isinstance(given, Mapping):
        raise InputError(
            f"seed_words is a {type(given).__name__}. Give a file, or a dict from names to words."
        )
    words = dict[str, list[str]]()
    for name, listed in given.items():
        several = map(str, listed) if isinstance(listed, Iterable) else ()
        words[str(name)] = _entries(listed) if isinstance(listed, str) else [*several]
        if not (str(name).strip() and words[str(name)]):
            raise InputError(f"seed_words has {name!r}: {listed!r}. Give a name and its words.")
    return words


def _entries(text: str) -> list[str]:
    return [bare for entry in _COMMA.split(text) if (bare := entry.strip(_AROUND))]


def _terms(entry: str, vocabulary: Vocabulary) -> list[str]:
    """An entry is split as a document is, so words that the corpus has not joined count singly."""
    if vocabulary.tokeniser and "*" not in entry and JOINER not in entry:
        return vocabulary.tokeniser(entry) or [entry]
    return [entry] if normalise(entry) in vocabulary.columns() else entry.split()


def _columns(term: str, vocabulary: Vocabulary) -> list[int]:
    """Its column, and those of phrases that hold it and do not deny it. A star is any letters."""
    tokeniser = vocabulary.tokeniser or Tokeniser()
    term = normalise(term, tokeniser.language)
    letters = f"[^{JOINER}]*".join(map(re.escape, re.split(r"\*+", term)))
    holds, denied = re.compile(f"(^|{JOINER}){letters}($|{JOINER})"), tokeniser.is_negated(term)
    return [
        column
        for one, column in vocabulary.columns().items()
        if holds.search(one) and tokeniser.is_negated(one) == denied
    ]

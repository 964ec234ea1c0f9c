"""Word and topic intrusion (Chang et al. 2009): sheets for people, their keys and scores.

See Chang et al., "Reading Tea Leaves: How Humans Interpret Topic Models" (NeurIPS 2009).
"""

import hashlib
import math
import os
import re
import unicodedata
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from string import ascii_lowercase

import numpy as np
import pandas as pd
from numpy.random import Generator

from crimetopics.arrays import Floats, Ints
from crimetopics.errors import InputError, check_whole
from crimetopics.io.csv import escape_formula
from crimetopics.io.lines import InputFile
from crimetopics.io.tables import Sheet, open_sheets
from crimetopics.text.measures.arguments import check_sizes, distributions
from crimetopics.text.measures.topics import top_term_ids

TableLike = pd.DataFrame | str | os.PathLike[str]

# Keeps the log odds finite where a model gives a topic none of a document.
_LEAST_PROPORTION = 1e-12
# A question's name at the start of a line, but inside a cell.
_SWALLOWED_ROW = re.compile(r"[\r\n]Q\d+-[0-9a-f]{6}[,;\t|]")

_OWN_WORDS = 5
_LENDING_RANKS = 15  # An intruding word ranks this high in another topic.
_OWN_TOPICS = 3
_WORDS_A_TOPIC = 8
_EXCERPT_CHARACTERS = 600


def word_intrusion(
    topics: Floats, terms: Collection[str], *, seed: int
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A sheet and its key, with a question for each topic: its top five terms and an intruder.

    The intruder is among the top 15 terms of another topic, and in the quarter of such terms that
    this topic finds least probable. A topic for which there is none gets no question.

    The sheet has `question`, `option_1` to `option_6` and an empty `answer`. In place of the
    answer the key has `topic` and `intruder` (the option), both numbered from 1.
    """
    topics = distributions("topics", topics)
    check_sizes("terms", topics=topics.shape[1], terms=len(terms))
    words, rng = [str(term) for term in terms], np.random.default_rng(seed)
    top = top_term_ids(topics, _LENDING_RANKS)
    lent = np.unique(top)
    highest = topics[:, lent].max(axis=0, initial=0)
    on_sheet = np.isin(lent, top[:, :_OWN_WORDS])

    shown, hidden = [], []
    for topic in rng.permutation(len(topics)):
        own, here = top[topic, :_OWN_WORDS], topics[topic, lent]
        foreign = (here < highest) & (here < topics[topic, own[-1]])
        if not foreign.any():
            continue
        foreign &= here <= np.quantile(here[foreign], 0.25)
        # A word that the reader has met in another question would stand out.
        fresh = foreign & ~on_sheet
        picked = rng.choice(np.flatnonzero(fresh if fresh.any() else foreign))
        on_sheet[picked] = True
        options, place = _shuffled(own, lent[picked], rng)
        shown.append([_one_line(words[term]) for term in options])
        hidden.append([topic + 1, place])
    return _sheet_and_key(
        pd.DataFrame(shown, columns=_headings("option", _OWN_WORDS)),
        pd.DataFrame(hidden, columns=["topic", "intruder"]),
    )


def topic_intrusion(
    topics: Floats,
    terms: Collection[str],
    proportions: Floats,
    ids: Collection[Hashable],
    texts: Collection[str],
    *,
    seed: int,
    questions: int = 50,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A sheet and its key, for random documents: each one's top three topics and an intruder.

    A topic is shown as its top eight terms. The intruder is from the less active half of the
    document's other topics. A document with no text, or with no topic below its third, is not used.

    The sheet has `question`, `excerpt`, `option_1` to `option_4` and an empty `answer`. The key has
    the options, the document's `id`, `intruder` (the option, from 1), and for each option its topic
    (`topic_1`...) and that topic's share of the document (`proportion_1`...).
    """
    check_whole("questions", questions, 0)
    topics, proportions = distributions("topics", topics), distributions("proportions", proportions)
    check_sizes("terms", topics=topics.shape[1], terms=len(terms))
    check_sizes("topics", topics=len(topics), proportions=proportions.shape[1])
    check_sizes("documents", proportions=len(proportions), ids=len(ids), texts=len(texts))
    words, documents = [str(term) for term in terms], list(zip(ids, texts, strict=True))
    summaries = [
        _one_line(", ".join(words[term] for term in top))
        for top in top_term_ids(topics, _WORDS_A_TOPIC)
    ]
    sizes, rng = proportions.sum(axis=0) + 1e-12, np.random.default_rng(seed)

    shown: list[list[str]] = []
    hidden = []
    for document in rng.permutation(len(documents)):
        if len(shown) == questions:
            break
        (name, text), shares = documents[document], proportions[document]
        own = np.argsort(-shares, kind="stable")[:_OWN_TOPICS]
        foreign = np.flatnonzero(shares < shares[own[-1]])
        if not foreign.size or not (excerpt := _excerpt(text)):
            continue
        foreign = foreign[shares[foreign] <= np.median(shares[foreign])]
        # Drawn by size, or a topic that seldom appears on the sheet would usually be the intruder.
        intruder = rng.choice(foreign, p=sizes[foreign] / sizes[foreign].sum())
        options, place = _shuffled(own, intruder, rng)
        if len({summaries[topic] for topic in options}) == len(options):
            shown.append([excerpt, *(summaries[topic] for topic in options)])
            hidden.append([_one_line(str(name)), place, *(options + 1), *shares[options]])
    scoring = [*_headings("topic", _OWN_TOPICS), *_headings("proportion", _OWN_TOPICS)]
    return _sheet_and_key(
        pd.DataFrame(shown, columns=["excerpt", *_headings("option", _OWN_TOPICS)]),
        pd.DataFrame(hidden, columns=["id", "intruder", *scoring]),
    )


def _excerpt(text: object) -> str:
    """The opening of a document, cut between words where it has spaces."""
    line = _one_line(text) if isinstance(text, str) else ""
    if len(line) <= _EXCERPT_CHARACTERS:
        return line
    space = line.rfind(" ", _EXCERPT_CHARACTERS // 2, _EXCERPT_CHARACTERS)
    return line[: space if space > 0 else _EXCERPT_CHARACTERS] + " ..."


def _one_line(text: str) -> str:
    """Text for a cell: on one line, and no formula."""
    return escape_formula(re.sub(r"[\s\x00-\x1f\x7f]+", " ", text).strip())


def _shuffled(own: Ints, intruder: int, rng: Generator) -> tuple[Ints, int]:
    """The options in random order, and the intruder's place among them, from 1."""
    options = rng.permutation(np.append(own, intruder))
    return options, options.tolist().index(intruder) + 1


def _headings(stem: str, own: int) -> list[str]:
    return [f"{stem}_{number}" for number in range(1, own + 2)]


def _sheet_and_key(shown: pd.DataFrame, hidden: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each question's name ends in a digest of the sheet, which ties the sheet to its own key."""
    digest = hashlib.sha256(ascii(shown.to_numpy().tolist()).encode()).hexdigest()[:6]
    width = len(str(len(shown)))
    names = [f"Q{number:0{width}}-{digest}" for number in range(1, len(shown) + 1)]
    sheet = pd.concat([pd.Series(names, name="question", dtype=str), shown], axis=1)
    key = pd.concat([sheet.drop(columns="excerpt", errors="ignore"), hidden], axis=1)
    return sheet.assign(answer=""), key


@dataclass(frozen=True)
class _SheetRow:
    """A row's cells by heading, and its place in words, numbered as a spreadsheet shows it."""

    place: str
    cells: dict[str, str]


@dataclass(frozen=True)
class _Question:
    options: list[str]
    intruder: int
    log_odds: list[float]  # Of choosing each option. Empty in word intrusion.


def score_intrusion(key: TableLike, sheets: Sequence[TableLike]) -> dict[str, float]:
    """Score filled sheets, one for each person, against the key. Each is a DataFrame or a file.

    An answer is an option's text, number or letter. Blank ones are left out, and `answers` counts
    the rest. `model_precision` (words) or `topic_precision` (topics) is the share that found the
    intruder, and `chance` is what guessing would score.

    Topics also get `topic_log_odds`, the mean of log θ(intruder) − log θ(chosen), which is 0 at
    best, and `chance_log_odds`, its expected value under guessing.
    """
    if isinstance(sheets, str | os.PathLike | pd.DataFrame):
        raise InputError("sheets is a single sheet. Give a list, with one for each person.")
    rows = _read_rows(key, "the key", ("question", "intruder"))
    questions = {_plain(row.cells["question"]): _question(row) for row in rows}
    if not questions:
        raise InputError("the key has no questions, so there is nothing to score.")
    answers = [
        answer
        for number, sheet in enumerate(sheets, 1)
        for answer in _answers(sheet, f"sheet {number}", questions)
    ]
    if not answers:
        raise InputError("no sheet has an answer. Fill in the answer column, and save the file.")

    precision = float(np.mean([chosen == question.intruder for question, chosen in answers]))
    shared = {"answers": len(answers), "chance": 1 / len(answers[0][0].options)}
    if not answers[0][0].log_odds:
        return {"model_precision": precision, **shared}
    return {
        "topic_log_odds": float(np.mean([asked.log_odds[chosen] for asked, chosen in answers])),
        "topic_precision": precision,
        **shared,
        "chance_log_odds": float(np.mean([asked.log_odds for asked, _ in answers])),
    }


def _numbered(row: _SheetRow, stem: str) -> list[str]:
    """The cells under `stem`_1, `stem`_2 and so on."""
    cells: list[str] = []
    while (heading := f"{stem}_{len(cells) + 1}") in row.cells:
        cells.append(row.cells[heading])
    return cells


def _question(row: _SheetRow) -> _Question:
    options = _numbered(row, "option")
    damaged = InputError(f"{row.place} is not as the key was written. Use the original key.")
    intruder = _position(_plain(row.cells["intruder"]), len(options))
    try:
        shares = [float(cell.replace(",", ".")) for cell in _numbered(row, "proportion")]
    except ValueError as error:
        raise damaged from error
    expected = len(options) if "id" in row.cells else 0
    if intruder is None or len(shares) != expected or not all(0 <= one <= 1 for one in shares):
        raise damaged
    logs = [math.log(max(share, _LEAST_PROPORTION)) for share in shares]
    return _Question(options, intruder, [logs[intruder] - log for log in logs])


def _answers(
    sheet: TableLike, name: str, questions: dict[str, _Question]
) -> Iterator[tuple[_Question, int]]:
    seen = set()
    for row in _read_rows(sheet, name, ("question", "answer")):
        given = row.cells["question"]
        code = _plain(given)
        if any(_SWALLOWED_ROW.search(cell) for cell in row.cells.values()):
            raise InputError(f"{row.place} opens a quotation mark and never closes it. Remove it.")
        if code not in questions:
            raise InputError(
                f'{row.place}: the key has no question "{given}". If the sheet is from another run '
                "or task, use the key that was written with it. If the row was added, delete it."
            )
        if code in seen:
            raise InputError(f"{row.place} repeats {given}. Give each person a sheet of their own.")
        seen.add(code)
        if row.cells["answer"]:
            yield questions[code], _choice(row, questions[code].options)


def _choice(row: _SheetRow, options: list[str]) -> int:
    """The option that the row's answer names, from 0."""
    given = row.cells["answer"]
    answer = _plain(given)
    # A spreadsheet may have rewritten an option, as it does 007, and the answer with it.
    for texts in (options, _numbered(row, "option")[: len(options)]):
        meant = {index for index, text in enumerate(texts) if _plain(text) == answer}
        if meant:
            meant = {index for index in meant if texts[index] == given} or meant
            break
    if (position := _position(answer, len(options))) is not None:
        meant.add(position)
    if len(meant) > 1:
        choices = " or ".join(f'"option {index + 1}"' for index in sorted(meant))
        raise InputError(f'{row.place}: the answer "{given}" fits two options. Write {choices}.')
    if not meant:
        raise InputError(
            f'{row.place}: the answer "{given}" is none of the options. Write one of them, or its '
            f"number from 1 to {len(options)}, or leave the cell empty."
        )
    return meant.pop()


def _position(answer: str, options: int) -> int | None:
    """The option, from 0, that "2", "2.0", "b", "(b)" or "option 2" names."""
    found = re.fullmatch(r"(?:option[ _]?)?\(?(?:0*([1-9])(?:[.,]0+)?|([a-z]))[.)]?", answer)
    if not found:
        return None
    position = int(found[1]) - 1 if found[1] else ascii_lowercase.index(found[2])
    return position if position < options else None


def _plain(cell: str) -> str:
    """A cell without the differences that typing makes: case, spacing and a leading apostrophe."""
    return " ".join(unicodedata.normalize("NFKC", cell).casefold().split()).lstrip("'")


def _read_rows(table: TableLike, name: str, needed: Sequence[str]) -> list[_SheetRow]:
    """The rows below the first that has the `needed` headings. `name` stands for a DataFrame."""
    sheets: Iterable[Sheet]
    if isinstance(table, pd.DataFrame):
        values = table.astype(object).where(table.notna(), "").to_numpy().tolist()
        sheets = [Sheet.from_rows([[*map(str, line)] for line in (table.columns, *values)])]
    else:
        name = os.fspath(table)
        sheets = open_sheets(InputFile(Path(name).expanduser(), name), typed=True)

    for sheet in sheets:
        for header in sheet.headers():
            headings = [_plain(cell).replace(" ", "_") for cell in header.cells]
            if all(heading in headings for heading in needed):
                lines = [row.cells for row in sheet.rows(header)[1:]]
                return _rows(name, headings, lines, header.line + 1, needed)
    raise InputError(
        f"{name} has no row with the headings {' and '.join(needed)}. "
        "Check that it is the right file, and keep its headings as they were written."
    )


def _rows(
    name: str, headings: list[str], lines: list[list[str]], first: int, needed: Sequence[str]
) -> list[_SheetRow]:
    for heading in needed:
        if headings.count(heading) > 1:
            raise InputError(f"{name} has more than one {heading} column. Keep one to a file.")
    rows = []
    for number, line in enumerate(lines, first):
        place, cells = f"{name}, row {number:,}", [cell.strip() for cell in line]
        if any(cells[len(headings) :]):
            raise InputError(
                f"{place} has more cells than there are headings. Remove the extra ones, "
                "or put quotation marks round a cell that holds the delimiter."
            )
        if any(cells):
            rows.append(
                _SheetRow(place, dict(zip(headings, cells + [""] * len(headings), strict=False)))
            )
    return rows

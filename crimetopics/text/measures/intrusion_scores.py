"""Score the answers that people gave on intrusion sheets (Chang et al. 2009)."""

import math
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from string import ascii_lowercase

import numpy as np
import pandas as pd

from crimetopics.errors import InputError
from crimetopics.text.measures.sheets import Row, Table, plain, read_rows

# Keeps the log odds finite where a model gives a topic none of a document.
_LEAST_PROPORTION = 1e-12
# A question's name at the start of a line, but inside a cell.
_SWALLOWED_ROW = re.compile(r"[\r\n]Q\d+-[0-9a-f]{6}[,;\t|]")


@dataclass(frozen=True)
class _Question:
    options: list[str]
    intruder: int
    log_odds: list[float]  # Of choosing each option. Empty in word intrusion.


def score_intrusion(key: Table, sheets: Sequence[Table]) -> dict[str, float]:
    """Score filled sheets, one for each person, against the key. Each is a DataFrame or a CSV file.

    An answer is an option's text, number or letter. Blank ones are left out, and `answers` counts
    the rest. `model_precision` (words) or `topic_precision` (topics) is the share that found the
    intruder, and `chance` is what guessing would score.

    Topics also get `topic_log_odds`, the mean of log θ(intruder) − log θ(chosen), which is 0 at
    best, and `chance_log_odds`, its expected value under guessing.
    """
    if isinstance(sheets, str | os.PathLike | pd.DataFrame):
        raise InputError("sheets is a single sheet. Give a list, with one for each person.")
    rows = read_rows(key, "the key", ("question", "intruder"))
    questions = {plain(row.cells["question"]): _question(row) for row in rows}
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


def _numbered(row: Row, stem: str) -> list[str]:
    """The cells under `stem`_1, `stem`_2 and so on."""
    cells: list[str] = []
    while (heading := f"{stem}_{len(cells) + 1}") in row.cells:
        cells.append(row.cells[heading])
    return cells


def _question(row: Row) -> _Question:
    options = _numbered(row, "option")
    damaged = InputError(f"{row.place} is not as the key was written. Use the original key.")
    intruder = _position(plain(row.cells["intruder"]), len(options))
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
    sheet: Table, name: str, questions: dict[str, _Question]
) -> Iterator[tuple[_Question, int]]:
    seen = set()
    for row in read_rows(sheet, name, ("question", "answer")):
        given = row.cells["question"]
        code = plain(given)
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


def _choice(row: Row, options: list[str]) -> int:
    """The option that the row's answer names, from 0."""
    given = row.cells["answer"]
    answer = plain(given)
    # A spreadsheet may have rewritten an option, as it does 007, and the answer with it.
    for texts in (options, _numbered(row, "option")[: len(options)]):
        meant = {index for index, text in enumerate(texts) if plain(text) == answer}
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

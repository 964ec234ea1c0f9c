"""Choose the columns that hold the documents' text, their ids and what is kept of them."""

import re
from collections.abc import Iterable
from statistics import fmean

import pandas as pd

from crimetopics.errors import InputError, Notice, suggestion, warn
from crimetopics.text.corpus.tables import DocumentTable, distinct, numbers
from crimetopics.warning_codes import Code

_CLEARLY_LONGER = 2
_LEAST_LETTERS = 10  # Below this a column holds names or codes, however short the others are.
_MOST_HEADING_WORDS = 4
_OUTPUT_NAME = re.compile(r"id|topic_\d+")


def find_column(table: DocumentTable, name: str, flag: str) -> str:
    """The heading that a user means, in any letter case."""
    if found := _matching(table, name):
        return found
    advice = suggestion(name, list(table.columns), f"Give {flag} one of them.")
    raise InputError(f'{table.label} has no column "{name}" for {flag}. {_listing(table)} {advice}')


def find_text_column(table: DocumentTable, given: str | None, used: Iterable[str | None]) -> str:
    """The column given, else one named text, else the one with clearly the longest text."""
    if given is not None:
        return find_column(table, given, "--text-column")
    if named := _matching(table, "text"):
        return named
    letters = {
        name: fmean(sum(map(str.isalpha, value[:1000])) for value in values[:: _step(values)])
        for name, values in table.columns.items()
        if name not in set(used)
    }
    ranked = sorted(letters, key=letters.__getitem__, reverse=True)
    if not ranked or any(
        letters[ranked[0]] <= max(_CLEARLY_LONGER * letters[second], _LEAST_LETTERS)
        for second in ranked[1:2]
    ):
        raise InputError(
            f"{table.label}: no column clearly holds the text. {_listing(table)} "
            "Name it with --text-column."
        )
    if table.format in ("csv", "tsv", "workbook") and len(ranked[0].split()) > _MOST_HEADING_WORDS:
        raise InputError(
            f'{table.label} seems to have no header: its text column starts "{ranked[0][:60]}". '
            "Add a header, or give --format lines. If that is a heading, give it to --text-column."
        )
    return ranked[0]


def describe_documents(
    table: DocumentTable, id_column: str | None, keep: Iterable[str], record: list[Notice]
) -> pd.DataFrame:
    """`id` and the kept columns, renamed where they would clash with a column of the results."""
    if id_column is None:
        columns = {"id": numbers(len(next(iter(table.columns.values()))))}
    else:
        columns = {"id": table.columns[id_column]}
        if repeats := len(columns["id"]) - len(set(columns["id"])):
            message = (
                f'{table.label}: ids in "{id_column}" that repeat an earlier one: {repeats:,}. '
                "Every document keeps its row, so match results by position, not by id."
            )
            warn(Notice(Code.REPEATED_IDS, message), record)
    kept = {
        name: table.columns[name]
        for name in (find_column(table, name, "--keep-columns") for name in keep)
        if not name == id_column == "id"
    }
    for name, values in kept.items():
        heading = distinct(name, kept) if _OUTPUT_NAME.fullmatch(name) else name
        if heading != name:
            message = f'column "{name}" is kept as "{heading}", since results use its name.'
            warn(Notice(Code.RENAMED_COLUMN, message), record)
        columns[heading] = values
    return pd.DataFrame(columns)


def _step(values: list[str]) -> int:
    return max(1, len(values) // 500)


def _matching(table: DocumentTable, name: str) -> str | None:
    if name in table.columns:
        return name
    wanted = name.strip().casefold()
    return next((other for other in table.columns if other.strip().casefold() == wanted), None)


def _listing(table: DocumentTable) -> str:
    names = [name[:40] for name in table.columns]
    return f"It has: {', '.join(names[:30])}{', ...' * (len(names) > 30)}."

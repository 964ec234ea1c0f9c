"""Settle a corpus's stop words, from its language's list and the user's."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import TypeAlias

from crimetopics.errors import InputError
from crimetopics.io.lines import InputFile
from crimetopics.io.sources import PathLike
from crimetopics.io.text import Decoder
from crimetopics.terms.tokeniser import read_stop_words
from crimetopics.terms.words import JOINER, normalise

StopWords: TypeAlias = PathLike | Iterable[str]

_FILE_NAME = re.compile(r"[/\\]|\.\w{2,4}$")
_JOINED = re.compile(rf"[^\s,;\"']+{JOINER}[^\s,;\"']+")


def chosen_stop_words(
    given: StopWords, language: str, decoder: Decoder
) -> tuple[frozenset[str], str]:
    """The words of `--stop-words`, and where they came from."""
    if isinstance(given, str) and given.lower() == "none":
        return frozenset(), "none"
    origin = Path(given).name if isinstance(given, str | os.PathLike) else "list"
    return read_stop_words(_entries(given, decoder, "--stop-words"), language), origin


def added_stop_words(given: StopWords, language: str, decoder: Decoder) -> frozenset[str]:
    """The words of `--add-stop-words`. A term such as "unknown_person" stays whole."""
    if isinstance(given, str) and not (_FILE_NAME.search(given) or os.path.isfile(given)):  # noqa: PTH113
        given = [given]
    text = normalise("\n".join(_entries(given, decoder, "--add-stop-words")), language)
    return read_stop_words([_JOINED.sub(" ", text)], language).union(_JOINED.findall(text))


def _entries(given: StopWords, decoder: Decoder, flag: str) -> list[str]:
    if isinstance(given, str | os.PathLike):
        file = InputFile.from_path(given, decoder, flag)
        return [line.partition("#")[0] for line in file.lines()]
    entries = [*given] if isinstance(given, Iterable) else [given]
    for entry in entries:
        if not isinstance(entry, str):
            raise InputError(f"{flag} holds {entry!r}. Give a file, or a list of words.")
    return entries

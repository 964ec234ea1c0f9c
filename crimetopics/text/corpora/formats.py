"""Recognise a corpus file's format by its name and content."""

import re

from crimetopics.errors import InputError
from crimetopics.text.corpora.files import TextFile

COUNT_FORMATS = ("uci", "ldac", "mm")
FORMATS = ("folder", "lines", "csv", "tsv", "jsonl", *COUNT_FORMATS)

_OTHER_NAMES = {"ndjson": "jsonl", "json": "jsonl", "lda-c": "ldac", "mtx": "mm", "tab": "tsv"}
_STARTS = {
    "mm": r"%%MatrixMarket",
    "uci": r"(?:-?\d+\s+){2}-?\d+[ \t]*\n\s*\d+[ \t]+\d+[ \t]+\S+[ \t]*\n|(?:\d+[ \t]*\n){3}\s*\Z",
    "ldac": r"(?:0\s+)*\d+(?:[ \t]+-?\d+:[-\d.e+]*)+[ \t]*\n",
    "jsonl": r'\{\s*"[^\n]*"\s*:',
    "csv": r'(?:[\w ."-]{0,40}[,;\t|])+"?text"?(?:[,;\t|][\w ."-]{0,40})*\n'
    r'|"?text"?(?:[,;\t|][\w ."-]{0,40})+\n',
}


def check_format(name: str) -> str:
    """The member of `FORMATS` that a user means."""
    known = _OTHER_NAMES.get(name.lower(), name.lower())
    if known not in FORMATS:
        raise InputError(f"--format is {name!r}. Give one of {', '.join(FORMATS)}.")
    return known


def recognise(file: TextFile, has_columns: bool) -> str:
    """The file's format. `has_columns` says that the user named a column of it."""
    suffix = file.suffix.removeprefix(".")
    if (named := _OTHER_NAMES.get(suffix, suffix)) in FORMATS[1:]:
        return named
    head = re.sub(r"\r\n?", "\n", file.head()).lstrip() + "\n"
    for name, start in _STARTS.items():
        if re.match(start, head, re.IGNORECASE):
            return name
    if file.name.lower().startswith("docword."):
        return "uci"
    return "csv" if has_columns else "lines"

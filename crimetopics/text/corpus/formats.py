"""Recognise the format and the encoding of a corpus's files."""

import codecs
import re

from crimetopics.errors import InputError, Notice, some, warn
from crimetopics.io.lines import InputFile
from crimetopics.io.text import Decoder
from crimetopics.warning_codes import Code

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


def recognise(file: InputFile, has_columns: bool) -> str:
    """The file's format. `has_columns` says that the user named a column of it."""
    if file.format in ("workbook", "parquet"):
        return file.format
    suffix = file.suffix.removeprefix(".")
    if (named := _OTHER_NAMES.get(suffix, suffix)) in FORMATS[1:]:
        return named
    head = re.sub(r"\r\n?", "\n", file.head().decode()).lstrip() + "\n"
    for name, start in _STARTS.items():
        if re.match(start, head, re.IGNORECASE):
            return name
    if file.name.lower().startswith("docword."):
        return "uci"
    return "csv" if has_columns else "lines"


def build_decoder(encoding: str | None) -> Decoder:
    """The decoder of all the files of one corpus, given `--encoding`."""
    try:
        "a".encode(encoding or "utf-8")
    except (LookupError, ValueError) as error:
        raise InputError(
            f"--encoding is {encoding!r}. Give a name such as utf-8, cp1252 or shift_jis."
        ) from error
    return Decoder(
        codecs.lookup(encoding).name if encoding else None,
        "Save it as text in UTF-8, or name its encoding, as in --encoding cp1251 for Cyrillic or "
        "--encoding utf-16-le for UTF-16 without a byte-order mark.",
    )


def warn_of_assumed_encoding(decoder: Decoder, record: list[Notice]) -> None:
    """Polish or Turkish text is valid as Windows-1252 too, and misread letters spoil its terms."""
    if decoder.assumed:
        message = (
            f"{some(sorted(decoder.assumed), 3)}: the text is not UTF-8, so it is read as "
            "Windows-1252. If accented letters come out wrong, name its encoding with --encoding. "
            "If they are right, --encoding cp1252 silences this."
        )
        warn(Notice(Code.ASSUMED_ENCODING, message), record)

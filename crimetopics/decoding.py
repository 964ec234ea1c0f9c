"""Tell the encodings in which spreadsheets save text apart."""

import codecs
from contextlib import suppress

WIDE_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


def encoding_of(data: bytes) -> str | None:
    """UTF-16 if it is marked so, else UTF-8 or Windows-1252. None if the bytes are none of these.

    Windows-1252 can read almost anything, whereas valid UTF-8 is seldom an accident.
    """
    for encoding in ("utf-16",) if data.startswith(WIDE_MARKS) else ("utf-8", "cp1252"):
        with suppress(UnicodeError):
            data.decode(encoding)
            return encoding
    return None

"""Tell apart the encodings in which spreadsheets save text."""

import charset_normalizer


def encoding_of(data: bytes) -> str | None:
    """UTF-8, UTF-16 with its mark, or Windows-1252. None if the bytes are none of these."""
    readings = charset_normalizer.from_bytes(
        data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1, preemptive_behaviour=False
    )
    # Valid UTF-8 is seldom an accident, yet its misreading as cp1252 can score better.
    best = min(readings, key=lambda reading: reading.encoding == "cp1252", default=None)
    return None if best is None else best.encoding

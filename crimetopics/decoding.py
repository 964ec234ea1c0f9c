"""Look at bytes before they are parsed: their encoding, and how deeply their JSON is nested."""

import charset_normalizer
import numpy as np

# GeoJSON's polygons lie eight deep. Parsers and printers recurse, and fail in the hundreds.
DEEPEST_JSON = 100
TOO_DEEP = f"its JSON is nested more than the limit of {DEEPEST_JSON} levels deep"

_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}"'))
_PIECE = 2**20


def encoding_of(data: bytes) -> str | None:
    """UTF-8, UTF-16 with its mark, or Windows-1252. None if the bytes are none of these."""
    readings = charset_normalizer.from_bytes(
        data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1, preemptive_behaviour=False
    )
    # Valid UTF-8 is seldom an accident, yet its misreading as cp1252 can score better.
    best = min(readings, key=lambda reading: reading.encoding == "cp1252", default=None)
    return None if best is None else best.encoding


def is_too_deep(json: bytes) -> bool:
    """Whether lists and objects lie within more than `DEEPEST_JSON` others."""
    if json.count(b"[") + json.count(b"{") <= DEEPEST_JSON:
        return False
    unescaped = json.replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = np.frombuffer(unescaped.translate(None, _NOT_STRUCTURE), np.uint8)
    depth, in_text = 0, False
    for piece in np.split(marks, range(_PIECE, len(marks), _PIECE)):
        quoted = np.logical_xor.accumulate(piece == ord('"')) ^ in_text
        brackets = piece[~quoted & (piece != ord('"'))]
        depths = depth + np.cumsum(np.where((brackets == ord("[")) | (brackets == ord("{")), 1, -1))
        if depths.max(initial=0) > DEEPEST_JSON:
            return True
        depth, in_text = depths[-1] if len(depths) else depth, quoted[-1]
    return False

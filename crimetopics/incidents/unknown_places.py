"""The words and numbers with which an export says that it does not know a place."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crimetopics.arrays import Bools, Floats

_UNKNOWN = (
    r"^(?:(?:\d[\dx]*|x+|block|blk|of|on|or|near|at|the|address|addr|location|loc|street|data) )*"
    r"(?:unk|unkn|unknown|redacted|withheld|confidential|suppressed|restricted|masked|hidden|"
    r"removed|undisclosed|undetermined|unspecified|unavailable|unverified|unmatched|unmapped|"
    r"ungeocoded|unlocated|missing|invalid|default|none|null|nan|n a|na|tbd|pending|"
    r"city ?wide|county ?wide|at large|offset to protect privacy|"
    r"(?:not|no|un ?able to) (?:known|given|available|provided|recorded|specified|stated|found|"
    r"listed|disclosed|applicable|geocoded?|mapped|located?|determined?|fixed|specific|match|"
    r"address|location|data|coordinates)|"
    r"desconocid[oa]|sin (?:datos?|direcci[oó]n)|desconhecid[oa]|n[aã]o informad[oa]|"
    r"inconnue?|unbekannt|onbekend|sconosciuto)"
    r"(?: (?:\d+|address|addr|abode|location|loc|place|street|st|road|rd|ave?|block|point|given|"
    r"provided|available|unknown|unk|for privacy))*$"
)
# The numbers that are typed to fill a field, with either sign: 0, 1, a pole, 9, 99.9, 9999 ...
_FILLERS = np.array(
    [0, 1, 90, 180, *(float(f"{'9' * a}.{'9' * b}") for a in range(1, 11) for b in range(9))]
)
# A filler is a real coordinate if the other rows come this close, in degrees or on a grid.
_REACH_IN_DEGREES, _REACH_ON_A_GRID = 0.5, 2_000.0
_SAMPLED, _TOO_FEW_TO_TELL = 10_000, 10


def _words(texts: pa.Array) -> pa.Array:
    spaced = pc.replace_substring_regex(pc.utf8_lower(texts), r"[^\pL\d]+", " ")
    return pc.utf8_trim_whitespace(pc.fill_null(spaced, ""))


def says_unknown(texts: pa.Array) -> Bools:
    """Which texts are REDACTED, "No location", "0 UNKNOWN ST" or the like."""
    return np.asarray(pc.match_substring_regex(_words(texts), _UNKNOWN))


def says_nothing(texts: pa.Array) -> Bools:
    """Which texts are blank, or have only marks, zeros and crosses."""
    return np.asarray(pc.match_substring_regex(_words(texts), r"^[0x ]*$"))


def is_filler(numbers: Floats) -> Bools:
    """Which numbers could stand for a missing coordinate."""
    return np.isin(np.abs(numbers), _FILLERS)


def filled_in(x: Floats, y: Floats, projected: bool = False) -> Bools:
    """Which pairs of coordinates stand for no place, such as (-1, -1), (999, 999) or (0, 41.8).

    A filler is a real coordinate where other rows lie beside it, as 0 is in Greenwich.
    """
    # Only sea lies within a degree of (0, 0).
    filled = (x >= -1) & (x <= 1) & (y >= -1) & (y <= 1)
    step = 1 + len(x) // _SAMPLED
    sample = np.array([x[::step], y[::step]])
    sample = sample[:, np.isfinite(sample).all(axis=0) & ~filled[::step]]
    for axis, sampled, limit in zip((x, y), sample, (180, 90), strict=True):
        if len(ordinary := sampled[~is_filler(sampled)]):
            low, high = np.quantile(ordinary, [0.01, 0.99])
            reach = _REACH_ON_A_GRID if projected else max(_REACH_IN_DEGREES, (high - low) / 5)
            suspect = (axis < low - reach) | (axis > high + reach)
        elif projected or len(sampled) >= _TOO_FEW_TO_TELL:
            suspect = ~filled
        else:
            suspect = np.abs(axis) > limit
        filled[suspect] |= is_filler(axis[suspect])
    return filled

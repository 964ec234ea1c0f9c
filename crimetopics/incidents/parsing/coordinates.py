"""Turn columns of text into longitude and latitude."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike
from pyproj import CRS
from pyproj.exceptions import CRSError

from crimetopics.arrays import Bools, Floats, Ints
from crimetopics.errors import InputError
from crimetopics.geometry import DEGREES, project
from crimetopics.incidents.values import cast_whole, is_blank, parse_grouped, parse_numbers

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

_NUMBER = r"[-+−]?\d+(?:\.\d+)?(?:e[-+]?\d+)?"
# Python and Arrow both read these patterns. The first two put x first.
WKT_POINT = rf"(?i)point\s*z?m?\s*\(\s*(?P<a>{_NUMBER})\s+(?P<b>{_NUMBER})[^)]*\)"
JSON_POINT = rf"(?i)coordinates\W+\[\s*(?P<a>{_NUMBER})\s*,\s*(?P<b>{_NUMBER})"
# An address may come before a bracketed pair.
PAIR = rf"(?i)(?:^\s*|\(\s*)(?P<a>{_NUMBER})\s*[,;]\s*(?P<b>{_NUMBER})\s*\)?\s*$"
# No town lies wholly within this many metres or feet of a grid's origin.
_LEAST_ON_A_GRID = 1000
# Grids are often used somewhat beyond the area that they were made for.
_DEGREES_OF_GRACE = 5
_ANTARCTIC = -60
_EXAMPLES, _CHECKED, _PROJECTED_AT_ONCE = 1_000, 20_000, 500_000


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


@dataclass(frozen=True)
class PlaceColumns:
    """The positions of x and y. If they are the same, `pattern` splits that column's cells."""

    x: int
    y: int
    crs: CRS | None
    pattern: str | None = None
    y_first: bool = False


@dataclass(frozen=True)
class Places:
    """Some rows' points[2, n]: NaN for an absent coordinate, and infinite for an unreadable one."""

    points: Floats
    # On a grid, where a value has thousands marks, and where its one mark could be a decimal one.
    grouped: Bools
    doubtful: Bools
    # An early pair of values that is a place, and the first that is not made of numbers.
    placed: str | None
    garbled: str | None


def as_crs(given: object) -> CRS:
    """The coordinate system of a setting such as "EPSG:27700"."""
    try:
        crs = CRS.from_user_input(given)
    except CRSError:
        crs = None
    if crs is None or not (crs.is_projected or crs.is_geographic):
        raise InputError(
            f'--crs is "{given}", which is not a known system of map coordinates. '
            "Give an EPSG code, such as EPSG:27700 for the British National Grid."
        )
    return crs


def read_places(x: pa.Array, y: pa.Array, columns: PlaceColumns) -> Places:
    """The numbers in two columns, or in the cells of one."""
    if columns.pattern is not None:
        found = pc.extract_regex(x, columns.pattern)
        # A cell without a point, such as a bare address, has no location.
        x, y = (pc.fill_null(part, "") for part in found.flatten())
        x, y = (y, x) if columns.y_first else (x, y)
    projected = columns.crs is not None and columns.crs.is_projected
    points, grouped, doubtful = (
        np.array(pair) for pair in zip(_numbers(x, projected), _numbers(y, projected), strict=True)
    )
    first = points[:, :_EXAMPLES]
    ordinary = (np.isfinite(first) & ~is_filler(first)).all(axis=0)
    placed, garbled = (
        f'"{x[int(rows.argmax())]}" and "{y[int(rows.argmax())]}"' if rows.any() else None
        for rows in (ordinary, np.isinf(points).any(axis=0))
    )
    return Places(points, grouped, doubtful, placed, garbled)


def _numbers(column: pa.Array, projected: bool) -> tuple[Floats, Bools, Bools]:
    nowhere = np.zeros(len(column), bool)
    if pa.types.is_floating(column.type):
        return np.asarray(column), nowhere, nowhere
    if (quick := cast_whole(column, pa.float64())) is not None:
        numbers = np.asarray(quick)
        if not projected or not ((np.abs(numbers) < _LEAST_ON_A_GRID) & (numbers != 0)).any():
            return numbers, nowhere, nowhere
    numbers = parse_numbers(column)
    thousands = parse_grouped(column) if projected else np.full(len(column), np.nan)
    grouped, doubtful = ~np.isnan(thousands), ~np.isnan(thousands + numbers)
    numbers = np.where(np.isnan(numbers), thousands, numbers)
    if len(unread := np.flatnonzero(np.isnan(numbers) & ~is_blank(column))):
        words = column.take(unread)
        numbers[unread[~(says_unknown(words) | says_nothing(words))]] = np.inf
    return numbers, grouped, doubtful


def to_degrees(blocks: Sequence[Places], crs: CRS | None, where: str, pool: Executor) -> Floats:
    """A whole file's points[2, n] in WGS 84. `where` names its columns in messages."""
    points = np.concatenate([block.points for block in blocks], axis=1)
    projected = crs is not None and crs.is_projected
    # Once projected, a placeholder could not be told from a place.
    points[:, filled_in(points[0], points[1], projected)] = np.nan
    placed = np.isfinite(points).all(axis=0)
    if not placed.any():
        if np.count_nonzero(np.isinf(points).any(axis=0)) > 1:
            first = next(block.garbled for block in blocks if block.garbled)
            raise InputError(
                f"{where} are not numbers; the first are {first}. Write them as "
                "plain decimals, or name other columns with --x-column and --y-column."
            )
        return points

    example = next((block.placed for block in blocks if block.placed), None)
    stated = f"{where}, such as {example}," if example else where
    checked = np.flatnonzero(placed)[:: 1 + np.count_nonzero(placed) // _CHECKED]
    if not projected:
        _check_degrees(points[:, checked].T, stated)
    else:
        _restore_thousands(points, blocks, checked)
        if _most((np.abs(points[:, checked]) < _LEAST_ON_A_GRID).all(axis=0)):
            raise InputError(
                f"{stated} are too small for the grid given with --crs. If they are degrees, leave "
                "--crs out; otherwise name the grid's columns with --x-column and --y-column."
            )
    if crs is None or crs == DEGREES:
        return points

    def convert(start: int) -> None:
        rows = slice(start, start + _PROJECTED_AT_ONCE)
        np.copyto(points[:, rows], project(points[:, rows].T, crs, DEGREES).T, where=placed[rows])

    list(pool.map(convert, range(0, len(placed), _PROJECTED_AT_ONCE)))
    if not _most(_within_area_of_use(points[:, checked].T, crs)):
        raise InputError(
            f"{stated} lie far outside the area that {crs.name} is for. Check --crs, and that "
            "--x-column is the easting and --y-column the northing."
        )
    return points


def _restore_thousands(points: Floats, blocks: Sequence[Places], checked: Ints) -> None:
    """Among grouped values "683,983" is a whole number. Among others it lies near an axis."""
    if not any(block.doubtful.any() for block in blocks):
        return
    grouped = np.concatenate([block.grouped for block in blocks], axis=1)
    doubtful = np.concatenate([block.doubtful for block in blocks], axis=1)
    degrees = _most((np.abs(points[:, checked].T) <= (180, 90)).all(axis=1))
    if not degrees and _most(grouped[:, checked].any(axis=0)):
        points[doubtful] = np.round(1000 * points[doubtful])


def _most(rows: ArrayLike) -> bool:
    return bool(2 * np.count_nonzero(rows) > np.size(rows))


def _check_degrees(points: Floats, stated: str) -> None:
    if not _most((np.abs(points) > (180, 90)).any(axis=1) | (points[:, 1] < _ANTARCTIC)):
        return
    if _most((np.abs(points) <= (90, 180)).all(axis=1)):
        raise InputError(
            f"{stated} seem swapped, since no town lies at that latitude. Name the longitude with "
            "--x-column and the latitude with --y-column."
        )
    raise InputError(
        f"{stated} are not degrees. Name their coordinate system with --crs, such as "
        "--crs EPSG:27700 for the British National Grid."
    )


def _within_area_of_use(degrees: Floats, crs: CRS) -> Bools:
    west, south, east, north = crs.area_of_use.bounds if crs.area_of_use else (-180, -90, 180, 90)
    width = east - west + 360 * (east < west)
    longitude, latitude = np.nan_to_num(degrees, nan=1000, posinf=1000, neginf=1000).T
    across = (longitude - west + _DEGREES_OF_GRACE) % 360 <= width + 2 * _DEGREES_OF_GRACE
    up = (south - _DEGREES_OF_GRACE <= latitude) & (latitude <= north + _DEGREES_OF_GRACE)
    return np.asarray(across & up)

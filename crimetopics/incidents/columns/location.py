"""Choose the columns that say where an incident happened."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import compress, product

import numpy as np
import pyarrow as pa

from crimetopics.errors import InputError
from crimetopics.incidents.columns.sample import Sample, heading_words
from crimetopics.incidents.layout import Layout
from crimetopics.incidents.parsing.coordinates import (
    JSON_POINT,
    PAIR,
    WKT_POINT,
    PlaceColumns,
    is_filler,
    says_nothing,
    says_unknown,
)

# The words for x and for y. Those of the first pair promise degrees.
_AXES = (
    (
        r"longitud(?:ine|e)?|lengtegraad|lae?ngengrad|\b(?:long?|lng|lae?nge)(?![a-z])",
        r"latitud(?:ine|e)?|breedtegraad|breitengrad|\b(?:lat|breite)(?![a-z])",
    ),
    (r"eastings?|rechtswert|ostwert|\beast\b", r"northings?|hochwert|nordwert|\bnorth\b"),
    (r"\bx|x\b", r"\by|y\b"),
)
# What may stand beside an axis in a heading without making it the place of something else.
_NEUTRAL = re.compile(
    r"(coord[a-z]*|koord[a-z]*|geo[a-z]*|gcs|wgs|utm|rd|gps|map|point|pos|location|loc|cd|"
    r"incident|crime|offen[cs]e|occ[a-z]*|event|deg[a-z]*|dd|decimal|public|block|m|ft|\d)*"
)
_EXAMPLES = 50
_FLAGS = "--x-column and --y-column"


def choose_place(sample: Sample, layout: Layout, taken: set[int]) -> PlaceColumns | None:
    """A GIS file's points, or the grid of `--crs`, or degrees, or else any other pair."""
    x, y = (
        None if axis not in layout.headings else sample.find(layout.headings[axis], flag)
        for axis, flag in (("x", "--x-column"), ("y", "--y-column"))
    )
    if x is not None and y is not None and x != y:
        return PlaceColumns(x, y, layout.crs)
    if (only := y if x is None else x) is not None:
        if cells := _cells(sample, only, layout):
            return cells
        if x == y:
            raise InputError(
                f'{_FLAGS} both name "{sample.headings[only]}" in {sample.label}, which holds no '
                "points such as POINT (x y). Give each its own column."
            )
    free = [index for index in range(len(sample.headings)) if index not in taken]
    ranked = [
        (rank, (place.x, place.y), place) for rank, place in _candidates(sample, layout, free)
    ]
    if only is None:
        return sample.best(ranked, "coordinates", _FLAGS)
    paired = [each for each in ranked if each[1][0] == x or each[1][1] == y]
    return sample.best(paired, "coordinates", _FLAGS)


def in_degrees(sample: Sample, place: PlaceColumns) -> bool:
    """Whether most of the sample's points could be degrees."""
    if place.pattern is None:
        numbers = [_number(text) for axis in (place.x, place.y) for text in sample.values[axis]]
    else:
        found = filter(None, (re.search(place.pattern, text) for text in sample.values[place.x]))
        numbers = [_number(part) for match in found for part in match.groups()]
    sizes = np.abs([number for number in numbers if number])
    # Fillers such as -1 and 999 are written alike in degrees and on a grid.
    sizes = sizes if is_filler(sizes).all() else sizes[~is_filler(sizes)]
    return bool(2 * np.count_nonzero(sizes <= 180) > len(sizes))


def _candidates(
    sample: Sample, layout: Layout, free: list[int]
) -> Iterator[tuple[tuple[int, ...], PlaceColumns]]:
    @cache
    def examples(index: int) -> list[str]:
        return _stated([*dict.fromkeys(sample.values[index])][:_EXAMPLES])

    def suits(place: PlaceColumns, promised: bool) -> int:
        """0 for coordinates in the system that is expected, 1 for unknown ones, 2 for others."""
        if not (examples(place.x) or examples(place.y)):
            return 1 if promised != layout.projected else 3
        return 0 if in_degrees(sample, place) != layout.projected else 2

    if sample.shaped:
        *free, x, y = free
        place = PlaceColumns(x, y, layout.crs)
        if sample.crs is not None and sample.values[x]:
            # GeoJSON is read as degrees whatever it holds.
            trusted = sample.crs.is_projected or in_degrees(sample, place)
            place = replace(place, crs=sample.crs) if trusted else place
        yield (0 if place.crs is not layout.crs else suits(place, True), -1), place
    for kind, patterns in enumerate(_AXES):
        stems = [
            [(index, stem) for index in free if (stem := _stem(sample, index, each)) is not None]
            for each in patterns
        ]
        for (x, stem), (y, other) in product(*stems):
            if x == y or stem != other:
                continue
            stated = examples(x)
            numeric = not stated or 2 * sum(map(_is_number, stated)) > len(stated)
            if numeric or not stem:
                place, neutral = PlaceColumns(x, y, layout.crs), bool(_NEUTRAL.fullmatch(stem))
                fit = suits(place, kind == 0) if numeric else 4
                if neutral or kind < 2:
                    yield (fit, 2 * (not neutral), kind, bool(stem)), place
    for index in free:
        if sample.keys[index] and (cells := _cells(sample, index, layout)):
            yield (suits(cells, True), 1, cells.pattern == PAIR), cells


def _stem(sample: Sample, index: int, pattern: str) -> str | None:
    stem, found = re.subn(pattern, "", heading_words(sample.headings[index]), count=1)
    return stem.replace(" ", "") if found else None


def _cells(sample: Sample, index: int, layout: Layout) -> PlaceColumns | None:
    """The reading of a column whose cells each hold a point."""
    for pattern in (WKT_POINT, JSON_POINT, PAIR):
        pairs = list(filter(None, map(re.compile(pattern).search, sample.values[index])))
        # Two bare whole numbers, as in "51,518", are one number with a decimal comma.
        pairs = [found for found in pairs if re.search(r"[(\[]|\..*[,;].*\.", found[0])]
        if not pairs or 4 * len(pairs) < len(_stated(sample.values[index])):
            continue
        if re.search(pattern, sample.headings[index]):
            return None
        place = PlaceColumns(index, index, layout.crs, pattern)
        if pattern != PAIR or not in_degrees(sample, place):
            return place
        beyond_the_pole = 2 * sum(abs(_number(found["a"]) or 0) > 90 for found in pairs) > len(
            pairs
        )
        x_first = re.search(r"(lon|lng).*lat|xy", sample.keys[index]) or beyond_the_pole
        return replace(place, y_first=not x_first)
    return None


def _stated(values: list[str]) -> list[str]:
    """The values, without placeholders such as 0, -1 and REDACTED."""
    numbers = np.array([*map(_number, values)], float)
    unknown, wordy = is_filler(numbers), np.isnan(numbers)
    # Arrow compiles a pattern at every call, which is slow over a folder of many files.
    if wordy.any():
        texts = pa.array(compress(values, wordy), pa.string())
        unknown[wordy] = says_unknown(texts) | says_nothing(texts)
    return list(compress(values, ~unknown))


def _is_number(text: str) -> bool:
    return bool(re.fullmatch(r"[-+−]?[\d\s.,'\u2019]+([eE][-+]?\d+)?", text))


def _number(text: str) -> float | None:
    try:
        return float(text.replace("−", "-").replace(",", "."))
    except ValueError:
        # Only thousands marks make a number unreadable here, so it is large.
        return float("inf") if _is_number(text) else None

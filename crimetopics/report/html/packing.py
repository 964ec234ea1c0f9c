"""A map's long lists of numbers as short text, which `unpack` in shapes.js reads back.

Only numbers are packed, so that all of a page's words can be found in its source.
"""

import base64
import zlib
from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from crimetopics.arrays import Floats, Geometries, Ints
from crimetopics.geometry import lines_of
from crimetopics.report.html.document import Record

# So many shapes are projected at a time, to bound the memory that it takes.
_BLOCK = 10_000


def pack(numbers: ArrayLike) -> Record:
    """Whole numbers of up to 32 bits, with the sign last: all their lowest bytes, and so on up."""
    signed = np.ascontiguousarray(numbers, "<i4")
    planes = ((signed << 1) ^ (signed >> 31)).view(np.uint8).reshape(-1, 4).T
    # They repeat only in runs, and a search for longer matches would take ten times as long.
    deflate = zlib.compressobj(strategy=zlib.Z_RLE)
    packed = deflate.compress(planes.tobytes()) + deflate.flush()
    return {"packed": base64.b64encode(packed).decode()}


def pack_columns(**columns: Floats | Ints) -> Record:
    """Columns that rise together and have few values: their distinct rows, and each row's code."""
    codes = pd.factorize(np.sum([*columns.values()], axis=0), sort=True)[0]
    example = np.empty(codes.max() + 1, np.int64)
    example[codes] = np.arange(len(codes))
    return {name: column[example].tolist() for name, column in columns.items()} | {
        "codes": pack(codes)
    }


def pack_shapes(shapes: Geometries, to_pixels: Callable[[Floats], Floats]) -> Record:
    """How many `lines` each shape has, their `sizes`, and their points in whole pixels.

    Cells share their corners. So a point lies so many `back` among the distinct ones before it,
    or if that is 0 is new, and lies the next step `across` and `down` from the last point.
    """
    blocks = []
    for block in np.array_split(shapes, len(shapes) // _BLOCK + 1):
        lines = lines_of(block)
        pixels = np.rint(to_pixels(lines.points)).astype(np.int32, order="C")
        blocks.append((np.bincount(lines.owners, minlength=len(block)), lines.sizes, pixels))
    counts, sizes, pixels = map(np.concatenate, zip(*blocks, strict=True))
    corners = pd.factorize(pixels.view(np.int64).ravel())[0]
    back = np.maximum.accumulate(np.append(-1, corners))[:-1] + 1 - corners
    across, down = np.diff(pixels, axis=0, prepend=np.int32(0))[back == 0].T
    parts = {"lines": counts, "sizes": sizes, "back": back, "across": across, "down": down}
    return {name: pack(numbers) for name, numbers in parts.items()}

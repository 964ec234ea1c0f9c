"""Write a picture's pixels as a PNG.

Pillow tries each of the format's filters on every row. Maps and charts are smaller with none, and
take a third of the time.
"""

import struct
import zlib

import numpy as np
from matplotlib import __version__
from matplotlib.backends.backend_agg import FigureCanvasAgg

_SIGNATURE, _RGBA, _INCH = b"\x89PNG\r\n\x1a\n", 6, 0.0254


def as_png(canvas: FigureCanvasAgg) -> bytes:
    """What was last drawn on a canvas."""
    pixels = np.asarray(canvas.buffer_rgba())  # type: ignore[no-untyped-call]
    (height, width, _), dots = pixels.shape, round(canvas.figure.dpi / _INCH)
    rows = np.zeros((height, 1 + 4 * width), np.uint8)  # Each starts with its filter.
    rows[:, 1:] = pixels.reshape(height, -1)
    chunks = (
        b"IHDR" + struct.pack(">IIBB3x", width, height, 8, _RGBA),
        b"pHYs" + struct.pack(">II?", dots, dots, True),
        f"tEXtSoftware\0Matplotlib {__version__}".encode(),
        b"IDAT" + zlib.compress(rows.data, 3),
        b"IEND",
    )
    return _SIGNATURE + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in chunks
    )

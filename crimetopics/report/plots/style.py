"""What all pictures and maps share."""

import io
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from crimetopics.report.plots.png import as_png
from crimetopics.summaries.forecast import ForecastSummary

# Okabe and Ito's colours suit colour-blind readers.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#000000")
MUTED, RANGE, QUIET_STREET = "#555555", "#A9D3F0", "#B4BAC3"
# The ramp darkens steadily, which suits them too.
DENSITY_RAMP, HOTSPOT = "YlOrBr", "#0033A0"

_LINE_STYLES = ("-", "--", ":", "-.")
_MARKERS = "os^vDPX"


def line_style(index: int) -> dict[str, Any]:
    """A distinct style for each line of a chart."""
    style, colour = divmod(index, len(COLOURS))
    return {"color": COLOURS[colour], "ls": _LINE_STYLES[style % len(_LINE_STYLES)]}


def marked_style(index: int) -> dict[str, Any]:
    """The same with a marker, so that colour is not needed. The first line stands out."""
    weight = {"lw": 1, "ms": 3.5} if index else {"lw": 2.2, "ms": 5, "zorder": 3}
    return line_style(index) | {"marker": _MARKERS[index % len(_MARKERS)]} | weight


def new_figure(size: tuple[float, float]) -> Figure:
    """A figure that pyplot, and so a notebook, will show."""
    import matplotlib.pyplot as plt  # Importing it starts a window system, which files do not need.

    return plt.figure(figsize=size, layout="constrained")


def draw(path: Path, size: tuple[float, float], plot: Callable[[Figure], object]) -> None:
    """Write a picture."""
    # Not through pyplot, whose global state two threads cannot share.
    figure = Figure(size, dpi=150, layout=(layout := ConstrainedLayoutEngine()))
    canvas = FigureCanvasAgg(figure)
    plot(figure)
    # Left to lay it out and crop it, `savefig` would draw it twice.
    layout.execute(figure)
    figure.set_layout_engine(None)
    edges = figure.get_tightbbox().padded(0.2)
    figure.savefig(io.BytesIO(), format="rgba", dpi="figure", bbox_inches=edges)
    path.write_bytes(as_png(canvas))


def ranked_by(summary: ForecastSummary) -> tuple[str, str]:
    """The column that ranks a forecast's hotspots and cells, and what it counts."""
    return ("harm", "harm") if summary["harm"] else ("expected", "incidents")


def scale_bar(width: float) -> tuple[float, str]:
    """A round length of up to a fifth of a map's width, in metres and in words."""
    power = 10.0 ** math.floor(math.log10(width / 5))
    metres = max(step * power for step in (1, 2, 5) if step == 1 or step * power <= width / 5)
    return metres, f"{metres / 1000:g} km" if metres >= 1000 else f"{metres:g} m"

"""Charts for the pages: one to a picture, so that they stack on a phone."""

import base64
import io
from collections.abc import Callable

from matplotlib.axes import Axes
from matplotlib.figure import Figure

WIDE = (12.0, 3.6)


def chart(draw: Callable[[Axes], object], size: tuple[float, float] = (5.8, 3.6)) -> str:
    """What `draw` puts on fresh axes, as the source of an image."""
    figure = Figure(size, layout="constrained")
    ax = figure.add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    draw(ax)
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=170)
    return f"data:image/png;base64,{base64.b64encode(picture.getvalue()).decode()}"

"""matplotlib's charts as images within a page."""

from collections.abc import Callable

from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from crimetopics.report.html.document import image_source
from crimetopics.report.plots.png import as_png

# In inches: the size of a chart that takes a whole row.
WIDE = (12.0, 3.6)


def chart(draw: Callable[[Axes], object], size: tuple[float, float] = (5.8, 3.6)) -> str:
    """What `draw` puts on fresh axes, as the source of an image."""
    figure = Figure(size, dpi=170, layout="constrained")
    ax = figure.add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    draw(ax)
    (canvas := FigureCanvasAgg(figure)).draw()  # type: ignore[no-untyped-call]
    return image_source(as_png(canvas))

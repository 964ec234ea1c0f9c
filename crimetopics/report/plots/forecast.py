"""Pictures of a forecast."""

import math
import textwrap
from typing import Any
from unicodedata import bidirectional

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from matplotlib import colormaps, dates, ticker
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import Collection, PathCollection
from matplotlib.colors import ListedColormap, LogNorm
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, get_font
from matplotlib.lines import Line2D
from matplotlib.path import Path
from matplotlib.patheffects import withStroke
from mpl_toolkits.axes_grid1.anchored_artists import AnchoredSizeBar

from crimetopics.arrays import Bools, Floats, Geometries, Ints
from crimetopics.cells.base import AREA, Cells
from crimetopics.errors import InputError
from crimetopics.forecast.result import Forecast
from crimetopics.geometry import Lines, inner_points, lines_of
from crimetopics.incidents.periods import Frequency
from crimetopics.report import wording
from crimetopics.report.plots.basemap import Basemap
from crimetopics.report.plots.lettering import HIDING, Lettering
from crimetopics.report.plots.style import (
    DENSITY_RAMP,
    HOTSPOT,
    MUTED,
    QUIET_STREET,
    line_style,
    new_figure,
    ranked_by,
    scale_bar,
)

_LABELLED_HOTSPOTS, _LABELLED_IN_DISTRICTS = 10, 40
# In points: the widths of the quietest and the busiest street, and of a hotspot on streets.
_STREETS, _ROUTE = (0.4, 1.8), 2.6
_SHADES, _STREET_SHADES = 128, 24
# A whole city in one path would be more than matplotlib can stroke.
_SHAPES_IN_A_PATH = 100
_STREET_RAMP = ListedColormap(colormaps[DENSITY_RAMP](np.linspace(0.25, 1, 64))).with_extremes(
    under=QUIET_STREET, bad=QUIET_STREET
)
# So many streets are named, from among the lines of the longest.
_MAIN_STREETS, _MAIN_LINES = 24, 600
_PIXELS_PER_INCH = 96
_COLUMNS, _MOST_IN_LEGEND, _TITLE_WIDTH = 3, 20, 85
_STABILITY = (
    "Stability near 1: the other chains found the same topic. Below 0.5: read little into it"
)


def map_size(forecast: Forecast) -> tuple[float, float]:
    """A figure size, in inches, that suits the study area's shape."""
    return 10.0, 1.5 + 8.6 * _aspect(forecast.mesh)


def topics_size(forecast: Forecast) -> tuple[float, float]:
    """A figure size, in inches, for the topics' maps and proportions."""
    rows, columns = _grid(forecast)
    return 12.0, 4 + rows * (0.4 + min(10.8 / columns, 5) * _aspect(forecast.mesh))


def plot_forecast(
    forecast: Forecast, ax: Axes | None, base: Basemap | None = None, title: str | None = None
) -> Axes:
    """Draw expected incidents or harm as a density, with the districts and the ranked hotspots."""
    ax = ax or new_figure(map_size(forecast)).add_subplot()
    cells, summary, hotspots = forecast.mesh, forecast.summary, forecast.hotspots()
    column, noun = ranked_by(summary)
    density = forecast.cells[column].to_numpy() / cells.measure.charged(cells.size)
    density = density * cells.measure.scale
    shading = _shade(ax, cells, density, _log_scale(density, cells))
    _add_colour_bar([ax], shading, f"Expected {noun} per {cells.measure.unit}")
    base, on_streets = base or Basemap.from_cells(cells), cells.measure is not AREA
    if base.has_backdrop:
        behind = _edges(base.shapes, MUTED, 0.25)
        ax.add_collection(behind, autolim=False).set(alpha=0.5, zorder=0 if on_streets else 1.5)
    flagged = _edges(hotspots.geometry.to_numpy(), HOTSPOT, 0.7)
    if on_streets:
        halo = withStroke(linewidth=1.6 * _ROUTE, foreground="white")
        flagged.set(lw=_ROUTE, path_effects=[halo])
    ax.add_collection(flagged).set(zorder=2.5)
    ranks = f"Numbers rank them by {noun} expected"
    if (districts := forecast.districts) is not None:
        ax.add_collection(_edges(districts.geometry.to_numpy(), MUTED, 0.5), autolim=False)
        each = _LABELLED_IN_DISTRICTS // len(districts)
        ranks = f"{ranks} in each district" if each else "Grey lines are districts"
    else:
        each = _LABELLED_HOTSPOTS
    _letter(ax, base, hotspots, hotspots["rank"].to_numpy() <= min(each, _LABELLED_HOTSPOTS))
    _add_scale_bar(ax, cells)

    heading = ": ".join(filter(None, [title, wording.subject(summary)]))
    subject = textwrap.fill(heading, _TITLE_WIDTH)
    ax.set_title(f"{subject}\n{wording.dates(summary)}", loc="left", parse_math=False)
    caption = (
        f"Hotspots: {wording.hotspot_extent(summary)}. {ranks}.\n"
        f"Incidents expected: {wording.expectation(summary['hotspots'])} in hotspots, "
        f"{wording.expectation(summary['total'])} in all."
    )
    if summary["diagnostics"] and not summary["diagnostics"]["converged"]:
        caption += "\nThe chains have not converged: another seed may move some hotspots."
    if "sharing" in summary:
        caption += "\nFor sharing: cells with few incidents are pooled, and so shaded alike."
    key = Line2D([], [], ls="", marker="s", ms=10, mfc="none", mec=HOTSPOT, label=caption)
    if on_streets:
        key.set(ls="-", lw=_ROUTE, color=HOTSPOT, marker="")
    ax.legend(handles=[key], loc="upper left", bbox_to_anchor=(0, 0), frameon=False, fontsize=9)
    return ax


def plot_topics(forecast: Forecast, figure: Figure | None) -> list[Axes]:
    """Draw each topic's map on one colour scale, and below them the proportions over time."""
    if forecast.summary["shareable"]:
        raise InputError("a shareable forecast has no topics. Plot those of the full one.")
    if not forecast.summary["topics"]:
        raise InputError("a baseline has no topics. Choose the model blend, topics or paper.")
    figure = figure or new_figure(topics_size(forecast))
    cells, summary = forecast.mesh, forecast.summary
    rows, columns = _grid(forecast)
    map_height = (topics_size(forecast)[1] - 4) / rows
    grid = figure.add_gridspec(rows + 1, columns, height_ratios=[map_height] * rows + [2.6])
    shares = forecast.cells[forecast.proportions.columns].to_numpy().T
    densities = shares / cells.measure.charged(cells.size) * cells.size.sum()
    scale = _log_scale(densities.max(axis=0), cells)

    axes = []
    for index, topic in enumerate(summary["topics"]):
        ax = figure.add_subplot(grid[divmod(index, columns)])
        shading = _shade(ax, cells, densities[index], scale)
        stability = "" if topic["stability"] is None else f", stability {topic['stability']:.2f}"
        lines = [f"Topic {topic['topic']}: {topic['share']:.0%} share{stability}"]
        lines += textwrap.wrap(topic.get("name", ""), 40, max_lines=2)
        ax.set_title("\n".join(lines), size=10, parse_math=False)
        axes.append(ax)
    _add_colour_bar(axes, shading, "Density, as a multiple of the average")
    for ax in axes:
        ax.set_anchor("C")  # The colour bar pulls them to its side.
    axes.append(figure.add_subplot(grid[-1, :]))
    if len(summary["topics"]) == 1:  # Its proportions would be flat.
        plot_totals(forecast, axes[-1])
        note = "One topic has the same map in every period"
    else:
        plot_proportions(forecast, axes[-1])
        note = "" if summary["topics"][0]["stability"] is None else _STABILITY
    axes[-1].set_title(note, loc="left", size=9, color=MUTED)
    subject = textwrap.fill(f"{wording.subject(summary)}: topics", _TITLE_WIDTH)
    title = f"{subject}\n{wording.dates(summary)}"
    figure.suptitle(title, x=0.01, ha="left", parse_math=False)
    return axes


def plot_totals(forecast: Forecast, ax: Axes) -> Axes:
    """Draw the incidents of each past period."""
    totals = _totals(forecast)
    # A period that the data covers in part would look like a fall.
    totals = totals.mask(totals.index.isin(forecast.summary["partial_periods"]))
    ax.plot(_time_axis(forecast, ax), totals.to_numpy(), marker=".", ms=3, **line_style(0))
    ax.set(ylabel=f"Incidents a {forecast.summary['settings']['period']}", ylim=(0, None))
    return ax


def plot_proportions(forecast: Forecast, ax: Axes) -> Axes:
    """Draw each topic's share of each past period."""
    starts, missing = _time_axis(forecast, ax), _totals(forecast).isna().to_numpy()
    for index, (_, shares) in enumerate(forecast.proportions.items()):
        style = {"marker": ".", "ms": 3, **line_style(index)}
        ax.plot(starts, shares.mask(missing), label=f"Topic {index + 1}", **style)
    ax.set(ylabel=f"Share of the {forecast.summary['settings']['period']}", ylim=(0, None))
    ax.yaxis.set_major_formatter(ticker.PercentFormatter(1, decimals=0))
    if (topics := forecast.proportions.shape[1]) <= _MOST_IN_LEGEND:
        below = {"bbox_to_anchor": (0.5, -0.12), "ncols": min(topics, 4)}
        ax.legend(loc="upper center", frameon=False, fontsize=9, **below)
    return ax


def _totals(forecast: Forecast) -> "pd.Series[float]":
    """Each past period's incidents by its label, or NaN if it is missing."""
    summary = forecast.summary
    labels = map(Frequency.from_summary(summary["settings"]).label, forecast.proportions.index)
    return pd.Series(summary["periods"], dtype=float).reindex([*labels])


def _time_axis(forecast: Forecast, ax: Axes) -> "pd.Index[pd.Timestamp]":
    """Lay out the axes for a series over the past periods, and give their starts."""
    locator = dates.AutoDateLocator(minticks=2, maxticks=8)  # type: ignore[no-untyped-call]
    formatter = dates.ConciseDateFormatter(locator)  # type: ignore[no-untyped-call]
    ax.xaxis.set(major_locator=locator, major_formatter=formatter)
    ax.spines[["top", "right"]].set_visible(False)
    return forecast.proportions.to_timestamp().index


def _grid(forecast: Forecast) -> tuple[int, int]:
    topics = forecast.proportions.shape[1]
    columns = min(topics, max(_COLUMNS, math.ceil(math.sqrt(topics))))
    return math.ceil(topics / columns), columns


def _aspect(cells: Cells) -> float:
    west, south, east, north = cells.outline.bounds
    return float(np.clip((north - south) / (east - west), 0.4, 1.2))


def _log_scale(density: Floats, cells: Cells) -> LogNorm:
    """From a quarter of the mean density, or on streets the mean, to all but the very densest."""
    low = np.average(density, weights=cells.size) / (4 if cells.measure is AREA else 1)
    high = np.quantile(density, 0.9995, weights=cells.size, method="inverted_cdf")
    return LogNorm(low, max(high, 8 * low))


def _paths(lines: Lines, groups: Ints) -> list[Path]:
    """One path for each group of shapes, in order. One for each shape would take seconds."""
    codes = np.full(len(lines.points), Path.LINETO)
    codes[lines.starts] = Path.MOVETO
    groups = groups[lines.owners].repeat(lines.sizes)
    order = groups.argsort(kind="stable")
    each = np.split(order, np.flatnonzero(np.diff(groups[order])) + 1)
    return [Path(lines.points.take(one, axis=0), codes[one]) for one in each]


def _edges(shapes: Geometries, colour: str, width: float) -> Collection:
    """Some lines, or the edges of some polygons."""
    lines = lines_of(shapes)
    paths = _paths(lines, np.arange(len(shapes)) // _SHAPES_IN_A_PATH) if len(lines.sizes) else []
    return PathCollection(paths, facecolors="none", edgecolors=colour, lw=width, zorder=2)


def _shade(ax: Axes, cells: Cells, values: Floats, scale: LogNorm) -> Collection:
    steps = _SHADES if cells.measure is AREA else _STREET_SHADES
    shades = layers = np.floor(steps * scale(values).filled(-1)).clip(-1, steps).astype(np.int16)
    if cells.measure is AREA:
        # The later of two polygons takes the pixels along their edge, so as often the lighter.
        later = np.random.default_rng(0).random(len(shades)) < 0.5
        layers = np.where(later, 3 * steps - shades, shades)
    middles = (shades[np.unique(layers, return_index=True)[1]] + 0.5) / steps
    paths = _paths(lines_of(cells.geometry), layers)
    shading = PathCollection(paths, array=scale.inverse(middles), norm=scale)
    if cells.measure is AREA:
        shading.set(cmap=DENSITY_RAMP, lw=0, antialiased=False)
    else:
        shading.set(cmap=_STREET_RAMP, lw=np.interp(middles, (0, 1), _STREETS), facecolor="none")
    ax.add_collection(shading, autolim=False).set(in_layout=False)
    ax.add_collection(_edges(np.array([cells.outline]), MUTED, 0.5))
    ax.margins(0.02)
    ax.set_aspect("equal")
    ax.set_axis_off()
    return shading


def _add_colour_bar(axes: list[Axes], shading: ScalarMappable, label: str) -> None:
    bar = axes[0].figure.colorbar(
        shading, ax=axes, label=label, shrink=0.6, extend="both", pad=0.02
    )
    bar.set_ticks(ticker.LogLocator(subs=(1, 2, 5)))
    bar.formatter = ticker.FormatStrFormatter("%g")
    bar.minorticks_off()


def _letter(ax: Axes, base: Basemap, hotspots: gpd.GeoDataFrame, numbered: Bools) -> None:
    """Write the ranks beside some hotspots, and the main streets' names along them."""
    west, south, east, north = base.outline.bounds
    extent, corner = np.array([east - west, north - south]), np.array([west, north])
    scale = min(ax.bbox.size / extent) / ax.figure.dpi * _PIXELS_PER_INCH * np.array([1, -1])
    room, shapes = Lettering(*abs(extent * scale)), hotspots.geometry.to_numpy()
    room.avoid((shapely.get_coordinates(shapes) - corner) * scale, 2, HIDING)
    style: dict[str, Any] = {
        "ha": "center",
        "va": "center",
        "parse_math": False,
        "in_layout": False,
    }
    style |= {"path_effects": [withStroke(linewidth=2.5, foreground="white")]}

    places = inner_points(shapes[numbered])
    spots = room.badges((places - corner) * scale) / scale + corner
    leader = {"arrowstyle": "-", "lw": 0.6, "shrinkA": 0, "shrinkB": 0}
    for rank, place, spot in zip(hotspots["rank"][numbered], places, spots, strict=True):
        ax.annotate(str(rank), place, spot, size=10, weight="bold", arrowprops=leader, **style)

    main = np.argsort(-base.lengths, kind="stable")
    main = main[base.names[main] != ""][:_MAIN_LINES]
    main = main[np.array([*map(_can_write, base.names[main])], bool)]
    lines = shapely.transform(base.shapes[main], lambda points: (points - corner) * scale)
    for text, *middle, angle, _ in room.names(lines, base.names[main], most=_MAIN_STREETS):
        x, y = middle / scale + corner
        ax.text(x, y, text, size=7.5, rotation=-angle, **style)


def _can_write(name: str) -> bool:
    """Matplotlib's font lacks many scripts, and not every version writes from right to left."""
    font = get_font(findfont(FontProperties()))
    return all(
        font.get_char_index(ord(letter)) and bidirectional(letter) not in ("R", "AL")
        for letter in name
    )


def _add_scale_bar(ax: Axes, cells: Cells) -> None:
    metres, label = scale_bar(cells.outline.bounds[2] - cells.outline.bounds[0])
    font = FontProperties(size=9)
    ax.add_artist(
        AnchoredSizeBar(
            ax.transData, metres, label, "lower left", frameon=False, fontproperties=font
        )
    )

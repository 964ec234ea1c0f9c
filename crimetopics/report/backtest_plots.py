"""Pictures of a backtest."""

import math

import numpy as np
import pandas as pd
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from crimetopics.forecast.backtesting.result import Backtest
from crimetopics.report import wording
from crimetopics.report.style import COLOURS, MUTED, line_style, new_figure

ACCURACY_SIZE, CALIBRATION_SIZE = (11.0, 4.8), (11.0, 8.5)

# A bin in which fewer incidents were expected and came says nothing.
_LEAST_INCIDENTS = 5


def plot_accuracy(backtest: Backtest, figure: Figure | None) -> list[Axes]:
    """Draw the pooled hit rates, and beside them the paired difference with its interval."""
    figure = figure or new_figure(ACCURACY_SIZE)
    rates, gains = figure.subplots(1, 2)
    for index, (model, table) in enumerate(backtest.pooled.groupby("model", sort=False)):
        weight = {"lw": 1} if index else {"lw": 2.2, "zorder": 3}
        rates.plot(table["coverage"], table["hit_rate"], label=model, **line_style(index), **weight)
    rates.set(title="Incidents caught", ylim=(0, None))
    rates.yaxis.set_major_formatter(ticker.PercentFormatter(1, decimals=0))
    rates.legend(frameon=False)

    hits = backtest.comparison.iloc[:-1]
    points, reach = 100 * hits["difference"], 100 * (hits["upper_95"] - hits["difference"])
    gains.axhline(0, color=MUTED, lw=0.8)
    gains.errorbar(hits["coverage"], points, reach, fmt="o", color=COLOURS[0], capsize=3)
    title = f"{hits['model'].iloc[0]} less the best baseline, with 95% intervals"
    gains.set(title=title, ylabel="Percentage points")
    for ax in rates, gains:
        ax.set(xscale="log", xlabel="Area flagged")
        ax.set_xticks(hits["coverage"], [f"{100 * share:g}%" for share in hits["coverage"]])
        ax.minorticks_off()
    return _finish(figure, backtest, [rates, gains])


def plot_calibration(backtest: Backtest, figure: Figure | None) -> list[Axes]:
    """Draw the cells' counts and chances against what came, and the two totals over time."""
    figure = figure or new_figure(CALIBRATION_SIZE)
    counts, chances, total, hotspots = figure.subplots(2, 2).ravel()
    bins = backtest.calibration
    sums = bins[["expected", "observed"]].max(axis=1) * bins["cells"]
    bins = bins[sums >= min(_LEAST_INCIDENTS, sums.max())]

    error = 1.96 * np.sqrt(bins["observed"] / bins["cells"])
    counts.errorbar(bins["expected"], bins["observed"], error, fmt="o", color=COLOURS[0], ms=4)
    counts.set(xscale="log", yscale="log", xlabel="Expected in a cell", ylabel="Came, on average")
    counts.set_title("Cells, in bins of expected count")
    chances.plot(bins["incident_probability"], bins["had_incident"], "o", color=COLOURS[0], ms=4)
    chances.set(xlabel="Forecast chance of an incident", ylabel="Cells that had one")
    chances.set(xlim=(0, 1.02), ylim=(0, 1.02), title="The same bins' chance of an incident")
    for ax, form in (
        (counts, ticker.FormatStrFormatter("%g")),
        (chances, ticker.PercentFormatter(1)),
    ):
        ax.axline((0.5, 0.5), (1, 1), color=MUTED, lw=0.8)
        ax.xaxis.set_major_formatter(form)
        ax.yaxis.set_major_formatter(form)

    ours = backtest.intervals[backtest.intervals["model"] == backtest.summary["settings"]["model"]]
    _plot_series(total, ours[ours["quantity"] == "total"], "In all")
    _plot_series(hotspots, ours[ours["quantity"] == "hotspots"], "In the hotspots")
    return _finish(figure, backtest, [counts, chances, total, hotspots])


def _plot_series(ax: Axes, table: pd.DataFrame, title: str) -> None:
    starts = pd.to_datetime(table["period"])
    bounds = table["lower_90"], table["upper_90"]
    ax.vlines(starts, *bounds, color=COLOURS[4], lw=5, label="90% interval")
    ax.plot(starts, table["observed"], "o", color="black", ms=4, label="Came")
    ax.set(title=f"{title}: {table['held'].sum()} of {len(table)} intervals held", ylim=(0, None))
    ax.set_ylabel("Incidents")
    every = math.ceil(len(table) / 5)
    ax.set_xticks(starts[::every], table["period"][::every])
    ax.legend(frameon=False, loc="lower left", ncols=2)


def _finish(figure: Figure, backtest: Backtest, axes: list[Axes]) -> list[Axes]:
    for ax in axes:
        ax.spines[["top", "right"]].set_visible(False)
        ax.title.set_fontsize(10)
    title = f"{wording.subject(backtest.summary)}\n{wording.backtest_dates(backtest.summary)}"
    figure.suptitle(title, x=0.01, ha="left", parse_math=False)
    return axes

"""Pictures of a backtest. Each chart draws on given axes, so the figures and the page share it."""

import math

import numpy as np
import pandas as pd
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.special import ndtri, stdtrit

from crimetopics.arrays import Floats
from crimetopics.evaluation.backtest import Backtest
from crimetopics.report import wording
from crimetopics.report.formatting import coverage, model_name
from crimetopics.report.plots.style import COLOURS, MUTED, RANGE, marked_style, new_figure

MEASURES = ("hit_rate", "pai", "pei")

_LEVEL = 0.975

ACCURACY_SIZE, CALIBRATION_SIZE = (11.0, 4.8), (11.0, 8.5)

# A bin in which fewer incidents were expected and observed says nothing.
_LEAST_INCIDENTS = 5
# Models stand this far apart at each coverage, as a ratio, so that their intervals can be seen.
_APART = 1.035
_CROWDED = 1.6


def score_ranges(scores: pd.DataFrame) -> pd.DataFrame:
    """For each model and coverage, each measure with the `_lower` and `_upper` of a 95% interval.

    The interval is Student's over periods, and takes in Wilson's for independent incidents.
    """
    rows = []
    for _, table in scores.groupby(["model", "coverage"], sort=False):
        row = table[["model", "coverage"]].iloc[0].to_dict()
        hits, incidents = table["hits"].to_numpy(float), table["incidents"].sum()
        totals = table["harm" if "harm" in table else "incidents"].to_numpy(float)
        most = table["most_possible"].to_numpy(float)
        caught = _share(hits, totals, incidents)
        possible = _share(hits, most, incidents * most.sum() / totals.sum())
        for name, found in zip(MEASURES, (caught, caught / row["coverage"], possible), strict=True):
            row |= dict(zip((name, f"{name}_lower", f"{name}_upper"), found, strict=True))
        rows.append(row)
    return pd.DataFrame(rows)


def _share(parts: Floats, wholes: Floats, trials: float) -> Floats:
    """Σ parts / Σ wholes, and its interval. The wholes stand for so many incidents."""
    total, periods, z = wholes.sum(), len(wholes), ndtri(_LEVEL)
    share, reach = parts.sum() / total, 0.0
    if periods > 1:
        variance = ((parts - share * wholes) ** 2).sum() * periods / (periods - 1)
        reach = stdtrit(periods - 1, _LEVEL) * np.sqrt(variance) / total
    middle = (trials * share + z**2 / 2) / (trials + z**2)
    half = z * np.sqrt(max(trials * share * (1 - share), 0) + z**2 / 4) / (trials + z**2)
    lower, upper = min(share - reach, middle - half), max(share + reach, middle + half)
    # Polygons that cut across cells can catch more than whole cells could.
    return np.array([share, max(lower, 0), min(upper, max(share, 1))])


def plot_accuracy(backtest: Backtest, figure: Figure | None) -> list[Axes]:
    """Draw the pooled hit rates, and beside them the paired difference with its interval."""
    figure = figure or new_figure(ACCURACY_SIZE)
    rates, gains = figure.subplots(1, 2)
    plot_measure(backtest, score_ranges(backtest.scores), "hit_rate", rates)
    noun = "Harm" if "harm" in backtest.scores else "Incidents"
    rates.set_title(f"{noun} caught, with 95% intervals")
    plot_gains(backtest, gains)
    model = model_name(backtest.summary["settings"]["model"])
    gains.set_title(f"{model} less the best baseline, with 95% intervals")
    return _finish(figure, backtest, [rates, gains])


def plot_calibration(backtest: Backtest, figure: Figure | None) -> list[Axes]:
    """Draw the cells' counts and chances against those observed, and the two totals over time."""
    figure = figure or new_figure(CALIBRATION_SIZE)
    counts, chances, total, hotspots = figure.subplots(2, 2).ravel()
    plot_counts(backtest, counts).set_title("Cells, in bins of expected count")
    plot_chances(backtest, chances).set_title("The same bins' chance of an incident")
    for ax, quantity, title in (
        (total, "total", "In all"),
        (hotspots, "hotspots", "In the hotspots as issued"),
    ):
        held = _intervals(backtest, quantity)["held"]
        plot_totals(backtest, quantity, ax)
        ax.set_title(f"{title}: {held.sum()} of {len(held)} intervals held")
    return _finish(figure, backtest, [counts, chances, total, hotspots])


def plot_measure(backtest: Backtest, ranges: pd.DataFrame, measure: str, ax: Axes) -> Axes:
    """Every model's measure against area, from a table of `score_ranges`."""
    models = ranges.groupby("model", sort=False)
    for index, (model, table) in enumerate(models):
        aside = _APART ** ((index + 1) // 2 * (-1) ** index) if len(table) > 1 else 1
        areas, style = table["coverage"] * aside, marked_style(index)
        ax.plot(areas, table[measure], label=model_name(str(model)), **style)
        bounds = table[f"{measure}_lower"], table[f"{measure}_upper"]
        ax.vlines(areas, *bounds, style["color"], lw=0.9, alpha=0.7)
    if measure != "pai":
        ax.yaxis.set_major_formatter(ticker.PercentFormatter(1))
    ax.set_ylim(0, None)
    ax.legend(frameon=False, fontsize=8, ncols=1 + (measure == "pei"))
    _coverage_axis(backtest, ax, ranges.loc[ranges["model"] == ranges["model"].iloc[0], "coverage"])
    return ax


def plot_gains(backtest: Backtest, ax: Axes) -> Axes:
    """The paired difference in hit rate from the best baseline, against area."""
    hits = backtest.comparison[backtest.comparison["measure"] == "hit_rate"]
    points, reach = 100 * hits["difference"], 100 * (hits["upper_95"] - hits["difference"])
    ax.axhline(0, color=MUTED, lw=0.8)
    ax.errorbar(hits["coverage"], points, reach, fmt="o", color=COLOURS[0], capsize=3)
    ax.set_ylabel("Percentage points")
    _coverage_axis(backtest, ax, hits["coverage"])
    return ax


def plot_periods(scores: pd.DataFrame, ax: Axes) -> Axes:
    """Every model's hit rate in each period, from the scores at one coverage."""
    for index, (model, table) in enumerate(scores.groupby("model", sort=False)):
        starts, name = pd.to_datetime(table["period"]), model_name(str(model))
        ax.plot(starts, table["hit_rate"], label=name, **marked_style(index))
    ax.yaxis.set_major_formatter(ticker.PercentFormatter(1))
    ax.set_ylim(0, None)
    ax.legend(frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))
    _period_axis(ax, scores["period"].drop_duplicates(), 8)
    return ax


def plot_counts(backtest: Backtest, ax: Axes) -> Axes:
    """What was observed in the cells of each bin of expected count."""
    bins = _bins(backtest)
    error = 1.96 * np.sqrt(bins["observed"] / bins["cells"])
    ax.errorbar(bins["expected"], bins["observed"], error, fmt="o", color=COLOURS[0], ms=4)
    ax.set(xscale="log", yscale="log", xlabel="Expected in a cell", ylabel="Observed, on average")
    return _diagonal(ax, ticker.FormatStrFormatter("%g"))


def plot_chances(backtest: Backtest, ax: Axes) -> Axes:
    """How many of each bin's cells had an incident, against their forecast chance of one."""
    bins = _bins(backtest)
    ax.plot(bins["incident_probability"], bins["had_incident"], "o", color=COLOURS[0], ms=4)
    ax.set(xlabel="Forecast chance of an incident", ylabel="Cells that had one")
    ax.set(xlim=(0, 1.02), ylim=(0, 1.02))
    return _diagonal(ax, ticker.PercentFormatter(1))


def plot_totals(backtest: Backtest, quantity: str, ax: Axes) -> Axes:
    """Each period's interval of the "total" or of the "hotspots", and what was observed."""
    table = _intervals(backtest, quantity)
    starts = pd.to_datetime(table["period"])
    ax.vlines(starts, table["lower_90"], table["upper_90"], RANGE, lw=5, label="90% interval")
    ax.plot(starts, table["observed"], "o", color="black", ms=4, label="Observed", clip_on=False)
    # The legend gets a band of its own above the bars.
    ax.set(ylabel="Incidents", ylim=(0, 1.15 * ax.get_ylim()[1]))
    ax.legend(frameon=False, loc="upper left", ncols=2)
    _period_axis(ax, table["period"], 4)
    return ax


def _intervals(backtest: Backtest, quantity: str) -> pd.DataFrame:
    table, model = backtest.intervals, backtest.summary["settings"]["model"]
    chosen: pd.DataFrame = table[(table["model"] == model) & (table["quantity"] == quantity)]
    return chosen


def _bins(backtest: Backtest) -> pd.DataFrame:
    bins = backtest.calibration
    sums = bins[["expected", "observed"]].max(axis=1) * bins["cells"]
    return bins[sums >= min(_LEAST_INCIDENTS, sums.max())]


def _diagonal(ax: Axes, form: ticker.Formatter) -> Axes:
    ax.axline((0.5, 0.5), (1, 1), color=MUTED, lw=0.8)
    for axis in ax.xaxis, ax.yaxis:
        axis.set_major_formatter(form)
        axis.set_minor_formatter(ticker.NullFormatter())
    return ax


def _coverage_axis(backtest: Backtest, ax: Axes, coverages: "pd.Series[float]") -> None:
    ax.set(xscale="log", xlabel=f"{wording.extent(backtest.summary).capitalize()} flagged")
    # A coverage of the user's own may lie so near a usual one that their labels would collide.
    ticks = coverages[~(coverages / coverages.shift() < _CROWDED)]
    ax.set_xticks(ticks, [coverage(share) for share in ticks])
    ax.minorticks_off()


def _period_axis(ax: Axes, periods: "pd.Series[str]", most: int) -> None:
    shown = periods.iloc[:: math.ceil(len(periods) / most)]
    ax.set_xticks(pd.to_datetime(shown), shown)


def _finish(figure: Figure, backtest: Backtest, axes: list[Axes]) -> list[Axes]:
    for ax in axes:
        ax.spines[["top", "right"]].set_visible(False)
        ax.title.set_fontsize(10)
    title = f"{wording.subject(backtest.summary)}\n{wording.backtest_dates(backtest.summary)}"
    figure.suptitle(title, x=0.01, ha="left", parse_math=False)
    return axes

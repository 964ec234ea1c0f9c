"""The picture of an operation's incidents against those expected."""

import pandas as pd
from matplotlib import dates, ticker
from matplotlib.axes import Axes

from crimetopics.impact.result import Impact
from crimetopics.report.plots.style import COLOURS, MUTED, new_figure

SIZE = (7.5, 3.6)


def plot_impact(impact: Impact, ax: Axes | None, prefix: str = "") -> Axes:
    """Draw the columns of `periods` that have this prefix, each at the middle of its period."""
    ax = ax or new_figure(SIZE).add_subplot()
    periods, summary = impact.periods, impact.summary
    first, after = pd.to_datetime(periods["start"]), pd.to_datetime(periods["end"])
    after += pd.Timedelta(days=1)
    # A period that the data covers in small part would look like a fall.
    shown = periods["days"] >= 0.5 * periods["days"].median()
    shown |= periods["after_start"] & (periods["days"] > 0) & (periods["after_start"].sum() == 1)
    observed, expected = (
        periods[prefix + name].astype(float).where(shown) for name in ("observed", "expected")
    )
    middles, start = first + (after - first) / 2, pd.Timestamp(summary["start"])
    ax.axvspan(start, after.iloc[-1], color="#EEF3FC", lw=0)  # type: ignore[arg-type]
    ax.plot(middles, observed, "o-", color="black", ms=3.5, lw=1.4, label="Recorded")
    label = "Expected with no operation"
    ax.plot(middles, expected, "s--", color=COLOURS[0], ms=3, lw=1.4, mfc="white", label=label)
    ax.axvline(start, color=MUTED, lw=0.8)  # type: ignore[arg-type]
    name = "Start" if summary["start"] == summary["last_start"] else "First start"
    where = (dates.date2num(start), 0)  # type: ignore[no-untyped-call]
    ax.annotate(
        name, where, (-4, 4), ax.get_xaxis_transform(), "offset points", ha="right", color=MUTED
    )
    locator = dates.AutoDateLocator(minticks=3, maxticks=7)  # type: ignore[no-untyped-call]
    formatter = dates.ConciseDateFormatter(locator, show_offset=False)  # type: ignore[no-untyped-call]
    ax.xaxis.set(major_locator=locator, major_formatter=formatter)
    ax.yaxis.set_major_locator(ticker.MaxNLocator(6, integer=True, min_n_ticks=1))
    ax.set(ylabel=f"Incidents a {summary['settings']['period']}", ylim=(0, None))
    ax.set(xlim=(first.iloc[0], after.iloc[-1]))
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(frameon=False, ncols=2, loc="lower left", bbox_to_anchor=(0, 1), borderaxespad=0)
    return ax

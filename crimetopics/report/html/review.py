"""The report of how issued maps did, and its card."""

from functools import partial

import geopandas as gpd
import numpy as np
import pandas as pd
from matplotlib import ticker
from matplotlib.axes import Axes

from crimetopics.evaluation.review import Review
from crimetopics.evaluation.scoring import ISSUED
from crimetopics.report.html.charts import WIDE, chart
from crimetopics.report.html.document import Record, fragment, page
from crimetopics.report.html.places import places
from crimetopics.report.plots.style import COLOURS, RANGE
from crimetopics.summaries.shared import records

_CHARTED = 40
_COUNTS = ["expected", "lower_90", "upper_90", "observed"]


def review_page(review: Review) -> str:
    """The verdict, the maps at equal area, and what was observed in each hotspot."""
    scores, hotspots = records(review.scores), review.hotspots
    own = [row for row in scores if row["layout"] == ISSUED]
    return page(
        "review.html",
        styles=["places.css"],
        scripts=["words.js", "lists.js"],
        summary=review.summary,
        scores=scores,
        maps=[_describe(score, hotspots[hotspots["map"] == score["map"]]) for score in own],
    )


def review_card(review: Review) -> str:
    """The verdict and the scores, for a notebook."""
    return fragment("review_card.html", summary=review.summary, scores=records(review.scores))


def _describe(score: Record, hotspots: gpd.GeoDataFrame) -> Record:
    counts = pd.DataFrame(hotspots[_COUNTS]).astype(float)
    observed, judged = counts["observed"], counts.notna().all(axis=1)
    sides = [~judged, observed > counts["upper_90"], observed < counts["lower_90"]]
    outcomes = np.select(sides, ["", "above", "below"], "within")
    groups = counts.groupby(hotspots["district"], sort=False)
    districts = records(groups.sum().assign(hotspots=groups.size()).reset_index())
    return {
        "name": score["map"],
        "score": score,
        "rows": places(hotspots.assign(outcome=outcomes)),
        "expected": counts["expected"].sum(),
        "observed": observed.sum(),
        "ranged": int(judged.sum()),
        "within": int((outcomes == "within").sum()),
        "districts": districts,
        "chart": chart(partial(_plot_hotspots, counts[judged]), WIDE) if judged.any() else None,
    }


def _plot_hotspots(counts: pd.DataFrame, ax: Axes) -> None:
    first = counts.nlargest(_CHARTED, "expected")
    order = np.arange(1, len(first) + 1)
    ax.vlines(order, first["lower_90"], first["upper_90"], RANGE, lw=8, label="Likely range")
    ax.plot(order, first["expected"], "_", color=COLOURS[0], ms=8, mew=2, label="Expected")
    ax.plot(order, first["observed"], "o", color="black", ms=4, label="Observed", clip_on=False)
    ax.set(xlabel="Hotspots, by incidents expected", ylabel="Incidents", ylim=(0, None))
    for axis in ax.xaxis, ax.yaxis:
        axis.set_major_locator(ticker.MaxNLocator(integer=True, min_n_ticks=1))
    ax.set_xlim(0.4, len(first) + 0.6)
    ax.legend(frameon=False, ncols=3, loc="lower right", bbox_to_anchor=(1, 1))

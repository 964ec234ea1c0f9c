"""The page that says whether an operation worked, and its card."""

from functools import partial

import numpy as np
import shapely

from crimetopics.hotspots.trial import ARM, CONTROL
from crimetopics.impact import checks
from crimetopics.impact.result import Impact
from crimetopics.incidents.layers import LayerLike
from crimetopics.report.html.charts import chart
from crimetopics.report.html.document import Record, fragment, page
from crimetopics.report.html.still import WIDE, Outlines, still_map
from crimetopics.report.plots.basemap import Basemap
from crimetopics.report.plots.impact import plot_impact
from crimetopics.summaries.shared import records

# More places than this are not numbered on the map.
_NUMBERED = 40
# In metres: how far, at least, the map reaches beyond the rings.
_MARGIN = 300


def impact_page(impact: Impact, backdrop: LayerLike | None, title: str | None) -> str:
    """The report, which runs no script."""
    rows = impact.summary["checks"]
    return page(
        "impact.html",
        styles=["still.css", "places.css"],
        title=title,
        summary=impact.summary,
        places=records(impact.places),
        estimates=[row for row in rows if row["method"] != checks.IN_TIME],
        placebos=[row for row in rows if row["method"] == checks.IN_TIME],
        charts=[chart(partial(plot_impact, impact, prefix=one)) for one in ("", "nearby_")],
        still=_map(impact, backdrop),
    )


def impact_card(impact: Impact) -> str:
    """The verdict and the effects, for a notebook."""
    return fragment("impact_card.html", summary=impact.summary)


def _map(impact: Impact, backdrop: LayerLike | None) -> Record:
    places, ring = impact.places, impact.nearby.geometry.to_numpy()
    shareable, shapes = impact.summary["shareable"], places.geometry.to_numpy()
    held = np.asarray(places[ARM] == CONTROL) if ARM in places else np.zeros(len(places), bool)
    numbers = np.arange(1, len(places) + 1)
    outlines = [Outlines(shapely.intersection(ring, impact.outline), "Nearby ring", look="dashed")]
    for kept, key, look in (held, "Control", "warm"), (~held, "Treated", "solid"):
        if kept.any():
            labels = numbers[kept].tolist() * (len(places) <= _NUMBERED)
            outlines.append(Outlines(shapes[kept], key, labels, look))  # type: ignore[arg-type]
    around = shapely.box(*shapely.total_bounds(np.append(shapes, ring)))
    margin = max(_MARGIN, 0.03 * around.length)
    area = shapely.intersection(impact.outline, around.buffer(margin, join_style="mitre"))
    base = Basemap.from_outline(impact.outline, places.crs, backdrop, shareable=shareable)
    west, south, east, north = area.bounds
    height = round(WIDE * np.clip((north - south) / (east - west), 0.45, 0.75))
    return still_map(base, area=area, outlines=outlines, size=(WIDE, height))

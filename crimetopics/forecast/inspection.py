"""What a forecast would make of a table, before any modelling."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from crimetopics.errors import warn
from crimetopics.forecast.cautions import calendar_cautions, place_cautions
from crimetopics.forecast.dirt import Dirt
from crimetopics.forecast.periods import Unit, build_calendar
from crimetopics.forecast.placing import place_rows
from crimetopics.forecast.rows import check_rows, provenance_summary
from crimetopics.incidents.boundary import BoundaryLike


def inspect_incidents(
    incidents: pd.DataFrame,
    category: str | Sequence[str] | None = None,
    *,
    period: str = "month",
    week_start: str | None = None,
    hours: str | None = None,
    days: str | Sequence[str] | None = None,
    boundary: BoundaryLike | None = None,
) -> dict[str, Any]:
    """The rows used and dropped, the periods, categories, bounds and faults, ready for JSON."""
    unit = Unit.of(period, week_start, hours, days)
    placed = place_rows(check_rows(incidents, category, boundary, unit.shift), None)
    inside, provenance = placed.rows, placed.rows.provenance
    calendar = build_calendar(inside.times, unit, provenance)
    dirt = Dirt.of(inside)
    for caution in *calendar_cautions(calendar), *place_cautions(provenance), *dirt.cautions():
        warn(caution, provenance.warnings)

    inside.count_unchosen(provenance)
    used = inside.table[inside.chosen]
    by_period = used["count"].groupby(used["time"].dt.to_period(unit.freq)).sum()
    by_category = used.groupby("category", observed=True)["count"].sum()
    corners = used[["longitude", "latitude"]].agg(["min", "max"]).to_numpy()
    return {
        **provenance_summary(provenance, int(used["count"].sum())),
        **unit.describe(),
        "since": provenance.since,
        "until": provenance.until,
        **calendar.describe(by_period.reindex(calendar.periods, fill_value=0).to_numpy()),
        "categories": {
            str(name): int(n) for name, n in by_category.nlargest(len(by_category)).items()
        },
        "bounds": corners.ravel().tolist(),
        "study_area": {
            "boundary": provenance.boundary,
            "crs": str(placed.crs),
            "area_km2": placed.outline.area / 1e6,
        },
        **dirt.describe(),
        "warnings": provenance.warnings,
    }

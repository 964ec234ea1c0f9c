"""What a forecast would make of a table, before any modelling."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from crimetopics.errors import InputError, some, warn
from crimetopics.forecast.aoristic import Vagueness
from crimetopics.forecast.cautions import change_cautions, data_cautions
from crimetopics.forecast.coverage import Coverage
from crimetopics.forecast.gaps import impute
from crimetopics.forecast.history import count_by_category
from crimetopics.forecast.periods import Unit
from crimetopics.forecast.placing import place_rows
from crimetopics.forecast.rows import check_rows, names_of, provenance_summary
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
    coverage = Coverage(
        place_rows(check_rows(incidents, category, boundary, unit.shift), None), unit
    )
    placed, rows = coverage.placed, coverage.placed.rows
    provenance, thin = rows.provenance, coverage.thin_months()
    for caution in _cautions(coverage, thin):
        warn(caution, provenance.warnings)

    rows.count_unchosen(provenance)
    own, calendar = count_by_category(placed, coverage.calendar)[0], coverage.calendar
    if partial := [gap for gap in coverage.gaps if gap.is_partial]:
        calendar = calendar.scaled(impute(own, partial, calendar)[1])
    sizes = pd.Series({name: counts.sum() for name, counts in own.items()})
    corners = rows.table.loc[rows.chosen, ["longitude", "latitude"]].agg(["min", "max"]).to_numpy()
    return {
        **provenance_summary(provenance, int(sizes.sum())),
        **unit.describe(),
        "since": provenance.since,
        "until": provenance.until,
        **calendar.describe(np.sum([counts.sum(axis=1) for counts in own.values()], axis=0)),
        "categories": {str(name): int(n) for name, n in sizes.nlargest(len(sizes)).items() if n},
        "bounds": corners.ravel().tolist(),
        "study_area": {
            "boundary": provenance.boundary,
            "crs": str(placed.crs),
            "area_km2": placed.outline.area / 1e6,
        },
        "data_coverage": [gap.describe() for gap in coverage.gaps],
        "thin_periods": thin,
        "default_points": [*rows.placeholders.points, *rows.placeholders.doubtful],
        "unlocated_categories": coverage.unlocated_among(names_of(category)),
        "category_changes": [*map(asdict, coverage.category_changes)],
        "midnight_share": Vagueness.of(rows.table, rows.in_category).midnight_share,
        "warnings": provenance.warnings,
    }


def _cautions(coverage: Coverage, thin: dict[str, dict[str, int]]) -> Iterator[str]:
    yield from data_cautions(coverage, timed=True)
    yield from change_cautions(coverage, coverage.category_changes)
    short = coverage.days.dates[coverage.reported < 1].strftime("%Y-%m")
    if falls := [
        f"{month} ({sizes['incidents']:,} of a usual {sizes['usual']:,})"
        for month, sizes in thin.items()
        if month not in short
    ]:
        yield f"few incidents are located in {some(falls, 3)}, which is taken for a real fall."
    try:
        coverage.check()
    except InputError as refusal:
        yield f"a forecast would be refused: {refusal}"

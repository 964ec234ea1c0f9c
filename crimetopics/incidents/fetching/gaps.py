"""Signs that a force sent the service nothing, for a month or for all that were fetched.

Such a month is seldom empty, because the railway police and neighbouring forces still report.
"""

from collections.abc import Iterator, Mapping
from statistics import median

import pandas as pd
import shapely

from crimetopics.incidents.fetching.choices import month_spans

# Below this many incidents a month, chance alone can halve the count. No force records so few.
_STEADY_COUNT = 50
# The rim is about this share of the area. Neighbouring forces' incidents lie there.
_RIM, _MOST_ON_RIM, _FEWEST_TO_PLACE = 0.2, 0.9, 10


def signs_of_gaps(
    months: Mapping[str, pd.DataFrame], area: shapely.Geometry, whole_force: bool
) -> Iterator[str]:
    """Warnings about the months' `Folder.rows`. A `whole_force` is all crime in its area."""
    if sign := _sign_of_absence(months, area, whole_force):
        yield (
            f"in {month_spans(months)}, {sign}. The force may have sent nothing for the whole "
            "span, and a forecast would then show only other forces' incidents. Check "
            "https://data.police.uk/changelog/ before using these files."
        )
        return
    usual = median(map(len, months.values()))
    for month, rows in months.items():
        if rows["railway"].all():
            sign = "only British Transport Police's incidents"
        elif usual >= _STEADY_COUNT and len(rows) < usual / 2:
            sign = f"{len(rows):,} incidents, against a usual {usual:,.0f}"
        else:
            continue
        yield (
            f"{month} has {sign}. The force may have missed that month: if so, delete its file "
            "before forecasting."
        )


def _sign_of_absence(
    months: Mapping[str, pd.DataFrame], area: shapely.Geometry, whole_force: bool
) -> str | None:
    """No month then stands out from the rest, so each is judged by what it holds."""
    rows = pd.concat(months.values())
    others = rows[~rows["railway"]]
    fullest = max(int((~month["railway"]).sum()) for month in months.values())
    if len(rows) and all(month["railway"].mean() >= 0.5 for month in months.values()):
        railway = len(rows) - len(others)
        return f"{railway:,} of the {len(rows):,} incidents are British Transport Police's"
    core = area.buffer(-_RIM * area.area / area.length)
    on_rim = int((~shapely.contains_xy(core, others["x"], others["y"])).sum())
    if len(others) >= _FEWEST_TO_PLACE and on_rim > _MOST_ON_RIM * len(others):
        return f"{on_rim:,} of the {len(others):,} incidents off the railway lie by the border"
    if whole_force and len(months) > 1 and fullest < _STEADY_COUNT:
        return f"no month has more than {fullest:,} incidents off the railway"
    return None

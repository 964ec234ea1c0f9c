"""Whether some incidents are the right ones to judge the maps under review."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import shapely

from crimetopics.errors import InputError, Notice
from crimetopics.evaluation.reviewed_maps import ReviewedMaps, map_name
from crimetopics.forecast.result import Forecast
from crimetopics.geometry import DEGREES, project
from crimetopics.incidents.categories import category_key
from crimetopics.incidents.selection import RowFilter, Rows
from crimetopics.warning_codes import Code

# An outline reaches a little beyond the boundary of the same place.
_MOST_BEYOND = 0.05
_DAY = pd.Timedelta(days=1)


def mismatches(
    maps: ReviewedMaps, row_filter: RowFilter, chosen: pd.DataFrame, first: str, last: str
) -> Iterator[Notice]:
    """Each reason why the `chosen` incidents, of these days, may misjudge the maps."""
    yield from _of_dates(maps, chosen, first, last)
    if maps.forecasts:
        yield from _departures(maps.forecasts[0], row_filter)


def check_boundary(run: Forecast, rows: Rows) -> None:
    """Refuse incidents that were cut to less than the forecast's area, which would mislead."""
    if (area := rows.provenance.study_area()) is None:
        return
    middles = project(shapely.get_coordinates(run.cells.centroid), run.cells.crs, DEGREES)
    beyond = np.average(~shapely.intersects_xy(area, *middles.T), weights=run.cells["expected"])
    if beyond > _MOST_BEYOND:
        raise InputError(
            f"{beyond:.0%} of what {run.name} expects lies beyond {rows.provenance.boundary}. A "
            "forecast is scored on its whole area: leave --boundary out."
        )


def _departures(run: Forecast, row_filter: RowFilter) -> Iterator[Notice]:
    """How the incidents chosen may differ from those that were forecast."""
    ours, theirs, withheld = _subject(row_filter), _subject(run.row_filter), run.summary["withheld"]
    called = map_name(run.name)
    if changed := [name for name in ours if ours[name] != theirs[name] and name not in withheld]:
        yield Notice(
            Code.OTHER_SELECTION,
            f"the incidents were chosen with another --{' and --'.join(changed)} than {called} "
            "was, so its expected counts are not for them.",
        )
    if unknown := [name for name in withheld if name not in (*row_filter.reading, "keep_points")]:
        flags = " and ".join("--" + name.replace("_", "-").removesuffix("s") for name in unknown)
        yield Notice(
            Code.OTHER_SELECTION,
            f"{called} is shareable, and does not say which rows its {flags} left out. They are "
            "scored too, unless you give that again or score the full run.",
        )


def _subject(row_filter: RowFilter) -> dict[str, object]:
    categories = sorted(map(category_key, row_filter.categories or ()))
    return {**row_filter.describe(), "category": categories}


def _of_dates(maps: ReviewedMaps, chosen: pd.DataFrame, first: str, last: str) -> Iterator[Notice]:
    for one in maps.forecasts:
        end = one.summary["data_end"]
        if seen := int(chosen["count"][chosen["time"] < pd.Timestamp(end) + _DAY].sum()):
            yield Notice(
                Code.SEEN_INCIDENTS,
                f"{seen:,} of the incidents scored overlap the training data of "
                f"{map_name(one.name)}, which runs to {end}. A map does well on what it has seen, "
                "so its scores are too high.",
            )
    spans = {(run.summary["start"], run.summary["end"]) for run in maps.forecasts}
    for start, end in spans - {(first, last)}:
        yield Notice(
            Code.OTHER_DATES,
            f"the incidents are of {first} to {last}, but the forecast is for {start} to "
            f"{end}. Its expected counts are scaled to as many days.",
        )

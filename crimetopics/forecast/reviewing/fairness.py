"""Whether some incidents can fairly judge the maps."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
import shapely

from crimetopics.errors import InputError
from crimetopics.forecast.categories import category_key
from crimetopics.forecast.issued import Issued
from crimetopics.forecast.periods import MONTH, build_calendar
from crimetopics.forecast.record import resolution, span
from crimetopics.forecast.reviewing.maps import Maps
from crimetopics.forecast.rows import Rows
from crimetopics.forecast.selection import Selection
from crimetopics.geometry import DEGREES, project

_DAY = pd.Timedelta(days=1)
# An outline reaches a little beyond the boundary of the same place.
_MOST_BEYOND = 0.05
_ALL = 0.995


def cautions(maps: Maps, selection: Selection, rows: Rows, first: str, last: str) -> Iterator[str]:
    """Each reason why these incidents may misjudge the maps, as a warning's text."""
    chosen = rows.table[selection.holds(rows, first, last)]
    yield from _of_dates(maps, chosen, first, last, _days_covered(rows, first, last))
    if maps.forecasts:
        yield from _departures(maps.forecasts[0], selection)


def _days_covered(rows: Rows, first: str, last: str) -> float:
    """The share of the shift's days between these dates for which there is data."""
    days = pd.date_range(first, last)
    days = days[days.day_of_week.isin(rows.shift.days)]
    if resolution(rows.times, rows.provenance) == "week":
        near = (days > rows.times.min() - 7 * _DAY) & (days < rows.times.max() + 7 * _DAY)
        return float(near.mean())
    calendar = build_calendar(rows.times, replace(MONTH, shift=rows.shift), rows.provenance)
    recorded = days.to_period("M").isin(calendar.periods[calendar.observed])
    begin, end = (
        edge - rows.shift.offset
        for edge in span(rows.times + rows.shift.offset, "M", rows.provenance)
    )
    return float((recorded * rows.shift.covered(days, begin, end)).mean())


def check_boundary(run: Issued, rows: Rows) -> None:
    """Refuse incidents that were cut to less ground than the forecast's: its area would mislead."""
    if (area := rows.provenance.study_area()) is None:
        return
    middles = project(shapely.get_coordinates(run.cells.centroid), run.cells.crs, DEGREES)
    beyond = np.average(~shapely.intersects_xy(area, *middles.T), weights=run.cells["expected"])
    if beyond > _MOST_BEYOND:
        raise InputError(
            f"{beyond:.0%} of what {run.name} expects lies beyond {rows.provenance.boundary}. A "
            "forecast is scored on all its ground: leave --boundary out."
        )


def _departures(run: Issued, selection: Selection) -> Iterator[str]:
    """How the incidents chosen may differ from those that were forecast."""
    ours, theirs, withheld = selection.describe(), run.selection.describe(), run.summary["withheld"]
    for settings in ours, theirs:
        settings["category"] = sorted(map(category_key, settings["category"] or ()))
    if changed := [name for name in ours if ours[name] != theirs[name] and name not in withheld]:
        yield (
            f"the incidents were chosen with another --{' and --'.join(changed)} than {run.name} "
            "was, so its expected counts are not for them."
        )
    if unknown := [name for name in withheld if name not in selection.reading]:
        flags = " and ".join("--" + name.replace("_", "-").removesuffix("s") for name in unknown)
        yield (
            f"{run.name} is shareable, and does not say which rows its {flags} left out. They are "
            "scored too, unless you give that again or score the full run."
        )


def _of_dates(
    maps: Maps, chosen: pd.DataFrame, first: str, last: str, cover: float
) -> Iterator[str]:
    for one in maps.forecasts:
        end = one.summary["data_end"]
        if seen := int(chosen["count"][chosen["time"] < pd.Timestamp(end) + _DAY].sum()):
            yield (
                f"{seen:,} of the incidents scored overlap the training data of {one.name}, which "
                f"runs to {end}. A map does well on what it has seen, so its scores are too high."
            )
    for own in {(run.summary["start"], run.summary["end"]) for run in maps.forecasts} - {
        (first, last)
    }:
        yield (
            f"the incidents are of {first} to {last}, but the expected counts are for "
            f"{own[0]} to {own[1]}."
        )
    if cover < _ALL:
        yield (
            f"the incidents cover only {cover:.0%} of the days from {first} to {last}, so "
            "the observed counts are too low."
        )

"""Whether some incidents can fairly judge the maps."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import shapely

from crimetopics.errors import InputError
from crimetopics.forecast.categories import category_key
from crimetopics.forecast.issued import Issued
from crimetopics.forecast.reviewing.maps import Maps
from crimetopics.forecast.rows import Rows
from crimetopics.forecast.selection import Selection
from crimetopics.geometry import DEGREES, project

_DAY = pd.Timedelta(days=1)
# An outline reaches a little beyond the boundary of the same place.
_MOST_BEYOND = 0.05


def cautions(maps: Maps, selection: Selection, rows: Rows, first: str, last: str) -> Iterator[str]:
    """Each reason why these incidents may misjudge the maps, as a warning's text."""
    chosen = rows.table[selection.holds(rows, first, last)]
    yield from _of_dates(maps, chosen, first, last)
    if maps.forecasts:
        yield from _departures(maps.forecasts[0], selection)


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
    if unknown := [name for name in withheld if name not in (*selection.reading, "keep_points")]:
        flags = " and ".join("--" + name.replace("_", "-").removesuffix("s") for name in unknown)
        yield (
            f"{run.name} is shareable, and does not say which rows its {flags} left out. They are "
            "scored too, unless you give that again or score the full run."
        )


def _of_dates(maps: Maps, chosen: pd.DataFrame, first: str, last: str) -> Iterator[str]:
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
            f"the incidents are of {first} to {last}, but the forecast is for {own[0]} to "
            f"{own[1]}. Its expected counts are scaled to as many days."
        )

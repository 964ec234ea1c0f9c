"""Choose the study area, set aside the rows that lie beyond it, and count the rest by place."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
import shapely
from pyproj import CRS
from scipy import sparse

from crimetopics.arrays import Bools, Floats, Ints
from crimetopics.cells.base import REACH, Cells
from crimetopics.cells.outline import outline_of
from crimetopics.errors import InputError, some
from crimetopics.geometry import DEGREES, distinct_rows, project, project_shape, utm_zone
from crimetopics.incidents.periods import Calendar
from crimetopics.incidents.selection import Rows

OFF_NETWORK = "off_network"
OTHER_TIMES = "(the same, at other times)"
# Rows lie on a list of anonymous points if they have fewer distinct places than this for each.
MOST_PLACES_A_ROW = 0.8


@dataclass(frozen=True)
class Placed:
    """The rows within `outline`. Row i is at places[place[i]], and places are distinct."""

    rows: Rows
    places: Floats
    place: Ints
    outline: shapely.Geometry
    crs: CRS
    cells: Cells | None

    def only(self, kept: Bools, unlocated: Bools, reason: str) -> Self:
        """Some of the rows, and of the tally of the unlocated. The rest are counted as dropped."""
        rows = replace(self.rows.without(~kept, reason), unlocated=self.rows.unlocated[unlocated])
        _check_any(rows, "outside the dates of the rest", "Check the dates")
        used = np.bincount(self.place[kept], minlength=len(self.places)) > 0
        place = (np.cumsum(used) - 1)[self.place[kept]]
        return replace(self, rows=rows, places=self.places[used], place=place)


def place_rows(rows: Rows, cells: Cells | None, *, like: Placed | None = None) -> Placed:
    """The study area is the cells', or else the boundary, or else an outline of all categories.

    The outline and the CRS are those of any other rows that these are placed `like`.
    """
    provenance, degrees, known = rows.provenance, rows.degrees, like or cells
    crs = utm_zone(*np.median(degrees, axis=0)) if known is None else known.crs
    assert crs is not None
    pairs, place = distinct_rows(degrees)
    places = project(pairs, DEGREES, crs)
    sizes = np.bincount(place, rows.table["count"], len(places)).astype(np.int64)
    if cells is not None:
        outline, reason = cells.outline, "outside_cells"
    elif (area := provenance.study_area()) is not None:
        outline, reason = project_shape(area, DEGREES, crs), "outside_boundary"
    elif like is not None:
        outline, reason = like.outline, "stray"
    else:
        outline, reason = outline_of(places, sizes), "stray"

    def within(points: Floats) -> Bools:
        if cells is None:
            return np.asarray(shapely.intersects_xy(outline, *points.T))
        return cells.locate(points) >= 0

    kept = within(places)
    swapped = ~kept
    swapped[~kept] = within(project(pairs[~kept, ::-1], DEGREES, crs))
    off = ~kept & ~swapped
    off[off] = cells is not None and cells.covers(places[off])
    rows = rows.without(swapped[place], "swapped_axes")
    rows = rows.without(off[place[~swapped[place]]], OFF_NETWORK)
    rows = rows.without(~kept[place[~(swapped | off)[place]]], reason)
    # As large a share of the unlocated incidents is taken to lie outside.
    unlocated = rows.unlocated.assign(count=rows.unlocated["count"] * kept[place].mean())
    rows = replace(rows, unlocated=unlocated)
    if off[place].sum() > kept[place].sum():
        raise InputError(
            f"most incidents in {provenance.inputs} lie more than {REACH:g} m from every street "
            "in the file of cells. Give --cells a file with the minor streets too, and check the "
            "CRS of both."
        )
    if cells is None:
        _check_any(rows, "outside the study area", "Check --boundary")
    else:
        _check_any(rows, "in none of the cells", "Give --cells for the same area")
    return Placed(
        rows, places[kept], (np.cumsum(kept) - 1)[place[kept[place]]], outline, crs, cells
    )


def count_by_category(
    placed: Placed, calendar: Calendar
) -> tuple[dict[str, sparse.csr_array], dict[str, sparse.csr_array]]:
    """counts[period, place] of each chosen category, and of each of the others."""
    rows, sizes = placed.rows, placed.rows.table["count"].to_numpy()
    row = rows.times.to_period(calendar.unit.freq).asi8 - calendar.periods[0].ordinal
    counted = np.flatnonzero((row >= 0) & (row < len(calendar)) & (sizes > 0))

    def count(which: Ints) -> sparse.csr_array:
        entries = sizes[which], (row[which], placed.place[which])
        return sparse.csr_array(entries, shape=(len(calendar), len(placed.places)))

    other_time = rows.in_category[counted] & ~rows.chosen[counted]
    within = counted[~other_time]
    groups = pd.Series(within).groupby(rows.table["category"].array[within], observed=True)
    auxiliary = {str(name): count(which.to_numpy()) for name, which in groups}
    target = {name: auxiliary.pop(name, count(counted[:0])) for name in rows.categories}
    if other_time.any():
        auxiliary[OTHER_TIMES] = count(counted[other_time])
    return target, auxiliary


def _check_any(rows: Rows, where: str, remedy: str) -> None:
    if not rows.table["count"][rows.chosen].any():
        raise InputError(
            f"the incidents of {some(rows.categories, 3, ' and ')} in {rows.provenance.inputs} lie "
            f"{where}. {remedy}."
        )

"""Choose the study area, set aside the rows that lie beyond it, and count the rest by place."""

from dataclasses import dataclass, replace
from typing import Self, TypeAlias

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

# counts[period, place] of each category.
ByCategory: TypeAlias = dict[str, sparse.csr_array]


@dataclass(frozen=True)
class Placed:
    """The rows within `outline`. Row i is at places[place[i]], and places are distinct."""

    rows: Rows
    places: Floats
    place: Ints
    outline: shapely.Geometry
    crs: CRS
    cells: Cells | None

    @property
    def chosen_at_places(self) -> Ints:
        """Each place's chosen incidents."""
        sizes = self.rows.table["count"].to_numpy() * self.rows.chosen
        return np.bincount(self.place, sizes, len(self.places)).astype(np.int64)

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


def count_by_category(placed: Placed, calendar: Calendar) -> tuple[ByCategory, ByCategory]:
    """counts[period, place] of each chosen category, and of each of the others."""
    rows, sizes = placed.rows, placed.rows.table["count"].to_numpy()
    row = calendar.unit.ordinals(rows.times) - calendar.periods[0].ordinal
    counted = (row >= 0) & (row < len(calendar)) & (sizes > 0)
    names = rows.table["category"].cat
    labels, periods = [*map(str, names.categories), OTHER_TIMES], len(calendar)
    group = names.codes.to_numpy(np.int64, copy=True)
    group[rows.in_category & ~rows.chosen] = len(labels) - 1
    # One matrix holds each group's periods below those of the one before.
    group, used = pd.factorize(group[counted], sort=True, size_hint=1)
    entries = sizes[counted], (group * periods + row[counted], placed.place[counted])
    stacked = sparse.csr_array(entries, shape=(len(used) * periods, len(placed.places)))
    auxiliary = {
        labels[code]: stacked[n * periods : (n + 1) * periods] for n, code in enumerate(used)
    }
    none = sparse.csr_array((periods, len(placed.places)), dtype=sizes.dtype)
    return {name: auxiliary.pop(name, none) for name in rows.categories}, auxiliary


def _check_any(rows: Rows, where: str, remedy: str) -> None:
    if not rows.table["count"][rows.chosen].any():
        raise InputError(
            f"the incidents of {some(rows.categories, 3, ' and ')} in {rows.provenance.inputs} lie "
            f"{where}. {remedy}."
        )

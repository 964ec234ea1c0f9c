"""Put rows on the map, choose the study area, and set aside what lies beyond it."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import shapely
from pyproj import CRS

from crimetopics.arrays import Bools, Floats, Ints
from crimetopics.errors import InputError, some
from crimetopics.forecast.rows import Rows
from crimetopics.geometry import DEGREES, distinct_rows, project, project_shape, utm_zone
from crimetopics.mesh import Mesh
from crimetopics.mesh.outline import outline_of


@dataclass(frozen=True)
class Placed:
    """The rows within `outline`. Row i is at places[place[i]], and places are distinct."""

    rows: Rows
    places: Floats
    place: Ints
    outline: shapely.Geometry
    crs: CRS
    mesh: Mesh | None

    def only(self, kept: Bools, unlocated: Bools, reason: str) -> Self:
        """Some of the rows, and of the tally of the unlocated. The rest are counted as dropped."""
        rows = replace(self.rows.without(~kept, reason), unlocated=self.rows.unlocated[unlocated])
        _check_any(rows, "outside the dates of the rest", "Check the dates")
        used = np.bincount(self.place[kept], minlength=len(self.places)) > 0
        place = (np.cumsum(used) - 1)[self.place[kept]]
        return replace(self, rows=rows, places=self.places[used], place=place)


def place_rows(rows: Rows, mesh: Mesh | None) -> Placed:
    """The study area is the mesh's, or else the boundary, or else an outline of all categories."""
    provenance, degrees = rows.provenance, rows.degrees
    crs = utm_zone(*np.median(degrees, axis=0)) if mesh is None else mesh.crs
    assert crs is not None
    pairs, place = distinct_rows(degrees)
    places = project(pairs, DEGREES, crs)
    if mesh is not None:
        outline, reason = mesh.outline, "outside_cells"
    elif (area := provenance.study_area()) is not None:
        outline, reason = project_shape(area, DEGREES, crs), "outside_boundary"
    else:
        sizes = np.bincount(place, rows.table["count"], len(places))
        outline, reason = outline_of(places, sizes), "stray"

    def within(points: Floats) -> Bools:
        inside = (
            shapely.intersects_xy(outline, *points.T) if mesh is None else mesh.locate(points) >= 0
        )
        return np.asarray(inside)

    kept = within(places)
    swapped = ~kept
    swapped[~kept] = within(project(pairs[~kept, ::-1], DEGREES, crs))
    rows = rows.without(swapped[place], "swapped_axes")
    rows = rows.without(~kept[place[~swapped[place]]], reason)
    # As large a share of the unlocated incidents is taken to lie outside.
    unlocated = rows.unlocated.assign(count=rows.unlocated["count"] * kept[place].mean())
    rows = replace(rows, unlocated=unlocated)
    if mesh is None:
        _check_any(rows, "outside the study area", "Check --boundary")
    else:
        _check_any(rows, "in none of the cells", "Give --cells for the same area")
    return Placed(rows, places[kept], (np.cumsum(kept) - 1)[place[kept[place]]], outline, crs, mesh)


def _check_any(rows: Rows, where: str, remedy: str) -> None:
    if not rows.table["count"][rows.chosen].any():
        raise InputError(
            f"the incidents of {some(rows.categories, 3, ' and ')} in {rows.provenance.inputs} lie "
            f"{where}. {remedy}."
        )
